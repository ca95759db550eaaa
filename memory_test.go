//go:build !race

// The race detector makes its own allocations, which would distort these measurements.

package perceptron

import (
	"bytes"
	"math"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
)

func TestHotPathAllocations(t *testing.T) {
	forEachPath(t, func(t *testing.T) {
		for _, size := range [][2]int{{1, 2}, {600, 2}, {1, 300}, {600, 300}} {
			n, d, r := size[0], size[1], newRand(1)
			x := generateMatrix(n, d, r.NormFloat64)
			classes := generateClasses(r, x, 2, 1)
			y, sparse, row := toLabels(Step, classes), toSparse(x), x.RawRowView(0)
			p, m, xor := newTestModel(2, d, Step).toPerceptron(), newTestModel(3, d, Step).toMulticlass(), XOR()
			standardized := newTestModel(2, d, Step).toPerceptron()
			must(standardized.Fit(x, y, &standardizedSettings))
			online, scores := must(m.Online()), make([]float64, 3)
			kernel := fitKernel(generateMatrix(80, d, r.NormFloat64), slices.Repeat([]int{0, 1}, 40), nil)
			missingRow := append([]float64{math.NaN()}, row[1:]...)
			reused, cols := NewSparse(9), []int{8, 2, 8}
			for name, call := range map[string]func() error{
				"PredictRow":                  func() error { return getError(p.PredictRow(row)) },
				"PredictRow of a literal":     func() error { return getError(xor.Output.PredictRow([]float64{0, 1})) },
				"Multiclass.PredictRow":       func() error { return getError(m.PredictRow(row)) },
				"Network.PredictRow":          func() error { return getError(xor.PredictRow([]float64{0, 1})) },
				"Kernel.PredictRow":           func() error { return getError(kernel.PredictRow(row)) },
				"Kernel.PredictRow with NaN":  func() error { return getError(kernel.PredictRow(missingRow)) },
				"Online.Predict":              func() error { return getError(online.Predict([]int{1, 99}, []float64{1, 2})) },
				"Online.Scores":               func() error { return getError(online.Scores(scores, nil, row)) },
				"PartialFit":                  func() error { return getError(p.PartialFit(x, y, 1)) },
				"PartialFit, sparse":          func() error { return getError(p.PartialFit(sparse, y, 1)) },
				"PartialFit, Columns":         func() error { return getError(standardized.PartialFit(x, y, 1)) },
				"PartialFit, Columns, sparse": func() error { return getError(standardized.PartialFit(sparse, y, 1)) },
				"Multiclass.PartialFit":       func() error { return getError(m.PartialFit(x, classes, 1)) },
				"Multiclass, sparse":          func() error { return getError(m.PartialFit(sparse, classes, 1)) },
				"reused Sparse":               func() error { reused.Reset(); return reused.AppendRow(cols, nil) },
			} {
				assertEqual(t, name, testing.AllocsPerRun(5, func() { must(0, call()) }), 0)
			}
		}
	})
}

func measureAllocatedBytes(run func()) int {
	var before, after runtime.MemStats
	measureLiveHeap() // empties the pools; a reused buffer would hide an allocation
	runtime.ReadMemStats(&before)
	run()
	runtime.ReadMemStats(&after)
	return int(after.TotalAlloc - before.TotalAlloc)
}

func TestFitMemory(t *testing.T) {
	for _, size := range [][2]int{{100000, 2}, {40000, 40}, {2000, 500}} {
		n, d, r := size[0], size[1], newRand(1)
		x := mat.DenseCopyOf(generateMatrix(n, d, r.NormFloat64))
		y := toLabels(Step, generateClasses(r, x, 2, 0))
		weights := mat.Col(nil, 0, generateMatrix(n, 1, r.Float64))
		for _, s := range []Settings{{MaxEpochs: 20}, {MaxEpochs: 20, SampleWeights: weights}, standardizedSettings} {
			actual := measureAllocatedBytes(func() { must(new(Perceptron).Fit(x, y, &s)) })
			if limit := max(8*n*d/3, 16*n) + 16*8*d; actual > limit {
				t.Errorf("%d × %d: %d bytes allocated, expected at most %d", n, d, actual, limit)
			}
		}
	}
}

