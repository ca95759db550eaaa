package linear

import (
	"errors"

	"perceptron/internal/asm"
	"perceptron/internal/core"
	"perceptron/internal/progress"
	"perceptron/internal/rows"
)

// A panel stores multiclass weights with the classes of each column contiguous. A sparse entry then
// causes one or two cache misses instead of one per class, and a SIMD vector holds the reference sums
// of several classes.
//
// Scoring is memory-bound, so the weights are stored in float32 while they are all exactly
// representable, as with unscaled updates on count features. Arithmetic is always in float64.
type panel struct {
	columnCount, classCount int
	stride                  int // classCount, padded to whole vectors
	// One of weights32 and weights64 holds stride weights per column; the other is nil.
	weights32 []float32
	weights64 []float64
	biases    []float64
	// scratch is the score buffer of scan.
	scratch []float64
	monitor *progress.Monitor // or nil; polled while the weights are copied
}

var (
	float32PanelPool core.Pool[float32]
	float64PanelPool core.Pool[float64]
)

// newPanel copies units into a panel, without reading their weights if isZero. The caller must call
// release.
func newPanel(units []core.Unit, isZero, allowFloat32 bool, monitor *progress.Monitor) *panel {
	p := &panel{columnCount: len(units[0].Weights), classCount: len(units), stride: asm.PadClassCount(len(units)), monitor: monitor}
	p.biases, p.scratch = make([]float64, p.stride), make([]float64, p.stride)
	for class := range units {
		p.biases[class] = units[class].Bias
	}
	if allowFloat32 && (isZero || asm.AreExactInFloat32(units[0].Weights)) { // the first unit almost always predicts the others
		p.weights32 = float32PanelPool.Get(p.columnCount * p.stride)
		if fillPanel(p, p.weights32, units, isZero) {
			return p
		}
		p.release()
	}
	p.weights64 = float64PanelPool.Get(p.columnCount * p.stride)
	fillPanel(p, p.weights64, units, isZero)
	return p
}

// copyWork is the cost of copying one weight, in multiplications.
const copyWork = 4

func (p *panel) release() {
	float32PanelPool.Put(p.weights32)
	float64PanelPool.Put(p.weights64)
	p.weights32, p.weights64 = nil, nil
}

// forEachWeightRange calls process on ranges of weight offsets, in parallel.
func (p *panel) forEachWeightRange(process func(lo, hi int)) {
	_ = p.monitor.ForEachRange(p.columnCount*p.stride, copyWork*int64(p.columnCount*p.stride), 0, func(_, lo, hi int) error { // cannot fail
		process(lo, hi)
		return nil
	})
}

func (p *panel) convertToFloat64() {
	weights64 := float64PanelPool.Get(len(p.weights32))
	p.forEachWeightRange(func(lo, hi int) {
		to := weights64[lo:hi]
		for i, w := range p.weights32[lo:hi] {
			to[i] = float64(w)
		}
	})
	p.release()
	p.weights64 = weights64
}

var errInexact = errors.New("a weight is not exactly representable in float32")

// fillPanel copies units into weights, and reports whether the copy is exact. If not, it may stop
// early.
func fillPanel[E asm.Float](p *panel, weights []E, units []core.Unit, isZero bool) bool {
	if isZero {
		p.forEachWeightRange(func(lo, hi int) { clear(weights[lo:hi]) })
		return true
	}
	return p.forEachTile(units, func(offset int, unitWeights *[4][]float64) error {
		if !asm.Interleave(weights[offset:], p.stride, unitWeights) {
			return errInexact
		}
		return nil
	}) == nil
}

func (p *panel) writeTo(units []core.Unit) {
	_ = p.forEachTile(units, func(offset int, unitWeights *[4][]float64) error { // cannot fail
		if p.weights32 != nil {
			asm.Deinterleave(unitWeights, p.weights32[offset:], p.stride)
		} else {
			asm.Deinterleave(unitWeights, p.weights64[offset:], p.stride)
		}
		return nil
	})
	for class := range units {
		units[class].Bias = p.biases[class]
	}
}

// forEachTile calls process with the weights of four units in a range of columns, and their offset in
// the panel. A tile fits in the cache. The last unit is repeated as padding.
func (p *panel) forEachTile(units []core.Unit, process func(offset int, unitWeights *[4][]float64) error) error {
	const tileColumns = 512
	return p.monitor.ForEachRange(p.columnCount, copyWork*int64(p.columnCount*p.stride), tileColumns, func(_, lo, hi int) error {
		var unitWeights [4][]float64
		for ; lo < hi; lo += tileColumns {
			for class := 0; class < len(units); class += 4 {
				for k := range unitWeights {
					unitWeights[k] = units[min(class+k, len(units)-1)].Weights[lo:min(lo+tileColumns, hi)]
				}
				if err := process(lo*p.stride+class, &unitWeights); err != nil {
					return err
				}
			}
		}
		return nil
	})
}

func (p *panel) add(class int, c float64, x *rows.Row) {
	p.biases[class] += float64(c * x.BiasInput)
	doneCount := 0
	if p.weights32 != nil {
		doneCount = asm.AddScaledFloat32(p.weights32[class:], p.stride, x.Cols, x.Values, c)
		if doneCount == len(x.Cols) {
			return
		}
		p.convertToFloat64()
	}
	asm.AddScaledSparse(p.weights64[class:], p.stride, x.Cols[doneCount:], x.Values[doneCount:], c)
}

// isFinite skips weights32, which never stores a non-finite weight.
func (p *panel) isFinite() bool {
	return asm.FirstNonFinite(p.weights64) < 0 && asm.FirstNonFinite(p.biases) < 0
}

// score returns the scores of row in scratch, whose length is p.stride. It prefetches the weights for
// the row next.
func (p *panel) score(scratch []float64, x *rows.View, row, next int) []float64 {
	cols, values := x.Sparse(row)
	nextCols, _ := x.Sparse(next)
	// Consecutive rows allow a constant prefetch distance, regardless of their lengths.
	if offset := x.RowOffsets[row] + asm.PrefetchDistance; next == row+1 && offset+len(cols) <= len(x.Cols) {
		nextCols = x.Cols[offset:][:len(cols)]
	}
	if p.weights32 != nil {
		asm.ScorePanel(scratch, cols, values, p.weights32, p.biases, nextCols)
	} else {
		asm.ScorePanel(scratch, cols, values, p.weights64, p.biases, nextCols)
	}
	return scratch[:p.classCount]
}

// scan is block.scan for sparse rows.
func (p *panel) scan(x *rows.View, samples []core.Sample, index int, threshold float64) (stopIndex, competitor int, margin float64) {
	const lookahead = 4 // in rows; about the latency of one memory access
	for last := len(samples) - 1; ; index++ {
		sample, next := samples[index], samples[min(index+1, last)]
		if prefetchRow := samples[min(index+lookahead, last)].Row; prefetchRow != sample.Row+lookahead { // the hardware prefetcher handles consecutive rows
			asm.Prefetch(x.RowOffsets[samples[min(index+2*lookahead, last)].Row:][:2])
			cols, values := x.Sparse(int(prefetchRow))
			asm.Prefetch(cols)
			asm.Prefetch(values)
		}
		competitor, margin = asm.FindCompetitor(p.score(p.scratch, x, int(sample.Row), int(next.Row)), int(sample.Class))
		if !(margin > threshold) || index == last {
			return index, competitor, margin
		}
	}
}
