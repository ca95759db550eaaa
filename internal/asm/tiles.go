package asm

import "perceptron/internal/core"

// Tiles is a copy of multiclass weights with one class per vector lane. Dense rows then need no
// transposition, and their scores are produced in row-major order. It is faster only with SIMD, and
// has no scalar fallback.
type Tiles struct {
	classCount, columnCount int
	// Each tile has one vector of weights per column, followed by a vector of biases. The last tile
	// may overlap the previous one.
	weights []float64
}

// vectorLaneCount returns the number of float64 lanes in a vector.
func vectorLaneCount() int {
	if useAVX512() {
		return 8
	}
	return 4
}

// CanTile reports whether Tiles support these dimensions and are faster for them: the classes must
// fill at least one vector, and more than 2/3 of all lanes.
func CanTile(classCount, columnCount int) bool {
	laneCount := vectorLaneCount()
	hasLowPadding := 2*core.RoundUp(classCount, laneCount) < 3*classCount
	return useAVX2() && classCount >= laneCount && hasLowPadding && int64(classCount)*int64(columnCount+8) <= core.MaxCallValues
}

// NewTiles copies the units, whose dimensions must satisfy [CanTile].
func NewTiles(units []core.Unit) *Tiles {
	laneCount, columnCount := vectorLaneCount(), len(units[0].Weights)
	t := &Tiles{len(units), columnCount, make([]float64, core.RoundUp(len(units), laneCount)*(columnCount+1))}
	for firstClass := 0; firstClass < len(units); firstClass += laneCount {
		tile := t.weights[firstClass*(columnCount+1):]
		for lane, unit := range units[min(firstClass, len(units)-laneCount):][:laneCount] {
			for j, w := range unit.Weights {
				tile[j*laneCount+lane] = w
			}
			tile[columnCount*laneCount+lane] = unit.Bias
		}
	}
	return t
}

// Score sets out to the reference scores of the first Lanes rows of x, and reports whether they are
// all finite.
func (t *Tiles) Score(out, x []float64, stride int) bool {
	out, x = out[:Lanes*t.classCount], x[:(Lanes-1)*stride+t.columnCount]
	if useAVX512() {
		return scoreTilesAVX512(&out[0], t.classCount, &x[0], stride, &t.weights[0], t.columnCount) == 0
	}
	return scoreTilesAVX2(&out[0], t.classCount, &x[0], stride, &t.weights[0], t.columnCount) == 0
}
