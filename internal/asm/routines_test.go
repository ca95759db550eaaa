//go:build unix

package asm

import (
	"fmt"
	"math"
	"math/bits"
	"math/rand/v2"
	"slices"
	"testing"

	"perceptron/internal/core"
)

// A fixture generates random inputs for one column count, with every slice between guard pages.
type fixture struct {
	guardConfig
	*rand.Rand
	columnCount int
}

func forEachFixture(t *testing.T, test func(f fixture)) {
	t.Helper()
	for _, path := range Paths {
		SetPath(path)
		for _, atEnd := range []bool{false, true} {
			t.Run(fmt.Sprintf("%s/atEnd=%v", path.Name, atEnd), func(t *testing.T) {
				for columnCount := 1; columnCount <= 75; columnCount++ {
					test(fixture{guardConfig{t, atEnd}, rand.New(rand.NewPCG(uint64(columnCount), 0)), columnCount})
				}
			})
		}
	}
}

func (f fixture) randomFloats(n int) []float64 {
	values := make([]float64, n)
	for i := range values {
		values[i] = f.NormFloat64()
	}
	return copyGuarded(f.guardConfig, values)
}

func (f fixture) randomUnits(count int) []core.Unit {
	units := make([]core.Unit, count)
	for k := range units {
		units[k] = core.Unit{Weights: f.randomFloats(f.columnCount), Bias: f.NormFloat64()}
	}
	return copyGuarded(f.guardConfig, units)
}

func (f fixture) assertEqual(description string, actual, expected any) {
	f.t.Helper()
	if actualText, expectedText := fmt.Sprint(actual), fmt.Sprint(expected); actualText != expectedText {
		f.t.Fatalf("%s with %d columns:\n  actual %.400s\nexpected %.400s", description, f.columnCount, actualText, expectedText)
	}
}

func TestElementwiseRoutines(t *testing.T) {
	forEachFixture(t, func(f fixture) {
		w, x := f.randomFloats(f.columnCount), f.randomFloats(f.columnCount)
		f.assertEqual("MaxAbs", MaxAbs(x), maxAbsGo(x))

		expected := slices.Clone(w)
		AddScaled(w, x, 0.3)
		for j := range expected {
			expected[j] += float64(0.3 * x[j])
		}
		f.assertEqual("AddScaled", w, expected)

		keys := copyGuarded(f.guardConfig, make([]uint64, SortBufferLen(f.columnCount)))
		for k := range keys {
			keys[k] = f.Uint64() >> 1
		}
		sorted := slices.Sorted(slices.Values(keys[:f.columnCount]))
		f.assertEqual("SortKeys", SortKeys(keys, f.columnCount), sorted)
	})
}

func TestLabelRoutines(t *testing.T) {
	forEachFixture(t, func(f fixture) {
		labels := &[2]float64{-float64(f.columnCount % 2), 1}
		scores := f.randomFloats(f.columnCount)
		y := f.randomFloats(f.columnCount)
		scores[f.IntN(f.columnCount)] = 0
		LabelScores(y, 0, labels)
		predicted := copyGuarded(f.guardConfig, scores)
		LabelScores(predicted, 0.1, labels)
		for i, score := range scores {
			f.assertEqual("LabelScores", predicted[i], labels[core.BoolToInt(score > 0.1)])
		}
		f.assertEqual("AreLabels", AreLabels(y, labels), true)
		y[f.IntN(f.columnCount)] = []float64{math.NaN(), 0.5, -2, math.Inf(1)}[f.IntN(4)]
		f.assertEqual("AreLabels with one invalid label", AreLabels(y, labels), false)
	})
}

func TestColumnRoutines(t *testing.T) {
	forEachFixture(t, func(f fixture) {
		x := f.randomFloats(f.columnCount)
		means := f.randomFloats(f.columnCount)
		inverseScales := f.randomFloats(f.columnCount)
		tolerances := f.randomFloats(f.columnCount)
		x[f.IntN(f.columnCount)] = 0
		var actual, expected [7][]float64
		for i := range actual {
			actual[i] = f.randomFloats(f.columnCount)
			expected[i] = slices.Clone(actual[i])
		}
		runRoutines := func(out [7][]float64) (sums [4]float64) {
			CountNonZeros(out[0], x)
			AddDeviations(out[1], out[2], x, means)
			AddSquares(out[3], out[6], x, means, inverseScales)
			ZSquares(out[4], x, means, inverseScales, tolerances)
			ZDirection(out[5], x, means, inverseScales, tolerances, &sums)
			return sums
		}
		sums, path := runRoutines(actual), activePath
		SetPath(Paths[0])
		defer SetPath(path)
		f.assertEqual("column routines", []any{sums, actual}, []any{runRoutines(expected), expected})
	})
}

