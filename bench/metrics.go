package main

import (
	"math"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/integrate"
	"gonum.org/v1/gonum/stat"
)

const (
	// minAUCClassRows excludes smaller classes from the mean AUC, since their AUC is mostly noise.
	minAUCClassRows = 5
	// minProbability bounds one row's log loss, since a random forest can predict a probability of 0.
	minProbability = 1e-6
)

// predictions holds a model's output on held-out rows, concatenated over the folds.
type predictions struct {
	Classes []int
	// Probabilities[i][class] is the probability of class for row i. It is empty if the model has none.
	Probabilities [][]float64
}

// A metric scores predictions against the true classes. compute returns NaN if its input is empty.
type metric struct {
	name          string
	isLowerBetter bool
	compute       func(p predictions, trueClasses []int) float64
}

var (
	accuracyMetric = metric{name: "Accuracy", compute: computePooledAccuracy}
	aucMetric      = metric{name: "AUC", compute: computeAUC}
	logLossMetric  = metric{name: "Log loss", compute: computeLogLoss, isLowerBetter: true}
)

func computePooledAccuracy(p predictions, trueClasses []int) float64 {
	if len(p.Classes) == 0 {
		return math.NaN()
	}
	correctCount := 0.0
	for i, class := range trueClasses {
		if p.Classes[i] == class {
			correctCount++
		}
	}
	return correctCount / float64(len(trueClasses))
}

// computeAUC returns the unweighted mean of the one-vs-rest areas under the ROC curve, over the classes with
// at least minAUCClassRows rows. A pair of rows with equal probabilities counts as half.
func computeAUC(p predictions, trueClasses []int) float64 {
	if len(p.Probabilities) == 0 {
		return math.NaN()
	}
	var areas []float64
	for class := range p.Probabilities[0] {
		scores := make([]float64, len(trueClasses))
		isPositive := make([]bool, len(trueClasses))
		positiveCount := 0
		for i, trueClass := range trueClasses {
			scores[i] = p.Probabilities[i][class]
			if trueClass == class {
				isPositive[i] = true
				positiveCount++
			}
		}
		if positiveCount >= minAUCClassRows {
			stat.SortWeightedLabeled(scores, isPositive, nil)
			truePositiveRates, falsePositiveRates, _ := stat.ROC(nil, scores, isPositive, nil)
			areas = append(areas, integrate.Trapezoidal(falsePositiveRates, truePositiveRates))
		}
	}
	return floats.Sum(areas) / float64(len(areas))
}

// computeLogLoss returns the mean of -ln max(probability of the true class, minProbability).
func computeLogLoss(p predictions, trueClasses []int) float64 {
	if len(p.Probabilities) == 0 {
		return math.NaN()
	}
	sum := 0.0
	for i, class := range trueClasses {
		sum -= math.Log(max(p.Probabilities[i][class], minProbability))
	}
	return sum / float64(len(trueClasses))
}
