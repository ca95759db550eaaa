package perceptron

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
	"pgregory.net/rapid"

	"perceptron/internal/asm"
	"perceptron/internal/core"
	"perceptron/internal/datasets"
)

// An onlineSample holds the arguments of one Learn call.
type onlineSample struct {
	cols   []int
	values []float64
	class  int
	weight float64
}

func (sample onlineSample) applyTo(o *Online[int]) int {
	return must(o.Learn(sample.cols, sample.values, sample.class, sample.weight))
}

// generateSamples returns n samples that are bit-identical on every CPU. They are sparse if
// denseColumnCount is 0, with a few frequent columns and many rare ones, some with very large
// indexes. New classes appear gradually.
func generateSamples(r *rand.Rand, n, classes, denseColumnCount int) (samples []onlineSample) {
	value := func(j int) float64 {
		return float64(r.IntN(1_000_003)-300_000) / 999_983 * []float64{1, 1000, 0.01}[j%3]
	}
	for i := range n {
		sample := onlineSample{class: r.IntN(1 + min(classes-1, i/2)), weight: float64(1+r.IntN(4)) / 3}
		for j := range denseColumnCount {
			sample.values = append(sample.values, float64(value(j))+float64(sample.class%(j+2)))
		}
		if denseColumnCount == 0 {
			for range r.IntN(12) {
				j := sample.class%5 + r.IntN(1+r.IntN(60))
				sample.cols, sample.values = append(sample.cols, j+j/50*(math.MaxInt32-100)), append(sample.values, value(j))
			}
		}
		samples = append(samples, sample)
	}
	return samples
}

func drawSamples(t *rapid.T) []onlineSample {
	return generateSamples(newRand(rapid.Int().Draw(t, "data")), rapid.IntRange(1, 150).Draw(t, "rows"),
		rapid.IntRange(2, 70).Draw(t, "classes"), rapid.SampledFrom([]int{0, 0, 1, 7}).Draw(t, "dense columns"))
}

func serializeModel(model io.WriterTo) []byte {
	var buffer bytes.Buffer
	must(model.WriteTo(&buffer))
	return buffer.Bytes()
}

func assertNearScores(t testingT, actual, expected []float64) {
	t.Helper()
	assertEqual(t, "classes", len(actual), len(expected))
	for k := range expected {
		assertNear(t, "score", actual[k], expected[k], 1e-9*(1+asm.MaxAbs(expected)))
	}
}

// withoutSortedPrefix truncates a stream that starts with so many rows sorted by class that it could cause
// a replay, which the reference does not implement.
func withoutSortedPrefix(samples []onlineSample) []onlineSample {
	const maxSortedRows = 8
	var runClasses []int
	for _, sample := range samples[:min(len(samples), maxSortedRows+1)] {
		runClasses = slices.Compact(append(runClasses, sample.class))
	}
	if len(runClasses) > len(slices.Compact(slices.Sorted(slices.Values(runClasses)))) {
		return samples // a class recurs
	}
	return samples[:min(len(samples), maxSortedRows)]
}

func TestOnlineReference(t *testing.T) {
	checkProperty(t, func(t *rapid.T) {
		var (
			o         Online[int]
			reference referenceOnline
		)
		samples := withoutSortedPrefix(drawSamples(t))
		for i, sample := range samples {
			assertEqual(t, fmt.Sprint("prediction ", i), sample.applyTo(&o), reference.learn(sample))
		}
		assertEqual(t, "classes", o.Classes(), reference.classes)
		for _, sample := range samples {
			scores := must(o.Scores(nil, sample.cols, sample.values))
			// The AdaGrad accumulator is a float32, so a 1-ulp float64 difference can change the seventh digit.
			expected := reference.computeScores(sample)
			assertEqual(t, fmt.Sprint(scores, expected), floats.EqualApprox(scores, expected, 1e-6*(1+asm.MaxAbs(scores))), true)
			assertEqual(t, "label", must(o.Predict(sample.cols, sample.values)), reference.classes[floats.MaxIdx(scores)])
		}
	})
}

