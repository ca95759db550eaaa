package perceptron

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"reflect"
	"slices"
	"strings"

	"gonum.org/v1/gonum/mat"

	"perceptron/internal/core"
	"perceptron/internal/dual"
	"perceptron/internal/progress"
	"perceptron/internal/rows"
	"perceptron/internal/wire"
)

// Kernel is a classifier for tabular data that is not linearly separable, with calibrated
// probabilities. It is about as accurate as gradient boosting, and needs no settings. It has the
// methods of [Multiclass], so one can replace the other.
//
// Its scores are a weighted sum of two parts: a kernel perceptron with a Laplacian kernel, and an
// additive model with a smooth function for each column. Held-out training rows determine the two
// weights. Raw columns in any units work, including outliers and 0/1 columns; a value outside the
// training range is clamped to it. Training time is linear in the rows, and a prediction's cost is
// bounded.
//
// NaN in a dense x is a missing value, in training and in prediction. That a value is missing can
// predict the class; in a column that had none in training, it counts as the median. ±Inf is
// [ErrNonFinite].
//
// At most 4,096 columns may have a non-zero; Multiclass is the model for text. The model holds a
// quantized copy of some training rows, a byte for each value, which matters if those are private.
//
// The zero value is ready to [Kernel.Fit]. Methods that do not train are safe for concurrent
// use, and every result has the same bits on every processor. Save it with [Kernel.WriteTo], or
// with encoding/gob.
type Kernel[L cmp.Ordered] struct {
	binaryOnly
	classes []L
	model   *dual.Model // nil before Fit
}

// Fit learns the rows of x and their labels y, which must have two classes or more. Up to 64
// unique rows with no conflicting labels, or a truth table of up to ten inputs, are fitted exactly.
//
// s may be nil. Fit takes these Settings, and any other that is set is an error:
//
//   - MaxEpochs limits the kernel perceptron's epochs; 0 leaves that to the model. With 1, it
//     never trains on the rows that it is validated on.
//   - Margin is the kernel perceptron's θ: a row whose margin is at most θ causes an update. 0 means
//     2, which is what one update adds to its own row's margin.
//   - Seed.
//   - SampleWeights count relative to each other, and the probabilities describe the weighted data.
//     A row of weight 0 affects nothing. In a class of n rows, no row counts as more than √n times
//     the class's mean weight.
//   - OnProgress.
//
// Result describes the kernel perceptron, which is dropped, and not Converged, if the additive model
// alone is as good. On error k is unchanged.
func (k *Kernel[L]) Fit(x mat.Matrix, y []L, s *Settings) (Result, error) {
	if k == nil {
		return Result{}, errNilModel
	}
	var (
		view     rows.View
		settings Settings
	)
	if err := readRows(&view, x, 0); err != nil {
		return Result{}, err
	}
	if err := checkClassLabels(y, view.RowCount); err != nil {
		return Result{}, err
	}
	given := cmp.Or(s, new(Settings))
	if err := cmp.Or(checkKernelSettings(given), settings.resolve(s, len(y))); err != nil {
		return Result{}, err
	}
	var (
		fitted Kernel[L]
		result dual.Result
	)
	err := progress.Run(given.OnProgress, func(tracker *progress.Tracker) error {
		classList, samples, err := indexClasses(nil, y, 1, &settings)
		if err != nil {
			return err
		}
		rowMajor := view.ToRowMajor()
		defer rowMajor.Release()
		fitted.classes = classList
		fitted.model, result, err = dual.Fit(&rowMajor, dropZeroWeightSamples(samples, given.SampleWeights), len(classList), dual.Settings{
			MaxEpochs: given.MaxEpochs, Threshold: given.Margin, Seed: given.Seed, SampleWeights: given.SampleWeights,
		}, tracker)
		return publicError(err)
	})
	if err != nil {
		return Result{}, err
	}
	*k = fitted
	return Result(result), nil
}

// checkKernelSettings iterates over the fields, so that it also rejects one that is added later.
func checkKernelSettings(s *Settings) error {
	supported := []string{"MaxEpochs", "Margin", "Seed", "SampleWeights", "OnProgress"}
	for field, value := range reflect.ValueOf(s).Elem().Fields() {
		if !value.IsZero() && !slices.Contains(supported, field.Name) {
			return fmt.Errorf("perceptron: Kernel does not take Settings.%s; it takes %s", field.Name, strings.Join(supported, ", "))
		}
	}
	return nil
}

func (k *Kernel[L]) checkFitted() error {
	switch {
	case k == nil:
		return errNilModel
	case k.model == nil:
		return ErrNotFitted
	}
	return nil
}

func (k *Kernel[L]) readInput(x mat.Matrix) (view rows.View, err error) {
	if err := k.checkFitted(); err != nil {
		return view, err
	}
	err = readRows(&view, x, k.model.ColumnCount)
	return view, err
}

// Predict returns the class of each row of x: the most probable, and the first on a tie.
func (k *Kernel[L]) Predict(x mat.Matrix) ([]L, error) {
	view, err := k.readInput(x)
	if err != nil {
		return nil, err
	}
	return k.predict(&view)
}

