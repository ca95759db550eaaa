package dual

import (
	"slices"

	"perceptron/internal/asm"
	"perceptron/internal/core"
)

// An additiveModel scores a binned row as a sum of one table entry per feature. Two classes share one
// output, the log odds of class 1; otherwise there is an output for each class.
type additiveModel struct {
	outputCount int
	// width is the number of values in a cell: the outputs, padded for asm.ScorePanel if there are several.
	width  int
	biases []float64 // as wide as a cell
	values []float32 // by feature, then by cell, and then by output
	tables []table   // by feature
}

// A table is a feature's part of the values. The cell of a bin is firstCell + bin>>shift.
type table struct {
	firstCell uint32
	shift     uint8
}

// binaryShift gives a binary feature two cells.
const binaryShift = 7

func countOutputs(classCount int) int {
	if classCount == 2 {
		return 1
	}
	return classCount
}

// toOutputs converts a logit for each class to one for each output.
func toOutputs(logits []float64) []float64 {
	if len(logits) == 2 {
		return []float64{logits[1] - logits[0]}
	}
	return logits
}

// newAdditiveModel returns a model with zero biases and no tables.
func newAdditiveModel(outputCount int) *additiveModel {
	a := &additiveModel{outputCount: outputCount, width: 1}
	if outputCount > 1 {
		a.width = asm.PadClassCount(outputCount)
	}
	a.biases = make([]float64, a.width)
	return a
}

// appendTable adds the table of the next feature, and returns its values, which are 0.
func (a *additiveModel) appendTable(shift uint8) []float32 {
	start := len(a.values)
	a.tables = append(a.tables, table{uint32(start / a.width), shift})
	a.values = append(a.values, make([]float32, (binCount>>shift)*a.width)...)
	return a.values[start:]
}

var ones = slices.Repeat([]float64{1}, maxFeatures)

// addScores adds to the score of each class.
func (a *additiveModel) addScores(scores []float64, binned []byte, s *scratch) {
	binned = binned[:len(a.tables)]
	if a.outputCount == 1 {
		var sum float64
		for k, t := range a.tables {
			sum += float64(a.values[t.firstCell+uint32(binned[k]>>(t.shift&7))])
		}
		half := float64((sum + a.biases[0]) / 2)
		scores[0] -= half
		scores[1] += half
		return
	}
	// The cells are a sparse row of ones, and the values a panel of weights.
	cells := core.Resize(s.cells, len(a.tables))
	for k, t := range a.tables {
		cells[k] = t.firstCell + uint32(binned[k]>>(t.shift&7))
	}
	s.cells, s.sums = cells, core.Resize(s.sums, a.width)
	copy(s.sums, a.biases)
	if len(cells) > 0 {
		asm.ScorePanel(s.sums, cells, ones, a.values, a.biases, nil)
	}
	for class := range scores {
		scores[class] += s.sums[class]
	}
}
