package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
)

// addScaled implements asm.AddScaled. It stores the remainder with scalar stores, because a masked
// store would stall the next row's loads.
func addScaled() {
	avx2.beginRoutine("addScaled")
	w := loadParam("w")
	x := loadParam("x")
	d := loadParam("d")
	j := newZeroRegister()
	c, zero := avx2.broadcast(paramAddress("c")), avx2.newZeroVector()
	step := func(offset int, v, c Op) {
		weights := YMM()
		VMULPD(indexed(x, j, 8, offset), c, v)
		VSUBPD(v, zero, v)
		VMOVUPD(indexed(w, j, 8, offset), weights)
		VSUBPD(v, weights, v)
		VMOVUPD(v, indexed(w, j, 8, offset))
	}
	emitLoop(j, roundDown(d, 4*avx2.laneCount()), 4*avx2.laneCount(), func() {
		for i := range 4 {
			step(i*avx2.bytes, avx2.newVector(), c)
		}
	})
	emitLoop(j, roundDown(d, avx2.laneCount()), avx2.laneCount(), func() { step(0, avx2.newVector(), c) })
	emitLoop(j, d, 1, func() {
		v, weight := XMM(), XMM()
		VMULSD(indexed(x, j, 8, 0), c.AsX(), v)
		VSUBSD(v, zero.AsX(), v)
		VMOVSD(indexed(w, j, 8, 0), weight)
		VSUBSD(v, weight, v)
		VMOVSD(v, indexed(w, j, 8, 0))
	})
	endRoutine()
}

// maxAbs implements maxAbsGo for n >= 8, and returns the result's bits: the maximum of the values'
// upper 32 bits, with the sign bit cleared.
func maxAbs() {
	avx2.beginRoutine("maxAbs")
	values := loadParam("values")
	last := loadParam("n")
	j := newZeroRegister()
	SUBQ(U8(8), last)
	upperHalf, maxima := avx2.broadcast(constantBits(0x7fffffff_00000000)), avx2.newZeroVectors(2)
	step := func(j gpRegister) {
		for i, maximum := range maxima {
			v := YMM()
			VANDPD(indexed(values, j, 8, 32*i), upperHalf, v)
			VPMAXUD(v, maximum, maximum)
		}
	}
	emitLoop(j, last, 8, func() { step(j) })
	step(last)
	VMOVSD(avx2.reduceTo64(VPMAXUD, reduceVectors(VPMAXUD, maxima)), addressOf(ReturnIndex(0)))
	endRoutine()
}

// transposePairs loads 4 pairs, and returns vectors of their first and of their second elements.
func transposePairs(pair func(i int) Mem) (firsts, seconds vector) {
	even, odd := YMM(), YMM()
	for i, v := range []vector{even, odd} {
		setLow("VMOVUPD", pair(i), v.AsX(), v)
		VINSERTF128(U8(1), pair(i+2), v, v)
	}
	firsts, seconds = YMM(), YMM()
	VUNPCKLPD(odd, even, firsts)
	VUNPCKHPD(odd, even, seconds)
	return firsts, seconds
}

// quantizeToInt16 computes out[j] = round(factor·x[j]) for d >= 8.
func quantizeToInt16() {
	avx2.beginRoutine("quantizeToInt16")
	out := loadParam("out")
	x := loadParam("x")
	last := loadParam("d")
	j := newZeroRegister()
	SUBQ(U8(8), last)
	factor := avx2.broadcast(paramAddress("factor"))
	step := func(j gpRegister) {
		halves := []vector{YMM(), YMM()}
		for i, v := range halves {
			VMULPD(indexed(x, j, 8, 32*i), factor, v)
			VCVTPD2DQY(v, v.AsX())
		}
		VPACKSSDW(halves[1].AsX(), halves[0].AsX(), halves[0].AsX())
		VMOVDQU(halves[0].AsX(), indexed(out, j, 2, 0))
	}
	emitLoop(j, last, 8, func() {
		PREFETCHT0(indexed(x, j, 8, 8192))
		step(j)
	})
	step(last)
	endRoutine()
}

// convertToFloat32 converts w for d >= 4, and returns an upper bound on Σ|w[j]|: the last vector
// may overlap the previous one.
func convertToFloat32() {
	avx2.beginRoutine("convertToFloat32")
	out := loadParam("out")
	w := loadParam("w")
	last := loadParam("d")
	j := newZeroRegister()
	SUBQ(U8(4), last)
	absMask, sums := avx2.broadcast(constantBits(absMask32)), avx2.newZeroVectors(4)
	step := func(i int, from Op) {
		v := XMM()
		VCVTPD2PSY(from, v)
		VMOVUPS(v, indexed(out, j, 4, 16*i))
		VANDPS(absMask.AsX(), v, v)
		VADDPS(v, sums[i].AsX(), sums[i].AsX())
	}
	emitLoop(j, roundDown(last, 16), 16, func() {
		for i := range sums {
			step(i, indexed(w, j, 8, 32*i))
		}
	})
	emitLoop(j, last, 4, func() { step(0, indexed(w, j, 8, 0)) })
	MOVQ(last, j)
	step(0, indexed(w, j, 8, 0))
	VMOVSS(avx2.sumFloat32Lanes(reduceVectors(VADDPS, sums)), addressOf(Return("absSum")))
	endRoutine()
}

// sortKeys is a rank sort that counts the smaller keys for 16 keys per iteration. It reads keys
// past index n and ignores them.
func sortKeys() {
	avx2.beginRoutine("sortKeys")
	out := loadParam("out")
	keys := loadParam("keys")
	n := loadParam("n")
	i := newZeroRegister()
	ranks := AllocLocal(16 * 8)
	top := newLabel("batch")
	defineLabel(top)
	batchKeys := make([]vector, 4)
	counts := avx2.newZeroVectors(4)
	j := newZeroRegister()
	for k := range batchKeys {
		batchKeys[k] = YMM()
		VMOVDQU(indexed(keys, i, 8, 32*k), batchKeys[k])
	}
	emitLoop(j, n, 1, func() {
		other := avx2.broadcast(indexed(keys, j, 8, 0))
		for k, count := range counts {
			smaller := YMM()
			VPCMPGTQ(other, batchKeys[k], smaller)
			VPSUBQ(smaller, count, count)
		}
	})
	for k, count := range counts {
		VMOVDQU(count, ranks.Offset(32*k))
	}
	stop, cursor := GP64(), GP64()
	LEAQ(indirect(i).Offset(16), stop)
	clampToMax(stop, n)
	LEAQ(ranks, cursor)
	emitLoop(i, stop, 1, func() {
		MOVQ(copyToRegister(indexed(keys, i, 8, 0)), indexed(out, copyToRegister(indirect(cursor)), 8, 0))
		ADDQ(U8(8), cursor)
	})
	CMPQ(i, n)
	JLT(top)
	endRoutine()
}
