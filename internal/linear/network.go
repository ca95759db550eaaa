package linear

import (
	"perceptron/internal/asm"
	"perceptron/internal/core"
	"perceptron/internal/parallel"
	"perceptron/internal/rows"
)

// PredictNetwork returns the labels of a feedforward network's last layer, which has one unit. The
// input of layer 0 is x, and that of any other layer is the labels of the previous one. maxLayerUnits
// is the size of the largest layer.
func PredictNetwork(x *rows.View, depth, maxLayerUnits int, getLayer func(l int) []core.Unit) ([]float64, error) {
	const maxStackLabels = 32 // a truth table needs no heap-allocated buffer
	labels := make([]float64, x.RowCount)
	if x.RowCount > maxStackLabels/maxLayerUnits {
		layers := make([][]core.Unit, depth)
		for l := range layers {
			layers[l] = getLayer(l)
		}
		return labels, forwardParallel(labels, *x, layers, maxLayerUnits)
	}
	return labels, forwardRows(labels, *x, 0, depth, getLayer, new([2 * maxStackLabels]float64)[:2*maxLayerUnits*x.RowCount])
}

func forwardParallel(labels []float64, x rows.View, layers [][]core.Unit, maxLayerUnits int) error {
	const maxCachedLabels = 2048 // two layers of this size fill L1
	var scratch [parallel.MaxWorkers][]float64
	batchSize := min(x.RowCount, max(asm.Lanes, maxCachedLabels/maxLayerUnits))
	getLayer := func(l int) []core.Unit { return layers[l] }
	return x.ForEachChunk(maxLayerUnits, func(worker, lo, hi int) error {
		scratch[worker] = core.Resize(scratch[worker], 2*maxLayerUnits*batchSize)
		for ; lo < hi; lo += batchSize {
			if err := forwardRows(labels[lo:min(lo+batchSize, hi)], x, lo, len(layers), getLayer, scratch[worker]); err != nil {
				return err
			}
		}
		return nil
	})
}

// forwardRows runs the forward pass on len(labels) rows, starting at row first. The outputs of the
// layers are column-major, and alternate between the two halves of scratch.
func forwardRows(labels []float64, x rows.View, first, depth int, getLayer func(l int) []core.Unit, scratch []float64) error {
	rowCount := len(labels)
	inputRow := first
	out, nextOut := scratch[:len(scratch)/2], scratch[len(scratch)/2:]
	for l := range depth {
		if l == depth-1 {
			out = labels
		}
		units := getLayer(l)
		for k := range units {
			column := out[k*rowCount:][:rowCount]
			x.Scores(column, inputRow, units[k].Weights, units[k].Bias)
			if i := asm.FirstNonFinite(column); i >= 0 {
				return RowError{Row: first + i, Layer: l, Unit: k}
			}
			convertToLabels(column, &units[k])
		}
		x, inputRow = rows.View{RowCount: rowCount, ColumnCount: len(units), Values: out, Stride: rowCount, IsColumnMajor: true}, 0
		out, nextOut = nextOut, out
	}
	return nil
}
