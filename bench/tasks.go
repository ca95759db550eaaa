package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"log"
	"slices"

	"gonum.org/v1/gonum/mat"

	"perceptron"
)

// A task is one way of calling the library. peerJob names the closest equivalent in the peers.
type task struct {
	name    string
	peerJob string
	// prepare does the untimed setup and returns the call to time. The call returns the values, if any, to
	// compare with scikit-learn's.
	prepare func(d dataset, epochs int) (call func() []float64)
	// tolerance is the maximum difference, relative to the largest absolute value; -1 disables the check.
	tolerance float64
	// baseline, if set, prepares the same job for the Go baseline.
	baseline func(d dataset, epochs int) (call func())
	// accuracy, if set, returns held-out accuracies, which are reported before the peers'.
	accuracy func(d dataset, epochs int) []float64
}

// A classifier has the methods that Perceptron and Multiclass have in common.
type classifier[L any] interface {
	Fit(x mat.Matrix, y []L, s *perceptron.Settings) (perceptron.Result, error)
	PartialFit(x mat.Matrix, y []L, rate float64) (int, error)
	Predict(x mat.Matrix) ([]L, error)
	PredictRow(row []float64) (L, error)
	Accuracy(x mat.Matrix, y []L) (float64, error)
}

// A driver calls a Perceptron or a Multiclass with a dataset's labels in the model's label type.
type driver interface {
	reset()
	model() any
	fit(s *perceptron.Settings) perceptron.Result
	partialFit(batch mat.Matrix, lo, hi int)
	predict()
	predictRows(x *mat.Dense)
	accuracy()
	evaluateAccuracy(test dataset) float64
}

type typedDriver[L any] struct {
	classifier[L]
	newClassifier func() classifier[L]
	x             mat.Matrix
	y             []L
	labels        func(dataset) []L
}

func (d *typedDriver[L]) reset()     { d.classifier = d.newClassifier() }
func (d *typedDriver[L]) model() any { return d.classifier }
func (d *typedDriver[L]) predict()   { must(d.Predict(d.x)) }
func (d *typedDriver[L]) accuracy()  { must(d.Accuracy(d.x, d.y)) }

func (d *typedDriver[L]) fit(s *perceptron.Settings) perceptron.Result {
	return must(d.Fit(d.x, d.y, s))
}

func (d *typedDriver[L]) evaluateAccuracy(test dataset) float64 {
	return must(d.Accuracy(test.x, d.labels(test)))
}

func (d *typedDriver[L]) partialFit(batch mat.Matrix, lo, hi int) {
	must(d.PartialFit(batch, d.y[lo:hi], 1))
}

func (d *typedDriver[L]) predictRows(x *mat.Dense) {
	for row := range slices.Chunk(x.RawMatrix().Data, x.RawMatrix().Cols) {
		must(d.PredictRow(row))
	}
}

// newTrainedDriver returns a driver whose model is trained for one epoch, as the peers' models are.
func newTrainedDriver(d dataset) driver {
	m := newDriver(d)
	m.fit(&perceptron.Settings{MaxEpochs: 1, InOrder: true, Keep: perceptron.Last})
	return m
}

func newDriver(d dataset) (m driver) {
	if d.classCount() == 2 {
		m = &typedDriver[float64]{x: d.x, y: d.labels(), labels: dataset.labels, newClassifier: func() classifier[float64] { return new(perceptron.Perceptron) }}
	} else {
		m = &typedDriver[int]{x: d.x, y: d.classes, labels: func(d dataset) []int { return d.classes }, newClassifier: func() classifier[int] { return new(perceptron.Multiclass[int]) }}
	}
	m.reset()
	return m
}

