package asm

import (
	"math"

	"perceptron/internal/core"
)

// The arm64 assembly contains only inner loops. This file has their outer loops and remainders.

// minNEONColumns is the column count from which a NEON loop amortizes its call overhead.
const minNEONColumns = 8

func useNEON() bool { return assemblyArch == "arm64" && activePath.neon }

func useNEONFor(columnCount int) bool {
	return useNEON() && columnCount >= minNEONColumns && columnCount <= core.MaxCallValues/4
}

// fusedErrorBound bounds the difference between a fused sum of d products and a bias, and the
// reference sum. It uses the Cauchy-Schwarz inequality, Σ|w·x| <= ‖w‖·‖x‖; the term 2⁻¹⁰⁰⁰
// compensates for underflow. The factor 4 makes it infinite if the reference sum could overflow.
func fusedErrorBound(d int, xSquares, wSquares, bias float64) float64 {
	absSumBound := float64(math.Sqrt(xSquares+0x1p-1000)*math.Sqrt(wSquares+0x1p-1000)) + math.Abs(bias)
	return float64(4*absSumBound) * (float64(d+16) * 0x1p-53)
}

func approximateScoreWithNEON(w, x []float64, bias float64) (score, errorBound float64) {
	vectorEnd := len(w) &^ 7
	sum, xSquares, wSquares := approximateScoreNEON(&w[0], &x[0], vectorEnd)
	for j := vectorEnd; j < len(w); j++ {
		sum, xSquares, wSquares = sum+w[j]*x[j], xSquares+x[j]*x[j], wSquares+w[j]*w[j]
	}
	return sum + bias, fusedErrorBound(len(w), xSquares, wSquares, bias)
}

// approximateCompetitorWithNEON implements ApproximateCompetitor in groups of 4 units. The last
// group is padded with the last unit.
func approximateCompetitorWithNEON(units []core.Unit, x []float64, trueClass int) (competitor int, trueScore, competitorScore, errorBound float64) {
	var wSquares, absBiasSum float64
	best, secondBest, vectorEnd := math.Inf(-1), math.Inf(-1), len(x)&^3
	for first := 0; first < len(units); first += 4 {
		group := units[first:min(first+4, len(units))]
		var sums [4]float64
		wSquares += approximateDot4(&sums, group, x[:vectorEnd])
		for k := range group {
			score := sums[k] + group[k].Bias
			for j, w := range group[k].Weights[vectorEnd:] {
				score, wSquares = score+w*x[vectorEnd+j], wSquares+w*w
			}
			absBiasSum += math.Abs(group[k].Bias)
			switch {
			case first+k == trueClass:
				trueScore = score
			case score > best:
				competitor, best, secondBest = first+k, score, best
			case score > secondBest:
				secondBest = score
			}
		}
	}
	_, xSquares, _ := approximateScoreNEON(&x[0], &x[0], len(x)&^7)
	xSquares += Dot(x[len(x)&^7:], x[len(x)&^7:])
	errorBound = 2 * fusedErrorBound(len(x), xSquares, wSquares, absBiasSum)
	if !(best-secondBest > errorBound) {
		competitor = core.NoClass
	}
	return competitor, trueScore, best, errorBound
}

// approximateDot4 is not inlined because its call is the only preemption point in the caller's
// loop.
//
//go:noinline
func approximateDot4(sums *[4]float64, group []core.Unit, x []float64) (wSquares float64) {
	weightsPointer := func(k int) *float64 { return &group[min(k, len(group)-1)].Weights[:len(x)][0] }
	return approximateDot4NEON(sums, weightsPointer(0), weightsPointer(1), weightsPointer(2), weightsPointer(3), &x[0], len(x))
}

// scoreBlockWithNEON implements ScoreBlock for len(units) >= 4. The last group of 4 units may
// overlap the previous one.
func scoreBlockWithNEON(out [][Lanes]float64, x []float64, offsets *BlockOffsets, units []core.Unit) {
	for k := 0; k < len(units); k += 4 {
		first := min(k, len(units)-4)
		scoreBlock4NEON(&out[first], &x[0], offsets, &units[first], len(units[0].Weights))
	}
}

// scoreSignsWithNEON implements ScoreSigns for len(out) >= 4, by passing rows to approximateDot4 as
// units. Reference sums would need a transposition, which cancels most of the SIMD speedup.
func scoreSignsWithNEON(out, x []float64, stride int, w []float64, bias float64) {
	vectorEnd, wSquares := len(w)&^3, Dot(w, w)
	for i := 0; i < len(out); i += 4 {
		first := min(i, len(out)-4)
		var group [4]core.Unit
		for r := range group {
			group[r].Weights = x[(first+r)*stride:][:len(w)]
		}
		sums := (*[4]float64)(out[first:])
		xSquares := approximateDot4(sums, group[:], w[:vectorEnd])
		for r := range group {
			for j, v := range group[r].Weights[vectorEnd:] {
				sums[r], xSquares = sums[r]+v*w[vectorEnd+j], xSquares+v*v
			}
		}
		errorBound := fusedErrorBound(len(w), xSquares, wSquares, bias)
		for r := range group {
			sums[r] += bias
			if !(math.Abs(sums[r]) > errorBound) {
				sums[r] = Dot(w, group[r].Weights) + bias
			}
		}
	}
}
