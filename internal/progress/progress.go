// Package progress reports the completed fraction of a Fit to Settings.OnProgress.
package progress

import (
	"fmt"
	"time"
)

// Interval is the time between two reports. It leaves the work between two checks of the clock
// a margin within the 50 ms that Settings.OnProgress states.
const Interval = 20 * time.Millisecond

// A Reporter passes a non-decreasing fraction to a callback. It is not safe for concurrent use.
type Reporter struct {
	Callback func(fraction float64) error
	fraction float64
}

// Report calls the callback with the largest fraction so far, and returns its error wrapped.
func (r *Reporter) Report(fraction float64) error {
	r.fraction = max(r.fraction, min(fraction, 1))
	if err := r.Callback(r.fraction); err != nil {
		return fmt.Errorf("perceptron: Settings.OnProgress stopped Fit: %w", err)
	}
	return nil
}
