package perceptron

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"math"
	"os"
	"reflect"
	"strings"
	"testing"

	"gonum.org/v1/gonum/mat"
)

// The files in testdata are immutable: every release must load them.
var jsonFiles = map[string]any{
	"testdata/format1-perceptron.json": &Perceptron{
		Weights: []float64{0.13999999999999987, -1e-300}, Bias: -0.7999999999999999, Activation: Sign,
		Columns: []Column{{2.861, 1.4422}, {1.7e9, 0}},
	},
	"testdata/format1-multiclass.json": &Multiclass[string]{
		Classes: []string{"thé", "café"},
		Units:   []Perceptron{{Weights: []float64{1, -2.5}, Bias: 3}, {Weights: []float64{-1, 2.5}, Bias: -3}},
		Columns: []Column{{0.5, 2}, {-4, 0.25}},
	},
	"testdata/format1-network.json": XOR(),
}

func TestJSONFiles(t *testing.T) {
	for file, expected := range jsonFiles {
		data := must(os.ReadFile(file))
		actual := reflect.New(reflect.TypeOf(expected).Elem()).Interface()
		if err := json.Unmarshal(data, actual); err != nil || !reflect.DeepEqual(actual, expected) {
			t.Errorf("%s: actual %v, %v; expected %v", file, actual, err, expected)
		}
		var compact bytes.Buffer
		must(0, json.Compact(&compact, data))
		assertEqual(t, file, string(must(json.Marshal(expected))), compact.String())
	}
}

const unitJSON = `{"weights":[1],"bias":0,"activation":"step"}`

func TestJSONMarshal(t *testing.T) {
	unit := Perceptron{Weights: []float64{1}}
	for expected, model := range map[string]any{
		`U`:                           unit,
		`{"hidden":[],"output":U}`:    Network{Output: unit},
		`{"classes":[7],"units":[U]}`: Multiclass[uint8]{Classes: []uint8{7}, Units: []Perceptron{unit}},
	} {
		assertEqual(t, "text", string(must(json.Marshal(model))), strings.ReplaceAll(expected, "U", unitJSON))
	}
}

func TestJSONFieldNames(t *testing.T) {
	for _, text := range []string{
		`{"WEIGHTS":[1],"Bias":2,"activatioN":"sign","Columns":[{"Mean":3,"StdDev":4}]}`,
		`{"weights":[1],"bias":2,"activation":"sign","columns":[{"mean":3,"stddev":4,"std_dev":5}],"comment":null}`,
	} {
		var p Perceptron
		must(0, json.Unmarshal([]byte(text), &p))
		assertEqual(t, text, p, Perceptron{[]float64{1}, 2, Sign, []Column{{3, 4}}})
	}
}

func TestJSONUnmarshalErrors(t *testing.T) {
	const prefix = `{"weights":[1],"bias":0,"activation":"step",`
	for _, modelType := range []struct {
		newTarget func() any
		cases     map[string]string // JSON text to expected error substring; U stands for unitJSON
	}{
		{func() any { return OR() }, map[string]string{
			`null`: "null", `[]`: "array", `{"bias":0,"activation":"step"}`: "weights",
			`{"weights":[1],"activation":"step"}`: "bias", `{"weights":[1],"bias":null,"activation":"step"}`: "bias",
			`{"weights":[1],"bias":0}`: "activation", `{"weights":[1],"bias":0,"activation":"relu"}`: "relu",
			`{"weights":[1,null],"bias":0,"activation":"step"}`: "/weights/1", `{"weights":["1"],"bias":0,"activation":"step"}`: "/weights/0",
			`{"weights":[1e999],"bias":0,"activation":"step"}`: "1e999", `{"weights":[],"bias":0,"activation":"step"}`: "not fitted",
			prefix + `"Bias":1}`:       "duplicate",
			prefix + `"columns":null}`: "columns", prefix + `"columns":[null]}`: "/columns/0",
			prefix + `"columns":[{"mean":1}]}`: "stddev", prefix + `"columns":[{"mean":1,"stddev":-1}]}`: "StdDev",
			prefix + `"columns":[{"mean":1,"stddev":1},{"mean":1,"stddev":1}]}`: "2 Columns",
		}},
		{func() any { return &Multiclass[string]{Classes: []string{"kept"}} }, map[string]string{
			`U`: "classes", `{"classes":["a"]}`: "units", `{"classes":["a",null],"units":[U,U]}`: `"/1" (in /classes)`,
			`{"classes":["a","a"],"units":[U,U]}`: "repeated", `{"classes":["a"],"units":[U,U]}`: "2 units",
			`{"classes":[1],"units":[U]}`: "number", `{"classes":["a","b"],"units":[U,null]}`: "/units/1",
			`{"classes":[],"units":[]}`: "not fitted", "{\"classes\":[\"caf\xe9\"],\"units\":[U]}": "UTF-8",
			`{"classes":["a","b"],"units":[U,{"weights":[1,2],"bias":0,"activation":"step"}]}`: "unit 1",
		}},
		{func() any { return XOR() }, map[string]string{
			`{"output":U}`: "hidden", `{"hidden":[]}`: "output", `{"hidden":[null],"output":U}`: "/hidden/0",
			`{"hidden":[[]],"output":U}`: "no units", `{"hidden":[[U,U]],"output":U}`: "takes 1", `{"hidden":[],"output":{}}`: "/output",
		}},
	} {
		for text, substring := range modelType.cases {
			model := modelType.newTarget()
			assertError(t, json.Unmarshal([]byte(strings.ReplaceAll(text, "U", unitJSON)), model), nil, substring)
			assertEqual(t, text, model, modelType.newTarget())
		}
	}
}

