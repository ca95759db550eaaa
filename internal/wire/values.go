package wire

import (
	"encoding/binary"
	"fmt"
	"math"
	"reflect"

	"perceptron/internal/core"
)

// An Encoder builds a body.
type Encoder struct {
	version uint32
	file    []byte // headerSize reserved bytes, then the body
}

// NewEncoder starts a body with the model's kind, for the given format version.
func NewEncoder(kind string, version uint32) *Encoder {
	e := &Encoder{version, bufferPool.Get(minBufferSize)[:headerSize]}
	e.Text(kind)
	return e
}

// Reserve ensures capacity for byteCount more bytes.
func (e *Encoder) Reserve(byteCount int) {
	if needed := len(e.file) + byteCount + checksumSize; needed > cap(e.file) {
		e.file = bufferPool.Grow(e.file, max(needed, 2*len(e.file)))
	}
}

// ensureCapacity is Reserve with an inlinable fast path. It returns e.file.
func (e *Encoder) ensureCapacity(byteCount int) []byte {
	if cap(e.file)-len(e.file) < byteCount+checksumSize {
		e.Reserve(byteCount)
	}
	return e.file
}

// Uint appends a varint.
func (e *Encoder) Uint(v uint64) {
	e.file = binary.AppendUvarint(e.ensureCapacity(binary.MaxVarintLen64), v)
}

// Int appends v, which must not be negative, as a varint.
func (e *Encoder) Int(v int) { e.Uint(uint64(v)) }

// Floats appends each value's eight bytes.
func (e *Encoder) Floats(values ...float64) {
	body := e.ensureCapacity(8 * len(values))
	for _, v := range values {
		body = byteOrder.AppendUint64(body, math.Float64bits(v))
	}
	e.file = body
}

// Float32 appends a float32's four bytes.
func (e *Encoder) Float32(v float32) {
	e.file = byteOrder.AppendUint32(e.ensureCapacity(4), math.Float32bits(v))
}

// Bytes appends n bytes and returns them. The caller must fill them before any other call on e.
func (e *Encoder) Bytes(n int) []byte {
	e.file = e.ensureCapacity(n)[:len(e.file)+n]
	return e.file[len(e.file)-n:]
}

// Bool appends 1 for true and 0 for false.
func (e *Encoder) Bool(v bool) { e.Int(core.BoolToInt(v)) }

// Text appends a length and the bytes.
func (e *Encoder) Text(s string) {
	e.Int(len(s))
	e.file = append(e.ensureCapacity(len(s)), s...)
}

// Value appends a string, an integer or a float.
func (e *Encoder) Value(v reflect.Value) {
	switch {
	case v.CanInt():
		e.file = binary.AppendVarint(e.ensureCapacity(binary.MaxVarintLen64), v.Int())
	case v.CanUint():
		e.Uint(v.Uint())
	case v.CanFloat():
		e.Floats(v.Float())
	default:
		e.Text(v.String())
	}
}

// Decoder returns a Decoder for the body encoded so far.
func (e *Encoder) Decoder() *Decoder { return &Decoder{Version: e.version, rest: e.file[headerSize:]} }

// A Decoder reads a body. Its error is sticky: after the first one, reads return zero
// values, so a caller may check Err once at the end.
type Decoder struct {
	// Version is the format version in the header.
	Version uint32

	rest []byte
	err  error
}

// Require records that the body is corrupt if ok is false and no earlier error is recorded.
func (d *Decoder) Require(ok bool, message string) {
	if !ok && d.err == nil {
		d.fail(newCorruptError(message))
	}
}

// Failf records that the body is corrupt, unless an earlier error is recorded. The message
// should name the field, its value and the expected value.
func (d *Decoder) Failf(format string, args ...any) {
	if d.err == nil {
		d.fail(newCorruptError(fmt.Sprintf(format, args...)))
	}
}

func (d *Decoder) fail(err error) { d.rest, d.err = nil, err }

// failIndex records that the delta-coded index next+gap is not less than limit.
func (d *Decoder) failIndex(field string, next, gap, limit uint64) {
	if gap > math.MaxInt64 {
		d.Failf("the varint of a delta-coded %s is truncated or exceeds 63 bits", field)
		return
	}
	d.Failf("%s %d is out of range [%d, %d)", field, next+gap, next, limit)
}

// failTruncated records that fewer than size bytes remain for a field.
func (d *Decoder) failTruncated(size, remaining int) {
	if d.err == nil {
		d.fail(truncatedFieldError{size, remaining})
	}
}

// A truncatedFieldError defers formatting, because a call to Failf would put
// Decoder.Bytes over the inlining budget.
type truncatedFieldError struct{ size, remaining int }

func (e truncatedFieldError) Error() string {
	return newCorruptError(fmt.Sprintf("a field is truncated: it has %d bytes, expected %d", e.remaining, e.size)).Error()
}

// Err returns the first error.
func (d *Decoder) Err() error { return d.err }

// End is like Err, but unread bytes are also an error.
func (d *Decoder) End() error {
	if len(d.rest) != 0 {
		d.Failf("the body has %d trailing bytes, expected 0", len(d.rest))
	}
	return d.err
}

// Uint reads a varint.
func (d *Decoder) Uint() uint64 {
	v, size := binary.Uvarint(d.rest)
	if size <= 0 {
		d.Require(size == 0, "a varint exceeds 64 bits")
		d.Require(false, "a varint is truncated")
		return 0
	}
	d.rest = d.rest[size:]
	return v
}

