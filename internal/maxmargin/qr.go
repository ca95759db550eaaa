package maxmargin

import (
	"math"
	"slices"

	"perceptron/internal/asm"
	"perceptron/internal/core"
)

// A qrFactors is an updatable QR factorization of linearly independent vectors of length d:
// vector k is Σ r[k][i]·q_i over i <= k, and the q_i are orthonormal.
type qrFactors struct {
	d int
	q []float64 // q_i is q[i*d:]
	r [][]float64
}

func (f *qrFactors) rank() int { return len(f.r) }

func (f *qrFactors) basis(i int) []float64 { return f.q[i*f.d:][:f.d] }

// addTo adds c · Σ coordinates[i]·q_i to v.
func (f *qrFactors) addTo(v, coordinates []float64, c float64) {
	for i, h := range coordinates {
		asm.AddScaled(v, f.basis(i), c*h)
	}
}

// orthogonalize replaces v by its component orthogonal to the q_i, and returns the coordinates
// of its projection. It uses classical Gram-Schmidt, and reorthogonalizes while a pass more than
// halves ‖v‖², which keeps even a tiny remainder orthogonal.
func (f *qrFactors) orthogonalize(v []float64) (coordinates []float64) {
	coordinates = make([]float64, f.rank(), f.rank()+1)
	projection := make([]float64, f.rank())
	squaredNorm := asm.Dot(v, v)
	for range 4 {
		asm.ScoreRows(projection, f.q, f.d, v, 0)
		f.addTo(v, projection, -1)
		asm.AddScaled(coordinates, projection, 1)
		previous := squaredNorm
		squaredNorm = asm.Dot(v, v)
		if squaredNorm >= previous/2 {
			break
		}
	}
	return coordinates
}

// appendVector appends the vector that orthogonalize decomposed into coordinates and remainder.
func (f *qrFactors) appendVector(coordinates, remainder []float64) {
	norm := math.Sqrt(asm.Dot(remainder, remainder))
	f.r = append(f.r, append(coordinates, norm))
	f.q = core.Grow(f.q, f.d)
	for _, v := range remainder {
		f.q = append(f.q, v/norm)
	}
}

// subtractFirstVector subtracts vector 0 from each of the others.
func (f *qrFactors) subtractFirstVector() {
	for _, column := range f.r[1:] {
		column[0] -= f.r[0][0]
	}
}

// removeVector deletes vector k, and restores r to triangular form with Givens rotations.
func (f *qrFactors) removeVector(k int) {
	f.r = slices.Delete(f.r, k, k+1)
	for i := k; i < len(f.r); i++ {
		pivot := f.r[i][i : i+2]
		norm := asm.ComputeNorm(pivot)
		cos, sin := norm.Divide(pivot[0]), norm.Divide(pivot[1])
		rotate := func(a, b float64) (float64, float64) {
			return float64(cos*a) + float64(sin*b), float64(cos*b) - float64(sin*a)
		}
		for _, column := range f.r[i:] {
			column[i], column[i+1] = rotate(column[i], column[i+1])
		}
		f.r[i] = f.r[i][:i+1]
		upper, lower := f.basis(i), f.basis(i+1)
		for j := range upper {
			upper[j], lower[j] = rotate(upper[j], lower[j])
		}
	}
	f.q = f.q[:len(f.r)*f.d]
}

// solveR solves R·v = coordinates by back substitution. v holds the coefficients of the
// linear combination of the vectors that has these coordinates.
func (f *qrFactors) solveR(coordinates []float64) []float64 {
	v := slices.Clone(coordinates)
	for k := len(v) - 1; k >= 0; k-- {
		v[k] /= f.r[k][k]
		asm.AddScaled(v[:k], f.r[k], -v[k])
	}
	return v
}

// solveRT solves Rᵀ·v = products in place by forward substitution. v holds the coordinates
// of the minimum-norm point whose dot product with vector k is products[k].
func (f *qrFactors) solveRT(products []float64) {
	for k, column := range f.r {
		products[k] = (products[k] - asm.Dot(products[:k], column)) / column[k]
	}
}
