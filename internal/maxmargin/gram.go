package maxmargin

import (
	"math"
	"slices"

	"perceptron/internal/asm"
	"perceptron/internal/core"
	"perceptron/internal/parallel"
	"perceptron/internal/rows"
)

// On high-dimensional data most rows end up active, and adding them one at a time costs a pass
// over the QR factors for each. The primal-dual active-set method estimates the whole active set,
// solves for it with the Gram matrix, and updates the estimate. The Gram matrix squares the
// condition number, so activeSet.solve is the fallback if the result fails verification.

func shouldUseGram(n, d int) bool { return n >= 100 && n <= 2*d && n <= 1<<13 }

// A gramMatrix holds the rows' dot products, and the Cholesky factor for the active rows.
type gramMatrix struct {
	n        int
	products []float64 // the packed lower triangle, row-major
	// biasTerm is added to each product, like a constant column for the bias. It cancels
	// out of the solution, and lets one more row be linearly independent.
	biasTerm float64
	factor   []float64 // the Cholesky factor: lower triangular, row-major, with stride n
}

func newGramMatrix(x *rows.View) *gramMatrix {
	g := &gramMatrix{n: x.RowCount, products: make([]float64, x.RowCount*(x.RowCount+1)/2), factor: make([]float64, x.RowCount*x.RowCount)}
	var rowBuffers [parallel.MaxWorkers][]float64
	_ = parallel.ForEachRange(x.RowCount, x.EstimateWork(x.RowCount/2), 0, func(worker, lo, hi int) error { // cannot fail
		row := core.Resize(rowBuffers[worker], x.ColumnCount)
		rowBuffers[worker] = row
		// Cache blocking: blockRows earlier rows stay in the cache for all of [lo, hi).
		blockRows := x.RowCount
		if !x.IsSparse() {
			blockRows = core.RoundUp(1<<15/x.ColumnCount+1, asm.Lanes)
		}
		for first := 0; first < hi; first += blockRows {
			for i := max(lo, first); i < hi; i++ {
				out := g.row(i)[first:min(first+blockRows, i+1)]
				if !x.IsSparse() {
					x.Scores(out, first, x.Dense(i), 0)
					continue
				}
				x.AddTo(row, i, 1)
				x.Scores(out, first, row, 0)
				x.AddTo(row, i, -1)
			}
		}
		return nil
	})
	for i := range x.RowCount {
		g.biasTerm += g.row(i)[i] / float64(x.RowCount)
	}
	return g
}

func (g *gramMatrix) row(i int) []float64 { return g.products[i*(i+1)/2:][:i+1] }

// ridge is the relative increase of the diagonal that lets linearly dependent rows have a
// Cholesky factor. Iterative refinement removes its effect on the solution.
const ridge = 1e-11

// factorize computes the blocked Cholesky factorization for the active rows, which must be ascending,
// and reports whether it exists. The rows below each block of columns are computed in parallel.
func (g *gramMatrix) factorize(active []int) bool {
	const blockColumns = 32
	m := len(active)
	for first := 0; first < m; first += blockColumns {
		end := min(first+blockColumns, m)
		factorRow := func(i int) {
			row, products, last := g.factor[i*g.n:], g.row(active[i]), min(end, i+1)
			if first > 0 {
				asm.ScoreRows(row[first:last], g.factor[first*g.n:], g.n, row[:first], 0)
			} else {
				clear(row[:last])
			}
			for j := first; j < last; j++ {
				pivotRow, product := g.factor[j*g.n:], products[active[j]]+g.biasTerm
				if remainder := product - row[j] - asm.Dot(row[first:j], pivotRow[first:j]); j < i {
					row[j] = remainder / pivotRow[j]
				} else {
					row[j] = math.Sqrt(remainder + float64(ridge*product))
				}
			}
		}
		for i := first; i < end; i++ {
			factorRow(i)
			if !(g.factor[i*g.n+i] > 0) {
				return false
			}
		}
		_ = parallel.ForEachRange(m-end, int64(m-end)*int64(end)*blockColumns, 0, func(_, lo, hi int) error { // cannot fail
			for i := end + lo; i < end+hi; i++ {
				factorRow(i)
			}
			return nil
		})
	}
	return true
}

// solve solves L·Lᵀ·u = v, where L is the Cholesky factor, and overwrites v with u.
func (g *gramMatrix) solve(v []float64) {
	for i := range v {
		row := g.factor[i*g.n:]
		v[i] = (v[i] - asm.Dot(v[:i], row)) / row[i]
	}
	for i := len(v) - 1; i >= 0; i-- {
		row := g.factor[i*g.n:]
		v[i] /= row[i]
		asm.AddScaled(v[:i], row, -v[i])
	}
}

// solveByGram is like solve, but uses the primal-dual active-set method: each iteration fixes
// the active rows' margins at 1, then drops every row with a negative multiplier and adds
// every violated row.
func (s *activeSet) solveByGram() (separated bool) {
	const maxIterations = 40
	g := newGramMatrix(&s.x)
	isActive := slices.Repeat([]bool{true}, s.x.RowCount)
	s.plane.Weights = make([]float64, s.x.ColumnCount)
	for range maxIterations {
		s.active = s.active[:0]
		for row := range isActive {
			if isActive[row] {
				s.active = append(s.active, row)
			}
		}
		if len(s.active) < 2 || !g.factorize(s.active) {
			return false
		}
		s.solveEqualityConstraints(g)
		converged := true
		for row, margin := range s.margins {
			if !isActive[row] && margin < 1-1e-10 {
				isActive[row], converged = true, false
			}
		}
		// A multiplier that is negative only by rounding error would make the active set cycle.
		minMultiplier := -1e-12 * asm.MaxAbs(s.multipliers)
		for k, row := range s.active {
			if s.multipliers[k] < minMultiplier {
				isActive[row], converged = false, false
			}
			s.multipliers[k] = max(0, s.multipliers[k])
		}
		if converged {
			return slices.Min(s.margins) > 0.5
		}
	}
	return false
}

// solveEqualityConstraints minimizes ‖w‖ subject to a margin of 1 on every active row, with
// iterative refinement against the rows.
func (s *activeSet) solveEqualityConstraints(g *gramMatrix) {
	m := len(s.active)
	ones, residuals := slices.Repeat([]float64{1}, m), make([]float64, m)
	biasDirection := slices.Clone(ones)
	g.solve(biasDirection)
	clear(s.plane.Weights)
	clear(s.margins)
	s.plane.Bias = 0
	s.multipliers = make([]float64, m)
	for range 4 {
		for k, row := range s.active {
			residuals[k] = s.t[row] * (1 - s.margins[row])
		}
		if asm.MaxAbs(residuals) < 1e-12 {
			return
		}
		// The bias is chosen so that the rows' coefficients sum to 0.
		g.solve(residuals)
		bias := asm.Dot(ones, residuals) / asm.Dot(ones, biasDirection)
		asm.AddScaled(residuals, biasDirection, -bias)
		for k, row := range s.active {
			s.x.AddTo(s.plane.Weights, row, residuals[k])
			s.multipliers[k] += float64(s.t[row] * residuals[k])
		}
		s.plane.Bias += bias
		s.computeMargins()
	}
}
