// Package asm implements the numeric routines, in Go and, where it is faster, in assembly. An
// exported routine checks the slice lengths and selects the instruction set. Its scalar fallback in
// Go defines the result. [Int16Rows], [Float32Weights] and [Tiles] are faster only with SIMD, and
// have no scalar fallback.
//
// Every product is wrapped in float64(), which prevents the compiler from fusing it with an
// addition. The "reference sum" is the sum that [Dot] computes.
package asm

import "perceptron/internal/core"

//go:generate go -C asmgen run . -out ../routines_amd64.s

// A Path is one of the instruction sets that the routines are written for.
type Path struct {
	Name               string
	avx2, avx512, neon bool
}

// SetPath selects one of [Paths] for all routines. It is for tests, and must not be called
// concurrently with a routine.
func SetPath(path Path) { activePath = path }

var activePath = Paths[len(Paths)-1]

// panicNoAssembly is the body of the stubs for assembly that this build excludes. If it were a
// function declaration, linters would report the code after each call as unreachable.
var panicNoAssembly = func() { panic("asm: this build has no such assembly") }

func useAVX2() bool   { return assemblyArch == "amd64" && activePath.avx2 }
func useAVX512() bool { return assemblyArch == "amd64" && activePath.avx512 }

const maxElementwiseLen = core.MaxCallValues / 2

// vectorizedLen returns how many of n elements an elementwise routine passes to assembly. Its
// scalar loop processes the remainder.
func vectorizedLen(n int) int {
	if n < 8 || n > maxElementwiseLen || !useAVX2() {
		return 0
	}
	return n &^ 3
}
