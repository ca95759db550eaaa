package perceptron

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"perceptron/internal/core"
	"perceptron/internal/datasets"
)

// newDatasetStream draws random rows of a dataset. Its classes are numbered alike in all parts of it.
func newDatasetStream(r *rand.Rand, d datasets.Dataset) func() onlineSample {
	classes := slices.Compact(slices.Sorted(slices.Values(d.Classes)))
	return func() onlineSample {
		i := r.IntN(len(d.Classes))
		return onlineSample{values: slices.Clone(d.X.RawRowView(i)), class: slices.Index(classes, d.Classes[i]), weight: 1}
	}
}

// transformStream applies change to each sample of draw.
func transformStream(draw func() onlineSample, change func(sample *onlineSample)) func() onlineSample {
	return func() onlineSample {
		sample := draw()
		change(&sample)
		return sample
	}
}

func trainOnline(rowCount int, draw func() onlineSample) *Online[int] {
	o := new(Online[int])
	learnRows(o, rowCount, draw)
	return o
}

// newOffsetSensorStream has columns of mean 2, so that 0 is within their range.
func newOffsetSensorStream(seed int) func() onlineSample {
	s := &sensorStream{Rand: newRand(seed)}
	return transformStream(s.draw, func(sample *onlineSample) { floats.AddConst(2, sample.values) })
}

func TestOnlineStuckColumn(t *testing.T) {
	for _, sentinel := range []float64{-9999, 1e300, 0, math.NaN()} {
		for col := range 3 {
			for _, c := range []struct{ stuckRows, cleanRows int }{{20, 0}, {200, 0}, {3000, 3000}} {
				description := fmt.Sprint(c, " rows of ", sentinel, " in column ", col)
				draw := newOffsetSensorStream(1)
				drawStuck := transformStream(draw, func(sample *onlineSample) { sample.values[col] = sentinel })
				o := trainOnline(5000, draw)
				learnRows(o, c.stuckRows, drawStuck)

				// During the outage the sentinel scores like NaN, in both forms of a row.
				values := []float64{1, 2, 3, 4}
				values[col] = math.NaN()
				expected := must(o.Scores(nil, nil, values))
				values[col] = sentinel
				assertEqual(t, description, must(o.Scores(nil, nil, values)), expected)
				cols := []int{0, 1, 2, 3}
				if sentinel == 0 {
					cols, values = slices.Delete(cols, col, col+1), slices.Delete(values, col, col+1)
				}
				assertNearScores(t, must(o.Scores(nil, cols, values)), expected)

				learnRows(o, c.cleanRows, draw)
				assertAtLeast(t, description, measureAccuracy(o, draw), 0.91)
			}
		}
	}
}

// A saturated reading that predicts a third class is no sentinel, and neither is a repeated correction.
func TestOnlineRepeatedValues(t *testing.T) {
	for _, runLength := range []int{10, 50} {
		o, draw := new(Online[int]), newOffsetSensorStream(1)
		learnRows(o, 5000, draw)
		drawSaturated := transformStream(draw, func(sample *onlineSample) { sample.values[2], sample.class = 255, 2 })
		var recall float64
		for range 20 {
			for range runLength {
				recall += float64(core.BoolToInt(drawSaturated().applyTo(o) == 2)) / float64(20*runLength)
			}
			learnRows(o, 500, draw)
		}
		expectAtLeast(t, fmt.Sprint("recall in runs of ", runLength), recall, 0.4)
	}

	o, row := trainOnline(5000, newOffsetSensorStream(1)), []float64{9, 9, 2, 2}
	must(o.Learn(nil, row, 1, 1))
	for range 300 {
		must(o.Learn(nil, row, 0, 1))
	}
	assertEqual(t, "the corrected label", must(o.Predict(nil, row)), 0)
}

func TestOnlineStuckFlag(t *testing.T) {
	r := newRand(1)
	draw := func() onlineSample {
		values := []float64{r.NormFloat64(), float64(core.BoolToInt(r.IntN(4) == 0))}
		return onlineSample{values: values, class: core.BoolToInt(values[0]+3*values[1] > 0.7), weight: 1}
	}
	o := trainOnline(5000, draw)
	learnRows(o, 200, transformStream(draw, func(sample *onlineSample) { sample.values[1] = -9999 }))
	assertAtLeast(t, "after the outage", measureAccuracy(o, draw), 0.95)
}

