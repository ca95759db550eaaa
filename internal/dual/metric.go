package dual

import (
	"math"
	"slices"

	"perceptron/internal/asm"
	"perceptron/internal/core"
	"perceptron/internal/parallel"
)

// A metric converts a binned row to a quantized row, such that the kernel's distance is the L1 distance
// between quantized rows. It has a byte for each listed feature: its bin times its weight/255.
type metric struct {
	features []int32 // ascending
	weights  []uint8
}

// stride returns the length of a quantized row in bytes, including padding.
func (m *metric) stride() int { return core.RoundUp(max(len(m.features), 1), asm.GroupBytes) }

func (m *metric) quantize(out, binned []byte) {
	weights := m.weights[:len(m.features)]
	clear(out[len(weights):m.stride()])
	out = out[:len(weights)]
	for k, feature := range m.features {
		out[k] = byte((uint32(binned[feature])*uint32(weights[k]) + maxBin/2) / maxBin)
	}
}

func (m *metric) quantizeSamples(d *dataset) []byte {
	stride := m.stride()
	quantizedRows := make([]byte, len(d.samples)*stride)
	_ = parallel.ForEachRange(len(d.samples), 4*int64(len(quantizedRows)), 0, func(_, first, end int) error { // cannot fail
		d.tracker.Advance(0)
		for i := first; i < end; i++ {
			m.quantize(quantizedRows[i*stride:], d.getBins(d.samples[i]))
		}
		return nil
	})
	d.tracker.Advance(0)
	return quantizedRows
}

const (
	// Importances use about this many samples. More would add precision that a byte cannot represent.
	importanceSamples, minImportanceSamplesPerClass = 4096, 16
	// Every feature gets baseImportance + samplingImportance/samples, because it may matter in
	// interactions or in rows that were not sampled.
	baseImportance, samplingImportance = 0.001, 2
	// binaryFactor offsets the larger distances of a binary feature: its two values differ by the full
	// range, whereas two values of a continuous one differ by a third of it on average.
	binaryFactor = 0.4
	// The search for pairs is quadratic in the feature count. It runs if no single split gains minImportance.
	maxPairFeatures, maxPairSamples, minImportance = 32, 1000, 0.05
	// A binary feature is left out if its importance is below baseImportance and one of its values is rarer than
	// 1 in sparseFlagRatio. One-hot columns of a many-valued category are mostly such noise. With fewer
	// than minPruningSamples that measurement is unreliable.
	sparseFlagRatio, minPruningSamples = 10, 200
)

// fitMetric weights each feature by the square root of its importance. order is a random permutation
// of the samples.
func fitMetric(d *dataset, order []int32) (m metric) {
	if len(d.features) == 0 {
		return m
	}
	getClass := func(s sample) int32 { return s.class }
	samples := selectStratifiedSubset(d.samples, order, getClass, len(d.classSizes), minImportanceSamplesPerClass, importanceSamples)
	d.balanceClasses(samples)
	importances, rootGain := computeImportances(d, slices.Clone(samples))
	if len(d.features) > 2 && len(d.features) <= maxPairFeatures && rootGain < minImportance {
		addInteractionGains(importances, d, samples[:min(len(samples), maxPairSamples)])
	}
	canPrune := len(samples) >= minPruningSamples && slices.Max(importances) >= minImportance
	weights := make([]float64, len(importances))
	for k, importance := range importances {
		weights[k] = math.Sqrt(baseImportance + samplingImportance/float64(len(samples)) + importance)
		if d.features[k].isBinary() {
			weights[k] *= binaryFactor
			if canPrune && importance < baseImportance && d.isSparseFlag(k, samples[:min(len(samples), maxPairSamples)]) {
				weights[k] = 0
			}
		}
	}
	maxWeight := slices.Max(weights)
	for k, weight := range weights {
		if weight > 0 {
			m.features = append(m.features, int32(k))
			m.weights = append(m.weights, uint8(math.Ceil(weight/maxWeight*maxBin)))
		}
	}
	return m
}

// balanceClasses raises the weights of an infrequent class toward a third of the largest class's total, so
// that the features which identify it count. A few samples are extreme in some feature by chance, so the
// factor is at most the square of the class's size.
func (d *dataset) balanceClasses(samples []sample) {
	const maxImbalance = 3
	classWeights := d.summarizeSamples(samples).classWeights
	maxWeight := slices.Max(classWeights)
	for i, s := range samples {
		factor := min(maxWeight/classWeights[s.class]/maxImbalance, core.Square(float64(d.classSizes[s.class])))
		samples[i].weight *= float32(max(factor, 1))
	}
}

func (d *dataset) isSparseFlag(k int, samples []sample) bool {
	setCount := 0
	for _, s := range samples {
		setCount += int(d.getBins(s)[k] >> binaryShift)
	}
	return min(setCount, len(samples)-setCount)*sparseFlagRatio < len(samples)
}
