package perceptron_test

import (
	"bytes"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"perceptron"
)

// A workload is random rows, labeled by random hyperplanes with label noise.
type workload struct {
	x       mat.Matrix
	indexes [][]int // the column indexes of each row, if x is sparse
	classes []int
	labels  []float64 // if there are two classes
}

type shape struct {
	rows, cols, classes int
	entriesPerRow       int // the mean for sparse rows; 0 for dense rows
	noise               float64
}

var shapes = []shape{
	{4, 2, 2, 0, 0.5}, {200, 2, 2, 0, 0.05}, {208, 60, 2, 0, 0.2}, {10_000, 20, 2, 0, 0.05}, {1_000_000, 8, 2, 0, 0.05},
	{100_000, 100, 2, 0, 0.05}, {4000, 2000, 2, 0, 0},
	{150, 4, 3, 0, 0.05}, {1800, 64, 10, 0, 0.02}, {50_000, 20, 3, 0, 0.05}, {10_000, 16, 26, 0, 0.05}, {5000, 100, 100, 0, 0.05},
	{10_000, 784, 10, 0, 0.05},
	{100_000, 1 << 18, 2, 54, 0.05}, {150_000, 1 << 20, 2, 90, 0.05}, {30_000, 1 << 16, 20, 30, 0.05},
}

func (s shape) String() string { return fmt.Sprintf("%dx%dx%d", s.rows, s.cols, s.classes) }

func (s shape) generateWorkload() (w workload) {
	r := rand.New(rand.NewPCG(uint64(s.rows), uint64(s.cols)))
	drawNormal := func(n int) []float64 {
		values := make([]float64, n)
		for i := range values {
			values[i] = r.NormFloat64()
		}
		return values
	}
	scores := mat.NewDense(s.rows, s.classes, nil)
	if hyperplanes := mat.NewDense(s.cols, s.classes, drawNormal(s.cols*s.classes)); s.entriesPerRow == 0 {
		w.x = mat.NewDense(s.rows, s.cols, drawNormal(s.rows*s.cols))
		scores.Mul(w.x, hyperplanes)
	} else {
		w.indexes = make([][]int, s.rows)
		zipf := rand.NewZipf(r, 1.1, 20, uint64(s.cols-1))
		for i := range w.indexes {
			for range s.entriesPerRow/2 + r.IntN(s.entriesPerRow+1) {
				j := int(zipf.Uint64() * 0x9e3779b1 % uint64(s.cols))
				w.indexes[i] = append(w.indexes[i], j)
				floats.Add(scores.RawRowView(i), hyperplanes.RawRowView(j))
			}
		}
		w.x = buildSparse(w.indexes, s.cols)
	}
	for i := range s.rows {
		class := floats.MaxIdx(scores.RawRowView(i))
		if r.Float64() < s.noise {
			class = (class + 1) % s.classes
		}
		w.classes = append(w.classes, class)
		if s.classes == 2 {
			w.labels = append(w.labels, float64(class))
		}
	}
	return w
}

