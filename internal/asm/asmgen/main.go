// Command asmgen generates routines_amd64.s and the stubs in routines_not*.go. Run it with go
// generate in the parent directory, where the routines are declared.
package main

import (
	. "github.com/mmcloughlin/avo/build"
)

func main() {
	writeStubs("amd64")
	writeStubs("arm64")
	Package("perceptron/internal/asm")
	ConstraintExpr("!purego")
	defineTables()

	addScaled()
	maxAbs()
	countNonZeros()
	addDeviations()
	addSquares()
	zSquares()
	zDirection()
	quantizeToInt16()
	convertToFloat32()
	sortKeys()
	prefetch()
	labelScores()
	countLabels()
	scoreColumns()
	scanShortRows()
	approximateScore()
	scanLongRows()
	scanInt16Rows()
	scanSparse()
	scoreSparse()
	scorePanel("scorePanel", 8)
	scorePanel("scoreFloat32Panel", 4)
	interleaveFloat32()
	addPacked()
	findCompetitor()
	evaluateKernel()
	addSubScaled()
	sumTerms()
	refreshFloat32Weights()
	loadFloat32Block()
	// Only these routines are compute-bound enough to be faster with AVX-512.
	for _, set := range []isa{avx2, avx512} {
		set.scoreRows()
		set.approximateCompetitor()
		set.scoreBlock()
		set.rescoreBlock()
		set.rankBlock()
		set.scoreTiles()
		set.scoreFloat32Block()
		set.rankFloat32Block()
	}
	Generate()
}
