package linear

import (
	"sync"

	"perceptron/internal/asm"
	"perceptron/internal/core"
	"perceptron/internal/rows"
)

// LearnRow is Scanner.Next and Scanner.Update for one dense row with θ = 0, where creating a Scanner
// would cost more than the row. It returns isDone = false, and changes nothing, if the approximate
// scores are inconclusive, if the step could overflow, or if an update is needed and mayUpdate is
// false.
func LearnRow(row []float64, class int, units []core.Unit, c float64, mayUpdate bool) (updates int, isDone bool) {
	var (
		status     asm.MarginStatus
		competitor int
	)
	if len(units) == 1 {
		c *= core.Signs[class&1]
		status = asm.CompareMargin(core.Signs[class&1]*asm.ScoreSign(units[0].Weights, row, units[0].Bias), 0, 0)
	} else {
		status, competitor = compareApproximateMargin(row, class, units, 0)
	}
	if status == asm.AboveThreshold {
		return 0, true
	}
	x := rows.Row{Values: row, BiasInput: 1}
	if status == asm.Undetermined || !mayUpdate || !isSafeStep(c, &x) {
		return 0, false
	}
	if len(units) == 1 {
		x.AddTo(&units[0], c)
	} else {
		x.AddTo(&units[class], c)
		x.AddTo(&units[competitor], -c)
	}
	return 1, true
}

var checkpointPool = sync.Pool{New: func() any { return new([]float64) }}

// TryUnchecked trains on a large dense batch without first checking that its values are finite. A
// non-finite value makes a score non-finite, so a checkpoint of the units suffices. It calls learn,
// which trains units in place, only if x is large enough to amortize the checkpoint. Unless learn is
// called and returns true, units are unchanged.
func TryUnchecked(x *rows.View, units []core.Unit, learn func() (ok bool)) (isDone bool) {
	const minRowsPerUnit = 16 // the checkpoint is then cheap relative to the rows
	if x.IsSparse() || x.RowCount < minRowsPerUnit*len(units) {
		return false
	}
	buffer := checkpointPool.Get().(*[]float64)
	defer checkpointPool.Put(buffer)
	*buffer = core.Resize(*buffer, len(units)*(x.ColumnCount+1))
	weights, biases := (*buffer)[len(units):], *buffer
	for k := range units {
		core.Copy(weights[k*x.ColumnCount:], units[k].Weights)
		biases[k] = units[k].Bias
	}
	if learn() {
		return true
	}
	for k := range units {
		core.Copy(units[k].Weights, weights[k*x.ColumnCount:][:x.ColumnCount])
		units[k].Bias = biases[k]
	}
	return false
}
