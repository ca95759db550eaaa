package online

import (
	"math"
	"slices"

	"perceptron/internal/rows"
)

// An outage is a dense column that is stuck on a sentinel value, which then counts as missing.
type outage struct {
	col   int
	value float64
}

// isSameValue reports whether x and y are equal, or both missing.
func isSameValue(x, y float64) bool { return x == y || math.IsNaN(x) && math.IsNaN(y) }

// maskOutages changes r to a row with NaN in place of each sentinel, which is stored in s.
func (m *Model) maskOutages(s *Scratch, r *Row) {
	s.maskedCols = append(s.maskedCols[:0], r.Cols...)
	s.maskedValues = s.maskedValues[:0]
	for k := range r.Len() {
		s.maskedValues = append(s.maskedValues, rows.ValueOrOne(r.Values, k))
	}
	for _, o := range m.outages {
		k := o.col
		if !r.IsDense() {
			k = slices.Index(r.Cols, o.col)
		}
		if k < 0 && o.value == 0 { // a sparse row omits its zeros
			s.maskedCols = append(s.maskedCols, o.col)
			s.maskedValues = append(s.maskedValues, math.NaN())
		} else if k >= 0 && s.maskedValues[k] == o.value {
			s.maskedValues[k] = math.NaN()
		}
	}
	if len(s.maskedValues) == 0 {
		return
	}
	if !r.IsDense() {
		r.Cols = s.maskedCols
	}
	r.Values, r.MayHaveNaN = s.maskedValues, true
}

// imputeValues returns r's values with each NaN replaced by its column's center, stored in s.
func (m *Model) imputeValues(s *Scratch, r *Row) []float64 {
	s.imputedValues = append(s.imputedValues[:0], r.Values...)
	for k, v := range r.Values {
		if !math.IsNaN(v) {
			continue
		}
		s.imputedValues[k] = 0
		if found := m.findSlot(r.Col(k)); found.key != 0 {
			s.imputedValues[k] = m.stats[found.statsIndex].exportScaling().Mean
		}
	}
	return s.imputedValues
}
