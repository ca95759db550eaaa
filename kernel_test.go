package perceptron

import (
	"bytes"
	"fmt"
	"io"
	"math"
	"math/bits"
	"math/rand/v2"
	"reflect"
	"runtime"
	"slices"
	"sync"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
	"pgregory.net/rapid"

	"perceptron/internal/core"
	"perceptron/internal/datasets"
)

func fitKernel[L int | float64 | string](x mat.Matrix, y []L, s *Settings) *Kernel[L] {
	k := new(Kernel[L])
	must(k.Fit(x, y, s))
	return k
}

func TestKernelTruthTables(t *testing.T) {
	check := func(t testingT, inputs int, outputs uint32, copies int) {
		t.Helper()
		table, x, y := newTruthInputs(inputs), mat.NewDense(copies<<inputs, inputs, nil), make([]int, copies<<inputs)
		for i := range y {
			x.SetRow(i, table.RawRowView(i%(1<<inputs)))
			y[i] = int(outputs >> (i % (1 << inputs)) & 1)
		}
		if slices.Min(y) != slices.Max(y) {
			var k Kernel[int]
			result := must(k.Fit(x, y, nil))
			assertEqual(t, fmt.Sprintf("table %#x", outputs), []any{must(k.Predict(x)), result.Converged}, []any{y, true})
		}
	}
	for inputs := 1; inputs <= 3; inputs++ {
		for outputs := range uint32(1) << (1 << inputs) {
			check(t, inputs, outputs, 1)
		}
	}
	// The hardest functions are parity, and those that equal the first input on all but a few rows.
	for _, outputs := range []uint32{0x96696996, 0xffff0001, 0x7fff8000, 0xffff0000 ^ 0x00420018, 1} {
		check(t, 5, outputs, 1)
		check(t, 5, outputs, 300)
	}
	for _, inputs := range []int{7, 10} {
		x, parities := newTruthInputs(inputs), make([]int, 1<<inputs)
		for i := range parities {
			parities[i] = bits.OnesCount(uint(i)) % 2
		}
		assertEqual(t, fmt.Sprint("parity of ", inputs), must(fitKernel(x, parities, nil).Accuracy(x, parities)), 1)
	}
	rapid.Check(t, func(t *rapid.T) {
		check(t, rapid.IntRange(4, 5).Draw(t, "inputs"), newRand(rapid.Int().Draw(t, "table")).Uint32(), 1)
	})
}

func TestKernelSmallDatasets(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		r, n := newRand(rapid.Int().Draw(t, "data")), rapid.IntRange(3, 32).Draw(t, "rows")
		x := generateMatrix(n, rapid.IntRange(1, 9).Draw(t, "columns"), func() float64 { return math.Exp(9 * r.NormFloat64()) })
		y := generateClasses(r, x, 3, 1)
		assertEqual(t, "labels", must(fitKernel(x, y, nil).Predict(x)), y)
	})
}

func newSpiralGenerator(turns, noise float64) rowGenerator {
	return func(r *rand.Rand, row []float64) bool {
		class, radius := r.IntN(2), 0.05+0.95*r.Float64()
		sin, cos := math.Sincos(math.Pi * (2*turns*radius + float64(class)))
		row[0], row[1] = radius*cos+noise*r.NormFloat64(), radius*sin+noise*r.NormFloat64()
		return class == 1
	}
}

// newCheckerboardGenerator divides each of the first columns features into stripes intervals.
// The class is the parity of the interval indexes; the remaining features are noise.
func newCheckerboardGenerator(stripes float64, columns int) rowGenerator {
	return func(r *rand.Rand, row []float64) bool {
		sum := 0
		for j := range row {
			row[j] = r.Float64()
			sum += int(row[j]*stripes) * core.BoolToInt(j < columns)
		}
		return sum%2 == 1
	}
}

