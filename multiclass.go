package perceptron

import (
	"cmp"
	"slices"
	"sync/atomic"

	"gonum.org/v1/gonum/mat"

	"perceptron/internal/asm"
	"perceptron/internal/core"
	"perceptron/internal/linear"
	"perceptron/internal/rows"
)

// Multiclass is a linear classifier for any number of classes, with string,
// integer or float labels. Units[i] scores Classes[i], and the predicted class is
// the one with the highest score, the first on a tie.
//
// The zero value is ready to [Multiclass.Fit]. A copy by value shares its slices.
// Methods that do not train are safe for concurrent use.
type Multiclass[L cmp.Ordered] struct {
	Classes []L
	Units   []Perceptron
	// Columns is how Fit scaled each column, for all the units; their own Columns
	// stay nil.
	Columns []Column
}

// Fit learns a unit for each class in y, of which there must be two or more,
// and sorts Classes. A row's competitor is the best-scoring class other than its
// true class. Where the true class does not score above the competitor, the update is
//
//	true class: w += Rate·x,  b += Rate
//	competitor: w -= Rate·x,  b -= Rate
//
// With WarmStart the classes that m has keep their indices, and new ones follow.
// Over 100 new classes, with fewer than two rows each and some of them fractional,
// are taken for the targets of a regression, and are [ErrLabel].
// All else is as for [Perceptron.Fit].
func (m *Multiclass[L]) Fit(x mat.Matrix, y []L, s *Settings) (result Result, err error) {
	if m == nil {
		return result, errNilModel
	}
	var start Multiclass[L]
	if s != nil && s.WarmStart {
		start = *m
	}
	set := &trainingSet{wasReset: watchReset(x)}
	fitted, err := start.readLabeled(&set.x, x, y)
	if err != nil {
		return result, err
	}
	var settings Settings
	if err := settings.resolve(s, len(y)); err != nil {
		return result, err
	}
	all, samples, err := indexClasses(start.Classes, y, set.x.ColumnCount, &settings)
	if err != nil {
		return result, err
	}
	set.samples, set.unitCount = samples, len(all)
	// The model gets a separate slice, so that no callback can modify the trainer's.
	published := make([]Perceptron, len(all))
	if fitted {
		set.warmStart = asUnits(start.Units)
		for k := range start.Units {
			published[k].Activation = start.Units[k].Activation
		}
	}
	set.publish = func(units []core.Unit, columns []Column) {
		setWeights(published, units)
		m.Classes, m.Units, m.Columns = all, published, columns
	}
	return fitOrRestore(m, set, &settings, start.Columns)
}

func setWeights(models []Perceptron, units []core.Unit) {
	for k := range units {
		models[k].Weights, models[k].Bias = units[k].Weights, units[k].Bias
	}
}

func newZeroUnits(count, columnCount int) []Perceptron {
	models := make([]Perceptron, count)
	setWeights(models, linear.NewUnits(count, columnCount, nil))
	return models
}

// readLabeled reads training data, whose columns must match m's weights if it has any.
func (m *Multiclass[L]) readLabeled(view *rows.View, x mat.Matrix, y []L) (fitted bool, err error) {
	columnCount, err := m.checkShape()
	if err != nil {
		return false, err
	}
	if err := readRows(view, x, columnCount); err != nil {
		return false, err
	}
	return columnCount > 0, checkClassLabels(y, view.RowCount)
}

// checkShape checks that the units agree in size, and returns the number of columns: 0 if
// there are no units.
func (m *Multiclass[L]) checkShape() (int, error) {
	switch {
	case m == nil:
		return 0, errNilModel
	case len(m.Units) == 0:
		return 0, nil
	case len(m.Units) != len(m.Classes):
		return 0, rows.ShapeError("the model has %d classes but %d units", len(m.Classes), len(m.Units))
	}
	units, columnCount := m.Units, len(m.Units[0].Weights)
	for k := range units {
		if len(units[k].Weights) != columnCount {
			return 0, rows.ShapeError("unit %d has %d weights but unit 0 has %d", k, len(units[k].Weights), columnCount)
		}
	}
	return columnCount, nil
}

