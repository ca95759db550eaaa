package rows

import (
	"iter"

	"perceptron/internal/core"
	"perceptron/internal/parallel"
	"perceptron/internal/progress"
)

const workPerRow = 8 // the fixed cost of a row, in multiplications

// EstimateWork returns the cost of scoring x with unitCount units, in multiplications.
func (x *View) EstimateWork(unitCount int) int64 {
	valueCount := int64(x.RowCount) * int64(x.ColumnCount)
	if x.IsSparse() {
		valueCount = int64(len(x.Values))
	}
	return (valueCount + workPerRow*int64(x.RowCount)) * int64(unitCount)
}

// EstimatePassWork is EstimateWork for a pass that reads each row once for all unitCount units.
func (x *View) EstimatePassWork(unitCount int) int64 {
	const unitsPerRead = 6 // scoring this many units costs as much as reading the row
	return x.EstimateWork(1 + unitCount/unitsPerRead)
}

// IsOneChunk reports whether ForEachChunk would call process only once.
func (x *View) IsOneChunk(unitCount int) bool { return x.EstimateWork(unitCount) <= parallel.ChunkWork }

// ForEachChunk is parallel.ForEachRange over the rows of x, sized for scoring unitCount units.
func (x *View) ForEachChunk(unitCount int, process func(worker, lo, hi int) error) error {
	if x.IsColumnMajor {
		return x.Monitor.ForEachRange(x.RowCount, x.EstimateWork(unitCount), 1024, process) // long sequential reads of each column
	}
	return x.Monitor.ForEachRange(x.RowCount, x.EstimateWork(unitCount), 0, process)
}

// Batches yields consecutive batches of samples, sized for scoring unitCount units, and advances
// x.Monitor after each. Without a Monitor there is one batch.
func (x *View) Batches(samples []core.Sample, unitCount int) iter.Seq[[]core.Sample] {
	return func(yield func([]core.Sample) bool) {
		batchLen := len(samples)
		if x.Monitor != nil {
			batchLen = x.computeBatchLen(unitCount)
		}
		for rest := samples; len(rest) > 0; {
			batch := rest[:min(batchLen, len(rest))]
			if !yield(batch) {
				return
			}
			x.Monitor.Advance(len(batch))
			rest = rest[len(batch):]
		}
	}
}

// computeBatchLen returns the number of rows that take about progress.BatchWork.
func (x *View) computeBatchLen(unitCount int) int {
	const sparseCost = 16 // a sparse entry may cause a cache miss
	workPerSample := x.EstimatePassWork(unitCount) / int64(x.RowCount)
	if x.IsSparse() {
		workPerSample *= sparseCost
	}
	return int(1 + progress.BatchWork/workPerSample)
}
