package perceptron

import (
	"cmp"
	"slices"

	"gonum.org/v1/gonum/mat"

	"perceptron/internal/classes"
	"perceptron/internal/core"
	"perceptron/internal/linear"
	"perceptron/internal/rows"
)

// PartialFit makes one pass over the rows of x, in order, from the current
// weights (zeros if there are none), and returns the number of updates. A rate
// of 0 means 1. However a stream is split into batches, the weights are those of
// one epoch of Fit with InOrder and Last. It uses Columns if p has those, and it
// always updates the bias, even after a Fit with FixedBias.
//
// Interleave the classes: a stream sorted by class gives a model that mostly
// predicts the last one.
//
// PartialFit changes Weights in place, and in steady state allocates nothing on a
// Dense or a Sparse. An invalid batch changes nothing. If the arithmetic overflows,
// the earlier rows stay applied and the weights stay finite; with no earlier
// update, p is unchanged.
func (p *Perceptron) PartialFit(x mat.Matrix, y []float64, rate float64) (updates int, err error) {
	if p == nil {
		return 0, errNilModel
	}
	if len(y) == 1 && p.Activation.isKnown() && p.Activation.isLabel(y[0]) {
		if updates, isDone := learnSingleRow(x, labelToClass(y[0]), p.asUnits(), rate, p.Columns); isDone {
			return updates, nil
		}
	}
	return p.learnBatch(x, y, rate)
}

func (p *Perceptron) learnBatch(x mat.Matrix, y []float64, rate float64) (updates int, err error) {
	b := batch{twoClasses: true}
	defer b.x.Release()
	if err := p.readLabeled(&b.x, x, y); err != nil {
		return 0, err
	}
	if err := b.init(rate, p.Columns); err != nil {
		return 0, err
	}
	weights, bias := p.Weights, p.Bias
	if len(weights) == 0 {
		p.Weights, p.Bias = make([]float64, b.x.ColumnCount), 0
	}
	err = b.runChecked(p.asUnits(), func() ([]core.Unit, error) {
		_, err := b.learnRows(p.asUnits(), 0, func(row int) int32 { return labelToClass(y[row]) })
		return p.asUnits(), err
	})
	if err != nil && b.updates == 0 {
		p.Weights, p.Bias = weights, bias
	}
	return b.updates, err
}

// PartialFit makes one pass over the rows of x, in order, from the current
// weights, and returns the number of updates. A rate of 0 means 1.
//
// A new class is appended, with zero weights, when its first row is reached;
// while there is only one class there is no update. So the result never depends
// on how the stream is split into batches. If you set Classes first, it is that
// of one epoch of Fit with InOrder and Last.
//
// Interleave the classes: a stream sorted by class gives a model that mostly
// predicts the last one. All else is as for [Perceptron.PartialFit].
func (m *Multiclass[L]) PartialFit(x mat.Matrix, y []L, rate float64) (updates int, err error) {
	if _, err := m.checkShape(); err == nil && len(y) == 1 && len(m.Units) > 1 {
		if updates, isDone := learnSingleRow(x, classes.Search(m.Classes, y[0]), asUnits(m.Units), rate, m.Columns); isDone {
			return updates, nil
		}
	}
	return m.learnBatch(x, y, rate)
}

func (m *Multiclass[L]) learnBatch(x mat.Matrix, y []L, rate float64) (updates int, err error) {
	var b batch
	defer b.x.Release()
	fitted, err := m.readLabeled(&b.x, x, y)
	if err != nil {
		return 0, err
	}
	if err := b.init(rate, m.Columns); err != nil {
		return 0, err
	}
	if !isWithinSizeLimit(len(m.Classes)+len(y), b.x.ColumnCount) || len(y) > maxFractionalClasses && isFloat[L]() {
		if _, err := findNewClasses(m.Classes, y, b.x.ColumnCount, &Settings{}); err != nil {
			return 0, err
		}
	}
	start := *m
	if !fitted {
		if err := checkClasses(m.Classes); err != nil {
			return 0, err
		}
		start.Units = newZeroUnits(len(m.Classes), b.x.ColumnCount)
	}
	learned := start
	err = b.runChecked(asUnits(start.Units), func() ([]core.Unit, error) {
		learned = start
		err := learned.learnRows(&b, y)
		return asUnits(learned.Units), err
	})
	if err == nil || b.updates > 0 {
		m.Classes, m.Units = learned.Classes, learned.Units
	}
	return b.updates, err
}

// learnRows adds each new class when its first row is reached, and drops it again if that
// row fails.
func (m *Multiclass[L]) learnRows(b *batch, y []L) (err error) {
	index := classes.NewIndex(m.Classes, len(y))
	defer index.Release()
	for row, addedRow := 0, -1; ; addedRow = row {
		row, err = b.learnRows(asUnits(m.Units), row, func(row int) int32 { return index.Lookup(y[row]) })
		if last := len(m.Units) - 1; err != nil && row == addedRow {
			m.Classes, m.Units = m.Classes[:last], m.Units[:last]
		}
		if err != nil || row == len(y) {
			return err
		}
		m.addClass(y[row], b.x.ColumnCount)
		index.Extend(m.Classes)
	}
}

