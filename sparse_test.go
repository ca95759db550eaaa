package perceptron

import (
	"math"
	"testing"

	"perceptron/internal/rows"

	"gonum.org/v1/gonum/mat"
	"pgregory.net/rapid"
)

// AppendRow sums repeated columns in the order given, as the dense reference does.
func TestSparseAppendRowReference(t *testing.T) {
	checkProperty(t, func(t *rapid.T) {
		d, r := rapid.IntRange(1, 300).Draw(t, "columns"), newRand(rapid.Int().Draw(t, "data"))
		s, expected := NewSparse(d), mat.NewDense(3, d, nil)
		must(0, s.AppendRow([]int{0}, nil))
		s.Reset()
		for i := range 3 {
			cols := make([]int, rapid.IntRange(0, 400).Draw(t, "entries"))
			var values []float64
			for k := range cols {
				cols[k] = r.IntN(d)
				if i > 0 {
					values = append(values, []float64{0, 1, -1, 1e16, -1e16}[r.IntN(5)])
				}
				expected.Set(i, cols[k], expected.At(i, cols[k])+rows.ValueOrOne(values, k))
			}
			must(0, s.AppendRow(cols, values))
		}
		assertEqual(t, "through At", mat.Equal(s.T(), expected.T()), true)
		var entries [][3]float64
		s.DoNonZero(func(i, j int, v float64) {
			entries = append([][3]float64{{float64(i), float64(j), v}}, entries...)
		})
		assertEqual(t, "non-zeros", entries, toReversedCOO(expected).entries)
	})
}

func TestSparseAppendRowErrors(t *testing.T) {
	for _, c := range []struct {
		cols        []int
		values      []float64
		expectedErr error
		substring   string
	}{
		{[]int{0, 3}, nil, mat.ErrShape, "column 3"},
		{[]int{-1}, nil, mat.ErrShape, "column -1"},
		{[]int{0, 1}, []float64{1}, mat.ErrShape, "2 columns but 1 values"},
		{[]int{2, 0}, []float64{math.NaN(), 1}, ErrNonFinite, "row 1, column 2"},
		{[]int{1, 1}, []float64{1e308, 1e308}, ErrNonFinite, "row 1, column 1"},
	} {
		s := toSparse(newMatrix([]float64{1, 0, 2}))
		assertError(t, s.AppendRow(c.cols, c.values), c.expectedErr, c.substring)
		must(0, s.AppendRow([]int{1}, nil))
		assertEqual(t, "rows", mat.DenseCopyOf(s).RawMatrix().Data, "[1 0 2 0 1 0]")
	}
	for _, s := range []*Sparse{nil, {}, NewSparse(-1)} {
		s.Reset()
		assertError(t, s.AppendRow(nil, nil), nil, "Sparse")
	}
}

func TestSparseAtOutOfRange(t *testing.T) {
	for expected, index := range map[error][2]int{mat.ErrRowAccess: {1, 0}, mat.ErrColAccess: {0, -1}} {
		assertError(t, mat.Maybe(func() { toSparse(newColumnVector(1)).At(index[0], index[1]) }), nil, expected.Error())
	}
}
