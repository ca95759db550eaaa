package rows

import (
	"perceptron/internal/asm"
	"perceptron/internal/core"
)

// Score returns the reference score of row i.
func (x *View) Score(i int, w []float64, bias float64) float64 {
	var r Row
	x.ReadRow(&r, i)
	return r.Dot(w) + bias
}

// Scores sets out to the reference scores of the rows that start at row first.
func (x *View) Scores(out []float64, first int, w []float64, bias float64) {
	switch {
	case x.IsSparse():
		asm.ScoreSparse(out, x.RowOffsets[first:], x.Cols, x.Values, w, bias)
	case x.IsColumnMajor:
		asm.ScoreColumns(out, x.Values[first:], x.Stride, w, bias)
	default:
		asm.ScoreRows(out, x.Values[first*x.Stride:], x.Stride, w, bias)
	}
}

// ScoreSigns is Scores for callers that use only the signs; see asm.ScoreSigns.
func (x *View) ScoreSigns(out []float64, first int, w []float64, bias float64) {
	if x.IsSparse() || x.IsColumnMajor {
		x.Scores(out, first, w, bias)
	} else {
		asm.ScoreSigns(out, x.Values[first*x.Stride:], x.Stride, w, bias)
	}
}

// AddTo adds c times row i to w.
func (x *View) AddTo(w []float64, i int, c float64) {
	if x.IsSparse() {
		cols, values := x.Sparse(i)
		asm.AddScaledSparse(w, 1, cols, values, c)
	} else {
		asm.AddScaled(w, x.Dense(i), c)
	}
}

// A Row is a vector to add to a unit.
type Row struct {
	Values []float64
	Cols   []uint32 // used only if Sparse
	Sparse bool
	// IsTemporary is true if the next row will overwrite Values and Cols.
	IsTemporary bool
	// BiasInput is the input that multiplies the bias.
	BiasInput float64
}

// ReadRow sets the values of r to those of row i.
func (x *View) ReadRow(r *Row, i int) {
	r.Sparse = x.IsSparse()
	if r.Sparse {
		r.Cols, r.Values = x.Sparse(i)
	} else {
		r.Values = x.Dense(i)
	}
}

// Dot returns the reference sum of the products of r and w.
func (r *Row) Dot(w []float64) float64 {
	if r.Sparse {
		return asm.SparseDot(w, r.Cols, r.Values)
	}
	return asm.Dot(w, r.Values)
}

// AddTo adds c·r to the weights of unit, and c·BiasInput to its bias.
func (r *Row) AddTo(unit *core.Unit, c float64) {
	unit.Bias += float64(c * r.BiasInput)
	if r.Sparse {
		asm.AddScaledSparse(unit.Weights, 1, r.Cols, r.Values, c)
	} else {
		asm.AddScaled(unit.Weights, r.Values, c)
	}
}

// Column returns the column of Values[k].
func (r *Row) Column(k int) int {
	if r.Sparse {
		return int(r.Cols[k])
	}
	return k
}
