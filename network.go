package perceptron

import (
	"errors"
	"fmt"

	"gonum.org/v1/gonum/mat"

	"perceptron/internal/core"
	"perceptron/internal/linear"
	"perceptron/internal/rows"
)

// Network is a stack of perceptrons with fixed weights, as [XOR] and [Gate]
// build it. The first layer reads the row, each layer's labels are the inputs
// of the next, and Output reads the last. With no Hidden layer, Output reads
// the row.
//
// A Network is not trained. Its methods are safe for concurrent use.
type Network struct {
	Hidden [][]Perceptron
	Output Perceptron
}

// layer returns layer l, where the last is Output alone.
func (n *Network) layer(l int) []Perceptron {
	if l < len(n.Hidden) {
		return n.Hidden[l]
	}
	return n.Output.asSlice()
}

// checkShape checks that the layer sizes agree, and returns the number of inputs
// and the size of the largest layer.
func (n *Network) checkShape() (inputs, maxUnits int, err error) {
	if n == nil {
		return 0, 0, errNilModel
	}
	layerInputs := 0
	for l := range len(n.Hidden) + 1 {
		layer := n.layer(l)
		if len(layer) == 0 {
			return 0, 0, rows.ShapeError("hidden layer %d has no units", l)
		}
		if l == 0 {
			inputs = len(layer[0].Weights)
			layerInputs = inputs
		}
		for k := range layer {
			err := layer[k].checkFitted()
			if err == nil {
				err = checkColumnCount(layerInputs, len(layer[k].Weights))
			}
			if err != nil {
				return 0, 0, n.addLocation(err, l, k)
			}
		}
		layerInputs, maxUnits = len(layer), max(maxUnits, len(layer))
	}
	return inputs, maxUnits, nil
}

func (n *Network) addLocation(err error, l, k int) error {
	if l == len(n.Hidden) {
		return fmt.Errorf("%w (in Output)", err)
	}
	return fmt.Errorf("%w (in Hidden[%d][%d])", err, l, k)
}

// Predict returns Output's label for each row of x.
func (n *Network) Predict(x mat.Matrix) ([]float64, error) {
	inputs, maxUnits, err := n.checkShape()
	if err != nil {
		return nil, err
	}
	var view rows.View
	if err := readRows(&view, x, inputs); err != nil {
		return nil, err
	}
	labels, err := linear.PredictNetwork(&view, len(n.Hidden)+1, maxUnits, func(l int) []core.Unit { return asUnits(n.layer(l)) })
	if rowErr, failed := errors.AsType[linear.RowError](err); failed {
		return nil, n.addLocation(n.describeError(rowErr, &view), rowErr.Layer, rowErr.Unit)
	}
	return labels, nil
}

// describeError names the cause of a score that is not finite. Later layers read only labels.
func (n *Network) describeError(rowErr linear.RowError, x *rows.View) error {
	unit := n.layer(rowErr.Layer)[rowErr.Unit].asUnits()
	if rowErr.Layer == 0 {
		return scoreError(x, rowErr.Row, unit)
	}
	if err := checkWeights(unit); err != nil {
		return fmt.Errorf("%w, at row %d", err, rowErr.Row)
	}
	return overflowError(rowErr.Row)
}

// PredictRow returns Output's label for one row. It allocates nothing if no
// layer has more than 64 units.
func (n *Network) PredictRow(row []float64) (float64, error) {
	_, maxUnits, err := n.checkShape()
	if err != nil {
		return 0, err
	}
	var stack [2 * 64]float64
	scratch := stack[:]
	if 2*maxUnits > len(stack) {
		scratch = make([]float64, 2*maxUnits)
	}
	out, next := scratch[:maxUnits], scratch[maxUnits:]
	for l := range len(n.Hidden) + 1 {
		layer := n.layer(l)
		for k := range layer {
			out[k], err = layer[k].PredictRow(row)
			if err != nil {
				return 0, n.addLocation(err, l, k)
			}
		}
		row, out, next = out[:len(layer)], next, out
	}
	return row[0], nil
}