// checkScan scans all rows in random order, about 1 in 12 of them misclassified, and checks each
// status against scores. It returns the number of Undetermined results.
func (f fixture) checkScan(name string, scores []float64, scan func(samples []core.Sample) (int, MarginStatus)) (undeterminedCount int) {
	f.t.Helper()
	samples := copyGuarded(f.guardConfig, make([]core.Sample, len(scores)))
	for index, row := range f.Perm(len(scores)) {
		samples[index] = core.Sample{Row: int32(row), Class: int32(core.BoolToInt((scores[row] > 0) != (f.IntN(12) == 0)))}
	}
	for len(samples) > 0 {
		index, status := scan(samples)
		for i, sample := range samples[:index+1] {
			expected := CompareMargin(core.Signs[sample.Class]*scores[sample.Row], 0, 0)
			if i < index {
				f.assertEqual(name+", skipped sample", expected, AboveThreshold)
			} else if status != Undetermined {
				f.assertEqual(name, status, expected)
			}
		}
		samples = samples[index+1:]
		undeterminedCount = undeterminedCount + core.BoolToInt(status == Undetermined)
	}
	return undeterminedCount
}

func TestBinaryRoutines(t *testing.T) {
	forEachFixture(t, func(f fixture) {
		rowCount := 1 + f.IntN(100)
		x := f.randomFloats(rowCount * f.columnCount)
		w := f.randomFloats(f.columnCount)
		scores := f.randomFloats(rowCount)
		expected := make([]float64, rowCount)
		ScoreRows(scores, x, f.columnCount, w, 0.5)
		scoreRowsGo(expected, x, f.columnCount, w, 0.5)
		f.assertEqual("ScoreRows", scores, expected)
		byColumn, expectedByColumn := f.randomFloats(rowCount), make([]float64, rowCount)
		ScoreColumns(byColumn, x, rowCount, w, 0.5)
		scoreColumnsGo(expectedByColumn, x, rowCount, w, 0.5)
		f.assertEqual("ScoreColumns", byColumn, expectedByColumn)
		ScoreSigns(scores, x, f.columnCount, w, 0.5)
		f.assertEqual("ScoreSigns", slices.EqualFunc(scores, expected, func(a, b float64) bool { return a*b > 0 }), true)
		score, errorBound := ApproximateScore(w, x[(rowCount-1)*f.columnCount:], 0.5)
		f.assertEqual("ApproximateScore", math.Abs(score-expected[rowCount-1]) <= errorBound && errorBound < 1e-9, true)
		undeterminedCount := f.checkScan("ScanRows", expected, func(samples []core.Sample) (int, MarginStatus) {
			return ScanRows(samples, x, f.columnCount, w, 0.5, 0)
		})
		f.assertEqual("undetermined sample count", undeterminedCount, 0)

		if CanUseInt16Rows(f.columnCount) {
			int16Rows := NewInt16Rows(rowCount, f.columnCount)
			int16Rows.quantized = copyGuarded(f.guardConfig, int16Rows.quantized)
			int16Rows.scales = copyGuarded(f.guardConfig, int16Rows.scales)
			int16Rows.weights = copyGuarded(f.guardConfig, int16Rows.weights)
			for i := range rowCount {
				int16Rows.SetRow(i, x[i*f.columnCount:][:f.columnCount])
			}
			int16Rows.SetWeights(w)
			undeterminedCount := f.checkScan("Int16Rows.Scan", expected, func(samples []core.Sample) (int, MarginStatus) {
				return int16Rows.Scan(samples, 0.5, 0)
			})
			f.assertEqual("undetermined sample count within limit", undeterminedCount < 2, true)
		}
	})
}

