package main

import (
	"math"

	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
)

// The routines in this file implement asm.Float32Weights and asm.Float32Block.

func (s isa) broadcastFloat32(from Op) vector {
	v := s.newVector()
	VBROADCASTSS(from, v)
	return v
}

func constantFloat32(v float32) Mem { return constantBits(uint64(math.Float32bits(v))) }

// loadAsFloat32 converts 4 float64 values at low and 4 at high into one float32 vector.
func loadAsFloat32(low, high Mem) vector {
	v, upper := YMM(), XMM()
	setLow("VCVTPD2PSY", low, v.AsX(), v)
	VCVTPD2PSY(high, upper)
	VINSERTF128(U8(1), upper, v, v)
	return v
}

// refreshFloat32Weights converts d >= 8 weights. If |weight| exceeds its bound, the bound becomes
// 2·|weight|, or +Inf if |weight| >= 2^60. It compares bits as integers, so NaN exceeds any number.
func refreshFloat32Weights() {
	avx2.beginRoutine("refreshFloat32Weights")
	out := loadParam("out")
	bounds := loadParam("bounds")
	w := loadParam("w")
	last := loadParam("d")
	j := newZeroRegister()
	SUBQ(U8(8), last)
	absMask, boundsGrew := avx2.broadcast(constantBits(absMask32)), avx2.newZeroVector()
	scaleUp := avx2.broadcastFloat32(constantFloat32(0x1p69))
	scaleDown := avx2.broadcastFloat32(constantFloat32(0x1p-68))
	step := func(j gpRegister) {
		v := loadAsFloat32(indexed(w, j, 8, 0), indexed(w, j, 8, 32))
		exceedsBound := YMM()
		withinBounds := newLabel("withinBounds")
		VMOVUPS(v, indexed(out, j, 4, 0))
		VANDPS(absMask, v, v)
		VPCMPGTD(indexed(bounds, j, 4, 0), v, exceedsBound)
		VTESTPS(exceedsBound, exceedsBound)
		JZ(withinBounds)
		VORPS(exceedsBound, boundsGrew, boundsGrew)
		VMULPS(scaleUp, v, v)
		VMULPS(scaleDown, v, v)
		VPMAXSD(indexed(bounds, j, 4, 0), v, v)
		VMOVUPS(v, indexed(bounds, j, 4, 0))
		defineLabel(withinBounds)
	}
	emitLoop(j, last, 8, func() { step(j) })
	step(last)
	mask := GP64()
	VMOVMSKPS(boundsGrew, mask.As32())
	returnInt("boundsGrew", mask)
	endRoutine()
}

