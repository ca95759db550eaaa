package perceptron

import (
	"bytes"
	"math"
	"slices"
	"testing"

	"gonum.org/v1/gonum/mat"
)

// generateMissingDataset returns a portable dataset of 4 columns. Column 1 is NaN in most rows of
// class 1 and a few others, column 2 is binary, and class 2 has 8 rows.
func generateMissingDataset(rowCount int) (*mat.Dense, []int) {
	x, y := generatePortableDataset(rowCount, 4, 2, 1, 0.02)
	for i := range y {
		row := x.RawRowView(i)
		row[2] = max(0, math.Copysign(1, row[2]))
		if y[i] == 1 && i%3 > 0 || i%11 == 0 {
			row[1] = math.NaN()
		}
		if i >= rowCount-8 {
			row[3], y[i] = row[3]+10, 2
		}
	}
	return x, y
}

func TestKernelNaNAsMedian(t *testing.T) {
	for name, c := range map[string]struct {
		values []float64
		median float64
	}{
		"skewed column":      {[]float64{1, 2, 3, 50, 1000}, 3},
		"negative column":    {[]float64{-900, -80, -7, -6, 0}, -7},
		"binary, mostly low": {[]float64{0, 0, 0, 1, 1}, 0},
		"binary, mostly one": {[]float64{0, 0, 1, 1, 1}, 1},
	} {
		t.Run(name, func(t *testing.T) {
			x, y := generatePortableDataset(300, 2, 2, 1, 0)
			for i := range y {
				x.Set(i, 0, c.values[i%5])
				y[i] ^= i % 5 / 3
			}
			scores := must(fitKernel(x, y, nil).Scores(newMatrix([]float64{math.NaN(), 0.5}, []float64{c.median, 0.5})))
			assertEqual(t, "scores", scores.RawRowView(0), scores.RawRowView(1))
		})
	}
}

func TestKernelNaNAsPredictor(t *testing.T) {
	r := newRand(1)
	for name, drawValue := range map[string]func() float64{
		"continuous column": r.Float64,
		"binary column":     func() float64 { return float64(r.IntN(2)) },
		"constant column":   func() float64 { return 5 },
		"zero column":       func() float64 { return 0 },
	} {
		generate := func() (*mat.Dense, []int) {
			x, y := generateMatrix(300, 2, r.Float64), slices.Repeat([]int{0, 0, 1}, 100)
			for i, class := range y {
				x.Set(i, 1, []float64{drawValue(), math.NaN()}[class])
			}
			return x, y
		}
		x, y := generate()
		assertAtLeast(t, name, must(fitKernel(x, y, nil).Accuracy(generate())), 0.99)
	}
}

func TestKernelNaNWithZeroWeight(t *testing.T) {
	const n = 300
	for _, zeroRow := range []int{0, n / 2, n} {
		x, y := generateMissingDataset(n)
		expected := serializeModel(fitKernel(x, y, nil))
		values := slices.Insert(mat.DenseCopyOf(x).RawMatrix().Data, 4*zeroRow, slices.Repeat([]float64{math.NaN()}, 4)...)
		weights := slices.Insert(slices.Repeat([]float64{1}, n), zeroRow, 0)
		actual := serializeModel(fitKernel(mat.NewDense(n+1, 4, values), slices.Insert(y, zeroRow, 1), &Settings{SampleWeights: weights}))
		if !bytes.Equal(actual, expected) {
			t.Errorf("row %d has weight 0: actual a different serialized model, expected an identical one", zeroRow)
		}
	}
}

func TestKernelNaNLayouts(t *testing.T) {
	x, y := generateMissingDataset(300)
	k := fitKernel(x, y, nil)
	expectedFile, expectedScores := serializeModel(k), must(k.Scores(x))
	forEachPath(t, func(t *testing.T) {
		for name, input := range listDenseLayouts(x) {
			assertEqual(t, name+": identical serialized model", bytes.Equal(serializeModel(fitKernel(input, y, nil)), expectedFile), true)
			assertEqual(t, name+": scores", must(k.Scores(input)), expectedScores)
		}
		for i, label := range must(k.Predict(x)) {
			assertEqual(t, "PredictRow", must(k.PredictRow(x.RawRowView(i))), label)
		}
	})
}

// Each infinity follows a NaN in its row, which must neither hide it nor be reported instead.
func TestKernelInfinityAfterNaN(t *testing.T) {
	x, y := generateMissingDataset(300)
	k := fitKernel(x, y, nil)
	for _, infinity := range []float64{math.Inf(1), math.Inf(-1)} {
		x.SetRow(200, []float64{0, math.NaN(), 1, infinity})
		forEachPath(t, func(t *testing.T) {
			for _, input := range listDenseLayouts(x) {
				for _, err := range []error{
					getError(new(Kernel[int]).Fit(input, y, nil)), getError(k.Predict(input)), getError(k.Scores(input)),
					getError(k.Probabilities(input)), getError(k.Accuracy(input, y)),
				} {
					assertError(t, err, ErrNonFinite, "row 200, column 3")
				}
			}
			assertError(t, getError(k.PredictRow(x.RawRowView(200))), ErrNonFinite, "column 3")
		})
	}
}

func TestLinearModelsNaNError(t *testing.T) {
	x, y := newMatrix([]float64{0, 1}, []float64{1, math.NaN()}), []float64{0, 1}
	for name, err := range map[string]error{
		"Perceptron.Fit":        getError(new(Perceptron).Fit(x, y, nil)),
		"Perceptron.PartialFit": getError(OR().PartialFit(x, y, 1)),
		"Perceptron.Predict":    getError(OR().Predict(x)),
		"Perceptron.PredictRow": getError(OR().PredictRow(x.RawRowView(1))),
		"Multiclass.Fit":        getError(new(Multiclass[float64]).Fit(x, y, nil)),
		"Multiclass.Scores":     getError(newTestModel(3, 2, Step).toMulticlass().Scores(x)),
	} {
		t.Run(name, func(t *testing.T) { assertError(t, err, ErrNonFinite, "column 1", "Kernel") })
	}
}
