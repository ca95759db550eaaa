package perceptron

import (
	"cmp"
	jsonv1 "encoding/json"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"encoding/xml"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"unicode/utf8"
)

// These are the JSON objects of docs/format.md. After decoding, a nil field was missing.
type (
	perceptronJSON struct {
		Weights    []float64   `json:"weights"`
		Bias       *float64    `json:"bias"`
		Activation *Activation `json:"activation"`
		Columns    []Column    `json:"columns,omitempty"`
	}
	columnJSON struct {
		Mean   *float64 `json:"mean"`
		StdDev *float64 `json:"stddev"`
	}
	multiclassJSON struct {
		Classes jsontext.Value `json:"classes"`
		Units   []Perceptron   `json:"units"`
		Columns []Column       `json:"columns,omitempty"`
	}
	networkJSON struct {
		Hidden [][]Perceptron `json:"hidden"`
		Output *Perceptron    `json:"output"`
	}
)

// jsonOptions convert nested units and columns within one encoder or decoder, which therefore
// adds the JSON pointer to each of their errors.
var jsonOptions = json.JoinOptions(
	json.WithMarshalers(json.JoinMarshalers(json.MarshalToFunc(marshalUnit), json.MarshalToFunc(marshalColumn))),
	json.WithUnmarshalers(json.JoinUnmarshalers(
		json.UnmarshalFromFunc(rejectNull), json.UnmarshalFromFunc(unmarshalUnit), json.UnmarshalFromFunc(unmarshalColumn))),
	json.MatchCaseInsensitiveNames(true), jsonv1.MatchCaseSensitiveDelimiter(true),
	jsontext.EscapeForHTML(true), jsontext.EscapeForJS(true),
)

func unmarshalJSON(data []byte, target any) error {
	if err := json.Unmarshal(data, target, jsonOptions); err != nil {
		return fmt.Errorf("perceptron: cannot read the saved model: %w", err)
	}
	return nil
}

// rejectNull applies to every value, since the decoder would read null as zero.
func rejectNull(d *jsontext.Decoder, target any) error {
	if d.PeekKind() == jsontext.KindNull {
		return &json.SemanticError{JSONKind: jsontext.KindNull, GoType: reflect.TypeOf(target).Elem()}
	}
	return errors.ErrUnsupported // selects the next unmarshaler
}

func requireField(name string, isPresent bool) error {
	if !isPresent {
		return fmt.Errorf("perceptron: the saved model lacks the field %q", name)
	}
	return nil
}

// replaceModel sets *model to loaded, unless err is not nil.
func replaceModel[M any](model *M, loaded M, err error) error {
	if model == nil {
		return errNilModel
	}
	if err == nil {
		*model = loaded
	}
	return err
}

// MarshalJSON saves p, exactly, as
//
//	{"weights":[3,2],"bias":-4,"activation":"step"}
//
// with "columns":[{"mean":…,"stddev":…},…] if it has Columns. A model that is
// not fitted or not finite is an error.
func (p Perceptron) MarshalJSON() ([]byte, error) { return json.Marshal(&p, jsonOptions) }

// UnmarshalJSON loads what [Perceptron.MarshalJSON] saves. A missing field, a
// null, or sizes that disagree are errors that leave p unchanged.
func (p *Perceptron) UnmarshalJSON(data []byte) error {
	var loaded Perceptron
	err := unmarshalJSON(data, &loaded)
	return replaceModel(p, loaded, err)
}

func marshalUnit(e *jsontext.Encoder, p *Perceptron) error {
	if err := p.validate(); err != nil {
		return err
	}
	return json.MarshalEncode(e, perceptronJSON{p.Weights, &p.Bias, &p.Activation, p.Columns})
}

func unmarshalUnit(d *jsontext.Decoder, p *Perceptron) error {
	var saved perceptronJSON
	err := json.UnmarshalDecode(d, &saved)
	err = cmp.Or(err, requireField("weights", saved.Weights != nil), requireField("bias", saved.Bias != nil),
		requireField("activation", saved.Activation != nil))
	if err != nil {
		return err
	}
	*p = Perceptron{saved.Weights, *saved.Bias, *saved.Activation, nilIfEmpty(saved.Columns)}
	return p.validate()
}

func marshalColumn(e *jsontext.Encoder, c *Column) error {
	return json.MarshalEncode(e, columnJSON{&c.Mean, &c.StdDev})
}

func unmarshalColumn(d *jsontext.Decoder, c *Column) error {
	var saved columnJSON
	err := json.UnmarshalDecode(d, &saved)
	err = cmp.Or(err, requireField("mean", saved.Mean != nil), requireField("stddev", saved.StdDev != nil))
	if err == nil {
		*c = Column{*saved.Mean, *saved.StdDev}
	}
	return err
}

// MarshalJSON saves m, exactly, as {"classes":[…],"units":[…]}, with "columns"
// if it has Columns. A model that is not fitted or not finite, or a class that
// is not UTF-8, is an error.
func (m Multiclass[L]) MarshalJSON() ([]byte, error) {
	if err := m.validate(); err != nil {
		return nil, err
	}
	classes, err := marshalClasses(m.Classes)
	if err != nil {
		return nil, err
	}
	return json.Marshal(multiclassJSON{classes, m.Units, m.Columns}, jsonOptions)
}

