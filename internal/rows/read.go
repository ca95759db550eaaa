package rows

import (
	"errors"
	"fmt"
	"math"
	"reflect"
	"runtime"

	"perceptron/internal/core"

	"gonum.org/v1/gonum/blas/blas64"
	"gonum.org/v1/gonum/mat"
)

// MaxCopiedValues is the maximum size of a matrix that is read through At.
const MaxCopiedValues = min(1<<32, math.MaxInt/8)

var (
	// ErrNil is the error for a nil matrix.
	ErrNil   = errors.New("perceptron: x is nil")
	errEmpty = fmt.Errorf("perceptron: x is empty: %w", mat.ErrZeroLength)
)

// CheckDims rejects a matrix that is empty, or has more than 2^31-1 rows.
func CheckDims(rowCount, columnCount int) error {
	switch {
	case rowCount <= 0 || columnCount <= 0:
		return errEmpty
	case rowCount > math.MaxInt32:
		return fmt.Errorf("perceptron: x has %d rows, which exceeds the limit of 2^31-1", rowCount)
	}
	return nil
}

// Read returns a view of m, and copies m only if its storage cannot be used in place. Before any copy
// it calls checkSize with the dimensions of m and whether the view will be sparse.
func Read(m mat.Matrix, checkSize func(rowCount, columnCount int, isSparse bool) error) (x View, err error) {
	m, isTransposed := untranspose(m)
	if isNil(reflect.ValueOf(m)) {
		return x, ErrNil
	}
	if hasEmbeddedNil(reflect.ValueOf(m), 0) {
		defer recoverNilPanic(m, &err)
	}
	x.RowCount, x.ColumnCount = m.Dims()
	if isTransposed {
		x.RowCount, x.ColumnCount = x.ColumnCount, x.RowCount
	}
	if err := CheckDims(x.RowCount, x.ColumnCount); err != nil {
		return x, err
	}
	_, isSparse := m.(mat.NonZeroDoer)
	if err := checkSize(x.RowCount, x.ColumnCount, isSparse); err != nil {
		return x, err
	}
	switch storage := m.(type) {
	case *mat.VecDense:
		raw := storage.RawVector()
		return x, x.setDense(raw.Data, raw.Inc, isTransposed)
	case mat.NonZeroDoer:
		if canUseFastPath(m, methodDoNonZero) {
			return compress(x.RowCount, x.ColumnCount, storage.DoNonZero, isTransposed)
		}
	case mat.RawMatrixer:
		if canUseFastPath(m, methodRawMatrix) {
			raw := storage.RawMatrix()
			return x, x.setDense(raw.Data, raw.Stride, isTransposed)
		}
	}
	if isTransposed {
		m = mat.Transpose{Matrix: m}
	}
	return copyElements(x.RowCount, x.ColumnCount, m, isSparse)
}

// untranspose unwraps nested transposes until it reaches nil or a matrix that it cannot unwrap.
func untranspose(m mat.Matrix) (_ mat.Matrix, isTransposed bool) {
	for {
		wrapper, ok := m.(mat.Untransposer)
		if !ok || isNil(reflect.ValueOf(m)) || !canUseFastPath(m, methodUntranspose) {
			return m, isTransposed
		}
		m, isTransposed = wrapper.Untranspose(), !isTransposed
	}
}

// recoverNilPanic converts the panic of a method call on an embedded nil to an error. An embedded nil
// is valid if the outer type declares every method that is called.
func recoverNilPanic(m mat.Matrix, err *error) {
	switch cause := recover().(type) {
	case nil:
	case runtime.Error:
		*err = fmt.Errorf("perceptron: x, a %T, embeds a nil matrix: %w", m, cause)
	default:
		panic(cause)
	}
}

// SetGeneral makes x a view of raw, the storage of a mat.Dense.
func (x *View) SetGeneral(raw *blas64.General) error {
	x.RowCount, x.ColumnCount = raw.Rows, raw.Cols
	if err := CheckDims(x.RowCount, x.ColumnCount); err != nil {
		return err
	}
	return x.setDense(raw.Data, raw.Stride, false)
}

