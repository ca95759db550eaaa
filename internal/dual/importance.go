package dual

import (
	"math"
	"slices"

	"perceptron/internal/core"
)

// An importanceTree measures feature importance as the decrease in Gini impurity in one decision tree.
// Unlike a feature's gain on its own, that finds features which matter only given others, and divides
// the importance of a signal among its copies.
type importanceTree struct {
	data        *dataset
	importances []float64 // by feature, as a sum of weights
	rootGain    float64

	// These are buffers for one node.
	histogram   []float32 // by feature, then by coarse bin, and then by class
	splits      []split   // by feature
	leftWeights []float64 // by class
}

// A split sends the coarse bins up to lastLeftBin to the left child.
type split struct {
	gain        float64
	lastLeftBin uint8
}

const (
	coarseShift, coarseBinCount = 4, binCount >> coarseShift
	// At this depth, a node of the 4,096 samples has about 64.
	maxImportanceDepth, minNodeSamples = 6, 16
	// By chance, one split gains about the impurity of one sample, and the best of a feature's splits this
	// many times that.
	bestSplitChance = 3
)

// computeImportances returns each feature's share of the samples' impurity that it removes, and that
// of the best single split. It reorders the samples.
func computeImportances(d *dataset, samples []sample) (importances []float64, rootGain float64) {
	t := importanceTree{data: d, importances: make([]float64, len(d.features))}
	t.histogram = make([]float32, len(d.features)*coarseBinCount*len(d.classSizes))
	t.splits = make([]split, len(d.features))
	t.leftWeights = make([]float64, len(d.classSizes))
	t.growNode(samples, 0)
	impurity := d.summarizeSamples(samples).impurity
	for k := range t.importances {
		t.importances[k] /= impurity
	}
	return t.importances, t.rootGain / impurity
}

func (t *importanceTree) growNode(samples []sample, depth int) {
	if depth == maxImportanceDepth || len(samples) < minNodeSamples {
		return
	}
	node := t.data.summarizeSamples(samples)
	if node.impurity < 1e-6*node.weight {
		return
	}
	t.fillHistogram(samples)
	best := 0
	for k := range t.splits {
		t.splits[k] = t.findBestSplit(k, &node)
		if t.splits[k].gain > t.splits[best].gain {
			best = k
		}
	}
	chosen := t.splits[best]
	if chosen.gain == 0 {
		return
	}
	if depth == 0 {
		t.rootGain = chosen.gain
	}
	// Features share the best gain in proportion to the square of their own. Dividing by the total share would
	// treat those with similar gains as copies, and not dividing as independent. Its 3/4 power is in between.
	getShare := func(s split) float64 { return core.Square(s.gain / chosen.gain) }
	var totalShare float64
	for _, s := range t.splits {
		totalShare += getShare(s)
	}
	divisor := math.Sqrt(totalShare * math.Sqrt(totalShare))
	for k, s := range t.splits {
		t.importances[k] += chosen.gain * getShare(s) / divisor
	}
	leftCount := 0
	for i, s := range samples {
		if t.data.getBins(s)[best]>>coarseShift <= chosen.lastLeftBin {
			samples[i], samples[leftCount] = samples[leftCount], s
			leftCount++
		}
	}
	t.growNode(samples[:leftCount], depth+1)
	t.growNode(samples[leftCount:], depth+1)
}

func (t *importanceTree) fillHistogram(samples []sample) {
	clear(t.histogram)
	classCount := len(t.leftWeights)
	for _, s := range samples {
		t.data.tracker.Advance(0)
		histogram := t.histogram[s.class:]
		for k, bin := range t.data.getBins(s) {
			histogram[(k*coarseBinCount+int(bin>>coarseShift))*classCount] += s.weight
		}
	}
}

