package perceptron

import (
	"fmt"
	"math"
	"slices"
	"sync"
	"testing"

	"gonum.org/v1/gonum/mat"

	"perceptron/internal/datasets"
)

var (
	andLabels    = []float64{0, 0, 0, 1}
	xorLabels    = []float64{0, 1, 1, 0}
	liHangRows   = newMatrix([]float64{3, 3}, []float64{4, 3}, []float64{1, 1})
	liHangLabels = []float64{1, 1, -1}
)

func TestFitTextbookExamples(t *testing.T) {
	iris := datasets.IrisPetals("virginica")
	for _, c := range []struct {
		name     string
		start    Perceptron
		x        *mat.Dense
		y        []float64
		settings Settings
		result   Result
		expected []float64 // weights, then bias
	}{
		{"AND", Perceptron{}, newTruthInputs(2), andLabels, Settings{}, Result{9, 18, true}, []float64{3, 2, -4}},
		{"AND, WrongOnly", Perceptron{}, newTruthInputs(2), andLabels, Settings{WrongOnly: true}, Result{6, 10, true}, []float64{2, 1, -2}},
		{"XOR", Perceptron{}, newTruthInputs(2), xorLabels, Settings{}, Result{1000, 4000, false}, []float64{0, 0, 0}},
		{
			"iris", Perceptron{Weights: []float64{1, 1}, Activation: Sign}, iris.X, iris.Signs("versicolor"),
			Settings{WarmStart: true, Rate: 0.1}, Result{4, 12, true},
			[]float64{0.13999999999999987, 0.8899999999999998, -0.7999999999999999},
		},
		{"Li Hang", Perceptron{Activation: Sign}, liHangRows, liHangLabels, Settings{}, Result{6, 7, true}, []float64{1, 1, -3}},
		{
			"Li Hang, averaged", Perceptron{Activation: Sign}, liHangRows, liHangLabels,
			Settings{Keep: Average, MaxEpochs: 6}, Result{6, 7, true}, []float64{31. / 18, 31. / 18, -23. / 18},
		},
	} {
		t.Run(c.name, func(t *testing.T) {
			c.settings.InOrder = true
			for name, x := range listLayouts(c.x) {
				p := c.start
				assertEqual(t, name, must(p.Fit(x, c.y, &c.settings)), c.result)
				assertEqual(t, name, append(p.Weights, p.Bias), c.expected)
			}
		})
	}
}

func TestFitConverged(t *testing.T) {
	for _, c := range []struct {
		x         *mat.Dense
		y         []float64
		settings  Settings
		converged bool
	}{
		{newTruthInputs(2), andLabels, Settings{Rate: 0.1, MaxEpochs: 10}, true},
		{newColumnVector(10, 11), []float64{0, 1}, Settings{}, true},
		{newColumnVector(10, 11), []float64{0, 1}, Settings{MaxEpochs: 20}, false},
		{newColumnVector(10, 11), []float64{1, 1}, Settings{}, true},
	} {
		var p Perceptron
		c.settings.InOrder = true
		assertEqual(t, "converged", must(p.Fit(c.x, c.y, &c.settings)).Converged, c.converged)
		assertEqual(t, "all rows correct", slices.Equal(must(p.Predict(c.x)), c.y), c.converged)
	}
}

func TestActivationLabels(t *testing.T) {
	x := newColumnVector(-1, -5e-324, 0, 5e-324, 1)
	for a, expected := range map[Activation][]float64{Step: {0, 0, 0, 1, 1}, Sign: {-1, -1, 1, 1, 1}} {
		p := Perceptron{Weights: []float64{1}, Activation: a}
		assertEqual(t, a.String(), must(p.Predict(x)), expected)
	}
}

func TestMatrixTypesReference(t *testing.T) {
	grid := newMatrix([]float64{1, 2, 3}, []float64{4, 5, 6}, []float64{7, 8, 9})
	values := []float64{1, 2, 3, 4, 5, 6, 7, 8, 9}
	for i, x := range []mat.Matrix{
		grid.Slice(1, 3, 0, 2), grid.Slice(1, 3, 1, 3).T(), grid.Slice(0, 3, 1, 2).T(), grid.Slice(1, 2, 0, 3).T(),
		grid.ColView(1), grid.ColView(1).T(), grid.RowView(2), grid.RowView(2).T(), mat.TransposeVec{Vector: grid.ColView(0)},
		mat.Transpose{Matrix: grid.T()}, struct{ *mat.Dense }{grid}, mat.Transpose{Matrix: atOnlyMatrix{grid.Slice(0, 2, 0, 3)}},
		mat.NewSymDense(3, values), mat.NewTriDense(3, mat.Upper, values), mat.NewTriDense(3, mat.Lower, values).TTri(),
		mat.NewDiagDense(3, values[:3]), mat.NewBandDense(3, 3, 1, 1, values), mat.NewTridiag(3, values[:2], values[:3], values[4:6]),
	} {
		t.Run(fmt.Sprintf("%d %T", i, x), func(t *testing.T) {
			_, d := x.Dims()
			checkPrediction(t, &Perceptron{Weights: []float64{1, -10, 100}[:d]}, mat.DenseCopyOf(x), x)
		})
	}
}

func TestDuplicateEntryOrder(t *testing.T) {
	x := cooMatrix{n: 2, d: 2, entries: [][3]float64{{1, 1, 1e16}, {0, 1, 1}, {1, 1, -1e16}, {0, 1, 1e16}, {1, 1, 1}, {0, 1, -1e16}}}
	assertEqual(t, "scores", must((&Perceptron{Weights: []float64{1, 1}}).Scores(x)), []float64{0, 1})
}

