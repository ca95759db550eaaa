package linear

import (
	"fmt"
	"math"
	"slices"
	"sync/atomic"

	"perceptron/internal/asm"
	"perceptron/internal/core"
	"perceptron/internal/parallel"
	"perceptron/internal/rows"
)

// Both tables are indexed by activation, which equals the class of a score of 0. activationLabels has
// the labels of class 0 and class 1, and cutoffs has the highest score of class 0.
var (
	activationLabels = [2][2]float64{{0, 1}, {-1, 1}}
	cutoffs          = [2]float64{0, -math.SmallestNonzeroFloat64}
)

// A RowError identifies the first row whose score is not finite, or whose label is invalid for the
// unit's activation. It is the only error that this package returns.
type RowError struct {
	Row     int
	IsLabel bool
	// Layer and Unit identify the unit of a network whose score is not finite.
	Layer, Unit int
}

func (e RowError) Error() string { return fmt.Sprint("invalid score or label in row ", e.Row) }

// FirstInvalidLabel returns the index of the first label in y that is invalid for activation, or -1.
func FirstInvalidLabel(y []float64, activation int) int {
	labels := &activationLabels[activation&1]
	if asm.AreLabels(y, labels) {
		return -1
	}
	return slices.IndexFunc(y, func(label float64) bool { return label != labels[0] && label != labels[1] })
}

// A binaryTask holds the arguments of one call on a binary model. It is passed by value, so that a
// call on a small input allocates only its result.
type binaryTask struct {
	x    rows.View
	unit *core.Unit
	y    []float64 // or nil
	norm asm.Norm
	// isGeometric is true if margins are divided by norm.
	isGeometric bool
}

// mapRows returns one value per row. It calls fill for each chunk, which starts at row first.
func (t binaryTask) mapRows(fill func(t binaryTask, out []float64, first int) error) ([]float64, error) {
	out := make([]float64, t.x.RowCount)
	var err error
	if t.x.IsOneChunk(1) {
		err = fill(t, out, 0)
	} else {
		shared := t
		err = shared.x.ForEachChunk(1, func(_, lo, hi int) error { return fill(shared, out[lo:hi], lo) })
	}
	if err != nil {
		return nil, err
	}
	return out, nil
}

// Scores returns the reference score of each row.
func Scores(x *rows.View, unit *core.Unit) ([]float64, error) {
	return binaryTask{x: *x, unit: unit}.mapRows(binaryTask.setScores)
}

func (t binaryTask) setScores(out []float64, first int) error {
	t.x.Scores(out, first, t.unit.Weights, t.unit.Bias)
	return checkScores(out, first)
}

func checkScores(scores []float64, first int) error {
	if i := asm.FirstNonFinite(scores); i >= 0 {
		return RowError{Row: first + i}
	}
	return nil
}

// PredictLabels returns the predicted label of each row.
func PredictLabels(x *rows.View, unit *core.Unit) ([]float64, error) {
	return binaryTask{x: *x, unit: unit}.mapRows(binaryTask.setLabels)
}

func (t binaryTask) setLabels(out []float64, first int) error {
	t.x.ScoreSigns(out, first, t.unit.Weights, t.unit.Bias)
	err := checkScores(out, first)
	convertToLabels(out, t.unit)
	return err
}

func convertToLabels(scores []float64, unit *core.Unit) {
	asm.LabelScores(scores, cutoffs[unit.Activation&1], &activationLabels[unit.Activation&1])
}

// Margins returns each row's score times its label as ±1, or the absolute score if y is nil. If norm
// is not nil, the margins are divided by it.
func Margins(x *rows.View, unit *core.Unit, y []float64, norm *asm.Norm) ([]float64, error) {
	t := binaryTask{x: *x, unit: unit, y: y}
	if norm != nil {
		t.norm, t.isGeometric = *norm, true
	}
	return t.mapRows(binaryTask.setMargins)
}

func (t binaryTask) setMargins(out []float64, first int) error {
	if err := t.setScores(out, first); err != nil {
		return err
	}
	if t.y == nil {
		for i, score := range out {
			out[i] = math.Abs(score)
		}
	} else {
		if err := t.checkLabels(first, len(out)); err != nil {
			return err
		}
		// This is 2y - 1 under Step, and y under Sign.
		factor, offset := float64(2-t.unit.Activation), float64(t.unit.Activation-1)
		for i, label := range t.y[first:][:len(out)] {
			out[i] = float64((float64(factor*label)+offset)*out[i]) + 0 // never -0
		}
	}
	if t.isGeometric {
		for i, margin := range out {
			out[i] = t.norm.Divide(margin)
		}
	}
	return nil
}

func (t *binaryTask) checkLabels(first, count int) error {
	if i := FirstInvalidLabel(t.y[first:][:count], t.unit.Activation); i >= 0 {
		return RowError{Row: first + i, IsLabel: true}
	}
	return nil
}

// CountCorrect returns the number of rows whose predicted label equals their label in y.
func CountCorrect(x *rows.View, unit *core.Unit, y []float64) (int64, error) {
	var (
		t            = binaryTask{x: *x, unit: unit, y: y}
		scratch      [parallel.MaxWorkers][]float64
		correctCount atomic.Int64
	)
	err := t.x.ForEachChunk(1, func(worker, lo, hi int) error {
		scratch[worker] = core.Resize(scratch[worker], hi-lo)
		labels, count := scratch[worker], 0
		if err := t.checkLabels(lo, hi-lo); err != nil {
			return err
		}
		if err := t.setLabels(labels, lo); err != nil {
			return err
		}
		for i, label := range y[lo:][:len(labels)] {
			count += core.BoolToInt(labels[i] == label)
		}
		correctCount.Add(int64(count))
		return nil
	})
	return correctCount.Load(), err
}
