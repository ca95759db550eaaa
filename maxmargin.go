package perceptron

import (
	"fmt"
	"slices"

	"gonum.org/v1/gonum/mat"

	"perceptron/internal/asm"
	"perceptron/internal/core"
	"perceptron/internal/maxmargin"
	"perceptron/internal/rows"
)

// NotSeparableError is a certificate that no hyperplane separates the classes:
// a weighted mean of some rows of one class equals a weighted mean of some rows
// of the other, so their convex hulls intersect.
//
// In each column the two means agree within 1e-9·range + (d+2)·2⁻⁵¹·max|x|,
// where d is the number of columns.
//
// [Kernel] learns classes that no hyperplane separates.
type NotSeparableError struct {
	// Rows lists at most d+2 rows of x, in ascending order.
	Rows []int
	// Mix[i] > 0 is the weight of Rows[i]. The weights add up to 1 within each class.
	Mix []float64
}

// Error names the rows.
func (e *NotSeparableError) Error() string {
	const prefix, maxListed = "perceptron: not separable: ", 100
	if len(e.Rows) == 2 {
		return fmt.Sprintf(prefix+"rows %d and %d are the same point with different labels", e.Rows[0], e.Rows[1])
	}
	listed := fmt.Sprint(e.Rows[:min(len(e.Rows), maxListed)])
	if len(e.Rows) > maxListed {
		listed += fmt.Sprintf(" and %d more", len(e.Rows)-maxListed)
	}
	return prefix + "among rows " + listed + ", a weighted mean of one class equals a weighted mean of the other"
}

// FitMaxMargin decides whether a hyperplane separates the two classes. If so,
// it sets p to the one with the maximum geometric margin (the hard-margin
// support vector machine), scaled so that the smallest functional margin is 1,
// and returns that margin, 1/‖w‖. If not, the error is a [*NotSeparableError]
// that holds the certificate.
//
// It always terminates, and checks its answer: every row is classified correctly,
// and the margin is the maximum within a relative 1e-6 plus the rounding of a
// score. It returns another error if float64 can give neither answer, which happens
// only if the classes nearly touch, or the columns' ranges differ by more than 1e8.
//
// y must have both classes, and min(rows, columns) × columns must be at most
// 2^28, where sparse rows count only the active columns. On error p is unchanged.
func (p *Perceptron) FitMaxMargin(x mat.Matrix, y []float64) (margin float64, err error) {
	if p == nil {
		return 0, errNilModel
	}
	view, t, err := readTwoClasses(x, y, p.Activation)
	if err != nil {
		return 0, publicError(err)
	}
	hyperplane, certificate, err := maxmargin.Solve(&view, t)
	switch {
	case err != nil:
		return 0, err
	case certificate != nil:
		return 0, (*NotSeparableError)(certificate)
	}
	*p = Perceptron{Weights: hyperplane.Weights, Bias: hyperplane.Bias, Activation: p.Activation}
	return asm.ComputeNorm(p.Weights).Divide(1), nil
}

func readTwoClasses(x mat.Matrix, y []float64, activation Activation) (view rows.View, t []float64, err error) {
	if err := activation.check(); err != nil {
		return view, nil, err
	}
	view, err = rows.Read(x, func(n, d int, sparse bool) error {
		if sparse {
			return checkModelSize(1, d)
		}
		return maxmargin.CheckSize(n, d)
	})
	if err == nil {
		err = activation.checkAllLabels(y, view.RowCount)
	}
	if err != nil {
		return view, nil, err
	}
	view = view.ToRowMajor()
	if _, err := view.CheckFinite(); err != nil {
		return view, nil, err
	}
	t = make([]float64, len(y))
	for i, label := range y {
		t[i] = core.Signs[labelToClass(label)]
	}
	if !slices.Contains(t, -t[0]) {
		return view, nil, fmt.Errorf("%w: every row has label %v, but FitMaxMargin needs both classes", ErrLabel, y[0])
	}
	return view, t, nil
}
