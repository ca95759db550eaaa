package perceptron

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"math"
	"reflect"
	"slices"

	"perceptron/internal/classes"
	"perceptron/internal/online"
	"perceptron/internal/scale"
	"perceptron/internal/wire"
)

// This file is the body of the binary format; docs/format.md defines it.

// WriteTo saves p, exactly, in a compact binary format where a weight of 0 takes
// no space. A model that is not fitted or not finite is an error.
func (p *Perceptron) WriteTo(w io.Writer) (int64, error) {
	if err := p.validate(); err != nil {
		return 0, err
	}
	e := wire.NewEncoder("Perceptron", 1)
	if err := encodeUnits(e, p.asSlice(), nil); err != nil {
		return 0, err
	}
	return e.WriteTo(w)
}

// ReadFrom loads what [Perceptron.WriteTo] saves, and reads r to its end. A file
// that is truncated, corrupt, of another kind or of a later version is an error
// that says so, and leaves p unchanged.
func (p *Perceptron) ReadFrom(r io.Reader) (int64, error) {
	return wire.Read(r, func(d *wire.Decoder) error {
		if _, err := decodeKind(d, "Perceptron"); err != nil {
			return err
		}
		units, _, err := decodeUnits(d, 1)
		if err != nil {
			return err
		}
		return replaceModel(p, units[0], nil)
	})
}

// WriteTo is [Perceptron.WriteTo] for many classes.
func (m *Multiclass[L]) WriteTo(w io.Writer) (int64, error) {
	e, err := m.encode()
	if err != nil {
		return 0, err
	}
	return e.WriteTo(w)
}

func (m *Multiclass[L]) encode() (*wire.Encoder, error) {
	if err := m.validate(); err != nil {
		return nil, err
	}
	e := wire.NewEncoder("Multiclass", 1)
	encodeClasses(e, m.Classes)
	return e, encodeUnits(e, m.Units, m.Columns)
}

// ReadFrom is [Perceptron.ReadFrom] for many classes. The labels must have been
// saved from the same kind of type as L.
func (m *Multiclass[L]) ReadFrom(r io.Reader) (int64, error) {
	return wire.Read(r, func(d *wire.Decoder) (err error) {
		var loaded Multiclass[L]
		if _, err := decodeKind(d, "Multiclass"); err != nil {
			return err
		}
		loaded.Classes, err = decodeClasses[L](d)
		if err != nil {
			return err
		}
		loaded.Units, loaded.Columns, err = decodeUnits(d, len(loaded.Classes))
		return replaceModel(m, loaded, err)
	})
}

// WriteTo saves all of o, so that after [Online.ReadFrom] it resumes as if it had
// never stopped. Learn waits while the copy is made in memory, but not for w. To
// only serve a model, save its [Online.Multiclass], which is smaller.
func (o *Online[L]) WriteTo(w io.Writer) (int64, error) {
	if o == nil {
		return 0, errNilModel
	}
	o.lock.Writer.Lock()
	e := wire.NewEncoder("Online", 3)
	o.encode(e)
	o.lock.Writer.Unlock()
	return e.WriteTo(w)
}

func (o *Online[L]) encode(e *wire.Encoder) {
	encodeClasses(e, o.classes.List())
	if o.model != nil {
		o.model.Encode(e)
	}
}

// onlineWithLimitKind is the kind of what [Online.MarshalBinary] returns.
const onlineWithLimitKind = "Online with MaxWeights"

// MarshalBinary returns all that [Online.WriteTo] saves, and MaxWeights. With it, encoding/gob saves an
// Online beside your own fields; pass the encoder a pointer to the struct.
func (o *Online[L]) MarshalBinary() ([]byte, error) {
	if o == nil {
		return nil, errNilModel
	}
	o.lock.Writer.Lock()
	defer o.lock.Writer.Unlock()
	if err := o.checkMaxWeights(); err != nil {
		return nil, err
	}
	e := wire.NewEncoder(onlineWithLimitKind, 3)
	e.Uint(uint64(o.MaxWeights))
	o.encode(e)
	var buffer bytes.Buffer
	_, err := e.WriteTo(&buffer)
	return buffer.Bytes(), err
}

// UnmarshalBinary loads what [Online.MarshalBinary] returns. It is [Online.ReadFrom] on data.
func (o *Online[L]) UnmarshalBinary(data []byte) error {
	_, err := o.ReadFrom(bytes.NewReader(data))
	return err
}

// ReadFrom is [Multiclass.ReadFrom] for an Online. It also takes a saved
// Multiclass, as [Multiclass.Online] would, and never holds its zeros in memory.
// Calls that run concurrently see the old model or the new one, whose Classes may be in
// another order. MaxWeights changes only for the bytes of [Online.MarshalBinary],
// and a larger model opens whole.
func (o *Online[L]) ReadFrom(r io.Reader) (int64, error) {
	if o == nil {
		return 0, errNilModel
	}
	return wire.Read(r, o.decode)
}

