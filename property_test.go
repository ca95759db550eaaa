package perceptron

import (
	"encoding/json"
	"math"
	"slices"
	"testing"

	"perceptron/internal/core"

	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat"
	"pgregory.net/rapid"
)

// A problem is a small dataset (n rows, d columns, k classes) with a valid combination of Settings.
type problem struct {
	x          *mat.Dense
	y          []int
	n, d, k    int
	settings   Settings
	activation Activation
}

func drawProblem(t *rapid.T, allowZeros bool) problem {
	p := problem{n: rapid.IntRange(6, 50).Draw(t, "rows"), d: rapid.IntRange(1, 40).Draw(t, "columns"), k: rapid.IntRange(2, 6).Draw(t, "classes")}
	r, density := newRand(rapid.Int().Draw(t, "data")), 1.0
	if allowZeros {
		density = rapid.SampledFrom([]float64{1, 0.3, 0.02}).Draw(t, "density")
	}
	p.x = generateMatrix(p.n, p.d, func() float64 { return float64(core.BoolToInt(r.Float64() < density))*r.NormFloat64() + 0 })
	p.y, p.activation = generateClasses(r, p.x, p.k, 0.2), Activation(r.IntN(2))
	p.settings = Settings{
		Rate:      rapid.SampledFrom([]float64{1, 0.1, 3}).Draw(t, "rate"),
		MaxEpochs: rapid.IntRange(1, 8).Draw(t, "epochs"),
		Keep:      rapid.SampledFrom([]Keep{Best, Last, Average}).Draw(t, "keep"),
		Margin:    rapid.SampledFrom([]float64{0, 0, 0.3}).Draw(t, "margin"),
		InOrder:   rapid.Bool().Draw(t, "InOrder"),
		Seed:      r.Uint64(),
	}
	p.settings.WrongOnly = p.settings.Margin == 0 && rapid.Bool().Draw(t, "WrongOnly")
	if rapid.Bool().Draw(t, "weighted") {
		for range p.n {
			p.settings.SampleWeights = append(p.settings.SampleWeights, 0.1+r.Float64())
		}
	}
	return p
}

func (p problem) fit(x mat.Matrix) (*testModel, Result) {
	m := newTestModel(p.k, p.d, p.activation)
	return m, m.fit(x, p.y, p.settings)
}

// checkProperty runs check as a rapid property test on each SIMD code path.
func checkProperty(t *testing.T, check func(t *rapid.T)) {
	t.Helper()
	forEachPath(t, func(t *testing.T) { rapid.Check(t, check) })
}

func TestFitSettingsReference(t *testing.T) {
	checkProperty(t, func(t *rapid.T) {
		p := drawProblem(t, true)
		m, result := p.fit(p.x)
		expected, expectedResult := referenceFit(newTestModel(p.k, p.d, p.activation).units, p.x, p.y, p.settings)
		assertEqual(t, "result", result, expectedResult)
		assertEqual(t, "weights", m.units, expected)
	})
}

func TestFitLayoutInvariance(t *testing.T) {
	checkProperty(t, func(t *rapid.T) {
		p := drawProblem(t, true)
		if rapid.Bool().Draw(t, "auto") {
			p.settings.Keep, p.settings.InOrder, p.settings.WrongOnly = Auto, false, false
		} else {
			p.settings.InitRange = rapid.SampledFrom([]float64{0, 0.5}).Draw(t, "InitRange")
		}
		p.settings.Standardize = rapid.Bool().Draw(t, "standardize")
		expected, expectedResult := p.fit(p.x)
		for name, x := range listLayouts(p.x) {
			actual, result := p.fit(x)
			assertEqual(t, name, []any{actual, result}, []any{expected, expectedResult})
		}
	})
}

func TestPartialFitBatchInvariance(t *testing.T) {
	checkProperty(t, func(t *rapid.T) {
		p := drawProblem(t, true)
		onePass, batched := newTestModel(p.k, p.d, p.activation), newTestModel(p.k, p.d, p.activation)
		standardized := rapid.Bool().Draw(t, "standardized")
		if standardized {
			onePass.fit(p.x, p.y, Settings{Standardize: true, MaxEpochs: 1})
			batched = &testModel{cloneUnits(onePass.units), onePass.columns}
		}
		result := onePass.fit(p.x, p.y, Settings{Rate: p.settings.Rate, MaxEpochs: 1, InOrder: true, Keep: Last, WarmStart: true})
		updates := 0
		for lo := 0; lo < p.n; {
			hi := rapid.IntRange(lo+1, p.n).Draw(t, "batch end")
			batch := p.x.Slice(lo, hi, 0, p.d)
			if rapid.Bool().Draw(t, "sparse") {
				batch = toSparse(batch)
			}
			updates += batched.partialFit(batch, p.y[lo:hi], p.settings.Rate)
			lo = hi
		}
		assertEqual(t, "model and updates", []any{batched, updates}, []any{onePass, result.Updates})
	})
}

