//go:build unix

package asm

import (
	"os"
	"testing"
	"unsafe"

	"perceptron/internal/core"

	"golang.org/x/sys/unix"
)

// A guardConfig positions slices next to a guard page, which faults on any access.
type guardConfig struct {
	t     *testing.T
	atEnd bool // whether a slice ends at the upper guard page, or starts at the lower one
}

// copyGuarded returns a copy of values between two guard pages. The garbage collector does not scan
// the copy, so the caller must keep any pointers in it alive.
func copyGuarded[E any](config guardConfig, values []E) []E {
	pageSize, byteCount := os.Getpagesize(), len(values)*int(unsafe.Sizeof(*new(E)))
	capacity := core.RoundUp(byteCount+1, pageSize)
	memory, err := unix.Mmap(-1, 0, capacity+2*pageSize, unix.PROT_NONE, unix.MAP_ANON|unix.MAP_PRIVATE)
	if err == nil {
		err = unix.Mprotect(memory[pageSize:pageSize+capacity], unix.PROT_READ|unix.PROT_WRITE)
	}
	if err != nil {
		config.t.Fatal(err)
	}
	config.t.Cleanup(func() { _ = unix.Munmap(memory) })
	start := pageSize + core.BoolToInt(config.atEnd)*(capacity-byteCount)
	result := unsafe.Slice((*E)(unsafe.Pointer(&memory[start])), len(values))
	copy(result, values)
	return result
}
