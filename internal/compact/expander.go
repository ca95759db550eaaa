package compact

import (
	"math"

	"perceptron/internal/core"
	"perceptron/internal/linear"
	"perceptron/internal/rows"
	"perceptron/internal/scale"
)

// An Expander writes the compact weights of one training run to one copy of the whole model. It allocates
// that copy on first use, so a trial run has none.
type Expander struct {
	mapping   *Mapping
	x         *rows.View
	unitCount int
	initUnits func(units []core.Unit, start Model) // or nil

	compactColumns, columns []scale.Column
	units                   []core.Unit
	isCurrent               bool // units has the running weights, as of the last ExpandUpdate
}

// NewExpander returns an Expander for a run on the compact x, with these compact columns. initUnits sets the
// initial weights in zeroed units, which the inactive columns keep. It is nil if they are all 0.
func (m *Mapping) NewExpander(x *rows.View, unitCount int, columns []scale.Column, initUnits func(units []core.Unit, start Model)) *Expander {
	return &Expander{mapping: m, x: x, unitCount: unitCount, initUnits: initUnits, compactColumns: columns}
}

// Model returns the units and the scaling of the whole model. The units have their initial weights until
// the first Expand.
func (e *Expander) Model() ([]core.Unit, []scale.Column) {
	if e.units == nil {
		start := e.mapping.Original
		start.Columns = e.mapping.expandColumns(e.compactColumns)
		e.columns = start.Columns
		e.units = linear.NewUnits(e.unitCount, start.ColumnCount, nil)
		if e.initUnits != nil {
			e.initUnits(e.units, start)
		}
	}
	return e.units, e.columns
}

// Expand writes the compact units to Model, and returns it.
func (e *Expander) Expand(compact []core.Unit) ([]core.Unit, []scale.Column) {
	// A write may miss the cache or cause a page fault, so it costs about as much as this many multiplications.
	const workPerWeight, minRangeLen = 32, 256
	isZero := e.units == nil && e.initUnits == nil
	units, columns := e.Model()
	originalCols := e.mapping.originalCols
	work := workPerWeight * int64(len(units)) * int64(len(originalCols))
	_ = e.x.Monitor.ForEachRange(len(originalCols), work, minRangeLen, func(_, lo, hi int) error { // cannot fail
		for k := range units {
			weights := units[k].Weights
			for j, w := range compact[k].Weights[lo:hi] {
				if math.Float64bits(w) != 0 || !isZero { // a page that is never written uses no memory
					weights[originalCols[lo+j]] = w
				}
			}
		}
		return nil
	})
	for k := range units {
		units[k].Bias = compact[k].Bias
	}
	e.isCurrent = false
	return units, columns
}

// ExpandUpdate is Expand for the running weights, and must be called after each update. That update changed
// only updatedUnits, in the columns of row and in centeredCols.
func (e *Expander) ExpandUpdate(compact []core.Unit, updatedUnits [2]int, row int, centeredCols []uint32) ([]core.Unit, []scale.Column) {
	if !e.isCurrent {
		e.Expand(compact)
		e.isCurrent = true
	}
	rowCols, _ := e.x.Sparse(row)
	for _, k := range updatedUnits {
		e.units[k].Bias = compact[k].Bias
		for _, cols := range [...][]uint32{rowCols, centeredCols} {
			for _, col := range cols {
				e.units[k].Weights[e.mapping.originalCols[col]] = compact[k].Weights[col]
			}
		}
	}
	return e.units, e.columns
}
