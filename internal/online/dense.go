package online

import (
	"math"

	"perceptron/internal/asm"
	"perceptron/internal/core"
)

// Maintaining a column's statistics and its AdaGrad accumulator costs about ten times as much as its step.
// For dense rows, only one update in each period does that. The others take the step of an ordinary value
// from a cached denseColumn.

// A denseSchedule selects the dense updates that maintain the statistics.
type denseSchedule struct {
	denseUpdateCount int // saturates at maxDenseUpdateCount
	skippedCount     int // the dense updates since the last selected one
}

const (
	// The period is 1 for the first valuesPerPeriod values, and rises by 1 for each further valuesPerPeriod,
	// but at most for every minUpdatesPerPeriod updates. Few rows thus lose no information.
	valuesPerPeriod, minUpdatesPerPeriod = 8192, 8
	maxPeriod                            = 32
	maxDenseUpdateCount                  = maxPeriod * valuesPerPeriod
)

// advanceSchedule returns the number of updates that this one represents in the statistics, or 0.
func (s *denseSchedule) advanceSchedule(columnCount int) (multiplicity int) {
	s.denseUpdateCount = min(s.denseUpdateCount+1, maxDenseUpdateCount)
	s.skippedCount++
	if s.skippedCount < maxPeriod && s.skippedCount*max(valuesPerPeriod/columnCount, minUpdatesPerPeriod) < s.denseUpdateCount {
		return 0
	}
	multiplicity, s.skippedCount = s.skippedCount, 0
	return multiplicity
}

// A denseColumn caches what a step needs from the store. It holds no state of its own.
type denseColumn struct {
	center, inverseScale float64
	stepFactor           float64 // the AdaGrad factor divided by the scale
	// maxSquaredZ is the largest z² that the cache can handle: maxZScore², 0 or less.
	maxSquaredZ float64
	offset      uint32 // of the weights
	hasScale    bool
}

// cacheColumn sets the denseColumn of col, whose slot may be empty.
func (m *Model) cacheColumn(col int, s *slot) {
	c := &m.denseColumns[col]
	*c = denseColumn{}
	if s.key == 0 {
		c.maxSquaredZ = -1
		return
	}
	rs := &m.stats[s.statsIndex]
	center, sigma := rs.centerAndScale(rs.nonZeroBalance > 0)
	sigma = max(sigma, minRelativeScale*math.Abs(center))
	c.center, c.inverseScale, c.offset = center, 1, s.offset
	// The scale of a column that is not centered is usable from its first value.
	if sigma >= minScale && (rs.nonZeroBalance <= 0 || !rs.needsEveryValue()) {
		c.inverseScale, c.hasScale = 1/sigma, true
	}
	hasEveryClass := len(m.getPackedWeights(s)) == getFullIndex(len(m.Biases)-1)+1
	if c.hasScale && !rs.needsEveryValue() && hasEveryClass {
		c.stepFactor = computeAdaGradStep(float64(m.getAccumulators(s).sumSquaredGrad), c.inverseScale)
		c.maxSquaredZ = maxZScore * maxZScore
	}
	if !rs.isDense || rs.consecutiveCount != 0 || m.getTrend(col).isMonotonic() {
		c.maxSquaredZ = -1
	}
}

// getFullIndex returns the index of a class's weight in an asm.Packed that has every class.
func getFullIndex(class int) int { return class + class/asm.ClassesPerPage + 1 }

// refreshDenseColumns fills the cache if it is empty.
func (m *Model) refreshDenseColumns(columnCount int) {
	for col := len(m.denseColumns); col < columnCount; col++ {
		m.denseColumns = append(m.denseColumns, denseColumn{})
		m.cacheColumn(col, m.findSlot(col))
	}
}

// hasExtremeValue reports whether a dense row has a value so far out that the row's scores say nothing
// about the scale of the model.
func (m *Model) hasExtremeValue(row []float64) bool {
	const maxOrdinaryZScore = 25
	for col, x := range row {
		if c := &m.denseColumns[col]; c.hasScale && math.Abs((x-c.center)*c.inverseScale) > maxOrdinaryZScore {
			return true
		}
	}
	return false
}

// prepareCachedSteps sets the pending directions of the ordinary values of a dense row, and returns their
// totals. It adds a columnUpdate for each other value, or for all if useCache is false.
func (m *Model) prepareCachedSteps(row []float64, gradient float64, useCache bool) (totals stepTotals) {
	p := &m.pending
	p.columnUpdates, p.directions = p.columnUpdates[:0], p.directions[:0]
	if !useCache {
		for col, x := range row {
			p.addColumnUpdate(col, x)
		}
		return totals
	}
	p.directions = core.Resize(p.directions, len(row))
	for col := 0; col < len(row); col++ {
		var count int
		count, totals = computeCachedSteps(p.directions[col:], row[col:], m.denseColumns[col:], gradient, totals)
		col += count
		if col < len(row) {
			p.directions[col] = 0
			p.addColumnUpdate(col, row[col])
		}
	}
	totals.l1Bound *= maxZScore * gradient
	return totals
}

// computeCachedSteps sets the directions of the leading ordinary values of row, and returns their count. It adds
// them to totals, but for l1Bound, to which it adds their stepFactors.
func computeCachedSteps(directions, row []float64, columns []denseColumn, gradient float64, totals stepTotals) (int, stepTotals) {
	directions, columns = directions[:len(row)], columns[:len(row)]
	for col, x := range row {
		c := &columns[col]
		z := float64((x - c.center) * c.inverseScale)
		if !(core.Square(z) <= c.maxSquaredZ) {
			return col, totals
		}
		direction := float64(float64(gradient*z) * c.stepFactor)
		directions[col] = direction
		totals.centerProduct += float64(c.center * direction)
		totals.squaredNorm += core.Square(z)
		totals.l1Bound += c.stepFactor
	}
	return len(row), totals
}

// commitCachedSteps follows the columnUpdates of a dense row. It updates the cache, and applies the steps
// that came from it.
func (m *Model) commitCachedSteps() {
	p := &m.pending
	if len(m.denseOffsets) == 0 {
		m.denseColumns = m.denseColumns[:0]
		m.refreshDenseColumns(m.DenseColumnCount)
		for _, c := range m.denseColumns {
			m.denseOffsets = append(m.denseOffsets, c.offset)
		}
	}
	offsets, stepScale := m.denseOffsets[:len(p.directions)], p.stepScale
	if len(offsets) == 0 {
		return
	}
	trueWeights, competitorWeights := m.words[getFullIndex(p.class):], m.words[getFullIndex(p.competitor):]
	for col, direction := range p.directions {
		if math.Float64bits(direction)<<1 != 0 {
			delta := float64(stepScale * direction)
			trueWeight, competitorWeight := &trueWeights[offsets[col]], &competitorWeights[offsets[col]]
			*trueWeight = math.Float64bits(math.Float64frombits(*trueWeight) + delta)
			*competitorWeight = math.Float64bits(math.Float64frombits(*competitorWeight) - delta)
		}
	}
}

// updateDenseCache follows a change to one column.
func (m *Model) updateDenseCache(col int, s *slot) {
	if len(m.denseOffsets) > 0 {
		m.cacheColumn(col, s)
		m.denseOffsets[col] = s.offset
	}
}

// clearDenseCache must follow any change that the cache does not track. It needs the lock.
func (m *Model) clearDenseCache() {
	m.denseColumns = m.denseColumns[:0]
	m.denseOffsets = m.denseOffsets[:0]
}
