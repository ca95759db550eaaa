package online

import (
	"math"
	"math/rand/v2"
	"slices"
)

// A replayBuffer keeps a sample of the rows while the stream is sorted by class: while no class has had a
// second run. Each row of the latest class is then followed by rows of the earlier ones, which the model
// would otherwise forget. The buffer is dropped at the first class that recurs.
type replayBuffer struct {
	samples    []classSample // by class
	lastRow    storedRow
	rowCount   uint64 // of all classes
	entryCount int    // in all samples
}

// A classSample has every stride-th one of a class's rows.
type classSample struct {
	rowCount, stride uint64
	rows             []storedRow
	entryCount       int
}

type storedRow struct {
	Row
	weight float64
}

const (
	// A sample that reaches either limit drops every other row.
	maxSampleRows, maxSampleEntries = 512, 1 << 15
	// A buffer that would have more entries is dropped.
	maxBufferEntries = 1 << 20
	// Replay starts once the runs are this long on average, which shuffled rows rarely are.
	minMeanRunLength = 8
	// A row is followed by at most maxReplayCount rows. If its class is rarer, its own step is damped.
	maxReplayCount = 8
)

// clone copies r into the arrays of reused, which may be empty.
func (r *Row) clone(reused Row) (copied Row) {
	if r.Cols != nil {
		copied.Cols = append(reused.Cols[:0], r.Cols...)
	}
	if r.Values != nil {
		copied.Values = append(reused.Values[:0], r.Values...)
	}
	copied.MayHaveNaN = r.Values != nil
	return copied
}

// isCorrection reports whether r repeats the previous row and its class.
func (b *replayBuffer) isCorrection(r *Row, class int) bool {
	return class == len(b.samples)-1 && slices.Equal(r.Cols, b.lastRow.Cols) && slices.EqualFunc(r.Values, b.lastRow.Values, isSameValue)
}

// computeRatio returns the number of earlier rows per row of r's class, or 0 if r causes no replay.
func (b *replayBuffer) computeRatio(r *Row, class int) float64 {
	if class == 0 || class != len(b.samples)-1 || b.rowCount < minMeanRunLength*uint64(class) || b.isCorrection(r, class) {
		return 0
	}
	classRowCount := b.samples[class].rowCount
	return float64(b.rowCount-classRowCount) / float64(classRowCount+1)
}

// add counts a row, and may store it. It returns false if the buffer must be dropped.
func (b *replayBuffer) add(r *Row, class int, weight float64) bool {
	if class < len(b.samples)-1 || b.entryCount+r.Len() >= maxBufferEntries {
		return false
	}
	if b.isCorrection(r, class) {
		return true
	}
	if class == len(b.samples) {
		b.samples = append(b.samples, classSample{stride: 1})
	}
	b.lastRow = storedRow{r.clone(b.lastRow.Row), weight}
	s := &b.samples[class]
	if s.rowCount%s.stride == 0 {
		if len(s.rows) >= maxSampleRows || s.entryCount >= maxSampleEntries {
			b.halveSample(s)
		}
		b.storeRow(s, storedRow{r.clone(Row{}), weight})
	}
	s.rowCount++
	b.rowCount++
	return true
}

func (b *replayBuffer) storeRow(s *classSample, row storedRow) {
	s.rows = append(s.rows, row)
	s.entryCount += row.Len() + 1
	b.entryCount += row.Len() + 1
}

func (b *replayBuffer) halveSample(s *classSample) {
	rows := s.rows
	b.entryCount -= s.entryCount
	*s = classSample{rowCount: s.rowCount, stride: 2 * s.stride}
	for i := 0; i < len(rows); i += 2 {
		b.storeRow(s, rows[i])
	}
}

// Replay must follow the CommitUpdate of row r, under the same lock. It adds r to the buffer, and learns
// rows of the earlier classes in proportion to their counts. limit is the maximum weight count.
func (m *Model) Replay(r *Row, weight float64, limit int) {
	b := m.replayBuffer
	if b == nil {
		return
	}
	class, ratio := m.pending.class, min(m.pending.replayRatio, maxReplayCount)
	if !b.add(r, class, weight) {
		m.replayBuffer = nil
		return
	}
	var source rand.PCG
	source.Seed(b.rowCount, 0)
	replayCount := math.Ceil(ratio)
	for range int(replayCount) {
		earlierClass, rank := 0, source.Uint64()%(b.rowCount-b.samples[class].rowCount)
		for ; rank >= b.samples[earlierClass].rowCount; earlierClass++ {
			rank -= b.samples[earlierClass].rowCount
		}
		rows := b.samples[earlierClass].rows
		row := rows[source.Uint64()%uint64(len(rows))]
		// A row that would overflow or exceed the limit is skipped.
		if _, _, err := m.prepareUpdate(&row.Row, earlierClass, row.weight, ratio/replayCount, limit); err == nil {
			m.CommitUpdate()
		}
	}
}
