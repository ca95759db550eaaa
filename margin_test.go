package perceptron

import (
	"math"
	"testing"

	"gonum.org/v1/gonum/mat"
)

func TestMarginsAndLoss(t *testing.T) {
	x, inf := newMatrix([]float64{3, 4}, []float64{0, 0}, []float64{-1, 2}), math.Inf(1)
	newScaled := func(factor float64) Perceptron {
		return Perceptron{Weights: []float64{3 * factor, 4 * factor}, Bias: -5 * factor}
	}
	for _, c := range []struct {
		name                        string
		p                           Perceptron
		y                           []float64
		functional, geometric, loss []float64
	}{
		{"step", newScaled(1), []float64{1, 1, 0}, []float64{20, -5, 0}, []float64{4, -1, 0}, []float64{5, 1}},
		{
			"sign", Perceptron{Weights: []float64{3, 4}, Bias: -5, Activation: Sign}, []float64{-1, 1, -1},
			[]float64{-20, -5, 0}, []float64{-4, -1, 0}, []float64{25, 5},
		},
		{"no labels", newScaled(1), nil, []float64{20, 5, 0}, []float64{4, 1, 0}, nil},
		{"huge weights", newScaled(0x1p700), nil, []float64{20 * 0x1p700, 5 * 0x1p700, 0}, []float64{4, 1, 0}, nil},
		{"tiny weights", newScaled(0x1p-700), nil, []float64{20 * 0x1p-700, 5 * 0x1p-700, 0}, []float64{4, 1, 0}, nil},
		{"subnormal weights", newScaled(0x1p-1070), nil, []float64{20 * 0x1p-1070, 5 * 0x1p-1070, 0}, []float64{4, 1, 0}, nil},
		{
			"only a bias", Perceptron{Weights: []float64{0, 0}, Bias: 2}, []float64{1, 0, 1},
			[]float64{2, -2, 2}, []float64{inf, -inf, inf}, []float64{2, inf},
		},
		{"all zero", newScaled(0), []float64{1, 0, 1}, []float64{0, 0, 0}, []float64{0, 0, 0}, []float64{0, 0}},
	} {
		t.Run(c.name, func(t *testing.T) {
			for name, input := range listLayouts(x) {
				assertEqual(t, name, must(c.p.FunctionalMargins(input, c.y)), c.functional)
				assertEqual(t, name, must(c.p.GeometricMargins(input, c.y)), c.geometric)
				functional, geometric, err := c.p.Loss(input, c.y)
				if c.y == nil {
					assertError(t, err, mat.ErrShape, "0 labels")
					continue
				}
				assertEqual(t, name, []float64{functional, must(geometric, err)}, c.loss)
			}
		})
	}
}
