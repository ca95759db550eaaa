package scale

import (
	"slices"

	"perceptron/internal/asm"
	"perceptron/internal/core"
	"perceptron/internal/rows"
)

// ForEachSquaredNorm calls callback with consecutive batches of samples and the ‖z‖² of each
// sample's row. If s is nil it gives ‖x‖².
func (s *Scaler) ForEachSquaredNorm(x *rows.View, samples []core.Sample, callback func(batch []core.Sample, squaredNorms []float64)) {
	const batchRows = 256
	squaredNorms := make([]float64, min(len(samples), batchRows))
	var buffer []float64
	for outerBatch := range x.Batches(samples, 1) {
		for batch := range slices.Chunk(outerBatch, batchRows) {
			out := squaredNorms[:len(batch)]
			switch {
			case s == nil:
				setRawSquaredNorms(out, x, batch)
			case x.IsSparse():
				s.setSparseSquaredNorms(out, x, batch)
			default:
				buffer = s.setDenseSquaredNorms(out, x, batch, buffer)
			}
			callback(batch, out)
		}
	}
}

func setRawSquaredNorms(out []float64, x *rows.View, samples []core.Sample) {
	// Four independent accumulators hide the latency of floating-point addition.
	for ; !x.IsSparse() && len(samples) >= 4; samples, out = samples[4:], out[4:] {
		row := func(i int) []float64 { return x.Dense(int(samples[i].Row))[:x.ColumnCount] }
		a, b, c, d := row(0), row(1), row(2), row(3)
		var sumA, sumB, sumC, sumD float64
		for j := range a {
			sumA += core.Square(a[j])
			sumB += core.Square(b[j])
			sumC += core.Square(c[j])
			sumD += core.Square(d[j])
		}
		out[0], out[1], out[2], out[3] = sumA, sumB, sumC, sumD
	}
	for i, v := range samples {
		values := x.StoredValues(int(v.Row))
		out[i] = asm.Dot(values, values)
	}
}

func (s *Scaler) setSparseSquaredNorms(out []float64, x *rows.View, samples []core.Sample) {
	var r rows.Row
	filler := zeroFiller{centered: s.centered}
	for i, v := range samples {
		x.ReadRow(&r, int(v.Row))
		filler.fillRow(&r)
		var sum float64
		for k, j := range r.Cols {
			mean, inverse, tolerance := s.columns[j].zScoreParams()
			sum += core.Square(asm.ZScore(r.Values[k], mean, inverse, tolerance))
		}
		out[i] = sum
	}
}

// setDenseSquaredNorms sums the squared z-scores of several rows at once, as dot products with
// a vector of ones. It returns buffer for reuse in the next call.
func (s *Scaler) setDenseSquaredNorms(out []float64, x *rows.View, samples []core.Sample, buffer []float64) []float64 {
	groupSize := min(asm.Lanes, len(samples))
	if len(buffer) < (1+groupSize)*x.ColumnCount {
		buffer = slices.Repeat([]float64{1}, (1+groupSize)*x.ColumnCount)
	}
	ones, squares := buffer[:x.ColumnCount], buffer[x.ColumnCount:]
	for lo := 0; lo < len(samples); lo += groupSize {
		group := samples[lo:min(lo+groupSize, len(samples))]
		for i, v := range group {
			asm.ZSquares(squares[i*x.ColumnCount:], x.Dense(int(v.Row)), s.means, s.inverses, s.tolerances)
		}
		asm.ScoreRows(out[lo:][:len(group)], squares, x.ColumnCount, ones, 0)
	}
	return buffer
}
