package asm

import (
	"math"

	"perceptron/internal/core"
)

// Int16Rows holds dense rows quantized to int16, and one unit's weights in float32. It is faster
// only with SIMD, and has no scalar fallback.
type Int16Rows struct {
	columnCount int
	// Row i is scales[i]·quantized[i*columnCount:], to within half a quantization step per column.
	// The scale is NaN for a row that cannot be quantized.
	quantized []int16
	scales    []float64

	weights   []float32
	tolerance float64 // the error bound of a score, in quantization steps
}

const (
	maxQuantized  = 32760 // below MaxInt16, because MaxAbs rounds towards zero
	int16sPerLoad = 8
)

// CanUseInt16Rows reports whether Int16Rows supports columnCount. With fewer columns the copy would
// exceed a third of the data's size, and with more the error bound would be too loose.
func CanUseInt16Rows(columnCount int) bool {
	return useAVX2() && columnCount >= 40 && columnCount <= 1<<16
}

var int16Pool core.Pool[int16]

// NewInt16Rows allocates rowCount rows. columnCount must satisfy [CanUseInt16Rows].
func NewInt16Rows(rowCount, columnCount int) *Int16Rows {
	rows := &Int16Rows{
		columnCount: columnCount,
		quantized:   int16Pool.Get(rowCount*columnCount + int16sPerLoad),
		scales:      make([]float64, rowCount),
	}
	return rows.ShallowCopy()
}

// ShallowCopy returns an Int16Rows that shares r's rows and has separate weights.
func (r *Int16Rows) ShallowCopy() *Int16Rows {
	return &Int16Rows{
		columnCount: r.columnCount,
		quantized:   r.quantized,
		scales:      r.scales,
		weights:     make([]float32, core.RoundUp(r.columnCount, int16sPerLoad)),
	}
}

// Release returns the rows to the pool. Neither r nor its shallow copies may be used afterwards.
func (r *Int16Rows) Release() {
	int16Pool.Put(r.quantized)
	r.quantized = nil
}

// SetRow quantizes row and stores it as row i.
func (r *Int16Rows) SetRow(i int, row []float64) {
	// With a scale in [2⁻²⁰⁰, 2²⁰⁰), no operation of the approximate score overflows or underflows.
	scale := math.NaN()
	if minScale := max(MaxAbs(row[:r.columnCount])/maxQuantized, 0x1p-200); minScale < 0x1p200 {
		scale = minScale
	}
	r.scales[i] = scale
	quantizeToInt16AVX2(&r.quantized[i*r.columnCount], &row[0], r.columnCount, 1/scale)
}

// SetWeights sets the weights of Scan's approximate scores.
func (r *Int16Rows) SetWeights(w []float64) {
	absSum := float64(convertToFloat32AVX2(&r.weights[0], &w[:r.columnCount][0], r.columnCount))
	// The bound covers half a quantization step per value, the rounding errors of a float32 sum of
	// terms up to 2^15·|w|, and float32 underflow.
	roundingCount := float64(r.columnCount/16 + 24)
	r.tolerance = absSum*(0.51+roundingCount*0x1p-9) + float64(r.columnCount)*0x1p-120
	if !(absSum < 0x1p100) {
		r.tolerance = math.Inf(1)
	}
}

// Scan is ScanRows on the quantized rows. It also reads the start of the row after each sample's.
func (r *Int16Rows) Scan(samples []core.Sample, bias, threshold float64) (int, MarginStatus) {
	return scanInt16RowsAVX2(samples, &r.quantized[0], &r.scales[0], &r.weights[0], r.columnCount, r.tolerance, bias, threshold)
}
