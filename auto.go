package perceptron

import (
	"math"
	"slices"
	"sync"

	"perceptron/internal/core"
	"perceptron/internal/maxmargin"
	"perceptron/internal/rows"
	"perceptron/internal/scale"
)

// This file is Keep: Auto. It selects the pocket algorithm on raw rows, or the averaged margin
// perceptron on scaled columns. The selection depends only on the values: never on their
// storage, the clock or the processor.

const (
	// Data is low-dimensional if it has at most maxLowDimColumns active columns, or
	// minRowsPerColumn rows for each. On other data the plain rule converges at once, by overfitting.
	maxLowDimColumns, minRowsPerColumn = 5, 10

	// On fewer rows than this, the aim is the smallest training error.
	smallDatasetRows = 50

	// The plain rule's trial run gets this many multiplications: a thousand epochs on a
	// thousand rows of a textbook's few columns, or a few milliseconds.
	trialWork = 1e7
	// A toy dataset, which is low-dimensional and at most this large, gets all of trialWork.
	maxToyRows, maxToyClasses = 2000, 10
	// On other data the trial stops unless at most trialUpdateFraction of the rows still update
	// after trialSteps steps. Before that, the limit is larger by √(trialSteps/steps).
	trialSteps, trialUpdateFraction = 20_000, 0.08

	// Training is on a plateau when the updates per epoch have not fallen by minImprovement for
	// minPlateauEpochs epochs and minPlateauSteps steps. A small dataset gets at most twice the
	// epochs: more would only overfit its few hard rows.
	minImprovement, minPlateauEpochs, minPlateauSteps = 0.05, 3, 5000
	// After both of these the averaged weights are stable, whatever the update count does.
	sufficientEpochs, sufficientSteps = 12, 1e6

	// Scaling candidates are compared on selectionRows rows, with at least minSelectionClassRows
	// of each class, for selectionEpochs epochs. Their error rates then differ by about
	// selectionNoise by chance.
	selectionRows, minSelectionClassRows, selectionEpochs, selectionNoise = 600, 20, 4, 0.01
)

// earlyStopping has the criteria that end a run before MaxEpochs. The zero value has none.
type earlyStopping struct {
	epochLimit        int  // or 0
	onSlowConvergence bool // see trialUpdateFraction
	onPlateau         bool
}

// An updateHistory records the last epoch in which the update count fell by minImprovement.
type updateHistory struct{ bestEpoch, bestUpdates int }

// shouldStop records an epoch over rowCount rows in history, and reports whether to stop after it.
func (e *earlyStopping) shouldStop(history *updateHistory, epoch, updates, rowCount int) bool {
	n := float64(rowCount)
	switch {
	case epoch == e.epochLimit:
		return true
	case e.onSlowConvergence:
		maxFraction := trialUpdateFraction * math.Sqrt(max(1, trialSteps/(float64(epoch)*n)))
		return float64(updates) > maxFraction*n
	case e.onPlateau:
		if epoch == 1 || float64(updates) < (1-minImprovement)*float64(history.bestUpdates) {
			*history = updateHistory{bestEpoch: epoch, bestUpdates: updates}
		}
		elapsed := epoch - history.bestEpoch
		isPlateau := elapsed >= minPlateauEpochs && float64(elapsed)*n >= minPlateauSteps || elapsed >= 2*minPlateauEpochs
		return isPlateau || epoch >= sufficientEpochs && float64(epoch)*n >= sufficientSteps
	}
	return false
}

// estimateRemainingEpochs returns the number of epochs that the progress fraction assumes to follow
// completedEpochs.
func (c *trainConfig) estimateRemainingEpochs(completedEpochs int) float64 {
	remaining := c.MaxEpochs - completedEpochs
	if c.earlyStopping.onPlateau {
		// A run that outlasts sufficientEpochs is assumed to be two thirds complete.
		remaining = min(remaining, max(sufficientEpochs-completedEpochs, completedEpochs/2))
	}
	return float64(remaining)
}

