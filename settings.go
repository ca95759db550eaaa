package perceptron

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"

	"perceptron/internal/core"
	"perceptron/internal/rows"
	"perceptron/internal/scale"
)

// Settings control [Perceptron.Fit] and [Multiclass.Fit]. A nil *Settings and
// the zero Settings both give the defaults.
//
// The defaults suit raw tabular data and text: see [Auto]. For a textbook's run,
// set InOrder, which also disables scaling, and set Keep to Last.
type Settings struct {
	// Rate is the learning rate η; 0 means 1. From zero weights it only
	// scales the result.
	Rate float64

	// MaxEpochs limits the passes over the data; 0 means 1000.
	MaxEpochs int

	// Keep says which weights Fit leaves in the model; the default is Auto.
	Keep Keep

	// Margin also updates on rows that are correct but near the boundary: those
	// with a functional margin of at most
	//
	//	Margin · Rate · mean(sample weight · (‖x‖² + 1)).
	//
	// The unit is what a typical update adds to its own row's margin, so 1
	// suits most data at any Rate. Under FixedBias it drops the + 1.
	Margin float64

	// WrongOnly updates only on misclassified rows, which is the
	// textbook rule w += η(y-ŷ)x for 0/1 labels. By default a score of exactly
	// 0 counts as a mistake too, so that no row ends on the boundary. It cannot
	// be combined with Margin.
	WrongOnly bool

	// InOrder takes the rows in the given order. By default they are shuffled before
	// each epoch, because rows sorted by class train badly.
	InOrder bool

	// Seed determines the row order and InitRange's weights. The same Seed
	// gives the same model on every machine.
	Seed uint64

	// InitRange starts from weights drawn uniformly from ±InitRange and bias 0
	// (on the z-scored columns, under Standardize). The default is to start
	// from zeros. It cannot be combined with WarmStart.
	InitRange float64

	// WarmStart starts from the model's weights and bias, if it has weights,
	// and continues to use its Columns, if it has those.
	WarmStart bool

	// Standardize trains as if each column had mean 0 and standard deviation
	// 1, without copying x. The model still takes raw rows, and records the
	// means and deviations in Columns. Centering makes sparse rows dense, so Fit
	// rejects a sparse x that would grow past 2^20 values and 32 times its size. On
	// one-hot columns it does worse than the default, since it magnifies rare ones.
	Standardize bool

	// FixedBias keeps the initial bias: 0, or WarmStart's. The hyperplane
	// then goes through the origin, as in many textbooks. It cannot be combined
	// with Standardize, or with a WarmStart from a model that has Columns.
	FixedBias bool

	// SampleWeights scales each row's step, and its error under Best; nil means
	// all 1. A row of weight 0 is checked and otherwise ignored.
	SampleWeights []float64

	// OnUpdate is called after each update with the index of the row in x. The
	// model then holds the running weights, read-only. No callback may
	// change x, y or the weights.
	OnUpdate func(row int)

	// OnEpoch is called after each epoch, counted from 1, with the number of
	// updates in it, and returns false to stop. The model then holds the
	// weights that Fit would leave if it stopped there, read-only; clone
	// them to keep them.
	OnEpoch func(epoch, updates int) (more bool)

	// OnProgress is called with the completed fraction of Fit, about every 50 ms
	// or sooner, within epochs too. The fraction starts at 0, never decreases and
	// is 1 at the end; under early stopping it is an estimate. An error ends Fit,
	// which returns it wrapped and leaves the model unchanged, so returning ctx.Err()
	// enforces a context's deadline. OnProgress does not affect the result.
	OnProgress func(fraction float64) error
}

// Keep selects among the weights that training passes through.
type Keep int

const (
	// Auto selects the algorithm from the data's values alone.
	//
	// It is Best, with Rosenblatt's plain rule, under InOrder, WrongOnly, InitRange or
	// FixedBias, and on low-dimensional data that the plain rule soon separates.
	// Otherwise it is the averaged margin perceptron: it scales the columns,
	// down-weights outliers, uses a Margin of 1 unless one is set, and stops when the
	// update count reaches a plateau. If it converges and the average misclassifies a
	// training row, it keeps the last weights. It never keeps a WarmStart's initial
	// weights. docs/algorithms.md has the details.
	Auto Keep = iota
	// Last keeps the weights after the last row, as textbooks do.
	Last
	// Average is the averaged perceptron: it keeps the mean of the weights after
	// every row, which usually generalizes best. The mean runs over all MaxEpochs even
	// if training converges sooner; if OnEpoch stops it, over the rows processed.
	Average
	// Best is the pocket algorithm: of the weights at the end of each epoch and
	// those of a WarmStart, it keeps the ones with the smallest training error, the
	// latest on a tie.
	Best
)

