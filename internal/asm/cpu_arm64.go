//go:build !purego

package asm

import (
	"unsafe"

	"perceptron/internal/core"
)

const assemblyArch = "arm64"

// The assembly reads the layout of a core.Unit from these constants, through go_asm.h.
const (
	unitSize          = unsafe.Sizeof(core.Unit{})
	unitWeightsOffset = unsafe.Offsetof(core.Unit{}.Weights)
	unitBiasOffset    = unsafe.Offsetof(core.Unit{}.Bias)
)

// Paths lists the paths that this processor supports, from slowest to fastest. Go requires NEON.
var Paths = []Path{{Name: "Go"}, {Name: "NEON", neon: true}}