func newFitTask(name, peerJob string, tolerance float64, configure func(s *perceptron.Settings, rowCount int)) task {
	return task{name: name, peerJob: peerJob, tolerance: tolerance, prepare: func(d dataset, epochs int) func() []float64 {
		m := newDriver(d)
		s := perceptron.Settings{MaxEpochs: epochs, InOrder: true, Keep: perceptron.Last}
		configure(&s, len(d.classes))
		return func() []float64 {
			if m.fit(&s).Epochs != epochs {
				log.Panicf("%s converged in fewer than %d epochs, so the peers would do more work", name, epochs)
			}
			// Sparse weights are not comparable: scikit-learn scales the bias update by 0.01 there.
			if p, ok := m.model().(*perceptron.Perceptron); ok && d.dense != nil {
				return append(p.Weights, p.Bias)
			}
			return nil
		}
	}}
}

type settings = perceptron.Settings

var (
	fitTask             = newFitTask("Fit", "fit", 0, func(*settings, int) {})
	fitShuffledBestTask = newFitTask("Fit, shuffled Best", "fit-shuffled", -1, func(s *settings, _ int) { s.InOrder, s.Keep = false, perceptron.Best })
	fitBestTask         = newFitTask("Fit, Best", "fit", -1, func(s *settings, _ int) { s.Keep = perceptron.Best })
	fitShuffledTask     = newFitTask("Fit, shuffled", "fit-shuffled", -1, func(s *settings, _ int) { s.InOrder = false })
	fitAverageTask      = newFitTask("Fit, Average", "fit-average", 1e-9, func(s *settings, _ int) { s.Keep = perceptron.Average })
	fitMarginTask       = newFitTask("Fit, Margin", "fit-margin", -1, func(s *settings, _ int) { s.Margin = 1 })
	fitStandardizeTask  = newFitTask("Fit, Standardize", "fit-standardized", -1, func(s *settings, _ int) { s.Standardize = true })
	fitWeightedTask     = newFitTask("Fit, SampleWeights", "fit-weighted", 1e-12, func(s *settings, rowCount int) {
		for i := range rowCount {
			s.SampleWeights = append(s.SampleWeights, 0.5+float64(i%4)/2)
		}
	})
	fitCallbacksTask = newFitTask("Fit, callbacks", "fit", 0, func(s *settings, _ int) {
		s.OnUpdate, s.OnEpoch = func(int) {}, func(int, int) bool { return true }
	})
	fitScaledAverageTask = newFitTask("Fit, scaled Average", "fit-scaled-average", -1, func(s *settings, _ int) { *s = newScaledAverageSettings(s.MaxEpochs) })
)

// fitDefaultTask's peer is a model of similar accuracy: logistic regression, or a linear SVM on text.
var fitDefaultTask = task{
	name: "Fit, nil", peerJob: "fit-default", tolerance: -1,
	prepare: func(d dataset, _ int) func() []float64 {
		m := newDriver(d)
		return func() []float64 { m.fit(nil); return nil }
	},
	accuracy: func(d dataset, _ int) []float64 {
		if d.test != nil {
			return []float64{d.evaluateHeldOut(evaluateDefaultFit), 0}
		}
		return []float64{d.evaluateHeldOut(evaluateDefaultFit), d.evaluateHeldOut(evaluateOnlineOnDense)}
	},
}

func evaluateDefaultFit(train, test dataset) float64 {
	m := newDriver(train)
	m.fit(nil)
	return m.evaluateAccuracy(test)
}

func newScaledAverageSettings(epochs int) settings {
	return settings{Standardize: true, Keep: perceptron.Average, Margin: 1, MaxEpochs: epochs}
}

// newTrainedModelTask returns a task that times a call on a trained model.
func newTrainedModelTask(name, peerJob string, prepare func(d dataset, m driver) func()) task {
	return task{name: name, peerJob: peerJob, tolerance: -1, prepare: func(d dataset, _ int) func() []float64 {
		call := prepare(d, newTrainedDriver(d))
		return func() []float64 { call(); return nil }
	}}
}

func newPartialFitTask(name, peerJob string, batchSize int) task {
	return newTrainedModelTask(name, peerJob, func(d dataset, m driver) func() {
		var batches []mat.Matrix
		for lo := 0; lo < len(d.classes); lo += batchSize {
			batches = append(batches, d.sliceRows(lo, min(lo+batchSize, len(d.classes))))
		}
		return func() {
			m.reset()
			for b, batch := range batches {
				m.partialFit(batch, b*batchSize, min((b+1)*batchSize, len(d.classes)))
			}
		}
	})
}

