package online

import (
	"math"
	"slices"

	"perceptron/internal/core"
)

// optimizerState holds the state, common to all columns, that determines θ and the step size.
type optimizerState struct {
	updateCount int // saturates at updateWindow
	// meanSquaredNorm is the moving average of ‖z‖² + 1.
	meanSquaredNorm    float64
	biasSumSquaredGrad float32 // the AdaGrad accumulator of the bias

	// The moving root mean square and mean of the sample weights of updates.
	rmsWeight, meanWeight float64
	sampleWeightCount     int // saturates at weightWindow
	smallWeightCount      int // consecutive weights below minRelativeChange·rmsWeight

	// An imported model has an arbitrary scale. scoreSpread is the mean difference between the highest
	// and the lowest score over its first spreadRows rows. It is 0 if the model was not imported.
	scoreSpread         float64
	spreadRowsRemaining int

	denseSchedule
	calibration
}

const (
	updateWindow = 1000
	// relativeMargin is θ in units of a typical update, like Fit's Margin. Sequence tagging needs at
	// least this value, and a larger one would slow the adaptation to concept drift.
	relativeMargin = 1.2
	// The hinge factor stops growing at a margin of -θ/2, because such a row may be mislabeled.
	maxHingeFactor = 1.5
	// AdaGrad: the step is divided by √(1 + sumSquaredGrad/adagradOffset), which is at most about 35.
	adagradOffset, maxSumSquaredGrad = 8, 10_000

	// Sample weights use a longer window, which must span the intervals between rows of a rare class.
	weightWindow = 10_000
	// After minStableCount updates, a sample weight is clipped to maxWeightRatio·rmsWeight. The ratio
	// is √weightWindow: with a lower one, the clipped weight of a rare class would keep decreasing.
	maxWeightRatio = 100

	// An imported model has θ = spreadFraction·scoreSpread, about the ratio in a model trained online.
	spreadFraction, spreadRows = 1.0 / 3, 100
	// Each row's spread is clipped to maxSpreadRatio times the current scoreSpread.
	maxSpreadRatio = 8
)

// threshold returns θ: a row causes an update if its margin is at most θ.
func (o *optimizerState) threshold() float64 {
	if o.scoreSpread > 0 {
		return spreadFraction * o.scoreSpread
	}
	return relativeMargin * o.meanSquaredNorm
}

// computeHingeFactor returns the step multiplier 1 - margin/θ, at most maxHingeFactor.
func (o *optimizerState) computeHingeFactor(margin float64) float64 {
	if o.threshold() == 0 {
		return 1
	}
	return min(1-margin/o.threshold(), maxHingeFactor)
}

// isNewlyImported reports whether θ is still an estimate from the imported weights.
func (o *optimizerState) isNewlyImported() bool {
	return o.spreadRowsRemaining == spreadRows && o.scoreSpread > 0
}

// updateScoreSpread adds the spread of scores to scoreSpread, during an imported model's first rows.
func (o *optimizerState) updateScoreSpread(scores []float64) {
	if rowSpread := min(slices.Max(scores)-slices.Min(scores), maxSpreadRatio*o.scoreSpread); rowSpread > 0 {
		if o.isNewlyImported() {
			o.calibration = newCalibration()
		}
		o.spreadRowsRemaining--
		fraction := 1 / float64(spreadRows-o.spreadRowsRemaining)
		o.scoreSpread = float64((1-fraction)*o.scoreSpread) + float64(fraction*rowSpread)
	}
}

// normalizeWeight adds an update's sample weight to the moving averages, and returns it divided by
// rmsWeight. damping multiplies all steps: if a few rows have most of the weight, their large steps
// would otherwise be mostly noise.
func (o *optimizerState) normalizeWeight(weight float64) (normalized, damping float64) {
	if o.sampleWeightCount < warmupCount && weight < minRelativeChange*o.rmsWeight {
		o.smallWeightCount++
	} else {
		o.smallWeightCount = 0
	}
	if o.smallWeightCount == restartCount { // one of the first weights was an outlier
		o.sampleWeightCount, o.smallWeightCount = 0, 0
	}
	if o.sampleWeightCount >= minStableCount {
		weight = min(weight, maxWeightRatio*o.rmsWeight)
	}
	o.sampleWeightCount = min(o.sampleWeightCount+1, weightWindow)
	if o.sampleWeightCount == 1 {
		o.rmsWeight, o.meanWeight = weight, weight
	}
	if weight == o.rmsWeight && weight == o.meanWeight {
		return 1, 1
	}
	fraction := 1 / float64(o.sampleWeightCount)
	o.rmsWeight = max(rootMeanSquare(o.rmsWeight, 1-fraction, weight, fraction), math.SmallestNonzeroFloat64)
	o.meanWeight += float64(fraction * (weight - o.meanWeight))
	return weight / o.rmsWeight, math.Sqrt(o.meanWeight / o.rmsWeight)
}

// recordUpdate adds an update's ‖z‖² + 1 to meanSquaredNorm, and returns the factor that converts
// its steps to the model's scale.
func (o *optimizerState) recordUpdate(squaredNorm float64) (stepScale float64) {
	o.updateCount = min(o.updateCount+1, updateWindow)
	o.meanSquaredNorm += (squaredNorm - o.meanSquaredNorm) / float64(o.updateCount)
	return o.threshold() / (relativeMargin * o.meanSquaredNorm)
}

// applyAdaGrad adds multiplicity·gradient² to *sumSquaredGrad and returns the AdaGrad step, so that
// frequently updated columns take smaller steps.
func applyAdaGrad(sumSquaredGrad *float32, gradient, multiplicity float64) float64 {
	sum := min(float64(*sumSquaredGrad)+float64(multiplicity*core.Square(gradient)), maxSumSquaredGrad)
	*sumSquaredGrad = float32(sum)
	return computeAdaGradStep(sum, gradient)
}

func computeAdaGradStep(sumSquaredGrad, gradient float64) float64 {
	return gradient / math.Sqrt(1+float64(sumSquaredGrad/adagradOffset))
}
