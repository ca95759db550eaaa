package main

import (
	"fmt"
	"os"
	"regexp"
	"runtime"
	"slices"
	"strings"

	"gonum.org/v1/gonum/stat"
)

func formatDuration(seconds float64) string {
	if seconds == 0 {
		return ""
	}
	for _, unit := range []string{"s", "ms", "µs"} {
		if seconds >= 0.9995 {
			return fmt.Sprintf("%.3g %s", seconds, unit)
		}
		seconds *= 1000
	}
	return fmt.Sprintf("%.3g ns", seconds)
}

func formatRatio(ratio float64) string {
	if ratio == 0 {
		return ""
	}
	if ratio < 0.1 {
		return fmt.Sprintf("%.1g×", ratio)
	}
	return fmt.Sprintf("%.1f×", ratio)
}

func formatTable(header string, rows []string) string {
	delimiterRow := strings.Repeat("|---", strings.Count(header, "|")+1) + "|"
	return "| " + header + " |\n" + delimiterRow + "\n| " + strings.Join(rows, " |\n| ") + " |\n"
}

func joinCells(values ...string) string { return strings.Join(values, " | ") }

// formatEnvironment returns a line with the processor, and the versions of Go and the conda packages.
func formatEnvironment(runner *peerRunner, packages ...string) string {
	versions := []string{runtime.Version()}
	for _, name := range packages {
		prefix := runner.prefix
		if name == "vowpalwabbit" {
			prefix = runner.vowpalWabbitPrefix
		}
		versions = append(versions, name+" "+readCondaVersion(prefix, name))
	}
	processor := regexp.MustCompile(`(?s)cpu family\s*: (\d+).*?model name\s*: ([^\n]*)`).FindSubmatch(must(os.ReadFile("/proc/cpuinfo")))
	return fmt.Sprintf("Measured on %d cores of an %s (family %s), with %s.\n", runtime.NumCPU(), processor[2], processor[1], strings.Join(versions, ", "))
}

func buildReport(results []jobResult, curves []recoveryCurve, runner *peerRunner) string {
	return strings.Join([]string{
		formatEnvironment(runner, "scikit-learn", "scipy", "mlpack", "vowpalwabbit"),
		"## Headline jobs\n", formatRatioTable(results, func(result jobResult) bool { return slices.Contains(headlineJobs, result.name()) }),
		"![Speedup over the fastest peer, for each call](performance.png)\n", formatSummaryTable(results),
		"## Accuracy\n", formatAccuracyTable(results),
		onlineHeading, formatOnlineSection(results, curves, runner),
		kernelHeading, reportKernel(runner, regexp.MustCompile("")),
		"## Slower than a peer\n", formatRatioTable(results, func(result jobResult) bool { return result.ratio() < 1 }),
		"## Scaling to 10× the data\n", reportScaling(),
	}, "\n")
}

var headlineJobs = []string{
	"Fit, nil | breast_cancer", "Fit, nil | churn", "Fit, nil | Fashion-MNIST", "Fit, nil | banking, 2^20", "Fit, nil | tagging",
	"Fit | 200,000 × 100", "Fit | Fashion-MNIST", "Fit | text 150,000 × 2^20",
	"Predict | 200,000 × 100", "Predict | Fashion-MNIST", "PredictRow, each row | digits",
	"Online.Learn | tagging", "FitMaxMargin | breast_cancer",
}

func formatRatioTable(results []jobResult, isIncluded func(jobResult) bool) string {
	var rows []string
	for _, result := range results {
		if peer, seconds := result.fastestPeer(); isIncluded(result) {
			rows = append(rows, joinCells(result.Task, result.Data, formatDuration(result.Ours), peer, formatDuration(seconds), formatRatio(result.ratio())))
		}
	}
	if rows == nil {
		return "None.\n"
	}
	return formatTable("Call | Data | Time | Fastest peer | Peer time | Speedup", rows)
}

