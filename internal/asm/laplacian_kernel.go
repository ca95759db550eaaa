package asm

import (
	"math"

	"perceptron/internal/core"
)

// The routines in this file serve the kernel perceptron. A quantized row has one byte per column,
// and is padded to a multiple of GroupBytes.

const (
	// GroupBytes is the number of columns in a group.
	GroupBytes = 8
	// QuantizedRowMultiple is two blocks of rows. QuantizedRows.Len is a multiple of it.
	QuantizedRowMultiple = 2 * Lanes
)

// QuantizedRows stores rows in blocks of Lanes rows. A block interleaves its rows by group: the
// first group of each row, then the second group of each row, and so on. Its rows are in the order
// 0, 1, 4, 5, 2, 3, 6, 7, which lets AVX2 pack their distances without crossing 128-bit lanes.
type QuantizedRows struct {
	bytes  []byte
	stride int // bytes per row
}

// NewQuantizedRows allocates rowCount rows of stride bytes, followed by zeroed padding rows.
func NewQuantizedRows(rowCount, stride int) QuantizedRows {
	return QuantizedRows{make([]byte, core.RoundUp(rowCount, QuantizedRowMultiple)*stride), stride}
}

// Len returns the number of rows, including padding rows.
func (q QuantizedRows) Len() int { return len(q.bytes) / q.stride }

// Stride returns the length of a row in bytes.
func (q QuantizedRows) Stride() int { return q.stride }

// Slice returns the rows from lo to hi, which must be multiples of QuantizedRowMultiple.
func (q QuantizedRows) Slice(lo, hi int) QuantizedRows {
	return QuantizedRows{q.bytes[lo*q.stride : hi*q.stride], q.stride}
}

func (q QuantizedRows) groupAt(i, firstColumn int) *[GroupBytes]byte {
	slot := i&1 | i&2<<1 | i&4>>1
	return (*[GroupBytes]byte)(q.bytes[i&^(Lanes-1)*q.stride+firstColumn*Lanes+slot*GroupBytes:])
}

// Set copies row to row i.
func (q QuantizedRows) Set(i int, row []byte) {
	for j := 0; j < q.stride; j += GroupBytes {
		*q.groupAt(i, j) = [GroupBytes]byte(row[j:])
	}
}

// Get copies row i to row.
func (q QuantizedRows) Get(row []byte, i int) {
	for j := 0; j < q.stride; j += GroupBytes {
		*(*[GroupBytes]byte)(row[j:]) = *q.groupAt(i, j)
	}
}

const (
	float32OneBits = 0x3f800000
	// GammaScale is the gamma at which each unit of distance halves the kernel value.
	GammaScale = 1 << 23
	// MaxGamma limits kernel values to at least 2⁻⁶⁰, so that sums of products stay far from the
	// subnormal range, where arithmetic is slow.
	MaxGamma = 60 * GammaScale
)

// A Kernel is the Laplacian kernel 2^(-d·Gamma/GammaScale) of an L1 distance d. Subtracting d·Gamma
// from the bits of float32(1) gives 2^e·(1 + f), for an integer e and 0 <= f < 1. The kernel's value is
// 2^e·(1 + f·(c₀ + f·(c₁ + f·c₂))), where c is the Polynomial and each multiply-add is fused.
type Kernel struct {
	Gamma int32 // from 1 to MaxGamma
	// Polynomial is Exp2Polynomial or LinearPolynomial. For those, float64 holds each multiply-add
	// exactly, so the scalar fallback rounds like a fused instruction.
	Polynomial [3]float32
}

var (
	// Exp2Polynomial approximates 2^f within a relative 1e-4, which makes the kernel positive definite
	// to about that precision.
	Exp2Polynomial = [3]float32{0.6954243, 0.2263077, 0.078268}
	// LinearPolynomial interpolates linearly between powers of two. It is not positive definite.
	LinearPolynomial = [3]float32{1, 0, 0}
)