// selectConfig returns the configuration for Auto. If a trial run has already done that
// training, it returns the output too.
func (set *trainingSet) selectConfig(given trainConfig, isStandardized bool) (trainConfig, *trainOutput, error) {
	pocket := given
	pocket.Keep = Best
	if given.InOrder || given.WrongOnly || given.InitRange > 0 || given.FixedBias {
		return pocket, nil, nil
	}

	counts := scale.CountColumns(&set.x, set.samples)
	getAveraged := sync.OnceValues(func() (trainConfig, error) {
		if isStandardized {
			return set.withAveraging(given), nil
		}
		return set.selectScaling(set.withAveraging(given), counts)
	})
	trial, hasTrial := set.newTrialConfig(pocket, counts)
	if hasTrial && given.columns != nil {
		// The trial would use the model's Columns, so the data must not have drifted from those.
		averaged, _ := getAveraged() // the error is returned below
		hasTrial = slices.Equal(averaged.columns, given.columns)
	}
	if hasTrial && !set.isProvenInseparable(counts) {
		last := trial
		last.Keep = Last // the same weights as Best, if the run converges
		if output := set.runTrial(last); output != nil && output.Converged {
			if pocket.OnUpdate != nil || pocket.OnEpoch != nil || output.Epochs > pocket.MaxEpochs {
				return pocket, nil, nil // the real run differs from the trial
			}
			return pocket, output, nil
		}
	}

	averaged, err := getAveraged()
	if err == nil && hasTrial && len(set.samples) < smallDatasetRows && set.computeTrialError(trial) < set.computeTrialError(averaged) {
		return pocket, nil, nil
	}
	return averaged, nil, err
}

func (set *trainingSet) isToyDataset(counts *scale.ColumnCounts) bool {
	return counts.ActiveCount <= maxLowDimColumns && len(set.samples) <= maxToyRows && set.unitCount <= maxToyClasses
}

// newTrialConfig adds the trial's early stopping to config, and reports whether the data suits a trial.
func (set *trainingSet) newTrialConfig(config trainConfig, counts *scale.ColumnCounts) (trial trainConfig, hasTrial bool) {
	epochs := int(trialWork / (float64(len(set.samples)) * float64(counts.ActiveCount+1) * float64(set.unitCount)))
	config.earlyStopping = earlyStopping{epochLimit: epochs, onSlowConvergence: !set.isToyDataset(counts)}
	// An exact fit suits a few rows of few columns, unless they are one chunk of a dataset whose
	// earlier chunks needed scaling.
	isChunk := set.warmStart != nil && config.columns != nil
	isLowDim := counts.ActiveCount <= maxLowDimColumns && !isChunk || len(set.samples) >= minRowsPerColumn*counts.ActiveCount
	return config, isLowDim && epochs >= 2
}

// isProvenInseparable reports whether a toy dataset has two classes that no hyperplane
// separates. On a few columns, proving that is far faster than a trial run.
func (set *trainingSet) isProvenInseparable(counts *scale.ColumnCounts) bool {
	if !set.isToyDataset(counts) {
		return false
	}
	cols, valuesByClass := counts.ActiveColumns(), make([][]float64, max(set.unitCount, 2))
	for _, sample := range set.samples {
		valuesByClass[sample.Class] = set.x.AppendColumns(valuesByClass[sample.Class], int(sample.Row), cols)
	}
	for k, first := range valuesByClass {
		for _, second := range valuesByClass[:k] {
			if len(first) > 0 && len(second) > 0 && maxmargin.Overlap(first, second, len(cols)) {
				return true
			}
		}
	}
	return false
}

// runTrial trains with no OnUpdate, OnEpoch or side effect, and returns nil on an error. A low
// MaxEpochs shortens the selected run, but does not change the selection.
func (set *trainingSet) runTrial(config trainConfig) *trainOutput {
	config.OnUpdate, config.OnEpoch = nil, nil
	config.MaxEpochs = max(config.MaxEpochs, defaultMaxEpochs)
	config.expectedEpochs = 1
	defer set.restoreRowOrder()
	set.x.Monitor.SetFrozen(true) // a trial run is short, and its epochs are not in the estimate
	defer set.x.Monitor.SetFrozen(false)
	output, _ := train(set, config) // if the selected run fails too, it returns the error
	return output
}

