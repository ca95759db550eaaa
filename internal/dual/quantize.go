package dual

import (
	"math"
	"math/bits"
	"slices"

	"perceptron/internal/asm"
	"perceptron/internal/core"
	"perceptron/internal/parallel"
	"perceptron/internal/progress"
	"perceptron/internal/rows"
)

const (
	binCount = 256
	maxBin   = binCount - 1
)

// A binner converts a row to a binned row, which has one byte per feature.
type binner struct {
	features []feature
	// These list the same features by kind, in the form that the inner loops read.
	flags    []flagFeature
	searches []searchFeature // repeats the last one up to a multiple of 4
}

type flagFeature struct {
	index, col uint32
	edge       int64
}

type searchFeature struct {
	index, col uint32
	tree       *searchTree
}

// A searchTree holds a feature's edges in breadth-first (Eytzinger) order, from index 1. An edge is stored
// negated, so that adding an unsigned key to it carries if the key has reached it.
type searchTree [binCount]uint64

// toUnsignedKey preserves the order of sort keys, and is above 0 for a valid edge.
func toUnsignedKey(key int64) uint64 { return uint64(key) + 1<<63 }

func newSearchTree(edges []int64) *searchTree {
	tree := new(searchTree)
	for i, edge := range edges {
		tree[(binCount+i+1)>>(bits.TrailingZeros(uint(i+1))+1)] = -toUnsignedKey(edge)
	}
	return tree
}

// descend returns the child of node that key belongs to. It compiles to an addition with carry.
func (t *searchTree) descend(node, key uint64) uint64 {
	_, carry := bits.Add64(t[uint8(node)], key, 0)
	node, _ = bits.Add64(node, node, carry)
	return node
}

func newBinner(features []feature) binner {
	b := binner{features: features}
	for k, f := range features {
		switch len(f.edges) {
		case 1:
			b.flags = append(b.flags, flagFeature{uint32(k), f.col, f.edges[0]})
		case maxBin:
			b.searches = append(b.searches, searchFeature{uint32(k), f.col, newSearchTree(f.edges)})
		}
	}
	for len(b.searches)%4 != 0 {
		b.searches = append(b.searches, b.searches[len(b.searches)-1])
	}
	return b
}

// A feature bins one column. A value's bin is the number of edges at or below it. A binary feature
// has a single edge, between bin 0 and maxBin. The indicator of a column's missing values is a binary
// feature whose edge no value reaches.
type feature struct {
	col        uint32  // ascending across features
	edges      []int64 // bin edges as sort keys, ascending
	missingBin uint8   // the bin of NaN
}

func (f *feature) isBinary() bool { return len(f.edges) == 1 }

// toSortKey maps v to an integer that preserves the order of floats, except for the last bit.
// The difference of two keys cannot overflow, which allows branchless comparison.
func toSortKey(v float64) int64 {
	bits := int64(math.Float64bits(v + 0)) // adding 0 converts -0 to +0
	return (bits ^ int64(uint64(bits>>63)>>1)) >> 1
}

// findBin returns the bin of v. binDenseRows is its fast form.
func (f *feature) findBin(v float64) byte {
	if math.IsNaN(v) {
		return f.missingBin
	}
	bin, _ := slices.BinarySearch(f.edges, toSortKey(v)+1)
	return byte(bin * (maxBin / len(f.edges)))
}

// binDenseRows bins rowCount rows of values, which are stride apart. The bin of NaN is arbitrary.
func (b *binner) binDenseRows(out []byte, values []float64, rowCount, stride int) {
	for i := range rowCount {
		binFlags(out[i*len(b.features):], values[i*stride:], b.flags)
	}
	// The rows are in the inner loop, so that the edges stay in L1.
	for k := 0; k < len(b.searches); k += 4 {
		for i := range rowCount {
			searchEdges(out[i*len(b.features):], values[i*stride:], (*[4]searchFeature)(b.searches[k:]))
		}
	}
}

func binFlags(out []byte, row []float64, flags []flagFeature) {
	for _, f := range flags {
		out[f.index] = ^byte((toSortKey(row[f.col]) - f.edge) >> 63)
	}
}