func buildSparse(indexes [][]int, cols int) *perceptron.Sparse {
	x := perceptron.NewSparse(cols)
	for _, row := range indexes {
		must(0, x.AppendRow(row, nil))
	}
	return x
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

type classifier[L any] interface {
	Fit(x mat.Matrix, y []L, s *perceptron.Settings) (perceptron.Result, error)
	PartialFit(x mat.Matrix, y []L, rate float64) (int, error)
	Predict(x mat.Matrix) ([]L, error)
	PredictRow(row []float64) (L, error)
}

func BenchmarkModels(b *testing.B) {
	for _, s := range shapes {
		b.Run(s.String(), func(b *testing.B) {
			if w := s.generateWorkload(); s.classes == 2 {
				benchmarkModel(b, s, w, w.labels, func() classifier[float64] { return new(perceptron.Perceptron) })
			} else {
				benchmarkModel(b, s, w, w.classes, func() classifier[int] { return new(perceptron.Multiclass[int]) })
			}
		})
	}
}

func runBenchmark(b *testing.B, name string, call func()) {
	b.Helper()
	b.Run(name, func(b *testing.B) {
		for b.Loop() {
			call()
		}
	})
}

func benchmarkModel[L any](b *testing.B, s shape, w workload, y []L, newModel func() classifier[L]) {
	b.Helper()
	epochs := min(max(5, 100_000/s.rows), 100)
	fit := func(name string, settings perceptron.Settings) {
		settings.MaxEpochs = epochs
		runBenchmark(b, name, func() { must(newModel().Fit(w.x, y, &settings)) })
	}
	fit("Last", perceptron.Settings{Keep: perceptron.Last, InOrder: true})
	fit("Best", perceptron.Settings{Keep: perceptron.Best})
	fit("Average", perceptron.Settings{Keep: perceptron.Average, Margin: 1, Standardize: s.entriesPerRow == 0})

	for _, size := range []int{1, 1000} {
		if size == 1 && s.rows > 2000 || size > s.rows {
			continue
		}
		var batches []mat.Matrix
		for lo := 0; lo < s.rows; lo += size {
			if hi := min(lo+size, s.rows); s.entriesPerRow == 0 {
				batches = append(batches, w.x.(*mat.Dense).Slice(lo, hi, 0, s.cols))
			} else {
				batches = append(batches, buildSparse(w.indexes[lo:hi], s.cols))
			}
		}
		runBenchmark(b, fmt.Sprint("PartialFit", size), func() {
			m := newModel()
			for i, batch := range batches {
				must(m.PartialFit(batch, y[i*size:min((i+1)*size, s.rows)], 1))
			}
		})
	}

	m := newModel()
	must(m.Fit(w.x, y, &perceptron.Settings{Keep: perceptron.Last, MaxEpochs: 1}))
	runBenchmark(b, "Predict", func() { must(m.Predict(w.x)) })
	switch m := any(m).(type) {
	case *perceptron.Multiclass[int]:
		runBenchmark(b, "Scores", func() { must(m.Scores(w.x)) })
	case *perceptron.Perceptron:
		runBenchmark(b, "Loss", func() { _, loss, err := m.Loss(w.x, w.labels); must(loss, err) })
	}
	if s.entriesPerRow > 0 {
		runBenchmark(b, "AppendRow", func() { buildSparse(w.indexes[:10_000], s.cols) })
	} else if s.rows <= 2000 {
		runBenchmark(b, "PredictRow", func() {
			for row := range slices.Chunk(w.x.(*mat.Dense).RawMatrix().Data, s.cols) {
				must(m.PredictRow(row))
			}
		})
	}
}

func BenchmarkOnline(b *testing.B) {
	for _, s := range []shape{{50_000, 1 << 16, 50, 13, 0.02}, {10_000, 1 << 16, 30, 170, 0.02}, {10_000, 50, 5, 0, 0.02}} {
		w, o := s.generateWorkload(), new(perceptron.Online[int])
		forEachRow := func(call func(i int, cols []int, values []float64)) {
			for i := range s.rows {
				if s.entriesPerRow > 0 {
					call(i, w.indexes[i], nil)
				} else {
					call(i, nil, w.x.(*mat.Dense).RawRowView(i))
				}
			}
		}
		b.Run(s.String(), func(b *testing.B) {
			learn := func() {
				o = new(perceptron.Online[int])
				forEachRow(func(i int, cols []int, values []float64) { must(o.Learn(cols, values, w.classes[i], 1)) })
			}
			learn()
			runBenchmark(b, "Learn", learn)
			runBenchmark(b, "Predict", func() { forEachRow(func(_ int, cols []int, values []float64) { must(o.Predict(cols, values)) }) })
			for name, model := range map[string]interface {
				io.WriterTo
				io.ReaderFrom
			}{"": o, "Multiclass.": must(o.Multiclass(s.cols))} {
				var file bytes.Buffer
				must(model.WriteTo(&file))
				runBenchmark(b, name+"WriteTo", func() { must(model.WriteTo(io.Discard)) })
				runBenchmark(b, name+"ReadFrom", func() { must(model.ReadFrom(bytes.NewReader(file.Bytes()))) })
			}
		})
	}
}

// startReaders starts readers goroutines that call read in a loop until the benchmark ends.
func startReaders(b *testing.B, readers int, read func()) {
	b.Helper()
	var (
		stop      atomic.Bool
		waitGroup sync.WaitGroup
	)
	for range readers {
		waitGroup.Go(func() {
			for !stop.Load() {
				read()
			}
		})
	}
	b.Cleanup(func() {
		stop.Store(true)
		waitGroup.Wait()
	})
}

// Under concurrent Predict calls, Learn should take at most twice as long with Online's own lock
// as with an external sync.RWMutex.
func BenchmarkOnlineLearnBesideReaders(b *testing.B) {
	w := shape{50_000, 1 << 16, 50, 13, 0.02}.generateWorkload()
	for _, readers := range []int{4, 16, 64} {
		for _, name := range []string{"own", "RWMutex"} {
			b.Run(fmt.Sprint(readers, "/", name), func(b *testing.B) {
				var (
					o       perceptron.Online[int]
					rwMutex sync.RWMutex
				)
				startReaders(b, readers, func() {
					if name == "RWMutex" {
						rwMutex.RLock()
						defer rwMutex.RUnlock()
					}
					_, _ = o.Predict(w.indexes[0], nil) // ErrNotFitted until the first Learn
				})
				for i := 0; b.Loop(); i = (i + 1) % len(w.indexes) {
					rwMutex.Lock()
					must(o.Learn(w.indexes[i], nil, w.classes[i], 1))
					rwMutex.Unlock()
				}
			})
		}
	}
}

// BenchmarkOnlineLongestWait reports the maximum Predict latency while a model grows to ten
// million columns, evicts columns, and is saved and loaded.
func BenchmarkOnlineLongestWait(b *testing.B) {
	var (
		o          = perceptron.Online[int]{MaxWeights: 20_000_000}
		maxLatency atomic.Int64
		cols       = make([]int, 50)
	)
	startReaders(b, 1, func() {
		time.Sleep(50 * time.Microsecond)
		start := time.Now()
		_, _ = o.Predict([]int{1, 2, 3}, nil) // ErrNotFitted until the first Learn
		maxLatency.Store(max(maxLatency.Load(), int64(time.Since(start))))
	})
	for b.Loop() {
		for i := range 220_000 {
			for k := range cols {
				cols[k] = i*len(cols) + k
			}
			must(o.Learn(cols, nil, i%2, 1))
		}
		var file bytes.Buffer
		must(o.WriteTo(&file))
		must(o.ReadFrom(&file))
	}
	b.ReportMetric(float64(maxLatency.Load())/1e6, "ms-wait")
}

func BenchmarkKernel(b *testing.B) {
	for _, s := range []shape{{4, 2, 2, 0, 0.5}, {150, 4, 3, 0, 0.05}, {3000, 16, 26, 0, 0.05}, {50_000, 20, 3, 0, 0.05}, {3000, 784, 10, 0, 0.05}} {
		b.Run(s.String(), func(b *testing.B) {
			var (
				k    perceptron.Kernel[int]
				file bytes.Buffer
			)
			w := s.generateWorkload()
			must(k.Fit(w.x, w.classes, nil))
			must(k.WriteTo(&file))
			runBenchmark(b, "Fit", func() { must(k.Fit(w.x, w.classes, nil)) })
			runBenchmark(b, "Scores", func() { must(k.Scores(w.x)) })
			runBenchmark(b, "PredictRow", func() { must(k.PredictRow(w.x.(*mat.Dense).RawRowView(0))) })
			runBenchmark(b, "WriteTo", func() { must(k.WriteTo(io.Discard)) })
			runBenchmark(b, "ReadFrom", func() { must(k.ReadFrom(bytes.NewReader(file.Bytes()))) })
		})
	}
}

func BenchmarkFitMaxMargin(b *testing.B) {
	for _, s := range []shape{{150, 4, 2, 0, 0}, {20_000, 50, 2, 0, 0}, {300, 300, 2, 0, 0.1}, {200, 1 << 14, 2, 30, 0}} {
		w := s.generateWorkload()
		runBenchmark(b, s.String(), func() { must(new(perceptron.Perceptron).FitMaxMargin(w.x, w.labels)) })
	}
}