// UnmarshalJSON loads what [Multiclass.MarshalJSON] saves. A missing field, a
// null, sizes that disagree or a repeated class are errors that leave m unchanged.
func (m *Multiclass[L]) UnmarshalJSON(data []byte) error {
	var saved multiclassJSON
	err := unmarshalJSON(data, &saved)
	err = cmp.Or(err, requireField("classes", saved.Classes != nil), requireField("units", saved.Units != nil))
	if err != nil {
		return err
	}
	classes, err := unmarshalClasses[L](saved.Classes)
	if err != nil {
		return err
	}
	loaded := Multiclass[L]{classes, saved.Units, nilIfEmpty(saved.Columns)}
	return replaceModel(m, loaded, loaded.validate())
}

// marshalClasses uses the label type's own encoding if that round-trips, and otherwise the
// encoding of its underlying type.
func marshalClasses[L cmp.Ordered](classes []L) (jsontext.Value, error) {
	custom, underlying := make([]any, len(classes)), make([]any, len(classes))
	for k := range classes {
		class := reflect.ValueOf(classes[k])
		if class.Kind() == reflect.String && !utf8.ValidString(class.String()) {
			return nil, fmt.Errorf("%w: class %q is not UTF-8, which JSON requires", ErrLabel, class.String())
		}
		custom[k] = &classes[k]
		underlying[k] = class.Convert(underlyingTypes[class.Kind()]).Interface()
	}
	for _, form := range [][]any{custom, underlying} {
		if saved, err := json.Marshal(form); err == nil {
			if loaded, err := unmarshalClasses[L](saved); err == nil && slices.Equal(loaded, classes) {
				return saved, nil
			}
		}
	}
	return nil, fmt.Errorf("%w: classes of type %v would not load unchanged; check its Unmarshal methods", ErrLabel, reflect.TypeFor[L]())
}

// underlyingTypes has the predeclared type for each kind of label.
var underlyingTypes = func() map[reflect.Kind]reflect.Type {
	types := map[reflect.Kind]reflect.Type{}
	for _, v := range []any{"", 0, int8(0), int16(0), int32(0), int64(0), uint(0), uint8(0), uint16(0), uint32(0), uint64(0), uintptr(0), float32(0), 0.0} {
		types[reflect.TypeOf(v).Kind()] = reflect.TypeOf(v)
	}
	return types
}()

// unmarshalClasses tries the two encodings of marshalClasses in turn, and returns the first one's error.
func unmarshalClasses[L cmp.Ordered](data jsontext.Value) (classes []L, firstErr error) {
	labelType := reflect.TypeFor[L]()
	for _, form := range []reflect.Type{labelType, underlyingTypes[labelType.Kind()]} {
		saved := reflect.New(reflect.SliceOf(reflect.PointerTo(form))) // a []uint8 would be base64
		if err := unmarshalJSON(data, saved.Interface()); err != nil {
			firstErr = cmp.Or(firstErr, fmt.Errorf("%w (in /classes)", err))
			continue
		}
		for _, class := range saved.Elem().Seq2() {
			classes = append(classes, class.Elem().Convert(labelType).Interface().(L))
		}
		return classes, nil
	}
	return nil, firstErr
}

// MarshalJSON saves n, exactly, as {"hidden":[[…]],"output":…}. A network whose
// layer sizes disagree, or that is not finite, is an error.
func (n Network) MarshalJSON() ([]byte, error) {
	if _, _, err := n.checkShape(); err != nil {
		return nil, err
	}
	return json.Marshal(networkJSON{n.Hidden, &n.Output}, jsonOptions)
}

// UnmarshalJSON loads what [Network.MarshalJSON] saves. A missing field, a
// null, or layer sizes that disagree are errors that leave n unchanged.
func (n *Network) UnmarshalJSON(data []byte) error {
	var saved networkJSON
	err := unmarshalJSON(data, &saved)
	err = cmp.Or(err, requireField("hidden", saved.Hidden != nil), requireField("output", saved.Output != nil))
	if err != nil {
		return err
	}
	loaded := Network{nilIfEmpty(saved.Hidden), *saved.Output}
	_, _, err = loaded.checkShape()
	return replaceModel(n, loaded, err)
}

func nilIfEmpty[E any](s []E) []E {
	if len(s) == 0 {
		return nil
	}
	return s
}

// binaryOnly gives Online and Kernel JSON and XML methods that fail, since the default encodings
// would be empty. Its value receivers also apply to a model that is passed by value.
type binaryOnly struct{}

var errBinaryOnly = errors.New("perceptron: an Online or a Kernel has no JSON or XML form; save it with WriteTo and load it with ReadFrom")

// MarshalJSON returns an error: save the model with WriteTo.
func (binaryOnly) MarshalJSON() ([]byte, error) { return nil, errBinaryOnly }

// UnmarshalJSON returns an error: load the model with ReadFrom.
func (binaryOnly) UnmarshalJSON([]byte) error { return errBinaryOnly }

// MarshalXML returns an error: save the model with WriteTo.
func (binaryOnly) MarshalXML(*xml.Encoder, xml.StartElement) error { return errBinaryOnly }

// UnmarshalXML returns an error: load the model with ReadFrom.
func (binaryOnly) UnmarshalXML(*xml.Decoder, xml.StartElement) error { return errBinaryOnly }
