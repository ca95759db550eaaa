package perceptron

import (
	"slices"
	"testing"

	"gonum.org/v1/gonum/mat"
)

func TestCallbacksTextbookExample(t *testing.T) {
	var (
		p            = Perceptron{Activation: Sign}
		rows, counts []int
		biases       []float64
	)
	must(p.Fit(liHangRows, liHangLabels, &Settings{
		InOrder:  true,
		OnUpdate: func(row int) { rows, biases = append(rows, row), append(biases, p.Bias) },
		OnEpoch: func(epoch, updates int) bool {
			counts = append(counts, updates)
			return epoch == len(counts)
		},
	}))
	assertEqual(t, "rows", rows, []int{0, 2, 2, 2, 0, 2, 2})
	assertEqual(t, "running biases", biases, []float64{1, 0, -1, -2, -1, -2, -3})
	assertEqual(t, "updates by epoch", counts, []int{2, 1, 1, 2, 1, 0})
}

// In OnEpoch, the model equals the result of a Fit with MaxEpochs set to that epoch.
func TestOnEpochModelState(t *testing.T) {
	r := newRand(3)
	dense := generateMatrix(60, 5, r.NormFloat64)
	y := generateClasses(r, dense, 3, 0.3)
	for variant := range 16 {
		keep, x := Keep(variant%4), []mat.Matrix{dense, toSparse(dense)}[variant/4%2]
		onUpdate := []func(int){nil, func(int) {}}[variant/8]
		var m Multiclass[int]
		result := must(m.Fit(x, y, &Settings{Keep: keep, OnUpdate: onUpdate, OnEpoch: func(epoch, _ int) bool {
			var truncated Multiclass[int]
			must(truncated.Fit(x, y, &Settings{Keep: keep, MaxEpochs: epoch}))
			assertEqual(t, "in the callback", m, truncated)
			return epoch < 6
		}}))
		var truncated Multiclass[int]
		assertEqual(t, "result", result, must(truncated.Fit(x, y, &Settings{Keep: keep, MaxEpochs: 6})))
		assertEqual(t, "after stopping", m, truncated)
	}
}

func TestOnUpdateReference(t *testing.T) {
	r := newRand(4)
	x := generateMatrix(40, 5, r.NormFloat64)
	y := generateClasses(r, x, 3, 0.3)
	for name, input := range listLayouts(x) {
		var m Multiclass[int]
		expected := newZeroPerceptrons(3, 5, Step)
		must(m.Fit(input, y, &Settings{Keep: Best, MaxEpochs: 3, OnUpdate: func(row int) {
			updated := referenceStep(expected, x.RawRowView(row), y[row], 1, 0, false) != nil
			assertEqual(t, name, []any{updated, m.Units}, []any{true, expected})
		}}))
		assertEqual(t, "trained", expected[0].Weights[0] != 0, true)
	}
}

// A given Seed must produce the same model in every release.
func TestSeedStability(t *testing.T) {
	var (
		p     Perceptron
		order []int
	)
	// Margin is so large that every row causes an update.
	s := Settings{Seed: 7, MaxEpochs: 2, Margin: 1e9, OnUpdate: func(row int) { order = append(order, row) }}
	must(p.Fit(newTruthInputs(3), []float64{0, 1, 0, 1, 1, 0, 1, 0}, &s))
	assertEqual(t, "order", order, "[1 7 4 2 5 0 6 3 0 4 1 7 2 3 5 6]")
	must(p.Fit(mat.NewDense(1, 3, nil), []float64{1}, &Settings{Seed: 7, InitRange: 0.5}))
	assertEqual(t, "initial weights", p.Weights, "[0.3280451759181654 0.10696768335129492 -0.437273600662326]")
}

func TestFitInputsUnchanged(t *testing.T) {
	x, y, weights := newTruthInputs(2), slices.Clone(andLabels), []float64{9, 9}
	s := Settings{WarmStart: true, SampleWeights: []float64{1, 0, 2, 1}, Standardize: true}
	p := Perceptron{Weights: weights}
	must(p.Fit(x, y, &s))
	assertEqual(t, "inputs", []any{*x, y, weights, s.SampleWeights, s.Rate}, []any{*newTruthInputs(2), andLabels, "[9 9]", "[1 0 2 1]", 0})
}

func TestFitReset(t *testing.T) {
	var refitted, fresh Perceptron
	must(refitted.Fit(newColumnVector(1, 2), []float64{0, 1}, &Settings{Standardize: true}))
	must(refitted.Fit(newTruthInputs(2), andLabels, nil))
	must(fresh.Fit(newTruthInputs(2), andLabels, &Settings{}))
	assertEqual(t, "model", refitted, fresh)
}

