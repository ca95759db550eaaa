package linear

import (
	"perceptron/internal/core"
	"perceptron/internal/parallel"
	"perceptron/internal/rows"
)

// An average holds the sums of the averaged perceptron: each update times the number of steps before
// it. Adding a sparse row to large sums is dominated by cache misses, so a second goroutine does that
// asynchronously, in the same order.
type average struct {
	sums, means []core.Unit
	isAsync     bool
	copiesRows  bool // Settings.OnProgress could modify the rows while a batch is applied
	batches     parallel.DoubleBuffer[updateBatch]
}

// An updateBatch is a sequence of updates that are not yet in the sums.
type updateBatch struct {
	updates    []update
	entryCount int
	// cols and values hold copies of the rows that have IsTemporary set, or of all under copiesRows.
	cols   []uint32
	values []float64
}

type update struct {
	unit int
	c    float64
	x    rows.Row
}

const (
	// A batch of this size takes far longer to apply than a core takes to wake.
	maxBatchUpdates, maxBatchEntries = 1024, 1 << 16
	// Fewer weights than this (1 MB) stay in the cache.
	minAsyncWeights = 1 << 17
)

func (s *Scanner) newAverage() *average {
	unitCount := len(s.weights.units)
	isLarge := s.x.IsSparse() && unitCount*s.x.ColumnCount >= minAsyncWeights && parallel.ShouldOffload(s.x.EstimateWork(unitCount))
	sums := NewUnits(unitCount, s.x.ColumnCount, nil)
	if s.x.Monitor != nil && s.weights.panel != nil {
		// The first updates would otherwise cause the page faults of all the sums between two polls.
		for k := range sums {
			s.x.Monitor.Poll()
			clear(sums[k].Weights)
		}
	}
	return &average{
		sums:       sums,
		means:      s.cloneInitialUnits(),
		isAsync:    isLarge && !s.options.HasUpdateCallback, // a callback could modify the rows concurrently
		copiesRows: s.x.Monitor != nil,
	}
}

func (a *average) add(unit int, c float64, x *rows.Row) {
	if !a.isAsync {
		x.AddTo(&a.sums[unit], c)
		return
	}
	batch := &a.batches.Front
	u := update{unit, c, *x}
	if x.IsTemporary || a.copiesRows {
		start := len(batch.cols)
		batch.cols, batch.values = append(batch.cols, x.Cols...), append(batch.values, x.Values...)
		u.x.Cols, u.x.Values = batch.cols[start:], batch.values[start:]
	}
	batch.updates = append(batch.updates, u)
	batch.entryCount += len(x.Cols)
	if len(batch.updates) == maxBatchUpdates || batch.entryCount >= maxBatchEntries {
		a.batches.Submit(a.applyBatch)
	}
}

// applyBatch adds the updates of batch to the sums, and clears batch.
func (a *average) applyBatch(batch *updateBatch) {
	for _, u := range batch.updates {
		u.x.AddTo(&a.sums[u.unit], u.c)
	}
	*batch = updateBatch{updates: batch.updates[:0], cols: batch.cols[:0], values: batch.values[:0]}
}

// AveragedUnits returns the mean of the units over n steps, where the steps that have not run make no
// update. The result is valid until the next call.
func (s *Scanner) AveragedUnits(n float64) []core.Unit {
	a := s.average
	a.batches.Wait()
	a.applyBatch(&a.batches.Front)
	current := s.weights.units
	if s.weights.isStale { // means serves as the buffer for unpacking the panel
		s.weights.panel.writeTo(a.means)
		current = a.means
	}
	for k := range a.means {
		s.x.Monitor.Poll()
		to, from, sums := a.means[k].Weights, current[k].Weights, a.sums[k].Weights
		a.means[k].Bias = computeMean(current[k].Bias, a.sums[k].Bias, n)
		for j, w := range from {
			to[j] = computeMean(w, sums[j], n)
		}
	}
	return a.means
}

// computeMean returns the mean of a weight over n steps, from its final value w. An update made after
// a steps is missing from a of the n terms, so the mean is w - Σ a·update / n.
func computeMean(w, weightedUpdates, n float64) float64 {
	if weightedUpdates == 0 {
		return w
	}
	return (float64(n*w) - weightedUpdates) / n
}
