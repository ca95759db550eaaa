package online

import (
	"math"

	"perceptron/internal/wire"
)

// This file serializes what version 3 of the format adds: the calibration, and the state of the dense rows.

func (m *Model) encodeStreamState(e *wire.Encoder) {
	e.Floats(m.inverseTemperature)
	e.Int(m.scoredRowCount)
	m.replayBuffer.encode(e)
	t := &m.runs
	e.Bool(len(t.lastRow) > 0)
	if len(t.lastRow) == 0 {
		return
	}
	for _, count := range [...]int{m.denseUpdateCount, m.skippedCount, t.runClass, t.runLength} {
		e.Int(count)
	}
	for class := range m.Biases {
		count := 0.0
		if class < len(t.classCounts) {
			count = t.classCounts[class]
		}
		e.Uint(uint64(count))
	}
	for col, run := range t.valueRuns {
		encodeValue(e, t.lastRow[col])
		e.Int(int(run.repeatCount))
		e.Int(int(run.longestRepeated))
		e.Bool(run.isStuck)
		e.Floats(m.trends[col].lastValue)
		e.Float32(m.trends[col].meanZScore)
		e.Int(int(m.trends[col].monotonicCount) + minMonotonicCount)
	}
}

// encodeValue writes a value that may be missing.
func encodeValue(e *wire.Encoder, value float64) {
	e.Bool(math.IsNaN(value))
	if !math.IsNaN(value) {
		e.Floats(value)
	}
}

func decodeValue(d *wire.Decoder) float64 {
	if d.Bool() {
		return math.NaN()
	}
	return d.Float()
}

func (m *Model) decodeStreamState(d *wire.Decoder) {
	m.inverseTemperature = d.Float()
	if m.inverseTemperature < minInverseTemperature || m.inverseTemperature > maxInverseTemperature {
		d.Failf("the inverse temperature is %v, expected %v to %v", m.inverseTemperature, minInverseTemperature, maxInverseTemperature)
	}
	m.scoredRowCount = d.Int(warmupRows + calibrationPeriod - 1)
	m.replayBuffer = m.decodeReplayBuffer(d)
	if !d.Bool() {
		return
	}
	const minBytesPerColumn = 17
	if m.DenseColumnCount == 0 || m.DenseColumnCount > d.Remaining()/minBytesPerColumn {
		d.Failf("the dense column count is %d, expected 1 to %d", m.DenseColumnCount, d.Remaining()/minBytesPerColumn)
		return
	}
	t := &m.runs
	m.denseUpdateCount = d.Int(maxDenseUpdateCount)
	m.skippedCount = d.Int(maxPeriod - 1)
	t.runClass = d.Int(len(m.Biases) - 1)
	t.runLength = d.Int(math.MaxInt32 - 1)
	for class := range m.Biases {
		t.classCounts = append(t.classCounts, float64(min(d.Uint(), 1<<44)))
		t.rowCount += t.classCounts[class]
	}
	m.trends = make([]trend, m.DenseColumnCount)
	for col := range m.trends {
		t.lastRow = append(t.lastRow, decodeValue(d))
		t.valueRuns = append(t.valueRuns, valueRun{uint16(d.Int(math.MaxUint16 - 1)), uint16(d.Int(math.MaxUint16 - 1)), d.Bool()})
		m.setTrend(col, trend{d.Float(), d.Float32(), int8(d.Int(2*minMonotonicCount) - minMonotonicCount)})
	}
	m.listOutages()
}
