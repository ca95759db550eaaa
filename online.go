package perceptron

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"

	"perceptron/internal/asm"
	"perceptron/internal/classes"
	"perceptron/internal/core"
	"perceptron/internal/online"
	"perceptron/internal/rows"
	"perceptron/internal/scale"
)

// Online is a multiclass margin perceptron for services: it learns one row at a time, and
// serves its current weights. It takes AdaGrad steps on z-scores, from running statistics of
// each column's scale (and mean, on dense rows).
//
// A row is given as to [Sparse.AppendRow]: columns in any order, repeats add up, and nil
// values means all 1. A column is any int >= 0, and one that is absent or was never seen
// scores 0. With nil cols the row is dense, and must be as long as the first dense row.
// One model may take both forms. NaN is a missing value, which counts as the column's mean, or
// as 0 if the column is sparse or mostly 0. ±Inf is [ErrNonFinite].
//
// The step size has a floor, so the model tracks concept drift at any age. A correction
// usually takes one or two calls of Learn, and a swap of labels 5,000 to 20,000 rows. A wrong
// label takes effect as quickly. On a fixed dataset, Fit and then [Multiclass.Online] does better.
//
// Dense rows have three more safeguards. A value that a column is stuck on counts as missing. A
// timestamp or a counter gets no weight, unless another column drifts too. An improbably long run
// of one class takes smaller steps, for up to 2,000 rows.
//
// While a new model's rows come sorted by class, it keeps a sample of them, of about 2^20
// entries at most, and replays the earlier classes. WriteTo saves that sample too.
//
// The same calls give the same bits on every processor. The zero value is ready, and must
// not be copied after use. Every method is safe for concurrent use. Save it with
// [Online.WriteTo], or with encoding/gob.
type Online[L cmp.Ordered] struct {
	// MaxWeights bounds the memory; 0, or more than 2^28, means 2^28. An update touches two
	// weights in each of its row's columns. At the limit, the model evicts the sparse
	// columns with the lowest recent update counts, until a quarter is free. It holds
	// about 20 bytes a weight on text and 160 at most, and up to three times that while it
	// grows or evicts. Set MaxWeights before use. WriteTo does not save it, and ReadFrom
	// keeps it; encoding/gob saves it.
	MaxWeights int

	binaryOnly
	model   *online.Model // nil before the first row
	classes classes.Index[L]
	lock    online.Lock
}

// Learn learns that a row has this label, and returns what Predict would have returned
// before the call: the zero L for the first row. The weight scales the step, relative to the
// other rows' weights; it must be above 0, and is usually 1. On error nothing changes.
//
// Interleave the classes where you can: only a new model replays earlier classes, in its first pass.
func (o *Online[L]) Learn(cols []int, values []float64, label L, weight float64) (predicted L, err error) {
	switch {
	case o == nil:
		return predicted, errNilModel
	case !isFiniteNonNegative(weight) || weight == 0:
		return predicted, fmt.Errorf("perceptron: the row's weight is %v; it must be finite and above 0", weight)
	}
	o.lock.Writer.Lock()
	defer o.lock.Writer.Unlock()
	if err := o.checkMaxWeights(); err != nil {
		return predicted, err
	}
	model, row := o.model, online.Row{Cols: cols, Values: values}
	if model == nil {
		model = online.NewModel()
	}
	if err := checkRow(&row, model.DenseColumnCount); err != nil {
		return predicted, err
	}
	class, known := int(o.classes.Lookup(label)), o.classes.List()
	if class == core.NoClass {
		if firstNonFiniteLabel([]L{label}) >= 0 {
			return predicted, fmt.Errorf("%w: it is %v (%w)", ErrLabel, label, ErrNonFinite)
		}
		class = len(known)
	}
	limit := min(cmp.Or(o.MaxWeights, online.MaxWeights), online.MaxWeights)
	predictedClass, needsLock, err := model.PrepareUpdate(&row, class, weight, limit)
	if errors.Is(err, online.ErrOverflow) {
		err = fmt.Errorf("%w: %w", ErrNonFinite, err)
	}
	if err != nil {
		return predicted, err
	}
	if predictedClass != core.NoClass {
		predicted = known[predictedClass]
	}

	if needsLock {
		o.lock.Lock()
		defer o.lock.Unlock()
	}
	if o.model == nil {
		o.model, o.classes = model, classes.NewIndex(known, math.MaxInt)
	}
	if class == len(known) {
		o.classes.Extend(append(known, cloneLabel(label)))
	}
	model.CommitUpdate()
	model.Replay(&online.Row{Cols: cols, Values: values}, weight, limit)
	return predicted, nil
}

func (o *Online[L]) checkMaxWeights() error {
	if o.MaxWeights < 0 {
		return fmt.Errorf("perceptron: MaxWeights is %d; it must not be negative", o.MaxWeights)
	}
	return nil
}

