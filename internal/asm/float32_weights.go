package asm

import (
	"math"

	"perceptron/internal/core"
)

// Float32Weights is a float32 copy of multiclass weights, which halves the vector count and allows
// fused multiply-adds. It gives approximate scores with an error bound. It is faster only with
// SIMD, and has no scalar fallback.
type Float32Weights struct {
	classCount, columnCount int
	stride                  int       // columnCount, zero-padded to a multiple of 4
	chunkLen                int       // columns per partial sum
	values                  []float32 // class-major
	biases                  []float32
	// relativeError bounds the error of the difference of two scores, as a fraction of a row's
	// absSums. It covers the rounding in a chunk, in adding the chunks, and in a few more steps.
	relativeError float32
	// bounds[j] >= |weight j| and biasBound >= |bias| for every class. A bound is either in
	// [minBound, 2·maxBound] or not finite, so that underflow cannot exceed the error bound.
	bounds    []float32
	biasBound float32
}

const (
	minBound, maxBound = 0x1p-60, 0x1p60
	// A score is summed in chunks of columns (blocked summation), which reduces its rounding error.
	maxChunkColumns = 128
	// MaxFloat32BlockRows is the maximum of Float32BlockRows over all paths.
	MaxFloat32BlockRows = 16
)

// CanUseFloat32Weights reports whether Float32Weights supports these dimensions on the active path.
func CanUseFloat32Weights(classCount, columnCount int) bool {
	// These limit the duration of a call of assembly; see core.MaxCallValues.
	const maxColumns, maxClasses = 1 << 14, 1 << 12
	return useAVX2() && columnCount >= 8 && columnCount <= maxColumns && classCount >= 2 && classCount <= maxClasses
}

// Float32BlockRows returns the number of rows in a Float32Block.
func Float32BlockRows() int { return 2 * vectorLaneCount() }

// Load converts the units to float32, reusing w's buffers.
func (w *Float32Weights) Load(units []core.Unit) {
	w.classCount, w.columnCount = len(units), len(units[0].Weights)
	w.stride = core.RoundUp(w.columnCount, 4)
	w.chunkLen = core.RoundUp(w.stride/(1+(w.stride-1)/maxChunkColumns), 8)
	w.relativeError = float32(w.chunkLen+w.stride/w.chunkLen+8) * 0x1.04p-23
	w.values = core.Resize(w.values, w.classCount*w.stride)
	w.bounds = core.Resize(w.bounds, w.stride)
	w.biases = core.Resize(w.biases, w.classCount)
	w.biasBound = minBound
	for j := range w.bounds {
		w.bounds[j] = minBound
	}
	for class := range units {
		clear(w.values[class*w.stride:][w.columnCount:w.stride])
		w.Refresh(class, &units[class])
	}
}

// Refresh converts one unit again. If a bound grew, every block must be scored again.
func (w *Float32Weights) Refresh(class int, unit *core.Unit) (boundsGrew bool) {
	dst := w.values[class*w.stride:][:w.stride]
	boundsGrew = refreshFloat32WeightsAVX2(&dst[0], &w.bounds[0], &unit.Weights[:w.columnCount][0], w.columnCount) != 0
	w.biases[class] = float32(unit.Bias)
	if absBias, bound := math.Abs(unit.Bias), &w.biasBound; !(absBias <= float64(*bound)) {
		*bound, boundsGrew = float32(2*absBias), true
		if !(absBias < maxBound) {
			*bound = float32(math.Inf(1))
		}
	}
	return boundsGrew
}

// A Float32Block is a group of dense rows in float32, one row per vector lane.
type Float32Block struct {
	// Offsets holds the offsets in x of the rows and, from index MaxFloat32BlockRows, those of the
	// next block's rows, which are only prefetched.
	Offsets                  [2 * MaxFloat32BlockRows]int
	TrueClasses, Competitors [MaxFloat32BlockRows]int32

	absSums [MaxFloat32BlockRows]float32 // Σ bounds[j]·|x[j]|
	columns []float32                    // one vector per column, padded to Float32Weights.stride
	scores  []float32                    // one vector per class
}

