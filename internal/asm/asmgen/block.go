package main

import (
	"math"

	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
)

// The routines in this file process a block of 8 rows, one row per vector lane, so that each lane
// computes a reference sum.

const (
	blockLanes = 8
	blockBytes = 8 * blockLanes
)

// vectorsPerBlock returns the number of vectors that hold one value per row of a block.
func (s isa) vectorsPerBlock() int { return blockLanes / s.laneCount() }

// readColumns loads and transposes the next laneCount/2 columns, each as vectorsPerBlock vectors.
func (s isa) readColumns(row func(i int) Mem) (columns [][]vector) {
	if s == avx2 {
		a, b := transposePairs(row)
		c, d := transposePairs(func(i int) Mem { return row(4 + i) })
		return [][]vector{{a, c}, {b, d}}
	}
	var evens, odds [2]vector
	for half := range 2 {
		pair := []vector{ZMM(), ZMM()}
		for i, v := range pair {
			setLow("VMOVUPD", row(4*half+i), v.AsY(), v)
			VINSERTF64X4(U8(1), row(4*half+i+2), v, v)
		}
		evens[half], odds[half] = ZMM(), ZMM()
		VUNPCKLPD(pair[1], pair[0], evens[half])
		VUNPCKHPD(pair[1], pair[0], odds[half])
	}
	for _, quarters := range []U8{0x88, 0xdd} {
		for _, halves := range [][2]vector{evens, odds} {
			v := ZMM()
			VSHUFF64X2(quarters, halves[1], halves[0], v)
			columns = append(columns, []vector{v})
		}
	}
	return columns
}

func (s isa) readColumn(row func(i int) Mem) []vector {
	if s == avx2 {
		return []vector{gather(row), gather(func(i int) Mem { return row(4 + i) })}
	}
	v, quarter := ZMM(), XMM()
	setLow("VMOVSD", row(0), v.AsX(), v)
	VMOVHPD(row(1), v.AsX(), v.AsX())
	for i := 1; i < 4; i++ {
		VMOVSD(row(2*i), quarter)
		VMOVHPD(row(2*i+1), quarter, quarter)
		VINSERTF64X2(U8(i), quarter, v, v)
	}
	return []vector{v}
}

// loadBlockOffsets loads the row offsets into registers.
func loadBlockOffsets() (offsets [blockLanes]gpRegister) {
	offsetsBase := loadParam("offsets")
	for i := range offsets {
		offsets[i] = copyToRegister(indirect(offsetsBase).Offset(8 * i))
	}
	return offsets
}

// scoreUnits scores the block for count units, and transposes the rows once for all of them.
func (s isa) scoreUnits(offsets [blockLanes]gpRegister, count int, unit, out func(k int) Mem, prefetch bool) {
	sums := make([][]vector, count)
	x := loadParam("x")
	j := newZeroRegister()
	for k := range sums {
		sums[k] = s.newZeroVectors(s.vectorsPerBlock())
	}
	row := func(i int) Mem { return indexed(x, offsets[i], 8, 0) }
	add := func(columns [][]vector) {
		for k := range sums {
			w := copyToRegister(unit(k).Offset(weightsOffset))
			for c, column := range columns {
				weight := s.broadcast(indexed(w, j, 8, 8*c))
				for part, values := range column {
					product := s.newVector()
					VMULPD(values, weight, product)
					VADDPD(product, sums[k][part], sums[k][part])
				}
			}
		}
		ADDQ(U8(8*len(columns)), x)
	}
	prefetchNext := func(skip LabelRef) {
		CMPQ(sliceLen("units"), U8(2*count)) // only in the last groups
		JGE(skip)
		offsetsBase := loadParam("offsets")
		for i := range blockLanes {
			PREFETCHT0(indexed(x, copyToRegister(indirect(offsetsBase).Offset(8*(blockLanes+i))), 8, 0))
		}
		defineLabel(skip)
	}
	step, vectorEnd := s.laneCount()/2, AllocLocal(8)
	MOVQ(roundDown(paramAddress("d"), step), vectorEnd)
	emitLoop(j, vectorEnd, step, func() {
		if prefetch {
			skip := newLabel("skip")
			TESTB(U8(7), j.As8())
			JNZ(skip)
			prefetchNext(skip)
		}
		add(s.readColumns(row))
	})
	emitLoop(j, paramAddress("d"), 1, func() { add([][]vector{s.readColumn(row)}) })
	if prefetch {
		SUBQ(U8(8), x)
		prefetchNext(newLabel("skip"))
	}
	for k := range sums {
		bias, dst := s.broadcast(unit(k).Offset(biasOffset)), out(k)
		for part, sum := range sums[k] {
			VADDPD(bias, sum, sum)
			VMOVUPD(sum, dst.Offset(part*s.bytes))
		}
	}
}

