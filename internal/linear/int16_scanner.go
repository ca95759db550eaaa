package linear

import (
	"math"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"

	"golang.org/x/sys/cpu"

	"perceptron/internal/asm"
	"perceptron/internal/core"
	"perceptron/internal/progress"
	"perceptron/internal/rows"
)

// An int16Scanner scans an int16-quantized copy of dense rows, which is a quarter of their size.
// Binary training on a large dataset is memory-bound, and most margins are so large that the copy
// proves them above the threshold. Each epoch is divided into segments, and the number of float64 rows
// that one segment had to read determines whether the next uses the copy.
type int16Scanner struct {
	x         rows.View
	quantized *asm.Int16Rows // nil until startBuild

	remainingRows int64 // in all the expected epochs
	segmentEnd    int   // a sample index
	segmentLen    int   // the number of samples in the segment
	rereadCount   int   // its float64 rows that are read even if the copy is used
	isActive      bool  // the segment uses the copy
	isStale       bool  // the weights may have changed since quantized.SetWeights

	_             cpu.CacheLinePad // avoids false sharing: the builder goroutine writes the fields below
	builtRowCount atomic.Int64
	isStopped     atomic.Bool
	builder       sync.WaitGroup
}

const (
	segmentsPerEpoch = 8
	// Fewer values than this (2 MB) stay in the cache without quantization.
	minInt16Rows, minInt16Values = 64, 1 << 18
	// Building the copy takes about two epochs, and on one core it saves a quarter of each epoch.
	minAsyncBuildEpochs, minSyncBuildEpochs = 3, 8
)

// newInt16Scanner returns nil if x is unsuitable, or x or epochCount is too small to amortize the
// copy.
func newInt16Scanner(x *rows.View, epochCount int) *int16Scanner {
	if epochCount < minAsyncBuildEpochs || x.IsSparse() || !asm.CanUseInt16Rows(x.ColumnCount) || x.RowCount < minInt16Rows || x.RowCount*x.ColumnCount < minInt16Values {
		return nil
	}
	return &int16Scanner{x: *x, remainingRows: int64(min(epochCount, math.MaxInt32)) * int64(x.RowCount)}
}

// scan is asm.ScanRows on samples[index:], up to the end of the segment.
func (s *int16Scanner) scan(samples []core.Sample, index int, unit *core.Unit, threshold float64) (skipCount int, status asm.MarginStatus) {
	if index == 0 || index == s.segmentEnd {
		s.segmentEnd = min(index+len(samples)/segmentsPerEpoch+1, len(samples))
		s.startSegment(samples[index:s.segmentEnd])
	}
	samples = samples[index:s.segmentEnd]
	if s.isActive {
		if s.isStale {
			s.quantized.SetWeights(unit.Weights)
			s.isStale = false
		}
		skipCount, status = s.quantized.Scan(samples, unit.Bias, threshold)
		if status == asm.Undetermined {
			s.rereadCount++
			_, status = asm.ScanRows(samples[skipCount:][:1], s.x.Values, s.x.Stride, unit.Weights, unit.Bias, threshold)
		}
	} else {
		skipCount, status = asm.ScanRows(samples, s.x.Values, s.x.Stride, unit.Weights, unit.Bias, threshold)
	}
	if status != asm.AboveThreshold {
		s.rereadCount++
		s.isStale = true
	}
	return skipCount, status
}

func (s *int16Scanner) startSegment(samples []core.Sample) {
	// Training stalls to read each row that the copy cannot decide. The constants are rough costs in
	// cycles: memory latency per row, and memory bandwidth per column.
	const rereadCost, rereadColumnCost, columnSaving = 800, 1.5, 0.6
	d := float64(s.x.ColumnCount)
	isFaster := float64(s.rereadCount)*(rereadCost+rereadColumnCost*d) < float64(s.segmentLen)*columnSaving*d
	if isFaster && s.quantized == nil {
		s.startBuild()
	}
	s.remainingRows -= int64(len(samples))
	s.isActive = isFaster && s.hasBuiltRows(samples)
	s.isStale = true
	s.segmentLen = len(samples)
	s.rereadCount = 0
}

// hasBuiltRows reports whether the rows of samples are all quantized. Unshuffled training can thus use
// the copy during its construction, which takes several epochs on newly mapped memory.
func (s *int16Scanner) hasBuiltRows(samples []core.Sample) bool {
	builtRowCount := int(s.builtRowCount.Load())
	return builtRowCount == s.x.RowCount || int(samples[len(samples)-1].Row) < builtRowCount &&
		!slices.ContainsFunc(samples, func(sample core.Sample) bool { return int(sample.Row) >= builtRowCount })
}

// startBuild builds the copy asynchronously, or synchronously on a single core, if enough epochs
// remain to amortize it.
func (s *int16Scanner) startBuild() {
	isMulticore := runtime.GOMAXPROCS(0) > 1
	remainingEpochs := s.remainingRows / int64(s.x.RowCount)
	if remainingEpochs < minAsyncBuildEpochs || !isMulticore && remainingEpochs < minSyncBuildEpochs {
		return
	}
	s.quantized = asm.NewInt16Rows(s.x.RowCount, s.x.ColumnCount)
	if isMulticore {
		s.builder.Go(func() { s.quantizeRows(nil) })
	} else {
		s.quantizeRows(s.x.Monitor)
	}
}

func (s *int16Scanner) stop() {
	s.isStopped.Store(true)
	s.builder.Wait()
	if s.quantized != nil {
		s.quantized.Release()
	}
}

// quantizeRows builds the copy. monitor must be nil on the builder goroutine.
func (s *int16Scanner) quantizeRows(monitor *progress.Monitor) {
	for i := range s.x.RowCount {
		if i%16 == 0 {
			if s.isStopped.Load() {
				return
			}
			monitor.Poll()
			s.builtRowCount.Store(int64(max(i-1, 0))) // a scan reads past the end of a row into the next
		}
		s.quantized.SetRow(i, s.x.Dense(i))
	}
	s.builtRowCount.Store(int64(s.x.RowCount))
}

// isComplete reports whether all rows are quantized and the current segment uses them. s may be nil.
func (s *int16Scanner) isComplete() bool {
	return s != nil && s.isActive && int(s.builtRowCount.Load()) == s.x.RowCount
}

// classifyInt16Rows sets classes to the predictions for at most rowsPerBatch rows that start at row
// first, given their trueClasses. An undecided row gets NoClass.
func classifyInt16Rows(s *asm.Int16Rows, classes, trueClasses []int32, first int, bias float64) {
	var buffer [rowsPerBatch]core.Sample
	samples := buffer[:len(classes)]
	for i, class := range trueClasses {
		samples[i], classes[i] = core.Sample{Row: int32(first + i), Class: class}, class
	}
	for i := 0; i < len(samples); i++ {
		skipCount, status := s.Scan(samples[i:], bias, 0)
		i += skipCount
		switch status {
		case asm.BelowThreshold:
			classes[i] ^= 1
		case asm.Undetermined:
			classes[i] = core.NoClass
		case asm.AboveThreshold:
		}
	}
}
