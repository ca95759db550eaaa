package online

import (
	"cmp"
	"math"
	"math/bits"
	"slices"

	"perceptron/internal/asm"
	"perceptron/internal/scale"
	"perceptron/internal/wire"
)

// This file serializes an Online's model in the binary format that docs/format.md defines.

// Encode writes the weights and all training state of m to e.
func (m *Model) Encode(e *wire.Encoder) {
	e.Int(m.DenseColumnCount)
	for _, count := range [...]int{m.updateCount, m.sampleWeightCount, m.smallWeightCount, m.spreadRowsRemaining} {
		e.Int(count)
	}
	e.Floats(m.meanSquaredNorm, m.rmsWeight, m.meanWeight, m.scoreSpread)
	e.Float32(m.biasSumSquaredGrad)
	e.Floats(m.Biases...)
	m.encodeStreamState(e)

	const columnBytes, statsBytes, weightBytes = 20, 32, 9 // typical sizes
	e.Reserve(columnBytes*m.columnCount + statsBytes*len(m.stats) + weightBytes*m.weightCount)
	e.Int(m.columnCount)
	var cols wire.DeltaCoder
	sorted := m.sortSlots()
	for i := range sorted {
		m.prefetch(sorted[i:])
		cols.Put(e, sorted[i].col())
		m.encodeColumn(e, &sorted[i])
	}
}

func (t *store) encodeColumn(e *wire.Encoder, s *slot) {
	acc, weights := t.getAccumulators(s), t.getPackedWeights(s)
	e.Float32(acc.sumSquaredGrad)
	e.Float32(acc.useCount)
	t.stats[s.statsIndex].encode(e)
	e.Int(weights.Count())
	var classCoder wire.DeltaCoder
	weights.ForEach(func(class int, word *uint64) { classCoder.PutWeight(e, class, math.Float64frombits(*word)) })
}

func (rs *runningStats) encode(e *wire.Encoder) {
	if sharedIndex := slices.Index(sharedStats[:], *rs); sharedIndex >= 0 {
		e.Int(sharedIndex + 1)
		return
	}
	e.Int(0)
	e.Floats(rs.mean, rs.stdDev, rs.lastValue)
	e.Int(int(rs.count))
	e.Int(int(rs.weightExponent))
	e.Int(int(rs.consecutiveCount) + restartCount - 1)
	e.Int(int(rs.nonZeroBalance) + maxNonZeroBalance)
	e.Bool(rs.isDense)
}

func decodeStats(d *wire.Decoder) runningStats {
	if sharedIndex := d.Int(len(sharedStats)); sharedIndex > 0 {
		return sharedStats[sharedIndex-1]
	}
	return runningStats{
		mean:             d.Float(),
		stdDev:           d.NonNegativeFloat(),
		lastValue:        d.Float(),
		count:            uint16(d.Int(math.MaxUint16)),
		weightExponent:   int16(d.Int(unknownExponent)),
		consecutiveCount: int8(d.Int(2*(restartCount-1)) - (restartCount - 1)),
		nonZeroBalance:   int8(d.Int(2*maxNonZeroBalance) - maxNonZeroBalance),
		isDense:          d.Bool(),
	}
}

// sortSlots returns a copy of the occupied slots in ascending column order. It uses bucket sort,
// because columns are usually hashes or vocabulary indices, which are uniformly distributed.
func (t *store) sortSlots() []slot {
	var keyBits uint64
	for _, s := range t.slots {
		keyBits |= s.key
	}
	bucketShift := max(bits.Len64(keyBits)-bits.Len(uint(t.columnCount)), 0)
	bucketOffsets := make([]int32, keyBits>>bucketShift+2)
	for _, s := range t.slots {
		if s.key != 0 {
			bucketOffsets[s.key>>bucketShift+1]++
		}
	}
	for bucket := range bucketOffsets[1:] {
		bucketOffsets[bucket+1] += bucketOffsets[bucket]
	}
	sorted := make([]slot, t.columnCount)
	for _, s := range t.slots {
		if s.key != 0 {
			sorted[bucketOffsets[s.key>>bucketShift]] = s
			bucketOffsets[s.key>>bucketShift]++
		}
	}
	var begin int32
	for _, end := range bucketOffsets {
		if end > begin+1 {
			slices.SortFunc(sorted[begin:end], func(a, b slot) int { return cmp.Compare(a.key, b.key) })
		}
		begin = end
	}
	return sorted
}

