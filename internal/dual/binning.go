package dual

import (
	"math"
	"slices"

	"perceptron/internal/core"
	"perceptron/internal/parallel"
	"perceptron/internal/progress"
	"perceptron/internal/rows"
)

// A columnSummary describes all the training values of a column.
type columnSummary struct {
	low, high     float64 // low > high before the first value
	isMultivalued bool    // the column has more than two distinct values
	hasMissing    bool
}

// addRow adds a value to each summary.
func addRow(summaries []columnSummary, row []float64) {
	for k, v := range row[:len(summaries)] {
		s := &summaries[k]
		if s.isMultivalued && v >= s.low && v <= s.high {
			continue
		}
		// A flag's value is unpredictable, so its two tests share one branch.
		if core.BoolToInt(v == s.low)|core.BoolToInt(v == s.high) == 0 {
			s.addNewValue(v)
		}
	}
}

func (s *columnSummary) addNewValue(v float64) {
	if math.IsNaN(v) {
		s.hasMissing = true
		return
	}
	s.isMultivalued = s.isMultivalued || s.low < s.high
	if v < s.low {
		s.low = v
	}
	if v > s.high {
		s.high = v
	}
}

// A columnReader reads the active columns of rows.
type columnReader struct {
	x      *rows.View
	cols   []uint32 // nil for a dense x, whose columns are all read
	buffer []float64
}

// readRow returns values that are valid until the next call.
func (r *columnReader) readRow(i int32) []float64 {
	if r.cols == nil {
		return r.x.Dense(int(i))
	}
	r.buffer = r.x.AppendColumns(r.buffer[:0], int(i), r.cols)
	return r.buffer
}

func (r *columnReader) summarizeColumns(samples []core.Sample, tracker *progress.Tracker) []columnSummary {
	columnCount := len(r.readRow(samples[0].Row))
	newSummaries := func() []columnSummary {
		return slices.Repeat([]columnSummary{{low: math.Inf(1), high: math.Inf(-1)}}, columnCount)
	}
	var partial [parallel.MaxWorkers][]columnSummary
	_ = parallel.ForEachRange(len(samples), 6*int64(len(samples))*int64(columnCount), 0, func(worker, first, end int) error { // cannot fail
		tracker.Advance(0)
		if partial[worker] == nil {
			partial[worker] = newSummaries()
		}
		summaries, reader := partial[worker], columnReader{x: r.x, cols: r.cols}
		for _, sample := range samples[first:end] {
			addRow(summaries, reader.readRow(sample.Row))
		}
		return nil
	})
	tracker.Advance(0)
	merged := newSummaries()
	for _, summaries := range partial {
		for k, s := range summaries {
			if s.low <= s.high {
				addRow(merged[k:k+1], []float64{s.low})
				addRow(merged[k:k+1], []float64{s.high})
			}
			merged[k].isMultivalued = merged[k].isMultivalued || s.isMultivalued
			merged[k].hasMissing = merged[k].hasMissing || s.hasMissing
		}
	}
	return merged
}

// computeBins computes bin edges, with ranges from summaries and quantiles from quantileSamples. It omits
// constant columns, and adds an indicator for each column that has both values and missing values.
func (r *columnReader) computeBins(summaries []columnSummary, quantileSamples []core.Sample, tracker *progress.Tracker) binner {
	values := make([]float64, 0, len(quantileSamples)*len(summaries))
	for _, sample := range quantileSamples {
		values = append(values, r.readRow(sample.Row)...)
	}
	const sortWork = 512 // per value, in multiplications
	features := make([][]feature, len(summaries))
	parallel.ForEachTask(len(summaries), sortWork*int64(len(values)), func(_, k int) {
		tracker.Advance(0)
		s, col := &summaries[k], uint32(k)
		if r.cols != nil {
			col = r.cols[k]
		}
		if s.low < s.high {
			features[k] = []feature{s.newFeature(col, values[k:], len(summaries))}
		}
		if s.hasMissing && s.low <= s.high {
			features[k] = append(features[k], feature{col, []int64{toSortKey(math.Inf(1))}, maxBin})
		}
	})
	tracker.Advance(0)
	return newBinner(slices.Concat(features...))
}