// checkRow checks a row for a model whose dense rows have denseColumnCount columns, unless that is 0.
// It sets r.MayHaveNaN.
func checkRow(r *online.Row, denseColumnCount int) error {
	switch {
	case r.IsDense() && len(r.Values) == 0:
		return rows.ShapeError("the row is dense, since cols is nil, but has no values")
	case r.IsDense() && denseColumnCount != 0 && len(r.Values) != denseColumnCount:
		return checkColumnCount(len(r.Values), denseColumnCount)
	case !r.IsDense() && r.Values != nil && len(r.Values) != len(r.Cols):
		return rows.ShapeError("the row has %d columns but %d values", len(r.Cols), len(r.Values))
	}
	bitUnion := 0
	for _, j := range r.Cols {
		bitUnion |= j
	}
	if bitUnion < 0 {
		return rows.ShapeError("the row has column %d, but columns count from 0", slices.Min(r.Cols))
	}
	if r.Values == nil || core.IsFinite(asm.MaxAbs(r.Values)) {
		return nil
	}
	if k := slices.IndexFunc(r.Values, func(v float64) bool { return math.IsInf(v, 0) }); k >= 0 {
		return fmt.Errorf("%w: column %d is %v", ErrNonFinite, r.Col(k), r.Values[k])
	}
	r.MayHaveNaN = true
	return nil
}

// Predict returns a row's class: the best scoring, and the first on a tie. In steady
// state it allocates nothing. Before the first Learn it is [ErrNotFitted].
func (o *Online[L]) Predict(cols []int, values []float64) (label L, err error) {
	err = o.score(cols, values, func(_ []float64, best int) { label = o.classes.List()[best] })
	return label, err
}

// Scores appends a row's score for each class to dst[:0], in the order of
// [Online.Classes]. In steady state it allocates nothing if dst has the capacity.
func (o *Online[L]) Scores(dst []float64, cols []int, values []float64) ([]float64, error) {
	dst = dst[:0]
	err := o.score(cols, values, func(scores []float64, _ int) { dst = append(dst, scores...) })
	return dst, err
}

// Probabilities is like [Online.Scores], but appends each class's probability. They sum to 1, and the
// largest is that of Predict's class. Learn calibrates them, on rows that it scores before it learns them.
// A new or imported model starts from a prior.
func (o *Online[L]) Probabilities(dst []float64, cols []int, values []float64) ([]float64, error) {
	dst = dst[:0]
	err := o.score(cols, values, func(scores []float64, _ int) {
		dst = append(dst, scores...)
		o.model.Softmax(dst)
	})
	return dst, err
}

// score calls use with the finite scores, under the read lock.
func (o *Online[L]) score(cols []int, values []float64, use func(scores []float64, best int)) error {
	if o == nil {
		return errNilModel
	}
	reader, row := o.lock.RLock(), online.Row{Cols: cols, Values: values}
	defer reader.Unlock()
	if o.model == nil {
		return ErrNotFitted
	}
	if err := checkRow(&row, o.model.DenseColumnCount); err != nil {
		return err
	}
	scores := o.model.Scores(&reader.Scratch, &row)
	best, _ := asm.FindCompetitor(scores, core.NoClass)
	if best == core.NoClass {
		return fmt.Errorf("%w: the row's score overflows", ErrNonFinite)
	}
	use(scores, best)
	return nil
}

// Classes returns a copy of the labels, in the order in which they were first
// seen. Learn only adds to the list, so one taken after Scores covers those scores.
// ReadFrom replaces it, and may renumber the classes.
func (o *Online[L]) Classes() []L {
	if o == nil {
		return nil
	}
	reader := o.lock.RLock()
	defer reader.Unlock()
	return slices.Clone(o.classes.List())
}

// Multiclass returns the weights as a plain model of this many columns,
// which takes the same raw rows and gives the same scores but for rounding. A
// weight at or past cols is [gonum.org/v1/gonum/mat.ErrShape], so if you will need
// this, reduce your hashes modulo cols from the start.
func (o *Online[L]) Multiclass(cols int) (*Multiclass[L], error) {
	if o == nil {
		return nil, errNilModel
	}
	o.lock.Writer.Lock()
	defer o.lock.Writer.Unlock()
	if o.model == nil {
		return nil, ErrNotFitted
	}
	maxColumn := 0
	o.model.ForEachColumn(func(col int, entries []asm.Entry, _ scale.Column) {
		if slices.ContainsFunc(entries, func(c asm.Entry) bool { return c.Weight != 0 }) {
			maxColumn = max(maxColumn, col)
		}
	})
	if cols <= maxColumn {
		return nil, rows.ShapeError("%d columns are too few for a model that uses column %d", cols, maxColumn)
	}
	classList := slices.Clone(o.classes.List())
	if err := checkModelSize(len(classList), cols); err != nil {
		return nil, err
	}
	m := &Multiclass[L]{Classes: classList, Units: newZeroUnits(len(classList), cols)}
	for class, bias := range o.model.Biases {
		m.Units[class].Bias = bias
	}
	o.model.ForEachColumn(func(col int, entries []asm.Entry, scaled scale.Column) {
		if col >= cols {
			return
		}
		for _, entry := range entries {
			m.Units[entry.Class].Weights[col] = entry.Weight
		}
		if scaled != scale.Unscaled {
			if m.Columns == nil {
				m.Columns = slices.Repeat([]Column{Column(scale.Unscaled)}, cols)
			}
			m.Columns[col] = Column(scaled)
		}
	})
	return m, nil
}

// Online returns a copy of m to serve or to continue learning, which holds only the
// non-zero weights. It takes sparse rows, and dense ones with m's column count.
//
// It starts with m's scores, but for rounding. Its steps are scaled to those scores, so
// feedback corrects the model without erasing it, at whatever Rate it was trained.
func (m *Multiclass[L]) Online() (*Online[L], error) {
	saved, err := m.encode()
	if err != nil {
		return nil, err
	}
	o := new(Online[L])
	if err := o.decode(saved.Decoder()); err != nil {
		return nil, err
	}
	return o, nil
}