// findBestSplit returns the best split of feature k, with its gain beyond chance.
func (t *importanceTree) findBestSplit(k int, node *sampleSummary) (best split) {
	t.data.tracker.Advance(0)
	splitCount, chance := coarseBinCount-1, bestSplitChance*node.chanceGain
	if t.data.features[k].isBinary() {
		splitCount, chance = 1, node.chanceGain
	}
	clear(t.leftWeights)
	classCount, leftWeight := len(t.leftWeights), 0.0
	for bin := range splitCount {
		var binWeight, leftSquares, rightSquares float64
		for class, weight := range t.histogram[(k*coarseBinCount+bin)*classCount:][:classCount] {
			binWeight += float64(weight)
			t.leftWeights[class] += float64(weight)
			leftSquares += core.Square(t.leftWeights[class])
			rightSquares += core.Square(node.classWeights[class] - t.leftWeights[class])
		}
		leftWeight += binWeight
		const minFraction = 1e-4 // exceeds the rounding error of the histogram
		if binWeight == 0 || node.weight-leftWeight < minFraction*node.weight {
			continue
		}
		gain := leftSquares/leftWeight + rightSquares/(node.weight-leftWeight) - node.purity - chance
		if gain > best.gain {
			best = split{gain, uint8(bin)}
		}
	}
	return best
}

// A sampleSummary describes the classes of some samples.
type sampleSummary struct {
	classWeights []float64
	// The total weight is the sum of the purity and the Gini impurity.
	weight, purity, impurity float64
	chanceGain               float64 // the mean decrease in impurity of a split that is independent of the class
}

func (d *dataset) summarizeSamples(samples []sample) sampleSummary {
	summary := sampleSummary{classWeights: make([]float64, len(d.classSizes))}
	var sumOfSquares float64
	for _, s := range samples {
		summary.classWeights[s.class] += float64(s.weight)
		summary.weight += float64(s.weight)
		sumOfSquares += core.Square(float64(s.weight))
	}
	summary.purity = computePurity(summary.classWeights)
	summary.impurity = max(summary.weight-summary.purity, summary.weight*0x1p-40, math.SmallestNonzeroFloat64) // a divisor
	summary.chanceGain = summary.impurity / summary.weight * sumOfSquares / summary.weight
	return summary
}

// computePurity returns Σw²/Σw, where weights has the total weight of each class in a subset.
func computePurity(weights []float64) float64 {
	var sum, sumOfSquares float64
	for _, w := range weights {
		sum += w
		sumOfSquares += core.Square(w)
	}
	if sum <= 0 {
		return 0
	}
	return sumOfSquares / sum
}

// addInteractionGains adds to each importance the feature's largest interaction gain: the gain of a grid
// over a pair of features, minus the gains of both alone. It finds patterns such as a checkerboard, in
// which no single split has a gain.
func addInteractionGains(importances []float64, d *dataset, samples []sample) {
	const gridSide = 6 // aligns with patterns of 2, 3 and 6 intervals per feature, and detects those of 4
	summary, classCount := d.summarizeSamples(samples), len(d.classSizes)
	histogram := make([]float64, gridSide*gridSide*classCount)
	computeGridGain := func(a, b int) float64 {
		d.tracker.Advance(0)
		clear(histogram)
		for _, s := range samples {
			bins := d.getBins(s)
			square := int(bins[a])*gridSide/binCount*gridSide + int(bins[b])*gridSide/binCount
			histogram[square*classCount+int(s.class)] += float64(s.weight)
		}
		var purity, occupiedCount float64
		for square := range slices.Chunk(histogram, classCount) {
			if p := computePurity(square); p > 0 {
				purity += p
				occupiedCount++
			}
		}
		chance := occupiedCount + float64(3*math.Sqrt(2*occupiedCount)) // the mean of a χ² plus three standard deviations
		return max(purity-summary.purity-float64(chance*summary.chanceGain), 0) / summary.impurity
	}
	marginalGains, interactionGains := make([]float64, len(importances)), make([]float64, len(importances))
	for a := range importances {
		marginalGains[a] = computeGridGain(a, a)
		for b := range a {
			interaction := computeGridGain(a, b) - marginalGains[a] - marginalGains[b]
			interactionGains[a] = max(interactionGains[a], interaction)
			interactionGains[b] = max(interactionGains[b], interaction)
		}
	}
	if slices.Max(interactionGains) > slices.Max(importances) {
		clear(importances) // the tree missed the pattern, so its splits fitted noise
	}
	for a := range importances {
		importances[a] = max(importances[a], marginalGains[a]) + interactionGains[a]
	}
}
