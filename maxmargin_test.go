package perceptron

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
	"pgregory.net/rapid"

	"perceptron/internal/asm"
	"perceptron/internal/core"
	"perceptron/internal/datasets"
	"perceptron/internal/maxmargin"
)

// checkMaxMargin runs FitMaxMargin on ±1 labels and verifies the hyperplane or the infeasibility
// certificate. margin is 0 for a certificate, and tolerance is its allowed relative error.
func checkMaxMargin(t testingT, x *mat.Dense, input mat.Matrix, y []float64) (margin, tolerance float64) {
	t.Helper()
	before := Perceptron{Weights: []float64{7}, Activation: Sign, Columns: []Column{{1, 2}}}
	p := before
	margin, err := p.FitMaxMargin(input, y)
	if certificate, ok := errors.AsType[*NotSeparableError](err); ok {
		assertEqual(t, "model after a certificate", p, before)
		checkCertificate(t, x, y, certificate)
		return 0, 0
	}
	if err != nil {
		t.Fatalf("%v", err)
	}
	n, d := x.Dims()
	for i := range n {
		magnitude := math.Abs(p.Bias)
		for j, w := range p.Weights {
			magnitude += math.Abs(w * x.At(i, j))
		}
		tolerance = max(tolerance, float64(d+2)*0x1p-52*magnitude)
	}
	assertEqual(t, "labels and columns", []any{must(p.Predict(x)), p.Columns}, []any{y, "[]"})
	assertNear(t, "smallest functional margin", slices.Min(must(p.FunctionalMargins(x, y))), 1, 1e-9+tolerance)
	assertNear(t, "smallest geometric margin", slices.Min(must(p.GeometricMargins(x, y)))/margin, 1, 1e-9+tolerance)
	return margin, 1e-6 + tolerance
}

func checkCertificate(t testingT, x *mat.Dense, y []float64, certificate *NotSeparableError) {
	t.Helper()
	_, d := x.Dims()
	if len(certificate.Rows) > d+2 || !slices.IsSorted(certificate.Rows) ||
		len(slices.Compact(slices.Clone(certificate.Rows))) != len(certificate.Mix) || !(slices.Min(certificate.Mix) > 0) {
		t.Fatalf("malformed certificate %+v", *certificate)
	}
	totals, means := map[float64]float64{}, map[float64][]float64{-1: make([]float64, d), 1: make([]float64, d)}
	for k, row := range certificate.Rows {
		totals[y[row]] += certificate.Mix[k]
		floats.AddScaled(means[y[row]], certificate.Mix[k], x.RawRowView(row))
	}
	assertNear(t, "sum of Mix over positive rows", totals[1], 1, 1e-12)
	assertNear(t, "sum of Mix over negative rows", totals[-1], 1, 1e-12)
	for j := range d {
		low, high := slices.Min(mat.Col(nil, j, x)), slices.Max(mat.Col(nil, j, x))
		assertNear(t, "means", means[1][j], means[-1][j], 1e-9*(high-low)+float64(d+2)*0x1p-51*max(high, -low))
	}
}

func TestMaxMarginPublicDatasets(t *testing.T) {
	iris, wine, cancer, digits := datasets.Load("iris"), datasets.Load("wine"), datasets.Load("breast_cancer"), datasets.Load("digits")
	for _, c := range []struct {
		dataset  datasets.Dataset
		class    string
		expected float64 // 0 if not separable
	}{
		{datasets.IrisPetals("virginica"), "versicolor", 0.6519202405},
		{iris, "setosa", 0.8175557693},
		{iris.Filter(func(i int) bool { return i >= 50 }), "versicolor", 0},
		{wine, "class_0", 0.343024674}, {wine, "class_1", 0.188986167}, {wine, "class_2", 0.297624127},
		{cancer, cancer.Classes[0], 4.1371368e-05},
		{digits, "0", 2.897995169}, {digits, "1", 0.114672828}, {digits, "3", 0.130501257}, {digits, "8", 0}, {digits, "9", 0},
		{datasets.Dataset{X: newColumnVector(1000, 1001), Classes: []string{"-", "+"}}, "+", 0.5},
	} {
		t.Run(c.class, func(t *testing.T) {
			for _, input := range []mat.Matrix{c.dataset.X, toSparse(c.dataset.X)} {
				margin, _ := checkMaxMargin(t, c.dataset.X, input, c.dataset.Signs(c.class))
				assertNear(t, "margin", margin, c.expected, 1e-6*c.expected)
			}
		})
	}
}

