package perceptron

import (
	"crypto/sha256"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/mat"
)

var addGolden = flag.Bool("golden", false, "add the missing cases to "+goldenFile)

const goldenFile = "testdata/golden.txt"

// assertGolden compares a hash of the printed values with the entry for name in goldenFile.
// The hash must be the same on every CPU and in every release.
func assertGolden(t *testing.T, name string, values ...any) {
	t.Helper()
	hash := fmt.Sprintf("%.8x", sha256.Sum256(fmt.Append(nil, values...)))
	recorded := string(must(os.ReadFile(goldenFile)))
	switch {
	case strings.Contains(recorded, hash+" "+name+"\n"):
	case *addGolden && !strings.Contains(recorded, " "+name+"\n"):
		must(0, os.WriteFile(goldenFile, []byte(recorded+hash+" "+name+"\n"), 0o600))
	default:
		t.Errorf("%s: the actual hash %s is not in %s", name, hash, goldenFile)
	}
}

// generatePortableDataset returns a dataset that is bit-identical on every CPU, so it avoids
// NormFloat64 and gonum's matrix products. On average, one value in nonZeroOneIn is non-zero.
func generatePortableDataset(n, d, classes, nonZeroOneIn int, noise float64) (*mat.Dense, []int) {
	r := rand.New(rand.NewPCG(uint64(n), uint64(d)))
	value := func() float64 { return float64(r.IntN(2001)-1000) / 997 }
	hyperplanes, y := generateUnits(classes, d, Step, value), make([]int, n)
	x := generateMatrix(n, d, func() float64 {
		if r.IntN(nonZeroOneIn) > 0 {
			return 0
		}
		return value()
	})
	for i := range y {
		y[i] = referencePredict(hyperplanes, x.RawRowView(i), -1)
		if float64(r.IntN(1000)) < 1000*noise {
			y[i] = r.IntN(classes)
		}
	}
	for class := range classes {
		y[class] = class
	}
	x.Apply(func(_, j int, v float64) float64 { return v * float64(1+j%3) }, x)
	return x, y
}

func TestTrainingGolden(t *testing.T) {
	for _, shape := range []struct {
		n, d, classes, nonZeroOneIn int
		noise                       float64
	}{
		{90, 3, 2, 1, 0.1}, {90, 23, 2, 1, 0}, {70, 131, 2, 1, 0.1}, {150, 300, 2, 20, 0.1},
		{90, 5, 3, 1, 0.1}, {90, 67, 13, 1, 0.1}, {150, 300, 7, 20, 0.1},
	} {
		x, y := generatePortableDataset(shape.n, shape.d, shape.classes, shape.nonZeroOneIn, shape.noise)
		weights := make([]float64, shape.n)
		for i := range weights {
			weights[i] = float64((i+20)%37) / 10
		}
		settings := map[string]Settings{
			"Best":                  {Keep: Best},
			"Auto":                  {},
			"Auto, weighted":        {SampleWeights: weights, Margin: 2},
			"FixedBias":             {Keep: Average, FixedBias: true, Margin: 1},
			"Last":                  {Keep: Last, InOrder: true, Rate: 0.1},
			"Average":               {Keep: Average, Seed: 3},
			"Margin":                {Keep: Last, Margin: 0.7},
			"WrongOnly":             {Keep: Best, WrongOnly: true},
			"InitRange":             {Keep: Last, InitRange: 0.5},
			"SampleWeights":         {Keep: Best, SampleWeights: weights},
			"Standardize":           {Keep: Best, Standardize: true, InitRange: 0.5},
			"Standardize, Average":  {Keep: Average, Standardize: true, Margin: 1},
			"Standardize, weighted": {Keep: Average, Standardize: true, Margin: 1, Rate: 0.3, SampleWeights: weights},
		}
		forEachPath(t, func(t *testing.T) {
			for _, name := range slices.Sorted(maps.Keys(settings)) {
				s := settings[name]
				s.MaxEpochs = 7
				for _, input := range []mat.Matrix{x, toSparse(x)} {
					m := newTestModel(shape.classes, shape.d, Sign)
					afterFit := fmt.Sprint(m.fit(input, y, s), m)
					updates := m.partialFit(input, y, 0.5)
					warmResult := m.fit(input, y, Settings{Keep: s.Keep, WarmStart: true, MaxEpochs: 2})
					assertGolden(t, fmt.Sprintf("%dx%d, %d classes, %s", shape.n, shape.d, shape.classes, name), afterFit, updates, warmResult, m)
				}
			}
		})
	}
}

func TestMaxMarginGolden(t *testing.T) {
	for _, shape := range []struct {
		n, d, nonZeroOneIn int
		noise              float64
	}{{200, 3, 1, 0}, {200, 3, 1, 0.1}, {300, 37, 1, 0}, {300, 37, 1, 0.3}, {40, 130, 1, 1}, {90, 200, 15, 0}, {130, 170, 3, 0.5}} {
		x, y := generatePortableDataset(shape.n, shape.d, 2, shape.nonZeroOneIn, shape.noise)
		forEachPath(t, func(t *testing.T) {
			for _, input := range []mat.Matrix{x, toSparse(x)} {
				var p Perceptron
				margin, err := p.FitMaxMargin(input, toLabels(Step, y))
				var certificate NotSeparableError
				if err != nil {
					certificate = *err.(*NotSeparableError) //nolint:errorlint // FitMaxMargin does not wrap it
				}
				assertGolden(t, fmt.Sprintf("%dx%d, noise %v, FitMaxMargin", shape.n, shape.d, shape.noise), margin, p, certificate.Rows, certificate.Mix)
			}
		})
	}
}
