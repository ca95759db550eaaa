package picture

import (
	"slices"
	"testing"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/plotter"

	"perceptron"
)

func TestComputeEndpoints(t *testing.T) {
	p := plot.New()
	p.X.Min, p.X.Max, p.Y.Min, p.Y.Max = 0, 4, 0, 2
	for _, testCase := range []struct {
		name         string
		wx, wy, bias float64
		expected     plotter.XYs
	}{
		{"vertical", 2, 0, -6, plotter.XYs{{X: 3, Y: 0}, {X: 3, Y: 2}}},
		{"horizontal", 0, -2, 2, plotter.XYs{{X: 0, Y: 1}, {X: 4, Y: 1}}},
		{"through the origin", 1, -2, 0, plotter.XYs{{X: 0, Y: 0}, {X: 4, Y: 2}}},
		{"zero weights", 0, 0, 1, nil},
	} {
		if actual := computeEndpoints(p, perceptron.Perceptron{Weights: []float64{testCase.wx, testCase.wy}, Bias: testCase.bias}, 0); !slices.Equal(actual, testCase.expected) {
			t.Errorf("%s: actual %v, expected %v", testCase.name, actual, testCase.expected)
		}
	}
}
