package dual

import (
	"encoding/binary"
	"math"
	"slices"

	"perceptron/internal/asm"
	"perceptron/internal/wire"
)

// This file reads a Model from versions 2 and 3 of the binary format that docs/format.md defines.

const (
	// maxTreeDepth is far above the depth that 2^31 rows need, even with unbalanced splits.
	maxTreeDepth = 1000
	// maxAbsCoefficient is small enough that the sum of 2^31 coefficients is a finite float32.
	maxAbsCoefficient = 0x1p90
)

// Decode reads a model that Encode wrote, with at most maxColumnCount columns. The result is valid
// only if d.Err() is nil.
func Decode(d *wire.Decoder, classCount, maxColumnCount int) *Model {
	m := &Model{ColumnCount: d.Int(maxColumnCount), classCount: classCount, threshold: d.NonNegativeFloat()}
	if m.ColumnCount == 0 {
		d.Failf("the column count is 0, expected at least 1")
	}
	if m.threshold <= 0 {
		d.Failf("the threshold is %v, expected a value above 0", m.threshold)
	}
	if classCount < 2 {
		d.Failf("the class count is %d, expected at least 2", classCount)
	}
	if d.Version == 2 {
		m.decodeVersion2(d)
		return m
	}
	m.IsCalibrated = d.Bool()
	var features []feature
	minCol := uint32(0)
	for range d.Int(maxFeatures) {
		f := feature{col: uint32(d.Int(m.ColumnCount - 1)), missingBin: uint8(d.Int(maxBin)), edges: decodeEdges(d)}
		if f.col < minCol {
			d.Failf("a feature has column %d, expected at least %d", f.col, minCol)
		}
		minCol = f.col
		features = append(features, f)
	}
	m.binner = newBinner(features)
	if d.Bool() {
		m.additive = decodeAdditiveModel(d, len(m.binner.features), countOutputs(classCount))
	}
	if !d.Bool() {
		return m
	}
	m.kernelWeight = d.NonNegativeFloat()
	if m.kernelWeight > maxAbsCoefficient || math.IsInf(m.kernelWeight*m.threshold, 0) {
		d.Failf("the kernel's weight is %v, expected at most %v and a finite product with θ", m.kernelWeight, maxAbsCoefficient)
	}
	m.rareClasses = decodeIndices(d, classCount)
	m.metric.features = decodeIndices(d, len(m.binner.features))
	m.metric.weights = slices.Clone(d.Bytes(len(m.metric.features)))
	m.root = m.decodeNode(d, 0)
	return m
}

// decodeVersion2 reads a model that is its kernel part alone, over all its features.
func (m *Model) decodeVersion2(d *wire.Decoder) {
	var (
		cols     wire.DeltaCoder
		features []feature
	)
	for k := range int32(d.Int(MaxColumns)) {
		col := uint32(cols.Get(d, int64(m.ColumnCount)-1))
		m.metric.features = append(m.metric.features, k)
		m.metric.weights = append(m.metric.weights, uint8(d.Int(maxBin)))
		features = append(features, feature{col: col, edges: decodeEdges(d)})
	}
	m.binner = newBinner(features)
	m.kernelWeight = 1
	m.root = m.decodeNode(d, 0)
}

func decodeEdges(d *wire.Decoder) []int64 {
	edgeCount := maxBin
	if d.Bool() {
		edgeCount = 1
	}
	data := d.Bytes(8 * edgeCount)
	minKey, maxKey := toSortKey(-math.MaxFloat64), toSortKey(math.Inf(1))
	edges := make([]int64, len(data)/8)
	for i := range edges {
		edges[i] = int64(binary.LittleEndian.Uint64(data[8*i:]))
		if edges[i] < minKey || edges[i] > maxKey {
			d.Failf("bin edge %d has key %d, expected %d to %d", i, edges[i], minKey, maxKey)
		}
		minKey = edges[i]
	}
	return edges
}

// decodeIndices reads ascending indices below limit.
func decodeIndices(d *wire.Decoder, limit int) (indices []int32) {
	var coder wire.DeltaCoder
	for range d.Count(1) {
		indices = append(indices, int32(coder.Get(d, int64(limit)-1)))
	}
	return indices
}

func checkCoefficient[F float32 | float64](d *wire.Decoder, v F) F {
	if math.Abs(float64(v)) > maxAbsCoefficient {
		d.Failf("a coefficient is %v, expected a magnitude of at most %v", v, maxAbsCoefficient)
	}
	return v
}

func decodeAdditiveModel(d *wire.Decoder, featureCount, outputCount int) *additiveModel {
	a := newAdditiveModel(outputCount)
	for output := range outputCount {
		a.biases[output] = checkCoefficient(d, d.Float())
	}
	for range featureCount {
		shift := uint8(d.Int(binaryShift))
		if size := 4 * int64(binCount>>shift) * int64(outputCount); size > int64(d.Remaining()) {
			d.Failf("a table is truncated: it has %d bytes, expected %d", d.Remaining(), size)
			return nil
		}
		for cell := range slices.Chunk(a.appendTable(shift), a.width) {
			for output := range outputCount {
				cell[output] = checkCoefficient(d, d.Float32())
			}
		}
	}
	return a
}

func (m *Model) decodeNode(d *wire.Decoder, depth int) *node {
	if depth > maxTreeDepth {
		d.Failf("a tree node has depth %d, expected at most %d", depth, maxTreeDepth)
	}
	if d.Bool() {
		return &node{leaf: m.decodeLeaf(d)}
	}
	stride := m.metric.stride()
	data := d.Bytes(stride + 4)
	if d.Err() != nil {
		return nil
	}
	n := &node{normal: make([]int8, stride), offset: int32(binary.LittleEndian.Uint32(data[stride:]))}
	for j := range n.normal {
		n.normal[j] = int8(data[j])
	}
	n.children[0] = m.decodeNode(d, depth+1)
	n.children[1] = m.decodeNode(d, depth+1)
	return n
}

func (m *Model) decodeLeaf(d *wire.Decoder) *leafModel {
	const minClassBytes, minAlphaBytes = 2, 5
	stride := m.metric.stride()
	l := &leafModel{kernel: asm.Kernel{Gamma: int32(d.Int(asm.MaxGamma)), Polynomial: asm.LinearPolynomial}, supportCount: d.Count(stride)}
	if m.IsCalibrated {
		l.kernel.Polynomial = asm.Exp2Polynomial
	}
	data := d.Bytes(l.supportCount * stride)
	l.supportVectors = asm.NewQuantizedRows(l.supportCount, stride)
	for i := range len(data) / stride {
		l.supportVectors.Set(i, data[i*stride:])
	}
	var classes wire.DeltaCoder
	for range d.Count(minClassBytes) {
		l.classes = append(l.classes, int32(classes.Get(d, int64(m.classCount)-1)))
		var (
			indices wire.DeltaCoder
			terms   []asm.Term
		)
		for range d.Count(minAlphaBytes) {
			terms = appendAlpha(terms, indices.Get(d, int64(l.supportCount)-1), checkCoefficient(d, d.Float32()))
		}
		l.alphas = append(l.alphas, terms)
	}
	if l.kernel.Gamma == 0 {
		d.Failf("a leaf's gamma is 0, expected at least 1")
	}
	if len(l.classes) == 0 {
		d.Failf("a leaf's class count is 0, expected at least 1")
	}
	return l
}
