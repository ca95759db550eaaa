package asm

import (
	"math"

	"perceptron/internal/core"
)

// PadClassCount rounds classCount up to a multiple of 4, the float64 lanes of an AVX2 vector.
func PadClassCount(classCount int) int { return core.RoundUp(classCount, 4) }

// FirstNonFinite returns the index of the first NaN or ±Inf, or -1 if there is none.
func FirstNonFinite(values []float64) int {
	if core.IsFinite(MaxAbs(values)) {
		return -1
	}
	for i, v := range values {
		if !core.IsFinite(v) {
			return i
		}
	}
	return -1
}

// MaxAbs returns the largest absolute value, truncated to 21 significant bits. The result is finite
// if and only if all the values are.
func MaxAbs(values []float64) float64 {
	half := len(values) / 2
	switch {
	case len(values) < 8 || !useAVX2():
		return maxAbsGo(values)
	case len(values) > core.MaxCallValues:
		return math.Float64frombits(max(math.Float64bits(MaxAbs(values[:half])), math.Float64bits(MaxAbs(values[half:]))))
	}
	return math.Float64frombits(maxAbsAVX2(&values[0], len(values)))
}

func maxAbsGo(values []float64) float64 {
	var maxBits uint64
	for _, v := range values {
		maxBits = max(maxBits, math.Float64bits(v)<<1)
	}
	return math.Float64frombits(maxBits >> 33 << 32)
}

// A Norm represents the L2 norm ‖w‖ as scaled/scale, so it can lie outside float64's range.
type Norm struct{ scaled, scale float64 }

// ComputeNorm returns ‖w‖.
func ComputeNorm(w []float64) Norm {
	scale := core.NormalizingScale(MaxAbs(w))
	var sumSquares float64
	for _, v := range w {
		v *= scale
		sumSquares += float64(v * v)
	}
	return Norm{math.Sqrt(sumSquares), scale}
}

// IsFinite reports whether every element of w was finite.
func (n Norm) IsFinite() bool { return core.IsFinite(n.scaled) }

// Divide returns v/‖w‖, and 0 for 0/0.
func (n Norm) Divide(v float64) float64 {
	if v == 0 {
		return 0
	}
	return v * n.scale / n.scaled
}
