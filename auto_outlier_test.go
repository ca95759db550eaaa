package perceptron

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"perceptron/internal/core"
	"perceptron/internal/datasets"
)

// newSensorGenerator fills a row from value. The class is x₀ + 0.5·x₁ + 0.2·noise > 0.
func newSensorGenerator(value func(r *rand.Rand) float64) rowGenerator {
	return func(r *rand.Rand, row []float64) bool {
		for j := range row {
			row[j] = value(r)
		}
		return row[0]+0.5*row[1]+0.2*r.NormFloat64() > 0
	}
}

var drawSensorRow = newSensorGenerator((*rand.Rand).NormFloat64)

func TestAutoOutlierRow(t *testing.T) {
	for _, name := range datasets.Names {
		var clean, corrupted float64
		for fold := range 3 {
			train, test := datasets.Load(name).Fold(fold)
			var m, fromSparse Multiclass[string]
			must(m.Fit(train.X, train.Classes, nil))
			clean += must(m.Accuracy(test.X, test.Classes)) / 3

			_, d := train.X.Dims()
			train.X.SetRow(fold*20, slices.Repeat([]float64{9999999}, d))
			must(m.Fit(train.X, train.Classes, nil))
			corrupted += must(m.Accuracy(test.X, test.Classes)) / 3
			must(fromSparse.Fit(toSparse(train.X), train.Classes, nil))
			assertEqual(t, "from sparse rows", fromSparse, m)
		}
		assertAtLeast(t, name, corrupted, clean-0.02)
	}
}

func TestAutoOutliers(t *testing.T) {
	const n, d = 5000, 8
	insertOutliers := func(rowCount int, size float64) func(x *mat.Dense, s *Settings) {
		return func(x *mat.Dense, s *Settings) {
			s.SampleWeights = slices.Repeat([]float64{1}, n)
			for i := range rowCount {
				x.SetRow(i, generateMatrix(1, d, func() float64 { return size * float64(i%7-2) }).RawRowView(0))
				s.SampleWeights[i] = 1e-12
			}
		}
	}
	for name, c := range map[string]struct {
		draw    rowGenerator
		corrupt func(x *mat.Dense, s *Settings)
	}{
		"9999":  {drawSensorRow, func(x *mat.Dense, _ *Settings) { x.Set(77, 0, 9999) }},
		"1e30":  {drawSensorRow, func(x *mat.Dense, _ *Settings) { x.Set(0, 0, 1e30) }},
		"1e200": {drawSensorRow, func(x *mat.Dense, _ *Settings) { x.Set(n-1, 0, -1e200) }},
		"1% sentinels": {drawSensorRow, func(x *mat.Dense, _ *Settings) {
			for i := 0; i < n; i += 100 {
				x.Set(i, 0, -999)
			}
		}},
		"50 outlier rows of weight 1e-12":   {drawSensorRow, insertOutliers(50, 1e6)},
		"3000 outlier rows of weight 1e-12": {drawSensorRow, insertOutliers(3000, 1e3)},
		"Cauchy columns":                    {draw: newSensorGenerator(func(r *rand.Rand) float64 { return r.NormFloat64() / r.NormFloat64() })},
		"log-normal column": {draw: func(r *rand.Rand, row []float64) bool {
			drawSensorRow(r, row)
			row[0] = math.Exp(3 * row[0])
			return row[0]-1+0.5*row[1]+0.2*r.NormFloat64() > 0
		}},
	} {
		for seed := range 3 {
			var (
				p Perceptron
				s Settings
			)
			x, y := generateDataset(newRand(seed), n, d, c.draw)
			if c.corrupt != nil {
				c.corrupt(x, &s)
			}
			must(p.Fit(x, y, &s))
			assertAtLeast(t, name, must(p.Accuracy(generateDataset(newRand(9), 10_000, d, c.draw))), 0.93)
		}
	}
}

