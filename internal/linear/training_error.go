package linear

import (
	"errors"
	"sync/atomic"

	"perceptron/internal/asm"
	"perceptron/internal/core"
	"perceptron/internal/rows"
)

// ComputeWeightedError returns the total weight of the samples that are misclassified or have a
// non-finite score. It scores one row at a time.
func ComputeWeightedError(x *rows.View, units []core.Unit, classOfZero int32, samples []core.Sample, sampleWeights []float64) (sum float64) {
	for batch := range x.Batches(samples, len(units)) {
		for _, sample := range batch {
			row := int(sample.Row)
			var class int32
			if len(units) == 1 {
				class = asm.ClassifyScore(x.Score(row, units[0].Weights, units[0].Bias), cutoffs[classOfZero&1])
			} else {
				class = int32(predictRowClass(x, row, units))
			}
			if class != sample.Class {
				sum += rows.ValueOrOne(sampleWeights, row)
			}
		}
	}
	return sum
}

// An errorCounter is ComputeWeightedError, optimized for repeated calls on all the training rows.
type errorCounter struct {
	// classifier holds the rows, and the units that are being evaluated.
	classifier Classifier
	int16Rows  *asm.Int16Rows // or nil
	cutoff     float64
	classes    []int32 // indexed by row

	sampleWeights   []float64
	isMisclassified []bool // indexed by row; nil without sample weights
	limit           float64
}

func newErrorCounter(s *Scanner, samples []core.Sample, sampleWeights []float64) *errorCounter {
	c := &errorCounter{cutoff: cutoffs[s.options.ClassOfZero&1], classes: make([]int32, s.x.RowCount), sampleWeights: sampleWeights}
	c.classifier.x = s.x
	if sampleWeights != nil {
		c.isMisclassified = make([]bool, s.x.RowCount)
	}
	for _, sample := range samples {
		c.classes[sample.Row] = sample.Class
	}
	return c
}

// shareInt16Rows makes c use the int16-quantized rows of s if they are complete. It must not be called
// during an evaluation.
func (c *errorCounter) shareInt16Rows(s *Scanner) {
	if !s.int16Scanner.isComplete() {
		c.int16Rows = nil
	} else if c.int16Rows == nil {
		c.int16Rows = s.int16Scanner.quantized.ShallowCopy()
	}
}

var errLimitExceeded = errors.New("the error count exceeds the limit")

// evaluateCurrent returns the weighted error of the current weights of s. If that exceeds limit, it
// may return any value above limit.
func (c *errorCounter) evaluateCurrent(s *Scanner, limit float64) float64 {
	c.shareInt16Rows(s)
	c.setUnits(s.weights.units, s.weights.panel, limit)
	if s.x.IsOneChunk(len(s.weights.units)) { // avoids allocating the closure for a small input
		return c.sumErrorWeights(c.countErrors(0, 0, s.x.RowCount))
	}
	var errorCount atomic.Int64
	_ = s.x.ForEachChunk(len(s.weights.units), func(worker, lo, hi int) error {
		if c.exceedsLimit(int(errorCount.Add(int64(c.countErrors(worker, lo, hi))))) {
			return errLimitExceeded // only stops the remaining chunks
		}
		return nil
	})
	return c.sumErrorWeights(int(errorCount.Load()))
}

// evaluateSnapshot is evaluateCurrent for a copy of the weights, on the calling goroutine.
func (c *errorCounter) evaluateSnapshot(units []core.Unit, limit float64) float64 {
	c.setUnits(units, nil, limit)
	return c.sumErrorWeights(c.countErrors(0, 0, len(c.classes)))
}

func (c *errorCounter) setUnits(units []core.Unit, panel *panel, limit float64) {
	c.classifier.units, c.classifier.panel, c.limit = units, panel, limit
	if c.int16Rows != nil {
		c.int16Rows.SetWeights(units[0].Weights)
	}
	c.classifier.loadFloat32Weights()
}

func (c *errorCounter) exceedsLimit(errorCount int) bool {
	return c.isMisclassified == nil && float64(errorCount) > c.limit
}

func (c *errorCounter) sumErrorWeights(errorCount int) (sum float64) {
	if c.isMisclassified == nil {
		return float64(errorCount)
	}
	// Sum in row order, so that the result does not depend on the number of workers.
	for i, isMisclassified := range c.isMisclassified {
		sum += float64(float64(core.BoolToInt(isMisclassified)) * c.sampleWeights[i])
	}
	return sum
}

func (c *errorCounter) countErrors(worker, lo, hi int) (errorCount int) {
	for ; lo < hi && !c.exceedsLimit(errorCount); lo += rowsPerBatch {
		classes := c.classes[lo:min(lo+rowsPerBatch, hi)]
		predicted := c.predictRange(worker, lo, lo+len(classes))[:len(classes)]
		for i, class := range classes {
			errorCount += core.BoolToInt(predicted[i] != class)
		}
		if c.isMisclassified != nil {
			for i, class := range classes {
				c.isMisclassified[lo+i] = predicted[i] != class
			}
		}
	}
	return errorCount
}

// predictRange extends Classifier.predictRange to binary models.
func (c *errorCounter) predictRange(worker, lo, hi int) []int32 {
	if len(c.classifier.units) > 1 {
		return c.classifier.predictRange(worker, lo, hi)
	}
	x, w, unit := &c.classifier.x, c.classifier.getWorkspace(worker), &c.classifier.units[0]
	w.predictions = core.Resize(w.predictions, hi-lo)
	predictions, cutoff := w.predictions, c.cutoff
	if c.int16Rows == nil {
		w.scores = core.Resize(w.scores, hi-lo)
		x.ScoreSigns(w.scores, lo, unit.Weights, unit.Bias)
		for i, score := range w.scores[:len(predictions)] {
			predictions[i] = asm.ClassifyScore(score, cutoff)
		}
		return predictions
	}
	classifyInt16Rows(c.int16Rows, predictions, c.classes[lo:hi], lo, unit.Bias)
	for i, class := range predictions {
		if class == core.NoClass {
			predictions[i] = asm.ClassifyScore(x.Score(lo+i, unit.Weights, unit.Bias), cutoff)
		}
	}
	return predictions
}
