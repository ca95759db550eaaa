package linear

import (
	"sync"

	"perceptron/internal/asm"
	"perceptron/internal/core"
	"perceptron/internal/rows"
)

// A blockScanner scans dense rows for multiclass training, a block of rows at a time. It uses
// approximate float32 scores while they are faster, and reference scores otherwise.
type blockScanner struct {
	reference      block
	approximate    float32Block
	float32Weights asm.Float32Weights

	isApproximate bool // float32Weights is in use, and includes every update
}

// blockScannerPool reuses buffers across calls, so that PartialFit does not allocate.
var blockScannerPool = sync.Pool{New: func() any { return new(blockScanner) }}

// newBlockScanner returns nil if x has too few rows for a block, or too many columns to rescore one.
func newBlockScanner(x *rows.View, classCount int) *blockScanner {
	if x.RowCount < minBlockRows || !asm.CanRescore(x.ColumnCount) {
		return nil
	}
	b := blockScannerPool.Get().(*blockScanner)
	b.reference.scores = core.Resize(b.reference.scores, classCount)
	return b
}

func (b *blockScanner) release() { blockScannerPool.Put(b) }

func (b *blockScanner) startEpoch(units []core.Unit, sampleCount int) {
	// Scoring long rows for few classes is memory-bound, as on Fashion-MNIST. With the widest vectors,
	// the reference sums then cost no extra time, and maintaining float32 weights does.
	const maxShortRowColumns, minComputeBoundClasses = 256, 20
	d := len(units[0].Weights)
	isMemoryBound := d > maxShortRowColumns && len(units) < minComputeBoundClasses && asm.Float32BlockRows() == asm.MaxFloat32BlockRows
	b.reference.end = 0
	b.isApproximate = shouldUseFloat32Weights(sampleCount, len(units), d) && !isMemoryBound
	if b.isApproximate {
		// Reloading also tightens the error bounds if the weights have shrunk.
		b.float32Weights.Load(units)
		b.approximate.reset(&b.float32Weights)
	}
}

// rescore refreshes the scores of updatedClasses after the update for the sample at index-1.
func (b *blockScanner) rescore(x *rows.View, units []core.Unit, updatedClasses [2]int, index int, threshold float64) {
	if b.isApproximate {
		b.approximate.rescore(&b.float32Weights, units, updatedClasses, index, threshold)
	} else {
		b.reference.rescore(x, units, updatedClasses, index, threshold)
	}
}

func (b *blockScanner) scan(x *rows.View, units []core.Unit, samples []core.Sample, index int, threshold float64) (stopIndex, competitor int, margin float64) {
	b.isApproximate = b.isApproximate && b.approximate.isFaster()
	if b.isApproximate {
		return b.approximate.scan(&b.float32Weights, x, units, samples, index, threshold)
	}
	return b.reference.scan(x, units, samples, index, threshold)
}
