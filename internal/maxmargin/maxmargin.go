// Package maxmargin finds the maximum-margin hyperplane between two classes, or an
// infeasibility certificate if they are not linearly separable. It verifies either result.
package maxmargin

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"

	"perceptron/internal/asm"
	"perceptron/internal/core"
	"perceptron/internal/rows"
)

// A Hyperplane scores a row by Weights·x + Bias.
type Hyperplane struct {
	Weights []float64
	Bias    float64
}

// A Certificate proves that the classes' convex hulls intersect: the mean of Rows, weighted
// by Mix, is the same for both classes. Rows is in ascending order.
type Certificate struct {
	Rows []int
	Mix  []float64
}

// ErrBeyondPrecision means that neither a hyperplane nor a certificate passed verification.
var ErrBeyondPrecision = errors.New("perceptron: float64 precision is insufficient to find the maximum margin or to prove that the classes are not separable: " +
	"the distance between the classes is nearly 0, or the columns' ranges differ too much (rescale them)")

// CheckSize bounds the solver's memory, given the numbers of rows and active columns.
func CheckSize(rowCount, columnCount int) error {
	if columnCount > 0 && min(rowCount, columnCount) > 1<<28/columnCount {
		return fmt.Errorf("perceptron: x has %d rows and %d active columns, which exceeds FitMaxMargin's limit of min(rows, columns) × columns <= 2^28", rowCount, columnCount)
	}
	return nil
}

// Solve returns exactly one of a hyperplane, a certificate and an error. x must be finite
// and row-major. t holds the labels as ±1, and must contain both.
func Solve(x *rows.View, t []float64) (Hyperplane, *Certificate, error) {
	tr := newTransform(x)
	if len(tr.columns) == 0 {
		return Hyperplane{}, newPairCertificate(0, slices.Index(t, -t[0])), nil
	}
	if err := CheckSize(x.RowCount, len(tr.columns)); err != nil {
		return Hyperplane{}, nil, err
	}
	scale := tr.uniformScale()
	s := tr.newSolver(t, func(columnRange) float64 { return scale })
	if shouldUseGram(s.x.RowCount, s.x.ColumnCount) {
		if pair := findConflictingRows(&tr, s); pair != nil { // common in text, and slow to find otherwise
			return Hyperplane{}, pair, nil
		}
		if plane, ok := solveAndVerify(&tr, s, s.solveByGram); ok {
			return plane, nil, nil
		}
	}
	if plane, ok := solveAndVerify(&tr, s, s.solve); ok {
		return plane, nil, nil
	}
	certificate := extractCertificate(&tr, s)
	if certificate == nil {
		// A certificate is invariant to column scaling, so retry with each column normalized separately.
		s = tr.newSolver(t, func(r columnRange) float64 { return core.NormalizingScale(tr.meanTolerance(r)) })
		s.solve()
		certificate = extractCertificate(&tr, s)
	}
	if pair := findConflictingRows(&tr, s); pair != nil {
		certificate = pair
	}
	if certificate == nil {
		return Hyperplane{}, nil, ErrBeyondPrecision
	}
	return Hyperplane{}, certificate, nil
}

// Overlap reports whether Solve finds an infeasibility certificate for two classes, first
// and second, each given as dense row-major values with columnCount columns.
func Overlap(first, second []float64, columnCount int) bool {
	x := rows.View{RowCount: (len(first) + len(second)) / columnCount, ColumnCount: columnCount, Values: slices.Concat(first, second), Stride: columnCount}
	if _, err := x.CheckFinite(); err != nil {
		return false
	}
	t := slices.Concat(slices.Repeat([]float64{-1}, len(first)/columnCount), slices.Repeat([]float64{1}, len(second)/columnCount))
	_, certificate, _ := Solve(&x, t)
	return certificate != nil
}

func classIndex(t float64) int { return core.BoolToInt(t > 0) }

// solveAndVerify runs method and returns its hyperplane for raw rows. ok reports whether the
// minimum functional margin is 1 and the geometric margin is maximal, both within tolerance.
func solveAndVerify(tr *transform, s *activeSet, method func() (separated bool)) (plane Hyperplane, ok bool) {
	if !method() {
		return plane, false
	}
	if minMargin := slices.Min(s.margins); minMargin < 1-1e-11 {
		for k := range s.plane.Weights {
			s.plane.Weights[k] /= minMargin
		}
		s.plane.Bias /= minMargin
	}
	plane = tr.toRaw(s.plane)
	minMargin, maxSumAbsTerms := math.Inf(1), 0.0
	tr.x.Scores(s.margins, 0, plane.Weights, plane.Bias)
	for i, score := range s.margins {
		sumAbsTerms := math.Abs(plane.Bias)
		for j, v := range tr.x.Entries(i) {
			sumAbsTerms += math.Abs(float64(plane.Weights[j] * v))
		}
		minMargin, maxSumAbsTerms = min(minMargin, s.t[i]*score), max(maxSumAbsTerms, sumAbsTerms)
	}
	roundingError := float64(tr.relativeError() * maxSumAbsTerms)
	fractionOfMaxMargin := asm.ComputeNorm(s.plane.Weights).Divide(2) / s.hullDistance()
	return plane, core.IsFinite(maxSumAbsTerms) && minMargin > 0 && math.Abs(minMargin-1) <= 1e-9+roundingError &&
		fractionOfMaxMargin >= 1-(9e-7+roundingError)
}

// extractCertificate returns the solver's multipliers as a certificate, or nil if it fails verification.
func extractCertificate(tr *transform, s *activeSet) *Certificate {
	weights := s.convexWeights(1e-13) // smaller weights are rounding error
	var indices []int
	for k, weight := range weights {
		if weight > 0 {
			indices = append(indices, k)
		}
	}
	slices.SortFunc(indices, func(i, j int) int { return cmp.Compare(s.active[i], s.active[j]) })
	certificate := new(Certificate)
	for _, k := range indices {
		certificate.Rows = append(certificate.Rows, s.active[k])
		certificate.Mix = append(certificate.Mix, weights[k])
	}
	if !tr.verifyCertificate(certificate, s.t) {
		return nil
	}
	return certificate
}

// findConflictingRows returns the simplest certificate, two equal rows with different labels,
// or nil. It hashes each row by its score under random weights.
func findConflictingRows(tr *transform, s *activeSet) *Certificate {
	hash := Hyperplane{Weights: make([]float64, s.x.ColumnCount)}
	source := rand.New(rand.NewPCG(1, 2))
	for k := range hash.Weights {
		hash.Weights[k] = source.Float64() / max(s.maxAbs[k], 0x1p-900)
	}
	s.x.Scores(s.margins, 0, hash.Weights, hash.Bias)
	firstRows := [2]map[float64]int{{}, {}}
	for row, key := range s.margins {
		class := classIndex(s.t[row])
		if other, ok := firstRows[1-class][key]; ok {
			if certificate := newPairCertificate(other, row); tr.verifyCertificate(certificate, s.t) {
				return certificate
			}
		}
		if _, ok := firstRows[class][key]; !ok {
			firstRows[class][key] = row
		}
	}
	return nil
}

func newPairCertificate(first, second int) *Certificate {
	return &Certificate{Rows: []int{first, second}, Mix: []float64{1, 1}}
}