// reservedWeights marks the capacity that addClass has reserved past the end of Units.
var reservedWeights = []float64{0}

// addClass appends a class with zero weights. A slice that it did not allocate may be a prefix of
// the caller's longer one, so it appends in place only to capacity that it reserved.
func (m *Multiclass[L]) addClass(class L, columnCount int) {
	if k := len(m.Units); !m.hasReservedCapacity() {
		capacity := k + k/2 + 1
		units := slices.Repeat([]Perceptron{{Weights: reservedWeights}}, capacity)
		m.Units = append(units[:0:capacity], m.Units...)
		m.Classes = append(make([]L, 0, capacity), m.Classes...)
	}
	m.Classes = append(m.Classes, class)
	m.Units = append(m.Units, Perceptron{Weights: make([]float64, columnCount)})
}

func (m *Multiclass[L]) hasReservedCapacity() bool {
	k := len(m.Units)
	if cap(m.Units) == k || cap(m.Classes) != cap(m.Units) {
		return false
	}
	var zero L
	weights := m.Units[:k+1][k].Weights
	return len(weights) == 1 && &weights[0] == &reservedWeights[0] && m.Classes[:k+1][k] == zero
}

// learnSingleRow is the fast path for a Dense of one row. It leaves special cases, and every
// error, to learnBatch.
func learnSingleRow(x mat.Matrix, class int32, units []core.Unit, rate float64, columns []Column) (updates int, isDone bool) {
	row := rows.SingleDenseRow(x, len(units[0].Weights))
	if row == nil || class == core.NoClass || !isFiniteNonNegative(rate) || len(columns) != 0 && len(columns) != len(row) {
		return 0, false
	}
	if rate == 0 {
		rate = defaultRate
	}
	return linear.LearnRow(row, int(class), units, rate, len(columns) == 0)
}

// A batch is one call of PartialFit.
type batch struct {
	x           rows.View
	twoClasses  bool
	rate        float64
	columns     []Column
	mayOverflow bool
	updates     int
}

func (b *batch) init(rate float64, columns []Column) error {
	if !isFiniteNonNegative(rate) {
		return rangeError("rate", rate)
	}
	if len(columns) != 0 && len(columns) != b.x.ColumnCount {
		return checkColumns(columns, b.x.ColumnCount)
	}
	b.x, b.rate, b.columns = b.x.ToRowMajor(), cmp.Or(rate, defaultRate), columns
	return nil
}

// runChecked calls learn, which trains these units in place and returns them with any new ones, so
// that an invalid value changes nothing and no weight overflows.
func (b *batch) runChecked(units []core.Unit, learn func() ([]core.Unit, error)) error {
	isEachRowScored := b.twoClasses || len(units) > 1
	tryLearn := func() bool {
		learned, err := learn()
		return err == nil && checkWeights(learned) == nil
	}
	if isEachRowScored && linear.TryUnchecked(&b.x, units, tryLearn) {
		return nil
	}
	b.updates = 0
	maxAbs, err := b.x.CheckFinite()
	if err != nil {
		return publicError(err)
	}
	b.mayOverflow = len(b.columns) != 0 || b.rate*(maxAbs+1) >= linear.MaxSafeStep
	_, err = learn()
	return err
}

// learnRows learns the rows from lo on, in order, up to the first that has no class or gives
// an error, and returns where it stopped.
func (b *batch) learnRows(units []core.Unit, lo int, classOf func(row int) int32) (int, error) {
	// The samples are on the stack. A small batch avoids clearing the large buffer.
	var buffer []core.Sample
	if b.x.RowCount-lo > 64 {
		buffer = new([1024]core.Sample)[:]
	} else {
		buffer = new([64]core.Sample)[:]
	}
	for {
		samples := buffer[:min(len(buffer), b.x.RowCount-lo)]
		for i := range samples {
			samples[i] = core.Sample{Row: int32(lo + i), Class: classOf(lo + i)}
			if samples[i].Class == core.NoClass {
				samples = samples[:i]
				break
			}
		}
		if b.twoClasses || len(units) > 1 { // a single class has no competitor
			if row, err := b.learn(units, samples); err != nil {
				return row, err
			}
		}
		lo += len(samples)
		if len(samples) < len(buffer) || lo == b.x.RowCount {
			return lo, nil
		}
	}
}

func (b *batch) learn(units []core.Unit, samples []core.Sample) (failedRow int, err error) {
	u := updater{rate: b.rate, biasInput: 1, columns: b.columns}
	u.scanner = linear.New(&b.x, units, &linear.Options{TwoClasses: b.twoClasses, ChecksOverflow: b.mayOverflow})
	failedRow, err = u.learn(samples)
	u.close()
	b.updates += u.updates
	return failedRow, err
}
