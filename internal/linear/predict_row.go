package linear

import (
	"gonum.org/v1/gonum/mat"

	"perceptron/internal/asm"
	"perceptron/internal/core"
)

// The functions in this file handle inputs so small that creating and checking a rows.View would cost
// more than the prediction.

func convertToLabel(score float64, unit *core.Unit) float64 {
	return activationLabels[unit.Activation&1][core.BoolToInt(score > cutoffs[unit.Activation&1])]
}

// PredictLabel returns the predicted label of row, and whether its score is finite.
func PredictLabel(row []float64, unit *core.Unit) (label float64, isFinite bool) {
	score := asm.ScoreSign(unit.Weights, row, unit.Bias)
	return convertToLabel(score, unit), core.IsFinite(score)
}

// PredictSmallDense is PredictLabels for a small *mat.Dense, such as a truth table. It returns nil for
// any other x, and for any input that needs an error.
func PredictSmallDense(x mat.Matrix, unit *core.Unit) []float64 {
	dense, ok := x.(*mat.Dense)
	if !ok || dense == nil {
		return nil
	}
	raw, d := dense.RawMatrix(), len(unit.Weights)
	isSmall := raw.Rows > 0 && raw.Rows < asm.Lanes && d > 0 && d < asm.MinApproximateColumns
	if !isSmall || raw.Cols != d || raw.Stride != d || len(raw.Data) < raw.Rows*d {
		return nil
	}
	labels := make([]float64, raw.Rows)
	for i := range labels {
		score := asm.Dot(unit.Weights, raw.Data[i*d:]) + unit.Bias
		if !core.IsFinite(score) {
			return nil
		}
		labels[i] = convertToLabel(score, unit)
	}
	return labels
}
