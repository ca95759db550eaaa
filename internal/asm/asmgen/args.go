package main

import (
	"log"
	"unsafe"

	"perceptron/internal/core"

	. "github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/gotypes"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// The layout of a Unit, which avo cannot give for the elements of a slice.
const (
	unitSize      = int(unsafe.Sizeof(core.Unit{}))
	weightsOffset = int(unsafe.Offsetof(core.Unit{}.Weights))
	biasOffset    = int(unsafe.Offsetof(core.Unit{}.Bias))
)

// addressOf returns the address of a parameter, a result or a field.
func addressOf(c gotypes.Component) Mem {
	resolved, err := c.Resolve()
	if err != nil {
		log.Fatal(err)
	}
	return resolved.Addr
}

func sliceBase(name string) Mem { return addressOf(Param(name).Base()) }
func sliceLen(name string) Mem  { return addressOf(Param(name).Len()) }

// These functions store with VEX encodings. avo's Store emits SSE, which causes a transition stall.

func returnInt(name string, r reg.Register) { MOVQ(r, addressOf(Return(name))) }

func returnFloat(name string, x reg.Register) { VMOVSD(x, addressOf(Return(name))) }

// returnScanResults stores a scan's results. avo cannot resolve status, which has a named type, so
// its address is computed from that of index.
func returnScanResults(index, status reg.Register) {
	returnInt("index", index)
	MOVQ(status, NewParamAddr("status", addressOf(Return("index")).Disp+8))
}
