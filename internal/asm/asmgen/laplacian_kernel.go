package main

import (
	"math"
	"reflect"

	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"

	"perceptron/internal/asm"
)

// The routines in this file implement ../laplacian_kernel.go.

func broadcastFloat32Param(name string) vector {
	v := YMM()
	VBROADCASTSS(paramAddress(name), v)
	return v
}

// evaluateKernel makes two passes, because one loop's dependency chain would be too long for the
// processor to overlap its iterations.
func evaluateKernel() {
	avx2.beginRoutine("evaluateKernel")
	out, n := loadParam("out"), loadParam("n")
	one := YMM()
	VBROADCASTSS(constantBits(uint64(math.Float32bits(1))), one)
	emitDistancePass(out, n, one)
	emitPolynomialPass(out, n, one)
	endRoutine()
}

// emitDistancePass sets out to 2^e·(1 + f), for two blocks per iteration. VPSADBW computes one group's L1
// distance for 4 rows.
func emitDistancePass(out, n gpRegister, one vector) {
	first := loadParam("rows")
	query := loadParam("query")
	stride := loadParam("stride")
	second := GP64()
	gamma := broadcastFloat32Param("gamma")
	maxDistance := broadcastFloat32Param("maxDistance")
	firstGroup := avx2.broadcast(indirect(query))
	i := newZeroRegister()
	emitLoop(i, n, asm.QuantizedRowMultiple, func() {
		LEAQ(indexed(first, stride, asm.Lanes, 0), second)
		blocks := []gpRegister{first, second}
		sums := make([]vector, 4)
		for k := range sums {
			sums[k] = YMM()
			VPSADBW(indirect(blocks[k/2]).Offset(32*(k%2)), firstGroup, sums[k])
		}
		j := GP64()
		MOVQ(U32(asm.GroupBytes), j)
		emitLoop(j, stride, asm.GroupBytes, func() {
			group := avx2.broadcast(indexed(query, j, 1, 0))
			for _, block := range blocks { // a large model's leaf is seldom in the cache
				PREFETCHT0(indexed(block, j, asm.Lanes, 3072))
			}
			for k, sum := range sums {
				distances := YMM()
				VPSADBW(indexed(blocks[k/2], j, asm.Lanes, 32*(k%2)), group, distances)
				VPADDD(distances, sum, sum)
			}
		})
		for block := range 2 {
			v := sums[2*block]
			VSHUFPS(U8(0x88), sums[2*block+1], v, v)
			VPMINSD(maxDistance, v, v)
			VPMULLD(gamma, v, v)
			VPSUBD(v, one, v)
			VMOVDQU(v, indexed(out, i, 4, 32*block))
		}
		LEAQ(indexed(second, stride, asm.Lanes, 0), first)
	})
}

// emitPolynomialPass replaces each 2^e·(1 + f) in out by 2^e times the polynomial of f.
func emitPolynomialPass(out, n gpRegister, one vector) {
	fractionMask := YMM()
	VBROADCASTSS(constantBits(asm.GammaScale-1), fractionMask)
	// The fraction bits are converted as an integer, f·2^23, so coefficient k is divided by 2^(23·(k+1)).
	var coefficients [3]vector
	polynomial := loadParam("polynomial")
	for k := range coefficients {
		factor := YMM()
		coefficients[k] = YMM()
		VBROADCASTSS(indirect(polynomial).Offset(4*k), coefficients[k])
		VBROADCASTSS(constantBits(uint64(math.Float32bits(float32(math.Ldexp(1, -23*(k+1)))))), factor)
		VMULPS(factor, coefficients[k], coefficients[k])
	}
	i := newZeroRegister()
	emitLoop(i, n, asm.QuantizedRowMultiple, func() {
		for block := range 2 {
			values := indexed(out, i, 4, 32*block)
			power, fraction, series := YMM(), YMM(), YMM()
			VPANDN(values, fractionMask, power)
			VPAND(values, fractionMask, fraction)
			VCVTDQ2PS(fraction, fraction)
			VMOVAPS(coefficients[2], series)
			for _, addend := range []vector{coefficients[1], coefficients[0], one} {
				VFMADD213PS(addend, fraction, series)
			}
			VMULPS(series, power, power)
			VMOVUPS(power, values)
		}
	})
}

func addSubScaled() {
	avx2.beginRoutine("addSubScaled")
	addTo := loadParam("addTo")
	subtractFrom := loadParam("subtractFrom")
	x := loadParam("x")
	c := broadcastFloat32Param("c")
	i := newZeroRegister()
	emitLoop(i, loadParam("n"), asm.QuantizedRowMultiple, func() {
		for block := range 2 {
			product, sum, difference := YMM(), YMM(), YMM()
			VMULPS(indexed(x, i, 4, 32*block), c, product)
			VADDPS(indexed(addTo, i, 4, 32*block), product, sum)
			VMOVUPS(indexed(subtractFrom, i, 4, 32*block), difference)
			VSUBPS(product, difference, difference)
			VMOVUPS(sum, indexed(addTo, i, 4, 32*block))
			VMOVUPS(difference, indexed(subtractFrom, i, 4, 32*block))
		}
	})
	endRoutine()
}

func sumTerms() {
	avx2.beginRoutine("sumTerms")
	term := loadParam("terms")
	x := loadParam("x")
	sum := avx2.newZeroVector()
	t := newZeroRegister()
	emitLoop(t, loadParam("n"), 1, func() {
		offset, products := GP64(), YMM()
		MOVL(indirect(term).Offset(4*asm.Lanes), offset.As32())
		VMOVUPS(indirect(term), products)
		VMULPS(indexed(x, offset, 4, 0), products, products)
		VADDPS(products, sum, sum)
		ADDQ(U8(reflect.TypeFor[asm.Term]().Size()), term)
	})
	VMOVUPS(sum, indirect(loadParam("lanes")))
	endRoutine()
}