// String returns "auto", "last", "average" or "best".
func (k Keep) String() string {
	if k < Auto || k > Best {
		return fmt.Sprintf("Keep(%d)", int(k))
	}
	return [...]string{Auto: "auto", Last: "last", Average: "average", Best: "best"}[k]
}

const defaultRate, defaultMaxEpochs = 1, 1000

// resolve sets s to the given settings, which may be nil. It checks them for rowCount rows,
// and fills in the defaults.
func (s *Settings) resolve(given *Settings, rowCount int) (err error) {
	if given != nil {
		*s = *given
	}
	switch {
	case !isFiniteNonNegative(s.Rate):
		err = rangeError("Settings.Rate", s.Rate)
	case !isFiniteNonNegative(s.Margin):
		err = rangeError("Settings.Margin", s.Margin)
	case !isFiniteNonNegative(s.InitRange):
		err = rangeError("Settings.InitRange", s.InitRange)
	case s.MaxEpochs < 0:
		err = fmt.Errorf("perceptron: Settings.MaxEpochs is %d; it must not be negative", s.MaxEpochs)
	case s.Keep < Auto || s.Keep > Best:
		err = fmt.Errorf("perceptron: Settings.Keep is %d; it must be Auto, Last, Average or Best", s.Keep)
	case s.WrongOnly && s.Margin != 0:
		err = errors.New("perceptron: Settings.WrongOnly and Settings.Margin exclude each other")
	case s.WarmStart && s.InitRange != 0:
		err = errors.New("perceptron: Settings.WarmStart and Settings.InitRange exclude each other")
	case s.FixedBias && s.Standardize:
		err = errors.New("perceptron: Settings.FixedBias and Settings.Standardize exclude each other")
	case s.SampleWeights != nil:
		err = checkSampleWeights(s.SampleWeights, rowCount)
	}
	s.Rate, s.MaxEpochs = cmp.Or(s.Rate, defaultRate), cmp.Or(s.MaxEpochs, defaultMaxEpochs)
	return err
}

func (s *Settings) hasZeroWeight(row int) bool {
	return s.SampleWeights != nil && s.SampleWeights[row] == 0
}

func checkSampleWeights(weights []float64, rowCount int) error {
	if len(weights) != rowCount {
		return rows.ShapeError("Settings.SampleWeights has %d weights but x has %d rows", len(weights), rowCount)
	}
	hasPositive := false
	for i, w := range weights {
		if !isFiniteNonNegative(w) {
			return rangeError(fmt.Sprintf("Settings.SampleWeights[%d]", i), w)
		}
		hasPositive = hasPositive || w > 0
	}
	if !hasPositive {
		return errors.New("perceptron: Settings.SampleWeights are all 0, which leaves no row to learn from")
	}
	return nil
}

func isFiniteNonNegative(v float64) bool { return v >= 0 && v <= math.MaxFloat64 }

func rangeError(name string, v float64) error {
	return fmt.Errorf("perceptron: %s is %v; it must be finite and not negative", name, v)
}

// Column is the center and the scale that training used for a column: it updated
// the weights as if each value x were (x - Mean)/StdDev. A column that [Auto] does not
// center has Mean 0, and the root mean square of its non-zeros as StdDev. That is not a
// standard deviation, so weight × StdDev does not rank such columns; examples/table shows
// what does. Auto may also exclude outliers from both fields.
//
// StdDev is 0 for a column that was constant, or under Auto nearly constant and uninformative.
// Values more than 2⁻⁴⁸ of Mean away from it are then scaled by max(|Mean|, 1).
type Column struct{ Mean, StdDev float64 }

// checkMeans returns the columns that package scale computed for x, or the reason why a mean
// is not finite.
func checkMeans(x *rows.View, columns []scale.Column) ([]Column, error) {
	for j, column := range columns {
		if !core.IsFinite(column.Mean) {
			if _, err := x.CheckFinite(); err != nil {
				return nil, err
			}
			return nil, fmt.Errorf("%w: the mean of column %d overflows", ErrNonFinite, x.Compaction.Original(j))
		}
	}
	return fromScale(columns), nil
}

func cloneColumns(columns []Column) []Column {
	return slices.Clone(nilIfEmpty(columns))
}

func checkColumns(columns []Column, columnCount int) error {
	if len(columns) != 0 && len(columns) != columnCount {
		return rows.ShapeError("the model has %d Columns but %d features", len(columns), columnCount)
	}
	for j, column := range columns {
		if !core.IsFinite(column.Mean) || !core.IsFinite(column.StdDev) {
			return fmt.Errorf("%w: Columns[%d] is %+v", ErrNonFinite, j, column)
		}
		if column.StdDev < 0 {
			return rangeError(fmt.Sprintf("Columns[%d].StdDev", j), column.StdDev)
		}
	}
	return nil
}
