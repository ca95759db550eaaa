package main

import (
	"math"

	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
)

// The routines in this file have one class per vector lane.

// A pass accumulates the scores of a range of classes in registers. offset is the byte offset of
// the range's first score.
type pass struct {
	sums   []vector
	offset gpRegister
}

// emitPasses processes classCount classes, a multiple of 4, in as few passes as the registers
// allow. These routines are memory-bound, so AVX-512 would not be faster.
func emitPasses(body func(p pass)) {
	const maxVectors = 13
	remaining, offset := loadParam("classCount"), newZeroRegister()
	top, done := newLabel("pass"), newLabel("scored")
	defineLabel(top)
	for vectorCount := 1; vectorCount < maxVectors; vectorCount++ {
		tryMore := newLabel("tryMore")
		CMPQ(remaining, U8(4*vectorCount))
		JNE(tryMore)
		body(pass{avx2.newZeroVectors(vectorCount), offset})
		JMP(done)
		defineLabel(tryMore)
	}
	body(pass{avx2.newZeroVectors(maxVectors), offset})
	ADDQ(I32(32*maxVectors), offset)
	SUBQ(U8(4*maxVectors), remaining)
	JNZ(top)
	defineLabel(done)
	endRoutine()
}

// prefetch prefetches the pass's weights, which have weightBytes bytes each.
func (p pass) prefetch(weights Mem, weightBytes int) {
	last := 4 * weightBytes * (len(p.sums) - 1) // the last vector, which lies within one cache line
	for offset := 0; offset < last; offset += cacheLineBytes {
		PREFETCHT0(weights.Offset(offset))
	}
	PREFETCHT0(weights.Offset(last))
}

// add adds value times the weights to the sums.
func (p pass) add(value, weights Mem, weightBytes int) {
	x := avx2.broadcast(value)
	for i, sum := range p.sums {
		product := YMM()
		if part := weights.Offset(4 * weightBytes * i); weightBytes == 4 {
			VCVTPS2PD(part, product)
			VMULPD(product, x, product)
		} else {
			VMULPD(part, x, product)
		}
		VADDPD(product, sum, sum)
	}
}

// store sets the vectors at out to the sums plus those at base.
func (p pass) store(base, out gpRegister) {
	for i, sum := range p.sums {
		VADDPD(indexed(base, p.offset, 1, 32*i), sum, sum)
		VMOVUPD(sum, indexed(out, p.offset, 1, 32*i))
	}
}

func scorePanel(name string, weightBytes int) {
	avx2.beginRoutine(name)
	cols := copyToRegister(sliceBase("cols"))
	values := copyToRegister(sliceBase("values"))
	count := copyToRegister(sliceLen("cols"))
	nextCols := copyToRegister(sliceBase("nextCols"))
	nextLast := copyToRegister(sliceLen("nextCols"))
	classCount := loadParam("classCount")
	DECQ(nextLast)
	emitPasses(func(p pass) {
		k, panel := newZeroRegister(), loadParam("panel")
		firstClass := copyToRegister(p.offset)
		SHRQ(U8(3), firstClass)
		LEAQ(indexed(panel, firstClass, weightBytes, 0), panel)
		emitLoop(k, count, 1, func() {
			next, column := copyToRegister(k), GP64()
			clampToMax(next, nextLast)
			MOVL(indexed(nextCols, next, 4, 0), next.As32())
			IMULQ(classCount, next)
			MOVL(indexed(cols, k, 4, 0), column.As32())
			IMULQ(classCount, column)
			p.prefetch(indexed(panel, next, weightBytes, 0), weightBytes)
			p.add(indexed(values, k, 8, 0), indexed(panel, column, weightBytes, 0), weightBytes)
		})
		emitLoop(k, sliceLen("nextCols"), 1, func() {
			next := GP64()
			MOVL(indexed(nextCols, k, 4, 0), next.As32())
			IMULQ(classCount, next)
			p.prefetch(indexed(panel, next, weightBytes, 0), weightBytes)
		})
		p.store(loadParam("biases"), loadParam("out"))
	})
}

func prefetch() {
	avx2.beginRoutine("prefetch")
	address := loadParam("address")
	last := loadParam("byteCount")
	offset := newZeroRegister()
	DECQ(last)
	emitLoop(offset, last, cacheLineBytes, func() { PREFETCHT0(indexed(address, offset, 1, 0)) })
	PREFETCHT0(indexed(address, last, 1, 0))
	RET()
}

// findCompetitor implements asm.FindCompetitor for n >= 4. One pass finds the maximum score of the
// other classes, and a second finds the first class with that score. The last vector may overlap
// the previous one.
func findCompetitor() {
	avx2.beginRoutine("findCompetitor")
	scores, last := loadParam("scores"), loadParam("n")
	SUBQ(U8(4), last)
	trueClass := avx2.broadcast(paramAddress("trueClass"))
	maxScore := avx2.newNegativeInfinity()
	nonFinite := avx2.newZeroVector()
	zero := avx2.newZeroVector()
	negativeInfinity := avx2.broadcast(constantFloat64(math.Inf(-1)))
	// forEachScoreVector emits a loop over the scores. In others, the true class's score is -Inf.
	forEachScoreVector := func(body func(raw Mem, others, classes vector)) {
		k := newZeroRegister()
		classes := YMM()
		four := avx2.broadcast(constantBits(4))
		step := func() {
			others, isTrueClass := YMM(), YMM()
			VPCMPEQQ(trueClass, classes, isTrueClass)
			VMOVUPD(indexed(scores, k, 8, 0), others)
			VBLENDVPD(isTrueClass, negativeInfinity, others, others)
			body(indexed(scores, k, 8, 0), others, classes)
		}
		VMOVDQU(laneIndices, classes)
		emitLoop(k, last, 4, func() {
			step()
			VPADDQ(four, classes, classes)
		})
		MOVQ(last, k)
		VPBROADCASTQ(paramAddress("n"), classes)
		VPSUBQ(four, classes, classes)
		VPADDQ(laneIndices, classes, classes)
		step()
	}
	forEachScoreVector(func(raw Mem, others, _ vector) {
		v := YMM()
		VMULPD(raw, zero, v)
		VORPD(v, nonFinite, nonFinite)
		VMAXPD(others, maxScore, maxScore)
	})
	best := avx2.reduceTo64(VMAXPD, maxScore)
	maxScores, firstClasses := avx2.broadcast(best), avx2.broadcast(constantBits(math.MaxInt32))
	forEachScoreVector(func(_ Mem, others, classes vector) {
		VCMPPD(notEqual, maxScores, others, others)
		VPOR(others, classes, others)
		VPMINUD(others, firstClasses, firstClasses)
	})
	first := GP64()
	VMOVQ(avx2.reduceTo64(VPMINUD, firstClasses), first)
	returnInt("competitor", first)
	VADDSD(avx2.reduceTo64(VORPD, nonFinite), best, best)
	returnFloat("score", best)
	endRoutine()
}