func (o *Online[L]) decode(d *wire.Decoder) error {
	kind, err := decodeKind(d, "Online", "Multiclass", onlineWithLimitKind)
	if err != nil {
		return err
	}
	var savedLimit int
	if kind == onlineWithLimitKind {
		savedLimit = int(min(d.Uint(), math.MaxInt))
	}
	classList, err := decodeClasses[L](d)
	if err != nil {
		return err
	}
	var model *online.Model
	if kind == "Multiclass" {
		model = importUnits(d, len(classList))
	} else if len(classList) > 0 {
		model = online.Decode(d, len(classList))
	}
	if err := d.End(); err != nil {
		return err
	}
	index := classes.NewIndex(classList, math.MaxInt)
	o.lock.Writer.Lock()
	defer o.lock.Writer.Unlock()
	o.lock.Lock()
	defer o.lock.Unlock()
	o.model, o.classes = model, index
	if kind == onlineWithLimitKind {
		o.MaxWeights = savedLimit
	}
	return nil
}

func decodeKind(d *wire.Decoder, kinds ...string) (string, error) {
	kind := d.Text()
	if d.Err() == nil && !slices.Contains(kinds, kind) {
		return "", fmt.Errorf("perceptron: the saved model is of kind %.20q, not %q", kind, kinds[0])
	}
	return kind, d.Err()
}

func encodeClasses[L cmp.Ordered](e *wire.Encoder, classes []L) {
	e.Text(reflect.TypeFor[L]().Kind().String())
	e.Int(len(classes))
	for k := range classes {
		e.Value(reflect.ValueOf(&classes[k]).Elem())
	}
}

func decodeClasses[L cmp.Ordered](d *wire.Decoder) ([]L, error) {
	if saved, expected := d.Text(), reflect.TypeFor[L]().Kind().String(); d.Err() == nil && saved != expected {
		return nil, fmt.Errorf("%w: the saved model's labels are of type %.20q, not %q", ErrLabel, saved, expected)
	}
	classes := make([]L, d.Count(1))
	for k := range classes {
		d.Value(reflect.ValueOf(&classes[k]).Elem())
	}
	if err := d.Err(); err != nil {
		return nil, err
	}
	return classes, checkClasses(classes)
}

// encodeUnits saves units of equal length, and their shared columns.
func encodeUnits(e *wire.Encoder, units []Perceptron, columns []Column) error {
	d := len(units[0].Weights)
	e.Int(d)
	for k := range units {
		unit := &units[k]
		if err := cmp.Or(unit.Activation.check(), checkColumns(unit.Columns, d)); err != nil {
			return err
		}
		e.Int(int(unit.Activation))
		e.Floats(unit.Bias)
		scale.Encode(e, asScale(unit.Columns))
	}
	if err := checkWeights(asUnits(units)); err != nil {
		return err
	}
	scale.Encode(e, asScale(columns))
	e.Weights(asUnits(units))
	return nil
}

// unitsHeader is what encodeUnits saves before the weights, with the Columns in sparse form.
type unitsHeader struct {
	columnCount int
	activations []Activation
	biases      []float64
	unitColumns []scale.SparseColumns
	columns     scale.SparseColumns
}

func decodeUnitsHeader(d *wire.Decoder, count int) (s unitsHeader) {
	const minUnitBytes = 10
	s.columnCount = d.Int(maxWeights)
	switch {
	case count == 0 || s.columnCount == 0 || !isWithinSizeLimit(count, s.columnCount):
		d.Failf("the model has %d × %d weights; expected 1 to 2^28", count, s.columnCount)
	case count > d.Remaining()/minUnitBytes:
		d.Failf("the units are truncated: %d bytes remain for %d units", d.Remaining(), count)
	}
	if d.Err() != nil {
		return s
	}
	s.activations, s.biases, s.unitColumns = make([]Activation, count), make([]float64, count), make([]scale.SparseColumns, count)
	for k := range count {
		s.activations[k] = Activation(d.Int(int(Sign)))
		s.biases[k] = d.Float()
		s.unitColumns[k] = scale.Decode(d, s.columnCount)
	}
	s.columns = scale.Decode(d, s.columnCount)
	return s
}

func decodeUnits(d *wire.Decoder, count int) ([]Perceptron, []Column, error) {
	s := decodeUnitsHeader(d, count)
	if err := d.Err(); err != nil {
		return nil, nil, err
	}
	columns := d.WeightColumns()
	if int64(count)*int64(s.columnCount) > 64*int64(d.Remaining()) {
		// The model is far larger than the file, so the file is validated before the allocation.
		dryRun := *d
		dryRun.Weights(columns, count, s.columnCount, func([]wire.Entry) {})
		if err := dryRun.End(); err != nil {
			return nil, nil, err
		}
	}
	units := newZeroUnits(count, s.columnCount)
	d.Weights(columns, count, s.columnCount, func(entries []wire.Entry) {
		for _, entry := range entries {
			units[entry.Class].Weights[entry.Col] = entry.Weight
		}
	})
	if err := d.End(); err != nil {
		return nil, nil, err
	}
	for k := range units {
		units[k].Activation, units[k].Bias = s.activations[k], s.biases[k]
		units[k].Columns = fromScale(s.unitColumns[k].All(s.columnCount))
	}
	return units, fromScale(s.columns.All(s.columnCount)), nil
}

// importUnits is decodeUnits for an Online.
func importUnits(d *wire.Decoder, count int) *online.Model {
	s, columns := decodeUnitsHeader(d, count), d.WeightColumns()
	loader := online.Import(s.biases, s.columnCount, columns)
	d.Weights(columns, count, s.columnCount, func(entries []wire.Entry) { loader.ImportColumns(entries, &s.columns) })
	return loader.Model()
}