func TestKernelNonlinearBoundaries(t *testing.T) {
	for name, c := range map[string]struct {
		n, d        int
		minAccuracy float64
		draw        rowGenerator
	}{
		"spirals of two turns":            {500, 2, 0.99, newSpiralGenerator(2, 0.015)},
		"spirals of five turns":           {2000, 2, 0.98, newSpiralGenerator(5, 0.005)},
		"8 × 8 checkerboard":              {3000, 2, 0.92, newCheckerboardGenerator(8, 2)},
		"checkerboard in 2 of 10 columns": {2000, 10, 0.9, newCheckerboardGenerator(4, 2)},
		"many leaves":                     {14_000, 3, 0.97, newCheckerboardGenerator(2, 3)},
		"extreme scales and outliers": {500, 2, 0.99, func(r *rand.Rand, row []float64) bool {
			class := newSpiralGenerator(2, 0.015)(r, row)
			row[0], row[1] = 1e-200*row[0], 1.7e9+row[1]+1e300*float64(core.BoolToInt(r.IntN(400) == 0))
			return class
		}},
	} {
		if c.n < 2000 || !testing.Short() {
			k := fitKernel(withNilSettings(generateDataset(newRand(1), c.n, c.d, c.draw)))
			assertAtLeast(t, name, must(k.Accuracy(generateDataset(newRand(2), 2000, c.d, c.draw))), c.minAccuracy)
		}
	}
}

func TestKernelAccuracy(t *testing.T) {
	for name, expected := range logisticAccuracy {
		var mean float64
		for fold := range 3 {
			train, test := datasets.Load(name).Fold(fold)
			mean += must(fitKernel(train.X, train.Classes, nil).Accuracy(test.X, test.Classes)) / 3
		}
		assertAtLeast(t, name, mean, expected-0.02)
	}
}

func TestKernelRareClass(t *testing.T) {
	draw := func(period int) rowGenerator {
		count := 0
		return func(r *rand.Rand, row []float64) bool {
			drawSensorRow(r, row)
			count++
			if count%period == 0 {
				row[3] += 12
			}
			return count%period == 0
		}
	}
	for _, n := range []int{5000, 20_000} {
		k := fitKernel(withNilSettings(generateDataset(newRand(1), n, 20, draw(5000))))
		assertAtLeast(t, "recall", must(k.Accuracy(generateDataset(newRand(2), 300, 20, draw(1)))), 0.9)
		assertAtLeast(t, "specificity", must(k.Accuracy(generateDataset(newRand(2), 2000, 20, draw(5000)))), 0.999)
	}
}

func TestKernelScoreScale(t *testing.T) {
	r := newRand(1)
	x, y := generateMatrix(20_000, 2, r.Float64), make([]int, 20_000)
	for i := range y {
		y[i] = core.BoolToInt(x.At(i, 0) > 0.95) + core.BoolToInt(x.At(i, 0) > 0.95 && x.At(i, 1) > 0.9)
	}
	k, queries := fitKernel(x, y, nil), newMatrix([]float64{0, 0}, []float64{0.99, 0.5}, []float64{1, 1}, []float64{1e308, 7})
	scores := must(k.Scores(queries))
	assertEqual(t, "labels", must(k.Predict(queries)), "[0 1 2 2]")
	probabilities := must(k.Probabilities(queries))
	assertAtLeast(t, "true class probability far from the boundary", min(probabilities.At(0, 0), probabilities.At(1, 1), probabilities.At(2, 2)), 0.99)
	atMaximum := must(k.Scores(newMatrix([]float64{mat.Max(x.ColView(0)), mat.Max(x.ColView(1))})))
	assertEqual(t, "query outside the training range", scores.RawRowView(3), atMaximum.RawRowView(0))
}

