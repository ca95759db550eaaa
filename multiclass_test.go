package perceptron

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"testing"

	"gonum.org/v1/gonum/mat"
)

var triangleVertices = newMatrix([]float64{1, 0}, []float64{0, 1}, []float64{-1, -1})

func checkLabelType[L cmp.Ordered](t *testing.T, y ...L) {
	t.Helper()
	var m Multiclass[L]
	must(m.Fit(triangleVertices, y, nil))
	assertEqual(t, "classes", m.Classes, slices.Sorted(slices.Values(y)))
	assertEqual(t, "labels", must(m.Predict(triangleVertices)), y)
	checkJSONRoundTrip(t, m)
	checkBinaryRoundTrip(t, m)
}

func TestMulticlassLabelTypes(t *testing.T) {
	type species string
	checkLabelType(t, "pear", "", "<é\"\u2028>")
	checkLabelType[species](t, "c", "b", "a")
	checkLabelType[int64](t, math.MaxInt64, -1, math.MinInt64)
	checkLabelType[uint8](t, 255, 0, 7)
	checkLabelType(t, math.MaxFloat64, 0, -2.5)
	checkLabelType[float32](t, 0.1, 0, -math.MaxFloat32)
}

func TestWarmStartNewClasses(t *testing.T) {
	for _, start := range []Multiclass[string]{
		{Classes: []string{"z", "m"}},
		{Classes: []string{"z", "m"}, Units: []Perceptron{*AND(), *NOR()}},
	} {
		m, y := start, []string{"b", "z", "a"}
		must(m.Fit(triangleVertices, y, &Settings{WarmStart: true}))
		assertEqual(t, "classes and labels", []any{m.Classes, must(m.Predict(triangleVertices))}, []any{"[z m a b]", y})
		assertEqual(t, "original Classes", start.Classes, "[z m]")
	}
}

func TestMulticlassInvalidClasses(t *testing.T) {
	for _, c := range []struct {
		m           Multiclass[float64]
		y           []float64
		expectedErr error
		substring   string
	}{
		{Multiclass[float64]{}, []float64{1, math.NaN(), 2}, ErrLabel, "row 1"},
		{Multiclass[float64]{}, []float64{1, 2, math.Inf(-1)}, ErrNonFinite, "row 2"},
		{Multiclass[float64]{Classes: []float64{4, 4}}, []float64{1, 2, 3}, ErrLabel, "4 is repeated"},
		{Multiclass[float64]{Classes: []float64{1}, Units: []Perceptron{*OR(), *OR()}}, []float64{1, 2, 3}, mat.ErrShape, "1 classes but 2 units"},
		{Multiclass[float64]{Classes: []float64{1, 2}, Units: []Perceptron{*OR(), *NOT()}}, []float64{1, 2, 3}, mat.ErrShape, "unit 1"},
	} {
		m := c.m
		assertError(t, getError(m.Fit(triangleVertices, c.y, &Settings{WarmStart: true})), c.expectedErr, c.substring)
		assertError(t, getError(m.PartialFit(triangleVertices, c.y, 1)), c.expectedErr, c.substring)
		assertEqual(t, "model", m, c.m)
	}
	assertError(t, getError(new(Multiclass[string]).Fit(triangleVertices, []string{"a", "a", "a"}, nil)), ErrLabel, `"a"`, "two classes")
}

func TestMulticlassRegressionTargets(t *testing.T) {
	for _, c := range []struct {
		rows, classes int
		step          float64
		isRejected    bool
	}{{10_000, 10_000, 0.25, true}, {201, 101, 0.5, true}, {202, 101, 0.5, false}, {100, 100, 0.5, false}, {150, 150, 1, false}} {
		x, y := mat.NewDense(c.rows, 1, nil), make([]float64, c.rows)
		for i := range y {
			y[i] = float64(i%c.classes) * c.step
		}
		for _, err := range []error{
			getError(new(Multiclass[float64]).Fit(x, y, &Settings{MaxEpochs: 1})), getError(new(Multiclass[float64]).PartialFit(x, y, 1)),
		} {
			assertEqual(t, "rejected", err != nil, c.isRejected)
			if c.isRejected {
				assertError(t, err, ErrLabel, "regression")
			}
		}
	}
}

func TestMulticlassScoresFirstInvalidRow(t *testing.T) {
	forEachPath(t, func(t *testing.T) {
		r := newRand(1)
		m := (&testModel{units: generateUnits(23, 12, Step, r.NormFloat64)}).toMulticlass()
		for _, row := range []int{0, 77, 4321, 4998} {
			x := generateMatrix(5000, 12, r.NormFloat64)
			x.Set(row, 3, math.NaN())
			x.Set(4999, 0, math.Inf(1))
			assertError(t, getError(m.Scores(x)), ErrNonFinite, fmt.Sprintf("row %d, column 3", row))
		}
	})
}