func TestOnlineTimestamp(t *testing.T) {
	train, test := datasets.Load("digits").Fold(0)
	for name, step := range map[string]float64{"timestamp": 60, "countdown": -1} {
		const rowCount = 10_000
		now := 1.7e9
		appendTime := func(sample *onlineSample) {
			now += step
			sample.values = append(sample.values, now)
		}
		o := trainOnline(rowCount, transformStream(newDatasetStream(newRand(1), train), appendTime))
		present := measureAccuracy(o, transformStream(newDatasetStream(newRand(2), test), appendTime))
		assertAtLeast(t, name, present, 0.94)
		now += 10 * rowCount * step
		assertEqual(t, name+", ten spans later", measureAccuracy(o, transformStream(newDatasetStream(newRand(2), test), appendTime)), present)
		for _, unit := range must(o.Multiclass(65)).Units {
			assertEqual(t, name+", weight", unit.Weights[64] == 0, true)
		}
	}
}

func TestOnlineCodriftingColumns(t *testing.T) {
	for name, drawPair := range map[string]func(r *rand.Rand, i float64) (first, difference float64){
		"a slow drift":   func(r *rand.Rand, i float64) (float64, float64) { return i/1000 + r.NormFloat64(), r.NormFloat64() },
		"two timestamps": func(r *rand.Rand, i float64) (float64, float64) { return 1.7e9 + i, 3000 * r.NormFloat64() },
	} {
		r, i := newRand(1), 0.0
		draw := func() onlineSample {
			i++
			first, difference := drawPair(r, i)
			return onlineSample{values: []float64{first, first + difference, r.NormFloat64()}, class: core.BoolToInt(difference > 0), weight: 1}
		}
		expectAtLeast(t, name, measureAccuracy(trainOnline(20_000, draw), draw), 0.95)
	}
}

func TestOnlineSingleClassBatch(t *testing.T) {
	r := newRand(1)
	draw := func() onlineSample {
		sample := onlineSample{values: []float64{r.NormFloat64(), r.NormFloat64(), r.NormFloat64()}, weight: 1}
		sample.class = core.BoolToInt(sample.values[0]+sample.values[1]+r.NormFloat64() > 1)
		return sample
	}
	for class := range 2 {
		drawClass := func() onlineSample {
			for {
				if sample := draw(); sample.class == class {
					return sample
				}
			}
		}
		o := trainOnline(20_000, draw)
		before := measureAccuracy(o, draw)
		for _, rowCount := range []int{100, 400} {
			learnRows(o, rowCount, drawClass)
			expectAtLeast(t, fmt.Sprint("a batch of class ", class), measureAccuracy(o, draw), before-0.05)
		}
		relabeled := transformStream(draw, func(sample *onlineSample) { sample.class = class })
		learnRows(o, 5000, relabeled)
		expectAtLeast(t, fmt.Sprint("every label becomes ", class), measureAccuracy(o, relabeled), 0.98)
	}
}

func TestOnlineNewTopics(t *testing.T) {
	r := newRand(1)
	o := trainOnline(5000, newMessageGenerator(r, func() int { return r.IntN(10) }))
	for topic := 10; topic < 15; topic++ {
		report := transformStream(newMessageGenerator(r, func() int { return topic }), func(sample *onlineSample) { sample.class = 3 })
		learnRows(o, 100, report)
		expectAtLeast(t, fmt.Sprint("topic ", topic), measureAccuracy(o, report), 0.95)
	}
}

func TestOnlineMissingValues(t *testing.T) {
	for _, name := range []string{"breast_cancer", "digits"} {
		train, test := datasets.Load(name).Fold(0)
		measure := func(isNaN bool) float64 {
			r := newRand(1)
			removeValues := func(sample *onlineSample) {
				for j := range sample.values {
					if r.IntN(10) > 0 {
						continue
					}
					sample.values[j] = math.NaN()
					if !isNaN {
						sample.values[j] = mat.Sum(train.X.ColView(j)) / float64(len(train.Classes))
					}
				}
			}
			o := trainOnline(3000, transformStream(newDatasetStream(r, train), removeValues))
			return measureAccuracy(o, transformStream(newDatasetStream(r, test), removeValues))
		}
		expectAtLeast(t, name, measure(true), measure(false)-0.03)
	}
}

