package perceptron

import (
	"cmp"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
	"pgregory.net/rapid"

	"perceptron/internal/core"
	"perceptron/internal/datasets"
)

func assertAtLeast(t testingT, description string, actual, minimum float64) {
	t.Helper()
	if !(actual >= minimum) {
		t.Fatalf("%s: actual %v, expected at least %v", description, actual, minimum)
	}
}

// A rowGenerator fills row with random values and reports whether its class is positive.
type rowGenerator = func(r *rand.Rand, row []float64) bool

// generateDataset returns n rows of d columns from draw, with labels 0 and 1.
func generateDataset(r *rand.Rand, n, d int, draw rowGenerator) (*mat.Dense, []float64) {
	x, y := mat.NewDense(n, d, nil), make([]float64, n)
	for i := range y {
		y[i] = float64(core.BoolToInt(draw(r, x.RawRowView(i))))
	}
	return x, y
}

// toHashedSparse maps the columns of x into a Sparse of 2^18 columns, as feature hashing does.
func toHashedSparse(x *mat.Dense) *Sparse {
	n, d := x.Dims()
	s, cols := NewSparse(1<<18), make([]int, d)
	for j := range cols {
		cols[j] = j * 40_503 % (1 << 18)
	}
	for i := range n {
		must(0, s.AppendRow(cols, x.RawRowView(i)))
	}
	return s
}

// logisticAccuracy is the three-fold accuracy of logistic regression on scaled columns.
var logisticAccuracy = map[string]float64{"iris": 0.953, "wine": 0.994, "breast_cancer": 0.979, "digits": 0.965, "penguins": 0.994}

func TestAutoAccuracy(t *testing.T) {
	for name, expected := range logisticAccuracy {
		var mean float64
		for fold := range 3 {
			train, test := datasets.Load(name).Fold(fold)
			var m Multiclass[string]
			must(m.Fit(train.X, train.Classes, nil))
			mean += must(m.Accuracy(test.X, test.Classes)) / 3
		}
		assertAtLeast(t, name, mean, expected-0.02)
	}
}

func TestAutoUnscaledColumns(t *testing.T) {
	for _, c := range []struct {
		name        string
		n, d        int
		isSparse    bool
		minAccuracy float64
		draw        rowGenerator
	}{
		{"irrelevant column of large magnitude", 3000, 3, false, 0.995, func(r *rand.Rand, row []float64) bool {
			row[0], row[1], row[2] = r.NormFloat64(), r.NormFloat64(), -9e7+1e7*r.NormFloat64()
			return row[0]+2*row[1] > 0.3
		}},
		{"noise columns of large scale", 80, 100, false, 0.95, func(r *rand.Rand, row []float64) bool {
			class := r.IntN(2)
			for j := range row {
				row[j] = 100 * r.NormFloat64()
				if j < 20 {
					row[j] = r.NormFloat64() + 0.7*core.Signs[class]
				}
			}
			return class == 1
		}},
		{"year column with word counts", 2000, 1000, true, 0.95, func(r *rand.Rand, row []float64) bool {
			for range 10 {
				row[r.IntN(len(row))]++
			}
			row[0] = float64(2000 + r.IntN(26))
			return row[0] > 2012
		}},
		{"magnitudes near the float64 limits", 200, 3, false, 0.95, func(r *rand.Rand, row []float64) bool {
			row[0], row[1], row[2] = 1e-170*r.NormFloat64(), 1e170*r.NormFloat64(), 1e-320*r.NormFloat64()
			return row[0] > 0
		}},
	} {
		r := newRand(1)
		draw := func(n int) (mat.Matrix, []float64) {
			x, y := generateDataset(r, n, c.d, c.draw)
			if c.isSparse {
				return toHashedSparse(x), y
			}
			return x, y
		}
		var p Perceptron
		x, y := draw(c.n)
		must(p.Fit(x, y, nil))
		assertAtLeast(t, c.name, must(p.Accuracy(draw(3000))), c.minAccuracy)
	}
}

