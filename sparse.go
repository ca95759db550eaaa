package perceptron

import (
	"errors"
	"math"
	"slices"

	"gonum.org/v1/gonum/mat"

	"perceptron/internal/rows"
)

// Sparse is a matrix that stores only its non-zero entries, 12 bytes each, and
// grows a row at a time. Use it for text and other high-dimensional rows: the
// models' time is then proportional to the non-zeros, and the results are those
// of the same rows stored densely, bit for bit.
//
// Any number of goroutines may read a Sparse that none is changing. A copy by
// value shares the storage, so use only one of the two.
type Sparse struct{ rows rows.Compressed }

var (
	_ mat.Matrix         = (*Sparse)(nil)
	_ mat.NonZeroDoer    = (*Sparse)(nil)
	_ mat.RowNonZeroDoer = (*Sparse)(nil)
)

// NewSparse returns a matrix with this many columns and no rows.
func NewSparse(cols int) *Sparse { return &Sparse{rows.NewCompressed(cols)} }

// AppendRow adds a row that has values[k] in column cols[k]. Columns may come
// in any order, and repeats add up in the order given. With nil values each
// counts 1, which suits hashed words. The slices are copied.
//
// A column out of range wraps [mat.ErrShape], and NaN or ±Inf is
// [ErrNonFinite]. On error no row is added.
func (s *Sparse) AppendRow(cols []int, values []float64) error {
	if s == nil {
		return errors.New("perceptron: the Sparse is nil")
	}
	return publicError(s.rows.Append(cols, values))
}

// Reset removes all rows and keeps the storage, so that refilling the matrix
// allocates nothing.
func (s *Sparse) Reset() {
	if s != nil {
		s.rows.Reset()
	}
}

// Dims returns the number of rows and columns.
func (s *Sparse) Dims() (r, c int) {
	if s == nil {
		return 0, 0
	}
	return s.rows.Dims()
}

// At returns the entry in row i and column j. Like every [mat.Matrix], it
// panics if either is out of range.
func (s *Sparse) At(i, j int) float64 {
	r, c := s.Dims()
	if i < 0 || i >= r {
		panic(mat.ErrRowAccess)
	}
	if j < 0 || j >= c {
		panic(mat.ErrColAccess)
	}
	cols, values := s.rows.Row(i)
	k, found := slices.BinarySearch(cols, uint32(j))
	if !found || uint64(j) > math.MaxUint32 {
		return 0
	}
	return values[k]
}

// T returns the transpose, without a copy.
func (s *Sparse) T() mat.Matrix { return mat.Transpose{Matrix: s} }

// DoNonZero calls fn for each non-zero entry, row by row.
func (s *Sparse) DoNonZero(fn func(i, j int, v float64)) {
	r, _ := s.Dims()
	for i := range r {
		s.DoRowNonZero(i, fn)
	}
}

// DoRowNonZero calls fn for each non-zero entry of row i, in column order. A
// row out of range has none.
func (s *Sparse) DoRowNonZero(i int, fn func(i, j int, v float64)) {
	if r, _ := s.Dims(); i < 0 || i >= r {
		return
	}
	cols, values := s.rows.Row(i)
	for k, j := range cols {
		fn(i, int(j), values[k])
	}
}

// watchReset returns a function that reports whether x has been Reset since, or nil
// if x is not read in place as a Sparse.
func watchReset(x mat.Matrix) (wasReset func() bool) {
	if s, ok := x.(*Sparse); ok && s != nil {
		return s.rows.WatchReset()
	}
	return nil
}

// readRows sets view to the rows of x, which must have columnCount columns; with
// 0, any number that a model can hold.
func readRows(view *rows.View, x mat.Matrix, columnCount int) (err error) {
	if dense, ok := x.(*mat.Dense); ok && dense != nil {
		raw := dense.RawMatrix()
		err = view.SetGeneral(&raw)
	} else if s, ok := x.(*Sparse); ok && s != nil {
		*view = s.rows.View()
		err = rows.CheckDims(view.RowCount, view.ColumnCount)
	} else {
		*view, err = rows.Read(x, func(_, actual int, _ bool) error { return checkInputColumns(actual, columnCount) })
		return publicError(err)
	}
	if err != nil || view.ColumnCount == columnCount {
		return err
	}
	return checkInputColumns(view.ColumnCount, columnCount)
}

func checkInputColumns(actual, columnCount int) error {
	if columnCount == 0 {
		return checkModelSize(1, actual)
	}
	return checkColumnCount(actual, columnCount)
}
