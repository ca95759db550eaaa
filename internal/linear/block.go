package linear

import (
	"math"
	"math/bits"

	"perceptron/internal/asm"
	"perceptron/internal/core"
	"perceptron/internal/rows"
)

const (
	lanes = asm.Lanes
	// With fewer rows than this, most lanes of a block would be unused.
	minBlockRows = lanes / 2
)

// A block holds the reference scores of asm.Lanes dense rows for every class. After an update, only
// the two updated classes are rescored.
type block struct {
	scores  [][lanes]float64 // indexed by class
	offsets asm.BlockOffsets
	ranks   asm.BlockRanks
	// The block holds samples[first:end]. Bit i of aboveMask is set if margin i is above the
	// threshold.
	first, end int
	aboveMask  uint
}

// score computes the scores of the consecutive rows that start at row first.
func (b *block) score(x *rows.View, units []core.Unit, first int) {
	asm.ScoreBlock(b.scores, setSequentialOffsets(b.offsets[:lanes], b.offsets[lanes:], x, first), &b.offsets, units)
}

// setSequentialOffsets sets current and next to the row offsets of a block and of its successor, and
// returns the values of x from row first, to which the offsets refer. The offsets change only for the
// last block, which is padded with the last row of x.
func setSequentialOffsets(current, next []int, x *rows.View, first int) []float64 {
	if last := min(len(current), x.RowCount-first) - 1; current[len(current)-1] != last*x.Stride || last < len(current)-1 {
		for i := range current {
			current[i], next[i] = min(i, last)*x.Stride, (len(current)+i)*x.Stride
		}
	}
	return x.Values[first*x.Stride:]
}

// getPaddedSamples returns at least len(buffer) samples, starting at index. If fewer remain, it copies
// them into buffer and pads that with the last sample.
func getPaddedSamples(buffer, samples []core.Sample, index int) []core.Sample {
	if len(samples)-index >= len(buffer) {
		return samples[index:]
	}
	for i := range buffer {
		buffer[i] = samples[min(index+i, len(samples)-1)]
	}
	return buffer
}

// load scores and ranks the block that starts at samples[index].
func (b *block) load(x *rows.View, units []core.Unit, samples []core.Sample, index int, threshold float64) {
	var buffer [2 * lanes]core.Sample
	next, stride := (*[2 * lanes]core.Sample)(getPaddedSamples(buffer[:], samples, index)), x.Stride
	for i := range lanes {
		b.offsets[i], b.offsets[lanes+i] = int(next[i].Row)*stride, int(next[lanes+i].Row)*stride
		b.ranks.TrueClasses[i] = int(next[i].Class)
	}
	asm.ScoreBlock(b.scores, x.Values, &b.offsets, units)
	b.aboveMask = asm.RankBlock(&b.ranks, b.scores, threshold)
	b.first, b.end = index, min(index+lanes, len(samples))
}

// rescore implements blockScanner.rescore.
func (b *block) rescore(x *rows.View, units []core.Unit, updatedClasses [2]int, index int, threshold float64) {
	if index < b.end {
		asm.RescoreBlock(b.scores, x.Values, &b.offsets, units, updatedClasses[0], updatedClasses[1])
		b.aboveMask = asm.RankBlock(&b.ranks, b.scores, threshold)
	}
}

// scan returns the first sample, starting at index, whose margin is not above threshold, or else the
// last sample.
func (b *block) scan(x *rows.View, units []core.Unit, samples []core.Sample, index int, threshold float64) (stopIndex, competitor int, margin float64) {
	for ; index < len(samples); index = b.end {
		if index >= b.end {
			b.load(x, units, samples, index, threshold)
		}
		index += bits.TrailingZeros(^b.aboveMask >> ((index - b.first) & (lanes - 1)))
		if index < b.end {
			i := (index - b.first) & (lanes - 1)
			return index, b.ranks.Competitors[i], b.ranks.Margins[i]
		}
	}
	return len(samples) - 1, core.NoClass, math.Inf(1)
}