// Int reads a varint in [0, maxValue].
func (d *Decoder) Int(maxValue int) int {
	v := d.Uint()
	if maxValue < 0 || v > uint64(maxValue) {
		d.Failf("size or index %d is out of range [0, %d]", v, maxValue)
		return 0
	}
	return int(v)
}

// Count reads the length of a list whose items take at least minItemSize bytes each.
func (d *Decoder) Count(minItemSize int) int { return d.Int(len(d.rest) / minItemSize) }

// Remaining returns the number of unread bytes.
func (d *Decoder) Remaining() int { return len(d.rest) }

// Float reads a finite value.
func (d *Decoder) Float() float64 {
	if len(d.rest) < 8 {
		d.failTruncated(8, len(d.rest))
		return 0
	}
	v := math.Float64frombits(byteOrder.Uint64(d.rest))
	d.rest = d.rest[8:]
	if !core.IsFinite(v) {
		d.Failf("float64 value %v is not finite", v)
	}
	return v
}

// NonNegativeFloat reads a finite value that is not negative.
func (d *Decoder) NonNegativeFloat() float64 {
	v := d.Float()
	if v < 0 {
		d.Failf("value %v is negative, expected >= 0", v)
	}
	return v
}

// Bytes reads n bytes, which are valid until Read returns. After an error it returns nil.
func (d *Decoder) Bytes(n int) []byte {
	if n > len(d.rest) {
		d.failTruncated(n, len(d.rest))
	}
	if d.err != nil {
		return nil
	}
	data := d.rest[:n]
	d.rest = d.rest[n:]
	return data
}

// Float32 reads a finite float32.
func (d *Decoder) Float32() float32 {
	data := d.Bytes(4)
	if data == nil {
		return 0
	}
	v := math.Float32frombits(byteOrder.Uint32(data))
	if !core.IsFinite(float64(v)) {
		d.Failf("float32 value %v is not finite", v)
	}
	return v
}

// NonNegativeFloat32 reads a finite float32 that is not negative.
func (d *Decoder) NonNegativeFloat32() float32 {
	v := d.Float32()
	if v < 0 {
		d.Failf("value %v is negative, expected >= 0", v)
	}
	return v
}

// Bool reads what Encoder.Bool saves.
func (d *Decoder) Bool() bool { return d.Int(1) == 1 }

// Text reads a string.
func (d *Decoder) Text() string { return string(d.Bytes(d.Count(1))) }

// Value sets v to what Encoder.Value saved from a value of its kind.
func (d *Decoder) Value(v reflect.Value) {
	const overflowFormat = "label %v is not representable as %v on this platform"
	switch {
	case v.CanInt():
		zigzag := d.Uint()
		saved := int64(zigzag>>1) ^ -int64(zigzag&1)
		v.SetInt(saved)
		if v.Int() != saved {
			d.Failf(overflowFormat, saved, v.Kind())
		}
	case v.CanUint():
		saved := d.Uint()
		v.SetUint(saved)
		if v.Uint() != saved {
			d.Failf(overflowFormat, saved, v.Kind())
		}
	case v.CanFloat():
		saved := d.Float()
		v.SetFloat(saved)
		if v.Float() != saved {
			d.Failf(overflowFormat, saved, v.Kind())
		}
	default:
		v.SetString(d.Text())
	}
}

// A DeltaCoder encodes each of a series of ascending indices as its gap: the number of indices
// skipped since the previous one. The zero value starts at index 0.
type DeltaCoder struct{ next uint64 }

// Put appends an index.
func (c *DeltaCoder) Put(e *Encoder, index int) {
	e.Uint(uint64(index) - c.next)
	c.next = uint64(index) + 1
}

// PutWeight is Put followed by Encoder.Floats, fused because weights are most of a file.
func (c *DeltaCoder) PutWeight(e *Encoder, index int, weight float64) {
	file := binary.AppendUvarint(e.ensureCapacity(binary.MaxVarintLen64+8), uint64(index)-c.next)
	e.file = byteOrder.AppendUint64(file, math.Float64bits(weight))
	c.next = uint64(index) + 1
}

// GetWeight is Get followed by Decoder.Float, fused like PutWeight.
func (c *DeltaCoder) GetWeight(d *Decoder, maxValue int) (index int, weight float64) {
	gap, offset := readUvarint(d.rest, 0)
	if gap >= uint64(maxValue)+1-c.next {
		d.failIndex("index", c.next, gap, uint64(maxValue)+1)
		return 0, 0
	}
	if offset+8 > len(d.rest) {
		d.failTruncated(8, len(d.rest)-offset)
		return 0, 0
	}
	index, weight = int(c.next+gap), math.Float64frombits(byteOrder.Uint64(d.rest[offset:]))
	d.rest = d.rest[offset+8:]
	c.next += gap + 1
	if !core.IsFinite(weight) {
		d.Failf("weight %v at index %d is not finite", weight, index)
	}
	return index, weight
}

// Get reads an index in [0, maxValue].
func (c *DeltaCoder) Get(d *Decoder, maxValue int64) int {
	gap := d.Uint()
	if maxValue < 0 || gap >= uint64(maxValue)+1-c.next {
		d.failIndex("index", c.next, gap, uint64(max(maxValue, -1))+1)
	}
	index := c.next + gap
	if d.err == nil && index > math.MaxInt {
		d.fail(fmt.Errorf("perceptron: the saved model has column %d, which an int cannot hold on this 32-bit machine; "+
			"reduce the hashes to 31 bits, and train it again", index))
	}
	if d.err != nil {
		return 0
	}
	c.next = index + 1
	return int(index)
}