// Saving and loading before every sample must not change any result.
func TestOnlineResume(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		uninterrupted, resumed := new(Online[int]), new(Online[int])
		samples := drawSamples(t)
		if rapid.Bool().Draw(t, "imported") {
			x, y := generatePortableDataset(80, max(len(samples[0].values)*core.BoolToInt(samples[0].cols == nil), 1), 30, 3, 0)
			var m Multiclass[int]
			must(m.Fit(x, y, nil))
			uninterrupted, resumed = must(m.Online()), must(m.Online())
		}
		uninterrupted.MaxWeights = rapid.SampledFrom([]int{0, 600}).Draw(t, "MaxWeights")
		resumed.MaxWeights = uninterrupted.MaxWeights
		for _, sample := range samples {
			must(resumed.ReadFrom(bytes.NewReader(serializeModel(resumed))))
			predicted, _ := uninterrupted.Predict(sample.cols, sample.values) // the zero label, before the first row
			assertEqual(t, "predictions", []int{sample.applyTo(resumed), sample.applyTo(uninterrupted)}, []int{predicted, predicted})
			assertEqual(t, "scores", must(resumed.Scores(nil, sample.cols, sample.values)), must(uninterrupted.Scores(nil, sample.cols, sample.values)))
		}
		assertEqual(t, "identical serialized model", bytes.Equal(serializeModel(resumed), serializeModel(uninterrupted)), true)
	})
}

func TestOnlineGolden(t *testing.T) {
	forEachPath(t, func(t *testing.T) {
		for _, columnCount := range []int{0, 9, 300} {
			var (
				o      Online[int]
				scores [][]float64
			)
			for _, sample := range generateSamples(newRand(columnCount), 400, 61, columnCount) {
				sample.applyTo(&o)
				scores = append(scores, must(o.Scores(nil, sample.cols, sample.values)))
			}
			assertGolden(t, fmt.Sprint("Online, width ", columnCount), scores, serializeModel(&o))
		}
	})
}

func TestOnlineAccuracy(t *testing.T) {
	for name, expected := range logisticAccuracy {
		var correctCount, rowCount float64
		for fold := range 3 {
			var o Online[string]
			train, test := datasets.Load(name).Fold(fold)
			for epoch := range 3 {
				for _, i := range newRand(epoch).Perm(len(train.Classes)) {
					must(o.Learn(nil, train.X.RawRowView(i), train.Classes[i], 1))
				}
			}
			for i, class := range test.Classes {
				correctCount += float64(core.BoolToInt(must(o.Predict(nil, test.X.RawRowView(i))) == class))
				rowCount++
			}
		}
		assertAtLeast(t, name, correctCount/rowCount, expected-0.02)
	}
}

// measurePrequentialAccuracy trains o on n samples from draw. It returns the accuracy on the
// last tenth, predicting each sample before learning it.
func measurePrequentialAccuracy(o *Online[int], n int, draw func() onlineSample) (accuracy float64) {
	for i := range n {
		sample := draw()
		if i >= n-n/10 {
			accuracy += float64(core.BoolToInt(must(o.Predict(sample.cols, sample.values)) == sample.class)) / float64(n/10)
		}
		sample.applyTo(o)
	}
	return accuracy
}

func TestOnlineColumnScales(t *testing.T) {
	r, tick := newRand(1), 0.0
	for name, drawExtraColumns := range map[string]func() []float64{
		"timestamp":     func() []float64 { tick++; return []float64{1.7e18 + 1e9*tick} },
		"huge and tiny": func() []float64 { return []float64{1e170 * r.NormFloat64(), 1e-170 * r.NormFloat64()} },
		"constant":      func() []float64 { return []float64{0, 0.1, -9e7} },
		"outliers":      func() []float64 { return []float64{r.NormFloat64() + 1e12*float64(core.BoolToInt(r.IntN(500) == 0))} },
		"growing scale": func() []float64 { tick++; return []float64{r.NormFloat64() * min(1e6, math.Pow(1.1, tick))} },
	} {
		for _, cols := range [][]int{nil, {0, 1, 2, 3, 4}} {
			tick = 0
			accuracy := measurePrequentialAccuracy(new(Online[int]), 5000, func() onlineSample {
				a, b := r.NormFloat64(), r.NormFloat64()
				sample := onlineSample{values: append([]float64{1e-5 * a, 1e5 * b}, drawExtraColumns()...), class: core.BoolToInt(a > b), weight: 1}
				if cols != nil {
					sample.cols = cols[:len(sample.values)]
				}
				return sample
			})
			assertAtLeast(t, fmt.Sprint(name, cols), accuracy, 0.96)
		}
	}
}

