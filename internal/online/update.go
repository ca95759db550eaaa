package online

import (
	"errors"
	"math"
	"math/bits"
	"slices"

	"perceptron/internal/asm"
	"perceptron/internal/core"
	"perceptron/internal/rows"
)

// ErrOverflow is returned by PrepareUpdate if a score or the update would overflow.
var ErrOverflow = errors.New("the row's score or its update overflows")

// A pendingUpdate holds every change that one row causes, from PrepareUpdate until CommitUpdate.
type pendingUpdate struct {
	optimizerState
	isUpdate          bool
	class, competitor int // competitor is NoClass if there is only one class
	denseColumnCount  int
	stepScale         float64
	columnUpdates     []columnUpdate
	statsUpdates      []statsUpdate
	biasStep          float64
	nextStore         *store         // the replacement for the model's store, or nil
	grownStats        []runningStats // the store's stats, with capacity for the update

	// These are for a dense row.
	denseRow       []float64 // nil for a sparse row
	directions     []float64 // by column: a step from the cache, or 0; empty if the cache is not used
	valueRuns      []valueRun
	classRun       classRun
	changesOutages bool
	isReplay       bool    // the row is from the replayBuffer
	replayRatio    float64 // see replayBuffer.computeRatio

	probabilities []float64
	mergeTable    []int32 // an open-addressing table of 1 + indices into columnUpdates, for merging duplicates
}

// A columnUpdate is the part of a pendingUpdate that applies to one column.
type columnUpdate struct {
	col              int
	x                float64
	slot             *slot // nil if the column is new
	acc              accumulators
	direction        float64 // the weight change is stepScale·direction
	statsUpdateIndex int     // 1 + an index into statsUpdates, or 0 if the statistics do not change
}

// A statsUpdate holds a column's new statistics and the weight correction that they require.
type statsUpdate struct {
	runningStats
	observation
	trend trend // of a dense column
}

// PrepareUpdate computes the update for row r without applying it. class may be len(m.Biases), which
// adds a class, and limit is the maximum weight count. predicted is the class with the highest score,
// or NoClass if there is none. If needsLock, Scores must not run concurrently with CommitUpdate.
func (m *Model) PrepareUpdate(r *Row, class int, weight float64, limit int) (predicted int, needsLock bool, err error) {
	return m.prepareUpdate(r, class, weight, 0, limit)
}

// prepareUpdate is PrepareUpdate if replayFactor is 0. Otherwise r is replayed, with that step factor.
func (m *Model) prepareUpdate(r *Row, class int, weight, replayFactor float64, limit int) (predicted int, needsLock bool, err error) {
	var replayRatio float64
	if m.replayBuffer != nil && replayFactor == 0 {
		replayRatio = m.replayBuffer.computeRatio(r, class)
	}
	rawValues := r.Values
	scores := m.Scores(&m.scratch, r)
	competitor, margin := asm.FindCompetitor(scores, class) // a new class scores 0
	if math.IsNaN(margin) {
		return 0, false, ErrOverflow
	}
	isNewClass := class == len(scores)
	predicted = competitor
	if !isNewClass && (margin > 0 || margin == 0 && class < competitor) {
		predicted = class
	}
	// With a single class, the margin is measured against 0, the initial score of the next class.
	// Otherwise its rows would never cause an update.
	if competitor == core.NoClass {
		margin = 0
		if !isNewClass {
			margin = scores[class]
		}
	}

	p := &m.pending
	p.optimizerState = m.optimizerState
	p.class, p.competitor = class, competitor
	p.denseColumnCount = m.DenseColumnCount
	p.nextStore, p.denseRow = nil, nil
	p.changesOutages, p.isReplay = false, replayFactor > 0
	p.replayRatio = replayRatio
	if r.IsDense() {
		p.denseColumnCount, p.denseRow = len(rawValues), rawValues
		m.refreshDenseColumns(len(r.Values))
	}
	damping := replayFactor
	if !p.isReplay {
		damping = m.prepareDamping()
	}
	if p.spreadRowsRemaining > 0 && (!r.IsDense() || !m.hasExtremeValue(r.Values)) {
		p.updateScoreSpread(scores)
	}
	if !isNewClass && len(scores) > 1 && damping == 1 && !p.isReplay && p.replayRatio == 0 && !p.isNewlyImported() {
		p.calibrate(scores, class)
	}
	p.isUpdate = margin <= p.threshold()
	if p.isUpdate {
		if err := m.prepareSteps(r, weight, damping*p.computeHingeFactor(margin), limit); err != nil {
			return 0, false, err
		}
		if err := m.prepareCapacity(r.IsDense(), limit); err != nil {
			return 0, false, err
		}
		p.reserveStats(&m.store)
	}
	return predicted, p.isUpdate || isNewClass || p.changesOutages || p.replayRatio > 0 || p.denseColumnCount != m.DenseColumnCount, nil
}

// prepareDamping sets the pending runs of a dense row, and returns the factor by which to damp the step
// of a row that is not replayed.
func (m *Model) prepareDamping() (damping float64) {
	p := &m.pending
	damping = 1
	if p.denseRow != nil {
		isCorrection, hasRecentOutage := m.prepareRuns(p.denseRow, p.class)
		if !isCorrection && p.replayRatio == 0 {
			damping = m.runs.computeClassDamping(p.classRun)
		}
		if !isCorrection && hasRecentOutage {
			damping = min(damping, outageDamping)
		}
	}
	if p.replayRatio > maxReplayCount {
		damping *= maxReplayCount / p.replayRatio
	}
	return damping
}

