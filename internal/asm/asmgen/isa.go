package main

import (
	"fmt"
	"math"
	"slices"

	. "github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/ir"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// An isa is an instruction set and its vector size.
type isa struct {
	name  string
	bytes int
}

var (
	avx2   = isa{"AVX2", 32}
	avx512 = isa{"AVX512", 64}
)

const cacheLineBytes = 64

type (
	vector     = reg.VecVirtual
	gpRegister = reg.GPVirtual
)

// laneCount returns the number of float64 lanes in a vector.
func (s isa) laneCount() int { return s.bytes / 8 }

func (s isa) beginRoutine(routine string) { Implement(routine + s.name); Attributes(NOSPLIT) }

func endRoutine() {
	VZEROUPPER()
	RET()
}

func (s isa) newVector() vector {
	if s == avx512 {
		return ZMM()
	}
	return YMM()
}

func (s isa) newZeroVector() vector {
	v := s.newVector()
	Instruction(&ir.Instruction{Opcode: "VXORPD", Operands: []Op{v.AsX(), v.AsX(), v.AsX()}, Outputs: []Op{v}})
	return v
}

// setLow emits an instruction that writes the low part of v and zeroes the rest. avo does not model
// the zeroing, and would treat the register as live from the start of the routine.
func setLow(opcode string, from Op, low reg.Register, v vector) {
	Instruction(&ir.Instruction{Opcode: opcode, Operands: []Op{from, low}, Inputs: []Op{from}, Outputs: []Op{v}})
}

func (s isa) newZeroVectors(n int) []vector {
	vectors := make([]vector, n)
	for i := range vectors {
		vectors[i] = s.newZeroVector()
	}
	return vectors
}

func (s isa) broadcast(from Op) vector {
	v := s.newVector()
	VBROADCASTSD(from, v)
	return v
}

var (
	constants = map[uint64]Mem{}
	// trailingOnes is 3 lanes of zeros followed by 4 lanes of ones. leadingOnes is 8 lanes of ones
	// followed by 8 lanes of zeros.
	trailingOnes, leadingOnes, signTable, laneIndices Mem
)

func defineTable(name string, words ...uint64) Mem {
	address := GLOBL(name, RODATA|NOPTR)
	for i, word := range words {
		DATA(8*i, U64(word))
	}
	return address
}

func defineTables() {
	const ones = math.MaxUint64
	trailingOnes = defineTable("trailingOnes", 0, 0, 0, ones, ones, ones, ones)
	leadingOnes = defineTable("leadingOnes", append(slices.Repeat([]uint64{ones}, 8), make([]uint64, 8)...)...)
	signTable = defineTable("signs", math.Float64bits(-1), math.Float64bits(1))
	laneIndices = defineTable("laneIndices", 0, 1, 2, 3)
}

// constantBits returns the address of a read-only 64-bit constant.
func constantBits(word uint64) Mem {
	if _, ok := constants[word]; !ok {
		constants[word] = defineTable(fmt.Sprintf("x%016x", word), word)
	}
	return constants[word]
}

func constantFloat64(v float64) Mem { return constantBits(math.Float64bits(v)) }

const (
	absMask64 = math.MaxInt64
	absMask32 = 0x7fffffff_7fffffff
)

// Predicates of VCMPPD. On NaN, notEqual and notLessEqual are true and the others are false.
const (
	equal        = U8(0x00)
	less         = U8(0x11)
	notEqual     = U8(0x04)
	notLessEqual = U8(0x16)
	greaterEqual = U8(0x1d)
	greater      = U8(0x1e)
)

func loadParam(name string) gpRegister {
	r := GP64()
	Load(Param(name), r)
	return r
}

// paramAddress returns a parameter's stack address, for use when no register is free.
func paramAddress(name string) Mem { return addressOf(Param(name)) }

func copyToRegister(from Op) gpRegister {
	r := GP64()
	MOVQ(from, r)
	return r
}

func newZeroRegister() gpRegister {
	r := GP64()
	XORL(r.As32(), r.As32())
	return r
}

func indexed(base, index reg.Register, scale, offset int) Mem {
	return Mem{Base: base, Index: index, Scale: uint8(scale), Disp: offset}
}

func indirect(base reg.Register) Mem { return Mem{Base: base} }

// strided returns the address base + i·stride for i < 4. tripleStride holds 3·stride.
func strided(base, stride, tripleStride gpRegister, i int) Mem {
	return []Mem{indirect(base), indexed(base, stride, 1, 0), indexed(base, stride, 2, 0), indexed(base, tripleStride, 1, 0)}[i]
}

// clampToMax emits r = min(r, limit).
func clampToMax(r gpRegister, limit Op) {
	CMPQ(r, limit)
	CMOVQGT(limit, r)
}

var labelCount int

func newLabel(name string) LabelRef {
	labelCount++
	return LabelRef(fmt.Sprint(name, labelCount))
}

func defineLabel(l LabelRef) { Label(string(l)) }

// emitLoop emits: for ; j < limit; j += step { body() }.
func emitLoop(j gpRegister, limit Op, step int, body func()) {
	top, done := newLabel("loop"), newLabel("done")
	CMPQ(j, limit)
	JGE(done)
	defineLabel(top)
	body()
	ADDQ(I32(step), j)
	CMPQ(j, limit)
	JLT(top)
	defineLabel(done)
}

// roundDown returns a register with n rounded down to a multiple of multiple, a power of two.
func roundDown(n Op, multiple int) gpRegister {
	r := copyToRegister(n)
	ANDQ(I32(-multiple), r)
	return r
}

// A tail is the last vector of a row, which may be partial. The main loop loads whole vectors from
// index 0 while their index is less than start.
//
// An AVX2 masked load may fault on masked-out lanes. With AVX2 the tail is therefore the row's last
// 4 values, with those that the main loop has read set to zero, and requires d >= 4. AVX-512 masked
// loads suppress faults.
type tail struct {
	isa
	start gpRegister
	mask  reg.Register
}

func (s isa) newTail(d Op) tail {
	start, count := copyToRegister(d), copyToRegister(d)
	if s == avx512 {
		DECQ(start)
		ANDQ(I32(-s.laneCount()), start)
		SUBQ(start, count)
		ones, mask := copyToRegister(I32(-1)), K()
		BZHIQ(count, ones, ones)
		KMOVB(ones.As32(), mask)
		return tail{s, start, mask}
	}
	SUBQ(U8(4), start)
	DECQ(count)
	ANDQ(U8(3), count)
	ones, mask := GP64(), YMM()
	LEAQ(trailingOnes, ones)
	VMOVUPD(indexed(ones, count, 8, 0), mask)
	return tail{s, start, mask}
}

// load reads the tail of the row at base, with zeros in the other lanes.
func (t tail) load(base reg.Register) vector {
	v := t.newVector()
	if t.isa == avx512 {
		VMOVUPD_Z(indexed(base, t.start, 8, 0), t.mask, v)
	} else {
		VANDPD(indexed(base, t.start, 8, 0), t.mask, v)
	}
	return v
}

// compareLanes returns a bit mask of the lanes where "b predicate a" holds.
func (s isa) compareLanes(predicate U8, a, b vector) gpRegister {
	lanes := GP64()
	if s == avx512 {
		mask := K()
		VCMPPD(predicate, a, b, mask)
		KMOVB(mask, lanes.As32())
	} else {
		mask := YMM()
		VCMPPD(predicate, a, b, mask)
		VMOVMSKPD(mask, lanes.As32())
	}
	return lanes
}

type instruction func(...Op)

// reduceVectors combines vectors into vectors[0] by pairwise reduction.
func reduceVectors(add instruction, vectors []vector) vector {
	for step := 1; step < len(vectors); step *= 2 {
		for i := 0; i+step < len(vectors); i += 2 * step {
			add(vectors[i+step], vectors[i], vectors[i])
		}
	}
	return vectors[0]
}

// addPairs adds adjacent lanes. The sums of a go to the even lanes, and those of b to the odd
// lanes.
func (s isa) addPairs(a, b vector) vector {
	v := s.newVector()
	VUNPCKLPD(b, a, v)
	VUNPCKHPD(b, a, a)
	VADDPD(a, v, v)
	return v
}

// reduceTo256 combines the halves of a 512-bit vector.
func (s isa) reduceTo256(combine instruction, v vector) {
	if s == avx512 {
		upper := YMM()
		VEXTRACTF64X4(U8(1), v, upper)
		combine(upper, v.AsY(), v.AsY())
	}
}

func (s isa) reduceTo128(combine instruction, v vector) reg.Register {
	s.reduceTo256(combine, v)
	upper := XMM()
	VEXTRACTF128(U8(1), v.AsY(), upper)
	combine(upper, v.AsX(), v.AsX())
	return v.AsX()
}

func (s isa) reduceTo64(combine instruction, v vector) reg.Register {
	low, high := s.reduceTo128(combine, v), XMM()
	VUNPCKHPD(low, low, high)
	combine(high, low, low)
	return low
}

// sumFloat32Lanes returns the horizontal sum of the float32 lanes of v.
func (s isa) sumFloat32Lanes(v vector) reg.Register {
	low, odd := s.reduceTo64(VADDPS, v), XMM()
	VMOVSHDUP(low, odd)
	VADDSS(odd, low, low)
	return low
}
