package linear

import (
	"math"
	"math/bits"

	"perceptron/internal/asm"
	"perceptron/internal/core"
	"perceptron/internal/rows"
)

// A float32Block is a block of approximate float32 scores, which decide almost every row in at most
// half the time of the reference scores. If ties or extreme values leave too many rows undecided,
// callers fall back to a block of reference scores.
type float32Block struct {
	asm.Float32Block
	// The block holds samples[first:end]. Each mask has one bit per sample.
	first, end                        int
	aboveMask, belowMask, decidedMask uint32
	// budget increases by 1 per row, and decreases by fallbackCost per undecided row.
	budget int
}

const (
	// An undecided row is rescored alone, which costs about the time saved on this many rows.
	fallbackCost = 16
	// The budget allows 64 consecutive undecided rows, such as the initial zero weights cause.
	maxBudget = 64 * fallbackCost
)

// shouldUseFloat32Weights reports whether rowCount dense rows amortize converting the weights.
func shouldUseFloat32Weights(rowCount, classCount, columnCount int) bool {
	const minRows, minWeights = 64, 100 // the measured break-even point
	return rowCount >= minRows && classCount*columnCount >= minWeights && asm.CanUseFloat32Weights(classCount, columnCount)
}

func (b *float32Block) reset(weights *asm.Float32Weights) {
	b.Reset(weights)
	b.first, b.end = 0, 0
	b.budget = maxBudget
}

func (b *float32Block) isFaster() bool { return b.budget > 0 }

// rescore implements blockScanner.rescore.
func (b *float32Block) rescore(weights *asm.Float32Weights, units []core.Unit, updatedClasses [2]int, index int, threshold float64) {
	trueClass, competitor := updatedClasses[0], updatedClasses[1]
	hasBoundGrown := weights.Refresh(trueClass, &units[trueClass])
	if weights.Refresh(competitor, &units[competitor]) || hasBoundGrown {
		b.end = index
	} else if index < b.end {
		b.Rescore(weights, trueClass, competitor)
		b.aboveMask, b.belowMask, b.decidedMask = b.Rank(weights, threshold)
	}
}

func (b *float32Block) load(weights *asm.Float32Weights, x *rows.View, samples []core.Sample, index int, threshold float64) {
	var buffer [2 * asm.MaxFloat32BlockRows]core.Sample
	blockRows, stride := asm.Float32BlockRows(), x.Stride
	current := getPaddedSamples(buffer[:], samples, index)
	for i, next := range current[blockRows:][:blockRows] {
		b.Offsets[i], b.Offsets[asm.MaxFloat32BlockRows+i] = int(current[i].Row)*stride, int(next.Row)*stride
		b.TrueClasses[i] = current[i].Class
	}
	b.Score(weights, x.Values)
	b.aboveMask, b.belowMask, b.decidedMask = b.Rank(weights, threshold)
	b.first, b.end = index, min(index+blockRows, len(samples))
	b.budget = min(b.budget+blockRows, maxBudget)
}

// scan is block.scan with approximate scores.
func (b *float32Block) scan(weights *asm.Float32Weights, x *rows.View, units []core.Unit, samples []core.Sample, index int, threshold float64) (stopIndex, competitor int, margin float64) {
	for {
		if index == b.end {
			b.load(weights, x, samples, index, threshold)
		}
		index += bits.TrailingZeros32(^b.aboveMask >> (index - b.first))
		if index < b.end {
			break
		}
		index = b.end
		if index == len(samples) {
			return index - 1, core.NoClass, math.Inf(1)
		}
	}
	if i := index - b.first; b.belowMask&b.decidedMask>>i&1 == 1 {
		competitor, margin = int(b.Competitors[i]), math.Inf(-1)
	} else {
		b.budget -= fallbackCost
		competitor, margin = findCompetitor(x, samples[index], units, threshold)
	}
	return index, competitor, margin
}

// predictRows sets predictions to the predicted classes of the rows that start at row first.
func (b *float32Block) predictRows(predictions []int32, weights *asm.Float32Weights, x *rows.View, units []core.Unit, first int) {
	blockRows := asm.Float32BlockRows()
	for i := range blockRows {
		b.TrueClasses[i] = core.NoClass
	}
	for index := 0; index < len(predictions); index += blockRows {
		b.Score(weights, setSequentialOffsets(b.Offsets[:blockRows], b.Offsets[asm.MaxFloat32BlockRows:], x, first+index))
		_, _, decidedMask := b.Rank(weights, 0)
		count := copy(predictions[index:], b.Competitors[:blockRows])
		for undecided := ^decidedMask & (1<<count - 1); undecided != 0; undecided &= undecided - 1 {
			i := index + bits.TrailingZeros32(undecided)
			predictions[i] = int32(PredictClass(x.Dense(first+i), units))
			b.budget -= fallbackCost
		}
		b.budget = min(b.budget+blockRows, maxBudget)
	}
}