// Decode reads a model that Encode wrote, or one in an earlier version. The result is valid only if
// d.Err() is nil.
func Decode(d *wire.Decoder, classCount int) *Model {
	if d.Version == 1 {
		return decodeAveraged(d, classCount)
	}
	m := &Model{DenseColumnCount: d.Int(math.MaxInt)}
	m.optimizerState = optimizerState{
		updateCount:         d.Int(updateWindow),
		sampleWeightCount:   d.Int(weightWindow),
		smallWeightCount:    d.Int(restartCount - 1),
		spreadRowsRemaining: d.Int(spreadRows),
		meanSquaredNorm:     d.NonNegativeFloat(),
		rmsWeight:           d.NonNegativeFloat(),
		meanWeight:          d.NonNegativeFloat(),
		scoreSpread:         d.NonNegativeFloat(),
		biasSumSquaredGrad:  d.NonNegativeFloat32(),
		calibration:         newCalibration(),
	}
	for range classCount {
		m.Biases = append(m.Biases, d.Float())
	}
	if d.Version >= 3 {
		m.decodeStreamState(d)
	}
	return decodeColumns(d, m, func(l *Loader, col int) {
		c := loadedColumn{col, accumulators{sumSquaredGrad: d.NonNegativeFloat32(), useCount: d.NonNegativeFloat32()}, decodeStats(d)}
		var classCoder wire.DeltaCoder
		for range d.Count(minEntryBytes) {
			class, weight := classCoder.GetWeight(d, classCount-1)
			l.entries = append(l.entries, asm.Entry{Class: class, Weight: weight})
		}
		l.appendColumn(c)
	})
}

const minColumnBytes, minEntryBytes = 11, 9

// decodeColumns reads the column list into m. decodeColumn must read one column and add it to l.
func decodeColumns(d *wire.Decoder, m *Model, decodeColumn func(l *Loader, col int)) *Model {
	columnCount := d.Count(minColumnBytes)
	l := newLoader(m, columnCount)
	l.hasPriors = d.Version >= 3
	var cols wire.DeltaCoder
	for i := 0; i < columnCount && d.Err() == nil; i++ {
		decodeColumn(l, cols.Get(d, math.MaxInt64))
		if minWeightCount := l.blockWords / maxWordsPerWeight; minWeightCount > MaxWeights {
			d.Failf("the weight count is at least %d, expected at most %d", minWeightCount, MaxWeights)
		}
	}
	if d.Err() != nil {
		return nil
	}
	return l.Model()
}

// decodeAveraged reads format version 1, which stores an averaged perceptron. The averaged weights
// are imported like those of a batch-trained model.
func decodeAveraged(d *wire.Decoder, classCount int) *Model {
	denseColumnCount, rowCount := d.Int(math.MaxInt), float64(d.Uint())
	if rowCount == 0 {
		d.Failf("the row count is 0, expected at least 1")
	}
	for range 3 {
		d.NonNegativeFloat() // unused: the statistics for θ
	}
	d.Int(spreadRows)
	computeAverage := func(weight, sum float64) float64 {
		mean := weight - sum/(rowCount*(rowCount+1)/2)
		if math.IsInf(mean, 0) {
			d.Failf("an averaged weight is %v, expected a finite value", mean)
		}
		return mean
	}
	var biases []float64
	for range classCount {
		biases = append(biases, computeAverage(d.Float(), d.Float()))
	}
	return decodeColumns(d, Import(biases, denseColumnCount, 0).model, func(l *Loader, col int) {
		d.Uint() // unused: the storage layout
		d.Bool()
		d.Uint() // unused: the value count
		scaling := scale.Column{Mean: d.Float(), StdDev: d.NonNegativeFloat()}
		d.NonNegativeFloat() // unused: the scale at the last rescaling of the weights
		sumSquaredGrad := d.NonNegativeFloat()
		var classCoder wire.DeltaCoder
		for range d.Count(minEntryBytes) {
			class, weight := classCoder.GetWeight(d, classCount-1)
			l.entries = append(l.entries, asm.Entry{Class: class, Weight: computeAverage(weight, d.Float())})
		}
		if sumSquaredGrad == 0 { // version 1 has an AdaGrad accumulator only for sparse updates
			sumSquaredGrad = estimateSumSquaredGrad(scaling, len(l.entries), classCount)
		}
		l.importColumn(col, scaling, sumSquaredGrad)
	})
}
