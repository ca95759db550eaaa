// Package online implements a multiclass perceptron that trains on one row at a time, with AdaGrad
// steps on columns standardized by running statistics. Its memory is proportional to the number of
// updated weights. Classes are indices, and the caller validates rows. docs/algorithms.md defines
// the exact arithmetic.
//
// Only one goroutine at a time may train or save. Others may call Scores concurrently, except during
// a CommitUpdate that needs the lock. All slow work is therefore in PrepareUpdate.
package online

import (
	"sync/atomic"

	"golang.org/x/sys/cpu"
)

// MaxWeights is the largest allowed limit on a model's weight count.
const MaxWeights = 1 << 28

// A Row is dense if Cols is nil and Values is not.
type Row struct {
	Cols   []int
	Values []float64 // nil if every value is 1
	// MayHaveNaN must be true if a value is NaN, which is a missing value.
	MayHaveNaN bool
}

// IsDense reports whether the row has a value for each column.
func (r *Row) IsDense() bool { return r.Cols == nil && r.Values != nil }

// Len returns the number of entries.
func (r *Row) Len() int { return max(len(r.Cols), len(r.Values)) }

// Col returns the column of entry k.
func (r *Row) Col(k int) int {
	if r.Cols == nil {
		return k
	}
	return r.Cols[k]
}

// A Model holds the weights and the training state.
type Model struct {
	store
	// Biases has one element per class.
	Biases []float64
	// DenseColumnCount is the length of a dense row, or 0 until one has been trained on.
	DenseColumnCount int
	outages          []outage
	// denseOffsets has the offset of each dense column's weights, which saves their lookup; or it is empty.
	denseOffsets []uint32

	_           cpu.CacheLinePad // prevents false sharing: only Softmax reads logitFactor
	logitFactor atomic.Uint64    // the bits of a float64
	_           cpu.CacheLinePad // the fields below change with every row, and readers never use them
	optimizerState
	runs          runTracker
	replayBuffer  *replayBuffer // nil unless the stream is sorted by class
	trends        []trend       // by dense column; empty before the first dense row
	trendingCount int
	denseColumns  []denseColumn // by dense column, or empty
	pending       pendingUpdate
	scratch       Scratch
}

// NewModel returns a model with no classes.
func NewModel() *Model {
	return &Model{store: newStore(0, 0), replayBuffer: new(replayBuffer), optimizerState: optimizerState{calibration: newCalibration()}}
}

// groupSize is the number of columns that are looked up together, so that their cache misses overlap.
const groupSize = 64

// Scratch holds one goroutine's buffers for scoring.
type Scratch struct {
	scores    []float64
	denseCols [groupSize]int // the column indices of a dense row
	offsets   [groupSize]uint32

	maskedCols                  []int
	maskedValues, imputedValues []float64
}
