package online

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"perceptron/internal/asm"
	"perceptron/internal/core"
)

const (
	// An eviction copies the store, so it frees 1/evictionDivisor of the limit to amortize the copy.
	evictionDivisor = 4
	// Each eviction multiplies useCount by useCountDecay. An idle column with 100 updates then
	// survives 16 evictions in competition with columns that have one.
	useCountDecay = 0.75
)

// prepareCapacity builds nextStore if the pending update does not fit in the current store, or would
// raise the weight count above limit.
func (m *Model) prepareCapacity(isDense bool, limit int) error {
	p := &m.pending
	// Each of the two classes may add a weight and a page header, and so relocate the column's block.
	var wordCount, columnCount int
	for i := range p.columnUpdates {
		size := 1
		if s := p.columnUpdates[i].slot; s != nil {
			size = len(m.getPackedWeights(s))
		} else {
			columnCount++
		}
		wordCount += blockSize(size) + 2*blockSize(size+4)
	}
	if m.weightCount+2*len(p.columnUpdates) > limit {
		if before, after := m.countRowWeights(); m.weightCount+after-before > limit {
			return m.prepareEviction(isDense, limit, after, wordCount)
		}
	}
	if !m.hasCapacity(columnCount, wordCount) {
		p.nextStore = new(m.copyColumns(func(*slot) bool { return true }, 1, m.columnCount+columnCount, m.liveWords+wordCount))
	}
	return nil
}

// reserveStats grows the stats slice in advance, so that CommitUpdate does not copy it under the lock.
func (p *pendingUpdate) reserveStats(t *store) {
	if p.nextStore != nil {
		p.nextStore.stats = core.Grow(p.nextStore.stats, len(p.statsUpdates))
	} else {
		p.grownStats = core.Grow(t.stats, len(p.statsUpdates))
	}
}

// countRowWeights returns the weight count of the updated columns before and after the pending update.
func (m *Model) countRowWeights() (before, after int) {
	p := &m.pending
	for _, u := range p.columnUpdates {
		weights := asm.Packed{0}
		if u.slot != nil {
			weights = m.getPackedWeights(u.slot)
			before += countWeights(weights)
		}
		count := weights.Count()
		for _, class := range [...]int{p.class, p.competitor} {
			if p.stepScale*u.direction != 0 && class != core.NoClass && asm.FindPacked(weights, class) == nil {
				count++
			}
		}
		after += max(count, 1)
	}
	return before, after
}

// prepareEviction builds nextStore without the columns of lowest useCount. The columns of a dense row
// are never evicted, and need rowWeightCount weights. Those of a sparse row may be evicted and recreated.
func (m *Model) prepareEviction(isDense bool, limit, rowWeightCount, wordCount int) error {
	p := &m.pending
	pinnedColumnCount, needed := 0, 2*len(p.columnUpdates)
	if isDense {
		pinnedColumnCount, needed = p.denseColumnCount, rowWeightCount
	}
	if needed > limit {
		return fmt.Errorf("perceptron: the row needs %d weights, which exceeds the limit of %d that MaxWeights sets", needed, limit)
	}

	budget := limit - max(needed, limit/evictionDivisor)
	if isDense { // its columns are not among the candidates
		budget = (limit - needed) - (limit-needed)/evictionDivisor
	}
	columnCount, wordCount := m.columnCount+len(p.columnUpdates), m.liveWords+wordCount
	candidates := m.listCandidates(pinnedColumnCount)
	slices.SortFunc(candidates, compareCandidates)
	isEvicted := make([]bool, m.usedWords) // by slot.offset
	for _, c := range candidates {
		budget -= int(c.weightCount)
		if budget < 0 {
			isEvicted[c.offset] = true
			columnCount--
			wordCount -= int(c.blockWords)
		}
	}
	p.nextStore = new(m.copyColumns(func(s *slot) bool { return !isEvicted[s.offset] }, useCountDecay, columnCount, wordCount))
	return nil
}

// An evictionCandidate is a column that may be evicted.
type evictionCandidate struct {
	col                             int
	useCount                        float32
	weightCount, offset, blockWords uint32
}

// listCandidates returns the columns from firstCol upward. Dense columns get the maximum useCount, so
// that they are evicted last.
func (m *Model) listCandidates(firstCol int) []evictionCandidate {
	candidates := make([]evictionCandidate, 0, m.columnCount)
	m.forEachSlot(func(s *slot) {
		if s.col() < firstCol {
			return
		}
		weights := m.getPackedWeights(s)
		c := evictionCandidate{s.col(), m.getAccumulators(s).useCount, uint32(countWeights(weights)), s.offset, uint32(blockSize(len(weights)))}
		if m.stats[s.statsIndex].isDense {
			c.useCount = math.MaxFloat32
		}
		candidates = append(candidates, c)
	})
	return candidates
}

// compareCandidates orders by descending useCount, and then by column, so that the order does not
// depend on the memory layout.
func compareCandidates(a, b evictionCandidate) int {
	if a.useCount != b.useCount {
		return cmp.Compare(b.useCount, a.useCount)
	}
	return cmp.Compare(a.col, b.col)
}
