package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
)

// The routines in this file copy weights into a float32 panel.

func transpose4x4(rows [4]vector) (columns [4]vector) {
	for odd, unpack := range []instruction{VUNPCKLPD, VUNPCKHPD} {
		first, second := YMM(), YMM()
		unpack(rows[1], rows[0], first)
		unpack(rows[3], rows[2], second)
		columns[odd], columns[2+odd] = YMM(), YMM()
		VPERM2F128(U8(0x20), second, first, columns[odd])
		VPERM2F128(U8(0x31), second, first, columns[2+odd])
	}
	return columns
}

// forEach4x4 emits a loop over d columns, a multiple of 4. In body, source(k) is the address of the
// current 4 values of vector k, and each call of nextColumn returns the next column's address in
// the panel.
func forEach4x4(body func(source func(k int) Mem, nextColumn func() Mem)) {
	sources := []gpRegister{loadParam("a"), loadParam("b"), loadParam("c"), loadParam("e")}
	strideBytes := loadParam("stride")
	j := newZeroRegister()
	SHLQ(U8(2), strideBytes)
	panel := loadParam("panel")
	SUBQ(strideBytes, panel)
	emitLoop(j, loadParam("d"), 4, func() {
		body(func(k int) Mem { return indexed(sources[k], j, 8, 0) }, func() Mem {
			ADDQ(strideBytes, panel)
			return indirect(panel)
		})
	})
}

func interleaveFloat32() {
	avx2.beginRoutine("interleaveFloat32")
	differences := avx2.newZeroVector()
	forEach4x4(func(source func(int) Mem, nextColumn func() Mem) {
		var rows [4]vector
		for k := range rows {
			rows[k] = YMM()
			PREFETCHT0(source(k).Offset(512))
			VMOVUPD(source(k), rows[k])
		}
		for _, column := range transpose4x4(rows) {
			rounded, roundTrip := XMM(), YMM()
			VCVTPD2PSY(column, rounded)
			VMOVUPS(rounded, nextColumn())
			VCVTPS2PD(rounded, roundTrip)
			VSUBPD(column, roundTrip, roundTrip)
			VORPD(roundTrip, differences, differences)
		}
	})
	returnInt("inexact", avx2.compareLanes(notEqual, avx2.newZeroVector(), differences))
	endRoutine()
}