func TestMaxMarginCertificate(t *testing.T) {
	for _, c := range []struct {
		x         *mat.Dense
		y         []float64
		expected  NotSeparableError
		substring string
	}{
		{newColumnVector(0, 1, 2), []float64{0, 1, 0}, NotSeparableError{[]int{0, 1, 2}, []float64{0.5, 1, 0.5}}, "rows [0 1 2]"},
		{newColumnVector(0, 9, 2, 1, 2), []float64{0, 1, 0, 1, 1}, NotSeparableError{[]int{2, 4}, []float64{1, 1}}, "rows 2 and 4"},
		{newColumnVector(3, 3, 3), []float64{1, 1, 0}, NotSeparableError{[]int{0, 2}, []float64{1, 1}}, "rows 0 and 2"},
	} {
		_, err := new(Perceptron).FitMaxMargin(c.x, c.y)
		assertError(t, err, nil, c.substring)
		certificate, _ := errors.AsType[*NotSeparableError](err)
		assertEqual(t, "certificate", []any{certificate.Rows, certificate.Mix}, []any{c.expected.Rows, c.expected.Mix})
	}
}

func TestMaxMarginPrecisionError(t *testing.T) {
	p := OR()
	_, err := p.FitMaxMargin(newMatrix([]float64{1e170, 0}, []float64{-1e170, 0}, []float64{0, 1e-170}), []float64{0, 0, 1})
	assertError(t, err, maxmargin.ErrBeyondPrecision)
	assertEqual(t, "model", p, OR())
}

// degenerateTransforms modify or replace the rows of x to make them degenerate.
var degenerateTransforms = []func(r *rand.Rand, x *mat.Dense, n, d int){
	func(*rand.Rand, *mat.Dense, int, int) {},
	func(r *rand.Rand, x *mat.Dense, _, _ int) { // an integer grid
		x.Apply(func(int, int, float64) float64 { return float64(r.IntN(3)) }, x)
	},
	func(r *rand.Rand, x *mat.Dense, _, _ int) { // a grid that float64 cannot represent exactly
		x.Apply(func(int, int, float64) float64 { return float64(r.IntN(4)) / 10 }, x)
	},
	func(r *rand.Rand, x *mat.Dense, n, d int) { // rank 1 or 2
		rank := 1 + r.IntN(2)
		x.Mul(generateMatrix(n, rank, func() float64 { return float64(r.IntN(9)) }), generateMatrix(rank, d, r.NormFloat64))
	},
	func(r *rand.Rand, x *mat.Dense, n, _ int) { // repeated rows
		for i := range n {
			x.SetRow(i, x.RawRowView(r.IntN(i+1)))
		}
	},
	func(r *rand.Rand, x *mat.Dense, n, d int) { // repeated and constant columns
		for j := range d {
			x.SetCol(j, mat.Col(nil, r.IntN(j+1), x))
		}
		x.SetCol(r.IntN(d), slices.Repeat([]float64{0.1}, n))
	},
}