// setDense checks values and stride against the dimensions of x, since assembly has no bounds checks.
func (x *View) setDense(values []float64, stride int, isColumnMajor bool) error {
	lineCount, lineLen := x.RowCount, x.ColumnCount
	if isColumnMajor {
		lineCount, lineLen = x.ColumnCount, x.RowCount
	}
	if lineCount == 1 {
		stride = lineLen
	}
	if stride < lineLen || stride > len(values) || int64(lineCount-1)*int64(stride)+int64(lineLen) > int64(len(values)) {
		return ShapeError("x is %d × %d but holds %d values with stride %d", x.RowCount, x.ColumnCount, len(values), stride)
	}
	x.Values, x.Stride, x.IsColumnMajor = values[:(lineCount-1)*stride+lineLen], stride, isColumnMajor
	// A contiguous vector has the same layout in row-major and column-major order.
	if isColumnMajor && (x.ColumnCount == 1 || stride == 1) {
		x.Stride, x.IsColumnMajor = x.ColumnCount, false
	}
	return nil
}

// copyElements copies m through At. gonum's copy functions would use the fast paths that are promoted
// from an embedded matrix.
func copyElements(rowCount, columnCount int, m mat.Matrix, isSparse bool) (View, error) {
	if rowCount > MaxCopiedValues/columnCount {
		return View{}, fmt.Errorf("perceptron: x is %d × %d, which exceeds the limit of 2^32 values for a matrix that is read through At; use a Sparse", rowCount, columnCount)
	}
	forEachEntry := func(yield func(i, j int, v float64)) {
		for i := range rowCount {
			for j := range columnCount {
				if v := m.At(i, j); v != 0 || !isSparse {
					yield(i, j, v)
				}
			}
		}
	}
	if isSparse {
		return compress(rowCount, columnCount, forEachEntry, false)
	}
	values := make([]float64, rowCount*columnCount)
	forEachEntry(func(i, j int, v float64) { values[i*columnCount+j] = v })
	return View{RowCount: rowCount, ColumnCount: columnCount, Values: values, Stride: columnCount}, nil
}

// compress builds sparse rows by a counting sort on the row index, which keeps the order of the
// entries in each row.
func compress(rowCount, columnCount int, forEachEntry func(func(i, j int, v float64)), isTransposed bool) (x View, err error) {
	type entry struct {
		row, col int32
		value    float64
	}
	var entries []entry
	ends := make([]int, rowCount+1)
	forEachEntry(func(i, j int, v float64) {
		if isTransposed {
			i, j = j, i
		}
		if i < 0 || i >= rowCount || j < 0 || j >= columnCount {
			err = ShapeError("x is %d × %d but has an entry at row %d, column %d", rowCount, columnCount, i, j)
			return
		}
		entries = append(core.Grow(entries, 1), entry{int32(i), int32(j), v})
		ends[i+1]++
	})
	if err != nil {
		return x, err
	}
	for i := range rowCount {
		ends[i+1] += ends[i]
	}
	cols, values := make([]int, len(entries)), make([]float64, len(entries))
	for _, e := range entries {
		offset := ends[e.row]
		cols[offset], values[offset] = int(e.col), e.value
		ends[e.row]++
	}
	c, start := NewCompressed(columnCount), 0
	c.reserve(len(entries))
	for _, end := range ends[:rowCount] {
		if err := c.Append(cols[start:end], values[start:end]); err != nil {
			return x, err
		}
		start = end
	}
	return c.View(), nil
}

// SingleDenseRow returns the values of m if it is a 1 × columnCount *mat.Dense, and nil otherwise.
func SingleDenseRow(m mat.Matrix, columnCount int) []float64 {
	if dense, ok := m.(*mat.Dense); ok && dense != nil {
		if raw := dense.RawMatrix(); raw.Rows == 1 && raw.Cols == columnCount && columnCount > 0 && len(raw.Data) >= columnCount {
			return raw.Data[:columnCount]
		}
	}
	return nil
}