func TestOnlineImportFeedback(t *testing.T) {
	train, test := datasets.Load("digits").Fold(0)
	for _, s := range []Settings{{}, {Rate: 1e-6}, {Rate: 1e6}, {Keep: Average, MaxEpochs: 20}, {Standardize: true}} {
		var m Multiclass[string]
		must(m.Fit(train.X, train.Classes, &s))
		o, before := must(m.Online()), must(m.Accuracy(test.X, test.Classes))
		for i := range test.Classes {
			scores := must(o.Scores(nil, nil, test.X.RawRowView(i)))
			assertNearScores(t, scores, must(m.Scores(test.X.Slice(i, i+1, 0, 64))).RawRowView(0))
		}
		for i := range 10 {
			must(o.Learn(nil, train.X.RawRowView(i), train.Classes[i+1], 1)) // all mislabeled
		}
		for i := range 300 {
			must(o.Learn(nil, train.X.RawRowView(i), train.Classes[i], 1))
		}
		assertAtLeast(t, "after incorrect and then correct labels", must(must(o.Multiclass(64)).Accuracy(test.X, test.Classes)), before-0.01)

		relabel := func(class string) string { return fmt.Sprint((class[0] - '0' + 1) % 10) }
		for range 5 {
			for i, class := range train.Classes {
				must(o.Learn(nil, train.X.RawRowView(i), relabel(class), 1))
			}
		}
		var expected []string
		for _, class := range test.Classes {
			expected = append(expected, relabel(class))
		}
		assertAtLeast(t, "after relabeling", must(must(o.Multiclass(64)).Accuracy(test.X, expected)), 0.9)
	}
}

func TestOnlineMulticlassConversion(t *testing.T) {
	var o Online[int]
	x, samples := NewSparse(50), slices.DeleteFunc(generateSamples(newRand(1), 300, 20, 0), func(sample onlineSample) bool {
		return slices.ContainsFunc(sample.cols, func(j int) bool { return j >= 50 })
	})
	for _, sample := range samples {
		sample.applyTo(&o)
		must(0, x.AppendRow(sample.cols, sample.values))
	}
	m := must(o.Multiclass(50))
	converted, scores := must(m.Online()), must(m.Scores(x))
	for i, sample := range samples {
		assertNearScores(t, must(o.Scores(nil, sample.cols, sample.values)), scores.RawRowView(i))
		assertNearScores(t, must(converted.Scores(nil, nil, mat.Row(nil, i, x))), scores.RawRowView(i))
	}
	assertEqual(t, "classes", m.Classes, o.Classes())
	must(m.PartialFit(x, slices.Repeat([]int{1}, len(samples)), 1))

	must(o.Learn([]int{77}, nil, 1000, 1))
	assertError(t, getError(o.Multiclass(77)), mat.ErrShape, "column 77")
	assertError(t, getError(o.Multiclass(1<<27)), nil, "2^28")
	must(o.Multiclass(78))
}

func TestOnlineRowFormats(t *testing.T) {
	var implicitValues, explicitValues Online[string]
	for i := range 20 {
		label := []string{"a", "b"}[i%2]
		must(implicitValues.Learn([]int{i % 2, 9, i % 2, math.MaxInt}, nil, label, 1))
		must(explicitValues.Learn([]int{math.MaxInt, 9, i % 2, 5, 5}, []float64{1, 1, 2, 3, -3}, label, 1))
	}
	for _, o := range []*Online[string]{&implicitValues, &explicitValues} {
		assertNearScores(t, must(o.Scores(nil, []int{1, 123}, nil)), must(implicitValues.Scores(nil, nil, []float64{0, 1})))
		assertNearScores(t, must(o.Scores([]float64{7, 7, 7}, nil, nil)), must(implicitValues.Scores(nil, []int{123}, nil)))
	}

	var singleClass Online[string]
	assertError(t, getError(singleClass.Predict(nil, nil)), ErrNotFitted)
	assertError(t, getError(singleClass.Multiclass(1)), ErrNotFitted)
	assertEqual(t, "first prediction", must(singleClass.Learn(nil, nil, "only", 1)), "")
	assertEqual(t, "one class", []string{must(singleClass.Predict([]int{3}, nil)), must(singleClass.Learn(nil, nil, "new", 1))}, "[only only]")
}

// Samples learned while there is only one class must still update the weights.
func TestOnlineFirstClass(t *testing.T) {
	var o Online[string]
	must(o.Learn([]int{1, 2}, nil, "spam", 1))
	must(o.Learn([]int{3, 4}, nil, "ham", 1))
	assertEqual(t, "labels", []string{must(o.Predict([]int{1, 2}, nil)), must(o.Predict([]int{3, 4}, nil))}, "[spam ham]")
}