// Readers use the outages, the statistics and the temperature while Learn changes them.
func TestOnlineConcurrentSafeguards(t *testing.T) {
	draw := newEventfulStream()
	o := trainOnline(10, draw)
	var (
		readers sync.WaitGroup
		isDone  atomic.Bool
	)
	readers.Go(func() {
		for !isDone.Load() {
			probabilities, err := o.Probabilities(nil, nil, []float64{-9999, 1, math.NaN(), 1.7e9})
			if err != nil || math.Abs(floats.Sum(probabilities)-1) > 1e-12 {
				t.Errorf("actual probabilities %v and error %v, expected a sum of 1", probabilities, err)
				return
			}
		}
	})
	learnRows(o, 3990, draw)
	isDone.Store(true)
	readers.Wait()
	assertEqual(t, "the model without readers", serializeModel(o), serializeModel(trainOnline(4000, newEventfulStream())))
}

func TestOnlineSortedPass(t *testing.T) {
	r := newRand(1)
	train, test := datasets.Load("digits").Fold(0)
	drawRareClass := func() onlineSample {
		sample := onlineSample{values: []float64{r.NormFloat64(), r.NormFloat64()}, weight: 1}
		sample.class = core.BoolToInt(sample.values[0]+r.NormFloat64() > 1.5)
		return sample
	}
	drawMessage := newMessageGenerator(r, func() int { return r.IntN(10) })
	for _, c := range []struct {
		name                string
		drawTrain, drawTest func() onlineSample
	}{
		{"digits", newDatasetStream(r, train), newDatasetStream(r, test)},
		{"a rare class last", drawRareClass, drawRareClass},
		{"text", drawMessage, drawMessage},
	} {
		shuffled, sorted := new(Online[int]), new(Online[int])
		var samples []onlineSample
		for range 8000 {
			samples = append(samples, c.drawTrain())
			samples[len(samples)-1].applyTo(shuffled)
		}
		slices.SortStableFunc(samples, func(a, b onlineSample) int { return a.class - b.class })
		for _, sample := range samples {
			sample.applyTo(sorted)
		}
		expectAtLeast(t, c.name, measureAccuracy(sorted, c.drawTest), measureAccuracy(shuffled, c.drawTest)-0.04)
	}
}

// An imported model has no history of rows, but the safeguards must work from its first row.
func TestOnlineImportedSafeguards(t *testing.T) {
	r := newRand(1)
	x, y := mat.NewDense(4000, 3, nil), make([]int, 4000)
	for i := range y {
		row := []float64{5 + r.NormFloat64(), r.NormFloat64(), float64(core.BoolToInt(r.IntN(5) == 0))}
		x.SetRow(i, row)
		y[i] = core.BoolToInt(row[0]+row[2]+r.NormFloat64() > 6)
	}
	var m Multiclass[int]
	must(m.Fit(x, y, nil))
	for name, learnRow := range map[string]func(o *Online[int], i int){
		"a batch of one class": func(o *Online[int], i int) {
			if y[i] == 1 {
				must(o.Learn(nil, x.RawRowView(i), 1, 1))
			}
		},
		"a stuck sensor": func(o *Online[int], i int) {
			if i > 20 || y[i] == 1 {
				must(o.Learn(nil, []float64{-9999, x.At(i, 1), x.At(i, 2)}, y[i], 1))
			}
		},
		"a stuck flag": func(o *Online[int], i int) {
			if i > 10 || y[i] == 0 { // one class at first, which delays the detection
				must(o.Learn(nil, []float64{x.At(i, 0), x.At(i, 1), -9999}, y[i], 1))
			}
		},
	} {
		o := must(m.Online())
		for i := range 400 {
			learnRow(o, i)
		}
		expectAtLeast(t, name, must(must(o.Multiclass(3)).Accuracy(x, y)), must(m.Accuracy(x, y))-0.02)
	}
}