func formatSummaryTable(results []jobResult) string {
	var rows []string
	addRow := func(name, pattern string, ratio func(jobResult) float64) {
		var ratios []float64
		under2xCount := 0
		for _, result := range results {
			if regexp.MustCompile(pattern).MatchString(result.name()) && ratio(result) > 0 {
				ratios = append(ratios, ratio(result))
				if ratio(result) < 2 {
					under2xCount++
				}
			}
		}
		if len(ratios) > 0 {
			rows = append(rows, joinCells(name, fmt.Sprint(len(ratios)), formatRatio(stat.GeometricMean(ratios, nil)), formatRatio(slices.Min(ratios)), fmt.Sprint(under2xCount)))
		}
	}
	addRow("All except `FitMaxMargin`", `^([^F]|Fu|Fit[ ,])`, jobResult.ratio)
	addRow("`Fit` with nil settings, against logistic regression", `^Fit, nil \| (`+strings.Join(tabularDatasetNames, "|")+`|Fashion-MNIST)$`, jobResult.ratio)
	addRow("`Fit` with nil settings, on text", `^Fit, nil \| (banking|tagging|languages)`, jobResult.ratio)
	addRow("`Fit`, `InOrder` and `Last`", `^Fit \|`, jobResult.ratio)
	addRow("`Fit`, other settings", `^Fit, [^n]`, jobResult.ratio)
	addRow("`PartialFit`, batch size 1,000", `^PartialFit, by 1,000`, jobResult.ratio)
	addRow("`PartialFit`, batch size 1", `^PartialFit, by 1 `, jobResult.ratio)
	addRow("`Predict`", `^Predict \|`, jobResult.ratio)
	addRow("`PredictRow`, `Scores`, `Accuracy`, margins, `Network`", `^(PredictRow|Scores|Accuracy|\w+Margins|Loss|Network)`, jobResult.ratio)
	addRow("`Online`", `^Online`, jobResult.ratio)
	addRow("Building a `Sparse`", `^Sparse`, jobResult.ratio)
	addRow("Saving and loading", `^(json|WriteTo|ReadFrom)`, jobResult.ratio)
	addRow("`FitMaxMargin`", `^FitMaxMargin`, jobResult.ratio)
	addRow("Sparse `Fit` and `Predict`", `^(Fit|Predict) \| (text|fortunes)`, jobResult.ratio)
	addRow("Dense multiclass, without AVX-512", "", func(result jobResult) float64 { return result.AVX2 })
	addRow("Large jobs, cold start", "", func(result jobResult) float64 { return result.First })
	addRow("`Fit` and `Predict` with `-tags purego`", "", func(result jobResult) float64 { return result.PureGo })
	return formatTable("Jobs | Count | Geometric mean speedup | Minimum | Under 2×", rows)
}

func formatJobsTable(results []jobResult) string {
	var rows []string
	for _, result := range results {
		epochs := ""
		if strings.HasPrefix(result.Task, "Fit") && result.Task != fitMaxMarginTask.name && result.Task != fitDefaultTask.name || result.Task == onlineLearnTask.name {
			epochs = formatCount(result.Epochs)
		}
		peer, seconds := result.fastestPeer()
		rows = append(rows, joinCells(result.Data, result.Task, epochs, formatDuration(result.Ours), formatDuration(result.Read), peer, formatDuration(seconds),
			formatRatio(result.ratio()), formatRatio(result.AVX2), formatRatio(result.First), formatRatio(result.PureGo)))
	}
	return formatTable("Data | Call | Epochs | Time | Read time | Fastest peer | Peer time | Speedup | AVX2 | Cold start | purego", rows)
}

func reportScaling() string {
	var rows []string
	for _, pair := range [][2]datasetSource{
		{newGaussianSource(200_000, 50, 2, 0.05), newGaussianSource(2_000_000, 50, 2, 0.05)},
		{newGaussianSource(50_000, 200, 2, 0.05), newGaussianSource(50_000, 2000, 2, 0.05)},
		{newZipfTextSource(200_000, 18, 54, 2), newZipfTextSource(2_000_000, 18, 54, 2)},
	} {
		sets := []dataset{pair[0].generate(), pair[1].generate()}
		for _, jobTask := range []task{fitTask, fitShuffledBestTask, predictTask} {
			var seconds, bytes [2]float64
			for i, data := range sets {
				call := jobTask.prepare(data, 5)
				seconds[i], bytes[i] = measureMinSeconds(func() { call() }), measureAllocatedBytes(func() { call() })
			}
			rows = append(rows, joinCells(pair[0].name, pair[1].name, jobTask.name, formatRatio(seconds[1]/seconds[0]),
				fmt.Sprintf("%.1f to %.1f MB", bytes[0]/1e6, bytes[1]/1e6)))
		}
	}
	return formatTable("From | To | Call | Time ratio | Allocated", rows)
}

func formatAccuracies(values []float64) string {
	var texts []string
	for _, v := range values {
		texts = append(texts, "")
		if v > 0 {
			texts[len(texts)-1] = fmt.Sprintf("%.4f", v)
		}
	}
	return joinCells(texts...)
}

func formatAccuracyTable(results []jobResult) string {
	var rows []string
	for _, result := range results {
		if result.Task == fitDefaultTask.name {
			rows = append(rows, joinCells(result.Data, formatAccuracies(result.Accuracy)))
		}
	}
	return formatTable("Data | `Fit`, nil | `Online`, 3 epochs | Logistic regression (linear SVM on text) | scikit-learn's `Perceptron`", rows)
}
