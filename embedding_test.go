package perceptron_test

import (
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/blas/blas64"
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"perceptron"
)

// The third-party matrices. Each is the column (10, 20, 30), and has one fast-path method.
type (
	thirdPartySparse     struct{ atCallCount *int }
	thirdPartyDense      struct{ dense *mat.Dense }
	thirdPartyTranspose  struct{ row *mat.Dense }
	genericSparse[E any] struct{ atCallCount *int }

	sparseMatrix interface {
		mat.Matrix
		mat.NonZeroDoer
	}
)

func yieldColumn(yield func(i, j int, v float64)) {
	for i := range 3 {
		yield(i, 0, float64(10+10*i))
	}
}

func getColumnValue(atCallCount *int, i int) float64 {
	*atCallCount++
	return float64(10 + 10*i)
}

func (thirdPartySparse) Dims() (int, int)                          { return 3, 1 }
func (s thirdPartySparse) At(i, _ int) float64                     { return getColumnValue(s.atCallCount, i) }
func (s thirdPartySparse) T() mat.Matrix                           { return mat.Transpose{Matrix: s} }
func (thirdPartySparse) DoNonZero(yield func(i, j int, v float64)) { yieldColumn(yield) }

func (*genericSparse[E]) Dims() (int, int)                          { return 3, 1 }
func (s *genericSparse[E]) At(i, _ int) float64                     { return getColumnValue(s.atCallCount, i) }
func (s *genericSparse[E]) T() mat.Matrix                           { return mat.Transpose{Matrix: s} }
func (*genericSparse[E]) DoNonZero(yield func(i, j int, v float64)) { yieldColumn(yield) }

func (d *thirdPartyDense) Dims() (int, int)          { return d.dense.Dims() }
func (d *thirdPartyDense) At(int, int) float64       { panic(unexpectedAtCall) }
func (d *thirdPartyDense) T() mat.Matrix             { return mat.Transpose{Matrix: d} }
func (d *thirdPartyDense) RawMatrix() blas64.General { return d.dense.RawMatrix() }

func (thirdPartyTranspose) Dims() (int, int)          { return 3, 1 }
func (thirdPartyTranspose) At(int, int) float64       { panic(unexpectedAtCall) }
func (t thirdPartyTranspose) T() mat.Matrix           { return t.row }
func (t thirdPartyTranspose) Untranspose() mat.Matrix { return t.row }

// The wrappers that override At, to return the column (1, 2, 3), or Dims, to return 2 rows.
type (
	atOverride                      struct{ thirdPartySparse }
	atOverrideOfPointer             struct{ *thirdPartySparse }
	atOverrideWithPointer           struct{ thirdPartySparse }
	atOverrideOfInterface           struct{ sparseMatrix }
	atOverrideOfNonZeroDoer         struct{ mat.NonZeroDoer }
	atOverrideOfDense               struct{ *thirdPartyDense }
	atOverrideOfTranspose           struct{ thirdPartyTranspose }
	atOverrideOfDeclaredDoNonZero   struct{ declaredDoNonZero }
	genericAtOverride[E any]        struct{ *genericSparse[E] }
	genericPointerAtOverride[E any] struct{ genericSparse[E] }
	dimsOverride                    struct{ thirdPartySparse }
	twoRows                         struct{}

	recursiveAtOverride struct {
		*recursiveAtOverride //nolint:unused // only reflection reads it
		thirdPartySparse
	}
)

func (atOverride) At(i, _ int) float64                    { return float64(1 + i) }
func (atOverrideOfPointer) At(i, _ int) float64           { return float64(1 + i) }
func (*atOverrideWithPointer) At(i, _ int) float64        { return float64(1 + i) }
func (atOverrideOfInterface) At(i, _ int) float64         { return float64(1 + i) }
func (atOverrideOfDense) At(i, _ int) float64             { return float64(1 + i) }
func (atOverrideOfTranspose) At(i, _ int) float64         { return float64(1 + i) }
func (atOverrideOfDeclaredDoNonZero) At(i, _ int) float64 { return float64(1 + i) }
func (genericAtOverride[E]) At(i, _ int) float64          { return float64(1 + i) }
func (*genericPointerAtOverride[E]) At(i, _ int) float64  { return float64(1 + i) }
func (recursiveAtOverride) At(i, _ int) float64           { return float64(1 + i) }
func (atOverrideOfNonZeroDoer) At(i, _ int) float64       { return float64(1 + i) }
func (atOverrideOfNonZeroDoer) Dims() (int, int)          { return 3, 1 }
func (w atOverrideOfNonZeroDoer) T() mat.Matrix           { return mat.Transpose{Matrix: w} }
func (dimsOverride) Dims() (int, int)                     { return 2, 1 }
func (twoRows) Dims() (int, int)                          { return 2, 1 }

