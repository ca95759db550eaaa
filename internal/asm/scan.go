package asm

import (
	"math"

	"perceptron/internal/core"
)

// A scan finds the next sample that needs an update, in binary classification. It may use
// approximate scores, since only the comparison of the margin with the threshold matters.

// A MarginStatus is the result of comparing a row's margin with the threshold.
type MarginStatus int

// Undetermined means that the caller must compute the reference sum: the margin is within the error
// bound of the threshold, or a value is not finite.
const (
	AboveThreshold MarginStatus = iota
	BelowThreshold
	Undetermined
)

// CompareMargin compares threshold with a margin whose absolute error is at most errorBound.
func CompareMargin(margin, threshold, errorBound float64) MarginStatus {
	difference := margin - threshold
	switch {
	case difference > errorBound && difference <= math.MaxFloat64:
		return AboveThreshold
	case difference < -errorBound && difference >= -math.MaxFloat64:
		return BelowThreshold
	}
	return Undetermined
}

const (
	// Up to this column count, 8 reference sums in parallel are faster than approximate scores.
	maxShortRowColumns = 32
	// This many float64 values (1 MB) fill the L2 cache.
	l2CacheValues = 1 << 17
)

// ScanRows skips samples whose margin is above threshold, and returns the index and status of the
// sample at which it stops. It may stop early, with AboveThreshold. samples must not be empty, and
// each sample's row must be within x.
func ScanRows(samples []core.Sample, x []float64, stride int, w []float64, bias, threshold float64) (int, MarginStatus) {
	isShort := len(w) <= maxShortRowColumns
	switch {
	case !useAVX2() || isShort && len(samples) < Lanes || len(w) > 2*core.MaxCallValues:
		return scanRowsGo(samples, x, stride, w, bias, threshold)
	case isShort:
		exceedsCache := len(x) > l2CacheValues
		return scanShortRowsAVX2(samples, &x[0], stride, &w[0], len(w), bias, threshold, exceedsCache)
	}
	return scanLongRowsAVX2(samples, &x[0], stride, &w[0], len(w), bias, threshold)
}

func scanRowsGo(samples []core.Sample, x []float64, stride int, w []float64, bias, threshold float64) (int, MarginStatus) {
	for index, sample := range samples {
		var score, errorBound float64
		if row := x[int(sample.Row)*stride:]; len(w) < maxShortRowColumns { // out-of-order execution overlaps short sums
			score = Dot(w, row) + bias
		} else {
			score, errorBound = ApproximateScore(w, row, bias)
		}
		if status := CompareMargin(core.Signs[sample.Class&1]*score, threshold, errorBound); status != AboveThreshold {
			return index, status
		}
	}
	return len(samples) - 1, AboveThreshold
}

// ScanSparse is ScanRows for CSR rows. Every column index must be less than len(w).
func ScanSparse(samples []core.Sample, offsets []int, cols []uint32, values, w []float64, bias, threshold float64) (int, MarginStatus) {
	if !useAVX2() {
		return scanSparseGo(samples, offsets, cols, values, w, bias, threshold)
	}
	// Up to this many weights (2 MB), out-of-order execution hides the cache misses without prefetching.
	const maxUnprefetchedWeights = 1 << 18
	return scanSparseAVX2(samples, offsets, cols, values[:len(cols)], &w[0], bias, threshold, len(w) > maxUnprefetchedWeights)
}

func scanSparseGo(samples []core.Sample, offsets []int, cols []uint32, values, w []float64, bias, threshold float64) (int, MarginStatus) {
	for index, sample := range samples {
		lo, hi := offsets[sample.Row], offsets[sample.Row+1]
		if status := CompareMargin(core.Signs[sample.Class&1]*(SparseDot(w, cols[lo:hi], values[lo:hi])+bias), threshold, 0); status != AboveThreshold {
			return index, status
		}
	}
	return len(samples) - 1, AboveThreshold
}

// MinApproximateColumns is the column count from which ApproximateScore is faster than Dot.
const MinApproximateColumns = 24

// ApproximateScore returns a dense row's score to within errorBound of the reference score. If the
// reference score may be non-finite, errorBound is not finite.
func ApproximateScore(w, x []float64, bias float64) (score, errorBound float64) {
	x = x[:len(w)]
	switch {
	case useNEONFor(len(w)):
		return approximateScoreWithNEON(w, x, bias)
	case !useAVX2() || len(w) < 4 || len(w) > core.MaxCallValues:
		return approximateScoreGo(w, x, bias)
	}
	return approximateScoreAVX2(&w[0], &x[0], len(w), bias)
}

// ScoreSign returns a value with the sign of a dense row's reference score. It is 0 or non-finite
// if and only if that score is.
func ScoreSign(w, x []float64, bias float64) float64 {
	if len(w) >= MinApproximateColumns {
		if score, errorBound := ApproximateScore(w, x, bias); math.Abs(score) > errorBound {
			return score
		}
	}
	return Dot(w, x) + bias
}

// approximateScoreGo sums the products p of Dot in four accumulators, adds the bias, and bounds the
// difference from the reference score. It uses Σ|p| <= √(d·Σp²) for d products; the term 2⁻⁹⁰⁰
// compensates for squares that underflow.
func approximateScoreGo(w, x []float64, bias float64) (score, errorBound float64) {
	x = x[:len(w)]
	var s0, s1, s2, s3, q0, q1 float64
	j := 0
	for ; j+4 <= len(w); j += 4 {
		w, x := (*[4]float64)(w[j:j+4]), (*[4]float64)(x[j:j+4])
		p0, p1, p2, p3 := float64(w[0]*x[0]), float64(w[1]*x[1]), float64(w[2]*x[2]), float64(w[3]*x[3])
		s0, s1, s2, s3 = s0+p0, s1+p1, s2+p2, s3+p3
		q0, q1 = q0+(p0*p0+p1*p1), q1+(p2*p2+p3*p3)
	}
	for ; j < len(w); j++ {
		p := float64(w[j] * x[j])
		s0, q0 = s0+p, q0+p*p
	}
	termCount := float64(len(w) + 16)
	return (s0 + s1) + (s2 + s3) + bias, termCount * 0x1p-52 * math.Sqrt(termCount*(q0+q1+bias*bias+0x1p-900))
}
