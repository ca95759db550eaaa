package perceptron

import (
	"math"
	"math/bits"
	"testing"

	"perceptron/internal/core"

	"gonum.org/v1/gonum/mat"
)

type gate interface {
	Predict(x mat.Matrix) ([]float64, error)
	PredictRow(row []float64) (float64, error)
}

func checkGate(t *testing.T, g gate, outputs []float64) {
	t.Helper()
	x := newTruthInputs(bits.TrailingZeros(uint(len(outputs))))
	assertEqual(t, "outputs", must(g.Predict(x)), outputs)
	for i := 0; i < len(outputs); i += 1 + len(outputs)/16 {
		assertEqual(t, "one output", must(g.PredictRow(x.RawRowView(i))), outputs[i])
	}
}

func TestGateTruthTables(t *testing.T) {
	for _, c := range []struct {
		name    string
		gate    gate
		outputs []int
	}{
		{"AND", AND(), []int{0, 0, 0, 1}}, {"NAND", NAND(), []int{1, 1, 1, 0}},
		{"OR", OR(), []int{0, 1, 1, 1}}, {"NOR", NOR(), []int{1, 0, 0, 0}}, {"NOT", NOT(), []int{1, 0}},
		{"XOR", XOR(), []int{0, 1, 1, 0}}, {"XNOR", XNOR(), []int{1, 0, 0, 1}},
	} {
		t.Run(c.name, func(t *testing.T) {
			checkGate(t, c.gate, toLabels(Step, c.outputs))
			x := newTruthInputs(len(c.outputs) / 2)
			for name, input := range listLayouts(x) {
				assertEqual(t, name, must(c.gate.Predict(input)), c.outputs)
			}
			_, isSingleUnit := c.gate.(*Perceptron)
			for _, a := range []Activation{Step, Sign} {
				learned, y := Perceptron{Activation: a}, toLabels(a, c.outputs)
				assertEqual(t, "converged", must(learned.Fit(x, y, nil)).Converged, isSingleUnit)
				if isSingleUnit {
					checkGate(t, &learned, y)
				}
			}
		})
	}
}

func TestGateAliasing(t *testing.T) {
	AND().Weights[0], XOR().Hidden[0][0].Weights[0] = 9, 9
	assertEqual(t, "XOR", *XOR(), "{[[{[-0.5 -0.5] 0.7 step []} {[0.5 0.5] -0.2 step []}]] {[0.5 0.5] -0.7 step []}}")
}

// The expected counts of threshold functions are OEIS A000609.
func TestGateThresholdFunctionCount(t *testing.T) {
	for inputs, expected := range map[int]int{1: 4, 2: 14, 3: 104, 4: 1882} {
		if inputs == 4 && testing.Short() {
			continue
		}
		singleUnitCount := 0
		outputs, x := make([]float64, 1<<inputs), newTruthInputs(inputs)
		for function := range 1 << len(outputs) {
			for i := range outputs {
				outputs[i] = float64(function >> i & 1)
			}
			g := must(Gate(outputs...))
			assertEqual(t, "accuracy", mat.Equal(newColumnVector(must(g.Predict(x))...), newColumnVector(outputs...)), true)
			singleUnitCount += core.BoolToInt(len(g.Hidden) == 0)
		}
		assertEqual(t, "functions with no hidden layer", singleUnitCount, expected)
	}
}

func TestGateTwelveInputs(t *testing.T) {
	for _, c := range []struct {
		name     string
		function func(row uint) bool
		layers   int
	}{
		{"majority", func(row uint) bool { return bits.OnesCount(row) > 6 }, 0},
		{"at least 2731", func(row uint) bool { return row >= 2731 }, 0},
		{"a > b", func(row uint) bool { return row>>6 > row&63 }, 0},
		{"constant 1", func(uint) bool { return true }, 0},
		{"parity", func(row uint) bool { return bits.OnesCount(row)%2 == 1 }, 1},
		{"a != b", func(row uint) bool { return row>>6 != row&63 }, 1},
	} {
		t.Run(c.name, func(t *testing.T) {
			outputs := make([]float64, 4096)
			for i := range outputs {
				outputs[i] = float64(core.BoolToInt(c.function(uint(i))))
			}
			g := must(Gate(outputs...))
			assertEqual(t, "hidden layers", len(g.Hidden), c.layers)
			checkGate(t, g, outputs)
		})
	}
}

func TestGateErrors(t *testing.T) {
	for _, c := range []struct {
		outputs     []float64
		expectedErr error
		substring   string
	}{
		{nil, mat.ErrShape, "0 outputs"}, {[]float64{1}, mat.ErrShape, "1 outputs"}, {make([]float64, 6), mat.ErrShape, "power of two"},
		{make([]float64, 8192), mat.ErrShape, "12 inputs"},
		{[]float64{0, -1}, ErrLabel, "output 1"}, {[]float64{math.NaN(), 1}, ErrLabel, "NaN"},
	} {
		assertError(t, getError(Gate(c.outputs...)), c.expectedErr, c.substring)
	}
}

// The reference applies Perceptron.Predict to each unit, one layer at a time.
func TestNetworkReference(t *testing.T) {
	r := newRand(1)
	n := Network{
		Hidden: [][]Perceptron{generateUnits(70, 5, Sign, r.NormFloat64), generateUnits(3, 70, Step, r.NormFloat64), generateUnits(9, 3, Sign, r.NormFloat64)},
		Output: generateUnits(1, 9, Sign, r.NormFloat64)[0],
	}
	x := generateMatrix(1001, 5, r.NormFloat64)
	expected := x
	for _, layer := range append(n.Hidden[:3:3], []Perceptron{n.Output}) {
		next := mat.NewDense(1001, len(layer), nil)
		for k := range layer {
			next.SetCol(k, must(layer[k].Predict(expected)))
		}
		expected = next
	}
	assertEqual(t, "labels", must(n.Predict(x)), mat.Col(nil, 0, expected))
	for i := range 50 {
		assertEqual(t, "label", must(n.PredictRow(x.RawRowView(i))), expected.At(i, 0))
	}
}

func TestNetworkErrors(t *testing.T) {
	overflowing := Perceptron{Weights: []float64{1e308, 1e308}}
	for _, c := range []struct {
		network     *Network
		expectedErr error
		substring   string
	}{
		{nil, ErrNotFitted, "nil"},
		{&Network{}, ErrNotFitted, "Output"},
		{&Network{Hidden: [][]Perceptron{{}}, Output: *AND()}, mat.ErrShape, "layer 0"},
		{&Network{Hidden: [][]Perceptron{{*OR(), *NOT()}}, Output: *AND()}, mat.ErrShape, "Hidden[0][1]"},
		{&Network{Hidden: [][]Perceptron{{*OR()}}, Output: *AND()}, mat.ErrShape, "Output"},
		{&Network{Hidden: [][]Perceptron{{*OR(), overflowing}}, Output: *AND()}, ErrNonFinite, "Hidden[0][1]"},
		{&Network{Hidden: [][]Perceptron{{*OR(), *OR()}}, Output: overflowing}, ErrNonFinite, "overflows"},
		{&Network{Output: *NOT()}, mat.ErrShape, "2 columns"},
	} {
		assertError(t, getError(c.network.Predict(newTruthInputs(2))), c.expectedErr, c.substring)
		assertError(t, getError(c.network.PredictRow([]float64{1, 1})), c.expectedErr, c.substring)
	}
}