func TestKernelGolden(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(0))
	for _, shape := range []struct{ n, d, classes, nonZeroOneIn int }{{30, 3, 2, 1}, {300, 23, 5, 1}, {120, 300, 3, 20}, {4700, 2, 3, 1}} {
		x, y := generatePortableDataset(shape.n, shape.d, shape.classes, shape.nonZeroOneIn, 0.02)
		weights := make([]float64, shape.n)
		for i := range weights {
			weights[i] = float64((i+20)%37) / 10
		}
		forEachPath(t, func(t *testing.T) {
			for name, s := range map[string]*Settings{"nil": nil, "all": {MaxEpochs: 3, Margin: 0.7, Seed: 5, SampleWeights: weights}} {
				for cores, input := range []mat.Matrix{x, toSparse(x), mat.DenseCopyOf(x.T()).T()} {
					runtime.GOMAXPROCS(1 + cores)
					var k Kernel[int]
					result := must(k.Fit(input, y, s))
					assertGolden(t, fmt.Sprintf("%dx%d, Kernel, %s", shape.n, shape.d, name), result, serializeModel(&k), must(k.Scores(input)).RawMatrix().Data)
				}
			}
		})
	}
	missing, missingLabels := generateMissingDataset(900)
	noisy, noisyLabels := generatePortableDataset(3000, 2, 2, 1, 0.5)
	manyClasses, manyLabels := generatePortableDataset(400, 6, 9, 1, 0.1)
	for _, c := range []struct {
		name      string
		x         *mat.Dense
		y         []int
		hasKernel bool
	}{
		{"missing values", missing, missingLabels, true},
		{"additive only", noisy, noisyLabels, false},
		{"9 classes", manyClasses, manyLabels, true},
	} {
		forEachPath(t, func(t *testing.T) {
			var k Kernel[int]
			result := must(k.Fit(c.x, c.y, nil))
			assertEqual(t, c.name+": has a kernel part", !reflect.ValueOf(k.model).Elem().FieldByName("root").IsNil(), c.hasKernel)
			assertGolden(t, "Kernel, "+c.name, result, serializeModel(&k), must(k.Scores(c.x)).RawMatrix().Data, must(k.Probabilities(c.x)).RawMatrix().Data)
		})
	}
}

func TestKernelMethodConsistency(t *testing.T) {
	checkProperty(t, func(t *rapid.T) {
		p := drawProblem(t, true)
		k, loaded := fitKernel(p.x, p.y, nil), new(Kernel[int])
		must(loaded.ReadFrom(bytes.NewReader(serializeModel(k))))
		x := generateMatrix(20, p.d, newRand(p.n).NormFloat64)
		scores := must(k.Scores(x))
		for name, input := range listLayouts(x) {
			labels := must(loaded.Predict(input))
			assertEqual(t, name, must(loaded.Scores(input)), scores)
			assertEqual(t, name, must(k.Accuracy(input, labels)), 1)
			for i, label := range labels {
				assertEqual(t, name, []int{must(k.PredictRow(x.RawRowView(i))), k.Classes()[floats.MaxIdx(scores.RawRowView(i))]}, []int{label, label})
			}
		}
	})
}

// Only the ratios of SampleWeights matter, and a row of weight 0 has no effect.
func TestKernelSampleWeights(t *testing.T) {
	x, y := generatePortableDataset(200, 4, 3, 1, 0.1)
	expected := serializeModel(fitKernel(x.Slice(0, 199, 0, 4), y[:199], nil))
	x.SetRow(199, []float64{1e9, -1e9, 0, 5})
	y[199] = 77
	for _, weight := range []float64{1e-300, 3, 1e308} {
		weights := append(slices.Repeat([]float64{weight}, 199), 0)
		assertEqual(t, "identical serialized model", bytes.Equal(serializeModel(fitKernel(x, y, &Settings{SampleWeights: weights})), expected), true)
	}

	identicalRows, labels := newColumnVector(1, 1, 1, 1), []int{0, 0, 0, 1}
	assertEqual(t, "by count", must(fitKernel(identicalRows, labels, nil).PredictRow([]float64{5})), 0)
	assertEqual(t, "by weight", must(fitKernel(identicalRows, labels, &Settings{SampleWeights: []float64{1, 1, 1, 30}}).PredictRow([]float64{5})), 1)
}

