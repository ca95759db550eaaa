package asm

import (
	"math"

	"perceptron/internal/core"
)

// The routines in this file are elementwise over the columns of a dense row.

// CountNonZeros adds 1 to counts[j] where x[j] is not 0.
func CountNonZeros(counts, x []float64) {
	counts = counts[:len(x)]
	j := vectorizedLen(len(x))
	if j > 0 {
		countNonZerosAVX2(&counts[0], &x[0], j)
	}
	for ; j < len(x); j++ {
		counts[j] += float64(core.BoolToInt(x[j] != 0))
	}
}

// AddDeviations adds x[j] - origins[j] to sums[j], and its absolute value to absSums[j].
func AddDeviations(sums, absSums, x, origins []float64) {
	sums, absSums, origins = sums[:len(x)], absSums[:len(x)], origins[:len(x)]
	j := vectorizedLen(len(x))
	if j > 0 {
		addDeviationsAVX2(&sums[0], &absSums[0], &x[0], &origins[0], j)
	}
	for ; j < len(x); j++ {
		AddDeviation(&sums[j], &absSums[j], x[j], origins[j])
	}
}

// AddDeviation is AddDeviations for one column.
func AddDeviation(sum, absSum *float64, x, origin float64) {
	*sum += x - origin
	*absSum += math.Abs(x - origin)
}

// AddSquares adds the square of (x[j] - means[j])·scales[j] to sumSquares[j], and its absolute
// value to absSums[j].
func AddSquares(sumSquares, absSums, x, means, scales []float64) {
	sumSquares = sumSquares[:len(x)]
	absSums = absSums[:len(x)]
	means = means[:len(x)]
	scales = scales[:len(x)]
	j := vectorizedLen(len(x))
	if j > 0 {
		addSquaresAVX2(&sumSquares[0], &absSums[0], &x[0], &means[0], &scales[0], j)
	}
	for ; j < len(x); j++ {
		AddSquare(&sumSquares[j], &absSums[j], x[j], means[j], scales[j])
	}
}

// AddSquare is AddSquares for one column.
func AddSquare(sumSquares, absSum *float64, x, mean, scale float64) {
	scaled := float64((x - mean) * scale)
	*sumSquares += core.Square(scaled)
	*absSum += math.Abs(scaled)
}

// ZScore returns (x - mean)·inverseScale, or 0 if |x - mean| <= tolerance.
func ZScore(x, mean, inverseScale, tolerance float64) float64 {
	deviation := x - mean
	if math.Abs(deviation) <= tolerance {
		deviation = 0
	}
	return float64(deviation * inverseScale)
}

// ZSquares sets out[j] to the square of column j's ZScore.
func ZSquares(out, x, means, inverseScales, tolerances []float64) {
	out = out[:len(x)]
	means = means[:len(x)]
	inverseScales = inverseScales[:len(x)]
	tolerances = tolerances[:len(x)]
	j := vectorizedLen(len(x))
	if j > 0 {
		zSquaresAVX2(&out[0], &x[0], &means[0], &inverseScales[0], &tolerances[0], j)
	}
	for ; j < len(x); j++ {
		out[j] = core.Square(ZScore(x[j], means[j], inverseScales[j], tolerances[j]))
	}
}

// ZDirection sets out[j] to column j's ZScore times inverseScales[j], and adds means[j]·out[j] to
// sums[j%4], which must be 0 on entry. It never squares an inverse scale, which could overflow.
func ZDirection(out, x, means, inverseScales, tolerances []float64, sums *[4]float64) {
	out = out[:len(x)]
	means = means[:len(x)]
	inverseScales = inverseScales[:len(x)]
	tolerances = tolerances[:len(x)]
	j := vectorizedLen(len(x))
	if j > 0 {
		zDirectionAVX2(&out[0], &x[0], &means[0], &inverseScales[0], &tolerances[0], j, sums)
	}
	for ; j < len(x); j++ {
		out[j] = ZScore(x[j], means[j], inverseScales[j], tolerances[j]) * inverseScales[j]
		sums[j&3] += float64(means[j] * out[j])
	}
}
