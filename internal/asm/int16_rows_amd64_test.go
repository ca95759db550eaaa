//go:build !purego

package asm

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"perceptron/internal/core"
)

// Thresholds at relative distances from 2⁻⁴⁰ to 4 from the reference margin test the error bound.
func TestInt16RowsScanAgreesWithReferenceSum(t *testing.T) {
	if !CanUseInt16Rows(40) {
		t.Skip("Int16Rows requires AVX2")
	}
	rng := rand.New(rand.NewPCG(1, 1))
	generators := []func() float64{
		func() float64 { return float64(rng.IntN(5) / 4) },
		func() float64 { return float64(rng.IntN(3)-1) / 10 * float64(1+rng.IntN(3)) },
		func() float64 {
			return float64(rng.IntN(3)-1) * []float64{1, 1 + 0x1p-30, 0x1p27, 0x1p-27}[rng.IntN(4)]
		},
	}
	for _, scale := range []float64{1, 1e150, 3e18, 1e-22, 3e-162} {
		generators = append(generators, func() float64 { return rng.NormFloat64() * scale })
	}
	for generatorIndex, generate := range generators {
		for columnCount := 40; columnCount <= 140; columnCount++ {
			x := make([]float64, columnCount)
			w := make([]float64, columnCount)
			bias := generate() * generate()
			rows := NewInt16Rows(1, columnCount)
			for j := range x {
				x[j], w[j] = generate(), generate()
			}
			rows.SetRow(0, x)
			rows.SetWeights(w)
			margin := core.Signs[columnCount&1] * (Dot(w, x) + bias)
			for relativeOffset := 0x1p-40; relativeOffset < 8; relativeOffset *= -2 {
				threshold := margin * (1 + relativeOffset)
				_, status := rows.Scan([]core.Sample{{Row: 0, Class: int32(columnCount & 1)}}, bias, threshold)
				if status != Undetermined && status != CompareMargin(margin, threshold, 0) {
					t.Fatalf("generator %d, %d columns: status %d contradicts margin %v and threshold %v", generatorIndex, columnCount, status, margin, threshold)
				}
			}
		}
	}
}

func TestInt16RowsScanStatus(t *testing.T) {
	if !CanUseInt16Rows(41) {
		t.Skip("Int16Rows requires AVX2")
	}
	for _, testCase := range []struct {
		value    float64
		expected MarginStatus
	}{{1, AboveThreshold}, {-100, BelowThreshold}, {math.NaN(), Undetermined}, {math.Inf(1), Undetermined}, {1e300, Undetermined}} {
		rows, ones := NewInt16Rows(2, 41), slices.Repeat([]float64{1}, 41)
		rows.SetRow(0, ones)
		rows.SetWeights(ones)
		rows.SetRow(1, append(ones[:40], testCase.value))
		index, status := rows.Scan([]core.Sample{{Row: 0, Class: 1}, {Row: 1, Class: 1}}, 1, 0)
		if index != 1 || status != testCase.expected {
			t.Errorf("value %v: Scan = (%d, %d), expected (1, %d)", testCase.value, index, status, testCase.expected)
		}
	}
}
