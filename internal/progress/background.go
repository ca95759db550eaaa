package progress

import (
	"math"
	"runtime"
	"sync/atomic"
	"time"
)

// A Tracker holds the progress of work that runs on several goroutines, and cancels that work.
// All methods do nothing on a nil Tracker.
type Tracker struct {
	completed  atomic.Int64 // in units of 1/resolution
	isCanceled atomic.Bool
}

const resolution = 1 << 50

// Advance adds to the completed fraction. If the work is canceled, it ends the calling goroutine
// with runtime.Goexit. A goroutine that has waited for others must therefore call it before it
// reads their results.
func (t *Tracker) Advance(fraction float64) {
	if t == nil {
		return
	}
	if t.isCanceled.Load() {
		runtime.Goexit()
	}
	t.completed.Add(int64(fraction * resolution))
}

// Run calls work on another goroutine, and meanwhile calls callback at each Interval, so that no
// long task delays a report. An error of callback cancels the work. Run returns when the work has
// ended. With a nil callback it calls work directly, with a nil Tracker.
func Run(callback func(fraction float64) error, work func(*Tracker) error) error {
	if callback == nil {
		return work(nil)
	}
	reporter := Reporter{Callback: callback}
	if err := reporter.Report(0); err != nil {
		return err
	}
	var (
		tracker Tracker
		workErr error
	)
	done := make(chan struct{})
	go func() {
		defer close(done)
		workErr = work(&tracker)
	}()
	ticker := time.NewTicker(Interval)
	defer func() { // also after a panic in callback
		ticker.Stop()
		tracker.isCanceled.Store(true)
		<-done
	}()
	for {
		select {
		case <-done:
			if workErr != nil {
				return workErr
			}
			return reporter.Report(1)
		case <-ticker.C:
			fraction := float64(tracker.completed.Load()) / resolution
			if err := reporter.Report(min(fraction, math.Nextafter(1, 0))); err != nil {
				return err
			}
		}
	}
}
