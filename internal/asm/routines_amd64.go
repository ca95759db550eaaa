//go:build !purego

package asm

import "perceptron/internal/core"

// These routines are implemented in routines_amd64.s, and documented in their generator, asmgen. d
// is a column count, and n is a count of rows or elements.

//go:noescape
func addScaledAVX2(w, x *float64, d int, c float64)

//go:noescape
func maxAbsAVX2(values *float64, n int) (bits uint64)

//go:noescape
func zDirectionAVX2(out, x, means, inverseScales, tolerances *float64, d int, sums *[4]float64)

//go:noescape
func scoreRowsAVX2(out *float64, blockCount int, x *float64, stride int, w *float64, d int, bias float64, prefetchBytes int)

//go:noescape
func scoreRowsAVX512(out *float64, blockCount int, x *float64, stride int, w *float64, d int, bias float64, prefetchBytes int)

//go:noescape
func scanShortRowsAVX2(samples []core.Sample, x *float64, stride int, w *float64, d int, bias, threshold float64, prefetch bool) (index int, status MarginStatus)

//go:noescape
func scanLongRowsAVX2(samples []core.Sample, x *float64, stride int, w *float64, d int, bias, threshold float64) (index int, status MarginStatus)

//go:noescape
func scanSparseAVX2(samples []core.Sample, offsets []int, cols []uint32, values []float64, w *float64, bias, threshold float64, prefetchesWeights bool) (index int, status MarginStatus)

//go:noescape
func approximateCompetitorAVX2(units []core.Unit, x *float64, d, trueClass int) (competitor int, trueScore, competitorScore, errorBound float64)

//go:noescape
func approximateCompetitorAVX512(units []core.Unit, x *float64, d, trueClass int) (competitor int, trueScore, competitorScore, errorBound float64)

//go:noescape
func convertToFloat32AVX2(out *float32, w *float64, d int) (absSum float32)

//go:noescape
func quantizeToInt16AVX2(out *int16, x *float64, d int, factor float64)

//go:noescape
func scanInt16RowsAVX2(samples []core.Sample, quantized *int16, scales *float64, w *float32, d int, tolerance, bias, threshold float64) (index int, status MarginStatus)

//go:noescape
func scoreBlockAVX2(out, x *float64, offsets *[2 * Lanes]int, units []core.Unit, d int)

//go:noescape
func scoreBlockAVX512(out, x *float64, offsets *[2 * Lanes]int, units []core.Unit, d int)

//go:noescape
func rescoreBlockAVX2(outA, outB, x *float64, offsets *[2 * Lanes]int, a, b *core.Unit, d int)

//go:noescape
func rescoreBlockAVX512(outA, outB, x *float64, offsets *[2 * Lanes]int, a, b *core.Unit, d int)

//go:noescape
func rankBlockAVX2(trueClasses, competitors *[Lanes]int, margins *[Lanes]float64, scores *float64, classCount int, threshold float64) (above uint)

//go:noescape
func rankBlockAVX512(trueClasses, competitors *[Lanes]int, margins *[Lanes]float64, scores *float64, classCount int, threshold float64) (above uint)

//go:noescape
func scoreFloat32PanelAVX2(out *float64, cols []uint32, values []float64, panel *float32, biases *float64, classCount int, nextCols []uint32)

//go:noescape
func scorePanelAVX2(out *float64, cols []uint32, values []float64, panel, biases *float64, classCount int, nextCols []uint32)

//go:noescape
func labelScoresAVX2(x *float64, d int, cutoff float64, labels *[2]float64)

//go:noescape
func countLabelsAVX2(x *float64, d int, labels *[2]float64) (count int)

//go:noescape
func sortKeysAVX2(out, keys *uint64, n int)

//go:noescape
func approximateScoreAVX2(w, x *float64, d int, bias float64) (score, errorBound float64)

//go:noescape
func countNonZerosAVX2(counts, x *float64, d int)

//go:noescape
func addDeviationsAVX2(sums, absSums, x, origins *float64, d int)

//go:noescape
func addSquaresAVX2(sumSquares, absSums, x, means, scales *float64, d int)

//go:noescape
func zSquaresAVX2(out, x, means, inverseScales, tolerances *float64, d int)

//go:noescape
func prefetchAVX2(address uintptr, byteCount int)

//go:noescape
func addPackedPageAVX2(scores *float64, vectorCount, page int, words *uint64, offsets *uint32, values *float64, n int, shouldPrefetch bool)

//go:noescape
func addPackedOnlyPageAVX2(scores *float64, vectorCount, page int, words *uint64, offsets *uint32, values *float64, n int, shouldPrefetch bool)

//go:noescape
func findCompetitorAVX2(scores *float64, n, trueClass int) (competitor int, score float64)

//go:noescape
func scoreSparseAVX2(out *float64, n int, offsets *int, end int, cols *uint32, values, w *float64, bias float64)

//go:noescape
func refreshFloat32WeightsAVX2(out, bounds *float32, w *float64, d int) (boundsGrew int)

//go:noescape
func loadFloat32BlockAVX2(out *float32, rowCount int, absSums *float32, x *float64, offsets *int, bounds *float32, d, lookahead int, prefetchOffsets *int)

//go:noescape
func scoreFloat32BlockAVX2(out, columns *float32, d int, w *float32, stride int, biases *float32, classCount, step int)

//go:noescape
func scoreFloat32BlockAVX512(out, columns *float32, d int, w *float32, stride int, biases *float32, classCount, step int)

//go:noescape
func rankFloat32BlockAVX2(trueClasses, competitors *int32, scores *float32, classCount int, absSums *float32, relativeError, high, low float32) (masks uint64)

//go:noescape
func rankFloat32BlockAVX512(trueClasses, competitors *int32, scores *float32, classCount int, absSums *float32, relativeError, high, low float32) (masks uint64)

//go:noescape
func scoreTilesAVX2(out *float64, classCount int, x *float64, stride int, tiles *float64, d int) (nonFinite int)

//go:noescape
func scoreTilesAVX512(out *float64, classCount int, x *float64, stride int, tiles *float64, d int) (nonFinite int)

//go:noescape
func scoreColumnsAVX2(out *float64, n int, x *float64, stride int, w *float64, d int, bias float64)

//go:noescape
func interleaveFloat32AVX2(panel *float32, stride int, a, b, c, e *float64, d int) (inexact int)

//go:noescape
func evaluateKernelAVX2(out *float32, n int, rows, query *byte, stride int, polynomial *[3]float32, gamma, maxDistance int32)

//go:noescape
func addSubScaledAVX2(addTo, subtractFrom, x *float32, n int, c float32)

//go:noescape
func sumTermsAVX2(lanes *[Lanes]float32, terms *Term, n int, x *float32)