// searchEdges runs four branchless binary searches at once, which hides the latency of each step.
func searchEdges(out []byte, row []float64, f *[4]searchFeature) {
	key0 := toUnsignedKey(toSortKey(row[f[0].col]))
	key1 := toUnsignedKey(toSortKey(row[f[1].col]))
	key2 := toUnsignedKey(toSortKey(row[f[2].col]))
	key3 := toUnsignedKey(toSortKey(row[f[3].col]))
	var node0, node1, node2, node3 uint64 = 1, 1, 1, 1
	for range 8 { // a leaf is binCount plus its bin
		node0 = f[0].tree.descend(node0, key0)
		node1 = f[1].tree.descend(node1, key1)
		node2 = f[2].tree.descend(node2, key2)
		node3 = f[3].tree.descend(node3, key3)
	}
	out[f[0].index] = byte(node0)
	out[f[1].index] = byte(node1)
	out[f[2].index] = byte(node2)
	out[f[3].index] = byte(node3)
}

// binRows sets out to the binned rows of x from first to end. It returns the error of checkValues.
func (b *binner) binRows(out []byte, x *rows.View, first, end int, allowsNaN bool) error {
	hasNaN, err := checkValues(x, first, end, allowsNaN)
	if err != nil {
		return err
	}
	if x.IsSparse() {
		b.binSparseRows(out, x, first, end)
		return nil
	}
	b.binDenseRows(out, x.Values[first*x.Stride:], end-first, x.Stride)
	for i := first; i < end && hasNaN; i++ {
		row := x.Dense(i)
		for k := range b.features {
			if f := &b.features[k]; math.IsNaN(row[f.col]) {
				out[(i-first)*len(b.features)+k] = f.missingBin
			}
		}
	}
	return nil
}

func (b *binner) binSparseRows(out []byte, x *rows.View, first, end int) {
	stride := len(b.features)
	for k := range b.features {
		out[k] = b.features[k].findBin(0)
	}
	for i := end - 1; i >= first; i-- { // the first row is last, since it holds the bins of 0
		binned := out[(i-first)*stride:][:stride]
		copy(binned, out)
		for j, v := range x.Entries(i) {
			k, _ := slices.BinarySearchFunc(b.features, j, func(f feature, j int) int { return int(f.col) - j })
			for ; k < stride && int(b.features[k].col) == j; k++ {
				binned[k] = b.features[k].findBin(v)
			}
		}
	}
}

const (
	valueWork    = 24 // the cost of binning one value, in multiplications
	binBatchRows = 64 // a batch's values fit in L2 at any column count
)

// binAllRows returns the binned rows of x, which must have passed checkValues.
func (b *binner) binAllRows(x *rows.View, tracker *progress.Tracker) []byte {
	stride := len(b.features)
	binned := make([]byte, x.RowCount*stride)
	_ = parallel.ForEachRange(x.RowCount, valueWork*int64(len(binned)), binBatchRows, func(_, first, end int) error { // cannot fail
		tracker.Advance(binningFraction * float64(end-first) / float64(x.RowCount))
		for ; first < end; first += binBatchRows {
			_ = b.binRows(binned[first*stride:], x, first, min(first+binBatchRows, end), true)
		}
		return nil
	})
	tracker.Advance(0)
	return binned
}

// checkValues returns a rows.ValueError for the first ±Inf in the rows from first to end, or for
// the first NaN unless allowsNaN.
func checkValues(x *rows.View, first, end int, allowsNaN bool) (hasNaN bool, err error) {
	if !x.IsSparse() && x.Stride == x.ColumnCount && core.IsFinite(asm.MaxAbs(x.Values[first*x.Stride:end*x.Stride])) {
		return false, nil
	}
	for i := first; i < end; i++ {
		if core.IsFinite(asm.MaxAbs(x.StoredValues(i))) {
			continue
		}
		for j, v := range x.Entries(i) {
			if math.IsInf(v, 0) || !allowsNaN && math.IsNaN(v) {
				return false, rows.ValueError{Row: i, Col: j, Value: v}
			}
		}
		hasNaN = true
	}
	return hasNaN, nil
}