// The wrappers whose fast-path method is consistent with their Dims and At.
type (
	noOverride                      struct{ thirdPartySparse }
	genericNoOverride[E any]        struct{ *genericSparse[E] }
	declaredDoNonZero               struct{ thirdPartySparse }
	declaredDoNonZeroOfDense        struct{ *mat.Dense }
	genericDeclaredDoNonZero[E any] struct{ *genericSparse[E] }

	// entryStorage is not a matrix, so the Dims and At of storageWrapper override nothing.
	entryStorage   struct{}
	storageWrapper struct{ entryStorage }
)

const unexpectedAtCall = "At was called instead of the fast-path method"

func (declaredDoNonZero) At(int, int) float64                                 { panic(unexpectedAtCall) }
func (declaredDoNonZero) DoNonZero(yield func(i, j int, v float64))           { yieldColumn(yield) }
func (*declaredDoNonZeroOfDense) At(int, int) float64                         { panic(unexpectedAtCall) }
func (*declaredDoNonZeroOfDense) DoNonZero(yield func(i, j int, v float64))   { yieldColumn(yield) }
func (genericDeclaredDoNonZero[E]) At(int, int) float64                       { panic(unexpectedAtCall) }
func (genericDeclaredDoNonZero[E]) DoNonZero(yield func(i, j int, v float64)) { yieldColumn(yield) }
func (entryStorage) DoNonZero(yield func(i, j int, v float64))                { yieldColumn(yield) }
func (storageWrapper) Dims() (int, int)                                       { return 3, 1 }
func (storageWrapper) At(int, int) float64                                    { panic(unexpectedAtCall) }
func (w storageWrapper) T() mat.Matrix                                        { return mat.Transpose{Matrix: w} }

