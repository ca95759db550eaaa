package main

import (
	"fmt"
	"log"
	"math"
	"regexp"
	"slices"
	"strings"

	"gonum.org/v1/gonum/stat"
)

// minLargeDatasetRows selects the datasets of the second geometric mean. On smaller ones, the peers' times
// are mostly call overhead.
const minLargeDatasetRows = 4000

// reportKernel returns the Kernel section of performance.md, for the datasets whose name matches selection.
// The scaling table has the name "scaling".
func reportKernel(runner *peerRunner, selection *regexp.Regexp) string {
	var (
		comparisons []kernelComparison
		parts       []string
	)
	for _, name := range tabularDatasetNames {
		if source := newTabularSource(name); source.generate != nil && selection.MatchString(name) {
			comparisons = append(comparisons, compareKernel(source, runner, kernelPeers...))
		}
	}
	if len(comparisons) > 0 {
		parts = append(parts, "The metrics pool the held-out predictions of three folds. A peer's value is bold where it is better than `Kernel`'s.\n"+
			fmt.Sprintf("SVC has no probabilities by default, and is skipped above %s rows.\n", formatCount(maxSVCRows)))
		for _, m := range []metric{accuracyMetric, aucMetric, logLossMetric} {
			parts = append(parts, "### "+m.name+"\n", formatMetricTable(m, comparisons))
		}
		parts = append(parts, "### Speed\n",
			"Times are `Kernel`'s, per fold. A speedup is over the fastest nonlinear peer, named in parentheses, and is bold where that peer is faster.\n",
			formatKernelSpeedTable(comparisons))
	}
	if selection.MatchString(fashionSource.name) {
		installFashionMNIST()
		parts = append(parts, "### Fashion-MNIST\n", formatForestTable(compareKernel(fashionSource, runner, randomForest)))
	}
	if selection.MatchString("scaling") {
		parts = append(parts, "### Scaling\n", reportKernelScaling(100, 100_000, 1_000_000))
	}
	if len(parts) == 0 {
		log.Printf("-run %q matches no available dataset; -data is %q", selection, *dataDirectory)
	}
	return strings.Join(slices.Insert(parts, 0, formatEnvironment(runner, "scikit-learn", "lightgbm")), "\n")
}

// formatMeanMetrics returns a cell for each of models, with its mean value of m over comparisons. A cell is
// empty if the model lacks a value on any dataset, and bold if it is better than Kernel's after rounding.
func formatMeanMetrics(m metric, models []string, comparisons ...kernelComparison) string {
	computeRoundedMean := func(model string) float64 {
		sum := 0.0
		for _, c := range comparisons {
			sum += c.computeMetric(m, model)
		}
		return math.Round(1000*sum/float64(len(comparisons))) / 1000
	}
	kernelValue := computeRoundedMean(kernelModel)
	var cells []string
	for _, model := range models {
		value := computeRoundedMean(model)
		switch {
		case math.IsNaN(value):
			cells = append(cells, "")
		case m.isLowerBetter && value < kernelValue, !m.isLowerBetter && value > kernelValue:
			cells = append(cells, fmt.Sprintf("**%.3f**", value))
		default:
			cells = append(cells, fmt.Sprintf("%.3f", value))
		}
	}
	return joinCells(cells...)
}

// formatMetricTable returns a table of m, with a column for each model that has a value on some dataset.
func formatMetricTable(m metric, comparisons []kernelComparison) string {
	selectComparisons := func(model string) []kernelComparison {
		return slices.DeleteFunc(slices.Clone(comparisons), func(c kernelComparison) bool { return math.IsNaN(c.computeMetric(m, model)) })
	}
	models := []string{kernelModel}
	for _, peer := range kernelPeers {
		if len(selectComparisons(peer)) > 0 {
			models = append(models, peer)
		}
	}
	var rows []string
	for _, c := range comparisons {
		rows = append(rows, joinCells(c.datasetName, formatMeanMetrics(m, models, c)))
	}
	rows = append(rows, joinCells(fmt.Sprintf("Mean of %d", len(comparisons)), formatMeanMetrics(m, models, comparisons...)))
	if withSVC := selectComparisons(svc); 0 < len(withSVC) && len(withSVC) < len(comparisons) {
		rows = append(rows, joinCells(fmt.Sprintf("Mean of the %d with SVC", len(withSVC)), formatMeanMetrics(m, models, withSVC...)))
	}
	return formatTable(joinCells("Data", joinCells(models...)), rows)
}

// formatSpeedup formats speedup, in bold if it is less than 1.
func formatSpeedup(speedup float64) string {
	if speedup < 1 {
		return "**" + formatRatio(speedup) + "**"
	}
	return formatRatio(speedup)
}

var kernelCalls = []string{fitCall, predictCall, probabilitiesCall}

func formatKernelSpeedTable(comparisons []kernelComparison) string {
	var (
		rows             []string
		largeComparisons []kernelComparison
	)
	for _, c := range comparisons {
		cells := []string{c.datasetName, formatCount(c.rowCount)}
		for _, call := range kernelCalls {
			peer := c.findFastestPeer(call)
			cells = append(cells, formatDuration(c.results[kernelModel].Seconds[call]), fmt.Sprintf("%s (%s)", formatSpeedup(c.computeSpeedup(call, peer)), peer))
		}
		rows = append(rows, joinCells(cells...))
		if c.rowCount >= minLargeDatasetRows {
			largeComparisons = append(largeComparisons, c)
		}
	}
	rows = append(rows, formatMeanSpeedups("any", comparisons))
	if len(largeComparisons) > 0 {
		rows = append(rows, formatMeanSpeedups("≥ "+formatCount(minLargeDatasetRows), largeComparisons))
	}
	forestSpeedup := computeGeometricMean(comparisons, func(c kernelComparison) float64 { return c.computeSpeedup(fitCall, randomForest) })
	return formatTable("Data | Rows | `Fit` | Speedup | `Predict` | Speedup | `Probabilities` | Speedup", rows) +
		fmt.Sprintf("\nOver the random forest alone, the geometric mean speedup of `Fit` is %s.\n", formatRatio(forestSpeedup))
}

// formatMeanSpeedups returns the speed table's row of geometric means over comparisons.
func formatMeanSpeedups(rowCountRange string, comparisons []kernelComparison) string {
	cells := []string{fmt.Sprintf("Geometric mean of %d", len(comparisons)), rowCountRange}
	for _, call := range kernelCalls {
		mean := computeGeometricMean(comparisons, func(c kernelComparison) float64 { return c.computeSpeedup(call, c.findFastestPeer(call)) })
		cells = append(cells, "", formatSpeedup(mean))
	}
	return joinCells(cells...)
}

func computeGeometricMean(comparisons []kernelComparison, getValue func(kernelComparison) float64) float64 {
	var values []float64
	for _, c := range comparisons {
		values = append(values, getValue(c))
	}
	return stat.GeometricMean(values, nil)
}

// formatForestTable returns a table for a comparison whose only peer is the random forest.
func formatForestTable(c kernelComparison) string {
	cells := []string{formatMeanMetrics(accuracyMetric, []string{kernelModel, randomForest}, c)}
	for _, call := range []string{fitCall, predictCall} {
		cells = append(cells, formatDuration(c.results[kernelModel].Seconds[call]), formatSpeedup(c.computeSpeedup(call, randomForest)))
	}
	return formatTable("`Kernel` accuracy | Random forest accuracy | `Fit` | Speedup | `Predict` | Speedup", []string{joinCells(cells...)})
}
