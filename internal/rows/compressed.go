package rows

import (
	"fmt"
	"math"

	"perceptron/internal/asm"
	"perceptron/internal/core"
)

// Compressed builds a matrix in compressed sparse row (CSR) format, with sorted columns.
type Compressed struct {
	columnCount int
	rowOffsets  []int
	cols        []uint32
	values      []float64
	sortKeys    []uint64 // buffer for sorting a row
	resetCount  *int     // a pointer, since copies of the struct share the rows
}

// NewCompressed returns a matrix with columnCount columns and no rows.
func NewCompressed(columnCount int) Compressed {
	return Compressed{columnCount: columnCount, resetCount: new(int)}
}

// Dims returns the number of rows and columns.
func (c *Compressed) Dims() (n, d int) { return max(len(c.rowOffsets)-1, 0), max(c.columnCount, 0) }

// View returns a view of the rows, which is valid until the next Reset.
func (c *Compressed) View() (x View) {
	x.RowCount, x.ColumnCount = c.Dims()
	x.RowOffsets, x.Cols, x.Values = c.rowOffsets, c.cols, c.values
	return x
}

// Row returns the entries of row i.
func (c *Compressed) Row(i int) ([]uint32, []float64) {
	return c.cols[c.rowOffsets[i]:c.rowOffsets[i+1]], c.values[c.rowOffsets[i]:c.rowOffsets[i+1]]
}

// Reset removes all rows and keeps the storage.
func (c *Compressed) Reset() {
	c.rowOffsets, c.cols, c.values = c.rowOffsets[:0], c.cols[:0], c.values[:0]
	if c.resetCount != nil {
		*c.resetCount++
	}
}

// WatchReset returns a function that reports whether Reset has been called since WatchReset.
func (c *Compressed) WatchReset() (wasReset func() bool) {
	if c.resetCount == nil { // the zero value, which can have no rows
		return nil
	}
	resetCount, initialCount := c.resetCount, *c.resetCount
	return func() bool { return *resetCount != initialCount }
}

// Append adds a row. cols may be in any order, and duplicates are summed in the order given. If values
// is nil, each value is 1. On error no row is added.
func (c *Compressed) Append(cols []int, values []float64) error {
	row, _ := c.Dims()
	isAscending, err := c.checkRow(row, cols, values)
	if err != nil {
		return err
	}
	c.reserve(len(cols))
	start := len(c.cols)
	outCols, outValues := c.cols[start:start+len(cols)], c.values[start:start+len(cols)]
	if isAscending {
		for k, j := range cols {
			outCols[k], outValues[k] = uint32(j), ValueOrOne(values, k)
		}
	} else {
		c.sortEntries(outCols, outValues, cols, values)
	}
	count := sumDuplicates(outCols, outValues)
	if k := asm.FirstNonFinite(outValues[:count]); k >= 0 {
		return ValueError{row, int(outCols[k]), outValues[k]}
	}
	c.cols, c.values = c.cols[:start+count], c.values[:start+count]
	if len(c.rowOffsets) == 0 {
		c.rowOffsets = append(c.rowOffsets, 0)
	}
	c.rowOffsets = append(core.Grow(c.rowOffsets, 1), start+count)
	return nil
}

func (c *Compressed) checkRow(row int, cols []int, values []float64) (isAscending bool, err error) {
	switch {
	case c.columnCount <= 0:
		return false, ShapeError("a Sparse needs at least 1 column, not %d", c.columnCount)
	case len(cols) > math.MaxInt32-1:
		return false, fmt.Errorf("perceptron: row %d has %d entries, which exceeds the limit of 2^31-2", row, len(cols))
	case values != nil && len(values) != len(cols):
		return false, ShapeError("row %d has %d columns but %d values", row, len(cols), len(values))
	}
	previous, signBits := 0, 0
	for _, j := range cols {
		if j < 0 || j >= c.columnCount {
			return false, ShapeError("row %d has column %d, outside the %d columns of the matrix", row, j, c.columnCount)
		}
		if uint64(j) > math.MaxUint32 {
			return false, fmt.Errorf("perceptron: row %d has column %d, which exceeds the limit of 2^32-1", row, j)
		}
		signBits |= j - previous
		previous = j
	}
	return signBits >= 0, nil
}

// ValueOrOne returns values[k], or 1 if values is nil.
func ValueOrOne(values []float64, k int) float64 {
	if values == nil {
		return 1
	}
	return values[k]
}

// sortEntries writes the entries of a row to outCols and outValues, stably sorted by column.
func (c *Compressed) sortEntries(outCols []uint32, outValues []float64, cols []int, values []float64) {
	c.sortKeys = core.Resize(c.sortKeys, asm.SortBufferLen(len(cols)))
	for k, j := range cols {
		c.sortKeys[k] = uint64(j)<<31 | uint64(k)
	}
	for k, key := range asm.SortKeys(c.sortKeys, len(cols)) {
		outCols[k], outValues[k] = uint32(key>>31), ValueOrOne(values, int(key&math.MaxInt32))
	}
}

// sumDuplicates sums the entries of a sorted row that have the same column, in place. It removes zeros
// and returns the number of remaining entries.
func sumDuplicates(cols []uint32, values []float64) (count int) {
	values = values[:len(cols)]
	for k := 0; k < len(cols); {
		j, sum := cols[k], values[k]
		for k++; k < len(cols) && cols[k] == j; k++ {
			sum += values[k]
		}
		if sum != 0 {
			cols[count], values[count] = j, sum
			count++
		}
	}
	return count
}

func (c *Compressed) reserve(entryCount int) {
	c.cols, c.values = core.Grow(c.cols, entryCount), core.Grow(c.values, entryCount)
}
