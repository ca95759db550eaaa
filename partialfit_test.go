package perceptron

import (
	"encoding/json"
	"math"
	"slices"
	"testing"

	"gonum.org/v1/gonum/mat"

	"perceptron/internal/datasets"
)

func TestPartialFitNewClasses(t *testing.T) {
	x := newMatrix([]float64{1, 0}, []float64{1, 0}, []float64{0, 1}, []float64{1, 0}, []float64{-1, -1})
	y := []string{"z", "z", "m", "z", "a"}
	for _, batchSize := range []int{1, 2, 5} {
		var m Multiclass[string]
		updates := 0
		for lo := 0; lo < len(y); lo += batchSize {
			hi := min(lo+batchSize, len(y))
			updates += must(m.PartialFit(x.Slice(lo, hi, 0, 2), y[lo:hi], 0))
		}
		assertEqual(t, "updates and model", []any{updates, m}, "[3 {[z m a] [{[2 0] -1 step []} {[-1 1] 0 step []} {[-1 -1] 1 step []}] []}]")
		assertEqual(t, "the last class", must(m.PredictRow([]float64{-1, -1})), "a")
	}
}

// After an overflow, the updates from earlier rows remain.
func TestPartialFitOverflow(t *testing.T) {
	x := newMatrix([]float64{1, 0}, []float64{0, 1e300}, []float64{1, 0})
	for name, input := range listLayouts(x) {
		var p Perceptron
		updates, err := p.PartialFit(input, []float64{1, 0, 0}, 1e10)
		assertError(t, err, ErrNonFinite, "row 1")
		assertEqual(t, name, []any{updates, p.Weights, p.Bias}, "[1 [1e+10 0] 1e+10]")

		m := Multiclass[int]{Classes: []int{0, 1}}
		updates, err = m.PartialFit(input, []int{1, 0, 0}, 1e10)
		assertError(t, err, ErrNonFinite, "row 1")
		assertEqual(t, name, []any{updates, m.Units}, "[1 [{[-1e+10 0] -1e+10 step []} {[1e+10 0] 1e+10 step []}]]")
	}
	p := Perceptron{Weights: []float64{0}, Columns: []Column{{0, 1e-200}}}
	assertError(t, getError(p.PartialFit(newColumnVector(1), []float64{1}, 1)), ErrNonFinite, "row 0")
	assertEqual(t, "standardized", []any{p.Weights, p.Bias}, "[[0] 0]")
}

func TestPartialFitAfterUnmarshal(t *testing.T) {
	train, test := datasets.Load("wine").Fold(0)
	var trained, loaded Multiclass[string]
	must(trained.Fit(train.X, train.Classes, &standardizedSettings))
	must(0, json.Unmarshal(must(json.Marshal(trained)), &loaded))
	mislabeled := train.X.Slice(0, 1, 0, 13).(*mat.Dense)
	assertEqual(t, "updates", must(loaded.PartialFit(mislabeled, []string{"class_1"}, 1)), 1)
	assertNear(t, "accuracy", must(loaded.Accuracy(test.X, test.Classes)), 1, 0.1)
}

func TestPartialFitFirstUpdateError(t *testing.T) {
	huge, nan := newColumnVector(1e300, 1e300), []Perceptron{{Weights: []float64{math.NaN()}}, {Weights: []float64{1}}}
	for name, x := range listLayouts(huge) {
		var p Perceptron
		assertError(t, getError(p.PartialFit(x, []float64{1, 0}, 1e10)), ErrNonFinite, "row 0")
		assertEqual(t, name, p, Perceptron{})
		for _, start := range []Multiclass[int]{{}, {Classes: []int{7, 8}}, {Classes: []int{1, 2}, Units: nan}} {
			m := start
			assertError(t, getError(m.PartialFit(x, []int{7, 8}, 1e10)), ErrNonFinite)
			assertEqual(t, name, m, start)
		}
	}
	var m Multiclass[int]
	assertError(t, getError(m.PartialFit(newColumnVector(0, 0, 1e300), []int{7, 8, 9}, 1e10)), ErrNonFinite, "row 2")
	assertEqual(t, "the classes of the rows applied", []any{m.Classes, len(m.Units)}, "[[7 8] 2]")
}

func TestPartialFitNegativeZero(t *testing.T) {
	forEachPath(t, func(t *testing.T) {
		for _, d := range []int{2, 23} {
			x := mat.NewDense(2, d, nil)
			x.SetCol(0, []float64{1, 2})
			for name, input := range listLayouts(x) {
				p := Perceptron{Weights: slices.Repeat([]float64{math.Copysign(0, -1)}, d)}
				assertEqual(t, "updates", must(p.PartialFit(input, []float64{1, 0}, 1)), 2)
				assertEqual(t, name, p.Weights[1:], slices.Repeat([]string{"-0"}, d-1))
			}
		}
	})
}

func TestPartialFitClassesAliasing(t *testing.T) {
	backing := []int{5, 6, 0, 0}
	m := Multiclass[int]{Classes: backing[:2]}
	for class := 7; class < 40; class++ {
		shallowCopy := m
		must(m.PartialFit(newColumnVector(1), []int{class}, 1))
		must(shallowCopy.PartialFit(newColumnVector(1), []int{-class}, 1))
		assertEqual(t, "last classes", []int{m.Classes[class-5], shallowCopy.Classes[class-5]}, []int{class, -class})
	}
	assertEqual(t, "caller's backing array", backing, "[5 6 0 0]")
}

func TestPartialFitManyClasses(t *testing.T) {
	x, y := generatePortableDataset(600, 3, 70, 1, 1)
	var batched, rowByRow Multiclass[int]
	for range 2 {
		must(batched.PartialFit(x, y, 1))
		for i := range y {
			must(rowByRow.PartialFit(x.Slice(i, i+1, 0, 3), y[i:i+1], 1))
		}
	}
	assertEqual(t, "model", batched, rowByRow)
}

// PartialFit trains on a large batch before validating it, so an error requires a rollback:
// of the whole batch for NaN, and of only the failing row for an overflow.
func TestPartialFitRollback(t *testing.T) {
	for _, classes := range []int{2, 4} {
		for _, invalidValue := range []float64{math.NaN(), 1e300} {
			x, y := generatePortableDataset(600, 9, classes, 1, 0.3)
			start := newTestModel(classes, 9, Step)
			start.fit(x, y, Settings{Standardize: classes == 4, Keep: Last, MaxEpochs: 1})
			actual, expected := testModel{cloneUnits(start.units), start.columns}, testModel{cloneUnits(start.units), start.columns}
			if invalidValue > 0 {
				expected.partialFit(x.Slice(0, 599, 0, 9), y[:599], 1e10)
			}
			x.SetRow(599, make([]float64, 9))
			x.Set(599, 3, invalidValue)
			y[599] = (referencePredict(expected.units, x.RawRowView(599), -1) + 1) % classes
			actual.train(
				func(p *Perceptron) {
					assertError(t, getError(p.PartialFit(x, toLabels(Step, y), 1e10)), ErrNonFinite, "row 599")
				},
				func(m *Multiclass[int]) { assertError(t, getError(m.PartialFit(x, y, 1e10)), ErrNonFinite, "row 599") })
			assertEqual(t, "model", &actual, &expected)
		}
	}
}
