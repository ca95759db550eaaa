// Package parallel distributes work among goroutines. No result depends on their number.
package parallel

import (
	"runtime"
	"sync"
	"sync/atomic"

	"perceptron/internal/asm"
	"perceptron/internal/core"
)

// MaxWorkers is the maximum number of goroutines per call. Fewer already saturate memory bandwidth.
const MaxWorkers = 16

// Work is measured in multiplications.
const (
	minWorkPerWorker = 1 << 19 // amortizes waking a core, which takes about 50 µs
	ChunkWork        = 1 << 16 // the values of a chunk stay in L2 while it is processed
)

// CountWorkers returns the number of goroutines to use for work multiplications.
func CountWorkers(work int64) int {
	if work < 2*minWorkPerWorker {
		return 1
	}
	return min(runtime.GOMAXPROCS(0), int(min(work/minWorkPerWorker, MaxWorkers)))
}

// ShouldOffload reports whether a second core is available, and work amortizes waking it.
func ShouldOffload(work int64) bool { return CountWorkers(2*work) > 1 }

// ForEachRange calls process on consecutive ranges of [0, n), in parallel if work is large enough.
// Every range but the last has at least minRangeLen elements. It returns the error of the lowest range
// that fails.
func ForEachRange(n int, work int64, minRangeLen int, process func(worker, lo, hi int) error) error {
	if work <= ChunkWork {
		return process(0, 0, n)
	}
	// Round up to whole blocks of rows, so that only the last range has a partial block.
	rangeLen := core.RoundUp(max(minRangeLen, int(ChunkWork*int64(n)/work)+1), asm.MaxFloat32BlockRows)
	var (
		mutex    sync.Mutex
		firstErr error
		firstLo  atomic.Int64
	)
	firstLo.Store(int64(n))
	ForEachTask(1+(n-1)/rangeLen, work, func(worker, task int) {
		lo := task * rangeLen
		if int64(lo) > firstLo.Load() {
			return
		}
		if err := process(worker, lo, lo+min(rangeLen, n-lo)); err != nil {
			mutex.Lock()
			defer mutex.Unlock()
			if int64(lo) < firstLo.Load() {
				firstErr = err
				firstLo.Store(int64(lo))
			}
		}
	})
	return firstErr
}

// ForEachTask calls process for each task in [0, n), in parallel if the total work is large enough.
// Scheduling is dynamic, so the caller, which is worker 0, never waits for a task that is assigned to
// a worker that has not started.
func ForEachTask(n int, work int64, process func(worker, task int)) {
	var (
		nextTask atomic.Int64
		workers  sync.WaitGroup
	)
	runWorker := func(worker int) {
		for task := nextTask.Add(1) - 1; task < int64(n); task = nextTask.Add(1) - 1 {
			process(worker, int(task))
		}
	}
	for worker := 1; worker < min(n, CountWorkers(work)); worker++ {
		workers.Go(func() { runWorker(worker) })
	}
	defer workers.Wait() // also if process calls runtime.Goexit
	runWorker(0)
}
