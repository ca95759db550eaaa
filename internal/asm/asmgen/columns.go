package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
)

// The routines in this file implement ../columns.go for d a multiple of 4.

// forEachVector emits a loop over the columns. In body, x holds the row's current 4 values, and
// element(name) is the address of the corresponding values of a parameter in paramNames.
func forEachVector(paramNames []string, body func(x vector, element func(name string) Mem)) {
	bases, j := map[string]gpRegister{}, newZeroRegister()
	for _, name := range append(paramNames, "x") {
		bases[name] = loadParam(name)
	}
	element := func(name string) Mem { return indexed(bases[name], j, 8, 0) }
	emitLoop(j, loadParam("d"), 4, func() {
		x := YMM()
		VMOVUPD(element("x"), x)
		body(x, element)
	})
}

// prefetchRows prefetches 8 KB ahead, for routines that read a whole dataset sequentially.
func prefetchRows(element func(name string) Mem) { PREFETCHT0(element("x").Offset(8192)) }

func addInto(sum Mem, v vector) {
	total := YMM()
	VADDPD(sum, v, total)
	VMOVUPD(total, sum)
}

func countNonZeros() {
	avx2.beginRoutine("countNonZeros")
	zero, one := avx2.newZeroVector(), avx2.broadcast(constantFloat64(1))
	forEachVector([]string{"counts"}, func(x vector, element func(string) Mem) {
		prefetchRows(element)
		VCMPPD(notEqual, zero, x, x)
		VANDPD(one, x, x)
		addInto(element("counts"), x)
	})
	endRoutine()
}

func addDeviations() {
	avx2.beginRoutine("addDeviations")
	absMask := avx2.broadcast(constantBits(absMask64))
	forEachVector([]string{"sums", "absSums", "origins"}, func(x vector, element func(string) Mem) {
		prefetchRows(element)
		VSUBPD(element("origins"), x, x)
		addInto(element("sums"), x)
		VANDPD(absMask, x, x)
		addInto(element("absSums"), x)
	})
	endRoutine()
}

func addSquares() {
	avx2.beginRoutine("addSquares")
	absMask := avx2.broadcast(constantBits(absMask64))
	forEachVector([]string{"sumSquares", "absSums", "means", "scales"}, func(x vector, element func(string) Mem) {
		prefetchRows(element)
		VSUBPD(element("means"), x, x)
		VMULPD(element("scales"), x, x)
		VANDPD(absMask, x, x)
		addInto(element("absSums"), x)
		VMULPD(x, x, x)
		addInto(element("sumSquares"), x)
	})
	endRoutine()
}

// forEachZScore is forEachVector with the z-scores in place of x.
func forEachZScore(body func(z vector, element func(name string) Mem)) {
	absMask := avx2.broadcast(constantBits(absMask64))
	forEachVector([]string{"out", "means", "inverseScales", "tolerances"}, func(x vector, element func(string) Mem) {
		exceedsTolerance := YMM()
		VSUBPD(element("means"), x, x)
		VANDPD(absMask, x, exceedsTolerance)
		VCMPPD(notLessEqual, element("tolerances"), exceedsTolerance, exceedsTolerance)
		VANDPD(exceedsTolerance, x, x)
		VMULPD(element("inverseScales"), x, x)
		body(x, element)
	})
}

func zSquares() {
	avx2.beginRoutine("zSquares")
	forEachZScore(func(z vector, element func(string) Mem) {
		prefetchRows(element)
		VMULPD(z, z, z)
		VMOVUPD(z, element("out"))
	})
	endRoutine()
}

func zDirection() {
	avx2.beginRoutine("zDirection")
	sum := avx2.newZeroVector()
	forEachZScore(func(z vector, element func(string) Mem) {
		VMULPD(element("inverseScales"), z, z)
		VMOVUPD(z, element("out"))
		VMULPD(element("means"), z, z)
		VADDPD(z, sum, sum)
	})
	VMOVUPD(sum, indirect(loadParam("sums")))
	endRoutine()
}
