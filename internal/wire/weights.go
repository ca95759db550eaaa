package wire

import (
	"encoding/binary"
	"math"
	"math/bits"
	"slices"

	"perceptron/internal/core"
)

// Weights appends the units' weights other than +0, column by column.
func (e *Encoder) Weights(units []core.Unit) {
	// Columns are processed in tiles, so that each unit's weights are read sequentially.
	// Each word of nonZeroBits covers 64 classes of one column.
	const tileColumns = 512
	columnCount := len(units[0].Weights)
	wordCount := (len(units) + 63) / 64
	nonZeroBits := make([]uint64, wordCount*min(tileColumns, columnCount))
	start := len(e.file)
	count, nextCol := 0, 0
	for first := 0; first < columnCount; first += tileColumns {
		tileSize := min(tileColumns, columnCount-first)
		clear(nonZeroBits)
		for class := range units {
			bitmap, bit := nonZeroBits[class/64*tileSize:][:tileSize], uint64(1)<<(class%64)
			for j, w := range units[class].Weights[first:][:tileSize] {
				bitmap[j] |= bit * uint64(core.BoolToInt(math.Float64bits(w) != 0)) // a branch would be mispredicted
			}
		}
		entries := 0
		for _, bitmap := range nonZeroBits {
			entries += bits.OnesCount64(bitmap)
		}
		file := e.ensureCapacity(10*min(tileSize, entries) + 13*entries)
		for j := range tileSize {
			classCount := 0
			for offset := j; offset < wordCount*tileSize; offset += tileSize {
				classCount += bits.OnesCount64(nonZeroBits[offset])
			}
			if classCount == 0 {
				continue
			}
			file = binary.AppendUvarint(file, uint64(first+j-nextCol))
			if len(units) > 1 {
				file = binary.AppendUvarint(file, uint64(classCount))
			}
			count, nextCol = count+1, first+j+1
			for word, next := 0, 0; word < wordCount; word++ {
				for remaining := nonZeroBits[word*tileSize+j]; remaining != 0; remaining &= remaining - 1 {
					class := 64*word + bits.TrailingZeros64(remaining)
					if classCount < len(units) {
						file, next = binary.AppendUvarint(file, uint64(class-next)), class+1
					}
					file = byteOrder.AppendUint64(file, math.Float64bits(units[class].Weights[first+j]))
				}
			}
		}
		e.file = file
	}
	var varintBuffer [binary.MaxVarintLen64]byte
	e.file = slices.Insert(e.ensureCapacity(len(varintBuffer)), start, binary.AppendUvarint(varintBuffer[:0], uint64(count))...)
}

// WeightColumns reads the number of stored columns, which the caller passes to Weights.
func (d *Decoder) WeightColumns() int { return d.Count(9) }

// An Entry is one weight of a model.
type Entry struct {
	Col, Class int32
	Weight     float64
}

// Weights reads storedColumns columns of a model with unitCount units and columnCount columns,
// and calls callback with batches of entries that hold whole columns. It fuses DeltaCoder.Get
// and Float and batches the finiteness check, because weights are most of a large file.
func (d *Decoder) Weights(storedColumns, unitCount, columnCount int, callback func(entries []Entry)) {
	batch := batchPool.Get(256 + unitCount)
	defer batchPool.Put(batch)
	for next := uint64(0); storedColumns > 0 && d.err == nil; {
		rest, offset, batchLen, maxAbsBits := d.rest, 0, 0, uint64(0)
		for ; storedColumns > 0 && batchLen <= len(batch)-unitCount; storedColumns-- {
			var gap uint64
			count := uint64(1)
			gap, offset = readUvarint(rest, offset)
			if unitCount > 1 {
				count, offset = readUvarint(rest, offset)
			}
			if gap >= uint64(columnCount)-next {
				d.failIndex("column", next, gap, uint64(columnCount))
				return
			}
			if count > uint64(unitCount) {
				d.failEntryCount(count, unitCount)
				return
			}
			col, entries, class := int32(next+gap), batch[batchLen:][:count], uint64(0)
			next, batchLen = next+gap+1, batchLen+len(entries)
			for i := range entries {
				gap = 0
				if len(entries) < unitCount {
					gap, offset = readUvarint(rest, offset)
				}
				if gap >= uint64(unitCount)-class {
					d.failIndex("class", class, gap, uint64(unitCount))
					return
				}
				if offset+8 > len(rest) {
					d.failTruncated(8, len(rest)-offset)
					return
				}
				word := byteOrder.Uint64(rest[offset:])
				entries[i] = Entry{col, int32(class + gap), math.Float64frombits(word)}
				offset, class, maxAbsBits = offset+8, class+gap+1, max(maxAbsBits, word<<1)
			}
		}
		d.rest = rest[offset:]
		// Without the sign bit, NaN and Inf compare above every finite value as integers.
		if maxAbs := math.Float64frombits(maxAbsBits >> 1); !core.IsFinite(maxAbs) {
			d.Failf("a weight is not finite: its magnitude is %v", maxAbs)
		}
		if d.err == nil {
			callback(batch[:batchLen])
		}
	}
}

func (d *Decoder) failEntryCount(count uint64, unitCount int) {
	if count == math.MaxUint64 {
		d.Require(false, "the varint of a column's weight count is truncated or exceeds 63 bits")
		return
	}
	d.Failf("a column's weight count %d is out of range [0, %d]", count, unitCount)
}

var batchPool core.Pool[Entry]

// readUvarint returns the varint at offset and the offset after it. For a varint that is truncated
// or exceeds 63 bits it returns math.MaxUint64, which fails every range check.
func readUvarint(data []byte, offset int) (uint64, int) {
	for v, shift := uint64(0), 0; offset < len(data) && shift < 63; shift += 7 {
		b := data[offset]
		v, offset = v|uint64(b&0x7f)<<shift, offset+1
		if b < 0x80 {
			return v, offset
		}
	}
	return math.MaxUint64, offset
}
