package online

import (
	"math"
	"math/bits"
	"math/rand/v2"

	"perceptron/internal/asm"
	"perceptron/internal/core"
)

// A store is a hash table of columns, with open addressing and linear probing. It never grows in
// place: when it is full, a larger copy replaces it. No result depends on its layout, and its
// elements contain no pointers for the garbage collector to scan.
type store struct {
	slots []slot
	// words has one block per column: its accumulators, then its asm.Packed weights. A column that
	// exceeds its block moves to the end. Word 0 is an empty asm.Packed.
	words []uint64
	// stats starts with a copy of sharedStats, whose elements many columns refer to.
	stats []runningStats

	columnCount          int
	usedWords, liveWords int // the allocated words, and those in blocks that are still referenced
	weightCount          int // the sum of countWeights over the columns, which the limit applies to
}

// A slot is a hash table entry. An empty slot is all zeros, so its offset refers to no weights.
type slot struct {
	key        uint64
	offset     uint32 // of the weights, in words
	statsIndex uint32
}

// accumulators holds a column's totals over its updates.
type accumulators struct {
	// sumSquaredGrad is the AdaGrad accumulator.
	sumSquaredGrad float32
	// useCount counts the updates, and decays at each eviction.
	useCount float32
}

func slotKey(col int) uint64 { return uint64(col) + 1 }

func (s *slot) col() int { return int(s.key - 1) }

// newStore returns a store with capacity for columnCount columns, whose blocks total wordCount words.
func newStore(columnCount, wordCount int) store {
	return store{
		slots:     make([]slot, computeSlotCount(columnCount)),
		words:     make([]uint64, 1+wordCount+asm.PackedOverrun),
		stats:     append([]runningStats(nil), sharedStats[:]...),
		usedWords: 1,
	}
}

// computeSlotCount returns the minimum number of slots for columnCount columns. A third must stay empty, to
// keep probe sequences short. A table that fits in the cache gets more, since mispredicted probes then
// cost more than its size does.
func computeSlotCount(columnCount int) int {
	const maxExtraSlots = 1 << 13
	return columnCount + columnCount/2 + min(2*columnCount, maxExtraSlots) + 1
}

// hasCapacity reports whether columnCount more columns and wordCount more words fit.
func (t *store) hasCapacity(columnCount, wordCount int) bool {
	return computeSlotCount(t.columnCount+columnCount) <= len(t.slots) && t.usedWords+wordCount+asm.PackedOverrun <= len(t.words)
}

// blockSize returns the number of words to allocate for packed weights of length packedLen. It rounds
// up to three significant bits, so that a growing column rarely moves.
func blockSize(packedLen int) int {
	packedLen++ // one word for the accumulators
	granularity := 1 << max(bits.Len(uint(packedLen))-3, 0)
	return (packedLen + granularity - 1) &^ (granularity - 1)
}

// maxWordsPerWeight is the block size of a column with a single weight.
const maxWordsPerWeight = 3

// hashSeed is random per process, to prevent hash flooding.
var hashSeed = rand.Uint64()

func hashColumn(col int) uint64 {
	high, low := bits.Mul64(uint64(col)^hashSeed, 0x9e3779b97f4a7c15)
	return (high ^ low) * 0xd1b54a32d192ed03
}

// homeIndex returns the index of the slot where probing for col starts.
func (t *store) homeIndex(col int) int {
	index, _ := bits.Mul64(hashColumn(col), uint64(len(t.slots)))
	return int(index)
}

// findSlot returns the slot of col or, if col is absent, the empty slot where it would be inserted.
func (t *store) findSlot(col int) *slot {
	for index := t.homeIndex(col); ; index++ {
		if index == len(t.slots) {
			index = 0
		}
		if s := &t.slots[index]; s.key == slotKey(col) || s.key == 0 {
			return s
		}
	}
}