// stepTotals has sums over the columns of an update.
type stepTotals struct {
	squaredNorm   float64 // of the z-scores
	l1Bound       float64 // at least the L1 norm of the directions; NaN if a statistic has overflowed
	centerProduct float64 // of the directions with the centers
}

// prepareSteps computes the AdaGrad step of each column and of the bias on standardized values, and
// converts it to raw values, as Fit does for scaled columns. A missing value takes no step.
func (m *Model) prepareSteps(r *Row, weight, factor float64, limit int) error {
	p, isDense := &m.pending, r.IsDense()
	gradient, weightDamping := p.normalizeWeight(weight)
	gradient *= factor
	var totals stepTotals
	multiplicity := 1
	if isDense {
		multiplicity = p.advanceSchedule(len(r.Values))
		// Only a columnUpdate can add a weight, and an eviction must count those of every column.
		canUseCache := p.class < len(m.Biases) && p.competitor != core.NoClass && m.weightCount+2*len(r.Values) <= limit
		totals = m.prepareCachedSteps(r.Values, gradient, multiplicity == 0 && canUseCache)
	} else {
		p.mergeEntries(r)
	}
	p.statsUpdates = p.statsUpdates[:0]
	p.biasStep = applyAdaGrad(&p.biasSumSquaredGrad, gradient, 1) - totals.centerProduct
	totals.squaredNorm++
	for i := range p.columnUpdates {
		u := &p.columnUpdates[i]
		m.lookUpColumn(u)
		u.acc.useCount++
		if !isDense && u.x == 1 && (u.slot == nil || u.slot.statsIndex <= importedOnesStats) { // the common case for text
			u.direction = applyAdaGrad(&u.acc.sumSquaredGrad, gradient, 1)
			totals.squaredNorm++
			totals.l1Bound += u.direction
			continue
		}
		obs := m.observeColumn(u, multiplicity)
		u.direction = applyAdaGrad(&u.acc.sumSquaredGrad, gradient*obs.z, obs.multiplicity) / obs.divisor
		p.biasStep -= float64(obs.center * u.direction)
		totals.squaredNorm += core.Square(obs.z)
		next := &p.statsUpdates[u.statsUpdateIndex-1]
		totals.l1Bound += math.Abs(u.direction) + core.NaNUnlessFinite(u.x+next.mean+next.stdDev+next.biasShift)
	}
	p.stepScale = p.recordUpdate(totals.squaredNorm) * weightDamping
	// No feasible number of updates below this bound can sum to an overflow.
	if !(p.stepScale*(totals.l1Bound+math.Abs(p.biasStep)) < 0x1p950) {
		return ErrOverflow
	}
	return nil
}

// observeColumn standardizes u.x, and adds the column's statsUpdate. The value represents multiplicity
// updates in the statistics.
func (m *Model) observeColumn(u *columnUpdate, multiplicity int) *observation {
	p, isDense := &m.pending, m.pending.denseRow != nil
	p.statsUpdates = append(p.statsUpdates, statsUpdate{})
	u.statsUpdateIndex = len(p.statsUpdates)
	next := &p.statsUpdates[len(p.statsUpdates)-1]
	if u.slot != nil {
		next.runningStats = m.stats[u.slot.statsIndex]
	}
	if isDense && (multiplicity > 0 || !next.isDense) {
		next.isDense = true
		next.updateNonZeroBalance(u.x != 0)
	}
	if next.needsEveryValue() {
		multiplicity = 1
	}
	obs := &next.observation
	next.observe(obs, u.x, isDense, isDense && m.runs.isFrequentClass(p.class), multiplicity, &u.acc)
	if !isDense {
		return obs
	}
	next.trend = m.getTrend(u.col)
	if multiplicity > 0 && next.nonZeroBalance > 0 {
		next.trend = next.trend.add(u.x, obs.z)
	}
	if m.isTimestamp(u.col) { // its present term moves into the biases
		obs.weightFactor, obs.biasShift = 0, u.x
		obs.z = 0
	}
	return obs
}

// lookUpColumn sets u.slot and u.acc if the store contains u.col.
func (m *Model) lookUpColumn(u *columnUpdate) {
	if found := m.findSlot(u.col); found.key != 0 {
		u.slot, u.acc = found, m.getAccumulators(found)
	}
}

// addColumnUpdate does nothing for a missing value.
func (p *pendingUpdate) addColumnUpdate(col int, x float64) {
	if !math.IsNaN(x) {
		p.columnUpdates = append(p.columnUpdates, columnUpdate{})
		u := &p.columnUpdates[len(p.columnUpdates)-1] // set in place, since copying a literal stalls store forwarding
		u.col, u.x = col, x
	}
}

// mergeEntries creates one columnUpdate per column of a sparse row. Duplicate columns are summed, and
// zeros and missing values are dropped.
func (p *pendingUpdate) mergeEntries(r *Row) {
	p.columnUpdates = p.columnUpdates[:0]
	p.mergeTable = core.Resize(p.mergeTable, 4<<bits.Len(uint(len(r.Cols))))
	clear(p.mergeTable)
	for k, col := range r.Cols {
		for index := hashColumn(col) >> 32; ; index++ {
			entry := &p.mergeTable[index&uint64(len(p.mergeTable)-1)]
			if *entry == 0 {
				p.addColumnUpdate(col, 0)
				*entry = int32(len(p.columnUpdates))
			}
			if u := &p.columnUpdates[*entry-1]; u.col == col {
				u.x += rows.ValueOrOne(r.Values, k)
				break
			}
		}
	}
	if r.Values != nil {
		p.columnUpdates = slices.DeleteFunc(p.columnUpdates, func(u columnUpdate) bool { return u.x == 0 || math.IsNaN(u.x) })
	}
}
