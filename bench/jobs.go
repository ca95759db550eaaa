package main

import "slices"

// A suite lists the tasks to time on one dataset. A job is one task on one dataset.
type suite struct {
	data   datasetSource
	epochs int
	tasks  []task
}

var tabularDatasetNames = []string{
	"iris", "wine", "breast_cancer", "digits", "penguins", "credit", "hpc", "churn", "soybean",
	"phoneme", "segment", "sick", "car", "cmc", "whitewine", "elec", "adult",
}

func listSuites() []suite {
	const labelNoise = 0.05
	var (
		basicTasks       = []task{fitTask, predictTask}
		fitVariantTasks  = []task{fitShuffledBestTask, fitBestTask, fitShuffledTask, fitAverageTask, fitMarginTask, fitStandardizeTask, fitWeightedTask, fitCallbacksTask, fitScaledAverageTask}
		scoringTasks     = []task{scoresTask, accuracyTask, functionalMarginsTask, geometricMarginsTask, lossTask}
		multiclassTasks  = []task{fitTask, fitShuffledBestTask, fitBestTask, fitScaledAverageTask, partialFit1000Task, predictTask, scoresTask, accuracyTask}
		textTasks        = []task{fitTask, fitShuffledBestTask, fitAverageTask, fitMarginTask, partialFit1000Task, predictTask, scoresTask}
		singleRowTasks   = []task{partialFit1Task, predictRowTask}
		onlineTasks      = []task{fitDefaultTask, onlineLearnTask, onlinePredictTask, onlineSaveTask, onlineLoadTask}
		denseOnlineTasks = []task{denseOnlineLearnTask, denseOnlinePredictTask}
		maxMarginTasks   = []task{fitMaxMarginTask}
	)
	all := []suite{
		{xorSource, 100, []task{fitTask, fitShuffledBestTask, predictTask, networkTask}},
		{newGaussianSource(200, 2, 2, labelNoise), 100, slices.Concat(basicTasks, singleRowTasks, []task{fitShuffledBestTask})},
		{newGaussianSource(200, 2, 2, 0), 3, basicTasks},
		{newGaussianSource(208, 60, 2, 0.2), 5000, slices.Concat(basicTasks, singleRowTasks, []task{fitShuffledBestTask, marshalTask, unmarshalTask, writeToTask, readFromTask})},
		{newGaussianSource(10_000, 20, 2, labelNoise), 20, slices.Concat(basicTasks, fitVariantTasks, scoringTasks, []task{partialFit1000Task})},
		{newGaussianSource(2_000_000, 2, 2, labelNoise), 10, []task{fitTask, predictTask, networkTask}},
		{newGaussianSource(2_000_000, 8, 2, labelNoise), 10, slices.Concat(basicTasks, scoringTasks, []task{fitShuffledBestTask, fitBestTask, fitShuffledTask, fitAverageTask})},
		{newGaussianSource(2_000_000, 8, 2, 0), 10, []task{fitTask}},
		{newGaussianSource(200_000, 100, 2, labelNoise), 10, slices.Concat(basicTasks, fitVariantTasks, scoringTasks, []task{partialFit1000Task})},
		{newGaussianSource(200_000, 100, 2, 0), 100, []task{fitTask, fitShuffledBestTask}},
		{newGaussianSource(200_000, 100, 2, labelNoise).withLayout("strided"), 10, basicTasks},
		{newGaussianSource(200_000, 100, 2, labelNoise).withLayout("transposed"), 10, basicTasks},
		{newGaussianSource(300_000, 57, 2, 0.2), 10, []task{fitTask}},
		{newGaussianSource(31_000, 333, 2, labelNoise), 10, basicTasks},
		{newGaussianSource(1000, 1000, 2, labelNoise), 5, slices.Concat(basicTasks, singleRowTasks)},
		{newGaussianSource(4000, 5000, 2, labelNoise), 10, slices.Concat(basicTasks, []task{fitShuffledBestTask, scoresTask})},
		{newTabularSource("breast_cancer"), 100, slices.Concat(basicTasks, maxMarginTasks, []task{fitScaledAverageTask})},
		{fashionSource.oneVsRest(0), 10, slices.Concat(basicTasks, fitVariantTasks)},

		{newTabularSource("iris"), 100, slices.Concat(basicTasks, singleRowTasks, []task{fitShuffledBestTask})},
		{newTabularSource("digits"), 20, slices.Concat(multiclassTasks, singleRowTasks, []task{marshalTask, unmarshalTask, writeToTask, readFromTask})},
		{newGaussianSource(100_000, 20, 3, labelNoise), 10, multiclassTasks},
		{fashionSource, 10, multiclassTasks},
		{newGaussianSource(20_000, 16, 26, labelNoise), 10, multiclassTasks},
		{newGaussianSource(20_000, 100, 100, labelNoise), 5, multiclassTasks},
		{newGaussianSource(20_000, 100, 100, labelNoise).withLayout("transposed"), 5, basicTasks},

		{newZipfTextSource(200_000, 18, 54, 2), 10, append(textTasks, buildSparseTask)},
		{newZipfTextSource(200_000, 18, 54, 20), 5, textTasks},
		{newZipfTextSource(1_000_000, 22, 50, 2), 5, []task{fitAverageTask, predictTask}},
		{newZipfTextSource(150_000, 20, 90, 2), 10, []task{fitTask, fitShuffledBestTask, predictTask}},
		{fortunesSource, 10, append(textTasks, buildSparseTask, writeToTask, readFromTask)},

		{newTabularSource("iris").oneVsRest(0), 0, maxMarginTasks},
		{newTabularSource("iris").oneVsRest(1), 0, maxMarginTasks},
		{newTabularSource("wine").oneVsRest(1), 0, maxMarginTasks},
		{newTabularSource("digits").oneVsRest(1), 0, maxMarginTasks},
		{newTabularSource("digits").oneVsRest(8), 0, maxMarginTasks},
		{newGaussianSource(100_000, 50, 2, 0), 0, maxMarginTasks},
		{newGaussianSource(100_000, 50, 2, labelNoise), 0, maxMarginTasks},
	}
	for _, name := range tabularDatasetNames {
		all = append(all, suite{newTabularSource(name), 0, []task{fitDefaultTask}})
	}
	return append(all,
		suite{fashionSource, 0, []task{fitDefaultTask}},
		suite{newBankingSource(18), 0, []task{fitDefaultTask}},
		suite{newBankingSource(20), 0, []task{fitDefaultTask}},
		suite{newTaggingSource(), 5, onlineTasks},
		suite{newLanguagesSource(), 1, onlineTasks},
		suite{newDenseOnlineSource(200_000, 10), 1, denseOnlineTasks},
		suite{newDenseOnlineSource(20_000, 100), 1, denseOnlineTasks},
		suite{newDenseOnlineSource(2000, 1000), 1, denseOnlineTasks})
}
