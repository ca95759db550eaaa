package dual

import (
	"bytes"
	"math"
	"slices"

	"perceptron/internal/core"
	"perceptron/internal/parallel"
)

// A cellIndex lists the samples in each occupied cell of a feature.
type cellIndex struct {
	shift uint8 // a bin's cell is bin >> shift
	prior variances

	// These are by occupied cell, in ascending order.
	cells     []uint8
	positions []float64 // the standardized cell: the input of the linear term
	gaps      []float64 // the distance from the previous occupied cell, as a fraction of all bins

	// The list of the most frequent cell, cells[mode], is empty: its sums follow from the totals. A
	// one-hot column then costs only its ones.
	mode          int
	offsets       []int32
	sampleIndices []int32
}

func (x *cellIndex) getSamples(c int) []int32 { return x.sampleIndices[x.offsets[c]:x.offsets[c+1]] }

// selectShift returns the shift of the features that are not binary. A table has at most maxEntries
// entries and one for every minSamplesPerEntry samples, but always at least 16 cells.
func selectShift(sampleCount, outputCount int) (shift uint8) {
	const maxEntries, minSamplesPerEntry, maxShift = 512, 4, 4
	for shift < maxShift && outputCount*(binCount>>shift) > min(maxEntries, sampleCount/minSamplesPerEntry) {
		shift++
	}
	return shift
}

func newCellIndexes(d *dataset) []cellIndex {
	shift := selectShift(len(d.samples), countOutputs(len(d.classSizes)))
	indexes := make([]cellIndex, len(d.features))
	// A task transposes a group of features, so that it reads each row's cache line once.
	const groupSize = 16
	var buffers [parallel.MaxWorkers][]uint8
	sampleCount := len(d.samples)
	parallel.ForEachTask((len(indexes)+groupSize-1)/groupSize, 8*int64(sampleCount)*int64(len(indexes)), func(worker, task int) {
		first := task * groupSize
		group := indexes[first:min(first+groupSize, len(indexes))]
		transposed := core.Resize(buffers[worker], len(group)*sampleCount)
		buffers[worker] = transposed
		for i, s := range d.samples {
			d.tracker.Advance(0)
			for k, bin := range d.getBins(s)[first:][:len(group)] {
				transposed[k*sampleCount+i] = bin
			}
		}
		for k := range group {
			d.tracker.Advance(0)
			x, isBinary := &group[k], d.features[first+k].isBinary()
			x.shift = shift
			if isBinary {
				x.shift = binaryShift
			}
			x.prior = getPriorVariances(len(indexes), isBinary)
			x.sortSamples(transposed[k*sampleCount:][:sampleCount])
		}
	})
	d.tracker.Advance(0)
	return indexes
}

// sortSamples is a counting sort of the samples by the cells of their bins.
func (x *cellIndex) sortSamples(bins []uint8) {
	var counts, nextOffsets [binCount]int32
	shift := x.shift & 7
	if shift == binaryShift { // consecutive increments of one counter would wait for each other
		counts[0] = int32(bytes.Count(bins, []byte{0}))
		counts[1] = int32(len(bins)) - counts[0]
	} else {
		for _, bin := range bins {
			counts[bin>>shift]++
		}
	}
	modeCell := uint8(slices.Index(counts[:], slices.Max(counts[:])))
	x.offsets = make([]int32, 1, 1+binCount>>x.shift)
	x.cells = make([]uint8, 0, binCount>>x.shift)
	for cell, count := range counts[:binCount>>x.shift] {
		if count == 0 {
			continue
		}
		if uint8(cell) == modeCell {
			x.mode, count = len(x.cells), 0
		}
		nextOffsets[cell] = x.offsets[len(x.cells)]
		x.cells = append(x.cells, uint8(cell))
		x.offsets = append(x.offsets, nextOffsets[cell]+count)
	}
	x.sampleIndices = make([]int32, x.offsets[len(x.cells)])
	for i, bin := range bins {
		cell := bin >> shift
		if cell != modeCell {
			x.sampleIndices[nextOffsets[cell]] = int32(i)
			nextOffsets[cell]++
		}
	}
	x.computePositions(&counts, len(bins))
}

// computePositions sets positions and gaps, given the number of samples in each cell.
func (x *cellIndex) computePositions(counts *[binCount]int32, sampleCount int) {
	// A column that is nearly always one value would otherwise have huge positions for the others.
	const minDeviationBins = 40
	var mean, variance float64
	for _, cell := range x.cells {
		mean += float64(counts[cell]) * float64(cell) / float64(sampleCount)
	}
	for _, cell := range x.cells {
		variance += float64(counts[cell]) * core.Square(float64(cell)-mean) / float64(sampleCount)
	}
	deviation := max(math.Sqrt(variance), minDeviationBins/float64(int(1)<<x.shift))
	if x.shift == binaryShift {
		deviation = 1
	}
	x.positions, x.gaps = make([]float64, len(x.cells)), make([]float64, len(x.cells))
	for c, cell := range x.cells {
		x.positions[c] = (float64(cell) - mean) / deviation
		x.gaps[c] = float64(int(cell-x.cells[max(c-1, 0)])<<x.shift) / binCount
	}
}
