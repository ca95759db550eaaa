package perceptron

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/blas/blas64"
	"gonum.org/v1/gonum/mat"
)

// callMatrixMethods calls every method that takes a matrix, on copies of the two units, and
// returns the errors by method name. It checks that an error leaves the model unchanged.
// The name of a method that takes labels ends in " y".
func callMatrixMethods(t *testing.T, units []Perceptron, x mat.Matrix, y []float64) map[string]error {
	t.Helper()
	errs := map[string]error{}
	type (
		binaryModel     = *Perceptron
		multiclassModel = *Multiclass[float64]
	)
	for name, call := range map[string]func(p binaryModel, m multiclassModel) error{
		"Predict":             func(p binaryModel, _ multiclassModel) error { return getError(p.Predict(x)) },
		"Scores":              func(p binaryModel, _ multiclassModel) error { return getError(p.Scores(x)) },
		"Network":             func(p binaryModel, _ multiclassModel) error { return getError((&Network{Output: *p}).Predict(x)) },
		"Accuracy y":          func(p binaryModel, _ multiclassModel) error { return getError(p.Accuracy(x, y)) },
		"FunctionalMargins y": func(p binaryModel, _ multiclassModel) error { return getError(p.FunctionalMargins(x, y)) },
		"GeometricMargins y":  func(p binaryModel, _ multiclassModel) error { return getError(p.GeometricMargins(x, y)) },
		"Loss y":              func(p binaryModel, _ multiclassModel) error { _, _, err := p.Loss(x, y); return err },
		"Fit y": func(p binaryModel, _ multiclassModel) error {
			return getError(p.Fit(x, y, &Settings{WarmStart: true, OnUpdate: func(int) {}}))
		},
		"Fit margin y": func(p binaryModel, _ multiclassModel) error {
			return getError(p.Fit(x, y, &Settings{WarmStart: true, Margin: 1}))
		},
		"PartialFit y":          func(p binaryModel, _ multiclassModel) error { return getError(p.PartialFit(x, y, 1)) },
		"FitMaxMargin y":        func(p binaryModel, _ multiclassModel) error { return getError(p.FitMaxMargin(x, y)) },
		"Multiclass Predict":    func(_ binaryModel, m multiclassModel) error { return getError(m.Predict(x)) },
		"Multiclass Scores":     func(_ binaryModel, m multiclassModel) error { return getError(m.Scores(x)) },
		"Multiclass Accuracy y": func(_ binaryModel, m multiclassModel) error { return getError(m.Accuracy(x, y)) },
		"Multiclass Fit y": func(_ binaryModel, m multiclassModel) error {
			return getError(m.Fit(x, y, &Settings{WarmStart: true, OnUpdate: func(int) {}}))
		},
		"Multiclass PartialFit y": func(_ binaryModel, m multiclassModel) error { return getError(m.PartialFit(x, y, 1)) },
	} {
		m := Multiclass[float64]{Classes: []float64{0, 1}, Units: cloneUnits(units)}
		errs[name] = call(&m.Units[0], &m)
		if errs[name] != nil {
			assertEqual(t, "units after "+name, m.Units, units)
		}
	}
	return errs
}

