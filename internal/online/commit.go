package online

import (
	"math"

	"perceptron/internal/asm"
	"perceptron/internal/core"
)

// CommitUpdate applies the update from PrepareUpdate. This is the multiclass perceptron rule: add the
// step to the weights of the true class, and subtract it from those of the competitor.
func (m *Model) CommitUpdate() {
	p := &m.pending
	m.optimizerState = p.optimizerState
	m.publishLogitFactor()
	isDense := p.denseRow != nil
	if isDense && !p.isReplay {
		m.commitRuns(p.denseRow)
	}
	if p.class == len(m.Biases) {
		m.Biases = append(m.Biases, 0)
		m.clearDenseCache()
	}
	if isDense {
		p.denseRow = nil // it belongs to the caller
		if len(m.trends) == 0 {
			m.trends = make([]trend, p.denseColumnCount)
		}
	}
	// The test is necessary: if needsLock was false, readers are using DenseColumnCount concurrently,
	// and writing even the same value would be a data race.
	if p.denseColumnCount != m.DenseColumnCount {
		m.DenseColumnCount = p.denseColumnCount
	}
	if !p.isUpdate {
		return
	}
	if p.nextStore != nil {
		m.store = *p.nextStore
		m.clearDenseCache()
	} else {
		m.stats = p.grownStats
	}
	p.grownStats = nil
	for i := range p.columnUpdates {
		u := &p.columnUpdates[i]
		m.commitColumnState(u)
		if delta := float64(p.stepScale * u.direction); delta != 0 {
			m.addWeight(u.slot, p.class, delta)
			if p.competitor != core.NoClass {
				m.addWeight(u.slot, p.competitor, -delta)
			}
		}
		if isDense {
			m.setTrend(u.col, p.statsUpdates[u.statsUpdateIndex-1].trend)
			m.updateDenseCache(u.col, u.slot)
		} else if u.col < len(m.denseColumns) {
			m.clearDenseCache()
		}
		u.slot = nil // otherwise it could keep a replaced store from being garbage collected
	}
	if isDense {
		m.commitCachedSteps()
	}
	m.Biases[p.class] += float64(p.stepScale * p.biasStep)
	if p.competitor != core.NoClass {
		m.Biases[p.competitor] -= float64(p.stepScale * p.biasStep)
	}
}

// commitColumnState inserts u.col if it is new, stores its accumulators and statistics, and rescales
// its weights to match.
func (m *Model) commitColumnState(u *columnUpdate) {
	if m.pending.nextStore != nil || u.slot == nil {
		u.slot = m.findSlot(u.col)
	}
	if u.slot.key == 0 {
		m.insertColumn(u.slot, u.col, u.acc, &sharedStats[onesStats], asm.Packed{0})
	}
	m.setAccumulators(u.slot, u.acc)
	if u.statsUpdateIndex == 0 {
		return
	}
	next := &m.pending.statsUpdates[u.statsUpdateIndex-1]
	m.setStats(u.slot, &next.runningStats)
	if next.weightFactor != 1 || next.biasShift != 0 {
		m.getPackedWeights(u.slot).ForEach(func(class int, word *uint64) {
			weight := math.Float64frombits(*word)
			m.Biases[class] += float64(weight * next.biasShift)
			*word = math.Float64bits(weight * next.weightFactor)
		})
	}
}
