package asm

import (
	"slices"

	"perceptron/internal/core"
)

// A panel is a weight matrix in which the weights of all classes are contiguous for each column.
// Its stride is a multiple of 4.

// Float is the element type of a panel.
type Float interface{ float32 | float64 }

// isExactInFloat32 reports whether v is finite and exactly representable in float32.
func isExactInFloat32(v float64) bool { return float64(float32(v))-v == 0 }

// AreExactInFloat32 reports whether all values are finite and exactly representable in float32.
func AreExactInFloat32(values []float64) bool {
	return !slices.ContainsFunc(values, func(v float64) bool { return v != 0 && !isExactInFloat32(v) })
}

// ScorePanel scores a sparse row for len(biases) classes, and prefetches the weights of nextCols.
// Every column index must be within the panel.
func ScorePanel[E Float](out []float64, cols []uint32, values []float64, panel []E, biases []float64, nextCols []uint32) {
	const maxPrefetchColumns = 512 // more would not stay in the cache
	out, values = out[:len(biases)], values[:len(cols)]
	if len(nextCols) == 0 {
		nextCols = cols
	}
	nextCols = nextCols[:min(len(nextCols), maxPrefetchColumns)]
	if !useAVX2() || int64(len(cols)+1)*int64(len(out)) > 2*core.MaxCallValues {
		scorePanelGo(out, cols, values, panel, biases)
		return
	}
	switch base := any(&panel[0]).(type) {
	case *float32:
		scoreFloat32PanelAVX2(&out[0], cols, values, base, &biases[0], len(out), nextCols)
	case *float64:
		scorePanelAVX2(&out[0], cols, values, base, &biases[0], len(out), nextCols)
	}
}

func scorePanelGo[E Float](out []float64, cols []uint32, values []float64, panel []E, biases []float64) {
	stride := len(out)
	values = values[:len(cols)]
	for class := 0; class < stride; class += 4 {
		var a, b, c, d float64
		for k, j := range cols {
			v, w := values[k], (*[4]E)(panel[int(j)*stride+class:])
			a, b = a+float64(v*float64(w[0])), b+float64(v*float64(w[1]))
			c, d = c+float64(v*float64(w[2])), d+float64(v*float64(w[3]))
		}
		out[class], out[class+1], out[class+2], out[class+3] = a+biases[class], b+biases[class+1], c+biases[class+2], d+biases[class+3]
	}
}

// AddScaledFloat32 is AddScaledSparse for float32 weights. It stops before the first result that is
// not exact in float32, and returns the number of entries processed.
func AddScaledFloat32(w []float32, stride int, cols []uint32, values []float64, c float64) (processed int) {
	values = values[:len(cols)]
	for k, j := range cols {
		weight := &w[int(j)*stride]
		sum := addProduct(float64(*weight), c, values[k])
		if !isExactInFloat32(sum) {
			return k
		}
		*weight = float32(sum)
	}
	return len(cols)
}

// Interleave sets panel[j*stride+k] to vectors[k][j]; the vectors have equal length. It returns
// false if the panel is float32 and a value is not exact in float32.
func Interleave[E Float](panel []E, stride int, vectors *[4][]float64) bool {
	a := vectors[0]
	b, c, d := vectors[1][:len(a)], vectors[2][:len(a)], vectors[3][:len(a)]
	j := 0
	float32Panel, isFloat32 := any(panel).([]float32)
	if isFloat32 {
		j = vectorizedLen(len(a))
	}
	if j > 0 && interleaveFloat32AVX2(&float32Panel[:(j-1)*stride+4][0], stride, &a[0], &b[0], &c[0], &d[0], j) != 0 {
		return false
	}
	for ; j < len(a); j++ {
		if isFloat32 && !(isExactInFloat32(a[j]) && isExactInFloat32(b[j]) && isExactInFloat32(c[j]) && isExactInFloat32(d[j])) {
			return false
		}
		dst := (*[4]E)(panel[j*stride:])
		dst[0], dst[1], dst[2], dst[3] = E(a[j]), E(b[j]), E(c[j]), E(d[j])
	}
	return true
}

// Deinterleave is the inverse of Interleave. If vectors alias, the lowest index is written last.
func Deinterleave[E Float](vectors *[4][]float64, panel []E, stride int) {
	a := vectors[0]
	b, c, d := vectors[1][:len(a)], vectors[2][:len(a)], vectors[3][:len(a)]
	for j := range a {
		src := (*[4]E)(panel[j*stride:])
		d[j], c[j], b[j], a[j] = float64(src[3]), float64(src[2]), float64(src[1]), float64(src[0])
	}
}