// loadFloat32Block converts and transposes 8 rows of d >= 4 values, and adds Σ bounds[j]·|x[j]| to
// absSums. The last 4 columns may overlap the previous ones.
func loadFloat32Block() {
	avx2.beginRoutine("loadFloat32Block")
	offsets := loadBlockOffsets()
	x := loadParam("x")
	out := loadParam("out")
	bounds := loadParam("bounds")
	step := loadParam("rowCount")
	SHLQ(U8(2), step)
	absMask, absSums := avx2.broadcast(constantBits(absMask32)), avx2.newZeroVectors(4)
	VMOVUPS(indirect(loadParam("absSums")), absSums[0])
	loadFourColumns := func() {
		var pairs, columns [4]vector
		for i := range pairs {
			pairs[i], columns[i] = loadAsFloat32(indexed(x, offsets[i], 8, 0), indexed(x, offsets[4+i], 8, 0)), YMM()
		}
		for half, unpack := range []func(...Op){VUNPCKLPS, VUNPCKHPS} {
			first, second := YMM(), YMM()
			unpack(pairs[1], pairs[0], first)
			unpack(pairs[3], pairs[2], second)
			VUNPCKLPD(second, first, columns[2*half])
			VUNPCKHPD(second, first, columns[2*half+1])
		}
		for c, column := range columns {
			VMOVUPS(column, indirect(out))
			ADDQ(step, out)
			VANDPS(absMask, column, column)
			VFMADD231PS(avx2.broadcastFloat32(indirect(bounds).Offset(4*c)), column, absSums[c])
		}
		ADDQ(U8(32), x)
		ADDQ(U8(16), bounds)
	}
	prefetch := func(offset int) {
		offsetsBase := loadParam("prefetchOffsets")
		for i := range offsets {
			column := loadParam("lookahead")
			ADDQ(indirect(offsetsBase).Offset(8*i), column)
			PREFETCHT0(indexed(x, column, 8, offset))
		}
	}
	remaining := paramAddress("d")
	eightColumns := newLabel("eightColumns")
	fourColumns := newLabel("fourColumns")
	tail := newLabel("tail")
	done := newLabel("packed")
	defineLabel(eightColumns)
	prefetch(0)
	CMPQ(remaining, U8(8))
	JLT(fourColumns)
	loadFourColumns()
	loadFourColumns()
	SUBQ(U8(8), remaining)
	JMP(eightColumns)
	defineLabel(fourColumns)
	CMPQ(remaining, U8(4))
	JLT(tail)
	loadFourColumns()
	SUBQ(U8(4), remaining)
	defineLabel(tail)
	overlap := copyToRegister(remaining)
	TESTQ(overlap, overlap)
	JZ(done)
	SUBQ(U8(4), overlap)
	LEAQ(indexed(x, overlap, 8, 0), x)
	LEAQ(indexed(bounds, overlap, 4, 0), bounds)
	IMULQ(step, overlap)
	ADDQ(overlap, out)
	loadFourColumns()
	defineLabel(done)
	prefetch(-8)
	VMOVUPS(reduceVectors(VADDPS, absSums), indirect(loadParam("absSums")))
	endRoutine()
}

// scoreFloat32Block scores d columns, a multiple of 4, for classCount classes that are step apart,
// in groups of as many as the registers hold. It adds biases or, if that is nil, the partial sums
// in out.
func (s isa) scoreFloat32Block() {
	s.beginRoutine("scoreFloat32Block")
	out := loadParam("out")
	step := loadParam("step")
	w := loadParam("w")
	stride := loadParam("stride")
	remaining := loadParam("classCount")
	SHLQ(U8(2), step)
	IMULQ(step, stride)
	tripleStride := GP64()
	LEAQ(indexed(stride, stride, 2, 0), tripleStride)
	scoreGroup := func(count int) {
		accumulatorCount := map[int]int{1: 4, 2: 4, 3: 4, 4: 2, 6: 2}[count]
		accumulatorCount = max(accumulatorCount, 1)
		sums, bases := s.newZeroVectors(count*accumulatorCount), []gpRegister{copyToRegister(w)}
		for len(bases)*4 < count {
			base := GP64()
			LEAQ(indexed(bases[len(bases)-1], stride, 4, 0), base)
			bases = append(bases, base)
		}
		columns, j := loadParam("columns"), newZeroRegister()
		emitLoop(j, paramAddress("d"), 4, func() {
			for c := range 4 {
				column := s.newVector()
				VMOVUPS(indirect(columns).Offset(c*s.bytes), column)
				for k := range count {
					weight := strided(bases[k/4], stride, tripleStride, k%4).Offset(4 * c)
					if sum := sums[k*accumulatorCount+c%accumulatorCount]; s == avx512 {
						VFMADD231PS_BCST(weight, column, sum)
					} else {
						VFMADD231PS(s.broadcastFloat32(weight), column, sum)
					}
				}
			}
			ADDQ(I32(4*s.bytes), columns)
			for _, base := range bases {
				ADDQ(U8(16), base)
			}
		})
		for k := range count {
			reduceVectors(VADDPS, sums[k*accumulatorCount:][:accumulatorCount])
			ADDQ(stride, w)
		}
		outStep := GP64()
		biases := loadParam("biases")
		addPartialSums := newLabel("addPartialSums")
		stored := newLabel("stored")
		IMUL3Q(U32(s.bytes/4), step, outStep)
		store := func(base func() Op) {
			for k := range count {
				VADDPS(base(), sums[k*accumulatorCount], sums[k*accumulatorCount])
				VMOVUPS(sums[k*accumulatorCount], indirect(out))
				ADDQ(outStep, out)
			}
		}
		TESTQ(biases, biases)
		JZ(addPartialSums)
		store(func() Op {
			bias := s.broadcastFloat32(indirect(biases))
			ADDQ(step, biases)
			return bias
		})
		MOVQ(biases, paramAddress("biases"))
		JMP(stored)
		defineLabel(addPartialSums)
		store(func() Op { return indirect(out) })
		defineLabel(stored)
	}
	top, done := newLabel("scoreGroup"), newLabel("scored")
	defineLabel(top)
	for _, count := range []int{12, 10, 8, 6, 4, 3, 2, 1} {
		tryFewer := newLabel("tryFewer")
		CMPQ(remaining, U8(count))
		JLT(tryFewer)
		scoreGroup(count)
		SUBQ(U8(count), remaining)
		JNZ(top)
		JMP(done)
		defineLabel(tryFewer)
	}
	defineLabel(done)
	endRoutine()
}

