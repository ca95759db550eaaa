package dual

import (
	"cmp"
	"slices"

	"perceptron/internal/asm"
)

// An alphaTable stores the dual coefficients α as one linked list per point, because a point has a
// non-zero α for only a few classes.
type alphaTable struct {
	heads   []int32 // by point: the index of its first entry, or 0 if it has none
	entries []alphaEntry
}

type alphaEntry struct {
	class, next int32
	// sum is the current α. stepWeightedSum is Σ delta·stepCount over its updates, for averaging.
	sum, stepWeightedSum float64
}

func newAlphaTable(pointCount int) alphaTable {
	return alphaTable{make([]int32, pointCount), make([]alphaEntry, 1, 1+2*pointCount)}
}

func (a *alphaTable) add(point, class int32, delta, stepCount float64) {
	index := a.heads[point]
	for index != 0 && a.entries[index].class != class {
		index = a.entries[index].next
	}
	if index == 0 {
		index = int32(len(a.entries))
		a.entries = append(a.entries, alphaEntry{class: class, next: a.heads[point]})
		a.heads[point] = index
	}
	a.entries[index].sum += delta
	a.entries[index].stepWeightedSum += float64(stepCount * delta)
}

// restartAverage makes the current α the start of a new average, at a step count of 0.
func (a *alphaTable) restartAverage() {
	for i := range a.entries {
		a.entries[i].stepWeightedSum = 0
	}
}

// forEachAverage calls yield with each class of point whose α, averaged over stepCount steps, is not 0.
func (a *alphaTable) forEachAverage(point int32, stepCount float64, yield func(class int32, alpha float32)) {
	for index := a.heads[point]; index != 0; index = a.entries[index].next {
		e := &a.entries[index]
		if mean := float32(e.sum - e.stepWeightedSum/stepCount); mean != 0 {
			yield(e.class, mean)
		}
	}
}

// A supportVector is a point with a non-zero α, and the classes of its largest and smallest α.
type supportVector struct{ point, positiveClass, negativeClass int32 }

// buildLeafModel returns the support vectors and their α, averaged over stepCount steps. They are
// sorted by class, so that the α of each class occupy few asm.Term blocks.
func (t *trainer) buildLeafModel(stepCount float64) *leafModel {
	supportVectors := make([]supportVector, 0, len(t.rows))
	for point := range int32(len(t.rows)) {
		s := supportVector{point: point}
		var maxAlpha, minAlpha float32
		t.alphas.forEachAverage(point, stepCount, func(class int32, alpha float32) {
			if alpha > maxAlpha {
				s.positiveClass, maxAlpha = class, alpha
			} else if alpha < minAlpha {
				s.negativeClass, minAlpha = class, alpha
			}
		})
		if maxAlpha != minAlpha {
			supportVectors = append(supportVectors, s)
		}
	}
	if len(t.classes) > 2 { // with two classes, every support vector has an α for both
		slices.SortFunc(supportVectors, func(a, b supportVector) int {
			return int(cmp.Or(a.positiveClass-b.positiveClass, a.negativeClass-b.negativeClass, a.point-b.point))
		})
	}

	model := &leafModel{
		supportVectors: asm.NewQuantizedRows(len(supportVectors), len(t.rows[0])),
		supportCount:   len(supportVectors),
		kernel:         t.kernel,
		classes:        t.classes,
		alphas:         make([][]asm.Term, len(t.classes)),
	}
	if len(t.classes) == 2 {
		for class := range model.alphas {
			model.alphas[class] = make([]asm.Term, 0, model.supportVectors.Len()/asm.Lanes)
		}
	}
	for i, s := range supportVectors {
		model.supportVectors.Set(i, t.rows[s.point])
		t.alphas.forEachAverage(s.point, stepCount, func(class int32, alpha float32) {
			model.alphas[class] = appendAlpha(model.alphas[class], i, alpha)
		})
	}
	return model
}