func (m *Multiclass[L]) checkFitted() (columnCount int, err error) {
	columnCount, err = m.checkShape()
	if err == nil && columnCount == 0 {
		err = ErrNotFitted
	}
	return columnCount, err
}

// validate checks all of m but its units' values, for saving or after loading.
func (m *Multiclass[L]) validate() error {
	columnCount, err := m.checkFitted()
	if err != nil {
		return err
	}
	return cmp.Or(checkClasses(m.Classes), checkModelSize(len(m.Units), columnCount), checkColumns(m.Columns, columnCount))
}

func (m *Multiclass[L]) readInput(x mat.Matrix) (view rows.View, err error) {
	columnCount, err := m.checkFitted()
	if err == nil {
		err = readRows(&view, x, columnCount)
	}
	return view, err
}

// Predict returns the class of each row of x.
func (m *Multiclass[L]) Predict(x mat.Matrix) ([]L, error) {
	view, err := m.readInput(x)
	if err != nil {
		return nil, err
	}
	labels := make([]L, view.RowCount)
	err = forEachPrediction(&view, asUnits(m.Units), func(classes []int32, first int) {
		out, known := labels[first:][:len(classes)], m.Classes
		for i, class := range classes {
			out[i] = known[class]
		}
	})
	if err != nil {
		return nil, err
	}
	return labels, nil
}

// PredictRow returns the class of one row, and allocates nothing.
func (m *Multiclass[L]) PredictRow(row []float64) (label L, err error) {
	columnCount, err := m.checkFitted()
	if err != nil {
		return label, err
	}
	if err := checkColumnCount(len(row), columnCount); err != nil {
		return label, err
	}
	class := linear.PredictClass(row, asUnits(m.Units))
	if class == core.NoClass {
		x := rows.ViewRow(row)
		return label, scoreError(&x, 0, asUnits(m.Units))
	}
	return m.Classes[class], nil
}

// Accuracy returns the fraction of the rows of x whose predicted label equals y. A
// label that the model does not know counts as misclassified.
func (m *Multiclass[L]) Accuracy(x mat.Matrix, y []L) (float64, error) {
	view, err := m.readInput(x)
	if err != nil {
		return 0, err
	}
	if err := checkClassLabels(y, view.RowCount); err != nil {
		return 0, err
	}
	var correct atomic.Int64
	err = forEachPrediction(&view, asUnits(m.Units), func(classes []int32, first int) {
		count, expected, known := 0, y[first:][:len(classes)], m.Classes
		for i, class := range classes {
			count += core.BoolToInt(known[class] == expected[i])
		}
		correct.Add(int64(count))
	})
	if err != nil {
		return 0, err
	}
	return float64(correct.Load()) / float64(view.RowCount), nil
}

// forEachPrediction passes the predicted classes to use, a block of rows at a time and
// possibly from several goroutines.
func forEachPrediction(x *rows.View, units []core.Unit, use func(classes []int32, first int)) error {
	return linear.NewClassifier(x, units).ForEachPrediction(func(classes []int32, first int) error {
		if i := slices.Index(classes, core.NoClass); i >= 0 {
			return scoreError(x, first+i, units)
		}
		use(classes, first)
		return nil
	})
}

// Scores returns a matrix with a row for each row of x and a column for each
// class. Column i is what Units[i].Scores gives.
func (m *Multiclass[L]) Scores(x mat.Matrix) (*mat.Dense, error) {
	view, err := m.readInput(x)
	if err != nil {
		return nil, err
	}
	units, k := asUnits(m.Units), len(m.Units)
	if err := checkScoreCount(view.RowCount, k); err != nil {
		return nil, err
	}
	scores := make([]float64, view.RowCount*k)
	err = linear.NewClassifier(&view, units).Scores(scores, func(part []float64, first int) error {
		if i := asm.FirstNonFinite(part); i >= 0 {
			return scoreError(&view, first+i/k, units)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return mat.NewDense(view.RowCount, k, scores), nil
}
