package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"

	"perceptron/internal/asm"
	"perceptron/internal/core"
)

// The scans in this file implement scanRowsGo with approximate scores. A sample is above or below
// the threshold only if |margin - threshold| > errorBound. A NaN or infinite errorBound makes it
// undetermined.

const (
	aboveThreshold = asm.AboveThreshold
	belowThreshold = asm.BelowThreshold
	undetermined   = asm.Undetermined
)

// A scanLoop iterates over the samples.
type scanLoop struct {
	cursor, last gpRegister // addresses of the current and the last sample
	budget       Mem        // number of values that this call may still read
	fallback     LabelRef   // returns the current sample as undetermined
}

func newScanLoop() scanLoop {
	s := scanLoop{
		cursor:   copyToRegister(sliceBase("samples")),
		last:     copyToRegister(sliceLen("samples")),
		budget:   AllocLocal(8),
		fallback: newLabel("fallback"),
	}
	LEAQ(indexed(s.cursor, s.last, 8, -8), s.last)
	MOVQ(U32(core.MaxCallValues), s.budget)
	return s
}

// computeLookahead returns the prefetch distance, in samples, for rows of d elements.
func computeLookahead(d Op, elementBytes int) gpRegister {
	const prefetchBytes = 8192
	lookahead, log := copyToRegister(I32(prefetchBytes/elementBytes)), GP64()
	BSRQ(d, log)
	SHRXQ(log, lookahead, lookahead)
	INCQ(lookahead)
	return lookahead
}

// clampToLast returns the address of sample, or of the last sample if that is lower.
func (s scanLoop) clampToLast(sample Mem) Mem {
	r := GP64()
	LEAQ(sample, r)
	clampToMax(r, s.last)
	return indirect(r)
}

// run emits the loop around emitScore, whose result cost is the number of values read.
func (s scanLoop) run(emitScore func() (score, errorBound reg.Register, cost reg.Register)) {
	signs, status := GP64(), GP64()
	top := newLabel("sample")
	stop := newLabel("stop")
	allAbove := newLabel("allAbove")
	finish := newLabel("finish")
	defineLabel(top)
	difference, errorBound, cost := emitScore()
	class := GP64()
	MOVL(indirect(s.cursor).Offset(4), class.As32())
	LEAQ(signTable, signs)
	VMULSD(indexed(signs, class, 8, 0), difference, difference)
	VSUBSD(paramAddress("threshold"), difference, difference)
	VUCOMISD(errorBound, difference)
	JLS(stop)
	SUBQ(cost, s.budget)
	JLT(allAbove)
	CMPQ(s.cursor, s.last)
	JEQ(allAbove)
	ADDQ(U8(8), s.cursor)
	JMP(top)

	defineLabel(allAbove)
	MOVL(U32(aboveThreshold), status.As32())
	JMP(finish)

	defineLabel(s.fallback)
	MOVL(U32(undetermined), status.As32())
	JMP(finish)

	defineLabel(stop)
	VMULSD(signTable, difference, difference)
	MOVL(U32(undetermined), status.As32())
	VUCOMISD(errorBound, difference)
	JLS(finish)
	MOVL(U32(belowThreshold), status.As32())

	defineLabel(finish)
	SUBQ(sliceBase("samples"), s.cursor)
	SHRQ(U8(3), s.cursor)
	returnScanResults(s.cursor, status)
	endRoutine()
}

// productSums accumulates the same rounded products as the reference sum, and their absolute
// values. Only the order of the additions differs, and additions have no underflow error.
type productSums struct {
	isa
	absMask       vector
	sums, absSums []vector
}

func (s isa) newProductSums(absMask vector, n int) productSums {
	return productSums{s, absMask, s.newZeroVectors(n), s.newZeroVectors(n)}
}

func (t productSums) add(i int, a Op, b vector) {
	product := t.newVector()
	VMULPD(a, b, product)
	VADDPD(product, t.sums[i], t.sums[i])
	VANDPD(t.absMask, product, product)
	VADDPD(product, t.absSums[i], t.absSums[i])
}

// computeRelativeError returns a quarter of (2n+32)·2⁻⁵³, which bounds the difference between any
// two summation orders of n terms, as a fraction of the sum of their absolute values.
func computeRelativeError(n Op) vector {
	roundingCount, relativeError := copyToRegister(n), avx2.newZeroVector()
	ADDQ(U8(16), roundingCount)
	VCVTSI2SDQ(roundingCount, relativeError.AsX(), relativeError.AsX())
	VMULSD(constantFloat64(0x1p-54), relativeError.AsX(), relativeError.AsX())
	return relativeError
}

// scaleToErrorBound multiplies absSum by 4·relativeError. The factor 4 comes first, so that the
// bound is infinite if the reference sum could overflow.
func scaleToErrorBound(absSum reg.Register, relativeError vector) {
	VMULSD(constantFloat64(4), absSum, absSum)
	VMULSD(relativeError.AsX(), absSum, absSum)
}

// loadBiasPair returns a vector of bias and |bias|.
func loadBiasPair(absMask vector) vector {
	pair, absSum := XMM(), XMM()
	VMOVSD(paramAddress("bias"), pair)
	VANDPD(absMask.AsX(), pair, absSum)
	VUNPCKLPD(absSum, pair, pair)
	return pair
}