func (f fixture) randomSparseRows(rowCount int) (offsets []int, cols []uint32, values []float64) {
	offsets = []int{0}
	for range rowCount {
		for _, j := range f.Perm(f.columnCount)[:f.IntN(f.columnCount+1)] {
			cols = append(cols, uint32(j))
		}
		offsets = append(offsets, len(cols))
	}
	return copyGuarded(f.guardConfig, offsets), copyGuarded(f.guardConfig, cols), f.randomFloats(len(cols))
}

func TestSparseRoutines(t *testing.T) {
	manyWeights := make([]float64, 1<<18+1)
	forEachFixture(t, func(f fixture) {
		rowCount, stride := 1+f.IntN(40), 4*(1+f.IntN(60))
		offsets, cols, values := f.randomSparseRows(rowCount)
		w := f.randomFloats(f.columnCount)
		scores := make([]float64, rowCount)
		panel := f.randomFloats(f.columnCount * stride)
		float32Panel := copyGuarded(f.guardConfig, make([]float32, len(panel)))
		biases := f.randomFloats(stride)
		for i, w := range panel {
			float32Panel[i] = float32(w)
		}
		actual, expected := f.randomFloats(stride), make([]float64, stride)
		for i := range scores {
			lo, hi := offsets[i], offsets[i+1]
			scores[i] = SparseDot(w, cols[lo:hi], values[lo:hi]) + 0.5
			ScorePanel(actual, cols[lo:hi], values[lo:hi], float32Panel, biases, cols[offsets[rowCount-1]:])
			scorePanelGo(expected, cols[lo:hi], values[lo:hi], float32Panel, biases)
			f.assertEqual("ScorePanel, float32", slices.Equal(actual, expected), true)
			ScorePanel(actual, cols[lo:hi], values[lo:hi], panel, biases, cols[offsets[rowCount-1]:])
			scorePanelGo(expected, cols[lo:hi], values[lo:hi], panel, biases)
			f.assertEqual("ScorePanel", slices.Equal(actual, expected), true)
		}
		actualScores := f.randomFloats(rowCount)
		ScoreSparse(actualScores, offsets, cols, values, w, 0.5)
		f.assertEqual("ScoreSparse", actualScores, scores)

		copy(manyWeights, w)
		f.checkScan("ScanSparse with prefetched weights", scores, func(samples []core.Sample) (int, MarginStatus) {
			return ScanSparse(samples, offsets, cols, values, manyWeights, 0.5, 0)
		})
		undeterminedCount := f.checkScan("ScanSparse", scores, func(samples []core.Sample) (int, MarginStatus) {
			return ScanSparse(samples, offsets, cols, values, w, 0.5, 0)
		})
		f.assertEqual("undetermined sample count within limit", undeterminedCount <= rowCount-slices.IndexFunc(offsets[1:], func(end int) bool { return end+8 > len(cols) }), true)

		if useAVX2() {
			offsets[rowCount] = len(cols) + 1
			index, status := ScanSparse([]core.Sample{{Row: int32(rowCount - 1)}}, offsets, cols, values, w, 0.5, 0)
			f.assertEqual("ScanSparse with an end offset past len(cols)", []any{index, status}, []any{0, Undetermined})
		}
	})
}

func TestPackedColumns(t *testing.T) {
	forEachFixture(t, func(f fixture) {
		classCount := 1 + f.IntN(3*f.columnCount)
		words, values := Packed{0}, f.randomFloats(f.columnCount)
		offsets := copyGuarded(f.guardConfig, make([]uint32, f.columnCount))
		expected := make([]float64, core.RoundUp(classCount, ClassesPerPage))
		for k, x := range values {
			column, weights := make(Packed, 1, 2*classCount+1), f.randomFloats(classCount)
			present := f.Perm(classCount)[:f.IntN(classCount+1)]
			for _, class := range present {
				f.assertEqual("FindPacked before Insert", FindPacked(column, class), nil)
				expectedLen := column.LenAfterInsert(class)
				column.Insert(class, weights[class])
				column = PackedAt(column[:cap(column)])
				f.assertEqual("FindPacked and LenAfterInsert",
					[]any{math.Float64frombits(*FindPacked(column, class)), len(column)}, []any{weights[class], expectedLen})
				expected[class] += float64(x * weights[class])
			}
			var entries []Entry
			for _, class := range slices.Sorted(slices.Values(present)) {
				entries = append(entries, Entry{class, weights[class]})
			}
			f.assertEqual("Pack and Count", []any{Pack(nil, entries), column.Count()}, []any{column, len(entries)})
			offsets[k] = uint32(len(words))
			words = append(words, column...)
		}
		words = copyGuarded(f.guardConfig, append(words, slices.Repeat([]uint64{math.Float64bits(math.NaN())}, PackedOverrun)...))
		scores := copyGuarded(f.guardConfig, make([]float64, len(expected)))
		AddPacked(scores[:classCount], words, offsets, values, f.IntN(2) == 0)
		f.assertEqual("AddPacked", scores, expected)
	})
}

