//go:build !purego

package asm

import "perceptron/internal/core"

// These routines are implemented and documented in routines_arm64.s. d is a column count, and n is
// a count of rows or elements.

//go:noescape
func addScaledNEON(w, x *float64, d int, c float64)

//go:noescape
func approximateScoreNEON(w, x *float64, d int) (sum, xSquares, wSquares float64)

//go:noescape
func approximateDot4NEON(sums *[4]float64, a, b, c, e, x *float64, d int) (wSquares float64)

//go:noescape
func scoreBlock4NEON(out *[Lanes]float64, x *float64, offsets *[2 * Lanes]int, units *core.Unit, d int)

//go:noescape
func evaluateKernelNEON(out *float32, n int, rows, query *byte, stride int, polynomial *[3]float32, gamma, maxDistance int32)

//go:noescape
func addSubScaledNEON(addTo, subtractFrom, x *float32, n int, c float32)

//go:noescape
func sumTermsNEON(lanes *[Lanes]float32, terms *Term, n int, x *float32)
