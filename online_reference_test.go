package perceptron

import (
	"math"
	"slices"

	"perceptron/internal/core"

	"gonum.org/v1/gonum/floats"
)

// A referenceOnline implements Online with maps, as docs/algorithms.md specifies it. It is valid for a
// short stream of only dense or only sparse rows, in which no value repeats.
type referenceOnline struct {
	classes         []int
	weights         map[[2]int]float64 // by column and class; the bias is column -1
	columns         map[int]*referenceColumn
	sumSquaredGrads map[int]float32 // the AdaGrad accumulator, by column

	updateCount                 float64
	meanSquaredNorm             float64 // of ‖z‖² + 1, over the updates
	weightSum, squaredWeightSum float64
}

type referenceColumn struct {
	mean, variance, last, count float64
	scaleExponent               int // the exponent of the scale that the weights were last adjusted to
	clippedRun, smallChangeRun  int // consecutive clipped values; consecutive changes below scale/100
}

func (sample onlineSample) sumEntries() map[int]float64 {
	x := map[int]float64{}
	for k, v := range sample.values {
		if sample.cols == nil {
			x[k] = v
		} else {
			x[sample.cols[k]] += v
		}
	}
	return x
}

func (ref *referenceOnline) computeScores(sample onlineSample) []float64 {
	scores := make([]float64, len(ref.classes))
	for k := range scores {
		for j, v := range sample.sumEntries() {
			scores[k] += v * ref.weights[[2]int{j, k}]
		}
		scores[k] += ref.weights[[2]int{-1, k}]
	}
	return scores
}

func (ref *referenceOnline) learn(sample onlineSample) (predicted int) {
	if ref.classes == nil {
		ref.weights, ref.columns, ref.sumSquaredGrads = map[[2]int]float64{}, map[int]*referenceColumn{}, map[int]float32{}
	} else {
		predicted = ref.classes[floats.MaxIdx(ref.computeScores(sample))]
	}
	if !slices.Contains(ref.classes, sample.class) {
		ref.classes = append(ref.classes, sample.class)
	}
	scores, trueClass := ref.computeScores(sample), slices.Index(ref.classes, sample.class)
	trueScore := scores[trueClass]
	scores[trueClass] = math.Inf(-1)
	if len(scores) == 1 {
		scores = append(scores, 0) // a dummy competitor with no weights
	}
	competitor := floats.MaxIdx(scores)
	threshold := 1.2 * ref.meanSquaredNorm
	if margin := trueScore - scores[competitor]; threshold == 0 {
		ref.update(sample, trueClass, competitor, 1)
	} else if margin <= threshold {
		ref.update(sample, trueClass, competitor, min(1-margin/threshold, 1.5))
	}
	return predicted
}

func (ref *referenceOnline) update(sample onlineSample, trueClass, competitor int, hingeFactor float64) {
	ref.updateCount++
	ref.weightSum += sample.weight
	ref.squaredWeightSum += sample.weight * sample.weight
	rmsWeight := math.Sqrt(ref.squaredWeightSum / ref.updateCount)
	computeStep := func(j int, z float64) float64 {
		gradient := hingeFactor * sample.weight / rmsWeight * z
		sumSquaredGrad := min(float64(ref.sumSquaredGrads[j])+gradient*gradient, 10_000)
		ref.sumSquaredGrads[j] = float32(sumSquaredGrad)
		return gradient / math.Sqrt(1+sumSquaredGrad/8) * math.Sqrt(ref.weightSum/ref.updateCount/rmsWeight)
	}
	direction, squaredNorm := map[int]float64{-1: computeStep(-1, 1)}, 1.0
	for j, x := range sample.sumEntries() {
		center, scale := ref.updateColumn(j, x, sample.cols == nil)
		scale = max(scale, math.Abs(x-center)/4)
		if scale > 0 {
			z := (x - center) / scale
			direction[j] = computeStep(j, z) / scale
			direction[-1] -= center * direction[j]
			squaredNorm += z * z
		}
	}
	for j, v := range direction {
		ref.weights[[2]int{j, trueClass}] += v
		if len(ref.classes) > 1 {
			ref.weights[[2]int{j, competitor}] -= v
		}
	}
	ref.meanSquaredNorm += (squaredNorm - ref.meanSquaredNorm) / ref.updateCount
}

func (ref *referenceOnline) updateColumn(j int, x float64, dense bool) (center, scale float64) {
	if ref.columns[j] == nil {
		ref.columns[j] = new(referenceColumn)
	}
	c := ref.columns[j]
	getCenterAndScale := func() (float64, float64) {
		if dense {
			return c.mean, math.Sqrt(c.variance)
		}
		return 0, math.Sqrt(c.mean*c.mean + c.variance)
	}
	center, scale = getCenterAndScale()
	clipped, oldCenter := x, center
	if scale > 0 {
		clipped = max(center-4*scale, min(x, center+4*scale))
	}
	c.clippedRun = (c.clippedRun + 1) * core.BoolToInt(clipped != x)
	c.smallChangeRun = (c.smallChangeRun + 1) * core.BoolToInt(clipped == x && c.count < 100 && math.Abs(x-c.last) < scale/100)
	c.count++
	deviation := clipped - c.mean
	c.mean += deviation / c.count
	c.variance += (deviation*deviation*(1-1/c.count) - c.variance) / c.count

	hasShifted, startedWithOutlier := c.clippedRun == 10, c.smallChangeRun == 10
	halfChange := (x - c.last) / 2
	if hasShifted && halfChange*halfChange <= 16*c.variance {
		*c = referenceColumn{mean: x - halfChange, variance: c.variance, count: 100, scaleExponent: c.scaleExponent}
	} else if hasShifted || startedWithOutlier {
		*c = referenceColumn{mean: x - halfChange, variance: halfChange * halfChange, count: 2, scaleExponent: c.scaleExponent}
	}
	c.last = x
	center, scale = getCenterAndScale()
	if !hasShifted {
		oldCenter = center
	}

	_, exponent := math.Frexp(scale)
	shrink := 1.0
	if ref.sumSquaredGrads[j] == 0 || startedWithOutlier {
		c.scaleExponent = exponent
	} else if exponent > c.scaleExponent+1 {
		shrink, c.scaleExponent = math.Ldexp(1, c.scaleExponent-exponent), exponent
	}
	for k := range ref.classes {
		ref.weights[[2]int{-1, k}] += ref.weights[[2]int{j, k}] * (oldCenter - shrink*center)
		ref.weights[[2]int{j, k}] *= shrink
	}
	return center, scale
}
