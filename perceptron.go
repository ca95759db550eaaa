package perceptron

import (
	"cmp"
	"errors"

	"gonum.org/v1/gonum/mat"

	"perceptron/internal/core"
	"perceptron/internal/linear"
	"perceptron/internal/rows"
)

// Perceptron is a linear classifier for two classes: it labels a row x by the
// sign of its score, w·x + b.
//
// The zero value is ready to [Perceptron.Fit], with labels 0 and 1. A model is
// a plain struct, which you may also write by hand; a copy by value shares its
// slices. Methods that do not train are safe for concurrent use.
type Perceptron struct {
	Weights    []float64
	Bias       float64
	Activation Activation
	// Columns is how Fit scaled each column, so that later training uses the
	// same scaling. It is nil if nothing was scaled. Prediction ignores it.
	Columns []Column
}

// Fit learns the weights from the rows of x and their labels y. With t the
// label as ±1, each row with t·(w·x + b) <= 0 makes the update
//
//	w += Rate·t·x
//	b += Rate·t
//
// Fit starts from zeros, and stops after the first epoch with no update, at
// MaxEpochs, or when OnEpoch returns false. Not converging is no error: see
// [Result]. s may be nil. By default, where that plain rule would do badly, Fit
// also scales the columns, enforces a margin, averages and stops early: see [Auto].
//
// Fit writes to none of its arguments, nor to the slices that p held before. On
// error p is unchanged. x, y and the weights must not change during the call.
func (p *Perceptron) Fit(x mat.Matrix, y []float64, s *Settings) (result Result, err error) {
	if p == nil {
		return result, errNilModel
	}
	start := Perceptron{Activation: p.Activation}
	if s != nil && s.WarmStart {
		start = *p
	}
	set := &trainingSet{unitCount: 1, wasReset: watchReset(x)}
	if err := start.readLabeled(&set.x, x, y); err != nil {
		return result, err
	}
	var settings Settings
	if err := settings.resolve(s, len(y)); err != nil {
		return result, err
	}
	set.samples = make([]core.Sample, len(y))
	for i, label := range y {
		set.samples[i] = core.Sample{Row: int32(i), Class: labelToClass(label)}
	}
	if len(start.Weights) > 0 {
		set.warmStart = start.asUnits()
	}
	if start.Activation == Sign {
		set.classOfZero = 1
	}
	set.publish = func(units []core.Unit, columns []Column) {
		*p = Perceptron{Weights: units[0].Weights, Bias: units[0].Bias, Activation: start.Activation, Columns: columns}
	}
	return fitOrRestore(p, set, &settings, start.Columns)
}

// readLabeled reads training data, whose columns must match p's weights if it has any.
func (p *Perceptron) readLabeled(view *rows.View, x mat.Matrix, y []float64) error {
	if err := p.Activation.check(); err != nil {
		return err
	}
	if err := readRows(view, x, len(p.Weights)); err != nil {
		return err
	}
	return p.Activation.checkAllLabels(y, view.RowCount)
}

func (p *Perceptron) checkFitted() error {
	switch {
	case p == nil:
		return errNilModel
	case len(p.Weights) == 0:
		return ErrNotFitted
	}
	return p.Activation.check()
}

// validate checks all of p, for saving or after loading.
func (p *Perceptron) validate() error {
	if err := p.checkFitted(); err != nil {
		return err
	}
	return cmp.Or(checkModelSize(1, len(p.Weights)), checkWeights(p.asUnits()), checkColumns(p.Columns, len(p.Weights)))
}

// readInput reads the rows that a fitted p is to score.
func (p *Perceptron) readInput(view *rows.View, x mat.Matrix) error {
	if err := p.checkFitted(); err != nil {
		return err
	}
	return readRows(view, x, len(p.Weights))
}

// Scores returns w·x + b for each row of x. The products are added from left
// to right and then the bias, with the same roundings on every machine. A score
// that is not finite is [ErrNonFinite].
func (p *Perceptron) Scores(x mat.Matrix) ([]float64, error) {
	var view rows.View
	if err := p.readInput(&view, x); err != nil {
		return nil, err
	}
	scores, err := linear.Scores(&view, p.unit())
	return scores, p.describeError(err, &view, nil)
}

// Predict returns a label for each row of x.
func (p *Perceptron) Predict(x mat.Matrix) ([]float64, error) {
	if p != nil && p.Activation.isKnown() {
		if labels := linear.PredictSmallDense(x, p.unit()); labels != nil {
			return labels, nil
		}
	}
	var view rows.View
	if err := p.readInput(&view, x); err != nil {
		return nil, err
	}
	labels, err := linear.PredictLabels(&view, p.unit())
	return labels, p.describeError(err, &view, nil)
}

// PredictRow returns the label of one row, and allocates nothing.
func (p *Perceptron) PredictRow(row []float64) (float64, error) {
	if p == nil || len(row) != len(p.Weights) || len(row) == 0 || !p.Activation.isKnown() {
		if err := p.checkFitted(); err != nil {
			return 0, err
		}
		return 0, checkColumnCount(len(row), len(p.Weights))
	}
	label, isFinite := linear.PredictLabel(row, p.unit())
	if !isFinite {
		x := rows.ViewRow(row)
		return 0, scoreError(&x, 0, p.asUnits())
	}
	return label, nil
}

// Accuracy returns the fraction of the rows of x whose predicted label equals y.
func (p *Perceptron) Accuracy(x mat.Matrix, y []float64) (float64, error) {
	var view rows.View
	if err := p.readInput(&view, x); err != nil {
		return 0, err
	}
	if err := checkLabelCount(len(y), view.RowCount); err != nil {
		return 0, err
	}
	correct, err := linear.CountCorrect(&view, p.unit(), y)
	if err != nil {
		return 0, p.describeError(err, &view, y)
	}
	return float64(correct) / float64(view.RowCount), nil
}

// describeError names the cause of an error from package linear.
func (p *Perceptron) describeError(err error, x *rows.View, y []float64) error {
	if err == nil {
		return nil
	}
	rowErr, _ := errors.AsType[linear.RowError](err)
	if rowErr.IsLabel {
		return p.Activation.labelError(rowErr.Row, y[rowErr.Row])
	}
	return scoreError(x, rowErr.Row, p.asUnits())
}
