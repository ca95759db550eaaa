package asm

import "perceptron/internal/core"

// addProduct returns w + c·x, except that a zero product preserves a w of -0. A dense row therefore
// changes exactly the weights that its sparse form would change.
func addProduct(w, c, x float64) float64 { return w - (0 - float64(c*x)) }

// AddScaled computes w += c·x.
func AddScaled(w, x []float64, c float64) {
	const minVectorLen = 4
	x = x[:len(w)]
	processed := 0
	switch {
	case len(w) < minVectorLen:
	case len(w) > core.MaxCallValues:
		AddScaled(w[:len(w)/2], x, c)
		AddScaled(w[len(w)/2:], x[len(w)/2:], c)
		return
	case useAVX2():
		addScaledAVX2(&w[0], &x[0], len(w), c)
		return
	case useNEONFor(len(w)):
		processed = len(w) &^ 7
		addScaledNEON(&w[0], &x[0], processed, c)
	default:
		processed = addScaledGo(w, x, c)
	}
	for j := processed; j < len(w); j++ {
		w[j] = addProduct(w[j], c, x[j])
	}
}

// addScaledGo processes 4 elements per iteration, and returns the number processed.
func addScaledGo(w, x []float64, c float64) (j int) {
	x = x[:len(w)]
	for ; j+4 <= len(w); j += 4 {
		w, x := (*[4]float64)(w[j:j+4]), (*[4]float64)(x[j:j+4])
		w[0], w[1], w[2], w[3] = addProduct(w[0], c, x[0]), addProduct(w[1], c, x[1]), addProduct(w[2], c, x[2]), addProduct(w[3], c, x[3])
	}
	return j
}

// AddScaledSparse is AddScaled for a sparse row. The weight of column j is w[j*stride].
func AddScaledSparse(w []float64, stride int, cols []uint32, values []float64, c float64) {
	values = values[:len(cols)]
	for k, j := range cols {
		weight := &w[int(j)*stride]
		*weight = addProduct(*weight, c, values[k])
	}
}