var (
	partialFit1Task    = newPartialFitTask("PartialFit, by 1", "stream-1", 1)
	partialFit1000Task = newPartialFitTask("PartialFit, by 1,000", "stream-1000", 1000)

	predictTask    = newTrainedModelTask("Predict", "predict", func(_ dataset, m driver) func() { return m.predict })
	accuracyTask   = newTrainedModelTask("Accuracy", "compute-accuracy", func(_ dataset, m driver) func() { return m.accuracy })
	predictRowTask = newTrainedModelTask("PredictRow, each row", "predict-row", func(d dataset, m driver) func() { return func() { m.predictRows(d.dense) } })
	scoresTask     = newTrainedModelTask("Scores", "compute-scores", func(d dataset, m driver) func() {
		if p, ok := m.model().(*perceptron.Perceptron); ok {
			return func() { must(p.Scores(d.x)) }
		}
		return func() { must(m.model().(*perceptron.Multiclass[int]).Scores(d.x)) }
	})
	geometricMarginsTask = newTrainedModelTask("GeometricMargins", "compute-geometric-margins", func(d dataset, m driver) func() {
		y := d.labels()
		return func() { must(m.model().(*perceptron.Perceptron).GeometricMargins(d.x, y)) }
	})
	functionalMarginsTask = newTrainedModelTask("FunctionalMargins", "compute-functional-margins", func(d dataset, m driver) func() {
		y := d.labels()
		return func() { must(m.model().(*perceptron.Perceptron).FunctionalMargins(d.x, y)) }
	})
	lossTask = newTrainedModelTask("Loss", "compute-loss", func(d dataset, m driver) func() {
		y := d.labels()
		return func() {
			_, _, err := m.model().(*perceptron.Perceptron).Loss(d.x, y)
			check(err)
		}
	})
	networkTask = newTrainedModelTask("Network.Predict", "predict-network", func(d dataset, _ driver) func() {
		xor := perceptron.XOR()
		return func() { must(xor.Predict(d.x)) }
	})
	buildSparseTask = newTrainedModelTask("Sparse.AppendRow, each row", "build-sparse", func(d dataset, _ driver) func() {
		return func() { d.sliceRows(0, len(d.sparseRows)) }
	})
	marshalTask   = newTrainedModelTask("json.Marshal", "save-json", func(_ dataset, m driver) func() { return func() { must(json.Marshal(m.model())) } })
	unmarshalTask = newTrainedModelTask("json.Unmarshal", "load-json", func(_ dataset, m driver) func() {
		saved := must(json.Marshal(m.model()))
		return func() { check(json.Unmarshal(saved, m.model())) }
	})
	writeToTask  = newTrainedModelTask("WriteTo", "save", func(_ dataset, m driver) func() { return func() { serializeModel(m.model().(io.WriterTo)) } })
	readFromTask = newTrainedModelTask("ReadFrom", "load", func(_ dataset, m driver) func() {
		saved := serializeModel(m.model().(io.WriterTo))
		return func() { must(m.model().(io.ReaderFrom).ReadFrom(bytes.NewReader(saved))) }
	})
)

func serializeModel(model io.WriterTo) []byte {
	var file bytes.Buffer
	must(model.WriteTo(&file))
	return file.Bytes()
}

// fitMaxMarginTask must agree with HiGHS on whether the data is linearly separable.
var fitMaxMarginTask = task{name: "FitMaxMargin", peerJob: "check-separability", prepare: func(d dataset, _ int) func() []float64 {
	y := d.labels()
	return func() []float64 {
		_, err := new(perceptron.Perceptron).FitMaxMargin(d.x, y)
		if _, isNotSeparable := errors.AsType[*perceptron.NotSeparableError](err); isNotSeparable {
			return []float64{0}
		}
		check(err)
		return []float64{1}
	}
}}
