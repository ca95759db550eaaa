package online

import (
	"math"
	"slices"

	"perceptron/internal/core"
)

// A runTracker detects improbable runs in the dense rows: of one value in a column, as when a sensor is
// stuck, and of one class, as when a batch of labels arrives together. Learning from either at the full
// step size would erase what the model knows about other rows.
type runTracker struct {
	lastRow     []float64
	valueRuns   []valueRun // by column
	classCounts []float64  // by class: its number of dense rows
	rowCount    float64
	classRun
}

// A classRun is the latest rows, if they have one class.
type classRun struct{ runClass, runLength int }

// A valueRun is the latest rows, if they have one value in a column.
type valueRun struct {
	repeatCount     uint16 // the length of the run minus 1
	longestRepeated uint16 // about the largest repeatCount of an earlier run
	isStuck         bool
}

const (
	// After so many damped rows, a run is taken for a lasting change, and is learned at the full step size.
	maxDampedRows = 2000
	// A run of one class is improbable from classRunFactor/(1 - p) rows, where p is the class's frequency.
	// By chance it then continues with a probability of about e^-10.
	classRunFactor = 10
	// A class with fewer rows is new, and is learned at the full step size.
	minClassRows = 100
	// A value that is clipped, and repeats this often for different classes, is a sentinel.
	minSentinelRepeats = 2
	// A value in the usual range can be a sentinel only in a column whose longestRepeated is at most
	// maxContinuousRepeats, over minHistoryRows rows besides minClassRows per class. A flag's long runs are real.
	maxContinuousRepeats, minHistoryRows = 10, 500
	// outageDamping keeps the other columns' weights from compensating for a column that will return.
	outageDamping = 0.05
)

// getRepeatLimit returns the repeatCount above which even a value in the usual range is a sentinel. The
// longest run grows with the logarithm of the row count, so twice its length does not occur by chance.
func (v valueRun) getRepeatLimit() int { return 2*int(v.longestRepeated) + 4 }

// prepareRuns sets the pending runs for a dense row. isCorrection is true if the row and its class repeat
// the previous ones.
func (m *Model) prepareRuns(row []float64, class int) (isCorrection, hasRecentOutage bool) {
	t, p := &m.runs, &m.pending
	p.classRun = classRun{class, 1}
	if class == t.runClass {
		p.classRun.runLength = min(t.runLength+1, math.MaxInt32-1)
	}
	p.valueRuns = core.Resize(p.valueRuns, len(row))
	if len(t.lastRow) == 0 {
		clear(p.valueRuns)
		return false, false
	}
	lastRow, runs, nextRuns := t.lastRow[:len(row)], t.valueRuns[:len(row)], p.valueRuns[:len(row)]
	copy(nextRuns, runs)
	repeatedCount := 0
	for j := skipChangedValues(row, lastRow, runs, 0); j < len(row); j = skipChangedValues(row, lastRow, runs, j+1) {
		x, run := row[j], runs[j]
		if !isSameValue(x, lastRow[j]) {
			p.changesOutages = p.changesOutages || run.isStuck
			nextRuns[j] = valueRun{longestRepeated: max(run.longestRepeated, uint16(min(int(run.repeatCount), run.getRepeatLimit())))}
			continue
		}
		repeatedCount++
		run.repeatCount = min(run.repeatCount+1, math.MaxUint16-1)
		// A run within one class may be a value that predicts the class.
		if !run.isStuck && run.repeatCount >= minSentinelRepeats && int(run.repeatCount) >= p.classRun.runLength {
			run.isStuck = m.isSentinel(j, x, run)
			p.changesOutages = p.changesOutages || run.isStuck
		}
		hasRecentOutage = hasRecentOutage || run.isStuck && run.repeatCount <= maxDampedRows
		nextRuns[j] = run
	}
	isCorrection = repeatedCount == len(row) && p.classRun.runLength > 1
	if isCorrection {
		copy(nextRuns, runs)
		p.classRun, p.changesOutages = t.classRun, false
	}
	return isCorrection, hasRecentOutage
}

// skipChangedValues returns the first column, from col, in which a run may start, continue or end.
func skipChangedValues(row, lastRow []float64, runs []valueRun, col int) int {
	lastRow, runs = lastRow[:len(row)], runs[:len(row)]
	for ; col < len(row); col++ {
		if !(core.Square(row[col]-lastRow[col]) > 0) || runs[col].repeatCount > 0 || runs[col].isStuck {
			break
		}
	}
	return col
}

// isSentinel reports whether x, which repeats in a column for different classes, is an outlier, or has
// repeated for much longer than any value before.
func (m *Model) isSentinel(col int, x float64, run valueRun) bool {
	c := &m.denseColumns[col]
	if !c.hasScale || x == c.center {
		return false
	}
	isContinuous := m.runs.rowCount >= float64(minHistoryRows+minClassRows*len(m.Biases)) && run.longestRepeated <= maxContinuousRepeats
	return isContinuous && int(run.repeatCount) > run.getRepeatLimit() || math.Abs((x-c.center)*c.inverseScale) > maxZScore
}

// isFrequentClass reports whether a class has so many of the dense rows that a run of it, long enough to
// restart a column's statistics, could coincide with the start of an outage.
func (t *runTracker) isFrequentClass(class int) bool {
	return class < len(t.classCounts) && 3*t.classCounts[class] > t.rowCount
}

// computeClassDamping returns (limit/n)² for row n of a run that is longer than its limit.
func (t *runTracker) computeClassDamping(run classRun) float64 {
	if run.runLength <= classRunFactor || run.runClass >= len(t.classCounts) || t.classCounts[run.runClass] < minClassRows {
		return 1
	}
	// The frequency excludes the run itself.
	n := float64(run.runLength)
	limit := classRunFactor * max(t.rowCount-(n-1), 1) / max(t.rowCount-t.classCounts[run.runClass], 1)
	if n <= limit || n > limit+maxDampedRows {
		return 1
	}
	return core.Square(limit / n)
}

// commitRuns applies the pending runs of a dense row.
func (m *Model) commitRuns(row []float64) {
	t, p := &m.runs, &m.pending
	if len(t.lastRow) == 0 { // classes that were imported, or learned from sparse rows, are not new
		t.classCounts = slices.Repeat([]float64{minClassRows}, len(m.Biases))
		t.rowCount = float64(minClassRows * len(m.Biases))
	}
	t.lastRow = append(t.lastRow[:0], row...)
	t.valueRuns, p.valueRuns = p.valueRuns, t.valueRuns
	t.classRun = p.classRun
	for len(t.classCounts) <= p.class {
		t.classCounts = append(t.classCounts, 0)
	}
	t.classCounts[p.class]++
	t.rowCount++
	if p.changesOutages {
		m.listOutages()
	}
}

func (m *Model) listOutages() {
	m.outages = m.outages[:0]
	for j, run := range m.runs.valueRuns {
		if run.isStuck && !math.IsNaN(m.runs.lastRow[j]) {
			m.outages = append(m.outages, outage{j, m.runs.lastRow[j]})
		}
	}
}
