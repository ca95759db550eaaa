package core

import "math"

// math.Exp and math.Log differ between processors in their last bit. The functions in this file use
// only separately rounded basic operations, and are accurate to a relative 1e-14.

// Exp returns eˣ for x <= 709. Below -708, where the result would be subnormal, it returns 0.
func Exp(x float64) float64 {
	const (
		ln2High  = 0x1.62e42feep-1 // its product with an exponent is exact
		ln2Low   = math.Ln2 - ln2High
		rounding = 0x1.8p52 // adding it rounds to an integer, and leaves that in the low bits
	)
	if x < -708 {
		return 0
	}
	shifted := float64(x*math.Log2E) + rounding
	exponent := shifted - rounding
	r := (x - float64(exponent*ln2High)) - float64(exponent*ln2Low)
	// The Taylor series of eʳ - 1 for |r| <= ln(2)/2, by Estrin's scheme.
	r2 := float64(r * r)
	r4 := float64(r2 * r2)
	low := r + float64(r2*(1.0/2+float64(r*(1.0/6))))
	middle := (1.0/24 + float64(r*(1.0/120))) + float64(r2*(1.0/720+float64(r*(1.0/5040))))
	high := (1.0/40320 + float64(r*(1.0/362880))) + float64(r2*(1.0/3628800+float64(r*(1.0/39916800))))
	series := low + float64(r4*(middle+float64(r4*high)))
	return float64((1 + series) * math.Float64frombits((math.Float64bits(shifted)+1023)<<52))
}

// Log returns the natural logarithm of a finite x > 0.
func Log(x float64) float64 {
	fraction, exponent := math.Frexp(x)
	if fraction < math.Sqrt2/2 {
		fraction *= 2
		exponent--
	}
	// ln(fraction) = 2·atanh(s) = 2·Σ s²ᵏ⁺¹/(2k + 1), where |s| < 0.172.
	s := (fraction - 1) / (fraction + 1)
	var series float64
	for k := 9; k >= 0; k-- {
		series = float64(series*Square(s)) + 1/float64(2*k+1)
	}
	return float64(float64(exponent)*math.Ln2) + float64(2*s*series)
}

// Softmax replaces finite scores by the softmax of factor·scores, for a finite factor > 0. The first
// largest score gives the first largest probability, even where rounding would tie it with another.
func Softmax(scores []float64, factor float64) {
	best := 0
	for i, score := range scores {
		if score > scores[best] {
			best = i
		}
	}
	maxScore, sum := scores[best], 0.0
	for i, score := range scores {
		scores[i] = 1
		if i != best {
			scores[i] = Exp(float64(factor * (score - maxScore)))
		}
		sum += scores[i]
	}
	maxProbability := 1 / sum
	for i := range scores {
		scores[i] *= maxProbability
		if i < best && scores[i] == maxProbability {
			scores[i] = math.Nextafter(maxProbability, 0)
		}
	}
}
