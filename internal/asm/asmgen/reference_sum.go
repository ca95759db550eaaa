package main

import (
	"math"

	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"

	"perceptron/internal/asm"
)

// The routines in this file compute reference sums, one row per vector lane.

// blockSums accumulates the reference sums of 8 rows.
type blockSums struct {
	isa
	rows [8]gpRegister
	w, j gpRegister
	sums []vector
}

func (b *blockSums) start() { b.j, b.sums = newZeroRegister(), b.newZeroVectors(b.vectorsPerBlock()) }

// columnsPerStep returns the number of columns that addStep processes.
func (b *blockSums) columnsPerStep() int { return b.laneCount() / 2 }

func (b *blockSums) rowAddresses(offset int) func(i int) Mem {
	return func(i int) Mem { return indexed(b.rows[i], b.j, 8, offset) }
}

func (b *blockSums) add(offset int, columns ...[]vector) {
	for c, column := range columns {
		weight := b.broadcast(indexed(b.w, b.j, 8, offset+8*c))
		for part, values := range column {
			VMULPD(weight, values, values)
			VADDPD(values, b.sums[part], b.sums[part])
		}
	}
}

func (b *blockSums) addStep(offset int) { b.add(offset, b.readColumns(b.rowAddresses(offset))...) }

// finish adds the columns from j to d, and then the bias.
func (b *blockSums) finish(bias vector) {
	emitLoop(b.j, roundDown(paramAddress("d"), b.columnsPerStep()), b.columnsPerStep(), func() { b.addStep(0) })
	emitLoop(b.j, paramAddress("d"), 1, func() { b.add(0, b.readColumn(b.rowAddresses(0))) })
	for _, sum := range b.sums {
		VADDPD(bias, sum, sum)
	}
}

// gather loads 4 values with scalar loads. VGATHER is slower on most processors.
func gather(value func(i int) Mem) vector {
	v, upper := YMM(), XMM()
	setLow("VMOVSD", value(0), v.AsX(), v)
	VMOVHPD(value(1), v.AsX(), v.AsX())
	VMOVSD(value(2), upper)
	VMOVHPD(value(3), upper, upper)
	VINSERTF128(U8(1), upper, v, v)
	return v
}

// scoreRows implements scoreRowsGo for blocks of 8 rows. It prefetches prefetchBytes ahead in each
// row.
func (s isa) scoreRows() {
	s.beginRoutine("scoreRows")
	b := blockSums{isa: s, w: loadParam("w")}
	out := loadParam("out")
	stride := loadParam("stride")
	bias := s.broadcast(paramAddress("bias"))
	b.rows[0] = loadParam("x")
	for i := 1; i < 8; i++ {
		b.rows[i] = GP64()
		LEAQ(indexed(b.rows[i-1], stride, 8, 0), b.rows[i])
	}
	prefetch := func() {
		offset := loadParam("prefetchBytes")
		LEAQ(indexed(offset, b.j, 8, 0), offset)
		for _, row := range b.rows {
			PREFETCHT0(indexed(row, offset, 1, 0))
		}
	}
	block, prefetched := newLabel("block"), newLabel("prefetched")
	defineLabel(block)
	b.start()
	emitLoop(b.j, roundDown(paramAddress("d"), 8), 8, func() {
		prefetch()
		for column := 0; column < 8; column += b.columnsPerStep() {
			b.addStep(8 * column)
		}
	})
	CMPQ(b.j, paramAddress("d"))
	JEQ(prefetched)
	prefetch()
	defineLabel(prefetched)
	b.finish(bias)
	for half, sum := range b.sums {
		VMOVUPD(sum, indirect(out).Offset(32*half))
	}
	ADDQ(U8(64), out)
	step := loadParam("stride")
	SHLQ(U8(6), step)
	for _, row := range b.rows {
		ADDQ(step, row)
	}
	DECQ(paramAddress("blockCount"))
	JNZ(block)
	endRoutine()
}

// scoreColumns implements scoreColumnsGo for n >= asm.ColumnMajorBatchRows. The last batch may
// overlap the previous one.
func scoreColumns() {
	avx2.beginRoutine("scoreColumns")
	const batchRows = asm.ColumnMajorBatchRows
	w := loadParam("w")
	stride := loadParam("stride")
	last := loadParam("n")
	i := newZeroRegister()
	SUBQ(U8(batchRows), last)
	bias := avx2.broadcast(paramAddress("bias"))
	step := func(i gpRegister) {
		sums := avx2.newZeroVectors(batchRows / 4)
		column := loadParam("x")
		j := newZeroRegister()
		LEAQ(indexed(column, i, 8, 0), column)
		emitLoop(j, paramAddress("d"), 1, func() {
			weight := avx2.broadcast(indexed(w, j, 8, 0))
			for k, sum := range sums {
				if k%2 == 0 {
					PREFETCHT0(indirect(column).Offset(8*batchRows + 32*k))
				}
				product := YMM()
				VMULPD(indirect(column).Offset(32*k), weight, product)
				VADDPD(product, sum, sum)
			}
			LEAQ(indexed(column, stride, 8, 0), column)
		})
		out := loadParam("out")
		for k, sum := range sums {
			VADDPD(bias, sum, sum)
			VMOVUPD(sum, indexed(out, i, 8, 32*k))
		}
	}
	emitLoop(i, last, batchRows, func() { step(i) })
	step(last)
	endRoutine()
}

