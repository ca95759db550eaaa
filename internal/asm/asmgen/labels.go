package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
)

// The routines in this file implement ../labels.go for d a multiple of 4.

func loadLabels() (low, high vector) {
	labels := indirect(loadParam("labels"))
	return avx2.broadcast(labels), avx2.broadcast(labels.Offset(8))
}

func labelScores() {
	avx2.beginRoutine("labelScores")
	cutoff := avx2.broadcast(paramAddress("cutoff"))
	low, high := loadLabels()
	forEachVector(nil, func(x vector, element func(string) Mem) {
		VCMPPD(greater, cutoff, x, x)
		VBLENDVPD(x, high, low, x)
		VMOVUPD(x, element("x"))
	})
	endRoutine()
}

func countLabels() {
	avx2.beginRoutine("countLabels")
	low, high := loadLabels()
	counts, count := avx2.newZeroVector(), GP64()
	forEachVector(nil, func(x vector, _ func(string) Mem) {
		isLow := YMM()
		VCMPPD(equal, low, x, isLow)
		VCMPPD(equal, high, x, x)
		VORPD(isLow, x, x)
		VPSUBQ(x, counts, counts)
	})
	VMOVQ(avx2.reduceTo64(VPADDQ, counts), count)
	returnInt("count", count)
	endRoutine()
}
