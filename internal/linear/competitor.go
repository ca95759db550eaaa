package linear

import (
	"math"

	"perceptron/internal/asm"
	"perceptron/internal/core"
	"perceptron/internal/rows"
)

// The functions in this file process one row at a time, and do not allocate.

// scoreUnits sets out[k] to the reference score of row i for units[k].
func scoreUnits(out []float64, x *rows.View, i int, units []core.Unit) {
	for k, last := 0, len(units)-1; k <= last; k += 4 {
		a, b := units[k].Weights, units[min(k+1, last)].Weights
		c, d := units[min(k+2, last)].Weights, units[min(k+3, last)].Weights
		var sums [4]float64
		if x.IsSparse() {
			cols, values := x.Sparse(i)
			sums[0], sums[1], sums[2], sums[3] = asm.SparseDot4(cols, values, a, b, c, d)
		} else {
			sums[0], sums[1], sums[2], sums[3] = asm.Dot4(x.Dense(i), a, b, c, d)
		}
		for r := range min(4, len(units)-k) {
			out[k+r] = sums[r] + units[k+r].Bias
		}
	}
}

// findReferenceCompetitor is asm.FindCompetitor on the reference scores of row i.
func findReferenceCompetitor(x *rows.View, i int, units []core.Unit, trueClass int) (competitor int, margin float64) {
	var scores [8]float64
	c := asm.NewCompetitorSearch(trueClass)
	for k := 0; k < len(units); k += len(scores) {
		group := units[k:min(k+len(scores), len(units))]
		scoreUnits(scores[:], x, i, group)
		for r := range group {
			c.Add(k+r, scores[r])
		}
	}
	return c.Result()
}

// findCompetitor returns the margin of sample, and its competitor if the margin is not above
// threshold. If the approximate scores decide that comparison, the margin is ±Inf.
func findCompetitor(x *rows.View, sample core.Sample, units []core.Unit, threshold float64) (competitor int, margin float64) {
	if !x.IsSparse() {
		status, competitor := compareApproximateMargin(x.Dense(int(sample.Row)), int(sample.Class), units, threshold)
		if status == asm.AboveThreshold {
			return competitor, math.Inf(1)
		}
		if status == asm.BelowThreshold {
			return competitor, math.Inf(-1)
		}
	}
	return findReferenceCompetitor(x, int(sample.Row), units, int(sample.Class))
}

// PredictClass returns the class with the highest score for a dense row, or NoClass if a score is not
// finite.
func PredictClass(row []float64, units []core.Unit) int {
	predicted, _, _, _ := asm.ApproximateCompetitor(units, row, core.NoClass)
	if predicted == core.NoClass {
		x := rows.ViewRow(row)
		predicted, _ = findReferenceCompetitor(&x, 0, units, core.NoClass)
	}
	return predicted
}

// predictRowClass is PredictClass for row i of x, which may be sparse.
func predictRowClass(x *rows.View, i int, units []core.Unit) int {
	if !x.IsSparse() {
		return PredictClass(x.Dense(i), units)
	}
	predicted, _ := findReferenceCompetitor(x, i, units, core.NoClass)
	return predicted
}

// compareApproximateMargin compares the approximate margin of a dense row with threshold. It returns
// BelowThreshold only if the competitor is also certain.
func compareApproximateMargin(row []float64, class int, units []core.Unit, threshold float64) (status asm.MarginStatus, competitor int) {
	competitor, trueScore, competitorScore, errorBound := asm.ApproximateCompetitor(units, row, class)
	status = asm.CompareMargin(trueScore-competitorScore, threshold, errorBound)
	if status == asm.BelowThreshold && competitor == core.NoClass {
		return asm.Undetermined, competitor
	}
	return status, competitor
}
