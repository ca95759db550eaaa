//go:build !purego

package asm

import (
	"unsafe"

	"perceptron/internal/core"

	"golang.org/x/sys/cpu"
)

const assemblyArch = "amd64"

// Paths lists the paths that this processor supports, from slowest to fastest.
var Paths = func() []Path {
	paths, features := []Path{{Name: "Go"}}, &cpu.X86
	if features.HasAVX2 && features.HasFMA && features.HasBMI1 && features.HasBMI2 && features.HasPOPCNT {
		paths = append(paths, Path{Name: "AVX2", avx2: true})
		if features.HasAVX512F && features.HasAVX512DQ && features.HasAVX512BW && features.HasAVX512VL {
			paths = append(paths, Path{Name: "AVX512", avx2: true, avx512: true})
		}
	}
	return paths
}()

// The assembly hard-codes the layouts of these two structs. If either changes, a constant becomes a
// negative uintptr, which does not compile.
const (
	_ = -((unsafe.Sizeof(core.Sample{}) ^ 8) | unsafe.Offsetof(core.Sample{}.Row) | (unsafe.Offsetof(core.Sample{}.Class) ^ 4))
	_ = -((unsafe.Sizeof(core.Unit{}) ^ 64) | unsafe.Offsetof(core.Unit{}.Weights) | (unsafe.Offsetof(core.Unit{}.Bias) ^ 24))
)