func TestInvalidInput(t *testing.T) {
	var truncated mat.Dense
	truncated.SetRawMatrix(blas64.General{Rows: 4, Cols: 2, Stride: 2, Data: make([]float64, 7)})
	gates, x := []Perceptron{*OR(), *AND()}, newTruthInputs(2)
	modifyGates := func(modify func(p *Perceptron)) []Perceptron {
		units := cloneUnits(gates)
		modify(&units[0])
		return units
	}
	anyMethod := func(string) bool { return true }
	takesLabels := func(name string) bool { return strings.HasSuffix(name, " y") }
	isBinary := func(name string) bool { return !strings.HasPrefix(name, "Multiclass ") }
	usesWeights := func(name string) bool { return name != "FitMaxMargin y" }
	for _, c := range []struct {
		name        string
		units       []Perceptron
		x           mat.Matrix
		y           []float64
		applies     func(method string) bool
		expectedErr error
		substrings  []string
	}{
		{"nil", gates, nil, andLabels, anyMethod, nil, []string{"nil"}},
		{"nil Dense", gates, (*mat.Dense)(nil), andLabels, anyMethod, nil, []string{"nil"}},
		{"nil Sparse", gates, (*Sparse)(nil), andLabels, anyMethod, nil, []string{"nil"}},
		{"nil transposed", gates, mat.Transpose{}, andLabels, anyMethod, nil, []string{"nil"}},
		{"empty Dense", gates, &mat.Dense{}, nil, anyMethod, nil, []string{"empty"}},
		{"empty vector", gates, &mat.VecDense{}, nil, anyMethod, nil, []string{"empty"}},
		{"empty Sparse", gates, NewSparse(2), nil, anyMethod, nil, []string{"empty"}},
		{"short storage", gates, &truncated, andLabels, anyMethod, mat.ErrShape, []string{"7 values"}},
		{"entry out of range", gates, cooMatrix{n: 4, d: 2, entries: [][3]float64{{4, 0, 1}}}, andLabels, anyMethod, mat.ErrShape, []string{"row 4"}},
		{"too few columns", gates, newColumnVector(1, 2, 3, 4), andLabels, usesWeights, mat.ErrShape, []string{"1 columns", "takes 2"}},
		{"too many columns", gates, mat.NewDense(4, 3, nil), andLabels, usesWeights, mat.ErrShape, []string{"3 columns", "takes 2"}},
		{"too few labels", gates, x, andLabels[:3], takesLabels, mat.ErrShape, []string{"3 labels", "4 rows"}},
		{"NaN label", gates, x, []float64{0, 1, math.NaN(), 1}, takesLabels, ErrLabel, []string{"row 2"}},
		{
			"Sign labels with Step", gates, x, []float64{1, -1, 1, 1},
			func(name string) bool { return takesLabels(name) && isBinary(name) }, ErrLabel, []string{"row 1", "Activation Sign"},
		},
		{
			"Step labels with Sign", modifyGates(func(p *Perceptron) { p.Activation = Sign }), x, []float64{1, 1, 0, 1},
			func(name string) bool { return takesLabels(name) && isBinary(name) }, ErrLabel, []string{"row 2", "Activation Step"},
		},
		{"unknown activation", modifyGates(func(p *Perceptron) { p.Activation = 2 }), x, andLabels, isBinary, nil, []string{"Activation is 2"}},
		{"NaN weight", modifyGates(func(p *Perceptron) { p.Weights[1] = math.NaN() }), x, andLabels, usesWeights, ErrNonFinite, []string{"weight 1"}},
		{"infinite bias", modifyGates(func(p *Perceptron) { p.Bias = math.Inf(1) }), x, andLabels, usesWeights, ErrNonFinite, []string{"bias"}},
		{
			"overflow", modifyGates(func(p *Perceptron) { p.Weights = []float64{1e200, 1e200} }), newMatrix([]float64{1e200, -1e200}), []float64{1},
			usesWeights, ErrNonFinite, []string{"overflows"},
		},
		{"not fitted", make([]Perceptron, 2), x, andLabels, func(name string) bool { return !strings.Contains(name, "Fit") }, ErrNotFitted, nil},
	} {
		methodCount := 0
		for method, err := range callMatrixMethods(t, c.units, c.x, c.y) {
			if c.applies(method) {
				methodCount++
				t.Run(c.name+"/"+method, func(t *testing.T) { assertError(t, err, c.expectedErr, c.substrings...) })
			}
		}
		if methodCount == 0 {
			t.Errorf("%s: the applies predicate matches no method name", c.name)
		}
	}
}

func TestNonFiniteInput(t *testing.T) {
	forEachPath(t, func(t *testing.T) {
		r := newRand(1)
		for _, size := range [][2]int{{1, 1}, {9, 3}, {40, 16}, {40, 17}, {33, 67}, {7000, 40}} {
			n, d := size[0], size[1]
			x := generateMatrix(n, d, r.NormFloat64)
			y, units := toLabels(Step, generateClasses(r, x, 2, 0)), generateUnits(2, d, Step, r.NormFloat64)
			i, j := r.IntN(n), r.IntN(d)
			units[0].Weights[j], units[1].Weights[j] = 0, 0
			x.Set(i, j, []float64{math.NaN(), math.Inf(1), math.Inf(-1)}[d%3])
			location := fmt.Sprintf("row %d, column %d", i, j)
			for _, input := range []mat.Matrix{x, mat.DenseCopyOf(x.T()).T(), toReversedCOO(x)} {
				for _, err := range callMatrixMethods(t, units, input, y) {
					assertError(t, err, ErrNonFinite, location)
				}
			}
			assertError(t, getError(new(Perceptron).Fit(x, y, &standardizedSettings)), ErrNonFinite, location)
			assertError(t, getError(units[0].PredictRow(x.RawRowView(i))), ErrNonFinite, fmt.Sprint("column ", j))
			assertError(t, getError((&testModel{units: units}).toMulticlass().PredictRow(x.RawRowView(i))), ErrNonFinite, fmt.Sprint("column ", j))
		}
	})
}

