package dual

import (
	"math"
	"math/rand/v2"
	"slices"

	"perceptron/internal/core"
	"perceptron/internal/progress"
	"perceptron/internal/rows"
)

// A sample is a weighted training row.
type sample struct {
	row, class int32
	weight     float32
	fold       int8 // the validation fold, or noFold
}

// A dataset is the binned training data that both parts of the model learn from.
type dataset struct {
	features   []feature
	binned     []byte // by row of x, and then by feature
	samples    []sample
	classSizes []int // the number of samples of each class
	// effectiveFraction is Kish's effective sample size, (Σw)²/Σw², divided by the number of samples.
	// The mean weight is 1, so multiplying by it gives weights that sum to the effective sample size.
	effectiveFraction float64
	foldCount         int
	tracker           *progress.Tracker
}

func (d *dataset) getBins(s sample) []byte {
	return d.binned[int(s.row)*len(d.features):][:len(d.features)]
}

// setSamples merges the copies of a row into one sample of their total weight, so that they are
// validated together and do not count as independent samples. Equal rows stay separate if they are
// independent observations: if their labels differ, or if most of the possible rows occur, so that a
// new row is likely to be a copy too.
func (d *dataset) setSamples(given []core.Sample, sampleWeights []float64) {
	maxWeight := 1.0
	if sampleWeights != nil {
		maxWeight = slices.Max(sampleWeights)
	}
	groups := groupEqualRows(len(given), func(i int32) []byte { return d.getBins(sample{row: given[i].Row}) }, d.tracker)
	isSaturated := d.hasFewCombinations(given, 2*int64(groups.count()))
	d.samples = make([]sample, 0, len(given))
	weights := make([]float64, 0, len(given))
	for group := range int32(groups.count()) {
		d.tracker.Advance(0)
		members := groups.getMembers(group)
		hasConflict := slices.ContainsFunc(members[1:], func(i int32) bool { return given[i].Class != given[members[0]].Class })
		for k, i := range members {
			if k == 0 || hasConflict || isSaturated {
				d.samples = append(d.samples, sample{row: given[i].Row, class: given[i].Class, fold: noFold})
				d.classSizes[given[i].Class]++
				weights = append(weights, 0)
			}
			weights[len(weights)-1] += rows.ValueOrOne(sampleWeights, int(given[i].Row)) / maxWeight // cannot overflow
		}
	}
	d.truncateWeights(weights)
	const minWeight = 1e-12 // prevents underflow in float32
	var sum, sumOfSquares float64
	for _, weight := range weights {
		sum += weight
	}
	for i, weight := range weights {
		weight /= sum / float64(len(weights))
		d.samples[i].weight = float32(max(weight, minWeight))
		sumOfSquares += core.Square(weight)
	}
	d.effectiveFraction = float64(len(weights)) / sumOfSquares
}

// hasFewCombinations reports whether the features' occupied bins have at most limit combinations.
func (d *dataset) hasFewCombinations(given []core.Sample, limit int64) bool {
	if limit>>len(d.features) == 0 { // a feature has at least two bins
		return false
	}
	combinationCount := int64(1)
	for k := 0; k < len(d.features) && combinationCount <= limit; k++ {
		d.tracker.Advance(0)
		var isOccupied [binCount]bool
		occupiedCount := 0
		for _, s := range given {
			bin := d.binned[int(s.Row)*len(d.features)+k]
			occupiedCount += core.BoolToInt(!isOccupied[bin])
			isOccupied[bin] = true
		}
		combinationCount *= int64(occupiedCount)
	}
	return combinationCount <= limit
}

// truncateWeights limits a weight to √n times the mean weight of its class of n samples, as in
// truncated importance sampling. No single sample then dominates the model, and weights that are
// constant within a class are unchanged. Truncation lowers the mean, so it repeats.
func (d *dataset) truncateWeights(weights []float64) {
	const maxRounds = 8
	for range maxRounds {
		d.tracker.Advance(0)
		limits := make([]float64, len(d.classSizes))
		for i, s := range d.samples {
			limits[s.class] += weights[i]
		}
		for class, size := range d.classSizes {
			limits[class] /= math.Sqrt(float64(size))
		}
		isTruncated := false
		for i, s := range d.samples {
			if weights[i] > limits[s.class] {
				weights[i], isTruncated = limits[s.class], true
			}
		}
		if !isTruncated {
			return
		}
	}
}

const (
	noFold = -1
	// A fold is every foldPeriod-th sample of each class, and at most about maxFoldSamples.
	foldPeriod, maxFoldSamples = 4, 4000
	// So many samples determine the blend's weights to within about 10%.
	minValidationSamples = 1000
)

// assignFolds takes the samples in this order. A small dataset gets several folds, so that there are
// about minValidationSamples in all. The only sample of a class is never held out.
func (d *dataset) assignFolds(order []int32) {
	period := max(foldPeriod, len(d.samples)/maxFoldSamples)
	d.foldCount = min(max(minValidationSamples*foldPeriod/len(d.samples), 1), foldPeriod)
	ranks := make([]int, len(d.classSizes))
	for _, i := range order {
		s := &d.samples[i]
		fold := (ranks[s.class] + int(s.class)) % period
		ranks[s.class]++
		if fold < d.foldCount && d.classSizes[s.class] > 1 {
			s.fold = int8(fold)
		}
	}
}

// computeLogPriors returns the logarithm of each class's total weight, relative to the largest.
func (d *dataset) computeLogPriors() []float64 {
	logPriors := d.summarizeSamples(d.samples).classWeights
	maxWeight := slices.Max(logPriors)
	for class, weight := range logPriors {
		logPriors[class] = core.Log(weight / maxWeight)
	}
	return logPriors
}

// subsample returns the data for the additive model, whose cost is proportional to samples × features ×
// outputs. Beyond maxWork or maxSamples, it keeps the validation samples and the first ones in order.
func (d *dataset) subsample(order []int32) *dataset {
	const maxWork, minSamples, minPerClass = 1 << 26, 8000, 16
	const maxSamples = 1 << 18 // their residuals take 2 MB, and are read in random order
	count := max(min(maxWork/max(len(d.features), 1)/countOutputs(len(d.classSizes)), maxSamples), minSamples)
	if len(d.samples) <= count {
		return d
	}
	subset := *d
	subset.samples, subset.classSizes = nil, make([]int, len(d.classSizes))
	isKept := make([]bool, len(d.samples))
	for rank, i := range order {
		s := d.samples[i]
		isKept[i] = rank < count || s.fold != noFold || subset.classSizes[s.class] < minPerClass
		subset.classSizes[s.class] += core.BoolToInt(isKept[i])
	}
	for i, s := range d.samples {
		if isKept[i] {
			subset.samples = append(subset.samples, s)
		}
	}
	return &subset
}

// drawPermutation returns the integers in [0, n) in random order.
func drawPermutation(n int, random *rand.Rand) []int32 {
	order := make([]int32, n)
	for i := range order {
		j := random.IntN(i + 1)
		order[i] = order[j]
		order[j] = int32(i)
	}
	return order
}

// selectStratifiedSubset takes items in order: first up to minPerClass of every class, and then up to
// count others.
func selectStratifiedSubset[E any](items []E, order []int32, getClass func(E) int32, classCount, minPerClass, count int) []E {
	var stratified, remainder []E
	counts := make([]int, classCount)
	for _, i := range order {
		class := getClass(items[i])
		counts[class]++
		if counts[class] <= minPerClass {
			stratified = append(stratified, items[i])
		} else if len(remainder) < count {
			remainder = append(remainder, items[i])
		}
	}
	return append(stratified, remainder...)
}
