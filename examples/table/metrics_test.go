package main

import (
	"math"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
)

func TestMetrics(t *testing.T) {
	for _, testCase := range []struct {
		name, classes, labels string
		probabilities         []float64
		expected              []float64 // AUC, log loss, and the only bin's probability and frequency
	}{
		{"two classes", "ab", "aabb", []float64{.9, .1, .6, .4, .65, .35, .2, .8}, []float64{.75, -math.Log(.9*.6*.35*.8) / 4, .4125, .5}},
		{"ties", "ab", strings.Repeat("a", 50) + strings.Repeat("b", 50), slices.Repeat([]float64{.5}, 200), []float64{.5, math.Ln2, .5, .5}},
		{"absent class", "abc", "ab", []float64{.7, .2, .1, .5, .4, .1}, []float64{1, -math.Log(.7*.4) / 2, .6, .5}},
	} {
		classes := strings.Split(testCase.classes, "")
		labels := strings.Split(testCase.labels, "")
		p := predictions{mat.NewDense(len(labels), len(classes), testCase.probabilities), classes, labels}
		_, points := p.computeReliability()
		actual := []float64{p.computeAUC(), p.computeLogLoss(), points[0].X, points[0].Y}
		if !floats.EqualApprox(actual, testCase.expected, 1e-12) {
			t.Errorf("%s: actual %v; expected %v", testCase.name, actual, testCase.expected)
		}
	}
}