func TestOnlineErrors(t *testing.T) {
	o := Online[float64]{MaxWeights: 6}
	for i := range 9 {
		must(o.Learn(nil, []float64{float64(i % 2), float64(i) / 100}, float64(i%2), 1))
	}
	before, nan := serializeModel(&o), math.NaN()
	for _, c := range []struct {
		cols          []int
		values        []float64
		label, weight float64
		canPredict    bool
		expectedErr   error
		substring     string
	}{
		{[]int{0, -4}, nil, 7, 1, false, mat.ErrShape, "column -4"},
		{[]int{0, 1}, []float64{1}, 7, 1, false, mat.ErrShape, "2 columns but 1 values"},
		{[]int{}, []float64{1}, 7, 1, false, mat.ErrShape, "0 columns but 1 values"},
		{nil, []float64{1, 2, 3}, 7, 1, false, mat.ErrShape, "3 columns"},
		{[]int{5, 8}, []float64{nan, math.Inf(-1)}, 7, 1, false, ErrNonFinite, "column 8"},
		{nil, []float64{1e308, 1e308}, 7, 1, false, ErrNonFinite, "overflows"},
		{[]int{5, 5}, []float64{1e308, 1e308}, 7, 1, true, ErrNonFinite, "overflows"},
		{nil, nil, nan, 1, true, ErrLabel, "NaN"},
		{nil, nil, 7, 0, true, nil, "weight is 0"},
		{nil, nil, 7, nan, true, nil, "weight is NaN"},
		{[]int{5, 6, 7, 8}, nil, 7, 1, true, nil, "needs 8 weights, which exceeds the limit of 6"},
		{nil, []float64{}, 7, 1, false, mat.ErrShape, "no values"},
	} {
		assertError(t, getError(o.Learn(c.cols, c.values, c.label, c.weight)), c.expectedErr, c.substring)
		assertEqual(t, c.substring+": unchanged", bytes.Equal(serializeModel(&o), before), true)
		if !c.canPredict {
			assertError(t, getError(o.Predict(c.cols, c.values)), c.expectedErr, c.substring)
		}
	}
	must(o.Learn([]int{0, 1, 5}, []float64{9, 1, 1}, 0, 1))
	o.MaxWeights = -1
	assertError(t, getError(o.Learn(nil, nil, 0, 1)), nil, "MaxWeights is -1")

	var nilModel *Online[int]
	for _, err := range []error{getError(nilModel.Learn(nil, nil, 0, 1)), getError(nilModel.Predict(nil, nil)), getError(nilModel.WriteTo(io.Discard))} {
		assertError(t, err, ErrNotFitted, "nil")
	}
}

func TestOnlineJSONUnsupported(t *testing.T) {
	var holder struct{ Model Online[int] }
	assertError(t, getError(json.Marshal(&holder)), nil, "WriteTo")
	assertError(t, getError(json.Marshal(struct{ Model Online[int] }{})), nil, "WriteTo")
	assertError(t, json.Unmarshal([]byte(`{"Model":{}}`), &holder), nil, "ReadFrom")
}

func TestOnlineConcurrent(t *testing.T) {
	var (
		o, sequential Online[int]
		waitGroup     sync.WaitGroup
	)
	samples := generateSamples(newRand(1), 3000, 40, 0)
	o.MaxWeights, sequential.MaxWeights = 1000, 1000
	samples[0].applyTo(&o)
	for range 5000 { // enough reads to switch the lock to sharded mode
		must(o.Predict(nil, nil))
	}
	waitGroup.Go(func() {
		for _, sample := range samples[1:] {
			sample.applyTo(&o)
		}
	})
	for range 3 {
		waitGroup.Go(func() {
			for _, sample := range samples {
				if label := must(o.Predict(sample.cols, sample.values)); !slices.Contains(o.Classes(), label) {
					t.Error("Predict returned a label that is not in Classes")
				}
			}
		})
	}
	waitGroup.Go(func() {
		for range 20 {
			must(new(Online[int]).ReadFrom(bytes.NewReader(serializeModel(&o))))
		}
	})
	waitGroup.Wait()
	for _, sample := range samples {
		sample.applyTo(&sequential)
	}
	assertEqual(t, "model unaffected by concurrent readers", bytes.Equal(serializeModel(&o), serializeModel(&sequential)), true)

	for chunk := range slices.Chunk(samples, 1000) {
		waitGroup.Go(func() {
			must(o.ReadFrom(bytes.NewReader(serializeModel(&sequential))))
			for _, sample := range chunk {
				sample.applyTo(&o)
				must(o.Predict(sample.cols, sample.values))
			}
		})
	}
	waitGroup.Wait()
	assertEqual(t, "classes", o.Classes(), sequential.Classes())
}
