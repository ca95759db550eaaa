package main

import (
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/integrate"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat"
	"gonum.org/v1/plot"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/vg"

	"perceptron/examples/internal/picture"
)

const (
	minProbability = 1e-15 // keeps the log loss finite
	maxBinCount    = 10
	minRowsPerBin  = 25 // limits the standard error of a bin's frequency to 0.1
)

// predictions holds the probability of each class for each row, and the rows' true labels.
type predictions struct {
	probabilities *mat.Dense
	classes       []string
	labels        []string
}

// sortProbabilities returns the probabilities of class k in ascending order, and whether each row has that class.
func (p predictions) sortProbabilities(k int) (probabilities []float64, isPositive []bool) {
	probabilities = mat.Col(nil, k, p.probabilities)
	for _, label := range p.labels {
		isPositive = append(isPositive, label == p.classes[k])
	}
	stat.SortWeightedLabeled(probabilities, isPositive, nil)
	return probabilities, isPositive
}

// computeAUC returns the mean one-versus-rest AUC of the classes in p.labels, or NaN if there is only one.
func (p predictions) computeAUC() float64 {
	var areas []float64
	for k := range p.classes {
		probabilities, isPositive := p.sortProbabilities(k)
		if slices.Contains(isPositive, true) && slices.Contains(isPositive, false) {
			tpr, fpr, _ := stat.ROC(nil, probabilities, isPositive, nil)
			areas = append(areas, integrate.Trapezoidal(fpr, tpr))
		}
	}
	return stat.Mean(areas, nil)
}

func (p predictions) computeLogLoss() float64 {
	sum := 0.0
	for i, label := range p.labels {
		probability := p.probabilities.At(i, slices.Index(p.classes, label))
		sum -= math.Log(max(probability, minProbability))
	}
	return sum / float64(len(p.labels))
}

// computeReliability returns the mean probability (X) and the observed frequency (Y) of an event, in bins
// of similar row count. The event is the second class if there are two, and otherwise a correct prediction.
func (p predictions) computeReliability() (event string, points plotter.XYs) {
	event = fmt.Sprintf("class %.30q", p.classes[1])
	probabilities, occurred := p.sortProbabilities(1)
	if len(p.classes) > 2 {
		event = "a correct prediction"
		for i, label := range p.labels {
			row := p.probabilities.RawRowView(i)
			probabilities[i] = floats.Max(row)
			occurred[i] = label == p.classes[floats.MaxIdx(row)]
		}
		stat.SortWeightedLabeled(probabilities, occurred, nil)
	}
	rowCount := len(p.labels)
	binSize := max(minRowsPerBin, rowCount/maxBinCount)
	for start := 0; start < rowCount; {
		end := min(start+binSize, rowCount)
		// Ties stay in one bin, since their order may follow the class. The last bin takes any remainder.
		for end < rowCount && (probabilities[end] == probabilities[end-1] || rowCount-end < binSize) {
			end++
		}
		eventCount := 0
		for _, isEvent := range occurred[start:end] {
			if isEvent {
				eventCount++
			}
		}
		frequency := float64(eventCount) / float64(end-start)
		points = append(points, plotter.XY{X: stat.Mean(probabilities[start:end], nil), Y: frequency})
		start = end
	}
	return event, points
}

func (p predictions) saveReliabilityDiagram(path string) error {
	event, points := p.computeReliability()
	line, markers, err := plotter.NewLinePoints(points)
	if err != nil {
		return err
	}
	line.Color = picture.Blue
	markers.Color = picture.Blue
	diagonal := &plotter.Line{XYs: plotter.XYs{{X: 0, Y: 0}, {X: 1, Y: 1}}, LineStyle: plotter.DefaultLineStyle}
	diagonal.Dashes = []vg.Length{4, 4}

	diagram := plot.New()
	diagram.Title.Text = fmt.Sprintf("Reliability on %d held-out rows", len(p.labels))
	diagram.X.Label.Text = "predicted probability of " + event
	diagram.Y.Label.Text = "observed frequency"
	diagram.Add(diagonal, line, markers)
	diagram.Legend.Add("Kernel, in quantile bins", line, markers)
	diagram.Legend.Add("perfect calibration", diagonal)
	return picture.Save(path, 5*vg.Inch, 5*vg.Inch, []*plot.Plot{diagram})
}