// Extreme values that predict the class must not be treated as outliers.
func TestAutoPredictiveTail(t *testing.T) {
	newAmountGenerator := func(sigma float64) rowGenerator {
		return func(r *rand.Rand, row []float64) bool {
			drawSensorRow(r, row)
			row[0] = math.Exp(4 + sigma*row[0])
			return row[0] > 1000
		}
	}
	for name, draw := range map[string]rowGenerator{
		"log-normal amount, σ = 1.5": newAmountGenerator(1.5),
		"log-normal amount, σ = 2":   newAmountGenerator(2),
		"flag set in 93% of rows": func(r *rand.Rand, row []float64) bool {
			drawSensorRow(r, row)
			row[0] = float64(core.BoolToInt(r.Float64() < 0.93))
			return row[0] == 0 || row[1] > 2
		},
	} {
		for seed := range 3 {
			x, y := generateDataset(newRand(seed), 5000, 8, draw)
			testX, testY := generateDataset(newRand(9), 20_000, 8, draw)
			for _, description := range []string{name, name + ", with an outlier row"} {
				var p Perceptron
				must(p.Fit(x, y, nil))
				predicted := must(p.Predict(testX))
				assertAtLeast(t, description, must(p.Accuracy(testX, testY)), 0.99)
				assertAtLeast(t, description+": precision", floats.Dot(predicted, testY)/floats.Sum(predicted), 0.9)
				x.SetRow(1, slices.Repeat([]float64{9999999}, 8))
			}
		}
	}
}

// A column with tiny relative variance affects predictions only if it is informative.
func TestAutoNearlyConstantColumn(t *testing.T) {
	for seed := range 10 {
		var p Perceptron
		must(p.Fit(withNilSettings(generateDataset(newRand(seed), 5000, 8, func(r *rand.Rand, row []float64) bool {
			class := drawSensorRow(r, row)
			row[2] = []float64{0.3, float64(float32(0.3))}[r.IntN(2)]
			row[3] = 7 + 1e-9*row[3]
			return class
		}))))
		assertAtLeast(t, "after the columns shift", must(p.Accuracy(generateDataset(newRand(99), 10_000, 8, func(r *rand.Rand, row []float64) bool {
			class := drawSensorRow(r, row)
			row[2], row[3] = 0.31, 7.1
			return class
		}))), 0.93)
	}
	drawTimestamp := func(r *rand.Rand, row []float64) bool {
		drawSensorRow(r, row)
		row[0] = 1.7e9 + float64(r.IntN(60))
		return row[0] >= 1.7e9+30
	}
	for n, minAccuracy := range map[int]float64{30: 0.8, 5000: 0.98} {
		var p Perceptron
		must(p.Fit(withNilSettings(generateDataset(newRand(1), n, 3, drawTimestamp))))
		assertAtLeast(t, "timestamps within one minute", must(p.Accuracy(generateDataset(newRand(2), 2000, 3, drawTimestamp))), minAccuracy)
	}
}

func withNilSettings(x *mat.Dense, y []float64) (*mat.Dense, []float64, *Settings) { return x, y, nil }

func TestWarmStartChunkSizes(t *testing.T) {
	for _, d := range []int{3, 8} {
		for _, size := range []int{10, 25, 49, 50} {
			for seed := range 5 {
				var p Perceptron
				r, timestamp := newRand(seed), 1.7e9
				draw := func(r *rand.Rand, row []float64) bool {
					class := drawSensorRow(r, row)
					timestamp += 60
					row[2] = timestamp
					return class
				}
				for chunk := range 3000 / size {
					x, y := generateDataset(r, size, d, draw)
					if chunk == 2000/size {
						x.SetRow(0, slices.Repeat([]float64{9999999}, d))
					}
					must(p.Fit(x, y, &Settings{WarmStart: true}))
				}
				assertAtLeast(t, fmt.Sprint(size, " rows of ", d), must(p.Accuracy(generateDataset(r, 1000, d, draw))), 0.85)
			}
		}
	}
}

func TestAutoOneHotOutlier(t *testing.T) {
	x, y := generateDataset(newRand(1), 1000, 20, func(r *rand.Rand, row []float64) bool {
		row[r.IntN(10)], row[10+r.IntN(10)] = 1, 1
		return row[0]+row[10] > 0
	})
	corrupted := mat.DenseCopyOf(x)
	corrupted.Set(3, 0, 1e9)
	for name, input := range map[string]mat.Matrix{"dense": corrupted, "hashed": toHashedSparse(corrupted)} {
		var p Perceptron
		must(p.Fit(input, y, nil))
		assertAtLeast(t, name, must(p.Accuracy(input, y)), 0.999)
	}
}