// drawDegenerateDataset returns rows of both classes. Integer weights put grid rows exactly on the
// hyperplane, where random labels produce convex hulls that touch without overlapping.
func drawDegenerateDataset(t *rapid.T) (*mat.Dense, []float64, *rand.Rand) {
	n, d := rapid.IntRange(2, 80).Draw(t, "rows"), rapid.IntRange(1, 24).Draw(t, "columns")
	r := newRand(rapid.Int().Draw(t, "data"))
	x := mat.DenseCopyOf(generateMatrix(n, d, r.NormFloat64))
	degenerateTransforms[rapid.IntRange(0, len(degenerateTransforms)-1).Draw(t, "transform")](r, x, n, d)
	hyperplane := generateUnits(1, d, Sign, func() float64 { return float64(r.IntN(5) - 2) })[0]
	hyperplane.Bias = -referenceScore(Perceptron{Weights: hyperplane.Weights}, x.RawRowView(0))
	noise, y := rapid.SampledFrom([]float64{0, 0, 0.05, 1}).Draw(t, "noise"), make([]float64, n)
	for i := range y {
		score := referenceScore(hyperplane, x.RawRowView(i))
		y[i] = math.Copysign(1, score)
		if math.Abs(score) < 1e-9 || r.Float64() < noise {
			y[i] = core.Signs[r.IntN(2)]
		}
	}
	if !slices.Contains(y, -y[0]) {
		y[0] = -y[0]
	}
	return x, y, r
}

func TestMaxMarginDegenerateData(t *testing.T) {
	for _, c := range []struct {
		name          string
		scale, offset func(r *rand.Rand) float64
	}{
		{"unchanged", newConstant(1), newConstant(0)},
		{"huge", newConstant(1e170), newConstant(0)},
		{"tiny", newConstant(1e-170), newConstant(0)},
		{"offset", newConstant(1), newConstant(1e9)},
		{"some offset", newConstant(1), func(r *rand.Rand) float64 { return 1e9 * float64(r.IntN(3)-1) }},
		{"scaled", func(r *rand.Rand) float64 { return math.Pow(10, float64(r.IntN(9)-4)) }, newConstant(0)},
		{"scaled by 1e-4 or 1e4", func(r *rand.Rand) float64 { return []float64{1e-4, 1e4}[r.IntN(2)] }, newConstant(0)},
	} {
		t.Run(c.name, func(t *testing.T) {
			rapid.Check(t, func(t *rapid.T) {
				x, y, r := drawDegenerateDataset(t)
				baseMargin, baseTolerance := checkMaxMargin(t, x, toSparse(x), y)
				_, d := x.Dims()
				scales, offsets := make([]float64, d), make([]float64, d)
				for j := range d {
					scales[j], offsets[j] = c.scale(r), c.offset(r)
				}
				x.Apply(func(_, j int, v float64) float64 { return v*scales[j] + offsets[j] }, x)
				margin, tolerance := checkMaxMargin(t, x, x, y)

				offsetError := 2e-7 * math.Sqrt(float64(d)) * float64(core.BoolToInt(asm.MaxAbs(offsets) > 0))
				low := (baseMargin*(1-tolerance-baseTolerance) - offsetError - 1e-8) * slices.Min(scales)
				high := (baseMargin*(1+tolerance+baseTolerance) + offsetError + 1e-8) * slices.Max(scales)
				if margin < low || margin > high {
					t.Fatalf("margin %v, expected %v to %v", margin, low, high)
				}
			})
		})
	}
}

func newConstant(v float64) func(*rand.Rand) float64 { return func(*rand.Rand) float64 { return v } }

// In two dimensions, the maximum margin is half the minimum distance from a point of one
// class to a segment between two points of the other.
func TestMaxMarginBruteForceReference(t *testing.T) {
	checkedCount := 0
	for seed := range 200 {
		r := newRand(seed)
		x := generateMatrix(3+r.IntN(12), 2, r.NormFloat64)
		y := must((&Perceptron{Weights: []float64{r.NormFloat64(), 1}, Activation: Sign}).Predict(x))
		if !slices.Contains(y, -y[0]) {
			continue
		}
		checkedCount++
		point := func(i int) complex128 { return complex(x.At(i, 0), x.At(i, 1)) }
		minDistance := math.Inf(1)
		for triple := range len(y) * len(y) * len(y) {
			p, a, b := triple%len(y), triple/len(y)%len(y), triple/len(y)/len(y)
			if y[a] == y[b] && y[p] != y[a] {
				gap, segment := point(p)-point(a), point(b)-point(a)
				if a != b {
					gap -= complex(min(1, max(0, real(gap/segment))), 0) * segment
				}
				minDistance = min(minDistance, math.Hypot(real(gap), imag(gap)))
			}
		}
		margin, _ := checkMaxMargin(t, x, x, y)
		assertNear(t, fmt.Sprint("seed ", seed), margin, minDistance/2, 1e-9*minDistance)
	}
	assertAtLeast(t, "datasets with both classes", float64(checkedCount), 100)
}

