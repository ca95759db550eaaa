package perceptron

import (
	"bytes"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"gonum.org/v1/gonum/mat"

	"perceptron/internal/asm"
	"perceptron/internal/core"
	"perceptron/internal/scale"
)

// A sensorStream generates four standard normal columns, with the class
// x₀ + 0.5·x₁ + 0.2·noise > 0. A model trained on uncorrupted rows has accuracy 0.94.
type sensorStream struct {
	*rand.Rand
	isLabelFlipped bool
	rowCount       int
	// corrupt, if not nil, modifies the sample at index i.
	corrupt func(i int, sample *onlineSample)
}

func (s *sensorStream) draw() onlineSample {
	sample := onlineSample{values: []float64{s.NormFloat64(), s.NormFloat64(), s.NormFloat64(), s.NormFloat64()}, weight: 1}
	sample.class = core.BoolToInt(sample.values[0]+0.5*sample.values[1]+0.2*s.NormFloat64() > 0 != s.isLabelFlipped)
	if s.corrupt != nil {
		s.corrupt(s.rowCount, &sample)
	}
	s.rowCount++
	return sample
}

func learnRows(o *Online[int], n int, draw func() onlineSample) {
	for range n {
		draw().applyTo(o)
	}
}

// measureAccuracy returns the accuracy of Predict on 2000 new samples from draw.
func measureAccuracy(o *Online[int], draw func() onlineSample) (accuracy float64) {
	const n = 2000
	for range n {
		sample := draw()
		accuracy += float64(core.BoolToInt(must(o.Predict(sample.cols, sample.values)) == sample.class)) / n
	}
	return accuracy
}

func TestOnlineOutlierRecovery(t *testing.T) {
	for _, cols := range [][]int{nil, {0, 1, 2, 3}} {
		for _, outlierIndex := range []int{0, 1, 5, 3000} {
			for name, corrupt := range map[string]func(sample *onlineSample){
				"999999":       func(sample *onlineSample) { sample.values[0] = 999999 },
				"1e30":         func(sample *onlineSample) { sample.values[0] = 1e30 },
				"all -1e30":    func(sample *onlineSample) { sample.values = slices.Repeat([]float64{-1e30}, 4) },
				"all 1e-30":    func(sample *onlineSample) { sample.values = slices.Repeat([]float64{1e-30}, 4) },
				"weight 1e6":   func(sample *onlineSample) { sample.weight, sample.class = 1e6, 1-sample.class },
				"weight 1e200": func(sample *onlineSample) { sample.weight, sample.class = 1e200, 1-sample.class },
			} {
				o, s := new(Online[int]), sensorStream{Rand: newRand(outlierIndex)}
				s.corrupt = func(i int, sample *onlineSample) {
					sample.cols = cols
					if i == outlierIndex {
						corrupt(sample)
					}
				}
				description := fmt.Sprint(name, " in row ", outlierIndex, cols)
				learnRows(o, 8000, s.draw)
				assertAtLeast(t, description, measureAccuracy(o, s.draw), 0.91)
				s.isLabelFlipped = true
				learnRows(o, 8000, s.draw)
				assertAtLeast(t, description+", after flipping the labels", measureAccuracy(o, s.draw), 0.91)
			}
		}
	}
}

func TestOnlineColumnDrift(t *testing.T) {
	const trainRows = 30_000
	for name, corrupt := range map[string]func(i int, sample *onlineSample){
		"abrupt mean shift":  func(i int, sample *onlineSample) { sample.values[0] += 20 + 50*float64(min(i/10_000, 1)) },
		"gradual mean shift": func(i int, sample *onlineSample) { sample.values[0] += 20 + float64(min(i, 10_000))/200 },
		"scale increase":     func(i int, sample *onlineSample) { sample.values[0] *= 1 + 1000*float64(min(i/10_000, 1)) },
		"occasional zero reading": func(i int, sample *onlineSample) {
			sample.values[0] = (sample.values[0] + 1013) * float64(core.BoolToInt(i%10_000 != 0))
		},
		"rare flag becomes constant 1": func(i int, sample *onlineSample) {
			sample.values[2] = float64(core.BoolToInt(i%5000 == 9 || i >= trainRows))
		},
		"inactive flag becomes constant 1": func(i int, sample *onlineSample) {
			sample.values[2] = float64(core.BoolToInt(i < 999 && i%2 == 0 || i >= trainRows))
		},
		"frequent flag becomes constant 0": func(i int, sample *onlineSample) {
			sample.values[2] = float64(core.BoolToInt(i%200 != 9 && i < trainRows))
		},
		"timestamp three days later": func(i int, sample *onlineSample) {
			sample.values[2] = 1.7e9 + 60*float64(i) + 3*86400*float64(i/trainRows)
		},
	} {
		o, s := new(Online[int]), sensorStream{Rand: newRand(1), corrupt: corrupt}
		learnRows(o, trainRows, s.draw)
		assertAtLeast(t, name, measureAccuracy(o, s.draw), 0.91)
	}
}

