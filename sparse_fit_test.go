package perceptron

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"gonum.org/v1/gonum/mat"
	"pgregory.net/rapid"
)

// generateMostlyInactive returns rows with a few active columns at random indices. Those are frequent or
// rare, some have a large mean, and one may have an outlier.
func generateMostlyInactive(r *rand.Rand, rowCount, columnCount int) *mat.Dense {
	x := mat.NewDense(rowCount, columnCount, nil)
	for range r.IntN(12) {
		col, density, mean := r.IntN(columnCount), []float64{1, 0.7, 0.2}[r.IntN(3)], []float64{0, 1000}[r.IntN(2)]
		for i := range rowCount {
			if r.Float64() < density {
				x.Set(i, col, mean+r.NormFloat64())
			}
		}
		if r.IntN(8) == 0 {
			x.Set(r.IntN(rowCount), col, 1e7)
		}
	}
	return x
}

// recordFit fits a copy of start, and lists the result and what the callbacks saw of the model.
func recordFit(start *testModel, x mat.Matrix, y []int, s Settings, hasCallbacks [2]bool) (record []string) {
	m := &testModel{cloneUnits(start.units), slices.Clone(start.columns)}
	setCallbacks := func(model any) *Settings {
		if hasCallbacks[0] {
			s.OnUpdate = func(row int) {
				if row%8 == 0 {
					record = append(record, fmt.Sprint(row, model))
				}
			}
		}
		if hasCallbacks[1] {
			s.OnEpoch = func(int, int) bool {
				record = append(record, fmt.Sprint(model))
				return true
			}
		}
		return &s
	}
	var result Result
	m.train(func(p *Perceptron) { result = must(p.Fit(x, toLabels(p.Activation, y), setCallbacks(p))) },
		func(multiclass *Multiclass[int]) { result = must(multiclass.Fit(x, y, setCallbacks(multiclass))) })
	return append(record, fmt.Sprint(result, m))
}

// Dense rows are never compacted, so they are the reference.
func TestSparseFitInactiveColumnsReference(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		const columnCount = 70
		r := newRand(rapid.Int().Draw(t, "data"))
		rowCount, classCount := rapid.IntRange(8, 70).Draw(t, "rows"), rapid.IntRange(2, 4).Draw(t, "classes")
		y := make([]int, rowCount)
		for i, j := range r.Perm(rowCount) {
			y[i] = j % classCount
		}
		s := Settings{
			MaxEpochs:   rapid.IntRange(1, 4).Draw(t, "epochs"),
			Keep:        rapid.SampledFrom([]Keep{Auto, Auto, Auto, Best, Last, Average}).Draw(t, "keep"),
			Standardize: rapid.SampledFrom([]bool{false, false, true}).Draw(t, "Standardize"),
		}
		start := newTestModel(classCount, columnCount, Step)
		switch rapid.SampledFrom([]string{"zeros", "InitRange", "raw WarmStart", "scaled WarmStart"}).Draw(t, "start") {
		case "InitRange":
			s.InitRange = 0.5
		case "raw WarmStart":
			s.WarmStart = true
			start.fit(generateMostlyInactive(r, rowCount, columnCount), y, Settings{Keep: Last, MaxEpochs: 1, InitRange: 1e4})
			start.units[0].Weights[r.IntN(columnCount)] = math.Copysign(0, -1)
		case "scaled WarmStart":
			s.WarmStart = true
			start.fit(generateMostlyInactive(r, rowCount, columnCount), y, Settings{Keep: Last, MaxEpochs: 1, Standardize: true})
		}
		x := generateMostlyInactive(r, rowCount, columnCount)
		hasCallbacks := [2]bool{rapid.Bool().Draw(t, "OnUpdate"), rapid.Bool().Draw(t, "OnEpoch")}
		assertEqual(t, "sparse and dense", recordFit(start, toSparse(x), y, s, hasCallbacks), recordFit(start, x, y, s, hasCallbacks))
	})
}

// newWordCounts returns rows of 20 words each, from 2,000 words that are spread over columnCount columns.
func newWordCounts(rowCount, columnCount, classCount int) (*Sparse, []int) {
	r, x, y := newRand(1), NewSparse(columnCount), make([]int, rowCount)
	for i := range y {
		y[i] = i % classCount
		cols := make([]int, 20)
		for k := range cols {
			cols[k] = (y[i]*20 + r.IntN(2000-classCount*20)) * (columnCount / 2000)
		}
		must(0, x.AppendRow(cols, nil))
	}
	return x, y
}

func TestSparseFitErrorsNameOriginalColumn(t *testing.T) {
	const col = 777
	for _, c := range []struct {
		values    []float64
		settings  Settings
		substring string
	}{
		{[]float64{1e300}, Settings{Rate: 1e300, MaxEpochs: 1, Keep: Last}, "weight 777 "},
		{[]float64{1e300, 1}, Settings{Rate: 1e300, Keep: Last, InOrder: true}, "weight 777 "},
		{[]float64{1.7e308, -1.7e308}, Settings{Standardize: true}, "column 777 "},
	} {
		x := NewSparse(1000)
		for _, value := range c.values {
			must(0, x.AppendRow([]int{col}, []float64{value}))
		}
		assertError(t, getError(new(Perceptron).Fit(x, make([]float64, len(c.values)), &c.settings)), ErrNonFinite, c.substring)
	}
}

func TestSizeLimitErrorCountsEveryClass(t *testing.T) {
	x, y := newWordCounts(200, 1<<22, 77)
	assertError(t, getError(new(Multiclass[int]).Fit(x, y, nil)), nil, "77 × 4194304")
	assertError(t, getError(new(Multiclass[int]).PartialFit(x, y, 1)), nil, "77 × 4194304")
}
