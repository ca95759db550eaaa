package dual

import (
	"encoding/binary"
	"slices"

	"perceptron/internal/asm"
	"perceptron/internal/wire"
)

// This file writes a Model in the binary format that docs/format.md defines.

// Encode writes m to e, in version 3.
func (m *Model) Encode(e *wire.Encoder) {
	e.Int(m.ColumnCount)
	e.Floats(m.threshold)
	e.Bool(m.IsCalibrated)
	e.Int(len(m.binner.features))
	for _, f := range m.binner.features {
		e.Int(int(f.col))
		e.Int(int(f.missingBin))
		encodeEdges(e, f.edges)
	}
	e.Bool(m.additive != nil)
	if m.additive != nil {
		m.additive.encode(e)
	}
	e.Bool(m.root != nil)
	if m.root == nil {
		return
	}
	e.Floats(m.kernelWeight)
	encodeIndices(e, m.rareClasses)
	encodeIndices(e, m.metric.features)
	copy(e.Bytes(len(m.metric.weights)), m.metric.weights)
	m.root.encode(e, m.metric.stride())
}

func encodeEdges(e *wire.Encoder, edges []int64) {
	e.Bool(len(edges) == 1)
	buffer := e.Bytes(8 * len(edges))
	for i, edge := range edges {
		binary.LittleEndian.PutUint64(buffer[8*i:], uint64(edge))
	}
}

func encodeIndices(e *wire.Encoder, indices []int32) {
	e.Int(len(indices))
	var coder wire.DeltaCoder
	for _, index := range indices {
		coder.Put(e, int(index))
	}
}

func (a *additiveModel) encode(e *wire.Encoder) {
	e.Floats(a.biases[:a.outputCount]...)
	for _, t := range a.tables {
		e.Int(int(t.shift))
		for cell := range slices.Chunk(a.values[int(t.firstCell)*a.width:][:(binCount>>t.shift)*a.width], a.width) {
			for _, v := range cell[:a.outputCount] {
				e.Float32(v)
			}
		}
	}
}

func (n *node) encode(e *wire.Encoder, stride int) {
	e.Bool(n.leaf != nil)
	if n.leaf != nil {
		n.leaf.encode(e, stride)
		return
	}
	buffer := e.Bytes(stride + 4)
	for j, v := range n.normal {
		buffer[j] = byte(v)
	}
	binary.LittleEndian.PutUint32(buffer[stride:], uint32(n.offset))
	n.children[0].encode(e, stride)
	n.children[1].encode(e, stride)
}

func (l *leafModel) encode(e *wire.Encoder, stride int) {
	e.Int(int(l.kernel.Gamma))
	e.Int(l.supportCount)
	buffer := e.Bytes(l.supportCount * stride)
	for i := range l.supportCount {
		l.supportVectors.Get(buffer[i*stride:], i)
	}
	e.Int(len(l.classes))
	var classes wire.DeltaCoder
	for k, terms := range l.alphas {
		classes.Put(e, int(l.classes[k]))
		alphaCount := 0
		forEachAlpha(terms, func(int, float32) { alphaCount++ })
		e.Int(alphaCount)
		var indices wire.DeltaCoder
		forEachAlpha(terms, func(supportIndex int, alpha float32) {
			indices.Put(e, supportIndex)
			e.Float32(alpha)
		})
	}
}

func forEachAlpha(terms []asm.Term, yield func(supportIndex int, alpha float32)) {
	for t := range terms {
		for lane, alpha := range &terms[t].Coefficients {
			if alpha != 0 {
				yield(int(terms[t].Offset)+lane, alpha)
			}
		}
	}
}