func (k *Kernel[L]) predict(x *rows.View) ([]L, error) {
	labels := make([]L, x.RowCount)
	err := k.model.ScoreRows(x, func(i int, scores []float64) { labels[i] = k.classes[dual.FindBestClass(scores)] })
	if err != nil {
		return nil, publicError(err)
	}
	return labels, nil
}

// PredictRow returns the class of one row, and in steady state allocates nothing.
func (k *Kernel[L]) PredictRow(row []float64) (label L, err error) {
	if err := k.checkFitted(); err != nil {
		return label, err
	}
	if err := checkColumnCount(len(row), k.model.ColumnCount); err != nil {
		return label, err
	}
	class, err := k.model.PredictRow(row)
	if err != nil {
		return label, publicError(err)
	}
	return k.classes[class], nil
}

// Scores returns a matrix with a row for each row of x and a column for each of
// [Kernel.Classes]. The scores are finite logits: [Kernel.Probabilities] is their softmax.
func (k *Kernel[L]) Scores(x mat.Matrix) (*mat.Dense, error) {
	return k.computeScores(x, func([]float64) {})
}

// Probabilities returns a matrix with a row for each row of x and a column for each of
// [Kernel.Classes]. Each row sums to 1, and its largest entry is the class that Predict returns. Fit
// calibrates the probabilities on held-out training rows. They are only approximate after an exact fit,
// and where the predicted class is rare: under 50 rows, and 30 times rarer than another. A model from a
// file of format version 2 has no calibration, and returns an error until it is fitted again.
func (k *Kernel[L]) Probabilities(x mat.Matrix) (*mat.Dense, error) {
	if k.checkFitted() == nil && !k.model.IsCalibrated {
		return nil, errors.New("perceptron: this Kernel was saved in format version 2, which has no calibration; refit it to get Probabilities")
	}
	return k.computeScores(x, func(scores []float64) { core.Softmax(scores, 1) })
}

// computeScores returns the scores of each row, after transform has changed them in place.
func (k *Kernel[L]) computeScores(x mat.Matrix, transform func(scores []float64)) (*mat.Dense, error) {
	view, err := k.readInput(x)
	if err != nil {
		return nil, err
	}
	if err := checkScoreCount(view.RowCount, len(k.classes)); err != nil {
		return nil, err
	}
	out := mat.NewDense(view.RowCount, len(k.classes), nil)
	err = k.model.ScoreRows(&view, func(i int, scores []float64) {
		transform(scores)
		copy(out.RawRowView(i), scores)
	})
	if err != nil {
		return nil, publicError(err)
	}
	return out, nil
}

// Accuracy returns the fraction of the rows of x whose predicted label equals y. A label that the
// model does not know counts as misclassified.
func (k *Kernel[L]) Accuracy(x mat.Matrix, y []L) (float64, error) {
	view, err := k.readInput(x)
	if err != nil {
		return 0, err
	}
	if err := checkClassLabels(y, view.RowCount); err != nil {
		return 0, err
	}
	labels, err := k.predict(&view)
	if err != nil {
		return 0, err
	}
	correct := 0
	for i, label := range labels {
		correct += core.BoolToInt(label == y[i])
	}
	return float64(correct) / float64(len(y)), nil
}

// Classes returns a copy of the labels, sorted, which is the column order of [Kernel.Scores] and
// [Kernel.Probabilities].
func (k *Kernel[L]) Classes() []L {
	if k == nil {
		return nil
	}
	return slices.Clone(k.classes)
}

// WriteTo saves k, exactly. The file holds a quantized copy of some training rows.
func (k *Kernel[L]) WriteTo(w io.Writer) (int64, error) {
	if err := k.checkFitted(); err != nil {
		return 0, err
	}
	e := wire.NewEncoder("Kernel", 3)
	encodeClasses(e, k.classes)
	k.model.Encode(e)
	return e.WriteTo(w)
}

// ReadFrom is [Multiclass.ReadFrom] for a Kernel.
func (k *Kernel[L]) ReadFrom(r io.Reader) (int64, error) {
	return wire.Read(r, func(d *wire.Decoder) error {
		if _, err := decodeKind(d, "Kernel"); err != nil {
			return err
		}
		classList, err := decodeClasses[L](d)
		if err != nil {
			return err
		}
		if d.Version < 2 {
			d.Failf("the format version is %d, expected 2 or later for a Kernel", d.Version)
		}
		if !slices.IsSorted(classList) {
			d.Failf("the classes are %.100s, expected ascending order", fmt.Sprint(classList))
		}
		loaded := Kernel[L]{classes: classList, model: dual.Decode(d, len(classList), maxWeights)}
		return replaceModel(k, loaded, d.End())
	})
}

// MarshalBinary returns the bytes that [Kernel.WriteTo] writes. With it, encoding/gob saves a Kernel
// beside your own fields; pass the encoder a pointer to the struct.
func (k *Kernel[L]) MarshalBinary() ([]byte, error) {
	var buffer bytes.Buffer
	_, err := k.WriteTo(&buffer)
	return buffer.Bytes(), err
}

// UnmarshalBinary is [Kernel.ReadFrom] on data.
func (k *Kernel[L]) UnmarshalBinary(data []byte) error {
	_, err := k.ReadFrom(bytes.NewReader(data))
	return err
}