func TestInvalidSettings(t *testing.T) {
	for expected, s := range map[string]Settings{
		"Rate is -1": {Rate: -1}, "Rate is NaN": {Rate: math.NaN()}, "MaxEpochs": {MaxEpochs: -1}, "Keep": {Keep: 4},
		"Margin is +Inf": {Margin: math.Inf(1)}, "InitRange is -1": {InitRange: -1},
		"WrongOnly and Settings.Margin":      {WrongOnly: true, Margin: 1},
		"WarmStart and Settings.InitRange":   {WarmStart: true, InitRange: 1},
		"SampleWeights has 0":                {SampleWeights: []float64{}},
		"SampleWeights[2]":                   {SampleWeights: []float64{1, 1, -1, 1}},
		"SampleWeights are all 0":            {SampleWeights: make([]float64, 4)},
		"FixedBias and Settings.Standardize": {Standardize: true, FixedBias: true},
		"not finite":                         {Rate: 1e308, SampleWeights: []float64{9, 9, 9, 9}},
	} {
		p, m := OR(), new(Multiclass[float64])
		assertError(t, getError(p.Fit(toSparse(newTruthInputs(2)), andLabels, &s)), nil, expected)
		assertError(t, getError(m.Fit(toSparse(newTruthInputs(2)), andLabels, &s)), nil, expected)
		assertEqual(t, "models", []any{*p, *m}, []any{*OR(), Multiclass[float64]{}})
	}
}

func TestArgumentAndLimitErrors(t *testing.T) {
	x, overLimit, overHalfLimit := newTruthInputs(2), NewSparse(1<<28+1), NewSparse(1<<27+1)
	for _, s := range []*Sparse{overLimit, overLimit, overHalfLimit, overHalfLimit} {
		must(0, s.AppendRow([]int{5}, nil))
	}
	newStandardized := func() *Perceptron { return &Perceptron{Weights: []float64{1, 1}, Columns: []Column{{0, 1}, {0, 1}}} }
	for _, c := range []struct {
		err, expectedErr error
		substring        string
	}{
		{getError(OR().PredictRow(nil)), mat.ErrShape, "0 columns"},
		{getError(new(Perceptron).PredictRow(nil)), ErrNotFitted, ""},
		{getError(new(Multiclass[int]).PredictRow(nil)), ErrNotFitted, ""},
		{getError((*Perceptron)(nil).Fit(x, andLabels, nil)), ErrNotFitted, "nil"},
		{getError((*Multiclass[float64])(nil).PartialFit(x, andLabels, 1)), ErrNotFitted, "nil"},
		{getError(OR().PartialFit(x, andLabels, -1)), nil, "rate is -1"},
		{getError(newStandardized().Fit(x, andLabels, &Settings{WarmStart: true, FixedBias: true})), nil, "Columns"},
		{getError(OR().Fit(newSparseIdentity(2000), make([]float64, 2000), &Settings{Standardize: true})), nil, "center 2000 columns"},
		{getError((&Perceptron{Columns: []Column{{0, 1}, {0, -1}}}).PartialFit(x, andLabels, 1)), nil, "Columns[1].StdDev"},
		{getError((&Perceptron{Columns: []Column{{math.NaN(), 1}, {0, 1}}}).PartialFit(toSparse(x), andLabels, 1)), ErrNonFinite, "Columns[0]"},
		{getError((&Perceptron{Columns: []Column{{0, 1}}}).PartialFit(x, andLabels, 1)), mat.ErrShape, "1 Columns"},
		{getError(OR().Fit(newColumnVector(1, math.NaN()), []float64{0, 1}, &Settings{SampleWeights: []float64{1, 0}})), ErrNonFinite, "row 1"},
		{getError(OR().Fit(newColumnVector(1e300), []float64{1}, &Settings{Rate: 1e300, MaxEpochs: 1, Keep: Best})), ErrNonFinite, "overflow"},
		{getError(OR().FitMaxMargin(x, make([]float64, 4))), ErrLabel, "both classes"},
		{getError(OR().Fit(overLimit, []float64{0, 1}, nil)), nil, "2^28"},
		{getError(new(Perceptron).PartialFit(overLimit, []float64{0, 1}, 1)), nil, "2^28"},
		{getError(new(Multiclass[int]).Fit(overHalfLimit, []int{0, 1}, nil)), nil, "2^28"},
		{getError(new(Multiclass[int]).PartialFit(overHalfLimit, []int{0, 1}, 1)), nil, "2^28"},
		{getError(OR().FitMaxMargin(overLimit, []float64{0, 1})), nil, "2^28"},
		{getError(OR().FitMaxMargin(newSparseIdentity(1<<14+2), slices.Repeat([]float64{0, 1}, 1<<13+1))), nil, "active columns"},
		{getError(OR().FitMaxMargin(atOnlyMatrix{cooMatrix{n: 1 << 15, d: 1 << 15}}, nil)), nil, "2^28"},
		{getError(OR().Predict(atOnlyMatrix{cooMatrix{n: math.MaxInt, d: 2}})), nil, "limit"},
	} {
		assertError(t, c.err, c.expectedErr, c.substring)
	}
}
