package dual

import (
	"math"
	"math/rand/v2"
	"slices"

	"perceptron/internal/asm"
	"perceptron/internal/core"
	"perceptron/internal/parallel"
	"perceptron/internal/progress"
)

// A node is a leaf if leaf is not nil, and otherwise a split by a hyperplane. A quantized row belongs
// to children[1] if its dot product with normal is greater than offset, and else to children[0].
type node struct {
	leaf     *leafModel
	normal   []int8
	offset   int32
	children [2]*node
}

func dotProduct(quantizedRow []byte, normal []int8) (sum int32) {
	for j := 0; j < len(normal); j += 4 { // the stride is a multiple of asm.GroupBytes
		c, n := (*[4]byte)(quantizedRow[j:]), (*[4]int8)(normal[j:])
		sum += int32(c[0])*int32(n[0]) + int32(c[1])*int32(n[1]) + int32(c[2])*int32(n[2]) + int32(c[3])*int32(n[3])
	}
	return sum
}

func (n *node) findLeaf(quantizedRow []byte) *leafModel {
	for n.leaf == nil {
		n = n.children[core.BoolToInt(dotProduct(quantizedRow, n.normal) > n.offset)]
	}
	return n.leaf
}

// A treePoint is a point that a node is trained on: either inside the node's region, or a halo point
// just outside it. Without halo points, rows near a split would be trained on only one side of it.
type treePoint struct {
	point          int32
	haloDistance   float32 // from the region; 0 for a point inside it
	signedDistance float32 // from the latest split's hyperplane; negative on the side of children[0]
}

// A pendingLeaf is a leaf that has not been trained yet.
type pendingLeaf struct {
	node             *node
	leafPoints, halo []treePoint
}

// A treeBuilder partitions points into leaves of about equal size, by recursive 2-means splits.
type treeBuilder struct {
	points          *pointSet
	random          *rand.Rand
	leaves          []pendingLeaf
	partitionBuffer []treePoint
	tracker         *progress.Tracker
}

func buildTree(points *pointSet, random *rand.Rand, tracker *progress.Tracker) (root *node, leaves []pendingLeaf) {
	treePoints := make([]treePoint, points.count())
	for i := range treePoints {
		treePoints[i].point = int32(i)
	}
	builder := treeBuilder{points: points, random: random, tracker: tracker}
	return builder.buildSubtree(treePoints, nil), builder.leaves
}

// targetLeafSize returns the number of points per leaf, excluding its halo. Training time is quadratic
// in it. Data with more features gets larger leaves, because more of its points are close to any split.
func (b *treeBuilder) targetLeafSize() int {
	switch {
	case b.points.stride >= minHighDimensionalStride:
		return 6000
	case b.points.stride > asm.GroupBytes:
		return 1400
	}
	return 1000
}

const (
	quantileSampleSize = 256 // estimates a quantile to within about 3%
	pointsPerHaloPoint = 5   // in every leaf, regardless of its depth
)

// buildSubtree returns the tree of a region, given its inner points and its halo. It reorders inner.
func (b *treeBuilder) buildSubtree(inner, halo []treePoint) *node {
	b.tracker.Advance(0)
	n := new(node)
	// Sampled quantiles are inexact, so a region may exceed the target by 1/8 without another split.
	leafCount := 1 + (len(inner)-b.targetLeafSize()/8)/b.targetLeafSize()
	if leafCount <= 1 {
		b.tracker.Advance(treeFraction * float64(len(inner)) / float64(b.points.count()))
		b.leaves = append(b.leaves, pendingLeaf{n, inner, halo})
		return n
	}
	for isSplit := false; !isSplit; {
		isSplit = b.trySplit(n, inner, float64(leafCount/2)/float64(leafCount))
	}
	b.computeSignedDistances(n, halo)

	// The partition is stable, so that the next split reads the quantized rows in memory order.
	leftCount := 0
	b.partitionBuffer = b.partitionBuffer[:0]
	for _, p := range inner {
		if p.signedDistance < 0 {
			inner[leftCount] = p
			leftCount++
		} else {
			b.partitionBuffer = append(b.partitionBuffer, p)
		}
	}
	copy(inner[leftCount:], b.partitionBuffer)
	left, right := inner[:leftCount], inner[leftCount:]
	leftHalo := b.selectHalo(right, halo, 1, len(left)/pointsPerHaloPoint)
	rightHalo := b.selectHalo(left, halo, -1, len(right)/pointsPerHaloPoint)
	n.children = [2]*node{b.buildSubtree(left, leftHalo), b.buildSubtree(right, rightHalo)}
	return n
}