// loadRowAddress returns a register with the address of sample's row.
func loadRowAddress(sample Mem, x, stride Op, elementBytes int) gpRegister {
	row := GP64()
	MOVL(sample, row.As32())
	IMULQ(stride, row)
	SHLQ(U8(math.Ilogb(float64(elementBytes))), row)
	ADDQ(x, row)
	return row
}

// scanShortRows implements scanRowsGo for 8 or more samples, 8 per iteration. It finds the first
// mistake in a bit mask, because a branch per row would be mispredicted.
func scanShortRows() {
	avx2.beginRoutine("scanShortRows")
	const maxSamples, lookahead = 1 << 13, 48
	b := blockSums{isa: avx2, w: loadParam("w")}
	cursor, last := copyToRegister(sliceBase("samples")), AllocLocal(8)
	count := copyToRegister(sliceLen("samples"))
	clampToMax(count, copyToRegister(I32(maxSamples)))
	LEAQ(indexed(cursor, count, 8, -64), count)
	MOVQ(count, last)
	bias, threshold := avx2.broadcast(paramAddress("bias")), avx2.broadcast(paramAddress("threshold"))
	absMask := avx2.broadcast(constantBits(absMask64))
	infinity := avx2.broadcast(constantFloat64(math.Inf(1)))
	sign := avx2.broadcast(constantBits(1 << 63))

	block := newLabel("block")
	sum := newLabel("sum")
	stop := newLabel("stop")
	allAbove := newLabel("allAbove")
	finish := newLabel("finish")
	defineLabel(block)
	Comment("Prefetch, unless x fits in the cache, few samples remain, or the rows are sequential.")
	CMPB(paramAddress("prefetch"), U8(0))
	JEQ(sum)
	next := GP64()
	LEAQ(indirect(cursor).Offset(8*lookahead), next)
	CMPQ(next, last)
	JHI(sum)
	rowSpan := GP32()
	MOVL(indirect(next).Offset(8*7), rowSpan)
	SUBL(indirect(next), rowSpan)
	CMPL(rowSpan, U8(16))
	JCS(sum)
	d := loadParam("d")
	for i := range 8 {
		row := loadRowAddress(indirect(next).Offset(8*i), paramAddress("x"), paramAddress("stride"), 8)
		j := newZeroRegister()
		emitLoop(j, d, cacheLineBytes/8, func() { PREFETCHT0(indexed(row, j, 8, 0)) })
		PREFETCHT0(indexed(row, d, 8, -8))
	}

	defineLabel(sum)
	x, stride := loadParam("x"), loadParam("stride")
	for i := range b.rows {
		b.rows[i] = GP64()
		MOVL(indirect(cursor).Offset(8*i), b.rows[i].As32())
		IMULQ(stride, b.rows[i])
		LEAQ(indexed(x, b.rows[i], 8, 0), b.rows[i])
	}
	b.start()
	b.finish(bias)
	finite := []vector{YMM(), YMM()}
	for half, margin := range b.sums {
		VANDPD(absMask, margin, finite[half])
		VCMPPD(less, infinity, finite[half], finite[half])
		flip := YMM()
		VMOVDQU(indirect(cursor).Offset(32*half), flip)
		VPSLLQ(U8(31), flip, flip) // class 1 sets the sign bit
		VANDNPD(sign, flip, flip)
		VXORPD(flip, margin, margin)
	}
	compareMargins := func(predicate U8) gpRegister {
		halves := []gpRegister{GP64(), GP64()}
		for half, margin := range b.sums {
			v := YMM()
			VCMPPD(predicate, threshold, margin, v)
			VANDPD(finite[half], v, v)
			VMOVMSKPD(v, halves[half].As32())
		}
		SHLL(U8(4), halves[1].As32())
		ORL(halves[1].As32(), halves[0].As32())
		return halves[0]
	}
	first, status := compareMargins(greater), GP64()
	XORL(U32(0xff), first.As32())
	JNZ(stop)
	CMPQ(cursor, last)
	JEQ(allAbove)
	ADDQ(U8(64), cursor)
	clampToMax(cursor, last) // the last block may overlap samples that were above the threshold
	JMP(block)

	defineLabel(allAbove)
	MOVL(U32(7), first.As32())
	MOVL(U32(aboveThreshold), status.As32())
	JMP(finish)

	defineLabel(stop)
	TZCNTL(first.As32(), first.As32())
	BTL(first.As32(), compareMargins(less).As32())
	MOVL(U32(undetermined), status.As32())
	SBBL(U8(0), status.As32()) // belowThreshold is undetermined-1

	defineLabel(finish)
	SUBQ(sliceBase("samples"), cursor)
	SHRQ(U8(3), cursor)
	ADDQ(first, cursor)
	returnScanResults(cursor, status)
	endRoutine()
}
