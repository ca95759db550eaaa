package core

import (
	"math"
	"slices"
	"testing"
)

func TestExpAndLogReference(t *testing.T) {
	for x := -708.0; x < 709; x += 0.0371 {
		if actual, expected := Exp(x), math.Exp(x); math.Abs(actual/expected-1) > 1e-14 {
			t.Fatalf("Exp(%v): actual %v, expected %v", x, actual, expected)
		}
		y := math.Exp(x)
		if actual, expected := Log(y), math.Log(y); math.Abs(actual/expected-1) > 1e-14 {
			t.Fatalf("Log(%v): actual %v, expected %v", y, actual, expected)
		}
	}
}

func TestSoftmax(t *testing.T) {
	for _, c := range []struct{ scores, expected []float64 }{
		{[]float64{7, 7}, []float64{0.5, 0.5}},
		{[]float64{-math.MaxFloat64, math.MaxFloat64, 0}, []float64{0, 1, 0}},
		{[]float64{0, 1e-300}, []float64{math.Nextafter(0.5, 0), 0.5}},
	} {
		actual := slices.Clone(c.scores)
		Softmax(actual, 1)
		if !slices.Equal(actual, c.expected) {
			t.Errorf("%v: actual %v, expected %v", c.scores, actual, c.expected)
		}
	}
}
