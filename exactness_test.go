package perceptron

import (
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"runtime"
	"slices"
	"testing"

	"gonum.org/v1/gonum/mat"
)

// valueDistributions generate values for which an approximate score can have the wrong sign or
// rank. The index of a name in sorted order is its seed.
var valueDistributions = map[string]func(r *rand.Rand) float64{
	"normal":    func(r *rand.Rand) float64 { return r.NormFloat64() },
	"ties":      func(r *rand.Rand) float64 { return float64(r.IntN(5) / 4) },
	"near ties": func(r *rand.Rand) float64 { return float64(r.IntN(3)-1) / 10 * float64(1+r.IntN(3)) },
	"cancellation": func(r *rand.Rand) float64 {
		return float64(r.IntN(3)-1) * []float64{1, 1 + 0x1p-30, 0x1p27, 0x1p-27}[r.IntN(4)]
	},
	"huge":              func(r *rand.Rand) float64 { return r.NormFloat64() * 1e150 },
	"overflows float32": func(r *rand.Rand) float64 { return r.NormFloat64() * 3e18 },
	"float32 subnormal": func(r *rand.Rand) float64 { return r.NormFloat64() * 1e-22 },
	"rounds in float32": func(r *rand.Rand) float64 { return float64(r.IntN(2)) * (1 + float64(r.IntN(9))*0x1p-25) },
	"subnormal":         func(r *rand.Rand) float64 { return r.NormFloat64() * 3e-162 },
}

func forEachDistribution(t *testing.T, test func(t *testing.T, r *rand.Rand, value func() float64)) {
	t.Helper()
	forEachPath(t, func(t *testing.T) {
		for seed, name := range slices.Sorted(maps.Keys(valueDistributions)) {
			r := newRand(seed)
			t.Run(name, func(t *testing.T) { test(t, r, func() float64 { return valueDistributions[name](r) }) })
		}
	})
}

func generateUnits(count, d int, a Activation, value func() float64) []Perceptron {
	units, weights := make([]Perceptron, count), generateMatrix(count, d, value)
	for k := range units {
		units[k] = Perceptron{Weights: weights.RawRowView(k), Bias: value() * value(), Activation: a}
	}
	return units
}

func checkPrediction(t *testing.T, p *Perceptron, x *mat.Dense, input mat.Matrix) {
	t.Helper()
	scores, labels := must(p.Scores(input)), must(p.Predict(input))
	rowCount, _ := x.Dims()
	assertEqual(t, "score count", len(scores), rowCount)
	for i, score := range scores {
		row := x.RawRowView(i)
		expected := toLabels(p.Activation, []int{referencePredict([]Perceptron{*p}, row, -1)})[0]
		if math.Float64bits(score) != math.Float64bits(referenceScore(*p, row)) || labels[i] != expected || must(p.PredictRow(row)) != expected {
			t.Fatalf("%T, %d columns, row %d: score %v and label %v, expected %v and %v", input, len(row), i, score, labels[i], referenceScore(*p, row), expected)
		}
	}
	assertEqual(t, "accuracy", must(p.Accuracy(input, labels)), 1)
}

func checkClassPrediction(t *testing.T, m *Multiclass[int], x *mat.Dense, input mat.Matrix) {
	t.Helper()
	scores, classes := must(m.Scores(input)), must(m.Predict(input))
	for i, class := range classes {
		row := x.RawRowView(i)
		if expected := referencePredict(m.Units, row, -1); class != expected || must(m.PredictRow(row)) != expected {
			t.Fatalf("%T, %d columns, row %d: class %d, expected %d", input, len(row), i, class, expected)
		}
		for k, unit := range m.Units {
			if actual, expected := scores.At(i, k), referenceScore(unit, row); math.Float64bits(actual) != math.Float64bits(expected) {
				t.Fatalf("%T, %d columns, row %d, class %d: score %v, expected %v", input, len(row), i, k, actual, expected)
			}
		}
	}
	assertEqual(t, "accuracy", must(m.Accuracy(input, classes)), 1)
}

func TestPredictColumnCountsReference(t *testing.T) {
	forEachDistribution(t, func(t *testing.T, r *rand.Rand, value func() float64) {
		for d := 1; d <= 140; d++ {
			x := generateMatrix(1+r.IntN(48), d, value)
			p := generateUnits(1, d, Activation(d%2), value)[0]
			m := testModel{units: generateUnits(2+r.IntN(1+d%40), d, Step, value)}
			for _, input := range []mat.Matrix{x, toSparse(x), mat.DenseCopyOf(x.T()).T()} {
				checkPrediction(t, &p, x, input)
				checkClassPrediction(t, m.toMulticlass(), x, input)
			}
		}
	})
}

