// Package core has the types and the scalar helpers that all other packages share. It imports
// none of them.
package core

// A Unit is the weights and the bias that score one class. It has the fields of the public
// Perceptron, so that a model's slice of units is used without a copy.
type Unit struct {
	Weights    []float64
	Bias       float64
	Activation int
	Columns    []struct{ Mean, StdDev float64 }
}

// A Sample is the index of a training row and its class. With two classes, class 1 is the
// positive one.
type Sample struct{ Row, Class int32 }

// NoClass is the class index of an unlabeled row, and the result of a search that found no class.
const NoClass = -1

// Signs maps class 0 and class 1 to t, the label as ±1.
var Signs = [2]float64{-1, 1}