func TestFloat32PanelIsExact(t *testing.T) {
	forEachFixture(t, func(f fixture) {
		stride := 4 * (1 + f.IntN(5))
		var vectors, roundTrip [4][]float64
		for k := range vectors {
			vectors[k], roundTrip[k] = f.randomFloats(f.columnCount), f.randomFloats(f.columnCount)
			for j := range f.columnCount {
				vectors[k][j] = float64(f.IntN(2000)-1000) / 4
			}
		}
		panel := copyGuarded(f.guardConfig, make([]float32, (f.columnCount-1)*stride+4))
		f.assertEqual("Interleave", Interleave(panel, stride, &vectors), true)

		cols := copyGuarded(f.guardConfig, make([]uint32, f.columnCount))
		values := f.randomFloats(f.columnCount)
		stop := f.IntN(f.columnCount + 1)
		for k, j := range f.Perm(f.columnCount) {
			cols[k], values[k] = uint32(j), float64(f.IntN(9))
		}
		inexact := []float64{0.1, 1<<30 + 1, 1e300, 1e-300, math.NaN(), math.Inf(1)}[f.columnCount%6]
		if stop < f.columnCount {
			values[stop], vectors[3][cols[stop]], panel[int(cols[stop])*stride+3] = inexact, 0, 0
		}
		f.assertEqual("AddScaledFloat32", AddScaledFloat32(panel[3:], stride, cols, values, -2), stop)
		AddScaledSparse(vectors[3], 1, cols[:stop], values, -2)
		Deinterleave(&roundTrip, panel, stride)
		f.assertEqual("Deinterleave", roundTrip, vectors)

		k := f.IntN(4)
		vectors[k][f.IntN(f.columnCount)] = inexact
		f.assertEqual("Interleave and AreExactInFloat32 with one inexact value",
			[]bool{Interleave(panel, stride, &vectors), AreExactInFloat32(vectors[k])}, "[false false]")
	})
}

func TestMulticlassRoutines(t *testing.T) {
	forEachFixture(t, func(f fixture) {
		classCount := 2 + f.IntN(25)
		x, units := f.randomFloats(Lanes*f.columnCount), f.randomUnits(classCount)
		offsets := &copyGuarded(f.guardConfig, make([]BlockOffsets, 1))[0]
		ranks := &copyGuarded(f.guardConfig, make([]BlockRanks, 1))[0]
		for i := range offsets {
			offsets[i], ranks.TrueClasses[i%Lanes] = i%Lanes*f.columnCount, f.IntN(classCount+1)-1
		}
		scores := copyGuarded(f.guardConfig, make([][Lanes]float64, classCount))
		expected := make([][Lanes]float64, classCount)
		ScoreBlock(scores, x, offsets, units)
		if CanRescore(f.columnCount) {
			units[0], units[classCount-1] = units[classCount-1], units[0]
			RescoreBlock(scores, x, offsets, units, classCount-1, 0)
		}
		scoreBlockGo(expected, x, offsets, units)
		f.assertEqual("ScoreBlock and RescoreBlock", scores, expected)

		expectedRanks := *ranks
		nonFiniteScores := copyGuarded(f.guardConfig, scores)
		nonFiniteScores[f.IntN(classCount)][f.IntN(Lanes)] = []float64{math.NaN(), math.Inf(1), math.Inf(-1)}[f.columnCount%3]
		for _, scores := range [][][Lanes]float64{nonFiniteScores, scores} {
			f.assertEqual("RankBlock mask", RankBlock(ranks, scores, -1), rankBlockGo(&expectedRanks, scores, -1))
			f.assertEqual("RankBlock", *ranks, expectedRanks)
		}

		out, expectedOut := f.randomFloats(Lanes*classCount), make([]float64, Lanes*classCount)
		TransposeBlock(out, scores)
		for index := range expectedOut {
			expectedOut[index] = scores[index%classCount][index/classCount]
		}
		f.assertEqual("TransposeBlock", out, expectedOut)
		if CanTile(classCount, f.columnCount) {
			tiles := NewTiles(units)
			tiles.weights, out = copyGuarded(f.guardConfig, tiles.weights), f.randomFloats(Lanes*classCount)
			f.assertEqual("Tiles.Score", []any{tiles.Score(out, x, f.columnCount), out}, []any{true, expectedOut})
			tiles.weights[f.IntN(len(tiles.weights))] = math.Inf(1)
			f.assertEqual("Tiles.Score, with an infinite weight", tiles.Score(out, x, f.columnCount), false)
		}

		for i, trueClass := range ranks.TrueClasses {
			competitor, trueScore, competitorScore, errorBound := ApproximateCompetitor(units, x[i*f.columnCount:][:f.columnCount], trueClass)
			if useAVX2() && f.columnCount >= 4 || useNEONFor(f.columnCount) {
				f.assertEqual("ApproximateCompetitor", competitor, ranks.Competitors[i])
				f.assertEqual("margin within error bound", trueClass == core.NoClass || math.Abs(trueScore-competitorScore-ranks.Margins[i]) <= errorBound, true)
			}
		}
	})
}