// OnEpoch stops training after one epoch, when a background goroutine may still be running.
// Fit must wait for that goroutine before it returns.
func TestFitConcurrentGoroutineLeak(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(2))
	const n, timeout = 1 << 18, time.Minute
	for name, c := range map[string]struct {
		x *mat.Dense
		y []float64
	}{
		"int16 quantization": {generateMatrix(8000, 1000, newRand(1).Float64), slices.Repeat([]float64{1}, 8000)},
		"shuffling":          {generateMatrix(n, 8, newRand(1).Float64), make([]float64, n)},
	} {
		// Positive control: the search must find a goroutine during Fit. The shuffle runs at the
		// first update, and the quantization at the end of the epoch. Both depend on scheduling,
		// so retry until the timeout.
		isFound := false
		searchStacks := func() {
			for attempt := 0; attempt < 100 && !isFound; attempt++ {
				runtime.Gosched() // lets a new goroutine start
				isFound = len(findLibraryGoroutines()) > 0
			}
		}
		control := Settings{Keep: Last, OnUpdate: func(int) { searchStacks() }, OnEpoch: func(int, int) bool { searchStacks(); return false }}
		for start := time.Now(); !isFound; {
			if time.Since(start) > timeout {
				t.Fatalf("%s: no background goroutine found during Fit within %v, so a leak would go undetected", name, timeout)
			}
			must(new(Perceptron).Fit(c.x, c.y, &control))
		}
		for range 5 {
			must(new(Perceptron).Fit(c.x, c.y, &Settings{Keep: Last, OnEpoch: func(int, int) bool { return false }}))
			if stacks := findLibraryGoroutines(); len(stacks) > 0 {
				t.Fatalf("%s: goroutines still running after Fit:\n%s", name, strings.Join(stacks, "\n\n"))
			}
		}
	}
}

// Memory is proportional to the non-zeros and the weights, not to rows × columns.
func TestSparseMemory(t *testing.T) {
	const n, d, entriesPerRow = 20000, 1 << 20, 50
	r, x, y := newRand(1), NewSparse(d), make([]float64, n)
	for i := range y {
		cols := make([]int, entriesPerRow)
		for k := range cols {
			cols[k] = r.IntN(d)
		}
		must(0, x.AppendRow(cols, nil))
		y[i] = float64(i % 2)
	}
	var p Perceptron
	if actual := measureAllocatedBytes(func() { must(p.Fit(x, y, &Settings{Keep: Average, MaxEpochs: 5})) }); actual > 3*8*d+d/4+32*n {
		t.Errorf("Fit allocated %d bytes", actual)
	}
	if actual := measureAllocatedBytes(func() { must(p.Predict(x)) }); actual > 16*n {
		t.Errorf("Predict allocated %d bytes", actual)
	}
}

func TestSparseFitAllocatesModelOnce(t *testing.T) {
	const columnCount, classCount = 1 << 18, 30
	x, y := newWordCounts(1000, columnCount, classCount)
	var m Multiclass[int]
	for _, c := range []struct {
		name     string
		settings Settings
	}{
		{"Auto", Settings{}},
		{"WarmStart", Settings{WarmStart: true}},
		{"Best", Settings{Keep: Best, MaxEpochs: 5}},
		{"InitRange", Settings{InitRange: 1, MaxEpochs: 5}},
		{"callbacks", Settings{Keep: Average, MaxEpochs: 5, OnUpdate: func(int) {}, OnEpoch: func(int, int) bool { return true }}},
	} {
		actual := measureAllocatedBytes(func() { must(m.Fit(x, y, &c.settings)) })
		if ratio := float64(actual) / (8 * columnCount * classCount); ratio > 1.2 {
			t.Errorf("%s: Fit allocated %.2f times the size of the weights, expected at most 1.2", c.name, ratio)
		}
	}
}

func TestPartialFitNewClassMemory(t *testing.T) {
	const classes = 4000
	x, y := mat.NewDense(classes, 20, nil), make([]int, classes)
	for i := range y {
		y[i] = i
	}
	for _, size := range []int{1, classes} {
		var m Multiclass[int]
		batch := x.Slice(0, size, 0, 20)
		actual := measureAllocatedBytes(func() {
			for labels := range slices.Chunk(y, size) {
				must(m.PartialFit(batch, labels, 1))
			}
		})
		if len(m.Classes) != classes || actual > 1500*classes {
			t.Errorf("batches of %d: %d bytes for %d classes", size, actual, len(m.Classes))
		}
	}
}

