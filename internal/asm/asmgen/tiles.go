package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
)

// scoreTiles implements asm.Tiles.Score, for as many tiles per pass as the registers hold. The
// first pass prefetches the next 8 rows, assuming that rows are contiguous.
func (s isa) scoreTiles() {
	s.beginRoutine("scoreTiles")
	tile := loadParam("tiles")
	stride := loadParam("stride")
	tripleStride := GP64()
	firstClass := newZeroRegister()
	tileBytes := loadParam("d")
	SHLQ(U8(3), stride)
	LEAQ(indexed(stride, stride, 2, 0), tripleStride)
	INCQ(tileBytes)
	IMUL3Q(U32(s.bytes), tileBytes, tileBytes)
	zero, nonFinite := s.newZeroVector(), s.newZeroVector()
	scoreGroup := func(count int, prefetch bool) {
		sums := s.newZeroVectors(count * blockLanes)
		low := loadParam("x")
		high := GP64()
		next := GP64()
		LEAQ(indexed(low, stride, 4, 0), high)
		LEAQ(indexed(low, stride, 8, 0), next)
		currentTiles := []Mem{indirect(tile), indexed(tile, tileBytes, 1, 0)}[:count]
		emitLoop(newZeroRegister(), paramAddress("d"), 1, func() {
			weights := make([]vector, count)
			for t := range weights {
				weights[t] = s.newVector()
				VMOVUPD(currentTiles[t], weights[t])
			}
			for i := range blockLanes {
				value := s.broadcast(strided([]gpRegister{low, high}[i/4], stride, tripleStride, i%4))
				for t := range weights {
					product, sum := s.newVector(), sums[t*blockLanes+i]
					VMULPD(value, weights[t], product)
					VADDPD(product, sum, sum)
				}
			}
			if prefetch {
				PREFETCHT0(indirect(next))
				ADDQ(U8(cacheLineBytes), next)
			}
			ADDQ(U8(s.bytes), tile)
			ADDQ(U8(8), low)
			ADDQ(U8(8), high)
		})
		for t, biases := range currentTiles {
			out := loadParam("out")
			classCount := loadParam("classCount")
			outIndex := GP64()
			LEAQ(indirect(classCount).Offset(-s.laneCount()), outIndex)
			clampToMax(outIndex, firstClass)
			for _, sum := range sums[t*blockLanes:][:blockLanes] {
				VADDPD(biases, sum, sum)
				VMOVUPD(sum, indexed(out, outIndex, 8, 0))
				ADDQ(classCount, outIndex)
				VMULPD(zero, sum, sum)
				VORPD(sum, nonFinite, nonFinite)
			}
			ADDQ(U8(s.laneCount()), firstClass)
		}
		LEAQ(currentTiles[count-1].Offset(s.bytes), tile)
	}
	scoreGroup(1, true)
	if s == avx512 {
		lastTileClass := loadParam("classCount")
		SUBQ(U8(s.laneCount()), lastTileClass)
		emitLoop(firstClass, lastTileClass, 0, func() { scoreGroup(2, false) })
	}
	emitLoop(firstClass, paramAddress("classCount"), 0, func() { scoreGroup(1, false) })
	returnInt("nonFinite", s.compareLanes(notEqual, zero, nonFinite))
	endRoutine()
}