// drawPayment generates an amount, a timestamp and three one-hot categorical features.
// The positive class, fraud, is 2% of the rows.
func drawPayment(r *rand.Rand, row []float64) bool {
	size, country, shop, device := r.NormFloat64(), r.IntN(20), r.IntN(18), r.IntN(4)
	row[0], row[1] = math.Exp(4+size), 1.7e9+3e7*r.Float64()
	row[2+country], row[22+shop], row[40+device] = 1, 1, 1
	risk := -8.3 + row[0]/120 + float64(3*core.BoolToInt(country < 2)+3*core.BoolToInt(shop < 3)+2*core.BoolToInt(device == 0))
	return r.Float64() < 1/(1+math.Exp(-risk))
}

func computeAveragePrecision(scores, y []float64) (sum float64) {
	order, truePositives := make([]int, len(y)), 0.0
	floats.Argsort(scores, order)
	for rank := range order {
		label := y[order[len(y)-1-rank]]
		truePositives += label
		sum += label * truePositives / float64(rank+1)
	}
	return sum / truePositives
}

func TestAutoRareClassRanking(t *testing.T) {
	if testing.Short() {
		t.Skip("large dataset")
	}
	const n, d, chunk = 100_000, 44, 10_000
	x, y := generateDataset(newRand(1), n, d, drawPayment)
	testX, testY := generateDataset(newRand(2), n/2, d, drawPayment)
	var baseline, dense, sparse, chunked Perceptron
	must(baseline.Fit(x, y, &standardizedSettings))
	must(dense.Fit(x, y, nil))
	must(sparse.Fit(toHashedSparse(x), y, nil))
	for lo := 0; lo < n; lo += chunk {
		must(chunked.Fit(x.Slice(lo, lo+chunk, 0, d), y[lo:lo+chunk], &Settings{WarmStart: true}))
	}
	expected := computeAveragePrecision(must(baseline.Scores(testX)), testY)
	assertAtLeast(t, "baseline", expected, 0.4)
	for name, scores := range map[string][]float64{
		"dense": must(dense.Scores(testX)), "hashed": must(sparse.Scores(toHashedSparse(testX))), "chunks": must(chunked.Scores(testX)),
	} {
		assertAtLeast(t, name, computeAveragePrecision(scores, testY), expected-0.03)
	}
}

// Later chunks have values far outside the scale that the first chunk established.
func TestWarmStartColumnDrift(t *testing.T) {
	var p Perceptron
	for chunk := range 30 {
		x, y := generateDataset(newRand(chunk), 500, 8, func(r *rand.Rand, row []float64) bool {
			row[0], row[1], row[2] = r.NormFloat64(), r.NormFloat64(), 1.7e9+86400*(float64(chunk)+r.Float64())
			row[3] = float64(min(chunk, 1)) * 1e5 * r.NormFloat64() // all zeros in chunk 0
			for j := 4; j < len(row); j++ {
				row[j] = r.Float64()
			}
			return row[0]+row[3]/1e5+r.NormFloat64()/10 > float64(chunk/20)*row[1]
		})
		if chunk%10 == 9 {
			assertAtLeast(t, fmt.Sprint("chunk ", chunk), must(p.Accuracy(x, y)), 0.94)
		}
		must(p.Fit(x, y, &Settings{WarmStart: true}))
	}
}

func TestWarmStartUnscaledWeights(t *testing.T) {
	x, y := generateDataset(newRand(1), 3000, 8, func(r *rand.Rand, row []float64) bool {
		for j := range row {
			row[j] = 1000 * r.NormFloat64()
		}
		return row[0]+100*r.NormFloat64() > row[1]
	})
	var cold, warm Perceptron
	must(cold.Fit(x, y, nil))
	must(warm.Fit(x.Slice(0, 20, 0, 8), y[:20], &Settings{Keep: Best}))
	must(warm.Fit(x, y, &Settings{WarmStart: true}))
	assertAtLeast(t, "accuracy", must(warm.Accuracy(x, y)), must(cold.Accuracy(x, y))-0.005)
}

