// Package rows converts any mat.Matrix to a validated View, builds compressed sparse rows, and
// distributes ranges of rows among goroutines.
package rows

import (
	"fmt"
	"iter"

	"gonum.org/v1/gonum/mat"

	"perceptron/internal/asm"
	"perceptron/internal/core"
	"perceptron/internal/progress"
)

// A View is a matrix in row-major, column-major or compressed sparse row (CSR) format. Scores,
// ScoreSigns, Entries and TransposeInto read a column-major view; for the rest, call ToRowMajor.
type View struct {
	RowCount, ColumnCount int
	Values                []float64

	Stride        int // dense: the offset between rows, or between columns if IsColumnMajor
	IsColumnMajor bool
	isCopy        bool // Values was allocated by ToRowMajor

	RowOffsets []int // sparse: row i is [RowOffsets[i], RowOffsets[i+1]) of Cols and Values
	Cols       []uint32
	// Compaction is nil unless the view is from Compact.
	Compaction *Compaction

	// Monitor is nil except in a Fit with Settings.OnProgress. Long passes over the rows poll it.
	Monitor *progress.Monitor
}

// A ValueError is a NaN or ±Inf in the data.
type ValueError struct {
	Row, Col int
	Value    float64
}

func (e ValueError) Error() string {
	return fmt.Sprintf("row %d, column %d is %v", e.Row, e.Col, e.Value)
}

// ShapeError returns an error for mismatched dimensions, which wraps mat.ErrShape.
func ShapeError(format string, args ...any) error {
	return fmt.Errorf("perceptron: %s: %w", fmt.Sprintf(format, args...), mat.ErrShape)
}

// ViewRow returns a view of one dense row.
func ViewRow(values []float64) View {
	return View{RowCount: 1, ColumnCount: len(values), Values: values, Stride: len(values)}
}

// IsSparse reports whether the rows are compressed.
func (x *View) IsSparse() bool { return x.RowOffsets != nil }

// Dense returns row i of a row-major view.
func (x *View) Dense(i int) []float64 { return x.Values[i*x.Stride:][:x.ColumnCount] }

// Sparse returns the columns and values of row i of a sparse view.
func (x *View) Sparse(i int) ([]uint32, []float64) {
	lo, hi := x.RowOffsets[i], x.RowOffsets[i+1]
	return x.Cols[lo:hi], x.Values[lo:hi]
}

// StoredValues returns the stored values of row i, in column order.
func (x *View) StoredValues(i int) []float64 {
	if x.IsSparse() {
		return x.Values[x.RowOffsets[i]:x.RowOffsets[i+1]]
	}
	return x.Dense(i)
}

// Entries yields the column and value of each stored entry of row i.
func (x *View) Entries(i int) iter.Seq2[int, float64] {
	return func(yield func(int, float64) bool) {
		first, step, count := i*x.Stride, 1, x.ColumnCount
		switch {
		case x.IsSparse():
			first, count = x.RowOffsets[i], x.RowOffsets[i+1]-x.RowOffsets[i]
		case x.IsColumnMajor:
			first, step = i, x.Stride
		}
		for k := range count {
			j := k
			if x.IsSparse() {
				j = int(x.Cols[first+k])
			}
			if !yield(j, x.Values[first+k*step]) {
				return
			}
		}
	}
}

// AppendColumns appends to out the values of row i in the columns cols, which must be ascending and
// include every column where the row is not 0.
func (x *View) AppendColumns(out []float64, i int, cols []uint32) []float64 {
	out = append(out, make([]float64, len(cols))...)
	row := out[len(out)-len(cols):]
	k := 0
	for j, v := range x.Entries(i) {
		if v != 0 {
			for int(cols[k]) != j {
				k++
			}
			row[k] = v
		}
	}
	return out
}

var rowMajorPool core.Pool[float64]

// ToRowMajor returns x, or a row-major copy if x is column-major.
func (x *View) ToRowMajor() View {
	if !x.IsColumnMajor {
		return *x
	}
	source, values := *x, rowMajorPool.Get(x.RowCount*x.ColumnCount)
	_ = source.ForEachChunk(1, func(_, lo, hi int) error {
		source.TransposeInto(values[lo*source.ColumnCount:hi*source.ColumnCount], lo)
		return nil
	})
	return View{RowCount: x.RowCount, ColumnCount: x.ColumnCount, Values: values, Stride: x.ColumnCount, isCopy: true, Monitor: x.Monitor}
}

// Release returns the memory of a copy from ToRowMajor or Compact to the pool. x must not be used afterwards.
func (x *View) Release() {
	if x.isCopy {
		rowMajorPool.Put(x.Values)
		*x = View{}
	} else if x.Compaction != nil {
		colsPool.Put(x.Cols)
		*x = View{}
	}
}

// TransposeInto fills out, in row-major order, with the rows of a column-major x that start at row
// first. It copies eight columns at a time, which fill a cache line.
func (x *View) TransposeInto(out []float64, first int) {
	n, j := len(out)/x.ColumnCount, 0
	column := func(j int) []float64 { return x.Values[j*x.Stride+first:][:n] }
	for ; j+8 <= x.ColumnCount; j += 8 {
		c0, c1, c2, c3 := column(j), column(j+1), column(j+2), column(j+3)
		c4, c5, c6, c7 := column(j+4), column(j+5), column(j+6), column(j+7)
		for i := range n {
			to := (*[8]float64)(out[i*x.ColumnCount+j:])
			to[0], to[1], to[2], to[3] = c0[i], c1[i], c2[i], c3[i]
			to[4], to[5], to[6], to[7] = c4[i], c5[i], c6[i], c7[i]
		}
	}
	for ; j < x.ColumnCount; j++ {
		for i, v := range column(j) {
			out[i*x.ColumnCount+j] = v
		}
	}
}

// CheckRow returns a ValueError for the first value of row i that is not finite.
func (x *View) CheckRow(i int) error {
	for j, v := range x.Entries(i) {
		if !core.IsFinite(v) {
			return ValueError{i, x.Compaction.Original(j), v}
		}
	}
	return nil
}

// CheckFinite returns approximately the largest absolute value in x, or a ValueError for the first
// value that is not finite.
func (x *View) CheckFinite() (maxAbs float64, err error) {
	if x.IsSparse() || x.Stride == x.ColumnCount {
		maxAbs = asm.MaxAbs(x.Values)
	} else {
		for i := range x.RowCount {
			maxAbs = max(maxAbs, asm.MaxAbs(x.Dense(i)))
		}
	}
	for i := 0; !core.IsFinite(maxAbs) && err == nil && i < x.RowCount; i++ {
		err = x.CheckRow(i)
	}
	return maxAbs, err
}
