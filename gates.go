package perceptron

import (
	"errors"
	"fmt"
	"math/bits"

	"gonum.org/v1/gonum/mat"

	"perceptron/internal/core"
	"perceptron/internal/rows"
)

// AND returns a gate that gives 1 when both its inputs are 1. Like every gate,
// it takes inputs of 0 and 1, and each call returns a new value.
func AND() *Perceptron { return &Perceptron{Weights: []float64{0.5, 0.5}, Bias: -0.7} }

// NAND returns a gate that gives 0 when both its inputs are 1.
func NAND() *Perceptron { return &Perceptron{Weights: []float64{-0.5, -0.5}, Bias: 0.7} }

// OR returns a gate that gives 1 when either of its two inputs is 1.
func OR() *Perceptron { return &Perceptron{Weights: []float64{0.5, 0.5}, Bias: -0.2} }

// NOR returns a gate that gives 1 when both its inputs are 0.
func NOR() *Perceptron { return &Perceptron{Weights: []float64{-0.5, -0.5}, Bias: 0.2} }

// NOT returns a gate that gives 1 when its one input is 0.
func NOT() *Perceptron { return &Perceptron{Weights: []float64{-0.5}, Bias: 0.2} }

// XOR returns a gate that gives 1 when its two inputs differ. No single
// perceptron can, so it is AND(NAND(x), OR(x)).
func XOR() *Network {
	return &Network{Hidden: [][]Perceptron{{*NAND(), *OR()}}, Output: *AND()}
}

// XNOR returns a gate that gives 1 when its two inputs are equal:
// NAND(NAND(x), OR(x)).
func XNOR() *Network {
	return &Network{Hidden: XOR().Hidden, Output: *NAND()}
}

const maxGateInputs = 12

// Gate returns a network for any Boolean function of 1 to 12 inputs, given the
// output column of its truth table: 2 to 4096 values, each 0 or 1. The first
// input is the most significant bit, so Gate(0, 0, 1, 0) is "a and not b".
//
// If one perceptron can compute the function, Hidden is empty. Otherwise there
// is one hidden layer, with a unit for each row that has the rarer output.
func Gate(outputs ...float64) (*Network, error) {
	n := len(outputs)
	if n > 1<<maxGateInputs {
		return nil, rows.ShapeError("Gate got %d outputs, which exceeds the limit of 4096 for 12 inputs", n)
	}
	if n < 2 || n&(n-1) != 0 {
		return nil, rows.ShapeError("Gate got %d outputs, but a truth table has a power of two from 2 to 4096", n)
	}
	ones := 0
	for i, output := range outputs {
		if output != 0 && output != 1 {
			return nil, fmt.Errorf("%w: output %d of the truth table is %v, not 0 or 1", ErrLabel, i, output)
		}
		ones += int(output)
	}
	inputs := bits.TrailingZeros(uint(n))
	if ones == 0 || ones == n {
		return &Network{Output: Perceptron{Weights: make([]float64, inputs), Bias: 2*outputs[0] - 1}}, nil
	}

	table := mat.NewDense(n, inputs, nil)
	table.Apply(func(i, j int, _ float64) float64 { return float64(i >> (inputs - 1 - j) & 1) }, table)
	var gate Network
	_, err := gate.Output.FitMaxMargin(table, outputs)
	if _, isInseparable := errors.AsType[*NotSeparableError](err); isInseparable {
		rare := 1
		if 2*ones > n {
			rare = 0
		}
		return newMintermNetwork(table, outputs, rare), nil
	}
	if err != nil {
		return nil, err
	}
	return &gate, nil
}

// newMintermNetwork has a hidden unit for each row of the truth table with the rare output,
// which fires on that row alone. The output unit is their OR, or their NOR if rare is 0.
func newMintermNetwork(table *mat.Dense, outputs []float64, rare int) *Network {
	var layer []Perceptron
	gate := Network{Output: Perceptron{Bias: -core.Signs[rare] / 2}}
	for i, output := range outputs {
		if output != float64(rare) {
			continue
		}
		unit := Perceptron{Bias: 0.5}
		for _, input := range table.RawRowView(i) {
			unit.Weights = append(unit.Weights, core.Signs[int(input)])
			unit.Bias -= input
		}
		layer = append(layer, unit)
		gate.Output.Weights = append(gate.Output.Weights, core.Signs[rare])
	}
	gate.Hidden = [][]Perceptron{layer}
	return &gate
}
