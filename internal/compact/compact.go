// Package compact lets Fit train on the active columns of sparse rows, under indices of their own. It
// converts weights and column scalings between those indices and the model's.
package compact

import (
	"slices"

	"perceptron/internal/core"
	"perceptron/internal/linear"
	"perceptron/internal/rows"
	"perceptron/internal/scale"
)

// A Model is the state from which training starts.
type Model struct {
	ColumnCount int
	WarmStart   []core.Unit    // or nil; read-only
	Columns     []scale.Column // or nil; read-only
}

// A Mapping relates the compact columns to the model's.
type Mapping struct {
	// Original has the model's columns, and Compact the active ones.
	Original, Compact Model
	originalCols      []uint32 // by compact column
	inactive          scale.Column
}

// NewMapping replaces x by a compact view for training unitCount units. The caller must Release that view.
// If original has no Columns and training adds them, an inactive column gets inactive.
//
// It returns nil, and leaves x, if the size of the model already follows that of the data: if x is dense, has
// an entry for each weight, or has more active columns than inactive ones.
func NewMapping(x *rows.View, unitCount int, original Model, inactive scale.Column) *Mapping {
	if !x.IsSparse() || len(x.Cols) >= unitCount*x.ColumnCount {
		return nil
	}
	extraCols := []uint32{0} // a model has at least one column
	for col, column := range original.Columns {
		if column.Mean != 0 { // every update changes a centered column, even where the row is 0
			extraCols = append(extraCols, uint32(col))
		}
	}
	active := x.FindActiveColumns(extraCols)
	if 2*active.Count() > x.ColumnCount {
		return nil
	}
	*x = x.Compact(active)
	m := &Mapping{Original: original, Compact: Model{ColumnCount: x.ColumnCount}, originalCols: x.Compaction.OriginalCols, inactive: inactive}
	if original.WarmStart != nil {
		m.Compact.WarmStart = m.GatherUnits(original.WarmStart)
	}
	if original.Columns != nil {
		m.Compact.Columns = make([]scale.Column, x.ColumnCount)
		gather(m.Compact.Columns, original.Columns, m.originalCols)
	}
	return m
}

// GatherUnits returns a compact copy of units.
func (m *Mapping) GatherUnits(units []core.Unit) []core.Unit {
	gathered := linear.NewUnits(len(units), m.Compact.ColumnCount, nil)
	for k := range units {
		gathered[k].Bias = units[k].Bias
		gather(gathered[k].Weights, units[k].Weights, m.originalCols)
	}
	return gathered
}

// expandColumns returns the scaling of all the model's columns, or nil if compact is nil.
func (m *Mapping) expandColumns(compact []scale.Column) []scale.Column {
	if compact == nil {
		return nil
	}
	columns := slices.Clone(m.Original.Columns)
	if columns == nil {
		columns = slices.Repeat([]scale.Column{m.inactive}, m.Original.ColumnCount)
	}
	for j, col := range m.originalCols {
		columns[col] = compact[j]
	}
	return columns
}

func gather[E any](compact, original []E, originalCols []uint32) {
	for j, col := range originalCols {
		compact[j] = original[col]
	}
}