// Predict on a few sparse entries must not copy the weights of a large model.
func TestSparsePredictMemory(t *testing.T) {
	const n, d, entriesPerRow = 3000, 1 << 13, 10
	r, x := newRand(1), NewSparse(d)
	for range n {
		must(0, x.AppendRow(r.Perm(d)[:entriesPerRow], nil))
	}
	m := (&testModel{units: generateUnits(50, d, Step, r.NormFloat64)}).toMulticlass()
	if actual := measureAllocatedBytes(func() { must(m.Predict(x)) }); actual > 4*12*n*entriesPerRow {
		t.Errorf("Predict allocated %d bytes", actual)
	}
}

func measureLiveHeap() int {
	var stats runtime.MemStats
	runtime.GC()
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int(stats.HeapAlloc)
}

// The file and the loaded Online are proportional in size to the non-zero weights.
func TestTextModelSize(t *testing.T) {
	var o Online[int]
	r := newRand(1)
	zipf := rand.NewZipf(r, 1.1, 5, 1<<17-1)
	for range 20_000 {
		class, cols := r.IntN(30), make([]int, 10)
		for k := range cols {
			cols[k] = int(zipf.Uint64()) ^ class*(k%2)
		}
		must(o.Learn(cols, nil, class, 1))
	}
	m, nonZeros := must(o.Multiclass(1<<17)), 0
	for _, unit := range m.Units {
		nonZeros += floats.Count(func(w float64) bool { return w != 0 }, unit.Weights)
	}
	file, online := serializeModel(m), new(Online[int])
	before := measureLiveHeap()
	must(online.ReadFrom(bytes.NewReader(file)))
	if retained := measureLiveHeap() - before; len(file) > 11*nonZeros || retained > 48*nonZeros {
		t.Errorf("%d weights use %d bytes in the file and %d on the heap", nonZeros, len(file), retained)
	}
	runtime.KeepAlive([]any{online, file})
}

// Memory must not grow as columns × classes.
func TestOnlineManyClassesMemory(t *testing.T) {
	const n = 10_000
	var o Online[int]
	if actual := measureAllocatedBytes(func() {
		for i := range n {
			must(o.Learn([]int{i << 10, i / 2}, nil, i, 1))
		}
	}); actual > 2000*n {
		t.Errorf("Learn allocated %d bytes", actual)
	}
}

func TestOnlineReadFromMemory(t *testing.T) {
	file := encodeOnlineV1(10_000, 10_000, 0)
	if actual := measureAllocatedBytes(func() { must(new(Online[int]).ReadFrom(bytes.NewReader(file))) }); actual > 10*len(file) {
		t.Errorf("a file of %d bytes allocated %d bytes", len(file), actual)
	}
}

// The worst case for memory per weight is columns that each have one weight and their own scale.
func TestOnlineMaxWeightsMemory(t *testing.T) {
	const limit = 20_000
	o, before := Online[int]{MaxWeights: limit}, measureLiveHeap()
	for i := range 10 * limit {
		must(o.Learn([]int{i}, []float64{2}, 0, 1))
		if i%limit == limit-1 && measureLiveHeap()-before > 160*limit {
			t.Fatalf("%d bytes after %d rows", measureLiveHeap()-before, i)
		}
	}
}

// Fit may allocate the model and two copies of its weights.
func TestAutoHighDimensionalMemory(t *testing.T) {
	const n, d = 1000, 1 << 21
	r, x, y := newRand(1), NewSparse(d), make([]float64, n)
	for i := range y {
		cols := []int{7, 7, 7}[:1+i%3] // so that a column needs scaling
		for range 30 {
			cols = append(cols, r.IntN(d))
		}
		must(0, x.AppendRow(cols, nil))
		y[i] = float64(i % 2)
	}
	const weightBytes, columnBytes = 8 * d, 16 * d
	if actual := measureAllocatedBytes(func() { must(new(Perceptron).Fit(x, y, nil)) }); actual > columnBytes+3*weightBytes+200*30*n {
		t.Errorf("Fit allocated %d bytes", actual)
	}
}

// ReadFrom must reject a truncated body before it allocates the declared 2^28 weights.
func TestReadFromTruncatedMemory(t *testing.T) {
	file := encodePerceptronFile(1<<28, 1, 0, 5)
	actual := measureAllocatedBytes(func() { assertError(t, getError(new(Perceptron).ReadFrom(bytes.NewReader(file))), nil, "corrupt") })
	if actual > 1<<20 {
		t.Errorf("a file of %d bytes allocated %d bytes", len(file), actual)
	}
}
