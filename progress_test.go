package perceptron

import (
	"context"
	"errors"
	"fmt"
	"math"
	"runtime"
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	"perceptron/internal/progress"

	"gonum.org/v1/gonum/mat"
)

var errProgress = errors.New("error from OnProgress")

// reportEachBatch makes every poll call OnProgress, with batches of batchWork multiplications.
func reportEachBatch(t *testing.T, batchWork int64) {
	interval, work := progress.PollInterval, progress.BatchWork
	t.Cleanup(func() { progress.PollInterval, progress.BatchWork = interval, work })
	progress.PollInterval, progress.BatchWork = 0, batchWork
}

type progressCase struct {
	name     string
	x        mat.Matrix
	y        []int
	classes  int
	settings Settings
}

// listProgressCases covers each pass that polls, and each goroutine that Fit starts.
func listProgressCases() []progressCase {
	long, longLabels := generatePortableDataset(6000, 100, 2, 1, 0)
	dense, denseLabels := generatePortableDataset(1500, 60, 12, 1, 0.1)
	wide, wideLabels := generatePortableDataset(3000, 400, 2, 4, 0.2)
	outliers, outlierLabels := generatePortableDataset(1500, 20, 2, 1, 0.1)
	outliers.Set(7, 3, 1e9)
	r := newRand(1)
	text, textLabels := NewSparse(1<<15), make([]int, 3000)
	for i := range textLabels {
		textLabels[i] = i % 5
		cols := make([]int, 40)
		for k := range cols {
			cols[k] = r.IntN(1 << 15)
		}
		must(0, text.AppendRow(cols, nil))
	}
	weights := slices.Repeat([]float64{0, 0.3, 1.7}, 500)
	continueTraining := func(int, int) bool { return true }
	return []progressCase{
		{"converged trial", newTruthInputs(2), []int{0, 0, 0, 1}, 2, Settings{}},
		{"small dataset", newTruthInputs(2), []int{0, 1, 1, 0}, 2, Settings{}},
		{"model selection", outliers, outlierLabels, 2, Settings{}},
		{"sparse model selection", toSparse(outliers), outlierLabels, 2, Settings{SampleWeights: weights}},
		{"int16 rows", long, longLabels, 2, Settings{Keep: Best, MaxEpochs: 12}},
		{"dense classes", dense, denseLabels, 12, Settings{}},
		{"transposed", mat.DenseCopyOf(dense.T()).T(), denseLabels, 12, Settings{Keep: Best, MaxEpochs: 3, SampleWeights: weights}},
		{"OnEpoch", dense, denseLabels, 12, Settings{Keep: Average, MaxEpochs: 3, Standardize: true, OnEpoch: continueTraining}},
		{"OnUpdate", outliers, outlierLabels, 2, Settings{Keep: Last, MaxEpochs: 2, WarmStart: true, OnUpdate: func(int) {}}},
		{"sparse pocket", toSparse(wide), wideLabels, 2, Settings{Keep: Best, MaxEpochs: 8}},
		{"panel average", text, textLabels, 5, Settings{Keep: Average, MaxEpochs: 2, Margin: 0.5}},
		{"panel pocket", text, textLabels, 5, Settings{Keep: Best, MaxEpochs: 2, Rate: 0.1}},
	}
}

// fit trains a model with zero weights, and returns its text before and after, also after a panic.
func (c *progressCase) fit(onProgress func(float64) error) (before, after string, result Result, err error) {
	_, columnCount := c.x.Dims()
	model, settings := newTestModel(c.classes, columnCount, Step), c.settings
	settings.OnProgress = onProgress
	p, m := model.toPerceptron(), model.toMulticlass()
	before = fmt.Sprint(*p, *m)
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("panic: %v", cause)
		}
		after = fmt.Sprint(*p, *m)
	}()
	if c.classes == 2 {
		result, err = p.Fit(c.x, toLabels(Step, c.y), &settings)
	} else {
		result, err = m.Fit(c.x, c.y, &settings)
	}
	return before, after, result, err
}

func (c *progressCase) recordFractions(t *testing.T) (fractions []float64, model string, result Result) {
	t.Helper()
	_, model, result, err := c.fit(func(fraction float64) error {
		fractions = append(fractions, fraction)
		return nil
	})
	assertEqual(t, "error", err, nil)
	return fractions, model, result
}

func TestProgressResultAndFractions(t *testing.T) {
	cases := listProgressCases()
	forEachPath(t, func(t *testing.T) {
		for _, c := range cases {
			t.Run(c.name, func(t *testing.T) {
				_, expectedModel, expectedResult, _ := c.fit(nil)
				for _, batchWork := range []int64{1, 30_000, progress.BatchWork} {
					reportEachBatch(t, batchWork)
					fractions, actualModel, actualResult := c.recordFractions(t)
					assertEqual(t, "model", actualModel, expectedModel)
					assertEqual(t, "result", actualResult, expectedResult)
					assertEqual(t, "first fraction", fractions[0], 0)
					assertEqual(t, "fractions are sorted", slices.IsSorted(fractions), true)
					assertEqual(t, "index of fraction 1", slices.Index(fractions, 1), len(fractions)-1)
				}
			})
		}
	})
}