func TestAutoSmallDatasets(t *testing.T) {
	for _, c := range []struct {
		x        *mat.Dense
		y        []float64
		expected float64
	}{
		{newMatrix([]float64{3, 80000}, []float64{4, 80000}), []float64{0, 1}, 1},
		{newColumnVector(1000, 1001), []float64{0, 1}, 1},
		{newTruthInputs(2), xorLabels, 0.75},
	} {
		var p Perceptron
		must(p.Fit(c.x, c.y, nil))
		assertEqual(t, "accuracy", must(p.Accuracy(c.x, c.y)), c.expected)
	}
}

func TestWarmStartSingleEpochs(t *testing.T) {
	x, y := newColumnVector(1, 2, 3, 4), []float64{0, 0, 1, 1}
	for _, inOrder := range []bool{false, true} {
		var p Perceptron
		for range 100 {
			must(p.Fit(x, y, &Settings{WarmStart: true, MaxEpochs: 1, InOrder: inOrder}))
		}
		assertEqual(t, "labels", must(p.Predict(x)), y)
	}
}

// Where the classic rule converges, Auto gives the same model and Result as Keep: Best.
func TestAutoSeparableDatasets(t *testing.T) {
	for _, valueRange := range [][2]float64{{-1, 2}, {0, 10}, {20, 30}} {
		converged, identical := 0, 0
		for seed := 0; converged < 100; seed++ {
			r := newRand(seed)
			n, d := int(12*math.Pow(1000./12, r.Float64())), 2+r.IntN(4)
			hyperplane := Perceptron{Weights: generateMatrix(1, d, r.NormFloat64).RawRowView(0)}
			hyperplane.Bias = -floats.Sum(hyperplane.Weights) * (valueRange[0] + valueRange[1]*(0.4+r.Float64()/5))
			x := generateMatrix(n, d, func() float64 { return valueRange[0] + valueRange[1]*r.Float64() })
			y := must(hyperplane.Predict(x))
			var best, auto Perceptron
			if expected := must(best.Fit(x, y, &Settings{Keep: Best})); expected.Converged {
				converged++
				identical += core.BoolToInt(fmt.Sprint(must(auto.Fit(x, y, nil)), auto) == fmt.Sprint(expected, best))
			}
		}
		assertAtLeast(t, fmt.Sprint("fraction identical at offset and range ", valueRange), float64(identical)/float64(converged), 0.99)
	}
}

func TestAutoInvariants(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		p := drawProblem(t, true)
		s := &p.settings
		s.Keep, s.MaxEpochs, s.Standardize = Auto, rapid.SampledFrom([]int{0, 2}).Draw(t, "MaxEpochs"), rapid.Bool().Draw(t, "standardize")
		m, result := p.fit(p.x)
		for i, class := range p.y {
			if result.Converged && referencePredict(m.units, p.x.RawRowView(i), -1) != class {
				t.Fatalf("converged, but row %d is misclassified", i)
			}
		}

		observed := Result{Converged: result.Converged}
		s.OnUpdate, s.OnEpoch = func(int) { observed.Updates++ }, func(int, int) bool { observed.Epochs++; return true }
		callbackModel, callbackResult := p.fit(p.x)
		assertEqual(t, "with callbacks", []any{callbackModel, callbackResult, observed}, []any{m, result, result})
		assertAtLeast(t, "MaxEpochs", float64(cmp.Or(s.MaxEpochs, 1000)), float64(result.Epochs))

		if s.InOrder || s.WrongOnly {
			s.Keep = Best
			best, bestResult := p.fit(p.x)
			assertEqual(t, "InOrder or WrongOnly selects Best", []any{m, result}, []any{best, bestResult})
		}
	})
}

