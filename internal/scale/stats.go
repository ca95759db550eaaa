// Package scale lets training act as if each column had been centered and scaled,
// while the weights apply to raw rows and the data is not copied. Dense and sparse
// rows give bit-identical results.
package scale

import (
	"math"

	"perceptron/internal/asm"
	"perceptron/internal/core"
	"perceptron/internal/rows"
)

// A Column holds a column's center and scale. A StdDev of 0 marks a constant column.
type Column struct{ Mean, StdDev float64 }

// Unscaled is the identity scaling.
var Unscaled = Column{0, 1}

// A column with StdDev <= roundingTolerance·|Mean| is constant up to rounding. If it were scaled,
// the rounding error of its very large term in a raw row's score would dominate the other terms.
const roundingTolerance = 0x1p-48

// Standardize returns each column's mean and standard deviation. A mean is not finite if
// a value is not, or if the column overflows.
func Standardize(x *rows.View, samples []core.Sample) []Column {
	return computeStats(x, samples, nil, nil).columns
}

// A columnStats holds per-column statistics, computed in two passes over the rows.
type columnStats struct {
	columns []Column
	// gearyRatios holds each column's mean absolute deviation divided by its standard deviation.
	gearyRatios []float64
	centered    []uint32
	isCentered  []bool
}

// computeStats centers the columns in centered, or all if it is nil. For any other column j,
// the mean is 0 and the variance is the sum of squares divided by counts[j].
func computeStats(x *rows.View, samples []core.Sample, centered []uint32, counts []float64) columnStats {
	stats := columnStats{columns: make([]Column, x.ColumnCount), centered: centered, isCentered: make([]bool, x.ColumnCount)}
	for j := range stats.isCentered {
		stats.isCentered[j] = centered == nil
	}
	for _, j := range centered {
		stats.isCentered[j] = true
	}
	means, factors := stats.computeMeans(x, samples)

	sumSquares, sumAbsDeviations := make([]float64, x.ColumnCount), make([]float64, x.ColumnCount)
	stats.forEachRow(x, samples, func(row *rows.Row) {
		if !row.Sparse {
			asm.AddSquares(sumSquares, sumAbsDeviations, row.Values, means, factors)
			return
		}
		for k, j := range row.Cols {
			asm.AddSquare(&sumSquares[j], &sumAbsDeviations[j], row.Values[k], means[j], factors[j])
		}
	})
	stats.gearyRatios = sumAbsDeviations
	for j := range stats.columns {
		stats.columns[j].Mean = means[j]
		if factors[j] == 0 {
			continue
		}
		count := float64(len(samples))
		if !stats.isCentered[j] {
			count = counts[j]
		}
		rms := math.Sqrt(sumSquares[j] / count)
		stats.gearyRatios[j] = sumAbsDeviations[j] / count / rms
		if stdDev := rms / factors[j]; stdDev > roundingTolerance*math.Abs(means[j]) {
			stats.columns[j].StdDev = stdDev
		}
	}
	return stats
}

// computeMeans sums deviations from the first row, which makes a constant column's mean exact.
// factors[j] is the power of two that keeps column j's squares in range, or 0 if it is constant.
func (s *columnStats) computeMeans(x *rows.View, samples []core.Sample) (means, factors []float64) {
	origins, sums, spreads := make([]float64, x.ColumnCount), make([]float64, x.ColumnCount), make([]float64, x.ColumnCount)
	s.forEachRow(x, samples[:1], func(row *rows.Row) {
		for k, v := range row.Values {
			if j := row.Column(k); s.isCentered[j] {
				origins[j] = v + 0 // never -0
			}
		}
	})
	s.forEachRow(x, samples, func(row *rows.Row) {
		if !row.Sparse {
			asm.AddDeviations(sums, spreads, row.Values, origins)
			return
		}
		for k, j := range row.Cols {
			asm.AddDeviation(&sums[j], &spreads[j], row.Values[k], origins[j])
		}
	})
	means, factors = origins, spreads
	for j, spread := range spreads {
		if s.isCentered[j] {
			means[j] += sums[j] / float64(len(samples))
		}
		if spread != 0 {
			means[j] += core.NaNUnlessFinite(spread)
			factors[j] = core.NormalizingScale(spread)
		}
	}
	return means, factors
}

func (s *columnStats) forEachRow(x *rows.View, samples []core.Sample, callback func(row *rows.Row)) {
	var row rows.Row
	filler := zeroFiller{centered: s.centered}
	for batch := range x.Batches(samples, 1) {
		for _, v := range batch {
			x.ReadRow(&row, int(v.Row))
			if row.Sparse {
				filler.fillRow(&row)
			}
			callback(&row)
		}
	}
}

// A zeroFiller inserts explicit zeros into sparse rows in the centered columns, where 0 has a non-zero z-score.
type zeroFiller struct {
	centered []uint32
	cols     []uint32
	values   []float64
}

// fillRow gives r an entry in every centered column. r is valid until the next call.
func (f *zeroFiller) fillRow(r *rows.Row) {
	if len(f.centered) == 0 {
		return
	}
	f.cols, f.values = f.cols[:0], f.values[:0]
	k := 0
	for _, j := range f.centered {
		for ; k < len(r.Cols) && r.Cols[k] <= j; k++ {
			f.cols, f.values = append(f.cols, r.Cols[k]), append(f.values, r.Values[k])
		}
		if k == 0 || r.Cols[k-1] != j {
			f.cols, f.values = append(f.cols, j), append(f.values, 0)
		}
	}
	f.cols, f.values = append(f.cols, r.Cols[k:]...), append(f.values, r.Values[k:]...)
	r.Cols, r.Values = f.cols, f.values
}
