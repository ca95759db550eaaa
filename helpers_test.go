package perceptron

import (
	"errors"
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"

	"perceptron/internal/asm"

	"gonum.org/v1/gonum/mat"
)

// TestMain fixes rapid's seed; -rapid.seed on the command line overrides it.
func TestMain(m *testing.M) {
	if err := errors.Join(flag.Set("rapid.seed", "1958"), flag.Set("rapid.nofailfile", "true")); err != nil {
		panic(err)
	}
	os.Exit(m.Run())
}

// forEachPath runs test as a subtest on each SIMD code path that this CPU supports.
func forEachPath(t *testing.T, test func(t *testing.T)) {
	t.Helper()
	for _, path := range asm.Paths { // the last path is the default, so the loop restores it
		asm.SetPath(path)
		t.Run(path.Name, test)
	}
}

// A testingT is a *testing.T or a *rapid.T.
type testingT interface {
	Helper()
	Fatalf(format string, args ...any)
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func getError[T any](_ T, err error) error { return err }

func newRand(seed int) *rand.Rand { return rand.New(rand.NewPCG(uint64(seed), 0)) }

func newMatrix(rows ...[]float64) *mat.Dense {
	return mat.NewDense(len(rows), len(rows[0]), slices.Concat(rows...))
}

func newColumnVector(values ...float64) *mat.Dense { return mat.NewDense(len(values), 1, values) }

// newTruthInputs returns the 2^inputs rows of a truth table, in binary counting order.
func newTruthInputs(inputs int) *mat.Dense {
	x := mat.NewDense(1<<inputs, inputs, nil)
	for i := range 1 << inputs {
		for j, digit := range fmt.Sprintf("%0*b", inputs, i) {
			x.Set(i, j, float64(digit-'0'))
		}
	}
	return x
}

// generateMatrix returns an n×d matrix of value() results. Its rows are padded with NaN on
// every side, so that an out-of-bounds read corrupts the result.
func generateMatrix(n, d int, value func() float64) *mat.Dense {
	x := mat.NewDense(n+2, d+3, slices.Repeat([]float64{math.NaN()}, (n+2)*(d+3))).Slice(1, n+1, 1, d+1).(*mat.Dense)
	for i := range n {
		for j := range d {
			x.Set(i, j, value())
		}
	}
	return x
}

// generateClasses labels the rows of x with k classes by random hyperplanes, and relabels
// the fraction noise of them at random.
func generateClasses(r *rand.Rand, x *mat.Dense, k int, noise float64) []int {
	n, d := x.Dims()
	var scores mat.Dense
	scores.Mul(x, generateMatrix(d, k, r.NormFloat64))
	y := make([]int, n)
	for i := range y {
		row := scores.RawRowView(i)
		y[i] = max(0, slices.Index(row, slices.Max(row)))
		if r.Float64() < noise {
			y[i] = r.IntN(k)
		}
	}
	for class := range min(k, n) {
		y[class] = class
	}
	return y
}

func toLabels(a Activation, classes []int) []float64 {
	y := make([]float64, len(classes))
	for i, class := range classes {
		y[i] = float64(class)
		if a == Sign {
			y[i] = 2*y[i] - 1
		}
	}
	return y
}

func toSparse(x mat.Matrix) *Sparse {
	n, d := x.Dims()
	s, cols := NewSparse(d), make([]int, d)
	for j := range cols {
		cols[j] = j
	}
	for i := range n {
		if err := s.AppendRow(cols, mat.Row(nil, i, x)); err != nil {
			panic(err)
		}
	}
	return s
}

func newSparseIdentity(n int) *Sparse {
	s := NewSparse(n)
	for j := range n {
		must(0, s.AppendRow([]int{j}, nil))
	}
	return s
}

// An atOnlyMatrix hides the raw storage of a matrix, so it can be read only through At.
type atOnlyMatrix struct{ mat.Matrix }

// A cooMatrix is a third-party sparse matrix in coordinate format. Its At method panics.
type cooMatrix struct {
	mat.Matrix
	n, d    int
	entries [][3]float64
}

func (e cooMatrix) Dims() (int, int) { return e.n, e.d }

func (e cooMatrix) DoNonZero(fn func(i, j int, v float64)) {
	for _, entry := range e.entries {
		fn(int(entry[0]), int(entry[1]), entry[2])
	}
}

func toReversedCOO(x mat.Matrix) cooMatrix {
	var e cooMatrix
	e.n, e.d = x.Dims()
	for k := e.n*e.d - 1; k >= 0; k-- {
		if v := x.At(k/e.d, k%e.d); v != 0 {
			e.entries = append(e.entries, [3]float64{float64(k / e.d), float64(k % e.d), v})
		}
	}
	return e
}

func listDenseLayouts(x *mat.Dense) map[string]mat.Matrix {
	return map[string]mat.Matrix{
		"strided":    x,
		"contiguous": mat.DenseCopyOf(x),
		"transposed": mat.DenseCopyOf(x.T()).T(),
		"At only":    atOnlyMatrix{x},
	}
}

func listLayouts(x *mat.Dense) map[string]mat.Matrix {
	layouts := listDenseLayouts(x)
	layouts["sparse"] = toSparse(x)
	layouts["sparse transposed"] = toSparse(x.T()).T()
	layouts["COO"] = toReversedCOO(x)
	return layouts
}

// assertEqual compares the fmt.Sprint forms, which distinguish all floats, including -0 and 0.
func assertEqual(t testingT, description string, actual, expected any) {
	t.Helper()
	if actualText, expectedText := fmt.Sprint(actual), fmt.Sprint(expected); actualText != expectedText {
		t.Fatalf("%s:\n  actual %.600s\nexpected %.600s", description, actualText, expectedText)
	}
}

func assertNear(t testingT, description string, actual, expected, tolerance float64) {
	t.Helper()
	if !(math.Abs(actual-expected) <= tolerance) {
		t.Fatalf("%s: actual %v, expected %v within %v", description, actual, expected, tolerance)
	}
}

func assertNearUnits(t testingT, actual, expected []Perceptron, relativeTolerance float64) {
	t.Helper()
	for k, unit := range expected {
		tolerance := relativeTolerance * (1 + math.Abs(unit.Bias) + asm.MaxAbs(unit.Weights))
		assertNear(t, "bias", actual[k].Bias, unit.Bias, tolerance)
		for j, w := range unit.Weights {
			assertNear(t, "weight", actual[k].Weights[j], w, tolerance)
		}
	}
}

// assertError requires an error that contains all substrings and, unless expectedErr is nil, wraps it.
func assertError(t testingT, err, expectedErr error, substrings ...string) {
	t.Helper()
	if err == nil || expectedErr != nil && !errors.Is(err, expectedErr) {
		t.Fatalf("actual error %v, expected %v containing %q", err, expectedErr, substrings)
		return
	}
	for _, substring := range substrings {
		if !strings.Contains(err.Error(), substring) {
			t.Fatalf("error %q does not contain %q", err, substring)
		}
	}
}
