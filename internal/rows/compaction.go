package rows

import (
	"math/bits"
	"slices"

	"perceptron/internal/core"
	"perceptron/internal/progress"
)

// A ColumnSet is a bitmap of columns, which takes 1/32 of the memory of one unit's weights.
type ColumnSet []columnWord

type columnWord struct {
	bitmap uint64
	rank   uint32 // the number of members in earlier words; set by Compact
}

// FindActiveColumns returns the columns of the entries of the sparse x, and extraCols.
func (x *View) FindActiveColumns(extraCols []uint32) ColumnSet {
	s := make(ColumnSet, (x.ColumnCount+63)/64)
	s.add(extraCols)
	for cols := range slices.Chunk(x.Cols, int(progress.BatchWork)) {
		s.add(cols)
		x.Monitor.Poll()
	}
	return s
}

func (s ColumnSet) add(cols []uint32) {
	for _, col := range cols {
		s[col/64].bitmap |= 1 << (col % 64)
	}
}

// Count returns the number of members.
func (s ColumnSet) Count() (count int) {
	for _, word := range s {
		count += bits.OnesCount64(word.bitmap)
	}
	return count
}

var colsPool core.Pool[uint32]

// Compact returns a view of x with only the columns of active, in ascending order. The caller must call Release.
func (x *View) Compact(active ColumnSet) View {
	originalCols := make([]uint32, 0, active.Count())
	for i := range active {
		active[i].rank = uint32(len(originalCols))
		for remaining := active[i].bitmap; remaining != 0; remaining &= remaining - 1 {
			originalCols = append(originalCols, uint32(64*i+bits.TrailingZeros64(remaining)))
		}
	}
	compact := *x
	compact.ColumnCount, compact.Compaction = len(originalCols), &Compaction{originalCols}
	compact.Cols = colsPool.Get(len(x.Cols))
	compactCols := compact.Cols
	_ = x.ForEachChunk(1, func(_, lo, hi int) error { // cannot fail
		first := x.RowOffsets[lo]
		for k, col := range x.Cols[first:x.RowOffsets[hi]] {
			word := &active[col/64]
			compactCols[first+k] = word.rank + uint32(bits.OnesCount64(word.bitmap&(1<<(col%64)-1)))
		}
		return nil
	})
	return compact
}

// A Compaction maps the columns of a view from Compact to the caller's. A nil Compaction is the identity.
type Compaction struct{ OriginalCols []uint32 }

// Original returns the caller's index of a compact column.
func (c *Compaction) Original(col int) int {
	if c == nil {
		return col
	}
	return int(c.OriginalCols[col])
}
