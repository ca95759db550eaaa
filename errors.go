package perceptron

import (
	"errors"
	"fmt"
	"math"

	"perceptron/internal/asm"
	"perceptron/internal/core"
	"perceptron/internal/rows"
)

// Errors come wrapped with the row, column and value; test for them with
// [errors.Is]. Sizes that disagree wrap [gonum.org/v1/gonum/mat.ErrShape].
var (
	// ErrNotFitted means that the model has no weights yet.
	ErrNotFitted = errors.New("perceptron: model is not fitted")
	// ErrLabel means that y holds a label that the model cannot take, or too
	// few classes.
	ErrLabel = errors.New("perceptron: bad label")
	// ErrNonFinite means NaN or ±Inf in the data, a weight or a score. Kernel and
	// Online take NaN in the data as a missing value.
	ErrNonFinite = errors.New("perceptron: value is not finite")
)

var errNilModel = fmt.Errorf("%w: it is a nil pointer", ErrNotFitted)

const maxWeights = 1 << 28

func checkColumnCount(actual, expected int) error {
	if actual != expected {
		return rows.ShapeError("the input has %d columns but the model takes %d", actual, expected)
	}
	return nil
}

func checkLabelCount(labelCount, rowCount int) error {
	if labelCount != rowCount {
		return rows.ShapeError("y has %d labels but x has %d rows", labelCount, rowCount)
	}
	return nil
}

func isWithinSizeLimit(unitCount, columnCount int) bool {
	return int64(unitCount)*int64(min(columnCount, maxWeights+1)) <= maxWeights
}

func checkModelSize(unitCount, columnCount int) error {
	if !isWithinSizeLimit(unitCount, columnCount) {
		return fmt.Errorf("perceptron: a model of %d × %d weights exceeds the limit of 2^28", unitCount, columnCount)
	}
	return nil
}

func checkScoreCount(rowCount, classCount int) error {
	if rowCount > rows.MaxCopiedValues/classCount {
		return fmt.Errorf("perceptron: %d × %d scores exceed the limit of %d; score fewer rows at once", rowCount, classCount, rows.MaxCopiedValues)
	}
	return nil
}

// publicError makes an internal package's rows.ValueError an ErrNonFinite.
func publicError(err error) error {
	if valueErr, ok := errors.AsType[rows.ValueError](err); ok {
		hint := ""
		if math.IsNaN(valueErr.Value) {
			hint = "; for missing values, fit a Kernel"
		}
		return fmt.Errorf("%w: %s%s", ErrNonFinite, valueErr.Error(), hint)
	}
	return err
}

// checkWeights returns an error for the first weight or bias that is not finite, if any.
func checkWeights(units []core.Unit) error {
	for k := range units {
		if j := asm.FirstNonFinite(units[k].Weights); j >= 0 {
			return unitError(units, k, fmt.Sprint("weight ", j), units[k].Weights[j])
		}
		if !core.IsFinite(units[k].Bias) {
			return unitError(units, k, "the bias", units[k].Bias)
		}
	}
	return nil
}

func unitError(units []core.Unit, k int, part string, value float64) error {
	if len(units) > 1 {
		part += fmt.Sprint(" of unit ", k)
	}
	return fmt.Errorf("%w: %s is %v", ErrNonFinite, part, value)
}

// scoreError names the cause of a score that is not finite: the row, a weight
// that it reads, or else overflow.
func scoreError(x *rows.View, row int, units []core.Unit) error {
	if err := x.CheckRow(row); err != nil {
		return publicError(err)
	}
	for k := range units {
		for j := range x.Entries(row) {
			if w := units[k].Weights[j]; !core.IsFinite(w) {
				return fmt.Errorf("%w, at row %d", unitError(units, k, fmt.Sprint("weight ", x.Compaction.Original(j)), w), row)
			}
		}
		if b := units[k].Bias; !core.IsFinite(b) {
			return fmt.Errorf("%w, at row %d", unitError(units, k, "the bias", b), row)
		}
	}
	return overflowError(row)
}

func overflowError(row int) error {
	return fmt.Errorf("%w: the score of row %d overflows", ErrNonFinite, row)
}
