package asm

import "perceptron/internal/core"

// Dot returns the reference sum: each product is rounded, and they are added in index order.
func Dot(w, x []float64) (sum float64) {
	x = x[:len(w)]
	for j := range w {
		sum += float64(w[j] * x[j])
	}
	return sum
}

// Dot4 computes Dot of shared with a, b, c and d in one loop, which hides the addition latency.
func Dot4(shared, a, b, c, d []float64) (sa, sb, sc, sd float64) {
	n := len(shared)
	a, b, c, d = a[:n], b[:n], c[:n], d[:n]
	for j, v := range shared {
		sa += float64(v * a[j])
		sb += float64(v * b[j])
		sc += float64(v * c[j])
		sd += float64(v * d[j])
	}
	return sa, sb, sc, sd
}

// SparseDot is Dot for a row that has values[k] in column cols[k].
func SparseDot(w []float64, cols []uint32, values []float64) (sum float64) {
	values = values[:len(cols)]
	for k, j := range cols {
		sum += float64(w[j] * values[k])
	}
	return sum
}

// SparseDot4 computes SparseDot of one row with the weight vectors a, b, c and d.
func SparseDot4(cols []uint32, values, a, b, c, d []float64) (sa, sb, sc, sd float64) {
	values, b, c, d = values[:len(cols)], b[:len(a)], c[:len(a)], d[:len(a)]
	for k, j := range cols {
		v := values[k]
		sa += float64(v * a[j])
		sb += float64(v * b[j])
		sc += float64(v * c[j])
		sd += float64(v * d[j])
	}
	return sa, sb, sc, sd
}

// PrefetchDistance is the lookahead, in entries, for prefetching the weights of consecutive sparse
// rows.
const PrefetchDistance = 64

// ScoreSparse sets out[i] to the score of the CSR row with entries offsets[i] to offsets[i+1].
// Every column index must be less than len(w).
func ScoreSparse(out []float64, offsets []int, cols []uint32, values, w []float64, bias float64) {
	rowCount := len(out)
	first, end := offsets[0], offsets[rowCount]
	fitsOneCall := end-first+16*rowCount <= core.MaxCallValues/4
	switch {
	case !useAVX2() || rowCount < 4:
		scoreSparseGo(out, offsets, cols, values, w, bias)
	case fitsOneCall && end+PrefetchDistance <= len(cols):
		_ = values[first:end]
		scoreSparseAVX2(&out[0], rowCount, &offsets[0], end, &cols[0], &values[0], &w[0], bias)
	default:
		ScoreSparse(out[:rowCount/2], offsets, cols, values, w, bias)
		ScoreSparse(out[rowCount/2:], offsets[rowCount/2:], cols, values, w, bias)
	}
}

func scoreSparseGo(out []float64, offsets []int, cols []uint32, values, w []float64, bias float64) {
	for i := range out {
		lo, hi := offsets[i], offsets[i+1]
		out[i] = SparseDot(w, cols[lo:hi], values[lo:hi]) + bias
	}
}

// ScoreRows sets out[i] to the score of the row at x[i*stride:].
func ScoreRows(out, x []float64, stride int, w []float64, bias float64) {
	rowCount, half := len(out), len(out)/2&^7
	switch {
	case rowCount < Lanes || len(w) > core.MaxCallValues/2 || !useAVX2():
		scoreRowsGo(out, x, stride, w, bias)
	case half > 0 && rowCount > core.MaxCallValues/len(w):
		ScoreRows(out[:half], x, stride, w, bias)
		ScoreRows(out[half:], x[half*stride:], stride, w, bias)
	default:
		_ = x[(rowCount-1)*stride+len(w)-1]
		// Prefetch within the row if it fills a memory page. Otherwise prefetch a whole number of
		// blocks ahead: at least one block, and about 4 KB.
		prefetchBytes := 512
		if len(w) < 512 {
			prefetchBytes = 64 * stride * (1 + 64/len(w))
		}
		scoreRowBlocks(&out[0], rowCount/Lanes, &x[0], stride, &w[0], len(w), bias, prefetchBytes)
		if last := rowCount - Lanes; rowCount%Lanes != 0 {
			scoreRowBlocks(&out[last], 1, &x[last*stride], stride, &w[0], len(w), bias, 0)
		}
	}
}

func scoreRowBlocks(out *float64, blockCount int, x *float64, stride int, w *float64, d int, bias float64, prefetchBytes int) {
	if useAVX512() && d >= 4 {
		scoreRowsAVX512(out, blockCount, x, stride, w, d, bias, prefetchBytes)
	} else {
		scoreRowsAVX2(out, blockCount, x, stride, w, d, bias, prefetchBytes)
	}
}

// ColumnMajorBatchRows is the number of rows that ScoreColumns scores per iteration.
const ColumnMajorBatchRows = 32

// ScoreColumns is ScoreRows for a column-major matrix, whose column j starts at x[j*stride].
func ScoreColumns(out, x []float64, stride int, w []float64, bias float64) {
	rowCount, half := len(out), len(out)/2&^(ColumnMajorBatchRows-1)
	switch {
	case rowCount < ColumnMajorBatchRows || len(w) > core.MaxCallValues/ColumnMajorBatchRows || !useAVX2():
		scoreColumnsGo(out, x, stride, w, bias)
	case half > 0 && rowCount > core.MaxCallValues/len(w):
		ScoreColumns(out[:half], x, stride, w, bias)
		ScoreColumns(out[half:], x[half:], stride, w, bias)
	default:
		_ = x[(len(w)-1)*stride+rowCount-1]
		scoreColumnsAVX2(&out[0], rowCount, &x[0], stride, &w[0], len(w), bias)
	}
}

func scoreColumnsGo(out, x []float64, stride int, w []float64, bias float64) {
	clear(out)
	for j, weight := range w {
		AddScaled(out, x[j*stride:], weight)
	}
	for i := range out {
		out[i] += bias
	}
}

// ScoreSigns is like ScoreRows, but guarantees only the sign of each score. A result is 0 or
// non-finite if and only if the reference score is.
func ScoreSigns(out, x []float64, stride int, w []float64, bias float64) {
	if len(out) >= Lanes && len(w) >= MinApproximateColumns && useNEONFor(len(w)) {
		scoreSignsWithNEON(out, x, stride, w, bias)
	} else {
		ScoreRows(out, x, stride, w, bias)
	}
}

func scoreRowsGo(out, x []float64, stride int, w []float64, bias float64) {
	// Scoring one row from each quarter gives the hardware prefetcher four sequential streams.
	quarter := len(out) / 4
	quarterOffset := quarter * stride
	for i := range quarter {
		x := x[i*stride:]
		a, b, c, d := Dot4(w, x, x[quarterOffset:], x[2*quarterOffset:], x[3*quarterOffset:])
		out[i], out[i+quarter], out[i+2*quarter], out[i+3*quarter] = a+bias, b+bias, c+bias, d+bias
	}
	for i := 4 * quarter; i < len(out); i++ {
		out[i] = Dot(w, x[i*stride:]) + bias
	}
}
