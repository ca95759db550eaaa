package scale

import (
	"math"
	"slices"

	"perceptron/internal/core"
	"perceptron/internal/wire"
)

// SparseColumns holds a model's columns as the binary format stores them: only those that
// differ from a default Column.
type SparseColumns struct {
	form    int
	cols    []int
	columns []Column
}

// The form selects the default Column. formNone means that the model has no columns.
const (
	formNone = iota
	formDefaultConstant
	formDefaultUnscaled
)

func defaultColumn(form int) Column {
	if form == formDefaultConstant {
		return Column{}
	}
	return Unscaled
}

func (c Column) equalBits(other Column) bool {
	return math.Float64bits(c.Mean) == math.Float64bits(other.Mean) && math.Float64bits(c.StdDev) == math.Float64bits(other.StdDev)
}

// Encode appends columns, which may be empty, to e.
func Encode(e *wire.Encoder, columns []Column) {
	if len(columns) == 0 {
		e.Int(formNone)
		return
	}
	var counts [formDefaultUnscaled + 1]int
	for _, column := range columns {
		counts[formDefaultConstant] += core.BoolToInt(column.equalBits(Column{}))
		counts[formDefaultUnscaled] += core.BoolToInt(column.equalBits(Unscaled))
	}
	form := formDefaultUnscaled
	if counts[formDefaultConstant] > counts[formDefaultUnscaled] {
		form = formDefaultConstant
	}
	e.Int(form)
	e.Int(len(columns) - counts[form])
	var deltas wire.DeltaCoder
	for j, column := range columns {
		if !column.equalBits(defaultColumn(form)) {
			deltas.Put(e, j)
			e.Uint(math.Float64bits(column.Mean)) // a varint, so a mean of 0 takes one byte
			e.Floats(column.StdDev)
		}
	}
}

// Decode reads what Encode wrote, for a model with columnCount columns.
func Decode(d *wire.Decoder, columnCount int) (s SparseColumns) {
	s.form = d.Int(formDefaultUnscaled)
	if s.form == formNone {
		return s
	}
	var deltas wire.DeltaCoder
	for range d.Count(10) {
		col := deltas.Get(d, int64(columnCount)-1)
		column := Column{math.Float64frombits(d.Uint()), d.NonNegativeFloat()}
		if !core.IsFinite(column.Mean) {
			d.Failf("the mean of column %d is not finite: %v", col, column.Mean)
		}
		s.cols, s.columns = append(s.cols, col), append(s.columns, column)
	}
	return s
}

// At returns column col, which is Unscaled if no columns were saved.
func (s *SparseColumns) At(col int) Column {
	if k, found := slices.BinarySearch(s.cols, col); found {
		return s.columns[k]
	}
	return defaultColumn(s.form)
}

// All returns all columnCount columns, or nil if none were saved.
func (s *SparseColumns) All(columnCount int) []Column {
	if s.form == formNone {
		return nil
	}
	columns := slices.Repeat([]Column{defaultColumn(s.form)}, columnCount)
	for k, col := range s.cols {
		columns[col] = s.columns[k]
	}
	return columns
}
