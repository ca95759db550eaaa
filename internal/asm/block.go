package asm

import "perceptron/internal/core"

// A block is a group of dense rows that are scored together, one row per vector lane, so that each
// weight is loaded once for all of them. Its scores are stored in class-major order.

// Lanes is the number of rows in a block.
const Lanes = 8

// BlockOffsets holds the offsets in x of a block's rows, followed by those of the next block's
// rows, which are only prefetched.
type BlockOffsets = [2 * Lanes]int

// Above these limits one call of assembly would run too long, so the scalar fallbacks are used.
const (
	maxBlockColumns = core.MaxCallValues / 2
	maxBlockClasses = core.MaxCallValues / 2
)

// ScoreBlock scores a block for two or more units of equal length. Every row must be within x.
func ScoreBlock(out [][Lanes]float64, x []float64, offsets *BlockOffsets, units []core.Unit) {
	out = out[:len(units)]
	columnCount, half := len(units[0].Weights), len(units)/2
	neon := useNEONFor(columnCount) && len(units) >= 4
	minUnits := 2 // per call of assembly
	if neon {
		minUnits = 4
	}
	switch {
	case !useAVX2() && !neon || columnCount > maxBlockColumns:
		scoreBlockGo(out, x, offsets, units)
	case half >= minUnits && int64(len(units))*int64(columnCount+8) > core.MaxCallValues:
		ScoreBlock(out, x, offsets, units[:half])
		ScoreBlock(out[half:], x, offsets, units[half:])
	case neon:
		scoreBlockWithNEON(out, x, offsets, units)
	case useAVX512():
		scoreBlockAVX512(&out[0][0], &x[0], offsets, units, columnCount)
	default:
		scoreBlockAVX2(&out[0][0], &x[0], offsets, units, columnCount)
	}
}

func scoreBlockGo(out [][Lanes]float64, x []float64, offsets *BlockOffsets, units []core.Unit) {
	for k := range units {
		scores, bias := &out[k], units[k].Bias
		for i := 0; i < Lanes; i += 4 {
			a, b, c, d := Dot4(units[k].Weights, x[offsets[i]:], x[offsets[i+1]:], x[offsets[i+2]:], x[offsets[i+3]:])
			scores[i], scores[i+1], scores[i+2], scores[i+3] = a+bias, b+bias, c+bias, d+bias
		}
	}
}

// CanRescore reports whether RescoreBlock supports rows of columnCount columns.
func CanRescore(columnCount int) bool { return useAVX2() && columnCount <= maxBlockColumns }

// RescoreBlock is ScoreBlock for only units[first] and units[second]. It has no scalar fallback,
// because rescoring a block after each update is faster than scoring single rows only with SIMD.
func RescoreBlock(out [][Lanes]float64, x []float64, offsets *BlockOffsets, units []core.Unit, first, second int) {
	a, b := &units[first], &units[second]
	if useAVX512() {
		rescoreBlockAVX512(&out[first][0], &out[second][0], &x[0], offsets, a, b, len(a.Weights))
	} else {
		rescoreBlockAVX2(&out[first][0], &out[second][0], &x[0], offsets, a, b, len(a.Weights))
	}
}

// BlockRanks holds each row's competitor and margin, as defined by [CompetitorSearch]. If any score
// of a row is not finite, its margin is NaN and its competitor is NoClass.
type BlockRanks struct {
	TrueClasses, Competitors [Lanes]int
	Margins                  [Lanes]float64
}

// RankBlock sets ranks.Competitors and ranks.Margins, given ranks.TrueClasses. It returns a bit
// mask of the rows with margin > threshold.
func RankBlock(ranks *BlockRanks, scores [][Lanes]float64, threshold float64) (above uint) {
	switch {
	case !useAVX2() || len(scores) > maxBlockClasses:
		return rankBlockGo(ranks, scores, threshold)
	case useAVX512():
		return rankBlockAVX512(&ranks.TrueClasses, &ranks.Competitors, &ranks.Margins, &scores[0][0], len(scores), threshold)
	}
	return rankBlockAVX2(&ranks.TrueClasses, &ranks.Competitors, &ranks.Margins, &scores[0][0], len(scores), threshold)
}

func rankBlockGo(ranks *BlockRanks, scores [][Lanes]float64, threshold float64) (above uint) {
	for i, trueClass := range &ranks.TrueClasses {
		search := NewCompetitorSearch(trueClass)
		for class := range scores {
			search.Add(class, scores[class][i])
		}
		ranks.Competitors[i], ranks.Margins[i] = search.Result()
		above |= uint(core.BoolToInt(ranks.Margins[i] > threshold)) << i
	}
	return above
}

// TransposeBlock writes a block's scores to out in row-major order, for as many rows as out holds.
func TransposeBlock(out []float64, scores [][Lanes]float64) {
	stride := len(scores)
	for class := range scores {
		if src := &scores[class]; len(out) >= Lanes*stride {
			out[class], out[class+stride], out[class+2*stride], out[class+3*stride] = src[0], src[1], src[2], src[3]
			out[class+4*stride], out[class+5*stride], out[class+6*stride], out[class+7*stride] = src[4], src[5], src[6], src[7]
		} else {
			for i := 0; i*stride < len(out); i++ {
				out[i*stride+class] = src[i]
			}
		}
	}
}
