package dual

import (
	"maps"
	"slices"
	"sync"

	"perceptron/internal/asm"
	"perceptron/internal/core"
	"perceptron/internal/parallel"
	"perceptron/internal/rows"
)

// scratch holds one goroutine's buffers for scoring.
type scratch struct {
	binned, quantizedRow []byte
	kernelValues         []float32
	scores, sums         []float64
	cells                []uint32
}

var scratchPool = sync.Pool{New: func() any { return new(scratch) }}

// PredictRow returns the predicted class of a dense row.
func (m *Model) PredictRow(row []float64) (int32, error) {
	x := rows.ViewRow(row)
	s := scratchPool.Get().(*scratch)
	defer scratchPool.Put(s)
	s.binned = core.Resize(s.binned, len(m.binner.features))
	s.scores = core.Resize(s.scores, m.classCount)
	if err := m.binner.binRows(s.binned, &x, 0, 1, m.IsCalibrated); err != nil {
		return 0, err
	}
	clear(s.scores)
	if m.root != nil {
		s.quantizedRow = core.Resize(s.quantizedRow, m.metric.stride())
		m.metric.quantize(s.quantizedRow, s.binned)
		m.root.findLeaf(s.quantizedRow).computeScores(s.scores, s.quantizedRow, m.threshold, &s.kernelValues)
	}
	m.blendScores(s, s.binned)
	return FindBestClass(s.scores), nil
}

// batchBytes bounds the binned rows that ScoreRows holds at a time.
const batchBytes = 1 << 22

// ScoreRows calls yield with the scores of each row of x, possibly from several goroutines. yield may
// modify the scores, which are valid until it returns.
func (m *Model) ScoreRows(x *rows.View, yield func(i int, scores []float64)) error {
	rowMajor := x.ToRowMajor()
	defer rowMajor.Release()
	batchRows := batchBytes / max(len(m.binner.features), asm.GroupBytes)
	for first := 0; first < x.RowCount; first += batchRows {
		if err := m.scoreBatch(&rowMajor, first, min(batchRows, x.RowCount-first), yield); err != nil {
			return err
		}
	}
	return nil
}

func (m *Model) scoreBatch(x *rows.View, firstRow, rowCount int, yield func(i int, scores []float64)) error {
	featureCount, stride := len(m.binner.features), m.metric.stride()
	binned, quantizedRows := make([]byte, rowCount*featureCount), make([]byte, rowCount*stride)
	leaves := make([]*leafModel, rowCount)
	work := int64(rowCount) * int64(valueWork*featureCount+x.ColumnCount)
	err := parallel.ForEachRange(rowCount, work, binBatchRows, func(_, first, end int) error {
		for i := first; i < end; i += binBatchRows {
			batchEnd := firstRow + min(i+binBatchRows, end)
			if err := m.binner.binRows(binned[i*featureCount:], x, firstRow+i, batchEnd, m.IsCalibrated); err != nil {
				return err
			}
		}
		for i := first; i < end && m.root != nil; i++ {
			m.metric.quantize(quantizedRows[i*stride:], binned[i*featureCount:])
			leaves[i] = m.root.findLeaf(quantizedRows[i*stride:])
		}
		return nil
	})
	if err != nil {
		return err
	}
	// The rows are scored leaf by leaf, so that a leaf's support vectors stay in the CPU cache.
	order := sortByLeaf(leaves)
	work = int64(rowCount) * int64(4*featureCount*countOutputs(m.classCount)+64)
	for _, leaf := range leaves {
		if leaf != nil {
			work += int64(leaf.supportVectors.Len()) * int64(2+stride/16)
		}
	}
	return parallel.ForEachRange(rowCount, work, 2*maxGroupRows, func(_, first, end int) error {
		s := scratchPool.Get().(*scratch)
		defer scratchPool.Put(s)
		s.scores = core.Resize(s.scores, m.classCount)
		for remaining := order[first:end]; len(remaining) > 0; {
			leaf, groupSize := leaves[remaining[0]], 1
			for groupSize < min(len(remaining), leaf.getMaxGroupSize()) && leaves[remaining[groupSize]] == leaf {
				groupSize++
			}
			group := remaining[:groupSize]
			if leaf != nil {
				s.kernelValues = leaf.evaluateGroup(s.kernelValues, quantizedRows, group)
			}
			for k, i := range group {
				clear(s.scores)
				if leaf != nil {
					leaf.sumKernelValues(s.scores, s.kernelValues[k*leaf.supportVectors.Len():], m.threshold)
				}
				m.blendScores(s, binned[int(i)*featureCount:])
				yield(firstRow+int(i), s.scores)
			}
			remaining = remaining[groupSize:]
		}
		return nil
	})
}

// sortByLeaf returns the indices of leaves, with those of each leaf together.
func sortByLeaf(leaves []*leafModel) []int32 {
	groups := map[*leafModel][]int32{}
	for i, leaf := range leaves {
		groups[leaf] = append(groups[leaf], int32(i))
	}
	return slices.Concat(slices.Collect(maps.Values(groups))...)
}

// Support vectors that exceed L1 are read a tile at a time, for a group of rows.
const tileBytes, maxGroupRows = 1 << 14, 16

// getMaxGroupSize returns the number of rows to score together. l may be nil.
func (l *leafModel) getMaxGroupSize() int {
	if l == nil || l.supportCount*l.supportVectors.Stride() < 8*tileBytes {
		return 1
	}
	return maxGroupRows
}

// evaluateGroup returns, in buffer, the kernel values of each row that group lists.
func (l *leafModel) evaluateGroup(buffer []float32, quantizedRows []byte, group []int32) []float32 {
	count, stride := l.supportVectors.Len(), l.supportVectors.Stride()
	buffer = core.Resize(buffer, len(group)*count)
	tileRows := count
	if len(group) > 1 {
		tileRows = core.RoundUp(tileBytes/stride+1, asm.QuantizedRowMultiple)
	}
	for first := 0; first < count; first += tileRows {
		tile := l.supportVectors.Slice(first, min(first+tileRows, count))
		for k, i := range group {
			tile.EvaluateKernel(buffer[k*count+first:], quantizedRows[int(i)*stride:], &l.kernel)
		}
	}
	return buffer
}
