package maxmargin

import (
	"math"
	"slices"

	"perceptron/internal/asm"
	"perceptron/internal/core"
	"perceptron/internal/rows"
)

// An activeSet minimizes ‖w‖ subject to t·(w·x + b) >= 1 on every row, by the dual
// active-set method of Goldfarb and Idnani. The active rows have a margin of exactly 1.
// Each iteration adds a violated constraint, and drops those whose multiplier falls
// to 0. ‖w‖ only increases, so no active set repeats.
//
// qr factors the active rows' differences from active[0], the anchor, which
// eliminates the bias from the problem.
type activeSet struct {
	x      rows.View
	t      []float64 // labels as ±1
	maxAbs []float64 // each column's largest magnitude

	active []int
	// The active rows' Lagrange multipliers λ satisfy w = Σ λ·t·x and Σ λ·t = 0. If
	// the classes overlap, they are the infeasibility certificate.
	multipliers []float64
	qr          qrFactors
	plane       Hyperplane

	// A margin >= 1 - tolerance satisfies its constraint up to rounding.
	tolerance  float64
	margins    []float64
	candidates []int
}

// solve runs the Goldfarb-Idnani method and reports whether it found a hyperplane. The
// caller must verify the hyperplane, or else the multipliers.
func (s *activeSet) solve() (separated bool) {
	s.active, s.multipliers = []int{0}, []float64{0}
	s.qr = qrFactors{d: s.x.ColumnCount}
	s.plane = Hyperplane{Weights: make([]float64, s.x.ColumnCount), Bias: s.t[0]}
	// Convergence takes a few iterations per active row; the limit stops cycling caused by rounding.
	for range 1000 + 200*min(s.x.RowCount, s.x.ColumnCount) {
		row, margin := s.findViolatedRow()
		if row < 0 {
			return true
		}
		if !s.addConstraint(row, 1-margin) {
			return false
		}
		s.refineSolution()
		if !(s.tolerance < 0.5) {
			return false
		}
	}
	return false
}

func (s *activeSet) margin(row int) float64 {
	return s.t[row] * s.x.Score(row, s.plane.Weights, s.plane.Bias)
}

// findViolatedRow returns a row with margin < 1 - tolerance, or -1. It uses partial pricing: a full
// pass saves the most violated row of each block in candidates, which serve many iterations.
func (s *activeSet) findViolatedRow() (worstRow int, minMargin float64) {
	worstRow, minMargin = -1, 1-s.tolerance
	for _, row := range s.candidates {
		if margin := s.margin(row); margin < minMargin {
			worstRow, minMargin = row, margin
		}
	}
	if worstRow >= 0 {
		return worstRow, minMargin
	}
	s.computeMargins()
	s.candidates = s.candidates[:0]
	blockRows := max(16, s.x.RowCount/(8*s.x.ColumnCount+64))
	for lo := 0; lo < s.x.RowCount; lo += blockRows {
		row, margin := -1, 1-s.tolerance
		for i, m := range s.margins[lo:min(lo+blockRows, s.x.RowCount)] {
			if m < margin {
				row, margin = lo+i, m
			}
		}
		if row >= 0 {
			s.candidates = append(s.candidates, row)
		}
		if margin < minMargin {
			worstRow, minMargin = row, margin
		}
	}
	return worstRow, minMargin
}

func (s *activeSet) computeMargins() {
	_ = s.x.ForEachChunk(1, func(_, lo, hi int) error {
		s.x.Scores(s.margins[lo:hi], lo, s.plane.Weights, s.plane.Bias)
		for i := lo; i < hi; i++ {
			s.margins[i] *= s.t[i]
		}
		return nil
	})
}

// addConstraint increases row's multiplier until its margin has grown by violation, and
// makes it active. It returns false if that is infeasible, which means that the classes overlap.
func (s *activeSet) addConstraint(row int, violation float64) bool {
	remainder := make([]float64, s.x.ColumnCount)
	for {
		clear(remainder)
		s.addDifference(remainder, row, 1)
		coordinates := s.qr.orthogonalize(remainder)
		// rates[k] is the change in multipliers[k] per unit increase in row's multiplier.
		rates := s.toMultipliers(s.qr.solveR(coordinates), -s.t[row], s.t[row])

		step, marginRate := math.Inf(1), 0.0
		if !s.isInAffineSpan(remainder, rates) {
			marginRate = asm.Dot(remainder, remainder)
			step = violation / marginRate
		}
		leaving := -1
		for k, rate := range rates {
			if rate < 0 && s.multipliers[k]/-rate < step {
				leaving, step = k, s.multipliers[k]/-rate
			}
		}
		switch {
		case leaving < 0 && core.IsFinite(step):
			s.qr.appendVector(coordinates, remainder)
			s.active = append(s.active, row)
			return true
		case leaving < 0 || len(s.active) == 1:
			s.active, s.multipliers = append(s.active, row), append(rates, 1)
			return false
		}
		violation -= float64(step * marginRate)
		for k, rate := range rates {
			s.multipliers[k] = max(0, s.multipliers[k]+float64(step*rate))
		}
		s.dropConstraint(leaving)
	}
}