// A row of sample weight 0 is equivalent to an absent row.
func TestFitZeroSampleWeight(t *testing.T) {
	checkProperty(t, func(t *rapid.T) {
		p := drawProblem(t, true)
		p.settings.Standardize = rapid.Bool().Draw(t, "standardize")
		expected, expectedResult := p.fit(p.x)

		index := rapid.IntRange(0, p.n).Draw(t, "index")
		weights := p.settings.SampleWeights
		if weights == nil {
			weights = slices.Repeat([]float64{1}, p.n)
		}
		p.settings.SampleWeights = slices.Insert(weights, index, 0)
		p.y = slices.Insert(p.y, index, p.k-core.BoolToInt(p.k == 2)) // a new class, unless the model is binary
		values := slices.Insert(mat.DenseCopyOf(p.x).RawMatrix().Data, index*p.d, slices.Repeat([]float64{1e300}, p.d)...)
		actual, result := p.fit(mat.NewDense(p.n+1, p.d, values))
		assertEqual(t, "model and result", []any{actual, result}, []any{expected, expectedResult})
	})
}

// Scaling Rate or SampleWeights by a power of two scales the model and changes nothing else.
func TestFitRateScaling(t *testing.T) {
	checkProperty(t, func(t *rapid.T) {
		p := drawProblem(t, true)
		p.settings.Standardize = rapid.Bool().Draw(t, "standardize")
		expected, expectedResult := p.fit(p.x)
		factor := math.Ldexp(1, rapid.IntRange(-200, 200).Draw(t, "exponent"))
		if p.settings.SampleWeights == nil {
			p.settings.Rate *= factor
		}
		for i := range p.settings.SampleWeights {
			p.settings.SampleWeights[i] *= factor
		}
		for k := range expected.units {
			for j := range p.d {
				expected.units[k].Weights[j] *= factor
			}
			expected.units[k].Bias *= factor
		}
		actual, result := p.fit(p.x)
		assertEqual(t, "model and result", []any{actual, result}, []any{expected, expectedResult})
	})
}

// The reference trains on z-scores that gonum's stat package computes.
func TestStandardizeReference(t *testing.T) {
	checkProperty(t, func(t *rapid.T) {
		p := drawProblem(t, false)
		p.settings.InitRange = 0.5 // avoids ties, which rounding could break either way
		z, transformed := mat.DenseCopyOf(p.x), mat.DenseCopyOf(p.x)
		for j := range p.d {
			affine := rapid.SampledFrom([][2]float64{{1, 0}, {1e-4, 3}, {1e5, 1.7e9}, {100, 1.7e9}, {1e170, 0}, {1e-170, 0}}).Draw(t, "scale and offset")
			mean, deviation := stat.PopMeanStdDev(mat.Col(nil, j, p.x), nil)
			for i := range p.n {
				z.Set(i, j, (p.x.At(i, j)-mean)/deviation)
				transformed.Set(i, j, p.x.At(i, j)*affine[0]+affine[1])
			}
		}
		expected, expectedResult := p.fit(z)
		p.settings.Standardize = true
		actual, result := p.fit(transformed)
		assertEqual(t, "result", result, expectedResult)
		for k := range actual.units {
			for i := range p.n {
				assertNear(t, "score", referenceScore(actual.units[k], transformed.RawRowView(i)), referenceScore(expected.units[k], z.RawRowView(i)), 1e-4)
			}
		}
	})
}

func TestSerializationRoundTrip(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		d := rapid.IntRange(1, 4).Draw(t, "columns")
		value := func() float64 { return rapid.Float64Range(-math.MaxFloat64, math.MaxFloat64).Draw(t, "value") }
		m := testModel{units: generateUnits(d, d, Activation(d%2), func() float64 { return 1 })}
		for k := range m.units {
			m.units[k].Weights, m.units[k].Bias = generateMatrix(1, d, value).RawRowView(0), value()
			if d > 2 {
				m.columns = append(m.columns, Column{value(), math.Abs(value())})
			}
		}
		checkJSONRoundTrip(t, *m.toPerceptron())
		checkJSONRoundTrip(t, *m.toMulticlass())
		checkBinaryRoundTrip(t, *m.toPerceptron())
		checkBinaryRoundTrip(t, *m.toMulticlass())
		checkJSONRoundTrip(t, Network{Hidden: [][]Perceptron{m.units}, Output: *m.toPerceptron()})
	})
}

func checkJSONRoundTrip[M any](t testingT, original M) {
	t.Helper()
	for _, source := range []any{original, &original} {
		var loaded M
		must(0, json.Unmarshal(must(json.Marshal(source)), &loaded))
		assertEqual(t, "loaded", loaded, original)
	}
}
