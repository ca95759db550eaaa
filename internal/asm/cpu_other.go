//go:build !(amd64 || arm64) || purego

package asm

// assemblyArch is the architecture whose assembly this build includes, if any.
const assemblyArch = ""

// Paths lists the paths that this processor supports, from slowest to fastest.
var Paths = []Path{{Name: "Go"}}
