package perceptron

import (
	"bytes"
	"encoding/gob"
	"encoding/json"
	"encoding/xml"
	"math"
	"os"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"perceptron/internal/asm"
)

func loadKernel(data []byte) *Kernel[string] {
	k := new(Kernel[string])
	must(k.ReadFrom(bytes.NewReader(data)))
	return k
}

// checkLoadedKernel checks the invariants that hold for every file that ReadFrom accepts.
func checkLoadedKernel(t *testing.T, k *Kernel[string]) {
	t.Helper()
	x := generateMatrix(3, k.model.ColumnCount, newRand(1).NormFloat64)
	if k.model.IsCalibrated {
		x.SetRow(2, slices.Repeat([]float64{math.NaN()}, k.model.ColumnCount))
	}
	scores := must(k.Scores(x))
	assertEqual(t, "index of the first non-finite score", asm.FirstNonFinite(scores.RawMatrix().Data), -1)
	assertEqual(t, "identical scores after WriteTo and ReadFrom", mat.Equal(must(loadKernel(serializeModel(k)).Scores(x)), scores), true)
	for i := range 3 {
		assertEqual(t, "PredictRow", must(k.PredictRow(x.RawRowView(i))), k.classes[floats.MaxIdx(scores.RawRowView(i))])
	}
	probabilities, err := k.Probabilities(x)
	if !k.model.IsCalibrated {
		assertError(t, err, nil, "refit")
		return
	}
	assertEqual(t, "error of Probabilities", err, nil)
	for i := range 3 {
		assertNear(t, "sum of probabilities", floats.Sum(probabilities.RawRowView(i)), 1, 1e-9)
	}
}

// The expected scores are those of the release that wrote the file.
func TestKernelReadVersion2(t *testing.T) {
	x := newMatrix([]float64{0, 0, 1}, []float64{1, 5, 0.5}, []float64{0.4, 5, -1.25}, []float64{-9, 9, 1e300})
	expected := []float64{
		0.1016612034291029, -0.3100357726216316, 0.20837455336004496,
		-0.6570534780621529, 1.276254341006279, -0.6192008554935455,
		0.6952444612979889, -0.35457104817032814, -0.34067343920469284,
		-0.3807568149641156, -0.8133622840978205, 1.1941191584337503,
	}
	original := loadKernel(must(os.ReadFile("testdata/binary2-kernel.bin")))
	forEachPath(t, func(t *testing.T) {
		for name, k := range map[string]*Kernel[string]{"original": original, "saved again": loadKernel(serializeModel(original))} {
			assertEqual(t, name, must(k.Scores(x)).RawMatrix().Data, expected)
			assertError(t, getError(k.Probabilities(x)), nil, "version 2", "refit")
			assertError(t, getError(k.PredictRow([]float64{0, 5, math.NaN()})), ErrNonFinite, "column 2")
		}
	})
}

// The file is a fit of generateMissingDataset(4700). It has several leaves, a rare class, a binary
// column, and an indicator of the missing values in column 1.
func TestKernelReadVersion3(t *testing.T) {
	const file = "testdata/binary3-kernel.bin"
	data, nan := must(os.ReadFile(file)), math.NaN()
	k := loadKernel(data)
	assertEqual(t, "classes", k.Classes(), "[a b rare]")
	assertEqual(t, "identical file when saved again", bytes.Equal(serializeModel(k), data), true)
	queries := newMatrix([]float64{0.5, -1, 0, 0.25}, []float64{-0.5, nan, 1, 0}, []float64{0, 1, 1, 10}, []float64{nan, nan, nan, nan})
	expected := []float64{
		3.6776808290210625, -2.2569188000059297, -5.097808162135483,
		-1.8537183465485594, 2.1957329670632713, -6.594823760707293,
		-0.8938433304429054, 0.2947886139154434, 0.5990552185103297,
		-1.5039965985448764, 2.1323233555540595, -6.4312471915101685,
	}
	x, _ := generateMissingDataset(300)
	forEachPath(t, func(t *testing.T) {
		assertEqual(t, "scores", must(k.Scores(queries)).RawMatrix().Data, expected)
		assertGolden(t, file, must(k.Scores(x)).RawMatrix().Data, must(k.Probabilities(x)).RawMatrix().Data)
	})
}

func TestKernelGobRoundTrip(t *testing.T) {
	type holder struct {
		Name             string
		Value            Kernel[string]
		Pointer, Missing *Kernel[string]
		Threshold        float64
	}
	var (
		buffer bytes.Buffer
		actual holder
	)
	k := loadKernel(must(os.ReadFile("testdata/binary3-kernel.bin")))
	must(0, gob.NewEncoder(&buffer).Encode(&holder{Name: "fraud", Value: *k, Pointer: newSmallKernel(), Threshold: 0.25}))
	must(0, gob.NewDecoder(&buffer).Decode(&actual))
	assertEqual(t, "other fields", []any{actual.Name, actual.Missing == nil, actual.Threshold}, []any{"fraud", true, 0.25})
	assertEqual(t, "identical Value", bytes.Equal(serializeModel(&actual.Value), serializeModel(k)), true)
	assertEqual(t, "identical Pointer", bytes.Equal(serializeModel(actual.Pointer), serializeModel(newSmallKernel())), true)

	assertError(t, getError(new(Kernel[int]).MarshalBinary()), ErrNotFitted)
	assertError(t, k.UnmarshalBinary(serializeModel(k)[:100]), nil, "truncated")
}

func checkTextEncodersFail[M any](t *testing.T, model *M) {
	t.Helper()
	type (
		valueHolder   struct{ Model M }
		pointerHolder struct{ Model *M }
	)
	for _, encoder := range []struct {
		name, document string
		marshal        func(any) ([]byte, error)
		unmarshal      func([]byte, any) error
	}{
		{"JSON", `{"Model":{}}`, json.Marshal, json.Unmarshal},
		{"XML", "<holder><Model></Model></holder>", xml.Marshal, xml.Unmarshal},
	} {
		t.Run(encoder.name, func(t *testing.T) {
			for _, source := range []any{model, *model, valueHolder{*model}, &valueHolder{*model}, pointerHolder{model}} {
				assertError(t, getError(encoder.marshal(source)), nil, "WriteTo")
			}
			for _, target := range []any{model, new(valueHolder), new(pointerHolder)} {
				assertError(t, encoder.unmarshal([]byte(encoder.document), target), nil, "ReadFrom")
			}
		})
	}
}

func TestTextEncodersUnsupportedModels(t *testing.T) {
	t.Run("Kernel", func(t *testing.T) { checkTextEncodersFail(t, newSmallKernel()) })
	t.Run("Online", func(t *testing.T) { checkTextEncodersFail(t, newSmallOnline()) })
}
