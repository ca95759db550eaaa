package main

import (
	"math"

	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// The routines in this file implement asm.ApproximateCompetitor, 4 classes per iteration. The
// competitor is NoClass unless its score exceeds those of the remaining classes by more than
// errorBound.

// topScores tracks, per lane, the two highest scores of the classes other than the true class.
type topScores struct {
	classes, trueClass, trueScore vector
	best, secondBest, bestClass   vector
}

func (s isa) newNegativeInfinity() vector { return s.broadcast(constantFloat64(math.Inf(-1))) }

func newTopScores() topScores {
	s := topScores{
		classes:   YMM(),
		trueClass: avx2.broadcast(paramAddress("trueClass")),
		trueScore: avx2.newZeroVector(),
		bestClass: avx2.newZeroVector(),
	}
	VMOVDQU(laneIndices, s.classes)
	s.best, s.secondBest = avx2.newNegativeInfinity(), avx2.newNegativeInfinity()
	return s
}

func (s topScores) add(scores reg.Register) {
	mask, v := YMM(), YMM()
	VPCMPEQQ(s.trueClass, s.classes, mask)
	VBLENDVPD(mask, scores, s.trueScore, s.trueScore)
	VBLENDVPD(mask, avx2.newNegativeInfinity(), scores, scores)
	VCMPPD(greater, s.best, scores, mask)
	VBLENDVPD(mask, s.classes, s.bestClass, s.bestClass)
	VMINPD(s.best, scores, v)
	VMAXPD(v, s.secondBest, s.secondBest)
	VMAXPD(scores, s.best, s.best)
	VPADDQ(avx2.broadcast(constantBits(4)), s.classes, s.classes)
}

func (s topScores) finish(errorBound reg.Register) {
	maxScore, cutoff := YMM(), YMM()
	VPERM2F128(U8(1), s.best, s.best, maxScore)
	VMAXPD(s.best, maxScore, maxScore)
	VPERMILPD(U8(5), maxScore, cutoff)
	VMAXPD(cutoff, maxScore, maxScore)
	returnFloat("trueScore", avx2.reduceTo64(VORPD, s.trueScore))
	returnFloat("competitorScore", maxScore.AsX())
	returnFloat("errorBound", errorBound)

	nonFinite := XMM()
	VSUBSD(errorBound, errorBound, nonFinite) // NaN if errorBound is not finite, which makes both comparisons false
	VADDSD(nonFinite, errorBound, errorBound)
	VSUBPD(avx2.broadcast(errorBound), maxScore, cutoff)
	VCMPPD(greaterEqual, cutoff, s.best, s.best)
	VCMPPD(greaterEqual, cutoff, s.secondBest, s.secondBest)
	VANDPD(s.best, s.bestClass, s.bestClass)
	near := GP32()
	nearSecond := GP32()
	competitor := GP64()
	VMOVMSKPD(s.best, near)
	VMOVMSKPD(s.secondBest, nearSecond)
	VMOVQ(avx2.reduceTo64(VORPD, s.bestClass), competitor)
	POPCNTL(near, near)
	ADDL(nearSecond, near) // a lane's secondBest reaches the cutoff only if its best does
	undecided := copyToRegister(I32(-1))
	CMPL(near, U8(1))
	CMOVQNE(undecided, competitor)
	returnInt("competitor", competitor)
	endRoutine()
}

func (s isa) approximateCompetitor() {
	s.beginRoutine("approximateCompetitor")
	cursor := copyToRegister(sliceBase("units"))
	lastUnit := copyToRegister(sliceLen("units"))
	lastClass := AllocLocal(8)
	DECQ(lastUnit)
	MOVQ(lastUnit, lastClass)
	IMUL3Q(U32(unitSize), lastUnit, lastUnit)
	ADDQ(cursor, lastUnit)
	INCQ(lastUnit)
	x := loadParam("x")
	rowTail := s.newTail(paramAddress("d"))
	ranking := newTopScores()
	absSums := s.newZeroVectors(2)
	emitLoop(cursor, lastUnit, 4*unitSize, func() {
		Comment("Pad the last group with the last unit.")
		var weights [4]gpRegister
		biases := gather(func(i int) Mem {
			weights[i] = GP64()
			LEAQ(indirect(cursor).Offset(i*unitSize+1), weights[i])
			clampToMax(weights[i], lastUnit)
			return indirect(weights[i]).Offset(biasOffset - 1)
		})
		savedBiases := AllocLocal(32)
		VMOVUPD(biases, savedBiases)
		for _, w := range weights {
			MOVQ(indirect(w).Offset(weightsOffset-1), w)
		}
		t := productSums{s, s.broadcast(constantBits(absMask64)), s.newZeroVectors(4), append(absSums, absSums...)}
		addProducts := func(weights []gpRegister) {
			j := newZeroRegister()
			emitLoop(j, rowTail.start, s.laneCount(), func() {
				v := s.newVector()
				VMOVUPD(indexed(x, j, 8, 0), v)
				for i, w := range weights {
					t.add(i, indexed(w, j, 8, 0), v)
				}
			})
			for i, w := range weights {
				t.add(i, rowTail.load(w), rowTail.load(x))
			}
		}
		third := GP64()
		pair := newLabel("pair")
		added := newLabel("added")
		LEAQ(indirect(cursor).Offset(2*unitSize), third)
		CMPQ(third, lastUnit)
		JGE(pair)
		addProducts(weights[:])
		JMP(added)
		defineLabel(pair)
		addProducts(weights[:2])
		defineLabel(added)
		low := s.addPairs(t.sums[0], t.sums[1])
		high := s.addPairs(t.sums[2], t.sums[3])
		s.reduceTo256(VADDPD, low)
		s.reduceTo256(VADDPD, high)
		scores, v := YMM(), s.newZeroVector()
		VPERM2F128(U8(0x21), high.AsY(), low.AsY(), scores)
		VBLENDPD(U8(0xc), high.AsY(), low.AsY(), low.AsY())
		VADDPD(low.AsY(), scores, scores)
		VADDPD(savedBiases, scores, scores)
		VANDPD(savedBiases, t.absMask.AsY(), v.AsY())
		VADDPD(v, absSums[0], absSums[0])
		VPCMPGTQ(avx2.broadcast(lastClass), ranking.classes, v.AsY())
		VBLENDVPD(v.AsY(), avx2.newNegativeInfinity(), scores, scores)
		ranking.add(scores)
	})
	errorBound := s.reduceTo64(VADDPD, reduceVectors(VADDPD, absSums))
	scaleToErrorBound(errorBound, computeRelativeError(paramAddress("d")))
	ranking.finish(errorBound)
}