func TestOnlineImportAdaptation(t *testing.T) {
	const fitRows = 3000
	insertOutlier := func(i int, sample *onlineSample) {
		if i == fitRows {
			sample.values[0], sample.class = 99999, 0
		}
	}
	for name, c := range map[string]struct {
		settings *Settings
		corrupt  func(i int, sample *onlineSample)
	}{
		"outlier":                   {nil, insertOutlier},
		"outlier, unscaled columns": {&Settings{Keep: Average, MaxEpochs: 10, Rate: 1e-5}, insertOutlier},
		"timestamp a year later": {nil, func(i int, sample *onlineSample) {
			sample.values[2] = 1.7e9 + 60*float64(i) + 3e7*float64(min(i/fitRows, 1))
		}},
	} {
		s, x, y := sensorStream{Rand: newRand(1), corrupt: c.corrupt}, mat.NewDense(fitRows, 4, nil), make([]int, fitRows)
		for i := range y {
			sample := s.draw()
			x.SetRow(i, sample.values)
			y[i] = sample.class
		}
		var m Multiclass[int]
		must(m.Fit(x, y, c.settings))
		o := must(m.Online())
		learnRows(o, 200, s.draw)
		assertAtLeast(t, name, measureAccuracy(o, s.draw), 0.9)
		s.isLabelFlipped = true
		learnRows(o, 10_000, s.draw)
		assertAtLeast(t, name+", after flipping the labels", measureAccuracy(o, s.draw), 0.91)
	}
}

func TestOnlineRareClass(t *testing.T) {
	r, o := newRand(1), new(Online[int])
	draw := func(class int) onlineSample {
		sample := onlineSample{class: class, weight: 1 + 1999*float64(class)}
		for range 10 {
			sample.values = append(sample.values, r.NormFloat64()+0.8*float64(class))
		}
		return sample
	}
	learnRows(o, 100_000, func() onlineSample { return draw(core.BoolToInt(r.IntN(2000) == 0)) })
	assertAtLeast(t, "balanced accuracy", measureAccuracy(o, func() onlineSample { return draw(r.IntN(2)) }), 0.85)
}

func TestOnlineWeightScaleInvariance(t *testing.T) {
	for _, factor := range []float64{1e-200, 3, 1e200} {
		var unscaled, scaled Online[int]
		for _, sample := range generateSamples(newRand(1), 300, 5, 4) {
			expected := sample.applyTo(&unscaled)
			sample.weight *= factor
			assertEqual(t, "prediction", sample.applyTo(&scaled), expected)
		}
	}
}

// newMessageGenerator generates texts of 12 words, of which 40% are specific to the topic.
func newMessageGenerator(r *rand.Rand, drawTopic func() int) func() onlineSample {
	zipf := rand.NewZipf(r, 1.1, 5, 5000)
	return func() onlineSample {
		sample := onlineSample{class: drawTopic(), weight: 1}
		for range 12 {
			word := int(zipf.Uint64())
			if r.IntN(5) < 2 {
				word = 10_000*(sample.class+1) + word%100
			}
			sample.cols = append(sample.cols, word)
		}
		return sample
	}
}

func TestOnlineLabelDrift(t *testing.T) {
	streamLengths := []int{20_000, 1_000_000}
	if testing.Short() {
		streamLengths = streamLengths[:1]
	}
	for _, streamLength := range streamLengths {
		r, o, topics := newRand(1), new(Online[int]), []int{0, 1, 2, 3, 4, 5, 6, 7, 8, 9}
		labels := []int{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10}
		drawMessage := newMessageGenerator(r, func() int { return topics[r.IntN(len(topics))] })
		drawClean := func() onlineSample {
			sample := drawMessage()
			sample.class = labels[sample.class]
			return sample
		}
		drawNoisy := func() onlineSample {
			sample := drawClean()
			if r.IntN(20) == 0 {
				sample.class = topics[r.IntN(len(topics))]
			}
			return sample
		}
		learnRows(o, streamLength, drawNoisy)
		labels[0], labels[1], topics[9] = 1, 0, 10 // swap classes 0 and 1, and replace 9 with 10
		learnRows(o, 20_000, drawNoisy)
		removedRate := measureAccuracy(o, func() onlineSample { return onlineSample{cols: drawMessage().cols, class: 9} })
		assertAtLeast(t, "fraction not predicted as the removed class", 1-removedRate, 0.99)
		for name, selectedTopics := range map[string][]int{"swapped": {0, 1}, "new": {10}} {
			topics = selectedTopics
			assertAtLeast(t, fmt.Sprint(name, " after row ", streamLength), measureAccuracy(o, drawClean), 0.9)
		}
	}
}

