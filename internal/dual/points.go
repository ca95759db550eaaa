package dual

import (
	"bytes"
	"hash/maphash"
	"math/bits"
	"slices"

	"perceptron/internal/asm"
	"perceptron/internal/progress"
)

// prefetchDistance is the number of rows whose cache misses overlap, in a large dataset.
const prefetchDistance = 16

// A rowGroups partitions the indices of rows into groups of equal rows. Group g is
// members[offsets[g]:offsets[g+1]].
type rowGroups struct {
	offsets []int32
	members []int32
}

func (g *rowGroups) count() int { return len(g.offsets) - 1 }

func (g *rowGroups) getMembers(group int32) []int32 {
	return g.members[g.offsets[group]:g.offsets[group+1]]
}

// groupEqualRows groups the indices in [0, count) by the bytes that getRow returns. The groups are in
// the order of their first members, and each group is in ascending order.
func groupEqualRows(count int, getRow func(i int32) []byte, tracker *progress.Tracker) rowGroups {
	// An open-addressing hash table. A slot holds half of a row's hash and 1 + the first member of its
	// group, or 0 if it is empty. A map would need a copy of the rows and several times the memory.
	type slot struct {
		tag    uint32
		member int32
	}
	slots := make([]slot, 2<<bits.Len(uint(count)))
	seed := maphash.MakeSeed()
	mask := uint64(len(slots) - 1)
	g := rowGroups{offsets: make([]int32, 1, count+1), members: make([]int32, count)}
	groupIndices := make([]int32, count)
	var hashes [prefetchDistance]uint64
	for first := 0; first < count; first += len(hashes) {
		batch := hashes[:min(len(hashes), count-first)]
		tracker.Advance(groupingFraction * float64(len(batch)) / float64(count))
		for k := range batch {
			batch[k] = maphash.Bytes(seed, getRow(int32(first+k)))
			asm.Prefetch(slots[batch[k]&mask:][:1])
		}
		for k, hash := range batch {
			i, tag, s := int32(first+k), uint32(hash>>32), &slots[hash&mask]
			for s.member != 0 && (s.tag != tag || !bytes.Equal(getRow(s.member-1), getRow(i))) {
				hash++
				s = &slots[hash&mask]
			}
			if s.member == 0 {
				*s = slot{tag, i + 1}
				groupIndices[i] = int32(g.count())
				g.offsets = append(g.offsets, 0)
			}
			groupIndices[i] = groupIndices[s.member-1]
			g.offsets[groupIndices[i]+1]++
		}
	}
	for group := range g.count() {
		g.offsets[group+1] += g.offsets[group]
	}
	nextOffsets := slices.Clone(g.offsets)
	for i, group := range groupIndices {
		g.members[nextOffsets[group]] = int32(i)
		nextOffsets[group]++
	}
	return g
}

// A pointSet holds the unique quantized rows, called points. Samples with equal quantized rows share
// their scores and their α, so each adds a training step but no prediction cost.
type pointSet struct {
	rowGroups
	quantizedRows []byte
	stride        int
}

func (p *pointSet) quantizedRow(point int32) []byte {
	return p.quantizedRows[int(point)*p.stride:][:p.stride]
}

// prefetchRow prefetches the row of the point that follows treePoints[i] by prefetchDistance.
func (p *pointSet) prefetchRow(treePoints []treePoint, i int) {
	asm.Prefetch(p.quantizedRow(treePoints[min(i+prefetchDistance, len(treePoints)-1)].point))
}

// newPointSet moves the unique rows to the front of quantizedRows.
func newPointSet(quantizedRows []byte, stride int, tracker *progress.Tracker) *pointSet {
	p := &pointSet{quantizedRows: quantizedRows, stride: stride}
	p.rowGroups = groupEqualRows(len(quantizedRows)/stride, p.quantizedRow, tracker)
	for point := range int32(p.count()) {
		copy(p.quantizedRow(point), p.quantizedRow(p.getMembers(point)[0]))
	}
	return p
}