// forEachSlot calls yield with each occupied slot.
func (t *store) forEachSlot(yield func(s *slot)) {
	for i := range t.slots {
		t.prefetch(t.slots[i:])
		if t.slots[i].key != 0 {
			yield(&t.slots[i])
		}
	}
}

// prefetch prefetches the weights of the slot that an iteration over slots reaches distance steps later.
func (t *store) prefetch(slots []slot) {
	const distance = 16
	if len(slots) > distance {
		asm.Prefetch(t.words[slots[distance].offset:][:asm.PackedOverrun])
	}
}

func (t *store) getPackedWeights(s *slot) asm.Packed { return asm.PackedAt(t.words[s.offset:]) }

func (t *store) getAccumulators(s *slot) accumulators {
	word := t.words[s.offset-1]
	return accumulators{math.Float32frombits(uint32(word)), math.Float32frombits(uint32(word >> 32))}
}

func (t *store) setAccumulators(s *slot, acc accumulators) {
	t.words[s.offset-1] = uint64(math.Float32bits(acc.sumSquaredGrad)) | uint64(math.Float32bits(acc.useCount))<<32
}

func (t *store) setStats(s *slot, rs *runningStats) {
	if int(s.statsIndex) >= len(sharedStats) {
		t.stats[s.statsIndex] = *rs
		return
	}
	for i := range sharedStats {
		if sharedStats[i] == *rs {
			s.statsIndex = uint32(i)
			return
		}
	}
	s.statsIndex = uint32(len(t.stats))
	t.stats = append(t.stats, *rs)
}

// countWeights returns a column's contribution to weightCount: at least 1, since an empty column uses memory.
func countWeights(p asm.Packed) int { return max(p.Count(), 1) }

// insertColumn stores a new column in the empty slot s. The store must have capacity for it.
func (t *store) insertColumn(s *slot, col int, acc accumulators, rs *runningStats, p asm.Packed) {
	s.key = slotKey(col)
	t.setStats(s, rs)
	t.appendBlock(s, acc, p)
	t.columnCount++
	t.weightCount += countWeights(p)
}

// appendBlock writes acc and p to a new block after the allocated words, and points s to it.
func (t *store) appendBlock(s *slot, acc accumulators, p asm.Packed) {
	s.offset = uint32(t.usedWords + 1)
	t.setAccumulators(s, acc)
	copy(t.words[s.offset:], p)
	t.usedWords += blockSize(len(p))
	t.liveWords += blockSize(len(p))
}

// addWeight adds delta to the weight of class in the column of s. The store must have capacity for it.
func (t *store) addWeight(s *slot, class int, delta float64) {
	if weight := asm.FindPacked(t.words[s.offset:], class); weight != nil {
		*weight = math.Float64bits(math.Float64frombits(*weight) + delta)
		return
	}
	p := t.getPackedWeights(s)
	if len(p) > 1 { // countWeights already counts 1 for an empty column
		t.weightCount++
	}
	if oldSize, newSize := blockSize(len(p)), blockSize(p.LenAfterInsert(class)); newSize > oldSize {
		t.appendBlock(s, t.getAccumulators(s), p)
		t.usedWords += newSize - oldSize
		t.liveWords += newSize - 2*oldSize
	}
	t.getPackedWeights(s).Insert(class, delta)
}

// copyColumns returns a new store of the columns for which keep is true, with each useCount multiplied
// by decay. It has capacity for columnCount columns and wordCount words, plus headroom for growth.
func (t *store) copyColumns(keep func(s *slot) bool, decay float32, columnCount, wordCount int) store {
	dst := newStore(columnCount+columnCount/2, wordCount+wordCount/3)
	dst.stats = core.Grow(dst.stats, min(len(t.stats), columnCount))
	t.forEachSlot(func(s *slot) {
		if keep(s) {
			acc := t.getAccumulators(s)
			acc.useCount *= decay
			dst.insertColumn(dst.findSlot(s.col()), s.col(), acc, &t.stats[s.statsIndex], t.getPackedWeights(s))
		}
	})
	return dst
}