func TestTrainingColumnCountsReference(t *testing.T) {
	forEachDistribution(t, func(t *testing.T, r *rand.Rand, value func() float64) {
		for d := 1; d <= 140; d++ {
			x := generateMatrix(12+r.IntN(24), d, value)
			// Rate has the magnitude of a product, so that the bias does not dominate the score.
			s := Settings{
				Rate: min(1, max(math.Abs(value()*value()), 5e-324)), MaxEpochs: 3, Keep: []Keep{Best, Last}[r.IntN(2)],
				InOrder: true, WarmStart: true, WrongOnly: d%3 == 0,
			}
			for _, count := range []int{1, 3 + r.IntN(8)} {
				y := generateClasses(r, x, max(count, 2), 0.2)
				start := generateUnits(count, d, Activation(r.IntN(2)), value)
				expected, expectedResult := referenceFit(start, x, y, s)
				for _, input := range []mat.Matrix{x, toSparse(x)} {
					m := testModel{units: start}
					assertEqual(t, fmt.Sprintf("result for %d columns on %T", d, input), m.fit(input, y, s), expectedResult)
					assertEqualUnits(t, m.units, expected)
				}
				streamed := testModel{units: cloneUnits(start)}
				streamed.partialFit(x, y, s.Rate)
				expected, _ = referenceFit(start, x, y, Settings{Rate: s.Rate, MaxEpochs: 1, Keep: Last, InOrder: true})
				assertEqualUnits(t, streamed.units, expected)
			}
		}
	})
}

// With 64 rows or more, multiclass scores are approximated with float32 weights.
func TestFloat32WeightsReference(t *testing.T) {
	forEachDistribution(t, func(t *testing.T, r *rand.Rand, value func() float64) {
		for _, d := range []int{8, 13, 31, 70, 263} {
			k := 9 + r.IntN(20)
			x, start := generateMatrix(70+r.IntN(80), d, value), generateUnits(k, d, Step, value)
			y := generateClasses(r, x, k, 0.2)
			rate := min(1, max(math.Abs(value()*value()), 5e-324))
			s := Settings{Rate: rate, MaxEpochs: 3, Keep: Best, WarmStart: true, Margin: float64(d % 2)}
			expected, expectedResult := referenceFit(start, x, y, s)
			m := testModel{units: start}
			checkClassPrediction(t, m.toMulticlass(), x, x)
			assertEqual(t, fmt.Sprint("result for column count ", d), m.fit(x, y, s), expectedResult)
			assertEqualUnits(t, m.units, expected)
		}
	})
}

func assertEqualUnits(t testingT, actual, expected []Perceptron) {
	t.Helper()
	if !slices.EqualFunc(actual, expected, func(a, b Perceptron) bool { return a.Bias == b.Bias && slices.Equal(a.Weights, b.Weights) }) {
		t.Fatalf("weights:\n  actual %.600s\nexpected %.600s", fmt.Sprint(actual), fmt.Sprint(expected))
	}
}

func TestLargeDatasetConcurrentReference(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(0))
	for _, c := range []struct {
		n, d, k int
		noise   float64
	}{
		{70001, 3, 2, 0.1}, {1203, 700, 2, 0.01}, {6000, 100, 2, 0}, {9, 70001, 2, 0.1}, {2001, 70, 5, 0.1}, {3000, 60, 3, 0.1},
		{5000, 40, 2, 0.2}, {3000, 70, 9, 0.2}, // the pocket algorithm counts their errors in batches
	} {
		r := newRand(c.n)
		x := generateMatrix(c.n, c.d, r.NormFloat64)
		y := generateClasses(r, x, c.k, c.noise)
		s := Settings{Rate: 1, MaxEpochs: 10, InOrder: true, Keep: Best}
		if c.n == 2001 {
			s.SampleWeights = mat.Col(nil, 0, generateMatrix(c.n, 1, r.ExpFloat64))
		}
		expected, expectedResult := referenceFit(newTestModel(c.k, c.d, Sign).units, x, y, s)
		inputs := []mat.Matrix{x, toSparse(x), mat.DenseCopyOf(x.T()).T()}
		forEachPath(t, func(t *testing.T) {
			for i, cores := range []int{1, 2, 4, 3} {
				runtime.GOMAXPROCS(cores)
				m, input := newTestModel(c.k, c.d, Sign), inputs[max(0, i-1)]
				assertEqual(t, "result", m.fit(input, y, s), expectedResult)
				assertEqualUnits(t, m.units, expected)
				if c.k == 2 {
					checkPrediction(t, m.toPerceptron(), x, input)
				} else {
					checkClassPrediction(t, m.toMulticlass(), x, input)
				}
			}
		})
	}
}

// High-dimensional rows that rarely update are scored from an int16-quantized copy. With
// GOMAXPROCS 1 the copy is built synchronously, so training is certain to use it; with 2 it is
// built concurrently with training.
func TestInt16RowsConcurrentReference(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(0))
	x, y := generatePortableDataset(1500, 203, 2, 1, 0)
	for i, class := range y {
		x.Set(i, 0, float64(10*class-5))
	}
	y[7] ^= 1
	// Updates read integer values from the int16 copy, until a row has a non-integer value.
	integers := new(mat.Dense)
	integers.Apply(func(_, _ int, v float64) float64 { return math.Round(8 * v) }, x)
	mostlyIntegers := mat.DenseCopyOf(integers)
	mostlyIntegers.Set(7, 100, 0.1)
	for _, x := range []*mat.Dense{x, integers, mostlyIntegers} {
		checkInt16Training(t, x, y)
	}
}