func TestKernelErrors(t *testing.T) {
	x, nan := newTruthInputs(2), math.NaN()
	k := fitKernel(x, xorLabels, nil)
	before, withInf := serializeModel(k), newMatrix([]float64{0, 0}, []float64{0, 1}, []float64{1, math.Inf(1)}, []float64{1, 1})
	fit := func(s Settings) error { return getError(k.Fit(x, xorLabels, &s)) }
	for _, c := range []struct {
		err, expectedErr error
		substring        string
	}{
		{fit(Settings{Rate: 1}), nil, "Settings.Rate"},
		{fit(Settings{Keep: Last}), nil, "Settings.Keep"},
		{fit(Settings{WarmStart: true}), nil, "Settings.WarmStart"},
		{fit(Settings{OnEpoch: func(int, int) bool { return true }}), nil, "Settings.OnEpoch"},
		{fit(Settings{Margin: nan}), nil, "Margin is NaN"},
		{fit(Settings{MaxEpochs: -1}), nil, "MaxEpochs"},
		{fit(Settings{SampleWeights: []float64{1}}), mat.ErrShape, "1 weights"},
		{fit(Settings{SampleWeights: []float64{1, 0, 0, 1}}), ErrLabel, "two classes"},
		{getError(k.Fit(nil, xorLabels, nil)), nil, "nil"},
		{getError(k.Fit(x, xorLabels[:3], nil)), mat.ErrShape, "3 labels"},
		{getError(k.Fit(x, []float64{0, 1, nan, 1}, nil)), ErrLabel, "row 2"},
		{getError(k.Fit(withInf, xorLabels, nil)), ErrNonFinite, "row 2, column 1"},
		{getError(k.Fit(newSparseIdentity(4098), slices.Repeat([]float64{0, 1}, 2049), nil)), nil, "Multiclass is the model for text"},
		{getError(k.Predict(withInf.T().T())), ErrNonFinite, "row 2, column 1"},
		{getError(k.Scores(withInf)), ErrNonFinite, "row 2, column 1"},
		{getError(k.PredictRow([]float64{nan, math.Inf(-1)})), ErrNonFinite, "column 1"},
		{getError(k.PredictRow(nil)), mat.ErrShape, "0 columns"},
		{getError(k.Predict(newColumnVector(1))), mat.ErrShape, "takes 2"},
		{getError(k.Accuracy(x, nil)), mat.ErrShape, "0 labels"},
		{getError(k.ReadFrom(bytes.NewReader(serializeModel(OR())))), nil, `kind "Perceptron"`},
		{getError(new(Kernel[int]).ReadFrom(bytes.NewReader(before))), ErrLabel, "float64"},
		{getError(new(Kernel[int]).Predict(x)), ErrNotFitted, ""},
		{getError(new(Kernel[int]).WriteTo(io.Discard)), ErrNotFitted, ""},
		{getError((*Kernel[float64])(nil).Fit(x, xorLabels, nil)), ErrNotFitted, "nil"},
		{getError((*Kernel[float64])(nil).ReadFrom(bytes.NewReader(before))), ErrNotFitted, "nil"},
	} {
		assertError(t, c.err, c.expectedErr, c.substring)
	}
	k.Classes()[0] = 7
	assertEqual(t, "model unchanged", bytes.Equal(serializeModel(k), before), true)
}

// The model does not depend on the number of goroutines that train its leaves.
func TestKernelFitConcurrent(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	x, y := generatePortableDataset(9000, 3, 3, 1, 0.02)
	expected := fitKernel(x, y, nil)
	runtime.GOMAXPROCS(3)
	actual := fitKernel(x, y, nil)
	assertEqual(t, "identical serialized model", bytes.Equal(serializeModel(actual), serializeModel(expected)), true)
	assertEqual(t, "identical scores", mat.Equal(must(actual.Scores(x)), must(expected.Scores(x))), true)
}

// A Sparse with 2 active columns of 2^18 scores like the dense matrix, from several goroutines.
func TestKernelSparseConcurrent(t *testing.T) {
	x, y := generateDataset(newRand(1), 300, 2, newSpiralGenerator(1, 0.01))
	k, sparseKernel := fitKernel(x, y, nil), fitKernel(toHashedSparse(x), y, nil)
	var waitGroup sync.WaitGroup
	for range 3 {
		waitGroup.Go(func() {
			if !mat.Equal(must(sparseKernel.Scores(toHashedSparse(x))), must(k.Scores(x))) {
				t.Error("sparse and dense scores differ")
			}
		})
	}
	waitGroup.Wait()
}