func TestProgressEstimate(t *testing.T) {
	reportEachBatch(t, 10_000)
	x, y := generatePortableDataset(5000, 30, 2, 1, 0.1)
	for _, c := range []struct {
		name                    string
		settings                Settings
		expectedMiddle, minLast float64
		tolerance               float64
	}{
		{"one epoch", Settings{Keep: Last, MaxEpochs: 1}, 0.5, 0.98, 0.1},
		{"MaxEpochs", Settings{Keep: Best, MaxEpochs: 20}, 0.5, 0.98, 0.1},
		{"zero weights", Settings{Keep: Last, MaxEpochs: 5, SampleWeights: slices.Repeat([]float64{0, 1}, 2500)}, 0.5, 0.98, 0.1},
		{"early stopping", Settings{}, 0.4, 0.4, 0.25},
	} {
		t.Run(c.name, func(t *testing.T) {
			fractions, _, _ := (&progressCase{x: x, y: y, classes: 2, settings: c.settings}).recordFractions(t)
			assertNear(t, "middle fraction", fractions[len(fractions)/2], c.expectedMiddle, c.tolerance)
			assertAtLeast(t, "last fraction below 1", fractions[len(fractions)-2], c.minLast)
		})
	}
}

// Each case fails at several calls, from the first to the last.
func TestProgressConcurrentFailure(t *testing.T) {
	reportEachBatch(t, 100_000)
	for _, c := range listProgressCases() {
		t.Run(c.name, func(t *testing.T) {
			fractions, _, _ := c.recordFractions(t)
			const stepCount = 6
			for step := range stepCount + 1 {
				// The number of calls varies with the pocket's early exit, so fraction 1 fails too.
				failingCall, shouldPanic := 1+step*(len(fractions)-1)/stepCount, step%3 == 1
				callCount, failureCount := 0, 0
				before, after, result, err := c.fit(func(fraction float64) error {
					callCount++
					if callCount < failingCall && fraction < 1 {
						return nil
					}
					failureCount++
					if shouldPanic {
						panic("from OnProgress")
					}
					return errProgress
				})
				if shouldPanic {
					assertError(t, err, nil, "panic: from OnProgress")
				} else {
					assertError(t, err, errProgress, "Settings.OnProgress")
				}
				assertEqual(t, "failed calls", failureCount, 1)
				assertEqual(t, "result", result, Result{})
				assertEqual(t, "model", after, before)
			}
		})
	}
}

// The clock of synctest.Test is constant, so only the first and the last report are due.
func TestProgressInterval(t *testing.T) {
	for _, c := range listProgressCases() {
		synctest.Test(t, func(t *testing.T) {
			fractions, _, _ := c.recordFractions(t)
			assertEqual(t, c.name, fractions, []float64{0, 1})
		})
	}
}

func TestProgressGoroutine(t *testing.T) {
	reportEachBatch(t, 1<<19)
	for _, processorCount := range []int{1, 4} {
		previous := runtime.GOMAXPROCS(processorCount)
		t.Cleanup(func() { runtime.GOMAXPROCS(previous) })
		for _, c := range listProgressCases() {
			stack := make([]byte, 1<<14)
			_, _, _, err := c.fit(func(float64) error {
				if trace := string(stack[:runtime.Stack(stack, false)]); !strings.Contains(trace, "testing.tRunner") {
					t.Errorf("%s: actual stack %s, expected the caller's goroutine", c.name, trace)
				}
				return nil
			})
			assertEqual(t, c.name, err, nil)
		}
	}
}

func TestProgressCanceledContext(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	p := OR()
	_, err := p.Fit(newTruthInputs(2), andLabels, &Settings{
		OnProgress: func(float64) error { return ctx.Err() },
		OnUpdate:   func(int) { t.Error("actual an update, expected none after cancellation") },
	})
	assertError(t, err, context.Canceled)
	assertEqual(t, "model", p, OR())
}

func TestProgressTrainingError(t *testing.T) {
	reportEachBatch(t, 1)
	c := progressCase{x: newColumnVector(1, 2, math.NaN()), y: []int{0, 1, 1}, classes: 2}
	var lastFraction float64
	_, _, _, err := c.fit(func(fraction float64) error {
		lastFraction = fraction
		return nil
	})
	assertError(t, err, ErrNonFinite, "row 2")
	assertEqual(t, "the last fraction is below 1", lastFraction < 1, true)
}

// A callback that refills the input Sparse must cause an error, not a data race or a memory fault.
func TestProgressConcurrentReset(t *testing.T) {
	reportEachBatch(t, 100_000)
	for _, minFraction := range []float64{0, 0.3, 0.6, 1} {
		for _, c := range listProgressCases() {
			x, isSparse := c.x.(*Sparse)
			if !isSparse {
				continue
			}
			before, after, _, err := c.fit(func(fraction float64) error {
				if fraction >= minFraction {
					x.Reset()
					for range c.y {
						must(0, x.AppendRow([]int{0, 1, 2}, nil))
					}
				}
				return nil
			})
			assertError(t, err, nil, "must not change")
			assertEqual(t, c.name, after, before)
		}
	}
}
