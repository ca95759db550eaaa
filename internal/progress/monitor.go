package progress

import (
	"time"

	"perceptron/internal/asm"
	"perceptron/internal/core"
	"perceptron/internal/parallel"
)

// These are variables so that tests can force many reports on a small input.
var (
	// PollInterval is the time after a report from which Monitor.Poll makes the next one.
	PollInterval = Interval
	// BatchWork is the work between two calls of Monitor.Poll, in multiplications: a few milliseconds.
	BatchWork int64 = 1 << 21
)

// maxEstimate is the largest fraction before the last report.
const maxEstimate = 0.99

// A Monitor reports the progress of work that polls it on the goroutine that called Run. Unlike a
// timer, polling pauses the work during the callback, which may therefore invalidate the input.
// A nil Monitor makes no report, and reads no clock.
type Monitor struct {
	reporter   Reporter
	checkInput func() error
	lastReport time.Time
	err        error // the reason why report panicked

	completed     float64 // in [0, 1]
	remainingRows float64
	isFrozen      bool
}

// NewMonitor returns a Monitor that calls checkInput after each call of callback.
func NewMonitor(callback func(fraction float64) error, checkInput func() error) *Monitor {
	return &Monitor{reporter: Reporter{Callback: callback}, checkInput: checkInput}
}

// Run reports 0, calls work, and reports 1 if work succeeds. If a report fails, the Monitor unwinds
// work with a panic, and Run returns that report's error. work must therefore defer its cleanup,
// as it must for a callback that panics. Run recovers no other panic.
func (m *Monitor) Run(work func() error) (err error) {
	if m == nil {
		return work()
	}
	defer func() {
		if m.err != nil {
			_ = recover() // the value is m.err
			err = m.err
		}
	}()
	m.report(0)
	if err := work(); err != nil {
		return err
	}
	m.report(1)
	return nil
}

func (m *Monitor) report(fraction float64) {
	m.err = m.reporter.Report(fraction)
	if m.err == nil {
		m.err = m.checkInput()
	}
	if m.err != nil {
		panic(m.err)
	}
	m.lastReport = time.Now()
}

// Poll makes a report if PollInterval has passed since the last. No other goroutine may be reading
// an input that the callback can invalidate.
func (m *Monitor) Poll() {
	if m != nil && time.Since(m.lastReport) >= PollInterval {
		m.report(maxEstimate * m.completed)
	}
}

// SetRemainingRows estimates the total rowCount of the later calls of Advance. A new estimate
// changes only the slope of the fraction.
func (m *Monitor) SetRemainingRows(rowCount float64) {
	if m != nil && !m.isFrozen {
		m.remainingRows = rowCount
	}
}

// SetFrozen sets whether the fraction and the estimate are constant. Reports continue either way.
func (m *Monitor) SetFrozen(isFrozen bool) {
	if m != nil {
		m.isFrozen = isFrozen
	}
}

// Advance records that rowCount > 0 rows have been processed, and calls Poll.
func (m *Monitor) Advance(rowCount int) {
	if m != nil { // inlined, so that a Fit without OnProgress makes no call
		m.advance(rowCount)
	}
}

func (m *Monitor) advance(rowCount int) {
	if !m.isFrozen {
		n := float64(rowCount)
		m.completed += (1 - m.completed) * n / max(m.remainingRows, n)
		m.remainingRows -= n
	}
	m.Poll()
}

// ForEachRange is parallel.ForEachRange in consecutive batches. It calls Poll after each batch,
// when no worker is running.
func (m *Monitor) ForEachRange(n int, work int64, minRangeLen int, process func(worker, lo, hi int) error) error {
	if m == nil {
		return parallel.ForEachRange(n, work, minRangeLen, process)
	}
	workerCount := parallel.CountWorkers(work)
	workPerElement := 1 + work/int64(n)
	lenPerWorker := max(int(BatchWork/workPerElement), minRangeLen, 1)
	batchLen := workerCount * core.RoundUp(lenPerWorker, asm.MaxFloat32BlockRows)
	for remaining := n; remaining > 0; remaining -= batchLen {
		first, count := n-remaining, min(batchLen, remaining)
		err := parallel.ForEachRange(count, workPerElement*int64(count), minRangeLen, func(worker, lo, hi int) error {
			return process(worker, first+lo, first+hi)
		})
		if err != nil {
			return err
		}
		m.Poll()
	}
	return nil
}
