package scale

import (
	"math"
	"slices"
	"sync"

	"perceptron/internal/asm"
	"perceptron/internal/core"
	"perceptron/internal/rows"
)

// A Scaler maps rows to z-scores, z = (x - μ)/σ.
type Scaler struct {
	// Dense rows use means, inverses and tolerances. Sparse rows use columns.
	means, inverses, tolerances []float64
	columns                     []Column
	compaction                  *rows.Compaction // the partial sums of ToDirection go by the original column
	zeroFiller

	direction []float64
	buffer    []float64 // for dense rows, backs means, inverses, tolerances and direction
}

// Scale returns the divisor of a z-score: StdDev, or max(|Mean|, 1) for a constant column.
func (c Column) Scale() float64 {
	if c.StdDev == 0 {
		return max(math.Abs(c.Mean), 1)
	}
	return c.StdDev
}

// zScoreParams returns the parameters of asm.ZScore. In a constant column, a value
// within tolerance of the mean has a z-score of 0.
func (c Column) zScoreParams() (mean, inverse, tolerance float64) {
	if c.StdDev == 0 {
		tolerance = roundingTolerance * math.Abs(c.Mean)
	}
	return c.Mean, 1 / c.Scale(), tolerance
}

var scalerPool = sync.Pool{New: func() any { return new(Scaler) }}

// NewScaler makes one pass over columns, and does not allocate if it can reuse a released Scaler.
// valid reports whether every Mean and StdDev is finite and every StdDev >= 0.
func NewScaler(columns []Column, x *rows.View) (s *Scaler, valid bool) {
	sparse := x.IsSparse()
	s = scalerPool.Get().(*Scaler)
	s.columns, s.compaction = columns, x.Compaction
	s.centered = s.centered[:0]
	for j, column := range columns {
		if !(math.Abs(column.Mean) <= math.MaxFloat64 && column.StdDev >= 0 && column.StdDev <= math.MaxFloat64) {
			return s, false
		}
		if sparse && column.Mean != 0 {
			s.centered = append(s.centered, uint32(j))
		}
	}
	if d := len(columns); !sparse {
		s.buffer = core.Resize(s.buffer, 4*d)
		s.means, s.inverses, s.tolerances, s.direction = s.buffer[:d], s.buffer[d:2*d], s.buffer[2*d:3*d], s.buffer[3*d:]
		for j, column := range columns {
			s.means[j], s.inverses[j], s.tolerances[j] = column.zScoreParams()
		}
	}
	return s, true
}

// Release returns s, which may be nil, to the pool. s must not be used afterwards.
func (s *Scaler) Release() {
	if s != nil {
		s.columns, s.compaction = nil, nil
		scalerPool.Put(s)
	}
}

// CenteredColumns lists the columns whose weights every update changes, even where a sparse
// row is 0. It returns nil if s is nil.
func (s *Scaler) CenteredColumns() []uint32 {
	if s == nil {
		return nil
	}
	return s.centered
}

// ToDirection replaces r by its update direction: (z, 1), expressed for raw rows.
// That is (x - μ)/σ² for the weights, and 1 - Σ μ(x - μ)/σ² for the bias.
// r is valid until the next call.
func (s *Scaler) ToDirection(r *rows.Row) {
	var sums [4]float64
	if r.Sparse {
		s.fillRow(r)
		s.direction = core.Resize(s.direction, len(r.Values))
		for k, j := range r.Cols {
			mean, inverse, tolerance := s.columns[j].zScoreParams()
			s.direction[k] = asm.ZScore(r.Values[k], mean, inverse, tolerance) * inverse
			if mean != 0 {
				sums[s.compaction.Original(int(j))&3] += float64(mean * s.direction[k])
			}
		}
	} else {
		asm.ZDirection(s.direction, r.Values, s.means, s.inverses, s.tolerances, &sums)
	}
	r.Values, r.IsTemporary = s.direction, true
	r.BiasInput = 1 - ((sums[0] + sums[1]) + (sums[2] + sums[3]))
}

// ToRaw converts a unit that scores z-scores into one that scores raw rows. A constant
// column's weight becomes 0.
func ToRaw(unit *core.Unit, columns []Column) {
	for j, column := range columns {
		inverse := 0.0
		if column.StdDev != 0 {
			inverse = 1 / column.StdDev
		}
		unit.Weights[j] = float64(unit.Weights[j]*inverse) + 0
		unit.Bias -= float64(unit.Weights[j] * column.Mean)
	}
}

// A column has drifted if (|new Mean - old Mean| + new StdDev) / old Scale > maxDriftZScore.
const maxDriftZScore = 4

// ReplaceDriftedColumns returns a copy of old in which each column that has drifted, as timestamps
// do, is replaced from measured. Otherwise its updates would dominate those of the other
// columns. A constant column has drifted as soon as it varies.
func ReplaceDriftedColumns(old, measured []Column) []Column {
	old = slices.Clone(old)
	for j, current := range measured {
		mean, inverse, _ := old[j].zScoreParams()
		meanShift := math.Abs(current.Mean - mean)
		if current != Unscaled && ((meanShift+current.StdDev)*inverse > maxDriftZScore || old[j].StdDev == 0 && current.StdDev > 0) {
			// The old rows were meanShift from the new mean, and later rows may be too.
			old[j] = Column{current.Mean, max(current.StdDev, meanShift)}
		}
	}
	return old
}
