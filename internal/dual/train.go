package dual

import (
	"math"
	"slices"

	"perceptron/internal/asm"
)

// runEpoch applies the kernel perceptron's update rule to each sample. The scores of all points are
// kept up to date, so a sample costs only the competitor search, and an update one pass over the points.
func (t *trainer) runEpoch(samples []pointSample) {
	updates, errorWeight := 0, 0.0
	for _, sample := range samples {
		competitor, margin := t.findCompetitor(sample)
		classWeight := t.classWeights[sample.class]
		if margin <= t.Threshold*float64(classWeight) {
			t.data.tracker.Advance(0)
			step := computeStep(float64(sample.weight), float64(classWeight), margin, t.Threshold)
			t.alphas.add(sample.point, sample.class, float64(step), t.stepCount)
			t.alphas.add(sample.point, competitor, -float64(step), t.stepCount)
			asm.AddSubScaled(t.getClassScores(sample.class), t.getClassScores(competitor), t.computeKernelRow(sample.point), step)
			updates++
		}
		if margin <= 0 {
			errorWeight += float64(sample.weight)
		}
		t.stepCount++
	}
	t.data.tracker.Advance(t.epochFraction)
	t.Result = Result{t.Epochs + 1, t.Updates + updates, updates == 0}
	t.previousUpdates, t.lastUpdates = t.lastUpdates, updates
	t.lastErrorWeight = errorWeight
}

// computeStep returns the change in α for a sample with this margin. The step is proportional to the hinge
// loss, between minHingeFactor and maxHingeFactor times the sample's weight, which converges in fewer
// epochs than a constant step. A heavy sample counts as the updates that its copies would make in turn:
// each adds 2 to the margin, and they stop when that passes the threshold.
func computeStep(weight, classWeight, margin, threshold float64) float32 {
	const minHingeFactor, maxHingeFactor = 0.25, 1.5
	hingeLoss := threshold - margin/classWeight
	return float32(classWeight * min(weight, 1+float64(hingeLoss/2)) * min(minHingeFactor+hingeLoss/threshold, maxHingeFactor))
}

// findCompetitor returns the highest-scoring class other than sample.class, the first on a tie, and
// the margin: the score of sample.class minus that of the competitor.
func (t *trainer) findCompetitor(sample pointSample) (competitor int32, margin float64) {
	maxScore, pointCount := float32(math.Inf(-1)), t.quantizedRows.Len()
	for class, index := int32(0), int(sample.point); index < len(t.scores); class, index = class+1, index+pointCount {
		if score := t.scores[index]; class != sample.class && score > maxScore {
			competitor, maxScore = class, score
		}
	}
	return competitor, float64(t.getClassScores(sample.class)[sample.point] - maxScore)
}

// A trainer is the state of training on a trainingSet with one value of gamma.
type trainer struct {
	*trainingSet
	Result
	kernel    asm.Kernel
	scores    []float32 // by class, and then by point
	alphas    alphaTable
	stepCount float64

	lastUpdates, previousUpdates int     // the update counts of the last two epochs
	lastErrorWeight              float64 // the total weight of the last epoch's misclassified samples
}

func (set *trainingSet) newTrainer(gamma int32) *trainer {
	return &trainer{
		trainingSet: set,
		kernel:      asm.Kernel{Gamma: gamma, Polynomial: asm.Exp2Polynomial},
		scores:      make([]float32, len(set.classes)*set.quantizedRows.Len()),
		alphas:      newAlphaTable(len(set.rows)),
	}
}

func (t *trainer) getClassScores(class int32) []float32 {
	return t.scores[int(class)*t.quantizedRows.Len():][:t.quantizedRows.Len()]
}

// computeKernelRow returns the kernel values between point and every point, from the cache if possible.
func (t *trainer) computeKernelRow(point int32) []float32 {
	out, isCached := t.cache.lookUpRow(point, t.kernel.Gamma)
	if !isCached {
		t.quantizedRows.EvaluateKernel(out, t.rows[point], &t.kernel)
	}
	return out
}

const (
	// Fine-grained patterns in few columns need a local gamma, which gives K = 2^-2.5 at the distance
	// of a near neighbor. It is tried if it is over three times the default gamma, and selected if
	// its error is below maxLocalErrorRatio times the default's.
	exponentAtNeighborDistance = 2.5
	maxLocalErrorRatio         = 0.9

	// The first validationEpochs leave out a fold. The average of their α includes the start from 0, and the
	// final model's does not. To match its scale, the fold is scored as if the run had continued without
	// updates to validationAverageFactor times its length.
	validationEpochs, validationAverageFactor = 2, 2

	// After minEpochs, training continues only while each epoch has fewer than maxUpdateRatio times
	// the updates of the previous one. Otherwise it is fitting noise.
	minEpochs, defaultMaxEpochs = 5, 20
	maxUpdateRatio              = 0.8

	// A dataset with at most maxExactFitRows unique rows trains until it has no training error. If
	// maxUpdatesPerRow updates per row do not achieve that, gamma is too small to separate some rows.
	maxExactFitRows  = 64
	maxUpdatesPerRow = 200
)