// addDifference adds c times the row's difference from the anchor to v.
func (s *activeSet) addDifference(v []float64, row int, c float64) {
	s.x.AddTo(v, row, c)
	s.x.AddTo(v, s.active[0], -c)
}

// toMultipliers converts c times the coefficients of the differences into the active rows'
// multipliers. The anchor's is set so that Σ λ·t + externalSum = 0, where externalSum is Σ λ·t of other rows.
func (s *activeSet) toMultipliers(coefficients []float64, c, externalSum float64) []float64 {
	multipliers, anchorCoefficient := make([]float64, len(s.active), len(s.active)+1), -externalSum
	for k, coefficient := range coefficients {
		anchorCoefficient -= float64(c * coefficient)
		multipliers[k+1] = s.t[s.active[k+1]] * c * coefficient
	}
	multipliers[0] = s.t[s.active[0]] * anchorCoefficient
	return multipliers
}

// isInAffineSpan reports whether a row's remainder is only rounding error, so that the row lies in the
// active rows' affine span. The tolerance is per column, or columns of small magnitude would be ignored.
func (s *activeSet) isInAffineSpan(remainder, rates []float64) bool {
	if s.qr.rank() == s.x.ColumnCount {
		return true
	}
	sumAbsTerms := 1.0
	for _, rate := range rates {
		sumAbsTerms += math.Abs(rate)
	}
	for j, v := range remainder {
		if math.Abs(v) > 0x1p-46*sumAbsTerms*s.maxAbs[j] {
			return false
		}
	}
	return true
}

func (s *activeSet) dropConstraint(k int) {
	if k == 0 { // the next active row becomes the anchor
		s.qr.subtractFirstVector()
	}
	s.qr.removeVector(max(k-1, 0))
	s.active = slices.Delete(s.active, k, k+1)
	s.multipliers = slices.Delete(s.multipliers, k, k+1)
}

// refineSolution recomputes the hyperplane and the multipliers from qr, so that errors do not
// accumulate across iterations, and applies iterative refinement against the rows.
func (s *activeSet) refineSolution() {
	w, anchor := s.plane.Weights, s.active[0]
	clear(w)
	coordinates, residuals := make([]float64, s.qr.rank()), make([]float64, s.qr.rank())
	for k, row := range s.active[1:] {
		residuals[k] = s.t[row] - s.t[anchor]
	}
	for range 4 {
		s.qr.solveRT(residuals)
		s.qr.addTo(w, residuals, 1)
		asm.AddScaled(coordinates, residuals, 1)
		s.plane.Bias = 0
		s.plane.Bias = s.t[anchor] - s.x.Score(anchor, s.plane.Weights, s.plane.Bias)

		sumAbsTerms := math.Abs(s.plane.Bias)
		for j, maxAbs := range s.maxAbs {
			sumAbsTerms += float64(math.Abs(w[j]) * maxAbs)
		}
		for k, row := range s.active[1:] {
			residuals[k] = s.t[row] - s.x.Score(row, s.plane.Weights, s.plane.Bias)
		}
		roundingError := 1e-12 + float64(0x1p-52*sumAbsTerms)
		maxResidual := asm.MaxAbs(residuals)
		s.tolerance = 2 * (roundingError + maxResidual)
		if maxResidual <= roundingError {
			break
		}
	}
	s.multipliers = s.toMultipliers(s.qr.solveR(coordinates), 1, 0)
	for k, multiplier := range s.multipliers {
		s.multipliers[k] = max(0, multiplier)
	}
}

// convexWeights normalizes the multipliers to sum to 1 in each class. Weights below
// minWeight become 0, and the rest are normalized again.
func (s *activeSet) convexWeights(minWeight float64) []float64 {
	weights := slices.Clone(s.multipliers)
	for range 2 {
		var totals [2]float64
		for k, row := range s.active {
			totals[classIndex(s.t[row])] += weights[k]
		}
		for k, row := range s.active {
			weights[k] /= totals[classIndex(s.t[row])]
			if weights[k] < minWeight {
				weights[k] = 0
			}
		}
	}
	return weights
}

// hullDistance returns the distance between a point of each class's convex hull,
// minus rounding error. Half of it is an upper bound on the geometric margin.
func (s *activeSet) hullDistance() float64 {
	gap, difference := make([]float64, s.x.ColumnCount), make([]float64, s.x.ColumnCount)
	for k, weight := range s.convexWeights(0) {
		clear(difference)
		s.addDifference(difference, s.active[k], s.t[s.active[k]])
		asm.AddScaled(gap, difference, weight)
	}
	// Rounding error in a column of large magnitude would otherwise hide a gap in the small ones.
	for j, maxAbs := range s.maxAbs {
		gap[j] = max(0, math.Abs(gap[j])-float64(float64(len(s.active))*0x1p-52*maxAbs))
	}
	return 1 / asm.ComputeNorm(gap).Divide(1)
}