func TestFloat32Block(t *testing.T) {
	forEachFixture(t, func(f fixture) {
		if f.columnCount%5 == 0 {
			f.columnCount += 2 * maxChunkColumns
		}
		classCount, rowCount := 2+f.IntN(30), Float32BlockRows()
		if !CanUseFloat32Weights(classCount, f.columnCount) {
			return
		}
		x := f.randomFloats(rowCount * f.columnCount)
		units := f.randomUnits(classCount)
		weights := new(Float32Weights)
		block := &copyGuarded(f.guardConfig, make([]Float32Block, 1))[0]
		weights.Load(units)
		weights.values = copyGuarded(f.guardConfig, weights.values)
		weights.bounds = copyGuarded(f.guardConfig, weights.bounds)
		block.columns = copyGuarded(f.guardConfig, make([]float32, weights.stride*rowCount))
		block.scores = copyGuarded(f.guardConfig, make([]float32, classCount*rowCount))
		block.Reset(weights)
		for i := range rowCount {
			block.Offsets[i], block.TrueClasses[i] = i*f.columnCount, int32(f.IntN(classCount))
		}
		block.Score(weights, x)
		units[0], units[classCount-1] = units[classCount-1], units[0]
		f.assertEqual("bounds grew", []bool{weights.Refresh(0, &units[0]), weights.Refresh(classCount-1, &units[classCount-1])}, "[false false]")
		block.Rescore(weights, classCount-1, 0)
		above, below, decided := block.Rank(weights, 1)
		f.assertEqual("at most 3 undetermined rows", bits.OnesCount32((above|below)&decided) >= rowCount-3, true)
		for i := range rowCount {
			search := NewCompetitorSearch(int(block.TrueClasses[i]))
			for class, unit := range units {
				search.Add(class, Dot(unit.Weights, x[i*f.columnCount:])+unit.Bias)
			}
			competitor, margin := search.Result()
			if above>>i&1 == 1 && margin <= 1 || below>>i&1 == 1 && margin >= 1 || decided>>i&1 == 1 && int(block.Competitors[i]) != competitor {
				f.t.Fatalf("%d columns, row %d: expected margin %v and competitor %d, actual competitor %d and masks above=%b below=%b decided=%b",
					f.columnCount, i, margin, competitor, block.Competitors[i], above, below, decided)
			}
		}
	})
}

