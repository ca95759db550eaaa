package maxmargin

import (
	"math"

	"perceptron/internal/core"
	"perceptron/internal/rows"
)

// A transform maps the columns of x to the solver's columns: it drops the constant ones,
// and translates those far from 0 toward 0.
type transform struct {
	x       *rows.View
	columns []columnRange
	indices []int32 // for each column of x, 1 + its index in columns, or 0 if it is dropped
}

type columnRange struct {
	column    int
	low, high float64
	// origin is 0 unless every value is within a factor of 2 of it, which makes
	// subtracting it exact (Sterbenz lemma).
	origin float64
}

func (r columnRange) maxAbs() float64 {
	return max(math.Abs(r.low-r.origin), math.Abs(r.high-r.origin))
}

// newTransform computes the range of each column of x, which must be finite.
func newTransform(x *rows.View) transform {
	tr := transform{x: x, indices: make([]int32, x.ColumnCount)}
	var (
		ranges []columnRange
		counts []int
	)
	for i := range x.RowCount {
		for j, v := range x.Entries(i) {
			if tr.indices[j] == 0 {
				tr.indices[j] = int32(len(ranges) + 1)
				ranges, counts = append(ranges, columnRange{low: v, high: v}), append(counts, 0)
			}
			k := tr.indices[j] - 1
			counts[k]++
			if v < ranges[k].low {
				ranges[k].low = v
			} else if v > ranges[k].high {
				ranges[k].high = v
			}
		}
	}
	for j, index := range tr.indices {
		if index == 0 {
			continue
		}
		r := ranges[index-1]
		r.column = j
		if counts[index-1] < x.RowCount {
			r.low, r.high = min(r.low, 0), max(r.high, 0)
		}
		switch {
		case r.low == r.high:
			tr.indices[j] = 0
			continue
		case r.low >= r.high/2 && r.low > 0:
			r.origin = r.low
		case r.high <= r.low/2 && r.high < 0:
			r.origin = r.high
		}
		tr.columns = append(tr.columns, r)
		tr.indices[j] = int32(len(tr.columns))
	}
	return tr
}

// relativeError bounds a score's rounding error, as a fraction of the sum of its terms' magnitudes.
func (tr *transform) relativeError() float64 { return float64(tr.x.ColumnCount+2) * 0x1p-52 }

// meanTolerance is the maximum difference in column r at which two class means count as
// equal. It allows for the rounding error of a user's own verification.
func (tr *transform) meanTolerance(r columnRange) float64 {
	const rangeFraction = 0.9e-9
	return float64(rangeFraction*r.high) - float64(rangeFraction*r.low) + float64(tr.relativeError()*max(-r.low, r.high))
}

// uniformScale returns one power of two for all columns, which preserves the geometry.
func (tr *transform) uniformScale() float64 {
	var maxAbs float64
	for _, r := range tr.columns {
		maxAbs = max(maxAbs, r.maxAbs())
	}
	return core.NormalizingScale(maxAbs)
}

// newSolver returns a solver for a transformed copy of x. Each column is multiplied by its scale, a power of two.
func (tr *transform) newSolver(t []float64, scale func(columnRange) float64) *activeSet {
	x, d := tr.x, len(tr.columns)
	s := &activeSet{t: t, x: rows.View{RowCount: x.RowCount, ColumnCount: d, Stride: d}, maxAbs: make([]float64, d), margins: make([]float64, x.RowCount)}
	scales := make([]float64, d)
	for k, r := range tr.columns {
		scales[k] = scale(r)
		s.maxAbs[k] = r.maxAbs() * scales[k]
	}
	if x.IsSparse() {
		s.x.RowOffsets = make([]int, x.RowCount+1)
		s.x.Cols, s.x.Values = make([]uint32, 0, len(x.Cols)), make([]float64, 0, len(x.Cols))
	} else {
		s.x.Values = make([]float64, 0, x.RowCount*d)
	}
	for i := range x.RowCount {
		for j, v := range x.Entries(i) {
			if k := tr.indices[j] - 1; k >= 0 {
				s.x.Values = append(s.x.Values, (v-tr.columns[k].origin)*scales[k])
				if x.IsSparse() {
					s.x.Cols = append(s.x.Cols, uint32(k))
				}
			}
		}
		if x.IsSparse() {
			s.x.RowOffsets[i+1] = len(s.x.Cols)
		}
	}
	return s
}

// toRaw converts a hyperplane over the uniformly scaled columns into one over the columns of x.
func (tr *transform) toRaw(plane Hyperplane) Hyperplane {
	raw, scale := Hyperplane{Weights: make([]float64, tr.x.ColumnCount), Bias: plane.Bias}, tr.uniformScale()
	var offset float64
	for k, r := range tr.columns {
		raw.Weights[r.column] = float64(plane.Weights[k]*scale) + 0
		offset += float64(raw.Weights[r.column] * r.origin)
	}
	raw.Bias -= offset
	return raw
}

// verifyCertificate reports whether the two classes' weighted means are equal within meanTolerance.
func (tr *transform) verifyCertificate(certificate *Certificate, t []float64) bool {
	gaps := make([]float64, len(tr.columns))
	var hasClass [2]bool
	for i, row := range certificate.Rows {
		hasClass[classIndex(t[row])] = true
		for j, v := range tr.x.Entries(row) {
			if k := tr.indices[j] - 1; k >= 0 {
				gaps[k] += float64(t[row] * certificate.Mix[i] / 2 * (v - tr.columns[k].origin))
			}
		}
	}
	for k, r := range tr.columns {
		if !(2*math.Abs(gaps[k]) <= tr.meanTolerance(r)) {
			return false
		}
	}
	return hasClass[0] && hasClass[1]
}