// newFeature bins a column that is not constant, given a sample of its values, stride apart. A missing
// value gets the bin of the sample's median.
func (s *columnSummary) newFeature(col uint32, values []float64, stride int) feature {
	sorted := append(make([]float64, 0, len(values)/stride+3), s.low)
	highCount := 0
	for i := 0; i < len(values); i += stride {
		sorted = append(sorted, values[i])
		highCount += core.BoolToInt(values[i] == s.high)
	}
	sorted = append(slices.DeleteFunc(sorted, math.IsNaN), s.high)
	if !s.isMultivalued {
		edge := max(toSortKey(interpolate(s.low, s.high, 0.5)), toSortKey(s.low)+1)
		return feature{col, []int64{edge}, byte(maxBin * core.BoolToInt(2*(highCount+1) > len(sorted)))}
	}
	slices.Sort(sorted)
	f := feature{col: col, edges: computeEdges(sorted)}
	f.missingBin = f.findBin(sorted[(len(sorted)-1)/2])
	return f
}

// interpolate returns (1-fraction)·a + fraction·b, clamped to [a, b].
func interpolate(a, b, fraction float64) float64 {
	return max(a, min(float64((1-fraction)*a)+float64(fraction*b), b))
}

// computeEdges returns bin edges such that a value's bin is the mean of its rank and its position in
// the range, both on a scale of 0 to maxBin. The rank separates typical values despite a heavy tail, and
// the position keeps the tail distant. The bin is interpolated linearly between the values in sorted,
// which must include the column's minimum and maximum.
func computeEdges(sorted []float64) []int64 {
	// Ties get their mid-rank, represented here as first + end.
	distinct, ranks := make([]float64, 0, len(sorted)), make([]float64, 0, len(sorted))
	for first, end := 0, 0; first < len(sorted); first = end {
		for end < len(sorted) && sorted[end] == sorted[first] {
			end++
		}
		distinct = append(distinct, sorted[first])
		ranks = append(ranks, float64(first+end))
	}
	last := len(distinct) - 1
	positions := computePositions(distinct)
	edges := make([]int64, 0, maxBin)
	bin := 0.0
	for i := 1; i <= last; i++ {
		rank := (ranks[i] - ranks[0]) / (ranks[last] - ranks[0])
		nextBin := float64((rank + positions[i]/positions[last]) * (maxBin / 2.0))
		for edgeBin := float64(len(edges)) + 0.5; edgeBin <= nextBin; edgeBin++ {
			key := toSortKey(interpolate(distinct[i-1], distinct[i], (edgeBin-bin)/(nextBin-bin)))
			if len(edges) > 0 {
				key = max(key, edges[len(edges)-1]) // keeps the edges ascending despite rounding
			}
			edges = append(edges, max(key, toSortKey(distinct[i-1])+1))
		}
		bin = nextBin
	}
	return edges
}

// computePositions returns the distance of each value from the first, in arbitrary units. No gap between
// neighbors counts as more than twice the interdecile range, so an outlier does not take all the range.
func computePositions(distinct []float64) []float64 {
	last := len(distinct) - 1
	scale := core.NormalizingScale(max(-distinct[0], distinct[last])) // prevents overflow
	maxGap := 2 * (float64(scale*distinct[last-(last+8)/10]) - float64(scale*distinct[(last+8)/10]))
	if maxGap <= 0 {
		maxGap = math.Inf(1)
	}
	positions := make([]float64, len(distinct))
	for i := 1; i <= last; i++ {
		positions[i] = positions[i-1] + min(float64(scale*distinct[i])-float64(scale*distinct[i-1]), maxGap)
	}
	return positions
}