func (t productSums) finish(bias, relativeError vector) (score, errorBound reg.Register) {
	both := t.addPairs(reduceVectors(VADDPD, t.sums), reduceVectors(VADDPD, t.absSums))
	score, errorBound = t.reduceTo128(VADDPD, both), XMM()
	VADDPD(bias, score, score)
	VUNPCKHPD(score, score, errorBound)
	scaleToErrorBound(errorBound, relativeError)
	return score, errorBound
}

// prepareLongRows emits the setup that all rows share, and returns a function that emits one row's
// approximate score. That function prefetches the row at next, unless next is nil.
func prepareLongRows() func(row, next reg.Register) (score, errorBound reg.Register) {
	w, rowTail := loadParam("w"), avx2.newTail(paramAddress("d"))
	absMask := avx2.broadcast(constantBits(absMask64))
	relativeError := computeRelativeError(paramAddress("d"))
	bias, lastWeights := loadBiasPair(absMask), rowTail.load(w)
	accumulatorCount := 2 * cacheLineBytes / avx2.bytes
	unrolledEnd := roundDown(rowTail.start, accumulatorCount*avx2.laneCount())
	return func(row, next reg.Register) (score, errorBound reg.Register) {
		t, j := avx2.newProductSums(absMask, accumulatorCount), newZeroRegister()
		step := func(i int) {
			if next != nil && i*avx2.bytes%cacheLineBytes == 0 {
				PREFETCHT0(indexed(next, j, 8, i*avx2.bytes))
			}
			v := avx2.newVector()
			VMOVUPD(indexed(row, j, 8, i*avx2.bytes), v)
			t.add(i, indexed(w, j, 8, i*avx2.bytes), v)
		}
		emitLoop(j, unrolledEnd, accumulatorCount*avx2.laneCount(), func() {
			for i := range accumulatorCount {
				step(i)
			}
		})
		emitLoop(j, rowTail.start, avx2.laneCount(), func() { step(0) })
		if next != nil {
			PREFETCHT0(indexed(next, j, 8, 0))
			PREFETCHT0(indexed(next, rowTail.start, 8, 24))
		}
		t.add(1, lastWeights, rowTail.load(row))
		return t.finish(bias, relativeError)
	}
}

func approximateScore() {
	avx2.beginRoutine("approximateScore")
	score, errorBound := prepareLongRows()(loadParam("x"), nil)
	returnFloat("score", score)
	returnFloat("errorBound", errorBound)
	endRoutine()
}

func scanLongRows() {
	avx2.beginRoutine("scanLongRows")
	lookahead := computeLookahead(paramAddress("d"), 8)
	loop, approximateRow := newScanLoop(), prepareLongRows()
	loop.run(func() (reg.Register, reg.Register, reg.Register) {
		score, errorBound := approximateRow(
			loadRowAddress(indirect(loop.cursor), paramAddress("x"), paramAddress("stride"), 8),
			loadRowAddress(loop.clampToLast(indexed(loop.cursor, lookahead, 8, 0)), paramAddress("x"), paramAddress("stride"), 8))
		return score, errorBound, loadParam("d")
	})
}

// scanInt16Rows loads whole vectors of int16 values. Those past the end of a row have zero weights.
func scanInt16Rows() {
	avx2.beginRoutine("scanInt16Rows")
	lanes := 2 * avx2.laneCount()
	d := paramAddress("d")
	lookahead := computeLookahead(d, 2)
	loop, w := newScanLoop(), loadParam("w")
	quantized, biasErrorBound := paramAddress("quantized"), XMM()
	VMOVSD(paramAddress("bias"), biasErrorBound)
	VANDPD(avx2.broadcast(constantBits(absMask64)).AsX(), biasErrorBound, biasErrorBound)
	VMULSD(constantFloat64(0x1p-50), biasErrorBound, biasErrorBound)
	unrolledEnd := roundDown(d, 4*lanes)
	loop.run(func() (reg.Register, reg.Register, reg.Register) {
		prefetchSample := loop.clampToLast(indexed(loop.cursor, lookahead, 8, 0))
		scales := loadParam("scales")
		index := GP64()
		MOVL(prefetchSample, index.As32())
		PREFETCHT0(indexed(scales, index, 8, 0))
		MOVL(indirect(loop.cursor), index.As32())
		scale := XMM()
		VMOVSD(indexed(scales, index, 8, 0), scale)
		next := loadRowAddress(prefetchSample, quantized, d, 2)
		row := loadRowAddress(indirect(loop.cursor), quantized, d, 2)
		sums, j := avx2.newZeroVectors(4), newZeroRegister()
		step := func(i int) {
			if 2*i*lanes%cacheLineBytes == 0 {
				PREFETCHT0(indexed(next, j, 2, 2*i*lanes))
			}
			v := avx2.newVector()
			VPMOVSXWD(indexed(row, j, 2, 2*i*lanes), v)
			VCVTDQ2PS(v, v)
			VFMADD231PS(indexed(w, j, 4, i*avx2.bytes), v, sums[i])
		}
		emitLoop(j, unrolledEnd, 4*lanes, func() {
			for i := range sums {
				step(i)
			}
		})
		emitLoop(j, d, lanes, func() { step(0) })
		PREFETCHT0(indexed(next, j, 2, 0))
		score, errorBound := avx2.sumFloat32Lanes(reduceVectors(VADDPS, sums)), XMM()
		VCVTSS2SD(score, score, score)
		VFMADD213SD(paramAddress("bias"), scale, score)
		VMULSD(paramAddress("tolerance"), scale, errorBound)
		VADDSD(biasErrorBound, errorBound, errorBound)
		return score, errorBound, j
	})
}
