package main

import (
	"encoding/json"
	"log"
	"slices"
	"time"

	"gonum.org/v1/gonum/mat"

	"perceptron"
)

// The models' names, in the tables and in peers/nonlinear.py.
const (
	kernelModel        = "`Kernel`"
	randomForest       = "Random forest"
	gradientBoosting   = "Gradient boosting"
	lightGBM           = "LightGBM"
	svc                = "SVC"
	logisticRegression = "Logistic regression"
)

var kernelPeers = []string{randomForest, gradientBoosting, lightGBM, svc, logisticRegression}

// The timed calls' names, in the tables and in peers/nonlinear.py.
const (
	fitCall           = "Fit"
	predictCall       = "Predict"
	probabilitiesCall = "Probabilities"
)

const (
	// The minimum total time of a call's rounds in one fold. A slower call runs once.
	minFitSeconds, minPredictSeconds = 0.1, 0.03
	// warmUpRowCount is the size of the untimed first fit, which absorbs one-time initialization.
	warmUpRowCount = 100
	// maxSVCRows excludes datasets on which SVC takes minutes: its training time is at least quadratic.
	maxSVCRows = 10_000
)

// A modelResult holds one model's measurements on one dataset.
type modelResult struct {
	// Seconds maps each timed call to its mean time over the folds.
	Seconds     map[string]float64
	Predictions predictions
}

// A kernelComparison holds the results of Kernel and its peers on one dataset.
type kernelComparison struct {
	datasetName string
	rowCount    int
	trueClasses []int                  // of the held-out rows, concatenated over the folds
	results     map[string]modelResult // by model name; a skipped peer is absent
}

// warmUpKernel fits warmUpRowCount rows of d with alternating labels, and predicts them.
func warmUpKernel(d dataset) {
	classes := make([]int, min(warmUpRowCount, len(d.classes)))
	for i := range classes {
		classes[i] = i % 2
	}
	x := d.sliceRows(0, len(classes))
	var k perceptron.Kernel[int]
	must(k.Fit(x, classes, nil))
	must(k.Predict(x))
}

func measureKernel(splits []split, classCount int) modelResult {
	warmUpKernel(splits[0].train)
	result := modelResult{Seconds: map[string]float64{}}
	timeCall := func(call string, minTotalSeconds float64, run func()) {
		result.Seconds[call] += measureRounds(run, minTotalSeconds, 1) / float64(len(splits))
	}
	for _, s := range splits {
		var (
			k                perceptron.Kernel[int]
			predictedClasses []int
			probabilities    *mat.Dense
		)
		timeCall(fitCall, minFitSeconds, func() { must(k.Fit(s.train.x, s.train.classes, nil)) })
		timeCall(predictCall, minPredictSeconds, func() { predictedClasses = must(k.Predict(s.test.x)) })
		timeCall(probabilitiesCall, minPredictSeconds, func() { probabilities = must(k.Probabilities(s.test.x)) })
		result.Predictions.Classes = append(result.Predictions.Classes, predictedClasses...)
		trainedClasses := k.Classes()
		for i := range predictedClasses {
			row := make([]float64, classCount)
			for j, class := range trainedClasses {
				row[class] = probabilities.At(i, j)
			}
			result.Predictions.Probabilities = append(result.Predictions.Probabilities, row)
		}
	}
	return result
}

// measureKernelPeers measures peers on the current dataset, and returns the results by name. They share a
// process, since importing the libraries takes longer than most fits.
func (p *peerRunner) measureKernelPeers(peers []string) (results map[string]modelResult) {
	rowCount, columnCount := p.data.x.Dims()
	request := must(json.Marshal(map[string]any{
		"models":              peers,
		"path_prefix":         p.tempDirectory + "/data",
		"row_count":           rowCount,
		"column_count":        columnCount,
		"class_count":         p.data.classCount(),
		"min_fit_seconds":     minFitSeconds,
		"min_predict_seconds": minPredictSeconds,
		"warm_up_row_count":   warmUpRowCount,
	}))
	check(json.Unmarshal(runCommand(p.prefix+"/bin/python", "peers/nonlinear.py", string(request)), &results))
	return results
}

// compareKernel measures Kernel and peers on source, without SVC if it has more than maxSVCRows rows.
func compareKernel(source datasetSource, runner *peerRunner, peers ...string) kernelComparison {
	start := time.Now()
	d := source.generate()
	c := kernelComparison{datasetName: source.name, rowCount: len(d.classes)}
	peers = slices.DeleteFunc(slices.Clone(peers), func(peer string) bool { return peer == svc && c.rowCount > maxSVCRows })
	runner.setDataset(d)
	c.results = runner.measureKernelPeers(peers)
	splits := d.listSplits()
	c.results[kernelModel] = measureKernel(splits, d.classCount())
	for _, s := range splits {
		c.trueClasses = append(c.trueClasses, s.test.classes...)
	}
	log.Printf("%-15s measured in %s", source.name, formatDuration(time.Since(start).Seconds()))
	return c
}

// computeMetric returns model's value of m, or NaN if model was skipped or lacks the output that m needs.
func (c kernelComparison) computeMetric(m metric, model string) float64 {
	return m.compute(c.results[model].Predictions, c.trueClasses)
}

// computeSpeedup returns peer's time for call divided by Kernel's.
func (c kernelComparison) computeSpeedup(call, peer string) float64 {
	return c.results[peer].Seconds[call] / c.results[kernelModel].Seconds[call]
}

// findFastestPeer returns the peer with the minimum time for call. Only nonlinear peers are timed.
func (c kernelComparison) findFastestPeer(call string) (fastest string) {
	for _, peer := range kernelPeers {
		seconds, isTimed := c.results[peer].Seconds[call]
		if isTimed && (fastest == "" || seconds < c.results[fastest].Seconds[call]) {
			fastest = peer
		}
	}
	return fastest
}