// Correcting a misclassified row takes at most 2 Learn calls at the median, and 8 at the 90th percentile.
func TestOnlineCorrection(t *testing.T) {
	r := newRand(1)
	draw := newMessageGenerator(r, func() int { return r.IntN(40) })
	learned, x, y := new(Online[int]), NewSparse(1<<19), []int{}
	for range 3000 {
		sample := draw()
		must(0, x.AppendRow(sample.cols, nil))
		y = append(y, sample.class)
		sample.applyTo(learned)
	}
	var m Multiclass[int]
	must(m.Fit(x, y, &Settings{Rate: 1e-4}))
	for name, o := range map[string]*Online[int]{"learned": learned, "fitted": must(m.Online())} {
		before := measureAccuracy(o, newMessageGenerator(newRand(2), func() int { return 7 }))
		var updateCounts []int
		for len(updateCounts) < 50 {
			sample, count := draw(), 0
			for ; must(o.Predict(sample.cols, nil)) != sample.class && count < 100; count++ {
				sample.applyTo(o)
			}
			if count > 0 {
				updateCounts = append(updateCounts, count)
			}
		}
		slices.Sort(updateCounts)
		assertEqual(t, fmt.Sprint(name, updateCounts), updateCounts[25] <= 2 && updateCounts[45] <= 8, true)
		assertAtLeast(t, name+", other rows", measureAccuracy(o, newMessageGenerator(newRand(2), func() int { return 7 })), before-0.01)
	}
}

func countWeights(o *Online[int]) (count int) {
	o.model.ForEachColumn(func(_ int, entries []asm.Entry, _ scale.Column) { count += len(entries) })
	return count
}

func TestOnlineEviction(t *testing.T) {
	const limit = 20_000
	r, id, shift := newRand(1), 1<<20, 0
	drawMessage := newMessageGenerator(r, func() int { return r.IntN(10) })
	draw := func() onlineSample {
		sample := drawMessage()
		for k := range sample.cols {
			sample.cols[k] += shift
		}
		id += 3
		sample.cols = append(sample.cols, id, id+1, id+2)
		return sample
	}
	bounded, unbounded := &Online[int]{MaxWeights: limit}, new(Online[int])
	for range 30 {
		for range 1000 {
			sample := draw()
			sample.applyTo(bounded)
			sample.applyTo(unbounded)
		}
		assertAtLeast(t, "MaxWeights against the weight count", limit, float64(countWeights(bounded)))
	}
	assertAtLeast(t, "weights with no limit", float64(countWeights(unbounded)), 2*limit)
	assertAtLeast(t, "accuracy", measureAccuracy(bounded, draw), measureAccuracy(unbounded, draw)-0.01)
	shift = 5001
	learnRows(bounded, 10_000, draw)
	assertAtLeast(t, "accuracy on a new vocabulary", measureAccuracy(bounded, draw), 0.97)

	must(bounded.ReadFrom(bytes.NewReader(serializeModel(unbounded))))
	assertEqual(t, "ReadFrom evicts nothing", []int{countWeights(bounded), bounded.MaxWeights}, []int{countWeights(unbounded), limit})
	learnRows(bounded, 10, draw)
	assertAtLeast(t, "MaxWeights against the weight count after Learn", limit, float64(countWeights(bounded)))
}

func TestOnlineEvictionDenseColumns(t *testing.T) {
	o, s := &Online[int]{MaxWeights: 40}, sensorStream{Rand: newRand(1)}
	learnRows(o, 2000, s.draw)
	for id := range 1000 {
		must(o.Learn([]int{100 + id, math.MaxInt - id}, nil, id%2, 1))
	}
	learnRows(o, 200, s.draw)
	assertAtLeast(t, "accuracy", measureAccuracy(o, s.draw), 0.91)
	assertAtLeast(t, "MaxWeights against the weight count", 40, float64(countWeights(o)))
}