// scoreBlock implements scoreBlockGo, in groups of as many units as the registers hold. If one unit
// remains, the last group overlaps the previous one.
func (s isa) scoreBlock() {
	s.beginRoutine("scoreBlock")
	offsets := loadBlockOffsets()
	units := copyToRegister(sliceBase("units"))
	remaining := sliceLen("units")
	advance := func(count int) {
		ADDQ(I32(count*unitSize), units)
		ADDQ(I32(count*blockBytes), paramAddress("out"))
		ADDQ(I32(-count), remaining)
	}
	top, done := newLabel("group"), newLabel("scored")
	defineLabel(top)
	for _, count := range map[isa][]int{avx2: {5, 4, 3, 2}, avx512: {10, 8, 6, 4, 3, 2}}[s] {
		tryFewer := newLabel("tryFewer")
		CMPQ(remaining, U8(count))
		JLT(tryFewer)
		s.scoreUnits(offsets, count,
			func(k int) Mem { return indirect(units).Offset(k * unitSize) },
			func(k int) Mem { return indirect(loadParam("out")).Offset(k * blockBytes) }, true)
		advance(count)
		JZ(done)
		JMP(top)
		defineLabel(tryFewer)
	}
	advance(-1)
	JMP(top)
	defineLabel(done)
	endRoutine()
}

// rescoreBlock is scoreBlock for two units.
func (s isa) rescoreBlock() {
	s.beginRoutine("rescoreBlock")
	s.scoreUnits(loadBlockOffsets(), 2,
		func(k int) Mem { return indirect(loadParam([]string{"a", "b"}[k])) },
		func(k int) Mem { return indirect(loadParam([]string{"outA", "outB"}[k])) }, false)
	endRoutine()
}

// rankBlock implements rankBlockGo.
func (s isa) rankBlock() {
	s.beginRoutine("rankBlock")
	scores, k := loadParam("scores"), newZeroRegister()
	field := func(name string, part int) Mem { return indirect(loadParam(name)).Offset(part * s.bytes) }
	class := s.newZeroVector()
	one := s.broadcast(constantBits(1))
	zero := s.newZeroVector()
	competitors := s.newZeroVectors(s.vectorsPerBlock())
	nonFiniteFlags := s.newZeroVectors(s.vectorsPerBlock())
	trueScores := s.newZeroVectors(s.vectorsPerBlock())
	var trueClasses, bestScores []vector
	for part := range s.vectorsPerBlock() {
		trueClasses = append(trueClasses, s.newVector())
		bestScores = append(bestScores, s.newNegativeInfinity())
		VMOVUPD(field("trueClasses", part), trueClasses[part])
	}
	emitLoop(k, loadParam("classCount"), 1, func() {
		for part, best := range bestScores {
			score := s.newVector()
			VMOVUPD(indirect(scores).Offset(part*s.bytes), score)
			nonFinite := s.newVector()
			VMULPD(zero, score, nonFinite)
			VORPD(nonFinite, nonFiniteFlags[part], nonFiniteFlags[part])
			if s == avx512 {
				isOtherClass, isBetter := K(), K()
				VPCMPQ(notEqual, trueClasses[part], class, isOtherClass)
				VBLENDMPD(trueScores[part], score, isOtherClass, trueScores[part])
				VCMPPD(greater, best, score, isOtherClass, isBetter)
				VMAXPD(best, score, isOtherClass, best)
				VMOVAPD(class, isBetter, competitors[part])
				continue
			}
			mask := YMM()
			VPCMPEQQ(trueClasses[part], class, mask)
			VBLENDVPD(mask, score, trueScores[part], trueScores[part])
			VORPD(mask, score, score) // the true class's score becomes NaN, which VCMPPD and VMAXPD ignore
			VCMPPD(greater, best, score, mask)
			VMAXPD(best, score, best)
			VBLENDVPD(mask, class, competitors[part], competitors[part])
		}
		VPADDQ(one, class, class)
		ADDQ(U8(blockBytes), scores)
	})
	threshold, above := s.broadcast(paramAddress("threshold")), newZeroRegister()
	for part, margin := range trueScores {
		VSUBPD(bestScores[part], margin, margin)
		VADDPD(nonFiniteFlags[part], margin, margin)
		VMOVUPD(margin, field("margins", part))
		lanes := s.compareLanes(greater, threshold, margin)
		SHLQ(U8(part*s.laneCount()), lanes)
		ORQ(lanes, above)
		if s == avx512 {
			isNaN := K()
			VCMPPD(notEqual, zero, nonFiniteFlags[part], isNaN)
			VPBROADCASTQ(constantBits(math.MaxUint64), isNaN, competitors[part])
		} else {
			VCMPPD(notEqual, zero, nonFiniteFlags[part], nonFiniteFlags[part])
			VORPD(nonFiniteFlags[part], competitors[part], competitors[part])
		}
		VMOVUPD(competitors[part], field("competitors", part))
	}
	returnInt("above", above)
	endRoutine()
}