func TestAccuracy(t *testing.T) {
	assertEqual(t, "OR as XOR", must(OR().Accuracy(newTruthInputs(2), xorLabels)), 0.75)
	m := Multiclass[string]{Classes: []string{"low", "high"}, Units: []Perceptron{*NOR(), *OR()}}
	assertEqual(t, "an unknown label", must(m.Accuracy(newTruthInputs(2), []string{"low", "high", "low", "other"})), 0.5)
}

func TestPredictConcurrent(t *testing.T) {
	r := newRand(1)
	x := generateMatrix(3000, 100, r.NormFloat64)
	m := testModel{units: generateUnits(3, 100, Step, r.NormFloat64)}
	p, multiclass := m.toPerceptron(), m.toMulticlass()
	labels, classes := must(p.Predict(x)), must(multiclass.Predict(x))
	var waitGroup sync.WaitGroup
	for range 4 {
		waitGroup.Go(func() {
			if !slices.Equal(must(p.Predict(x)), labels) || !slices.Equal(must(multiclass.Predict(x)), classes) {
				t.Error("predictions differ")
			}
		})
	}
	waitGroup.Wait()
}

func TestSparsePredictUnusedWeights(t *testing.T) {
	forEachPath(t, func(t *testing.T) {
		x := NewSparse(2)
		for range 40 {
			must(0, x.AppendRow([]int{0}, nil))
		}
		m := testModel{units: []Perceptron{{Weights: []float64{1, math.NaN()}}, {Weights: []float64{2, math.Inf(1)}}}}
		assertEqual(t, "label", must(m.toPerceptron().Predict(x))[39], 1)
		assertEqual(t, "class", must(m.toMulticlass().Predict(x))[39], 1)
	})
}

// A rowSubset lists row indexes. Each subset type below exposes those rows of the matrix it embeds.
type rowSubset []int

func (p rowSubset) at(m mat.Matrix, i, j int) float64 { return m.At(p[i], j) }

type (
	subsetDense     struct{ *mat.Dense }
	subsetValue     struct{ mat.Dense }
	subsetSparse    struct{ *Sparse }
	subsetBand      struct{ *mat.BandDense }
	subsetTranspose struct{ mat.Transpose }
	subsetNested    struct{ *subsetDense }
	subsetInterface struct{ rawMatrix }
	computedMatrix  struct{ *mat.Dense }
	rawMatrix       interface {
		mat.Matrix
		mat.RawMatrixer
	}
)

var reversedRows = rowSubset{3, 2}

func (subsetDense) Dims() (int, int)          { return 2, 1 }
func (*subsetValue) Dims() (int, int)         { return 2, 1 }
func (subsetSparse) Dims() (int, int)         { return 2, 1 }
func (subsetBand) Dims() (int, int)           { return 2, 1 }
func (subsetTranspose) Dims() (int, int)      { return 2, 1 }
func (subsetInterface) Dims() (int, int)      { return 2, 1 }
func (computedMatrix) Dims() (int, int)       { return 2, 1 }
func (p subsetDense) At(i, j int) float64     { return reversedRows.at(p.Dense, i, j) }
func (p *subsetValue) At(i, j int) float64    { return reversedRows.at(&p.Dense, i, j) }
func (p subsetSparse) At(i, j int) float64    { return reversedRows.at(p.Sparse, i, j) }
func (p subsetBand) At(i, j int) float64      { return reversedRows.at(p.BandDense, i, j) }
func (p subsetTranspose) At(i, j int) float64 { return reversedRows.at(p.Transpose, i, j) }
func (p subsetInterface) At(i, j int) float64 { return reversedRows.at(p.rawMatrix, i, j) }
func (computedMatrix) At(i, _ int) float64    { return float64(40 - 10*i) }

// A type that embeds a matrix can override At, so the embedded storage must not be read directly.
func TestEmbeddedMatrixTypes(t *testing.T) {
	x, p := newColumnVector(10, 20, 30, 40), Perceptron{Weights: []float64{1}}
	for _, m := range []mat.Matrix{
		subsetDense{x}, &subsetDense{x}, &subsetValue{*x}, subsetSparse{toSparse(x)}, subsetNested{&subsetDense{x}},
		subsetBand{mat.NewBandDense(4, 1, 3, 0, []float64{0, 0, 0, 10, 0, 0, 20, 0, 0, 30, 0, 0, 40, 0, 0, 0})},
		subsetTranspose{mat.Transpose{Matrix: newMatrix([]float64{10, 20, 30, 40})}}, subsetInterface{x}, computedMatrix{},
	} {
		assertEqual(t, fmt.Sprintf("%T", m), must(p.Scores(m)), "[40 30]")
		twoColumns := Perceptron{Weights: []float64{1, 100}}
		assertEqual(t, fmt.Sprintf("%T, transposed", m), must(twoColumns.Scores(mat.Transpose{Matrix: m})), "[3040]")
	}
	for _, m := range []mat.Matrix{
		struct{ *mat.Dense }{}, atOnlyMatrix{}, atOnlyMatrix{(*mat.Dense)(nil)}, subsetDense{}, subsetNested{}, struct{ mat.Transpose }{}, struct{ mat.Vector }{},
	} {
		assertError(t, getError(p.Scores(m)), nil, "nil")
	}
	assertError(t, getError(p.Scores(struct{ *Sparse }{})), nil, "empty")
}