// selectHalo returns about count halo points for one child, and at most 25% more: the nearest among
// siblingPoints and parentHalo. sign is the sign of signedDistance outside the child.
func (b *treeBuilder) selectHalo(siblingPoints, parentHalo []treePoint, sign float32, count int) []treePoint {
	total := len(siblingPoints) + len(parentHalo)
	getCandidate := func(i int) (p treePoint) {
		if i < len(siblingPoints) {
			p = siblingPoints[i]
		} else {
			p = parentHalo[i-len(siblingPoints)]
		}
		p.haloDistance = max(p.haloDistance, sign*p.signedDistance)
		return p
	}
	distances := make([]float32, quantileSampleSize)
	for i := range distances {
		distances[i] = getCandidate(b.random.IntN(total)).haloDistance
	}
	slices.Sort(distances)
	maxDistance := distances[min(int64(count)*quantileSampleSize/int64(total), quantileSampleSize-1)]
	halo := make([]treePoint, 0, count+count/4)
	for i := 0; i < total && len(halo) < cap(halo); i++ {
		p := getCandidate(i)
		if p.haloDistance <= maxDistance {
			halo = append(halo, p)
		}
	}
	return halo
}

// trySplit sets n's hyperplane so that about fraction of the inner points belong to children[0], and
// sets their signedDistance. It returns false if all sampled points have the same projection.
func (b *treeBuilder) trySplit(n *node, inner []treePoint, fraction float64) bool {
	n.normal = b.computeNormal(inner)
	sample := make([]int32, quantileSampleSize)
	for i := range sample {
		sample[i] = dotProduct(b.points.quantizedRow(inner[b.random.IntN(len(inner))].point), n.normal)
	}
	slices.Sort(sample)
	n.offset = min(sample[int(fraction*quantileSampleSize)], sample[quantileSampleSize-1]-1)
	if n.offset < sample[0] {
		return false
	}
	b.computeSignedDistances(n, inner)
	return true
}

// computeSignedDistances sets each point's signedDistance from n's hyperplane, which is never 0.
func (b *treeBuilder) computeSignedDistances(n *node, treePoints []treePoint) {
	var squaredNorm float64
	for _, v := range n.normal {
		squaredNorm += float64(int(v) * int(v))
	}
	inverseNorm := 1 / math.Sqrt(squaredNorm)
	_ = parallel.ForEachRange(len(treePoints), int64(len(treePoints))*int64(16*len(n.normal)), 0, func(_, first, end int) error { // cannot fail
		for i := first; i < end; i++ {
			b.points.prefetchRow(treePoints[:end], i)
			product := dotProduct(b.points.quantizedRow(treePoints[i].point), n.normal)
			treePoints[i].signedDistance = float32((float64(product-n.offset) - 0.5) * inverseNorm)
		}
		return nil
	})
}

// computeNormal returns the direction between the centroids of two equal-sized clusters, found by a
// few iterations of balanced 2-means on a random sample of inner.
func (b *treeBuilder) computeNormal(inner []treePoint) []int8 {
	const sampleRows, iterationCount = 128, 3
	const maxComponent, jitter = 120, 4
	stride := b.points.stride
	sample := make([][]byte, sampleRows)
	for i := range sample {
		sample[i] = b.points.quantizedRow(inner[b.random.IntN(len(inner))].point)
	}
	normal := make([]int8, stride)
	keys := make([]int64, sampleRows)    // a row's projection, and then its index
	differences := make([]int32, stride) // between the column sums of the two clusters
	for j := range differences {
		differences[j] = int32(sample[0][j]) - int32(sample[1][j])
	}
	for iteration := 0; ; iteration++ {
		maxDifference := max(slices.Max(differences), -slices.Min(differences), 1)
		for j, difference := range differences {
			// The jitter separates rows that differ only in columns where the centroids are equal.
			normal[j] = int8(difference*maxComponent/maxDifference + b.random.Int32N(2*jitter+1) - jitter)
		}
		if iteration == iterationCount {
			return normal
		}
		for i, quantizedRow := range sample {
			keys[i] = int64(dotProduct(quantizedRow, normal))*sampleRows + int64(i)
		}
		slices.Sort(keys)
		clear(differences)
		for rank, key := range keys {
			sign := int32(2*core.BoolToInt(rank >= sampleRows/2) - 1)
			for j, v := range sample[key&(sampleRows-1)] {
				differences[j] += sign * int32(v)
			}
		}
	}
}