func TestKernelRoutines(t *testing.T) {
	forEachFixture(t, func(f fixture) {
		randomRow := func(stride int) []byte {
			row := make([]byte, stride)
			for j := range row {
				row[j] = byte(f.IntN(256))
			}
			return copyGuarded(f.guardConfig, row)
		}
		rowCount, stride := 1+f.IntN(50), GroupBytes*f.columnCount
		rows, query := NewQuantizedRows(rowCount, stride), randomRow(stride)
		rows.bytes = copyGuarded(f.guardConfig, rows.bytes)
		gamma, expected := 1+f.Int32N(MaxGamma>>f.IntN(20)), make([]float32, rowCount)
		for i := range rowCount {
			row, roundTrip := randomRow(stride), make([]byte, stride)
			rows.Set(i, row)
			rows.Get(roundTrip, i)
			f.assertEqual("Get", roundTrip, row)
			var distance int32
			for j, v := range row {
				distance += int32(max(v, query[j]) - min(v, query[j]))
			}
			expected[i] = math.Float32frombits(math.Float32bits(1) - uint32(min(distance, MaxGamma/gamma)*gamma))
		}
		randomFloat32s := func() []float32 {
			values := make([]float32, rows.Len())
			for i := range values {
				values[i] = float32(f.NormFloat64())
			}
			return copyGuarded(f.guardConfig, values)
		}
		x := randomFloat32s()
		rows.EvaluateKernel(x, query, &Kernel{gamma, LinearPolynomial})
		f.assertEqual("EvaluateKernel, linear", x[:rowCount], expected)

		cubic := &Kernel{gamma, Exp2Polynomial}
		rows.EvaluateKernel(x, query, cubic)
		for i, linear := range expected {
			exact := math.Exp2(float64(int32(math.Float32bits(linear))-float32OneBits) / GammaScale)
			f.assertEqual("EvaluateKernel is within 1.1e-4 of 2^-h", math.Abs(float64(x[i])/exact-1) < 1.1e-4, true)
		}
		fallback := make([]float32, len(x))
		rows.evaluateKernelGo(fallback, query, cubic, MaxGamma/gamma)
		f.assertEqual("EvaluateKernel, cubic", x, fallback)

		x = randomFloat32s()
		addTo, subtractFrom := randomFloat32s(), randomFloat32s()
		expectedAddTo, expectedSubtractFrom := slices.Clone(addTo), slices.Clone(subtractFrom)
		AddSubScaled(addTo, subtractFrom, x, 0.3)
		addSubScaledGo(expectedAddTo, expectedSubtractFrom, x, 0.3)
		f.assertEqual("AddSubScaled", []any{addTo, subtractFrom}, []any{expectedAddTo, expectedSubtractFrom})

		terms := copyGuarded(f.guardConfig, make([]Term, f.columnCount))
		for t := range terms {
			terms[t] = Term{[Lanes]float32(randomFloat32s()), uint32(Lanes * f.IntN(len(x)/Lanes))}
		}
		sum, path := SumTerms(terms, x), activePath
		SetPath(Paths[0])
		defer SetPath(path)
		f.assertEqual("SumTerms", sum, SumTerms(terms, x))
	})
}

func TestFindCompetitor(t *testing.T) {
	forEachFixture(t, func(f fixture) {
		scores := f.randomFloats(f.columnCount)
		for range 20 {
			for k := range scores {
				scores[k] = float64(f.IntN(f.columnCount) - f.columnCount/2) // with ties
			}
			if f.IntN(4) == 0 {
				scores[f.IntN(f.columnCount)] = []float64{math.NaN(), math.Inf(1), math.Inf(-1)}[f.IntN(3)]
			}
			trueClass := f.IntN(f.columnCount+2) - 1
			f.assertEqual("FindCompetitor", fmt.Sprint(FindCompetitor(scores, trueClass)), fmt.Sprint(findCompetitorGo(scores, trueClass)))
		}
	})
}

func TestInputsLongerThanMaxCallValues(t *testing.T) {
	const length = 2*core.MaxCallValues + 7
	x, w, expected := make([]float64, length), make([]float64, length), make([]float64, length)
	for j := range x {
		x[j] = float64(j%1000) / 7
	}
	AddScaled(w, x, 3)
	for j := range expected {
		expected[j] = 3 * x[j]
	}
	core.Copy(x, w)
	if !slices.Equal(w, expected) || !slices.Equal(x, expected) {
		t.Error("AddScaled or core.Copy differs from the reference implementation")
	}
	for _, index := range []int{0, length / 2, length - 1} {
		x[index] = math.NaN()
		if actual := FirstNonFinite(x); actual != index {
			t.Errorf("FirstNonFinite = %d, expected %d", actual, index)
		}
		x[index] = 0
	}
}
