package main

import (
	"math"
	"testing"
)

func TestMetrics(t *testing.T) {
	// Class 2 has fewer than minAUCClassRows rows, and its row has probability 0.
	trueClasses := []int{0, 0, 0, 0, 0, 1, 1, 1, 1, 1, 2}
	var p predictions
	for _, probability := range []float64{0.1, 0.1, 0.1, 0.4, 0.8, 0.4, 0.8, 0.9, 0.9, 0.9, 0.1} {
		p.Classes = append(p.Classes, int(math.Round(probability)))
		p.Probabilities = append(p.Probabilities, []float64{1 - probability, probability, 0})
	}
	for _, test := range []struct {
		metric   metric
		expected float64
	}{
		{accuracyMetric, 8.0 / 11},
		{aucMetric, (24.5/30 + 28.0/30) / 2}, // concordant pairs out of 5 × 6, for classes 0 and 1
		{logLossMetric, -math.Log(math.Pow(0.9, 6)*0.6*0.2*0.4*0.8*1e-6) / 11},
	} {
		if actual := test.metric.compute(p, trueClasses); !(math.Abs(actual-test.expected) < 1e-12) {
			t.Errorf("%s = %v, expected %v", test.metric.name, actual, test.expected)
		}
		if actual := test.metric.compute(predictions{}, trueClasses); !math.IsNaN(actual) {
			t.Errorf("%s of empty predictions = %v, expected NaN", test.metric.name, actual)
		}
	}
}
