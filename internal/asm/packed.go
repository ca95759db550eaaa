package asm

import (
	"math"
	"math/bits"
	"slices"

	"perceptron/internal/core"
)

// Packed is a bitmap-compressed vector of one column's weights, indexed by class. For each
// non-empty page of classes, in ascending order, it holds a header word followed by the IEEE 754
// bits of that page's weights. There is at least one header.
//
// Bits 0 to 31 of a header are the bitmap of the classes that have a weight. Bit 32 is set if
// another header follows, and bits 33 to 63 are the page index.
type Packed []uint64

const (
	// ClassesPerPage is the number of classes in a page.
	ClassesPerPage = 32
	// PackedOverrun is the number of words that AddPacked may read past the end of a column.
	PackedOverrun = 4

	hasNextPage = 1 << 32
	pageShift   = 33
)

// ForEach calls callback with each stored class, in ascending order, and the bits of its weight.
func (p Packed) ForEach(callback func(class int, weight *uint64)) {
	for offset := 0; offset < len(p); {
		header := p[offset]
		offset++
		for mask := uint32(header); mask != 0; mask &= mask - 1 {
			callback(int(header>>pageShift)*ClassesPerPage+bits.TrailingZeros32(mask), &p[offset])
			offset++
		}
	}
}

// PackedAt returns the column that starts at words[0].
func PackedAt(words []uint64) Packed {
	for offset := 0; ; {
		header := words[offset]
		offset += 1 + bits.OnesCount32(uint32(header))
		if header&hasNextPage == 0 {
			return words[:offset]
		}
	}
}

func locateClass(class int) (page uint64, classBit uint32) {
	return uint64(class) / ClassesPerPage, 1 << (uint(class) % ClassesPerPage)
}

// FindPacked returns a pointer to the bits of class's weight in the column that starts at words[0],
// or nil if the class has no weight.
func FindPacked(words []uint64, class int) *uint64 {
	page, classBit := locateClass(class)
	for offset := 0; ; {
		header := words[offset]
		if header>>pageShift == page && uint32(header)&classBit != 0 {
			return &words[offset+1+bits.OnesCount32(uint32(header)&(classBit-1))]
		}
		if header&hasNextPage == 0 {
			return nil
		}
		offset += 1 + bits.OnesCount32(uint32(header))
	}
}

// LenAfterInsert returns the length that p will have after Insert.
func (p Packed) LenAfterInsert(class int) int {
	page, _ := locateClass(class)
	for offset := 0; offset < len(p); offset += 1 + bits.OnesCount32(uint32(p[offset])) {
		if p[offset]>>pageShift == page || len(p) == 1 {
			return len(p) + 1
		}
	}
	return len(p) + 2
}

// Insert adds a weight in place, for a class that has none. It requires cap(p) >=
// p.LenAfterInsert(class).
func (p Packed) Insert(class int, weight float64) {
	page, classBit := locateClass(class)
	if len(p) == 1 { // the header of an empty column has no page index yet
		p[0] = page << pageShift
	}
	offset := 0
	for offset < len(p) && p[offset]>>pageShift < page {
		p[offset] |= hasNextPage
		offset += 1 + bits.OnesCount32(uint32(p[offset]))
	}
	switch {
	case offset == len(p):
		p = slices.Insert(p, offset, page<<pageShift)
	case p[offset]>>pageShift > page:
		p = slices.Insert(p, offset, page<<pageShift|hasNextPage)
	}
	p[offset] |= uint64(classBit)
	_ = slices.Insert(p, offset+1+bits.OnesCount32(uint32(p[offset])&(classBit-1)), math.Float64bits(weight))
}

// AddPacked adds values[k] times the column at words[offsets[k]:] to scores, in order of k, and may
// overwrite offsets. words[0] must be an empty column. scores must not contain -0, must cover every
// class, and must have capacity for a whole number of pages. shouldPrefetch is for columns that are
// unlikely to be in the cache.
func AddPacked(scores []float64, words []uint64, offsets []uint32, values []float64, shouldPrefetch bool) {
	// The assembly iterates over every page. Above maxClasses, nearly all pages are empty.
	const maxClasses = 512
	values = values[:len(offsets)]
	pages := scores[:core.RoundUp(len(scores), ClassesPerPage)]
	if !useAVX2() || len(scores) > maxClasses || len(offsets) > core.MaxCallValues/ClassesPerPage {
		addPackedGo(pages, words, offsets, values)
		return
	}
	if len(scores) <= ClassesPerPage {
		addPackedOnlyPageAVX2(&pages[0], PadClassCount(len(scores))/4, 0, &words[0], &offsets[0], &values[0], len(offsets), shouldPrefetch)
		return
	}
	for firstClass := 0; firstClass < len(scores); firstClass += ClassesPerPage {
		vectorCount := PadClassCount(min(len(scores)-firstClass, ClassesPerPage)) / 4
		addPackedPageAVX2(&pages[firstClass], vectorCount, firstClass/ClassesPerPage, &words[0], &offsets[0], &values[0], len(offsets), shouldPrefetch && firstClass == 0)
	}
}

func addPackedGo(scores []float64, words []uint64, offsets []uint32, values []float64) {
	for k, offset := range offsets {
		x := values[k]
		for header := uint64(hasNextPage); header&hasNextPage != 0; offset++ {
			header = words[offset]
			page := (*[ClassesPerPage]float64)(scores[header>>pageShift*ClassesPerPage:])
			for mask := uint32(header); mask != 0; mask &= mask - 1 {
				offset++
				page[bits.TrailingZeros32(mask)%ClassesPerPage] += float64(x * math.Float64frombits(words[offset]))
			}
		}
	}
}

// Count returns the number of weights.
func (p Packed) Count() (count int) {
	for offset := 0; offset < len(p); offset++ {
		weightCount := bits.OnesCount32(uint32(p[offset]))
		count += weightCount
		offset += weightCount
	}
	return count
}

// An Entry is one class's weight in a column.
type Entry struct {
	Class  int
	Weight float64
}

// Pack appends to dst the column with these entries, which must be sorted by class.
func Pack(dst Packed, entries []Entry) Packed {
	headerIndex := len(dst)
	dst = append(dst, 0)
	for i, entry := range entries {
		page, classBit := locateClass(entry.Class)
		if i > 0 && dst[headerIndex]>>pageShift != page {
			dst[headerIndex] |= hasNextPage
			headerIndex = len(dst)
			dst = append(dst, 0)
		}
		dst[headerIndex] |= page<<pageShift | uint64(classBit)
		dst = append(dst, math.Float64bits(entry.Weight))
	}
	return dst
}