func TestMaxMarginLargeDatasets(t *testing.T) {
	for _, c := range []struct {
		n, d      int
		noise     float64
		separable bool
	}{{20000, 20, 0, true}, {20000, 20, 0.01, false}, {60, 3000, 1, true}} {
		r := newRand(c.d)
		x := generateMatrix(c.n, c.d, r.NormFloat64)
		y := must(generateUnits(1, c.d, Sign, r.NormFloat64)[0].Predict(x))
		for i := range y {
			if r.Float64() < c.noise {
				y[i] = core.Signs[r.IntN(2)]
			}
		}
		margin, _ := checkMaxMargin(t, x, x, y)
		assertEqual(t, "separable", margin > 0, c.separable)
	}
}

// Each row is at distance gap from a known hyperplane, which gives a lower bound on the margin
// for any column scales.
func TestMaxMarginIllConditioned(t *testing.T) {
	const gap = 1e-6
	for seed := range 50 {
		r := newRand(seed)
		x, normal := generateMatrix(60, 6, r.NormFloat64), generateMatrix(1, 6, r.NormFloat64).RawRowView(0)
		floats.Scale(1/floats.Norm(normal, 2), normal)
		y := make([]float64, 60)
		for i := range y {
			row := x.RawRowView(i)
			y[i] = core.Signs[i%2]
			floats.AddScaled(row, y[i]*gap-floats.Dot(normal, row), normal)
			floats.Mul(row, []float64{1e-4, 1e4, 1, 1e-4, 1e4, 1})
		}
		if margin, _ := checkMaxMargin(t, x, x, y); margin < 0.99*gap*1e-4 {
			t.Fatalf("seed %d: margin %v", seed, margin)
		}
	}
}

func TestMaxMarginActiveColumns(t *testing.T) {
	r, x, y := newRand(1), NewSparse(1<<20), make([]float64, 300)
	for i := range y {
		cols := make([]int, 10)
		for k := range cols {
			cols[k] = r.IntN(500) * 2000
		}
		must(0, x.AppendRow(cols, nil))
		y[i] = float64(i % 2)
	}
	var p Perceptron
	must(p.FitMaxMargin(x, y))
	assertNear(t, "smallest margin", slices.Min(must(p.FunctionalMargins(x, y))), 1, 1e-8)
}

// High-dimensional data uses a different solver. Replicating the rows selects the
// low-dimensional solver without changing the margin, so the two must agree.
func TestMaxMarginSolverAgreement(t *testing.T) {
	for seed, transform := range slices.Concat(degenerateTransforms, degenerateTransforms) {
		r := newRand(seed)
		n, d := 100+r.IntN(30), 70+r.IntN(100)
		x := mat.DenseCopyOf(generateMatrix(n, d, r.NormFloat64))
		transform(r, x, n, d)
		y := must(generateUnits(1, d, Sign, r.NormFloat64)[0].Predict(x))
		y[0] = -y[1]
		if seed%2 == 0 {
			x.Apply(func(_, j int, v float64) float64 { return v*math.Pow(10, float64(j%3)) + 5 }, x)
		}
		replicated := mat.NewDense(4*n, d, slices.Repeat(x.RawMatrix().Data, 4))
		expected, tolerance := checkMaxMargin(t, replicated, replicated, slices.Repeat(y, 4))
		actual, _ := checkMaxMargin(t, x, x, y)
		assertNear(t, fmt.Sprint("seed ", seed), actual, expected, 2*tolerance*expected)
	}
}