func TestEmbeddedMatrix(t *testing.T) {
	var atCallCount int
	sparse := thirdPartySparse{&atCallCount}
	generic := &genericSparse[int]{&atCallCount}
	gonumDense := mat.NewDense(3, 1, []float64{10, 20, 30})
	dense := &thirdPartyDense{gonumDense}
	transpose := thirdPartyTranspose{mat.NewDense(1, 3, []float64{10, 20, 30})}
	embeddedValues := []float64{10, 20, 30}
	overriddenValues := []float64{1, 2, 3}
	for _, test := range []struct {
		name     string
		x        mat.Matrix
		expected []float64
	}{
		{"At override", atOverride{sparse}, overriddenValues},
		{"At override, pointer to the wrapper", &atOverride{sparse}, overriddenValues},
		{"At override, pointer receiver", &atOverrideWithPointer{sparse}, overriddenValues},
		{"At override, embedded pointer", atOverrideOfPointer{&sparse}, overriddenValues},
		{"At override, embedded interface", atOverrideOfInterface{sparse}, overriddenValues},
		{"At override, embedded NonZeroDoer", atOverrideOfNonZeroDoer{sparse}, overriddenValues},
		{"At override, RawMatrix", atOverrideOfDense{dense}, overriddenValues},
		{"At override, Untranspose", atOverrideOfTranspose{transpose}, overriddenValues},
		{"At override, nested", struct{ *atOverride }{&atOverride{sparse}}, overriddenValues},
		{"At override, nested in an interface", struct{ sparseMatrix }{atOverride{sparse}}, overriddenValues},
		{"At override, above a declared DoNonZero", atOverrideOfDeclaredDoNonZero{}, overriddenValues},
		{"At override, recursive type", recursiveAtOverride{thirdPartySparse: sparse}, overriddenValues},
		{"At override, generic", genericAtOverride[int]{generic}, overriddenValues},
		{"At override, generic, pointer to the wrapper", &genericAtOverride[int]{generic}, overriddenValues},
		{"At override, generic, pointer receiver", &genericPointerAtOverride[int]{*generic}, overriddenValues},
		{"Dims override", dimsOverride{sparse}, embeddedValues[:2]},
		{"Dims override, by a sibling field", struct {
			noOverride
			twoRows
		}{noOverride: noOverride{sparse}}, embeddedValues[:2]},

		{"no wrapper", sparse, embeddedValues},
		{"no override", noOverride{sparse}, embeddedValues},
		{"no override, pointer to the wrapper", &noOverride{sparse}, embeddedValues},
		{"no override, embedded pointer", struct{ *thirdPartySparse }{&sparse}, embeddedValues},
		{"no override, embedded interface", struct{ sparseMatrix }{noOverride{sparse}}, embeddedValues},
		{"no override, two embedded interfaces", struct {
			mat.Matrix
			mat.NonZeroDoer
		}{sparse, sparse}, embeddedValues},
		{"no override, RawMatrix", struct{ *thirdPartyDense }{dense}, embeddedValues},
		{"no override, Untranspose", struct{ thirdPartyTranspose }{transpose}, embeddedValues},
		{"no override, generic", genericNoOverride[int]{generic}, embeddedValues},
		{"no override, generic, pointer to the wrapper", &genericNoOverride[int]{generic}, embeddedValues},
		{"no override, embedded non-matrix", storageWrapper{}, embeddedValues},
		{"declared DoNonZero", declaredDoNonZero{sparse}, embeddedValues},
		{"declared DoNonZero, pointer to the wrapper", &declaredDoNonZero{sparse}, embeddedValues},
		{"declared DoNonZero, nested", struct{ declaredDoNonZero }{}, embeddedValues},
		{"declared DoNonZero, embedded Dense", &declaredDoNonZeroOfDense{gonumDense}, embeddedValues},
		{"declared DoNonZero, generic", genericDeclaredDoNonZero[int]{generic}, embeddedValues},
	} {
		t.Run(test.name, func(t *testing.T) {
			defer func() {
				if cause := recover(); cause != nil {
					t.Errorf("Scores panicked: %v", cause)
				}
			}()
			atCallCount = 0
			identity := perceptron.Perceptron{Weights: []float64{1}}
			if actual, err := identity.Scores(test.x); err != nil || !slices.Equal(actual, test.expected) {
				t.Errorf("Scores(x) = %v, %v; expected %v", actual, err, test.expected)
			}

			model := perceptron.Perceptron{Weights: []float64{1, 100, 10000}[:len(test.expected)]}
			expected := []float64{floats.Dot(model.Weights, test.expected)}
			if actual, err := model.Scores(mat.Transpose{Matrix: test.x}); err != nil || !slices.Equal(actual, expected) {
				t.Errorf("Scores(transpose of x) = %v, %v; expected %v", actual, err, expected)
			}

			if slices.Equal(test.expected, embeddedValues) && atCallCount > 0 {
				t.Errorf("At was called %d times; expected 0", atCallCount)
			}
		})
	}
}

// largeSparse has 2^33 values, which is above the limit for a matrix that is read through At.
type (
	largeSparse     struct{ thirdPartySparse }
	largeAtOverride struct{ largeSparse }
)

func (largeSparse) Dims() (int, int)                          { return 1 << 16, 1 << 17 }
func (largeSparse) DoNonZero(yield func(i, j int, v float64)) { yieldColumn(yield) }
func (largeAtOverride) At(int, int) float64                   { return 1 }

func TestEmbeddedMatrixAboveAtLimit(t *testing.T) {
	model := perceptron.Perceptron{Weights: make([]float64, 1<<17)}
	model.Weights[0] = 1
	actual, err := model.Scores(struct{ largeSparse }{})
	if err != nil {
		t.Fatalf("Scores without an override: %v", err)
	}
	if expected := []float64{10, 20, 30, 0}; !slices.Equal(actual[:4], expected) {
		t.Errorf("Scores without an override starts with %v; expected %v", actual[:4], expected)
	}
	if _, err := model.Scores(largeAtOverride{}); err == nil || !strings.Contains(err.Error(), "2^32") {
		t.Errorf("Scores with an At override returned the error %v; expected the limit of 2^32 values", err)
	}
}
