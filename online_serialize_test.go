package perceptron

import (
	"bytes"
	"encoding/gob"
	"math"
	"os"
	"testing"
)

// newEventfulStream has a timestamp and missing values. Column 0 is stuck from row 3000 to 3200, and rows
// 3100 to 3300 have one class. Its values are the same on every processor.
func newEventfulStream() func() onlineSample {
	r, rowIndex := newRand(1), 0
	drawValue := func() float64 { return float64(r.IntN(2001)-1000) / 256 }
	return func() onlineSample {
		rowIndex++
		sample := onlineSample{values: []float64{drawValue(), drawValue(), drawValue(), float64(1_700_000_000 + rowIndex)}, weight: 1}
		if sample.values[0]+sample.values[1] > drawValue() || rowIndex > 3100 && rowIndex < 3300 {
			sample.class = 1
		}
		if rowIndex > 3000 && rowIndex < 3200 {
			sample.values[0] = -9999
		}
		if r.IntN(10) == 0 {
			sample.values[2] = math.NaN()
		}
		return sample
	}
}

func TestOnlineResumeSafeguards(t *testing.T) {
	for name, draw := range map[string]func() onlineSample{"outage and batch": newEventfulStream(), "sorted": newSortedStream()} {
		uninterrupted, resumed := new(Online[int]), new(Online[int])
		for i := range 4000 {
			if i%7 == 0 {
				must(resumed.ReadFrom(bytes.NewReader(serializeModel(resumed))))
			}
			sample := draw()
			sample.applyTo(resumed)
			sample.applyTo(uninterrupted)
			assertEqual(t, name, must(resumed.Probabilities(nil, sample.cols, sample.values)), must(uninterrupted.Probabilities(nil, sample.cols, sample.values)))
		}
		assertEqual(t, name+": identical serialized model", bytes.Equal(serializeModel(resumed), serializeModel(uninterrupted)), true)
	}
}

// newSortedStream has 1,200 rows of each class in turn, in every form of a row.
func newSortedStream() func() onlineSample {
	r, rowIndex := newRand(1), -1
	return func() onlineSample {
		rowIndex++
		class := rowIndex / 1200
		sample := onlineSample{values: []float64{float64(class + r.IntN(3)), float64(r.IntN(9))}, class: class, weight: float64(1 + r.IntN(2))}
		switch r.IntN(5) {
		case 0:
			sample.cols = []int{0, 1}
		case 1:
			sample.cols, sample.values = []int{2 + class, 9}[:r.IntN(3)], nil
		case 2:
			sample.values[1] = math.NaN()
		}
		return sample
	}
}

func TestOnlineReadSortedGolden(t *testing.T) {
	const file = "testdata/binary3-online-sorted.bin"
	data, o := must(os.ReadFile(file)), new(Online[int])
	must(o.ReadFrom(bytes.NewReader(data)))
	assertEqual(t, "saved again", serializeModel(o), data)
	must(o.Learn(nil, []float64{2, 5}, 1, 1)) // replays rows of class 0
	assertGolden(t, file, must(o.Scores(nil, nil, []float64{1, 2})))
}

// The file was saved during both the outage and the batch of newEventfulStream.
func TestOnlineReadVersion3Golden(t *testing.T) {
	const file = "testdata/binary3-online.bin"
	data, o := must(os.ReadFile(file)), new(Online[int])
	must(o.ReadFrom(bytes.NewReader(data)))
	assertEqual(t, "saved again", serializeModel(o), data)
	stuck, missing := []float64{-9999, 1, 2, 3}, []float64{math.NaN(), 1, 2, 2e9}
	assertEqual(t, "scores", must(o.Scores(nil, nil, stuck)), must(o.Scores(nil, nil, missing)))
	assertGolden(t, file, must(o.Scores(nil, nil, stuck)), must(o.Probabilities(nil, nil, stuck)))
}

func TestOnlineGobRoundTrip(t *testing.T) {
	type bundle struct {
		Name  string
		Model Online[int]
	}
	for _, rowCount := range []int{0, 3150} {
		saved, loaded := &bundle{Name: "sensors"}, new(bundle)
		saved.Model.MaxWeights = 1234
		learnRows(&saved.Model, rowCount, newEventfulStream())
		var buffer bytes.Buffer
		must(0, gob.NewEncoder(&buffer).Encode(saved))
		must(0, gob.NewDecoder(&buffer).Decode(loaded))
		assertEqual(t, "fields", []any{loaded.Name, loaded.Model.MaxWeights}, []any{"sensors", 1234})
		assertEqual(t, "model", serializeModel(&loaded.Model), serializeModel(&saved.Model))
	}
}

func TestOnlineUnmarshalBinaryGolden(t *testing.T) {
	data, o := must(os.ReadFile("testdata/binary3-online-limit.bin")), new(Online[int])
	assertError(t, o.UnmarshalBinary(data[:len(data)-1]), nil, "truncated")
	assertEqual(t, "MaxWeights after an error", o.MaxWeights, 0)
	must(0, o.UnmarshalBinary(data))
	assertEqual(t, "MaxWeights", o.MaxWeights, 1234)
	assertEqual(t, "model", serializeModel(o), must(os.ReadFile("testdata/binary3-online.bin")))
	assertEqual(t, "saved again", must(o.MarshalBinary()), data)
}
