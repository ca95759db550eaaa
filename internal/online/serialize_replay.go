package online

import (
	"math"

	"perceptron/internal/wire"
)

func (b *replayBuffer) encode(e *wire.Encoder) {
	e.Bool(b != nil)
	if b == nil {
		return
	}
	b.lastRow.encode(e)
	for _, sample := range b.samples {
		e.Uint(sample.rowCount)
		e.Uint(sample.stride)
		e.Int(len(sample.rows))
		for _, row := range sample.rows {
			row.encode(e)
		}
	}
}

func (row storedRow) encode(e *wire.Encoder) {
	e.Floats(row.weight)
	e.Int(len(row.Cols))
	for _, col := range row.Cols {
		e.Int(col)
	}
	e.Int(len(row.Values))
	for _, value := range row.Values {
		encodeValue(e, value)
	}
}

func (m *Model) decodeReplayBuffer(d *wire.Decoder) *replayBuffer {
	if !d.Bool() {
		return nil
	}
	const maxRowCount = 1 << 44 // so that no sum overflows
	b := &replayBuffer{lastRow: m.decodeStoredRow(d), samples: make([]classSample, len(m.Biases))}
	for class := range b.samples {
		s := &b.samples[class]
		s.rowCount, s.stride = d.Uint(), d.Uint()
		storedCount := d.Int(min(maxSampleRows, d.Remaining()))
		if storedCount == 0 || min(s.rowCount, s.stride) == 0 || max(s.rowCount, s.stride) > maxRowCount {
			d.Failf("class %d has %d replay rows of %d, with stride %d; expected each to be 1 to 2^44", class, storedCount, s.rowCount, s.stride)
			return nil
		}
		b.rowCount += s.rowCount
		for range storedCount {
			b.storeRow(s, m.decodeStoredRow(d))
		}
	}
	return b
}

func (m *Model) decodeStoredRow(d *wire.Decoder) (row storedRow) {
	row.weight = d.Float()
	for range d.Int(d.Remaining()) {
		row.Cols = append(row.Cols, d.Int(math.MaxInt))
	}
	for range d.Int(d.Remaining()) {
		row.Values = append(row.Values, decodeValue(d))
	}
	row.MayHaveNaN = row.Values != nil
	expectedCount := len(row.Cols)
	if row.IsDense() {
		expectedCount = m.DenseColumnCount
	}
	if row.weight <= 0 || row.Values != nil && len(row.Values) != expectedCount {
		d.Failf("a replay row has %d values and the sample weight %v; expected %d values and a weight above 0", len(row.Values), row.weight, expectedCount)
	}
	return row
}