func TestJSONMarshalErrors(t *testing.T) {
	nan := Perceptron{Weights: []float64{math.NaN()}}
	for _, c := range []struct {
		model       any
		expectedErr error
	}{
		{Perceptron{}, ErrNotFitted}, {Multiclass[int]{}, ErrNotFitted}, {Network{}, ErrNotFitted},
		{nan, ErrNonFinite}, {Network{Output: nan}, ErrNonFinite},
		{Perceptron{Weights: []float64{1}, Columns: []Column{{math.Inf(1), 1}}}, ErrNonFinite},
		{Multiclass[int]{Classes: []int{1}, Units: []Perceptron{nan}}, ErrNonFinite},
		{Multiclass[float64]{Classes: nan.Weights, Units: []Perceptron{*NOT()}}, ErrNonFinite},
		{Multiclass[string]{Classes: []string{"\xff"}, Units: []Perceptron{*NOT()}}, ErrLabel},
		{Multiclass[int]{Units: []Perceptron{*NOT()}}, mat.ErrShape},
		{Activation(5), nil},
	} {
		assertError(t, getError(json.Marshal(c.model)), c.expectedErr)
	}
}

// FuzzLoad checks that any JSON that unmarshals also round-trips unchanged.
func FuzzLoad(f *testing.F) {
	for file := range jsonFiles {
		f.Add(must(os.ReadFile(file)))
	}
	f.Add([]byte(`{"classes":[7],"units":[` + unitJSON + `]}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		checkLoad[Perceptron](t, data)
		checkLoad[Multiclass[string]](t, data)
		checkLoad[Multiclass[uint8]](t, data)
		checkLoad[Multiclass[float32]](t, data)
		checkLoad[Network](t, data)
	})
}

func checkLoad[M any](t *testing.T, data []byte) {
	t.Helper()
	var model, zero M
	if json.Unmarshal(data, &model) == nil {
		checkJSONRoundTrip(t, model)
	} else {
		assertEqual(t, "model after an error", model, zero)
	}
}

type (
	marshalOnlyLabel   int
	unmarshalOnlyLabel int
	upperCaseLabel     string
	roundTripLabel     int
	lowerCaseLabel     string
)

func (marshalOnlyLabel) MarshalText() ([]byte, error)  { return []byte("red"), nil }
func (*unmarshalOnlyLabel) UnmarshalText([]byte) error { return errors.New("unknown name") }
func (s upperCaseLabel) MarshalText() ([]byte, error)  { return bytes.ToUpper([]byte(s)), nil }
func (b roundTripLabel) MarshalText() ([]byte, error)  { return []byte{'a' + byte(b)}, nil }
func (b *roundTripLabel) UnmarshalText(s []byte) error { *b = roundTripLabel(s[0] - 'a'); return nil }
func (l *lowerCaseLabel) UnmarshalText(s []byte) error {
	*l = lowerCaseLabel(bytes.ToLower(s))
	return nil
}

func checkClassesJSON[L cmp.Ordered](t *testing.T, expected string, classes ...L) {
	t.Helper()
	m := Multiclass[L]{Classes: classes, Units: []Perceptron{*OR(), *AND()}}
	checkJSONRoundTrip(t, m)
	text, _, _ := strings.Cut(string(must(json.Marshal(m))), `,"units"`)
	assertEqual(t, "text", text, `{"classes":`+expected)
}

func TestJSONLabelMarshalers(t *testing.T) {
	checkClassesJSON[marshalOnlyLabel](t, `[1,2]`, 1, 2)
	checkClassesJSON[unmarshalOnlyLabel](t, `[1,2]`, 1, 2)
	checkClassesJSON[upperCaseLabel](t, `["a","b"]`, "a", "b")
	checkClassesJSON[roundTripLabel](t, `["b","c"]`, 1, 2)
	assertError(t, getError(json.Marshal(Multiclass[lowerCaseLabel]{Classes: []lowerCaseLabel{"A"}, Units: []Perceptron{*OR()}})), ErrLabel, "would not load")
}
