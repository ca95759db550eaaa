package online

import (
	"math"

	"perceptron/internal/core"
)

// A trend describes how a dense column moves over time. A timestamp or a counter gets no weight, since rows
// that are served later would extrapolate it without bound. It keeps its weight while another column
// trends too, because their difference may predict the class.
type trend struct {
	lastValue  float64 // the last one that was added
	meanZScore float32 // a moving average over the values that changed
	// monotonicCount counts the consecutive increases or, if negative, decreases.
	monotonicCount int8
}

const (
	// By chance, a column has this many consecutive increases with a probability of at most 2^-30.
	minMonotonicCount = 30
	// A column trends if its mean z-score over trendWindow values exceeds minTrend, which is 10 standard
	// errors. A linear trend has a mean z-score of at least 1.
	trendWindow, minTrend = 300, 0.4
)

func (t trend) isTrending() bool { return math.Abs(float64(t.meanZScore)) > minTrend }

// add returns the trend after the value x, with the z-score z.
func (t trend) add(x, z float64) trend {
	if x == t.lastValue {
		return t
	}
	t.meanZScore += float32((z - float64(t.meanZScore)) / trendWindow)
	if x > t.lastValue {
		t.monotonicCount = min(max(t.monotonicCount, 0)+1, minMonotonicCount)
	} else {
		t.monotonicCount = max(min(t.monotonicCount, 0)-1, -minMonotonicCount)
	}
	t.lastValue = x
	return t
}

// isTimestamp reports whether a dense column is monotonic, and no other one trends.
func (m *Model) isTimestamp(col int) bool {
	t := m.getTrend(col)
	return t.isMonotonic() && m.trendingCount == core.BoolToInt(t.isTrending())
}

func (t trend) isMonotonic() bool {
	return max(t.monotonicCount, -t.monotonicCount) == minMonotonicCount
}

func (m *Model) getTrend(col int) trend {
	if len(m.trends) == 0 {
		return trend{}
	}
	return m.trends[col]
}

func (m *Model) setTrend(col int, t trend) {
	m.trendingCount += core.BoolToInt(t.isTrending()) - core.BoolToInt(m.trends[col].isTrending())
	m.trends[col] = t
}