func TestCallbackPanic(t *testing.T) {
	p := OR()
	defer func() { assertEqual(t, "panic and model", []any{recover(), *p}, []any{"stop", *OR()}) }()
	must(p.Fit(newTruthInputs(2), andLabels, &Settings{OnUpdate: func(int) { panic("stop") }}))
}

func TestStandardizeColumns(t *testing.T) {
	x := newMatrix([]float64{1, 0.1, 1.7e9, -0x1p600}, []float64{5, 0.1, 1.7e9 + 1, 0x1p600}, []float64{99, 7, 0, 0})
	var p Perceptron
	must(p.Fit(x, []float64{0, 1, 1}, &Settings{Standardize: true, InitRange: 1, SampleWeights: []float64{1, 3, 0}}))
	expected := []Column{{3, 2}, {0.1, 0}, {1.7e9 + 0.5, 0.5}, {0, 0x1p600}}
	assertEqual(t, "columns", p.Columns, expected)
	assertEqual(t, "the constant column's weight", p.Weights[1], 0)
	must(p.Fit(x, []float64{0, 1, 1}, &Settings{WarmStart: true, SampleWeights: []float64{1, 1, 0}}))
	assertEqual(t, "columns after a warm start", p.Columns, expected)
}

func TestStandardizeRoundingNoise(t *testing.T) {
	x := newMatrix([]float64{0.3, -1}, []float64{0.30000000000000004, 1})
	var p Perceptron
	must(p.Fit(x, []float64{0, 1}, &Settings{Standardize: true}))
	assertEqual(t, "deviation and weights", []any{p.Columns[0].StdDev, p.Weights}, "[0 [0 2]]")
}

var standardizedSettings = Settings{Standardize: true, Keep: Average, Margin: 1, MaxEpochs: 20}

// The reference is the mean of the weights after each of the 150 steps.
func TestAverageReference(t *testing.T) {
	x, y := generatePortableDataset(30, 4, 3, 1, 0.2)
	units, mean := newZeroPerceptrons(3, 4, Step), newZeroPerceptrons(3, 4, Step)
	for step := range 5 * 30 {
		referenceStep(units, x.RawRowView(step%30), y[step%30], 1, 0, false)
		for k, unit := range units {
			referenceAddScaled(&mean[k], unit.Weights, 1./150)
			mean[k].Bias += (unit.Bias - 1) / 150
		}
	}
	m := newTestModel(3, 4, Step)
	m.fit(x, y, Settings{Keep: Average, InOrder: true, MaxEpochs: 5})
	assertNearUnits(t, m.units, mean, 1e-12)
}

// A callback that refills the input Sparse must cause an error, not a memory fault.
func TestCallbackInputMutation(t *testing.T) {
	forEachPath(t, func(t *testing.T) {
		for _, classes := range []int{2, 5} {
			for _, name := range []string{"OnEpoch", "OnUpdate", "through a copy"} {
				dense, y := generatePortableDataset(3000, 400, classes, 40, 0.2)
				x, allColumns := toSparse(dense), make([]int, 400)
				for j := range allColumns {
					allColumns[j] = j
				}
				refill := func() {
					target := x
					if name == "through a copy" {
						target = new(*x)
					}
					target.Reset()
					for range y {
						must(0, target.AppendRow(allColumns, nil))
					}
				}
				s := Settings{Keep: Best, OnEpoch: func(int, int) bool { refill(); return true }}
				if name == "OnUpdate" {
					updates := 0
					s = Settings{Keep: Best, OnUpdate: func(int) {
						updates++
						if updates == 2000 {
							refill()
						}
					}}
				}
				if classes == 2 {
					p := OR()
					assertError(t, getError(p.Fit(x, toLabels(Step, y), &s)), nil, "must not change")
					assertEqual(t, "model", p, OR())
				} else {
					assertError(t, getError(new(Multiclass[int]).Fit(x, y, &s)), nil, "must not change")
				}
			}
		}
	})
}

// A callback that replaces the model's weight slices must not affect training.
func TestCallbackModelMutation(t *testing.T) {
	x, y := generatePortableDataset(200, 50, 4, 1, 0.2)
	var m, expected Multiclass[int]
	s := Settings{Keep: Last, MaxEpochs: 3}
	must(expected.Fit(x, y, &s))
	callCount := 0
	s.OnUpdate = func(int) {
		callCount++
		m.Units[1].Weights, m.Units[2].Weights = nil, m.Units[2].Weights[49:]
	}
	must(m.Fit(x, y, &s))
	assertAtLeast(t, "OnUpdate calls", float64(callCount), 1)
	assertEqual(t, "model", m, expected)
}
