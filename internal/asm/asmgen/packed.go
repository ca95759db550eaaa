package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"

	"perceptron/internal/asm"
)

// defineExpandTable defines one vector for each 4-bit class bitmap: the permutation that moves the
// packed weights to their lanes, with the sign bit set in the lanes of absent classes.
func defineExpandTable() Mem {
	var words []uint64
	for bitmap := range 16 {
		next := uint64(0)
		for lane := range 4 {
			word := uint64(1 << 63)
			if bitmap>>lane&1 == 1 {
				word = 2*next | (2*next+1)<<32
				next++
			}
			words = append(words, word)
		}
	}
	return defineTable("expandTable", words...)
}

func addPacked() {
	expandTable := defineExpandTable()
	addPackedPage("addPackedPage", expandTable, consumePage)
	addPackedPage("addPackedOnlyPage", expandTable, loadOnlyPage)
}

// addPackedPage adds one page of each column to scores. It processes all classes of the page, because
// a loop over the set bits would end with a mispredicted branch.
func addPackedPage(name string, expandTable Mem, selectPage func(words gpRegister, offset Mem) (bitmap, headerOffset gpRegister)) {
	avx2.beginRoutine(name)
	words := loadParam("words")
	offsets := loadParam("offsets")
	values := loadParam("values")
	n := loadParam("n")
	expandBase := GP64()
	LEAQ(expandTable, expandBase)
	prefetched := newLabel("prefetched")
	CMPB(paramAddress("shouldPrefetch"), U8(0))
	JE(prefetched)
	offset, next := newZeroRegister(), newZeroRegister()
	emitLoop(next, n, 1, func() { // most columns fit in two cache lines
		MOVL(indexed(offsets, next, 4, 0), offset.As32())
		PREFETCHT0(indexed(words, offset, 8, 0))
		PREFETCHT0(indexed(words, offset, 8, cacheLineBytes))
	})
	defineLabel(prefetched)

	zero, done := avx2.newZeroVector(), newLabel("done")
	for vectorCount := 1; vectorCount <= asm.ClassesPerPage/4; vectorCount++ {
		tryMore := newLabel("tryMore")
		CMPQ(paramAddress("vectorCount"), U8(vectorCount))
		JNE(tryMore)
		sums := avx2.newZeroVectors(vectorCount)
		scores := loadParam("scores")
		k := newZeroRegister()
		for i, sum := range sums {
			VMOVUPD(indirect(scores).Offset(32*i), sum)
		}
		emitLoop(k, n, 1, func() {
			x := avx2.broadcast(indexed(values, k, 8, 0))
			bitmap, weightOffset := selectPage(words, indexed(offsets, k, 4, 0))
			for i, sum := range sums {
				entry := GP64()
				permutation := YMM()
				v := YMM()
				RORXL(U8((4*i+32-5)%32), bitmap.As32(), entry.As32())
				ANDL(U32(15*32), entry.As32())
				VMOVDQU(indexed(expandBase, entry, 1, 0), permutation)
				VPERMPS(indexed(words, weightOffset, 8, 8), permutation, v)
				VBLENDVPD(permutation, zero, v, v)
				VMULPD(v, x, v)
				VADDPD(v, sum, sum)
				POPCNTL(entry.As32(), entry.As32())
				ADDQ(entry, weightOffset)
			}
		})
		for i, sum := range sums {
			VMOVUPD(sum, indirect(scores).Offset(32*i))
		}
		JMP(done)
		defineLabel(tryMore)
	}
	defineLabel(done)
	endRoutine()
}

// loadOnlyPage is consumePage for a model whose classes fit in one page.
func loadOnlyPage(words gpRegister, offset Mem) (bitmap, headerOffset gpRegister) {
	headerOffset = newZeroRegister()
	MOVL(offset, headerOffset.As32())
	return copyToRegister(indexed(words, headerOffset, 8, 0)), headerOffset
}

// consumePage returns a column's bitmap for the current page (0 if it has no such page) and the
// offset of its header. If the page matches, it advances offset to the next page, or to word 0 after the last.
func consumePage(words gpRegister, offset Mem) (bitmap, headerOffset gpRegister) {
	headerOffset = newZeroRegister()
	page := GP64()
	next := GP64()
	none := newZeroRegister()
	MOVL(offset, headerOffset.As32())
	bitmap = copyToRegister(indexed(words, headerOffset, 8, 0))
	POPCNTL(bitmap.As32(), next.As32())
	LEAQ(indexed(headerOffset, next, 1, 1), next)
	BTQ(U8(32), bitmap)
	CMOVQCC(none, next)
	RORXQ(U8(33), bitmap, page)
	ANDL(U32(1<<31-1), page.As32())
	CMPQ(page, paramAddress("page"))
	CMOVQNE(none, bitmap)
	CMOVQNE(headerOffset, next)
	MOVL(next.As32(), offset)
	return bitmap, headerOffset
}
