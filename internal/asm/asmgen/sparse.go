package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"

	"perceptron/internal/asm"
	"perceptron/internal/core"
)

// The routines in this file process CSR rows, and are bound by loading the weights.

// loadWeightAddress returns the address of the weight whose column index is stored at entry.
func loadWeightAddress(w gpRegister, entry Mem) Mem {
	j := GP64()
	MOVL(entry, j.As32())
	return indexed(w, j, 8, 0)
}

func scanSparse() {
	avx2.beginRoutine("scanSparse")
	const prefetchRows, weightPrefetchRows, step = 8, 2, 8
	const maxPrefetchedEntries = 256 // more would not stay in L1
	loop := newScanLoop()
	w := loadParam("w")
	absMask := avx2.broadcast(constantBits(absMask64))
	bias := loadBiasPair(absMask)
	offsetAddress := func(sample Mem) Mem {
		row := GP64()
		MOVL(sample, row.As32())
		return indexed(copyToRegister(sliceBase("offsets")), row, 8, 0)
	}
	offsetAddressAhead := func(n int) Mem { return offsetAddress(loop.clampToLast(indirect(loop.cursor).Offset(8 * n))) }
	loadEntryAddresses := func(start gpRegister) (cols, values gpRegister) {
		cols, values = copyToRegister(sliceBase("cols")), copyToRegister(sliceBase("values"))
		LEAQ(indexed(cols, start, 4, 0), cols)
		LEAQ(indexed(values, start, 8, 0), values)
		return cols, values
	}
	// prefetchWeights skips a row whose last step would read past len(cols).
	prefetchWeights := func(offsets Mem) {
		done := newLabel("prefetched")
		CMPB(paramAddress("prefetchesWeights"), U8(0))
		JE(done)
		k, end, stop := copyToRegister(offsets), copyToRegister(offsets.Offset(8)), GP64()
		LEAQ(indirect(end).Offset(step), stop)
		CMPQ(stop, sliceLen("cols"))
		JHI(done)
		LEAQ(indirect(k).Offset(maxPrefetchedEntries), stop)
		clampToMax(end, stop)
		cols := copyToRegister(sliceBase("cols"))
		emitLoop(k, end, step, func() {
			for entry := range step {
				PREFETCHT0(loadWeightAddress(w, indexed(cols, k, 4, 4*entry)))
			}
		})
		defineLabel(done)
	}
	loop.run(func() (reg.Register, reg.Register, reg.Register) {
		PREFETCHT0(offsetAddressAhead(3 * prefetchRows))
		prefetchWeights(offsetAddressAhead(weightPrefetchRows))
		next := offsetAddressAhead(prefetchRows)
		nextStart, nextCount := copyToRegister(next), copyToRegister(next.Offset(8))
		SUBQ(nextStart, nextCount)
		nextCols, nextValues := loadEntryAddresses(nextStart)
		current := offsetAddress(indirect(loop.cursor))
		start, count := copyToRegister(current), copyToRegister(current.Offset(8))
		Comment("Return Undetermined if the row is too long, or if its last step would read past len(cols).")
		stop := GP64()
		LEAQ(indirect(count).Offset(step), stop)
		CMPQ(stop, sliceLen("cols"))
		JHI(loop.fallback)
		SUBQ(start, count)
		CMPQ(count, U32(core.MaxCallValues))
		JHI(loop.fallback)
		cols, values := loadEntryAddresses(start)

		t, k := avx2.newProductSums(absMask, 2), newZeroRegister()
		addStep := func(maskWeights func(half int, weights vector)) {
			lookahead := GP64()
			LEAQ(indexed(k, k, 1, 0), lookahead)
			clampToMax(lookahead, nextCount)
			PREFETCHT0(indexed(nextCols, lookahead, 4, 0))
			PREFETCHT0(indexed(nextValues, lookahead, 8, 0))
			PREFETCHT0(indexed(nextValues, lookahead, 8, cacheLineBytes))
			for half := range 2 {
				weights := gather(func(i int) Mem { return loadWeightAddress(w, indexed(cols, k, 4, 16*half+4*i)) })
				maskWeights(half, weights)
				t.add(half, indexed(values, k, 8, 32*half), weights)
			}
		}
		LEAQ(indirect(count).Offset(-step), stop)
		emitLoop(k, stop, step, func() { addStep(func(int, vector) {}) })
		Comment("The last step reads into the following rows. Their values are finite, and their weights are masked to 0.")
		masks, excessCount := GP64(), copyToRegister(k)
		SUBQ(stop, excessCount)
		LEAQ(leadingOnes, masks)
		addStep(func(half int, weights vector) { VANDPD(indexed(masks, excessCount, 8, 32*half), weights, weights) })
		score, errorBound := t.finish(bias, computeRelativeError(count))
		ADDQ(U8(16), count) // the fixed overhead of a row, in entries
		return score, errorBound, count
	})
}

// scoreSparse implements scoreSparseGo for rows that are followed by at least asm.PrefetchDistance
// entries.
func scoreSparse() {
	avx2.beginRoutine("scoreSparse")
	out := loadParam("out")
	offsets := loadParam("offsets")
	cols := loadParam("cols")
	values := loadParam("values")
	w := loadParam("w")
	i := newZeroRegister()
	k := copyToRegister(indirect(offsets))
	emitLoop(i, loadParam("n"), 1, func() {
		sum := avx2.newZeroVector().AsX()
		stop := copyToRegister(indexed(offsets, i, 8, 8))
		unrolledEnd := GP64()
		add := func(entry int) {
			product := XMM()
			PREFETCHT0(loadWeightAddress(w, indexed(cols, k, 4, 4*(entry+asm.PrefetchDistance))))
			VMOVSD(indexed(values, k, 8, 8*entry), product)
			VMULSD(loadWeightAddress(w, indexed(cols, k, 4, 4*entry)), product, product)
			VADDSD(product, sum, sum)
		}
		clampToMax(stop, paramAddress("end"))
		LEAQ(indirect(stop).Offset(-3), unrolledEnd)
		emitLoop(k, unrolledEnd, 4, func() {
			PREFETCHT0(indexed(cols, k, 4, 2048))
			PREFETCHT0(indexed(values, k, 8, 2048))
			for entry := range 4 {
				add(entry)
			}
		})
		emitLoop(k, stop, 1, func() { add(0) })
		VADDSD(paramAddress("bias"), sum, sum)
		VMOVSD(sum, indexed(out, i, 8, 0))
	})
	endRoutine()
}
