package main

import (
	"fmt"
	"image/color"
	"math/rand/v2"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/plotter"
)

// The concept drift benchmark swaps the labels of classes 0 and 1 after rowsBeforeSwap rows, and measures
// accuracy over windows of windowSize rows.
const rowsBeforeSwap, rowsAfterSwap, windowSize = 200_000, 100_000, 1000

// generateLabelSwapStream samples 12-word messages in 10 classes. A word is specific to its class with
// probability 2/5, and 5% of the labels are replaced at random. trueClasses holds the noise-free labels.
func generateLabelSwapStream() (d dataset, trueClasses []int) {
	r := rand.New(rand.NewPCG(1, 1))
	zipf := rand.NewZipf(r, 1.1, 5, 20_000)
	for i := range rowsBeforeSwap + rowsAfterSwap {
		class, row := r.IntN(10), make([]int, 12)
		for k := range row {
			row[k] = int(zipf.Uint64())
			if r.IntN(5) < 2 {
				row[k] = 30_000 + 300*class + row[k]%300
			}
		}
		if i >= rowsBeforeSwap && class < 2 {
			class = 1 - class
		}
		trueClasses = append(trueClasses, class)
		if r.IntN(20) == 0 {
			class = r.IntN(10)
		}
		d.sparseRows = append(d.sparseRows, row)
		d.classes = append(d.classes, class)
	}
	d.x = buildSparse(d.sparseRows, textColumnCount)
	d.layout = "sparse"
	return d, trueClasses
}

// A recoveryCurve holds the prequential (predict, then learn) accuracy on the two swapped classes, for
// each window from 10 windows before the swap.
type recoveryCurve struct {
	name       string
	accuracies plotter.XYs
}

func computeRecoveryCurve(name string, trueClasses []int, predict func(row int) int) recoveryCurve {
	c := recoveryCurve{name: name}
	for lo := rowsBeforeSwap - 10*windowSize; lo < len(trueClasses); lo += windowSize {
		var correctCount, rowCount float64
		for i := lo; i < lo+windowSize; i++ {
			if trueClasses[i] < 2 {
				rowCount++
				if predict(i) == trueClasses[i] {
					correctCount++
				}
			}
		}
		c.accuracies = append(c.accuracies, plotter.XY{X: float64(lo + windowSize - rowsBeforeSwap), Y: correctCount / rowCount})
	}
	return c
}

func (c recoveryCurve) String() string {
	for _, point := range c.accuracies {
		if point.X > 0 && point.Y >= 0.9 {
			return fmt.Sprintf("%s after %s rows", c.name, formatCount(int(point.X)))
		}
	}
	return fmt.Sprintf("%s not within %s", c.name, formatCount(rowsAfterSwap))
}

func measureRecoveryCurves(runner *peerRunner) []recoveryCurve {
	d, trueClasses := generateLabelSwapStream()
	var (
		o           online
		predictions []int
	)
	for i, cols := range d.sparseRows {
		predictions = append(predictions, must(o.Learn(cols, nil, d.classes[i], 1)))
	}
	runner.setDataset(d)
	peerOutput := runner.runJob("online-drift", 1)[vowpalWabbit].Values
	return []recoveryCurve{
		computeRecoveryCurve("Online", trueClasses, func(i int) int { return predictions[i] }),
		computeRecoveryCurve(vowpalWabbit, trueClasses, func(i int) int { return int(peerOutput[i]) }),
	}
}

func formatRecovery(curves []recoveryCurve) string {
	return fmt.Sprintf("Two of ten classes swap labels after %s messages. Accuracy on those classes returns to 90%%: %v, and %v.\n\n"+
		"![Accuracy on the swapped classes, by rows since the swap](recovery.png)\n", formatCount(rowsBeforeSwap), curves[0], curves[1])
}

func plotRecovery(curves []recoveryCurve) *plot.Plot {
	p := plot.New()
	p.Title.Text = "Two of ten classes swap labels"
	p.X.Label.Text, p.Y.Label.Text = "rows since the swap", "accuracy on the swapped classes"
	p.Add(plotter.NewGrid())
	for i, c := range curves {
		line := must(plotter.NewLine(c.accuracies))
		line.Color, line.Width = []color.RGBA{{0, 114, 178, 255}, {213, 94, 0, 255}}[i], 2
		p.Add(line)
		p.Legend.Add(c.name, line)
	}
	return p
}
