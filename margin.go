package perceptron

import (
	"fmt"

	"gonum.org/v1/gonum/mat"

	"perceptron/internal/asm"
	"perceptron/internal/core"
	"perceptron/internal/linear"
	"perceptron/internal/rows"
)

// FunctionalMargins returns t·(w·x + b) for each row of x, where t is its label
// in y as ±1. A margin is positive where the row is on the correct side of the
// hyperplane. With a nil y each row has its predicted label, which gives
// |w·x + b|.
func (p *Perceptron) FunctionalMargins(x mat.Matrix, y []float64) ([]float64, error) {
	var view rows.View
	if err := p.readForMargins(&view, x, y); err != nil {
		return nil, err
	}
	margins, err := linear.Margins(&view, p.unit(), y, nil)
	return margins, p.describeError(err, &view, y)
}

// GeometricMargins returns t·(w·x + b)/‖w‖ for each row of x: its distance from
// the hyperplane, negative on the wrong side. The bias is not in the norm. With
// a nil y it gives the plain distance.
//
// If all weights are 0 the hyperplane is infinitely far, and a margin is ±Inf,
// or 0 where the score is 0.
func (p *Perceptron) GeometricMargins(x mat.Matrix, y []float64) ([]float64, error) {
	var view rows.View
	if err := p.readForMargins(&view, x, y); err != nil {
		return nil, err
	}
	norm, err := p.computeNorm()
	if err != nil {
		return nil, err
	}
	margins, err := linear.Margins(&view, p.unit(), y, &norm)
	return margins, p.describeError(err, &view, y)
}

// Loss returns the perceptron loss: minus the sum of the negative functional
// margins, and the same for the geometric margins. Both are 0 if no row is on
// the wrong side. y is required.
func (p *Perceptron) Loss(x mat.Matrix, y []float64) (functional, geometric float64, err error) {
	if y == nil {
		y = []float64{} // a shape error, where nil would select the predicted labels
	}
	margins, err := p.FunctionalMargins(x, y)
	if err != nil {
		return 0, 0, err
	}
	norm, err := p.computeNorm()
	if err != nil {
		return 0, 0, err
	}
	for _, margin := range filterNegative(margins) {
		functional -= margin
		geometric -= norm.Divide(margin)
	}
	if !core.IsFinite(functional) {
		return 0, 0, fmt.Errorf("%w: the loss overflows", ErrNonFinite)
	}
	return functional, geometric, nil
}

// filterNegative works in place, with no branch to mispredict.
func filterNegative(values []float64) []float64 {
	count := 0
	for _, v := range values {
		values[count] = v
		count += core.BoolToInt(v < 0)
	}
	return values[:count]
}

func (p *Perceptron) readForMargins(view *rows.View, x mat.Matrix, y []float64) error {
	if err := p.readInput(view, x); err != nil || y == nil {
		return err
	}
	return checkLabelCount(len(y), view.RowCount)
}

func (p *Perceptron) computeNorm() (asm.Norm, error) {
	norm := asm.ComputeNorm(p.Weights)
	if !norm.IsFinite() {
		return norm, checkWeights(p.asUnits())
	}
	return norm, nil
}