// Reset sizes b's buffers for w.
func (b *Float32Block) Reset(w *Float32Weights) {
	rowCount := Float32BlockRows()
	b.columns, b.scores = core.Resize(b.columns, w.stride*rowCount), core.Resize(b.scores, w.classCount*rowCount)
	clear(b.columns[w.columnCount*rowCount:])
}

// Score loads the rows, which must be within x, and scores them for every class. It processes one
// chunk of columns at a time, so that each chunk is scored while it is in the L1 cache.
func (b *Float32Block) Score(w *Float32Weights, x []float64) {
	rowCount := Float32BlockRows()
	_ = b.columns[w.stride*rowCount-1]
	for i := range b.absSums {
		b.absSums[i] = w.biasBound
	}
	for j := 0; j < w.stride; j += w.chunkLen {
		// A last chunk of fewer than 4 columns overlaps the previous one.
		lo, hi := min(j, w.columnCount-4), min(j+w.chunkLen, w.columnCount)
		// Prefetch the next chunk or, after the last one, the first chunk of the next block.
		prefetchColumn, prefetchOffsets := hi, b.Offsets[:]
		if hi == w.columnCount {
			prefetchColumn, prefetchOffsets = 0, b.Offsets[MaxFloat32BlockRows:]
		}
		for first := 0; first < rowCount; first += 8 {
			loadFloat32BlockAVX2(&b.columns[lo*rowCount+first], rowCount, &b.absSums[first], &x[lo],
				&b.Offsets[first], &w.bounds[lo], hi-lo, prefetchColumn-lo, &prefetchOffsets[first])
		}
		b.scoreChunk(w, j, 0, w.classCount, 1)
	}
}

// Rescore scores the loaded rows again for the classes first and second.
func (b *Float32Block) Rescore(w *Float32Weights, first, second int) {
	for j := 0; j < w.stride; j += w.chunkLen {
		b.scoreChunk(w, j, first, 2, second-first)
	}
}

func (b *Float32Block) scoreChunk(w *Float32Weights, j, first, count, step int) {
	rowCount := Float32BlockRows()
	out := &b.scores[:w.classCount*rowCount][first*rowCount]
	columns := &b.columns[j*rowCount]
	chunkWeights := &w.values[first*w.stride+j]
	var biases *float32 // nil adds to the partial sums of the earlier chunks
	if j == 0 {
		biases = &w.biases[first]
	}
	if chunkLen := min(w.chunkLen, w.stride-j); useAVX512() {
		scoreFloat32BlockAVX512(out, columns, chunkLen, chunkWeights, w.stride, biases, count, step)
	} else {
		scoreFloat32BlockAVX2(out, columns, chunkLen, chunkWeights, w.stride, biases, count, step)
	}
}

// Rank sets Competitors, given TrueClasses. It returns three bit masks: the rows whose margin is
// certainly above threshold, those whose margin is certainly below it, and those whose competitor
// is certain.
func (b *Float32Block) Rank(w *Float32Weights, threshold float64) (above, below, decided uint32) {
	high, low := float32(threshold*(1+0x1p-20)), float32(threshold*(1-0x1p-20))
	if threshold > maxBound {
		low = maxBound
	}
	var masks uint64
	if useAVX512() {
		masks = rankFloat32BlockAVX512(&b.TrueClasses[0], &b.Competitors[0], &b.scores[0], w.classCount, &b.absSums[0], w.relativeError, high, low)
	} else {
		masks = rankFloat32BlockAVX2(&b.TrueClasses[0], &b.Competitors[0], &b.scores[0], w.classCount, &b.absSums[0], w.relativeError, high, low)
	}
	return uint32(uint16(masks)), uint32(uint16(masks >> 16)), uint32(masks >> 32)
}