// validate trains without each fold in turn, and scores that fold. It returns the last fold's trainer.
func (set *trainingSet) validate(validation *validationSet) (t *trainer) {
	meanDistance, neighborDistance := set.estimateDistances()
	gamma := set.computeDefaultGamma(meanDistance)
	localGamma := computeGamma(exponentAtNeighborDistance, neighborDistance)
	epochs := validationEpochs
	if set.MaxEpochs > 0 {
		epochs = max(min(epochs, set.MaxEpochs/2), 1)
	}
	var buffer []float32
	for fold := range int8(set.data.foldCount) {
		isHeldOut := func(s pointSample) bool { return s.fold == fold }
		samples := slices.DeleteFunc(slices.Clone(set.samples), isHeldOut)
		t = set.newTrainer(gamma)
		for len(set.classes) > 1 && t.Epochs < epochs {
			t.runEpoch(set.shuffle(samples))
			// The first epoch predicts each sample before training on it, so its error is a validation error.
			if t.Epochs == 1 && fold == 0 && localGamma/3 > gamma {
				local := set.newTrainer(localGamma)
				local.runEpoch(samples)
				if local.lastErrorWeight < maxLocalErrorRatio*t.lastErrorWeight {
					t, gamma = local, localGamma
				}
			}
		}
		model := t.buildLeafModel(max(t.stepCount, 1) * validationAverageFactor)
		for _, s := range set.samples {
			if s.point < set.innerCount && isHeldOut(s) {
				position, _ := slices.BinarySearch(validation.indices, s.index)
				model.computeScores(validation.getRow(validation.kernel, position), set.rows[s.point], set.Threshold, &buffer)
			}
		}
	}
	return t
}

// finish continues training on all samples, and returns the leaf's model.
func (t *trainer) finish(cache *kernelCache) *leafModel {
	if t.Epochs == t.MaxEpochs && t.Epochs > 0 { // no epoch is left for the last fold
		t.Converged = false
		return t.buildLeafModel(max(t.stepCount, 1) * validationAverageFactor)
	}
	t.cache = cache
	cache.reset(t.quantizedRows.Len(), len(t.rows[0]))
	t.alphas.restartAverage()
	t.stepCount = 0
	t.Converged = len(t.classes) == 1
	for !t.Converged && t.shouldContinue() {
		t.runEpoch(t.shuffle(t.samples))
	}
	t.Epochs = max(t.Epochs, 1) // a single class counts as converged after one epoch
	return t.buildLeafModel(max(t.stepCount, 1))
}

// buildExactModel returns the first of three models that has no training error: the averaged α; the
// average over twice the steps with no further updates, which is closer to the final α; and the
// final α. If all have errors, it returns the last and false.
func (t *trainer) buildExactModel() (model *leafModel, isExact bool) {
	for _, stepCount := range []float64{t.stepCount, 2 * t.stepCount, math.Inf(1)} {
		model = t.buildLeafModel(stepCount)
		if t.hasNoTrainingError(model) {
			return model, true
		}
	}
	return model, false
}

func (t *trainer) shouldContinue() bool {
	if t.MaxEpochs > 0 {
		return t.Epochs < t.MaxEpochs
	}
	return t.Epochs < minEpochs || t.Epochs < defaultMaxEpochs && float64(t.lastUpdates) < maxUpdateRatio*float64(t.previousUpdates)
}

// fitExactly doubles gamma until there is no training error. It terminates because at asm.MaxGamma
// each point affects only its own scores.
func (set *trainingSet) fitExactly() (*leafModel, Result) {
	meanDistance, _ := set.estimateDistances()
	for gamma := set.computeDefaultGamma(meanDistance); ; gamma = min(2*gamma, asm.MaxGamma) {
		t := set.newTrainer(gamma)
		for !t.Converged && t.Updates < maxUpdatesPerRow*len(set.rows) {
			t.runEpoch(set.shuffle(set.samples))
		}
		if model, isExact := t.buildExactModel(); isExact || gamma == asm.MaxGamma {
			return model, t.Result
		}
	}
}

// computeDefaultGamma gives K = 2^-5 at the mean distance between points. On 41 public datasets, accuracy
// and log loss are nearly constant for exponents from 4.5 to 6. With hundreds of features even the nearest
// point is far, so the exponent falls as 1/√features, to 2.
func (set *trainingSet) computeDefaultGamma(meanDistance float64) int32 {
	const maxExponent, minExponent, exponentAtOneFeature = 5, 2, 60
	exponent := exponentAtOneFeature / math.Sqrt(float64(set.quantizedRows.Stride()))
	return computeGamma(max(minExponent, min(exponent, maxExponent)), meanDistance)
}

// computeGamma returns the gamma for which K = 2^-exponent at distance, clamped to [1, asm.MaxGamma].
func computeGamma(exponent, distance float64) int32 {
	return int32(max(1, min(exponent*asm.GammaScale/distance, asm.MaxGamma)))
}
