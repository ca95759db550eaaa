package online

import (
	"math"
	"slices"

	"perceptron/internal/asm"
	"perceptron/internal/core"
	"perceptron/internal/scale"
	"perceptron/internal/wire"
)

// A Loader collects a model's columns, and then builds a store that is sized for them.
type Loader struct {
	model      *Model
	columns    []loadedColumn
	words      asm.Packed  // the packed weights of all columns, concatenated
	blockWords int         // the sum of the columns' block sizes
	entries    []asm.Entry // the weights of the column being loaded
	hasPriors  bool        // the model was saved after setImportPriors
}

type loadedColumn struct {
	col int
	accumulators
	runningStats
}

// appendColumn adds c with the weights in l.entries, and clears l.entries.
func (l *Loader) appendColumn(c loadedColumn) {
	offset := len(l.words)
	l.words = asm.Pack(core.Grow(l.words, 2*len(l.entries)+1), l.entries)
	l.blockWords += blockSize(len(l.words) - offset)
	l.columns = append(l.columns, c)
	l.entries = l.entries[:0]
}

// setImportPriors sets the inverse temperature that an imported model has until it has scored a row. If the
// model is a table, Fit centered all columns but the flags, so the unscaled ones get a scale of 1. Without a
// scale, a sentinel in their first rows could not be detected.
func (l *Loader) setImportPriors() {
	// θ comes from the largest weight, which underestimates θ by about these factors.
	const textFactor, tableFactor = 2, 6
	centeredCount := 0
	for i := range l.columns {
		centeredCount += core.BoolToInt(l.columns[i].nonZeroBalance > 0)
	}
	if isTable := centeredCount > len(l.columns)/100; !isTable {
		l.model.inverseTemperature = priorInverseTemperature / textFactor
		return
	}
	l.model.inverseTemperature = priorInverseTemperature / tableFactor
	for i := range l.columns {
		if c := &l.columns[i]; c.runningStats == sharedStats[unobservedStats] {
			c.runningStats = sharedStats[onesStats]
			c.nonZeroBalance = -restartCount
		}
	}
}

// Model builds the store and returns the loaded model. l must not be used afterward.
func (l *Loader) Model() *Model {
	m, words := l.model, l.words
	if m.isNewlyImported() && !l.hasPriors {
		l.setImportPriors()
	}
	m.store = newStore(len(l.columns)+len(l.columns)/4, l.blockWords)
	for group := range slices.Chunk(l.columns, groupSize) {
		for k := range group {
			asm.Prefetch(m.slots[m.homeIndex(group[k].col):][:1])
		}
		for k := range group {
			c, weights := &group[k], asm.PackedAt(words)
			m.insertColumn(m.findSlot(c.col), c.col, c.accumulators, &c.runningStats, weights)
			words = words[len(weights):]
		}
	}
	m.publishLogitFactor()
	return m
}

// Import returns a Loader for a batch-trained model. columnCount is a capacity hint.
func Import(biases []float64, denseColumnCount, columnCount int) *Loader {
	m := NewModel()
	m.Biases, m.DenseColumnCount = biases, denseColumnCount
	m.replayBuffer = nil
	m.spreadRowsRemaining = spreadRows
	m.biasSumSquaredGrad = maxSumSquaredGrad
	return newLoader(m, columnCount)
}

func newLoader(m *Model, columnCount int) *Loader {
	return &Loader{model: m, columns: make([]loadedColumn, 0, columnCount)}
}

// ImportColumns adds the weights in entries, which must consist of complete columns. saved has the
// scaling that each column was trained with.
func (l *Loader) ImportColumns(entries []wire.Entry, saved *scale.SparseColumns) {
	for i, entry := range entries {
		l.entries = append(l.entries, asm.Entry{Class: int(entry.Class), Weight: entry.Weight})
		if i == len(entries)-1 || entries[i+1].Col != entry.Col {
			scaling := saved.At(int(entry.Col))
			l.importColumn(int(entry.Col), scaling, estimateSumSquaredGrad(scaling, len(l.entries), len(l.model.Biases)))
		}
	}
}

// estimateSumSquaredGrad estimates the AdaGrad accumulator of a batch-trained column. A centered
// column took part in every update. A sparse column with weights for many classes is a frequent one.
// With the factor 12, correcting a text model takes one or two rows and affects other rows least.
func estimateSumSquaredGrad(scaling scale.Column, weightCount, classCount int) float64 {
	if scaling.Mean != 0 {
		return maxSumSquaredGrad
	}
	return 12 * core.Square(float64(weightCount)) / float64(classCount)
}

// importColumn adds col with the weights in l.entries. It also raises scoreSpread to the largest
// |weight|·scale, which bounds the spread measured on the first row.
func (l *Loader) importColumn(col int, scaling scale.Column, sumSquaredGrad float64) {
	for _, entry := range l.entries {
		l.model.scoreSpread = max(l.model.scoreSpread, min(math.Abs(entry.Weight)*scaling.Scale(), math.MaxFloat64))
	}
	initial := float32(min(sumSquaredGrad, maxSumSquaredGrad))
	l.appendColumn(loadedColumn{col, accumulators{sumSquaredGrad: initial, useCount: initial}, importStats(scaling)})
}

// ForEachColumn calls yield with the weights, center and scale of each column.
func (m *Model) ForEachColumn(yield func(col int, entries []asm.Entry, scaling scale.Column)) {
	var entries []asm.Entry
	m.forEachSlot(func(s *slot) {
		entries = entries[:0]
		m.getPackedWeights(s).ForEach(func(class int, word *uint64) {
			entries = append(entries, asm.Entry{Class: class, Weight: math.Float64frombits(*word)})
		})
		yield(s.col(), entries, m.stats[s.statsIndex].exportScaling())
	})
}