// EvaluateKernel sets out[i] to the kernel's value for row i and query.
func (q QuantizedRows) EvaluateKernel(out []float32, query []byte, kernel *Kernel) {
	out, query = out[:q.Len()], query[:q.stride]
	maxDistance, half := MaxGamma/kernel.Gamma, len(out)/2&^(QuantizedRowMultiple-1)
	switch {
	case len(out) == 0:
	case len(q.bytes) > 8*core.MaxCallValues && half > 0:
		q.Slice(0, half).EvaluateKernel(out, query, kernel)
		q.Slice(half, len(out)).EvaluateKernel(out[half:], query, kernel)
	case useAVX2():
		evaluateKernelAVX2(&out[0], len(out), &q.bytes[0], &query[0], q.stride, &kernel.Polynomial, kernel.Gamma, maxDistance)
	case useNEON():
		evaluateKernelNEON(&out[0], len(out), &q.bytes[0], &query[0], q.stride, &kernel.Polynomial, kernel.Gamma, maxDistance)
	default:
		q.evaluateKernelGo(out, query, kernel, maxDistance)
	}
}

func (q QuantizedRows) evaluateKernelGo(out []float32, query []byte, kernel *Kernel, maxDistance int32) {
	c := &kernel.Polynomial
	for i := range out {
		var distance int32
		for j := 0; j < len(query); j += GroupBytes {
			distance += groupL1Distance(q.groupAt(i, j), (*[GroupBytes]byte)(query[j:]))
		}
		bits := uint32(float32OneBits - min(distance, maxDistance)*kernel.Gamma)
		f := float32(bits%GammaScale) / GammaScale
		out[i] = math.Float32frombits(bits&^(GammaScale-1)) * multiplyAdd(f, multiplyAdd(f, multiplyAdd(f, c[2], c[1]), c[0]), 1)
	}
}

// multiplyAdd returns a·b + c, computed in float64.
func multiplyAdd(a, b, c float32) float32 { return float32(float64(a)*float64(b) + float64(c)) }

func groupL1Distance(a, b *[GroupBytes]byte) (sum int32) {
	for j := range a {
		difference := int32(a[j]) - int32(b[j])
		sum += max(difference, -difference)
	}
	return sum
}

// AddSubScaled computes addTo += c·x and subtractFrom -= c·x. len(x) must be a multiple of
// QuantizedRowMultiple.
func AddSubScaled(addTo, subtractFrom, x []float32, c float32) {
	addTo, subtractFrom = addTo[:len(x)], subtractFrom[:len(x)]
	switch {
	case len(x) == 0 || len(x) > core.MaxCallValues:
		addSubScaledGo(addTo, subtractFrom, x, c)
	case useAVX2():
		addSubScaledAVX2(&addTo[0], &subtractFrom[0], &x[0], len(x), c)
	case useNEON():
		addSubScaledNEON(&addTo[0], &subtractFrom[0], &x[0], len(x), c)
	default:
		addSubScaledGo(addTo, subtractFrom, x, c)
	}
}

func addSubScaledGo(addTo, subtractFrom, x []float32, c float32) {
	addTo, subtractFrom = addTo[:len(x)], subtractFrom[:len(x)]
	for i, v := range x {
		product := float32(c * v)
		addTo[i] += product
		subtractFrom[i] -= product
	}
}

// A Term holds the coefficients of the Lanes values that start at index Offset.
type Term struct {
	Coefficients [Lanes]float32
	Offset       uint32
}

// SumTerms returns the sum of each coefficient times its value, which must be within x. Each lane
// sums its products in order in float32, and then the lanes are summed in float64.
func SumTerms(terms []Term, x []float32) (sum float64) {
	var lanes [Lanes]float32
	switch {
	case len(terms) == 0 || len(terms) > core.MaxCallValues/Lanes:
		sumTermsGo(&lanes, terms, x)
	case useAVX2():
		sumTermsAVX2(&lanes, &terms[0], len(terms), &x[0])
	case useNEON():
		sumTermsNEON(&lanes, &terms[0], len(terms), &x[0])
	default:
		sumTermsGo(&lanes, terms, x)
	}
	for _, lane := range lanes {
		sum += float64(lane)
	}
	return sum
}

func sumTermsGo(lanes *[Lanes]float32, terms []Term, x []float32) {
	for t := range terms {
		values := (*[Lanes]float32)(x[terms[t].Offset:])
		for i, coefficient := range &terms[t].Coefficients {
			lanes[i] += float32(coefficient * values[i])
		}
	}
}
