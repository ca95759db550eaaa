package perceptron

import (
	"fmt"
	"math"
	"math/bits"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/mat"
)

// This file is the reference implementation of the arithmetic in docs/algorithms.md. It uses
// scalar loops and shares no code with the package.

func referenceScore(p Perceptron, row []float64) (s float64) {
	for j, w := range p.Weights {
		s += float64(w * row[j])
	}
	return s + p.Bias
}

// referencePredict returns the highest-scoring class other than excludedClass. A single unit
// is a binary classifier.
func referencePredict(units []Perceptron, row []float64, excludedClass int) int {
	if len(units) == 1 {
		if s := referenceScore(units[0], row); s > 0 || s == 0 && units[0].Activation == Sign {
			return 1
		}
		return 0
	}
	best, maxScore := -1, math.Inf(-1)
	for k, unit := range units {
		if s := referenceScore(unit, row); k != excludedClass && s > maxScore {
			best, maxScore = k, s
		}
	}
	return best
}

func referenceAddScaled(p *Perceptron, row []float64, c float64) {
	for j, v := range row {
		p.Weights[j] += float64(c * v)
	}
	p.Bias += c
}

func cloneUnits(units []Perceptron) []Perceptron {
	units = slices.Clone(units)
	for k := range units {
		units[k].Weights = slices.Clone(units[k].Weights)
	}
	return units
}

func newZeroPerceptrons(count, d int, a Activation) []Perceptron {
	return cloneUnits(slices.Repeat([]Perceptron{{Weights: make([]float64, d), Activation: a}}, count))
}

// referenceStep applies the update rule to one row, with step size c and margin threshold theta.
// It returns the multiple of row added to each unit, or nil if there was no update.
func referenceStep(units []Perceptron, row []float64, class int, c, theta float64, wrongOnly bool) map[int]float64 {
	t, competitor := float64(2*class-1), referencePredict(units, row, class)
	margin := t * referenceScore(units[0], row)
	if len(units) > 1 {
		margin = referenceScore(units[class], row) - referenceScore(units[competitor], row)
	}
	if margin > theta || wrongOnly && referencePredict(units, row, -1) == class {
		return nil
	}
	coefficients := map[int]float64{class: c, competitor: -c}
	if len(units) == 1 {
		coefficients = map[int]float64{0: t * c}
	}
	for k, c := range coefficients {
		referenceAddScaled(&units[k], row, c)
	}
	return coefficients
}

// referenceShuffle is the Fisher–Yates shuffle, with two indexes from each 64-bit random number.
func referenceShuffle(order []int, source *rand.PCG) {
	var randomBits uint64
	for k := range len(order) - 1 {
		if k%2 == 0 {
			randomBits = source.Uint64()
		}
		last := len(order) - 1 - k
		var j uint64
		j, randomBits = bits.Mul64(randomBits, uint64(last+1))
		order[last], order[j] = order[j], order[last]
	}
}

// referenceFit is Fit from the weights in start. It applies no defaults: s.Keep must not be Auto,
// and s.Rate, s.MaxEpochs and any SampleWeights must be positive.
func referenceFit(start []Perceptron, x *mat.Dense, y []int, s Settings) ([]Perceptron, Result) {
	weights := s.SampleWeights
	if weights == nil {
		weights = slices.Repeat([]float64{1}, len(y))
	}
	var theta float64
	if s.Margin > 0 {
		for i, w := range weights {
			theta += float64(w * referenceScore(Perceptron{Weights: x.RawRowView(i), Bias: 1}, x.RawRowView(i)))
		}
		theta = s.Margin * s.Rate * (theta / float64(len(y)))
	}

	units := cloneUnits(start)
	best, minError := start, math.Inf(1)
	updatePocket := func() {
		var weightedError float64
		for i, class := range y {
			if referencePredict(units, x.RawRowView(i), -1) != class {
				weightedError += weights[i]
			}
		}
		if weightedError <= minError {
			best, minError = cloneUnits(units), weightedError
		}
	}
	if s.WarmStart {
		updatePocket()
	}
	var (
		result Result
		order  []int
	)
	for i := range y {
		order = append(order, i)
	}
	source := rand.NewPCG(s.Seed, 0x9e3779b97f4a7c15)
	stepWeightedSums := newZeroPerceptrons(len(start), len(start[0].Weights), Step)
	for ; result.Epochs < s.MaxEpochs && !result.Converged; result.Epochs++ {
		if !s.InOrder {
			referenceShuffle(order, source)
		}
		before := result.Updates
		for position, i := range order {
			row := x.RawRowView(i)
			coefficients := referenceStep(units, row, y[i], s.Rate*weights[i], theta, s.WrongOnly)
			for k, c := range coefficients {
				referenceAddScaled(&stepWeightedSums[k], row, float64(float64(result.Epochs*len(y)+position)*c))
			}
			result.Updates += min(len(coefficients), 1)
		}
		result.Converged = result.Updates == before
		if s.Keep == Best {
			updatePocket()
		}
	}
	if s.Keep == Best {
		return best, result
	}
	stepCount := float64(s.MaxEpochs * len(y))
	average := func(w *float64, stepWeightedSum float64) {
		if s.Keep == Average && stepWeightedSum != 0 {
			*w = (float64(stepCount**w) - stepWeightedSum) / stepCount
		}
	}
	for k := range units {
		for j := range units[k].Weights {
			average(&units[k].Weights[j], stepWeightedSums[k].Weights[j])
		}
		average(&units[k].Bias, stepWeightedSums[k].Bias)
	}
	return units, result
}

// A testModel lets one test cover both Perceptron (one unit) and Multiclass[int] (several).
type testModel struct {
	units   []Perceptron
	columns []Column
}

func (m *testModel) String() string { return fmt.Sprint(m.units, m.columns) }

func (m *testModel) toPerceptron() *Perceptron {
	p := m.units[0]
	p.Columns = m.columns
	return &p
}

func (m *testModel) toMulticlass() *Multiclass[int] {
	multiclass := Multiclass[int]{Units: m.units, Columns: m.columns}
	for k := range m.units {
		multiclass.Classes = append(multiclass.Classes, k)
	}
	return &multiclass
}

func (m *testModel) train(trainBinary func(*Perceptron), trainMulticlass func(*Multiclass[int])) {
	if len(m.units) > 1 {
		multiclass := m.toMulticlass()
		trainMulticlass(multiclass)
		m.units, m.columns = multiclass.Units, multiclass.Columns
		return
	}
	p := m.toPerceptron()
	trainBinary(p)
	m.columns, p.Columns = p.Columns, nil
	m.units = []Perceptron{*p}
}

func (m *testModel) fit(x mat.Matrix, y []int, s Settings) (result Result) {
	m.train(func(p *Perceptron) { result = must(p.Fit(x, toLabels(p.Activation, y), &s)) },
		func(multiclass *Multiclass[int]) { result = must(multiclass.Fit(x, y, &s)) })
	return result
}

func (m *testModel) partialFit(x mat.Matrix, y []int, rate float64) (updates int) {
	m.train(func(p *Perceptron) { updates = must(p.PartialFit(x, toLabels(p.Activation, y), rate)) },
		func(multiclass *Multiclass[int]) { updates = must(multiclass.PartialFit(x, y, rate)) })
	return updates
}

// newTestModel returns a model with zero weights for d columns and the given number of classes.
func newTestModel(classes, d int, a Activation) *testModel {
	if classes == 2 {
		return &testModel{units: newZeroPerceptrons(1, d, a)}
	}
	return &testModel{units: newZeroPerceptrons(classes, d, Step)}
}