// rankFloat32Block implements asm.Float32Block.Rank. For each row it tracks the true class's score
// and the two highest scores of the other classes.
func (s isa) rankFloat32Block() {
	s.beginRoutine("rankFloat32Block")
	scores, k := loadParam("scores"), newZeroRegister()
	newNegativeInfinity := func() vector { return s.broadcastFloat32(constantFloat32(float32(math.Inf(-1)))) }
	trueClass := s.newVector()
	class := s.newZeroVector()
	competitor := s.newZeroVector()
	trueScore := s.newZeroVector()
	one := s.broadcastFloat32(constantBits(1))
	best := newNegativeInfinity()
	secondBest := newNegativeInfinity()
	negativeInfinity := newNegativeInfinity()
	VMOVUPS(indirect(loadParam("trueClasses")), trueClass)
	emitLoop(k, loadParam("classCount"), 1, func() {
		score, lesser := s.newVector(), s.newVector()
		VMOVUPS(indirect(scores), score)
		if s == avx512 {
			isTrueClass, isBetter := K(), K()
			VPCMPEQD(trueClass, class, isTrueClass)
			VBLENDMPS(score, trueScore, isTrueClass, trueScore)
			VBLENDMPS(negativeInfinity, score, isTrueClass, score)
			VCMPPS(greater, best, score, isBetter)
			VBLENDMPS(class, competitor, isBetter, competitor)
		} else {
			mask := YMM()
			VPCMPEQD(trueClass, class, mask)
			VBLENDVPS(mask, score, trueScore, trueScore)
			VBLENDVPS(mask, negativeInfinity, score, score)
			VCMPPS(greater, best, score, mask)
			VBLENDVPS(mask, class, competitor, competitor)
		}
		VMINPS(best, score, lesser)
		VMAXPS(lesser, secondBest, secondBest)
		VMAXPS(score, best, best)
		VPADDD(one, class, class)
		ADDQ(U8(s.bytes), scores)
	})
	VMOVUPS(competitor, indirect(loadParam("competitors")))

	Comment("4*absSums overflows to +Inf if a score or a difference of scores could overflow.")
	errorBound, masks := s.broadcastFloat32(constantFloat32(4)), newZeroRegister()
	VMULPS(indirect(loadParam("absSums")), errorBound, errorBound)
	VMULPS(s.broadcastFloat32(constantFloat32(0.25)), errorBound, errorBound)
	VMULPS(s.broadcastFloat32(paramAddress("relativeError")), errorBound, errorBound)
	appendExceedsMask := func(a, b vector) {
		difference, mask := s.newVector(), GP64()
		VSUBPS(b, a, difference)
		if s == avx512 {
			lanes := K()
			VCMPPS(greater, errorBound, difference, lanes)
			KMOVW(lanes, mask.As32())
		} else {
			VCMPPS(greater, errorBound, difference, difference)
			VMOVMSKPS(difference, mask.As32())
		}
		SHLQ(U8(16), masks)
		ORQ(mask, masks)
	}
	VSUBPS(best, trueScore, trueScore)
	appendExceedsMask(best, secondBest)
	appendExceedsMask(s.broadcastFloat32(paramAddress("low")), trueScore)
	appendExceedsMask(trueScore, s.broadcastFloat32(paramAddress("high")))
	returnInt("masks", masks)
	endRoutine()
}
