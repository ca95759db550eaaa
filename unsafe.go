package perceptron

import (
	"unsafe"

	"perceptron/internal/core"
	"perceptron/internal/scale"
)

// The internal packages cannot import this one, so they have types with the layouts of Perceptron
// and Column. This file converts slices without a copy, which would make PredictRow allocate.

// These overflow, and so do not compile, unless a Unit has a Perceptron's layout.
const (
	_ = -(unsafe.Sizeof(core.Unit{}) ^ unsafe.Sizeof(Perceptron{}))
	_ = -(unsafe.Offsetof(core.Unit{}.Weights) ^ unsafe.Offsetof(Perceptron{}.Weights))
	_ = -(unsafe.Offsetof(core.Unit{}.Bias) ^ unsafe.Offsetof(Perceptron{}.Bias))
	_ = -(unsafe.Offsetof(core.Unit{}.Activation) ^ unsafe.Offsetof(Perceptron{}.Activation))
)

func (p *Perceptron) unit() *core.Unit { return (*core.Unit)(unsafe.Pointer(p)) }

func (p *Perceptron) asSlice() []Perceptron { return unsafe.Slice(p, 1) }

func (p *Perceptron) asUnits() []core.Unit { return asUnits(p.asSlice()) }

func asUnits(models []Perceptron) []core.Unit {
	return unsafe.Slice(unsafe.SliceData(models).unit(), len(models))
}

// asScale and fromScale do not compile unless the two Column types have the same fields.
func asScale(columns []Column) []scale.Column {
	return unsafe.Slice((*scale.Column)(unsafe.SliceData(columns)), len(columns))
}

func fromScale(columns []scale.Column) []Column {
	return unsafe.Slice((*Column)(unsafe.SliceData(columns)), len(columns))
}
