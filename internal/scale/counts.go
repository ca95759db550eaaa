package scale

import (
	"slices"

	"perceptron/internal/asm"
	"perceptron/internal/core"
	"perceptron/internal/rows"
)

// A ColumnCounts holds each column's number of non-zeros in the sampled rows, and computes
// column statistics from them.
type ColumnCounts struct {
	x       rows.View
	samples []core.Sample
	counts  []float64 // non-zeros in each column of x

	// ActiveCount is the number of columns with a non-zero, and NonZeroCount the total of non-zeros.
	ActiveCount  int
	NonZeroCount int64
}

// CountColumns counts the non-zeros of each column of x over the rows in samples.
func CountColumns(x *rows.View, samples []core.Sample) *ColumnCounts {
	c := &ColumnCounts{x: *x, samples: samples, counts: make([]float64, x.ColumnCount)}
	for batch := range x.Batches(samples, 1) {
		for _, v := range batch {
			if x.IsSparse() {
				cols, _ := c.x.Sparse(int(v.Row))
				for _, j := range cols {
					c.counts[j]++
				}
			} else {
				asm.CountNonZeros(c.counts, x.Dense(int(v.Row)))
			}
		}
	}
	for _, count := range c.counts {
		if count > 0 {
			c.ActiveCount++
			c.NonZeroCount += int64(count)
		}
	}
	return c
}

// ActiveColumns lists the columns with a non-zero.
func (c *ColumnCounts) ActiveColumns() []uint32 { return c.selectColumns(1) }

func (c *ColumnCounts) selectColumns(minNonZeros float64) []uint32 {
	cols := []uint32{}
	for j, count := range c.counts {
		if count >= minNonZeros {
			cols = append(cols, uint32(j))
		}
	}
	return cols
}

// Standardize is the package-level [Standardize] for sparse rows. It centers only active columns.
func (c *ColumnCounts) Standardize() []Column {
	return computeStats(&c.x, c.samples, c.ActiveColumns(), nil).columns
}

// A Candidate is one possible scaling of the columns.
type Candidate struct {
	// Columns is nil if nothing needs scaling.
	Columns []Column
	// IsTrimmed is true if Columns excludes outliers, so training needs DownweightOutliers.
	IsTrimmed bool
}

// ListCandidates returns the scaling candidates, the most likely first. Without outliers there is
// only one. A column that is non-zero in at least half the rows is standardized. Any other
// is not centered, and is scaled by the root mean square of its non-zeros.
func (c *ColumnCounts) ListCandidates(sampleWeights []float64) []Candidate {
	minNonZeros := float64(len(c.samples) - len(c.samples)/2)
	stats := computeStats(&c.x, c.samples, c.selectColumns(minNonZeros), c.counts)
	candidates := []Candidate{{Columns: stats.columns}}
	if !slices.ContainsFunc(stats.columns, func(c Column) bool { return !core.IsFinite(c.Mean) }) {
		candidates = c.listTrimmedCandidates(&stats, sampleWeights)
	}
	for i := range candidates {
		c.markNearlyConstant(candidates[i].Columns)
		candidates[i].Columns = finalizeColumns(candidates[i].Columns)
	}
	return candidates
}

func finalizeColumns(columns []Column) []Column {
	const minStdDev = 0x1p-900 // with a smaller StdDev, the weight would overflow
	changed := false
	for j := range columns {
		column := &columns[j]
		if column.StdDev < minStdDev {
			column.StdDev = 0
			if column.Mean == 0 {
				*column = Unscaled
			}
		}
		changed = changed || *column != Unscaled
	}
	if !changed {
		return nil
	}
	return columns
}

// forEachValue calls callback with each sample's value in each column cols[k]. It may skip
// a 0 in a column that is not listed in centered.
func (c *ColumnCounts) forEachValue(samples []core.Sample, cols, centered []uint32, callback func(k int, v core.Sample, value float64)) {
	if !c.x.IsSparse() {
		for batch := range c.x.Batches(samples, 1) {
			for _, v := range batch {
				row := c.x.Dense(int(v.Row))
				for k, j := range cols {
					callback(k, v, row[j])
				}
			}
		}
		return
	}
	indices := make([]int32, c.x.ColumnCount) // 1 + the index in cols, or 0
	filler := zeroFiller{centered: centered}
	for k, j := range cols {
		indices[j] = int32(k + 1)
	}
	var row rows.Row
	for batch := range c.x.Batches(samples, 1) {
		for _, v := range batch {
			c.x.ReadRow(&row, int(v.Row))
			filler.fillRow(&row)
			for entry, j := range row.Cols {
				if indices[j] > 0 {
					callback(int(indices[j]-1), v, row.Values[entry])
				}
			}
		}
	}
}
