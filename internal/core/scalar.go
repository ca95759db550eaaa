package core

import "math"

// BoolToInt is 1 for true and 0 for false. It compiles without a branch.
func BoolToInt(b bool) int {
	if b {
		return 1
	}
	return 0
}

// RoundUp returns the smallest multiple of multiple that is at least n.
func RoundUp(n, multiple int) int { return (n + multiple - 1) / multiple * multiple }

// Square is v², rounded, so that the compiler cannot fuse it with an addition.
func Square(v float64) float64 { return float64(v * v) }

// NaNUnlessFinite is 0 for a finite v, and NaN otherwise.
func NaNUnlessFinite(v float64) float64 { return float64(v * 0) }

// IsFinite reports whether v is neither NaN nor ±Inf.
func IsFinite(v float64) bool { return NaNUnlessFinite(v) == 0 }

// NormalizingScale returns the power of two p for which size·p is in [½, 1), as far as p is normal.
func NormalizingScale(size float64) float64 {
	_, exponent := math.Frexp(max(size, 0x1p-1022))
	return math.Ldexp(1, -min(exponent, 1022))
}