// computeTrialError returns the weighted training error after a trial run.
func (set *trainingSet) computeTrialError(config trainConfig) float64 {
	output := set.runTrial(config)
	if output == nil {
		return math.Inf(1)
	}
	return set.computeError(output.units, set.samples)
}

// restoreRowOrder sorts the samples by row.
func (set *trainingSet) restoreRowOrder() {
	samples := set.samples
	if len(samples) < set.x.RowCount {
		slices.SortFunc(samples, func(a, b core.Sample) int { return int(a.Row - b.Row) })
		return
	}
	for i := range samples {
		for row := samples[i].Row; int(row) != i; row = samples[i].Row {
			samples[i], samples[row] = samples[row], samples[i]
		}
	}
}

// withAveraging configures the averaged margin perceptron, which stops on a plateau.
func (set *trainingSet) withAveraging(config trainConfig) trainConfig {
	config.Keep = Average
	config.earlyStopping = earlyStopping{onPlateau: true}
	config.expectedEpochs = sufficientEpochs
	if config.Margin == 0 {
		config.Margin = 1
	}
	if set.warmStart != nil {
		// Smaller steps under the same θ, so that a chunk of data refines the earlier chunks' weights
		// and does not replace them. At 4, ten chunks rank a rare class as well as one Fit does.
		const stepDivisor = 4
		config.Rate /= stepDivisor
		config.Margin *= stepDivisor
	}
	return config
}

// selectScaling adds column scaling to config. If the data has outliers there are several
// candidates, and a short trial run of each selects one.
func (set *trainingSet) selectScaling(config trainConfig, counts *scale.ColumnCounts) (trainConfig, error) {
	candidates := counts.ListCandidates(set.sampleWeights)
	best := candidates[0]
	if _, err := checkMeans(&set.x, best.Columns); err != nil {
		return config, err
	}
	if len(candidates) > 1 {
		subset, short := *set, config
		subset.samples = set.drawStratifiedSample()
		short.earlyStopping = earlyStopping{epochLimit: selectionEpochs}
		minError, noise := math.Inf(1), selectionNoise*subset.sumWeights()
		for _, candidate := range candidates {
			if trialError := subset.computeTrialError(subset.withScaling(short, candidate)); trialError < minError-noise {
				best, minError = candidate, trialError
			}
		}
	}
	return set.withScaling(config, best), nil
}

// withScaling applies a scaling candidate to config. A model that already has Columns keeps
// those from which the data has not drifted.
func (set *trainingSet) withScaling(config trainConfig, candidate scale.Candidate) trainConfig {
	switch {
	case candidate.Columns == nil:
	case config.columns == nil:
		config.columns = fromScale(candidate.Columns)
		config.rescalesWarmStart = set.warmStart != nil
	default:
		config.columns = fromScale(scale.ReplaceDriftedColumns(asScale(config.columns), candidate.Columns))
	}
	if candidate.IsTrimmed {
		config.SampleWeights = scale.DownweightOutliers(&set.x, set.samples, asScale(config.columns), set.sampleWeights)
	}
	return config
}

// drawStratifiedSample returns evenly spaced samples of each class. A rare class gets at least
// minSelectionClassRows, since it may lie in the tail that a candidate trims.
func (set *trainingSet) drawStratifiedSample() (selected []core.Sample) {
	classCount := max(set.unitCount, 2)
	classSizes, remainders := make([]int, classCount), make([]int, classCount)
	for _, sample := range set.samples {
		classSizes[sample.Class]++
	}
	for _, sample := range set.samples {
		size, remainder := classSizes[sample.Class], &remainders[sample.Class]
		*remainder -= max(int(selectionRows*int64(size)/int64(len(set.samples))), minSelectionClassRows)
		if *remainder < 0 {
			*remainder = max(*remainder+size, 0)
			selected = append(selected, sample)
		}
	}
	return selected
}

func (set *trainingSet) sumWeights() (sum float64) {
	for _, sample := range set.samples {
		sum += rows.ValueOrOne(set.sampleWeights, int(sample.Row))
	}
	return sum
}
