package online

import (
	"math/bits"
	"slices"

	"perceptron/internal/asm"
	"perceptron/internal/core"
)

var ones = slices.Repeat([]float64{1}, groupSize)

// Scores returns the score of each class for r, stored in s. It sums the terms in the order of r's
// entries, and adds the bias last. It changes r, but not the slices that r had, so that a sentinel is NaN.
func (m *Model) Scores(s *Scratch, r *Row) []float64 {
	if len(m.outages) > 0 {
		m.maskOutages(s, r)
	}
	rowValues := r.Values
	if r.MayHaveNaN {
		rowValues = m.imputeValues(s, r)
	}
	s.scores = core.Resize(s.scores, core.RoundUp(len(m.Biases), asm.ClassesPerPage))
	clear(s.scores)
	scores := s.scores[:len(m.Biases)]
	for lo := 0; lo < r.Len() && m.columnCount > 0; lo += groupSize {
		size := min(groupSize, r.Len()-lo)
		cols, values := s.denseCols[:size], ones
		if rowValues != nil {
			values = rowValues[lo:]
		}
		offsets := s.offsets[:size]
		switch {
		case r.Cols != nil:
			m.findOffsets(offsets, r.Cols[lo:][:size])
		case len(m.denseOffsets) > 0:
			copy(offsets, m.denseOffsets[lo:])
		default:
			for k := range cols {
				cols[k] = lo + k
			}
			m.findOffsets(offsets, cols)
		}
		asm.AddPacked(scores, m.words, offsets, values, r.Cols != nil)
	}
	asm.AddScaled(scores, m.Biases, 1)
	return scores
}

// findOffsets sets offsets[k] to the offset of the weights of cols[k]. It first reads every home slot
// without branching, so that the cache misses overlap, and then probes for the few that did not match.
func (t *store) findOffsets(offsets []uint32, cols []int) {
	var mismatchMask uint64
	for k := len(cols) - 1; k >= 0; k-- {
		s := &t.slots[t.homeIndex(cols[k])]
		offsets[k] = s.offset
		mismatchMask += mismatchMask + uint64(core.BoolToInt(s.key != slotKey(cols[k])))
	}
	for ; mismatchMask != 0; mismatchMask &= mismatchMask - 1 {
		k := bits.TrailingZeros64(mismatchMask)
		offsets[k] = t.findSlot(cols[k]).offset
	}
}
