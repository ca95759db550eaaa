package linear

import (
	"perceptron/internal/core"
)

// weights holds the units that training updates, and a panel of them if that layout is faster.
type weights struct {
	units          []core.Unit
	panel          *panel // or nil
	isWriteThrough bool   // each update is applied to both units and panel
	isStale        bool   // panel has updates that units lacks
}

// syncUnits applies the panel's updates to the units, and returns them.
func (w *weights) syncUnits() []core.Unit {
	if w.isStale {
		w.panel.writeTo(w.units)
		w.isStale = false
	}
	return w.units
}

// cloneInitialUnits returns a copy of the units. It must be called before the first update.
func (s *Scanner) cloneInitialUnits() []core.Unit {
	if s.options.IsZeroInitialized {
		return NewUnits(len(s.weights.units), s.x.ColumnCount, nil)
	}
	return NewUnits(len(s.weights.units), s.x.ColumnCount, s.weights.units)
}

// copyUnitsTo copies the current weights to units, which must hold earlier weights of s.
func (s *Scanner) copyUnitsTo(units []core.Unit) {
	if s.weights.isStale {
		s.weights.panel.writeTo(units)
		return
	}
	for k := range units {
		s.x.Monitor.Poll()
		units[k].Bias = s.weights.units[k].Bias
		core.Copy(units[k].Weights, s.weights.units[k].Weights)
	}
}

// NewUnits returns unitCount units with columnCount weights each. The first len(source) are copies of
// source, and the others are 0.
func NewUnits(unitCount, columnCount int, source []core.Unit) []core.Unit {
	const weightsPerCacheLine = 8
	units, stride := make([]core.Unit, unitCount), columnCount
	if columnCount > weightsPerCacheLine {
		stride = core.RoundUp(columnCount, weightsPerCacheLine) // aligns each unit to a cache line
	}
	storage := make([]float64, unitCount*stride)
	for k := range units {
		units[k].Weights = storage[k*stride:][:columnCount:columnCount]
	}
	CopyUnits(units, source, 1)
	return units
}

// CopyUnits sets the first len(source) units to source times factor.
func CopyUnits(units, source []core.Unit, factor float64) {
	for k := range source {
		units[k].Bias = source[k].Bias * factor
		weights := units[k].Weights[:len(source[k].Weights)]
		for j, w := range source[k].Weights {
			weights[j] = float64(w*factor) + 0 // never -0
		}
	}
}