// A row with a low sample weight is learned so late that the averaged weights still
// misclassify it. Auto must then return the last weights.
func TestAutoLastWeightsFallback(t *testing.T) {
	x, y := generatePortableDataset(40, 30, 2, 1, 1)
	s := Settings{SampleWeights: slices.Repeat([]float64{1}, 40), Margin: 0.01}
	for lightRow := range y {
		s.SampleWeights[lightRow] = 0.3
		var p Perceptron
		if result := must(p.Fit(x, toLabels(Step, y), &s)); result.Converged {
			assertEqual(t, "accuracy", must(p.Accuracy(x, toLabels(Step, y))), 1)
			s.Seed++
		}
		s.SampleWeights[lightRow] = 1
	}
	assertAtLeast(t, "runs that converged", float64(s.Seed), 10)
}

func TestAutoColumns(t *testing.T) {
	x := newMatrix(
		[]float64{1, 0, 0, 7, 0, 2, 0, 1}, []float64{3, 0, 0, 7, 0, 2, 0, 0},
		[]float64{1, -5, 0, 7, 0, 0, 0, 0}, []float64{3, 0, 1, 7, 0, 0, 1, 0})
	for name, input := range listLayouts(x) {
		var p Perceptron
		must(p.Fit(input, xorLabels, nil))
		assertEqual(t, name, p.Columns, []Column{{2, 1}, {0, 5}, {0, 1}, {7, 0}, {0, 1}, {1, 1}, {0, 1}, {0, 1}})
		must(p.PartialFit(toSparse(x), andLabels, 1))
	}
	var p Perceptron
	must(p.Fit(newSparseIdentity(8), slices.Repeat(xorLabels, 2), nil))
	assertEqual(t, "Columns is nil without scaling", p.Columns == nil, true)
}

func TestPartialFitConstantColumn(t *testing.T) {
	for _, constant := range []float64{0, 50} {
		varying := newMatrix([]float64{0, constant}, []float64{0, 2*constant + 1})
		for name, x := range listLayouts(varying) {
			var p Perceptron
			must(p.Fit(newMatrix([]float64{-1, constant}, []float64{1, constant}), []float64{0, 1}, &Settings{Standardize: true}))
			for range 20 {
				must(p.PartialFit(x, []float64{0, 1}, 1))
			}
			assertEqual(t, name, must(p.Predict(x)), "[0 1]")
		}
	}
}

func TestStandardizeStructuredMatrices(t *testing.T) {
	values := []float64{1, 2, 3, 4, 5, 6, 7, 8, 9}
	for _, x := range []mat.Matrix{mat.NewTriDense(3, mat.Upper, values), mat.NewBandDense(3, 3, 1, 1, values)} {
		var actual, expected Perceptron
		must(actual.Fit(x, []float64{0, 1, 0}, &Settings{Standardize: true}))
		must(expected.Fit(mat.DenseCopyOf(x), []float64{0, 1, 0}, &Settings{Standardize: true}))
		assertEqual(t, "model", actual, expected)
	}
}

func TestFixedBias(t *testing.T) {
	x, y := newMatrix([]float64{-1, -2}, []float64{2, 0}, []float64{-1, 3}), []float64{1, -1, 1}
	for name, input := range listLayouts(x) {
		p := Perceptron{Activation: Sign}
		result := must(p.Fit(input, y, &Settings{InOrder: true, FixedBias: true}))
		assertEqual(t, name, []any{result.Updates, p.Weights, p.Bias}, "[5 [-5 0] 0]")

		m := Multiclass[float64]{Classes: []float64{-1, 1}, Units: []Perceptron{*AND(), *OR()}}
		must(m.Fit(input, y, &Settings{WarmStart: true, FixedBias: true, Keep: Average}))
		assertEqual(t, name, []any{m.Units[0].Bias, m.Units[1].Bias, must(m.Predict(x))}, []any{-0.7, -0.2, y})
	}
	// θ = 2.5·‖x‖² = 10, which three updates exceed. With the bias term, ‖x‖² + 1, it would take four.
	result := must(new(Perceptron).Fit(newColumnVector(2), []float64{1}, &Settings{FixedBias: true, Margin: 2.5}))
	assertEqual(t, "updates", result.Updates, 3)
}

func TestKeepString(t *testing.T) {
	assertEqual(t, "names", []Keep{0, Last, Average, Best, 9}, "[auto last average best Keep(9)]")
}
