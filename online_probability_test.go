package perceptron

import (
	"fmt"
	"math"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"

	"perceptron/internal/datasets"
)

// measureCalibration returns the log loss of o on rows from draw, divided by that at the best temperature.
// It also checks that the probabilities sum to 1 and agree with Predict.
func measureCalibration(t *testing.T, o *Online[int], draw func() onlineSample) float64 {
	t.Helper()
	factors := []float64{1, 0.1, 0.25, 0.5, 0.7, 1.4, 2, 4, 10}
	losses := make([]float64, len(factors))
	classes := o.Classes()
	for range 1500 {
		sample := draw()
		probabilities := must(o.Probabilities(nil, sample.cols, sample.values))
		assertEqual(t, "the sum is 1", math.Abs(floats.Sum(probabilities)-1) < 1e-12, true)
		assertEqual(t, "the most probable class", classes[floats.MaxIdx(probabilities)], must(o.Predict(sample.cols, sample.values)))
		logits := make([]float64, len(classes))
		for i, factor := range factors {
			for k, probability := range probabilities {
				logits[k] = factor * math.Log(max(probability, 1e-300))
			}
			losses[i] += floats.LogSumExp(logits) - logits[slices.Index(classes, sample.class)]
		}
	}
	return losses[0] / slices.Min(losses)
}

func TestOnlineCalibration(t *testing.T) {
	for _, name := range []string{"digits", "breast_cancer"} {
		train, test := datasets.Load(name).Fold(0)
		for _, noisyFraction := range []float64{0, 0.3} {
			r := newRand(1)
			drawOther := newDatasetStream(r, train)
			addNoise := func(sample *onlineSample) {
				if r.Float64() < noisyFraction {
					sample.class = drawOther().class
				}
			}
			o := trainOnline(len(train.Classes), transformStream(newDatasetStream(r, train), addNoise))
			ratio := measureCalibration(t, o, transformStream(newDatasetStream(r, test), addNoise))
			expectAtLeast(t, fmt.Sprint(name, " with noise ", noisyFraction, ": best loss / loss"), 1/ratio, 1/1.15)
		}
	}
}

func TestOnlineImportedProbabilities(t *testing.T) {
	train, test := datasets.Load("digits").Fold(0)
	classes := make([]int, len(train.Classes))
	for i, class := range train.Classes {
		classes[i] = int(class[0] - '0')
	}
	for _, rate := range []float64{1e-6, 1, 1e6} {
		var m Multiclass[int]
		must(m.Fit(train.X, classes, &Settings{Keep: Auto, Rate: rate}))
		ratio := measureCalibration(t, must(m.Online()), newDatasetStream(newRand(1), test))
		expectAtLeast(t, fmt.Sprint("Rate ", rate, ": best loss / loss"), 1/ratio, 1/1.15)
	}
}

func TestOnlineImportedZeroModelIsCalibrated(t *testing.T) {
	r := newRand(1)
	draw := newMessageGenerator(r, func() int { return r.IntN(2) })
	zero := Multiclass[int]{Classes: []int{0, 1}, Units: newZeroUnits(2, 1)}
	o := must(zero.Online())
	drawNoisy := func() onlineSample {
		sample := draw()
		if r.IntN(5) == 0 {
			sample.class = r.IntN(2)
		}
		return sample
	}
	for range 5000 {
		drawNoisy().applyTo(o)
	}
	expectAtLeast(t, "best loss / loss", 1/measureCalibration(t, o, drawNoisy), 1/1.05)
}

func TestOnlineProbabilitiesEdgeCases(t *testing.T) {
	var o Online[int]
	assertError(t, getError(o.Probabilities(nil, nil, []float64{1})), ErrNotFitted, "")
	must(o.Learn(nil, []float64{1}, 0, 1))
	assertEqual(t, "one class", must(o.Probabilities([]float64{7, 7}, nil, []float64{5})), []float64{1})
	for range 20 {
		must(o.Learn(nil, []float64{-1}, 1, 1))
		must(o.Learn(nil, []float64{1}, 0, 1))
	}
	assertEqual(t, "an extreme value", must(o.Probabilities(nil, nil, []float64{-1e300})), []float64{0, 1})
	assertError(t, getError(o.Probabilities(nil, nil, []float64{math.Inf(1)})), ErrNonFinite, "column 0")
}