func checkInt16Training(t *testing.T, x *mat.Dense, y []int) {
	t.Helper()
	for _, s := range []Settings{
		{Keep: Last}, {Keep: Best}, {Keep: Best, InOrder: true}, {Keep: Average}, {Keep: Last, Margin: 0.2}, {Keep: Average, Margin: 0.2},
	} {
		s.Rate, s.MaxEpochs = 1, 14
		expected, expectedResult := referenceFit(newTestModel(2, 203, Sign).units, x, y, s)
		for _, cores := range []int{1, 2} {
			runtime.GOMAXPROCS(cores)
			m := newTestModel(2, 203, Sign)
			assertEqual(t, "result", m.fit(x, y, s), expectedResult)
			assertEqualUnits(t, m.units, expected)
		}
	}
}

// Ranking 20,001 classes takes several assembly calls.
func TestManyClassesReference(t *testing.T) {
	r := newRand(1)
	x, m := generateMatrix(9, 70, r.NormFloat64), testModel{units: generateUnits(20_001, 70, Step, r.NormFloat64)}
	m.units[15_000] = m.units[referencePredict(m.units, x.RawRowView(0), -1)] // a tie across two calls
	y := []int{0, 20_000, 7, 10_004, 15_000, 3, 19_000, 5, 6}
	expected, _ := referenceFit(m.units, x, y, Settings{Rate: 1, MaxEpochs: 1, Keep: Last, InOrder: true})
	forEachPath(t, func(t *testing.T) {
		checkClassPrediction(t, m.toMulticlass(), x, x)
		for _, size := range []int{1, 9} {
			streamed := testModel{units: cloneUnits(m.units)}
			for lo := 0; lo < 9; lo += size {
				streamed.partialFit(x.Slice(lo, lo+size, 0, 70), y[lo:lo+size], 1)
			}
			assertEqualUnits(t, streamed.units, expected)
		}
	})
}

// Scoring a row of 200,001 columns takes several assembly calls.
func TestManyColumnsReference(t *testing.T) {
	const d = 200_001
	r := newRand(1)
	x, m := generateMatrix(9, d, r.NormFloat64), testModel{units: generateUnits(5, d, Step, r.NormFloat64)}
	forEachPath(t, func(t *testing.T) {
		checkPrediction(t, m.toPerceptron(), x, x)
		checkClassPrediction(t, m.toMulticlass(), x, x)
	})
}

func TestScoresNoFMA(t *testing.T) {
	forEachPath(t, func(t *testing.T) {
		for _, d := range []int{2, 9, 64} {
			p, x := Perceptron{Weights: make([]float64, d)}, mat.NewDense(16, d, nil)
			p.Weights[0], p.Weights[1] = -1, 1+0x1p-30
			for i := range 16 {
				copy(x.RawRowView(i), []float64{1, 1 - 0x1p-30})
			}
			for name, input := range listLayouts(x) {
				assertEqual(t, name, must(p.Scores(input)), make([]float64, 16))
			}
		}
	})
}

func TestStandardizePathInvariance(t *testing.T) {
	expected := map[int]*testModel{}
	forEachPath(t, func(t *testing.T) {
		for d := 1; d <= 140; d++ {
			r := newRand(d)
			x := generateMatrix(20, d, func() float64 { return 100 + r.NormFloat64() })
			x.SetCol(r.IntN(d), slices.Repeat([]float64{0.1}, 20))
			m := newTestModel(2+d%3, d, Step)
			m.fit(x, generateClasses(r, x, 2+d%3, 0.5), Settings{MaxEpochs: 3, Standardize: true, Margin: 1, Keep: Average})
			if expected[d] == nil {
				expected[d] = m
			}
			assertEqual(t, fmt.Sprint("column count ", d), m, expected[d])
		}
	})
}

// At this size, a second goroutine shuffles the rows one epoch ahead and accumulates the average.
// The panel starts as float32, and converts to float64 at Rate 0.1, which float32 cannot represent.
func TestFitConcurrentDeterminism(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(0))
	const n, d = 1<<17 + 1, 1 << 17
	r, x, y := newRand(1), NewSparse(d), make([]int, n)
	for i := range y {
		cols := []int{i % 5}
		for range 8 {
			cols = append(cols, r.IntN(d))
		}
		must(0, x.AppendRow(cols, nil))
		y[i] = (i%5 + r.IntN(8)/7) % 5
	}
	for _, s := range []Settings{{Keep: Average, Rate: 0.1}, {Keep: Best}, {Keep: Auto}} {
		var models [2]Multiclass[int]
		var results [2]Result
		for i := range models {
			runtime.GOMAXPROCS(1 + i)
			s.MaxEpochs = 3
			results[i] = must(models[i].Fit(x, y, &s))
		}
		assertEqual(t, "result", results[1], results[0])
		assertEqualUnits(t, models[1].Units, models[0].Units)
	}
}
