package main

import (
	"bytes"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/mat"

	"perceptron"
)

// generateSineDataset samples 20 uniform columns. Three determine the class, and 10% of the labels are
// flipped.
func generateSineDataset(rowCount int) dataset {
	r := rand.New(rand.NewPCG(uint64(rowCount), 1))
	x, classes := mat.NewDense(rowCount, 20, nil), make([]int, rowCount)
	x.Apply(func(int, int, float64) float64 { return r.Float64() }, x)
	for i := range classes {
		if row := x.RawRowView(i); (math.Sin(6*row[0])+row[1] > 2*row[1]*row[2]) != (r.IntN(10) == 0) {
			classes[i] = 1
		}
	}
	return newDenseDataset(x, classes)
}

// reportKernelScaling returns a table with a row for each of rowCounts, and the ratios of Fit's time and
// allocated memory between the last two.
func reportKernelScaling(rowCounts ...int) string {
	var (
		rows                       []string
		fitSeconds, allocatedBytes []float64
	)
	test := generateSineDataset(10_000)
	formatTimePerRow := func(call func()) string { return formatDuration(measureMinSeconds(call) / float64(len(test.classes))) }
	for i, rowCount := range rowCounts {
		var k perceptron.Kernel[int]
		d := generateSineDataset(rowCount)
		fit := func() { must(k.Fit(d.x, d.classes, nil)) }
		fitSeconds = append(fitSeconds, measureMinSeconds(fit))
		allocatedBytes = append(allocatedBytes, measureAllocatedBytes(fit))
		file := serializeModel(&k)
		rows = append(rows, joinCells(formatCount(rowCount), formatDuration(fitSeconds[i]), fmt.Sprintf("%.1f MB", allocatedBytes[i]/1e6),
			fmt.Sprintf("%.3f", must(k.Accuracy(test.x, test.classes))),
			formatTimePerRow(func() {
				for row := range slices.Chunk(test.dense.RawMatrix().Data, 20) {
					must(k.PredictRow(row))
				}
			}),
			formatTimePerRow(func() { must(k.Scores(test.x)) }),
			fmt.Sprintf("%.2f MB", float64(len(file))/1e6),
			formatDuration(measureMinSeconds(func() { serializeModel(&k) })),
			formatDuration(measureMinSeconds(func() { must(k.ReadFrom(bytes.NewReader(file))) }))))
	}
	last := len(rowCounts) - 1
	return formatTable("Rows (20 columns, 10% label noise) | `Fit` | Allocated | Accuracy (optimum 0.9) | `PredictRow` | `Scores`, per row | File size | `WriteTo` | `ReadFrom`", rows) +
		fmt.Sprintf("\nFrom %s to %s rows, `Fit` takes %s the time and allocates %s the memory.\n",
			formatCount(rowCounts[last-1]), formatCount(rowCounts[last]),
			formatRatio(fitSeconds[last]/fitSeconds[last-1]), formatRatio(allocatedBytes[last]/allocatedBytes[last-1]))
}
