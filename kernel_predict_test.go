package perceptron

import (
	"bytes"
	"fmt"
	"math"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"perceptron/internal/asm"
	"perceptron/internal/dual"
)

// newWideKernel returns a model of 8 columns. It has so many features that a batch is 512 rows, and two
// leaves so large that their support vectors are read in tiles, for groups of rows.
func newWideKernel() *Kernel[string] {
	const columnCount, featureCount, metricCount, supportCount = 8, 2 * dual.MaxColumns, 512, 301
	r := newRand(1)
	features, additive := []any{featureCount}, []any{true, 0.0}
	for k := range featureCount {
		features = append(features, k*columnCount/featureCount, 0, true, int64(math.Float64bits(r.Float64())>>1))
		additive = append(additive, 7, float32(0), r.Float32()-0.5)
	}
	metric := []any{metricCount, bytes.Repeat([]byte{featureCount/metricCount - 1}, metricCount), bytes.Repeat([]byte{255}, metricCount)}
	// The split compares the first column with the last.
	normal := slices.Concat(bytes.Repeat([]byte{1}, 64), make([]byte, metricCount-128), bytes.Repeat([]byte{0xff}, 64))
	tree := []any{false, normal, make([]byte, 4)}
	for range 2 {
		supportVectors := make([]byte, supportCount*metricCount)
		for i := range supportVectors {
			supportVectors[i] = byte(r.Uint32())
		}
		tree = append(tree, true, 1+int(asm.GammaScale)/(128*metricCount), supportCount, supportVectors, 2)
		for range 2 {
			tree = append(tree, 0, supportCount)
			for range supportCount {
				tree = append(tree, 0, r.Float32()-0.5)
			}
		}
	}
	return loadKernel(encodeKernelFile(3, fieldValues{"columnCount": columnCount, "features": features, "additive": additive, "metric": metric, "tree": tree}))
}

func TestKernelBatchesAndTiles(t *testing.T) {
	const rowCount = 600
	k, x := newWideKernel(), generateMatrix(rowCount, 8, newRand(2).Float64)
	forEachPath(t, func(t *testing.T) {
		scores, labels := must(k.Scores(x)), must(k.Predict(toSparse(x)))
		for i := range rowCount {
			row := x.RawRowView(i)
			assertEqual(t, fmt.Sprint("scores of row ", i), scores.RawRowView(i), must(k.Scores(newMatrix(row))).RawRowView(0))
			assertEqual(t, fmt.Sprint("label of row ", i), labels[i], must(k.PredictRow(row)))
		}
	})
	x.Set(rowCount-1, 3, math.Inf(1))
	assertError(t, getError(k.Scores(x)), ErrNonFinite, "row 599, column 3")
}

func TestKernelNegativeZero(t *testing.T) {
	negativeZero := math.Copysign(0, -1)
	for name, edges := range map[string][]any{"binary feature": {true, int64(0)}, "255 edges": {false, make([]byte, 8*255)}} {
		scores := must(loadKernel(encodeKernelFile(3, fieldValues{"edges": edges})).Scores(newMatrix([]float64{negativeZero, 1}, []float64{0, 1})))
		assertEqual(t, name+" at 0", scores.RawRowView(0), scores.RawRowView(1))
	}
	y := []int{0, 1, 0, 1, 1}
	actual, expected := fitKernel(newColumnVector(-1, negativeZero, 1, 0, 2), y, nil), fitKernel(newColumnVector(-1, 0, 1, 0, 2), y, nil)
	assertEqual(t, "identical serialized model", bytes.Equal(serializeModel(actual), serializeModel(expected)), true)
}

// checkProbabilities requires finite Scores, and Probabilities that are their softmax and agree with Predict.
func checkProbabilities(t *testing.T, k *Kernel[int], x mat.Matrix) {
	t.Helper()
	scores, probabilities, classes := must(k.Scores(x)), must(k.Probabilities(x)), k.Classes()
	assertEqual(t, "index of the first non-finite score", asm.FirstNonFinite(scores.RawMatrix().Data), -1)
	for i, label := range must(k.Predict(x)) {
		actual, expected := probabilities.RawRowView(i), scores.RawRowView(i)
		maxScore := slices.Max(expected)
		for class, score := range expected {
			expected[class] = math.Exp(score - maxScore)
		}
		floats.Scale(1/floats.Sum(expected), expected)
		for class := range expected {
			assertNear(t, "probability", actual[class], expected[class], 1e-12)
		}
		assertNear(t, "sum of probabilities", floats.Sum(actual), 1, 1e-14)
		assertEqual(t, "most probable class", classes[floats.MaxIdx(actual)], label)
	}
}

func TestKernelProbabilities(t *testing.T) {
	for _, shape := range []struct{ rowCount, classCount int }{{20, 3}, {300, 2}, {700, 3}} {
		n := shape.rowCount
		x, y := generatePortableDataset(n, 3, shape.classCount, 1, 0.1)
		fillMatrix := func(v float64) *mat.Dense { return generateMatrix(n, 3, func() float64 { return v }) }
		withFirstWeight := func(first, others float64) Settings {
			return Settings{SampleWeights: append([]float64{first}, slices.Repeat([]float64{others}, n-1)...)}
		}
		withClassWeight := func(first, others float64) (s Settings) {
			for _, class := range y {
				s.SampleWeights = append(s.SampleWeights, []float64{first, others}[min(class, 1)])
			}
			return s
		}
		cyclicLabels := make([]int, n)
		for i := range cyclicLabels {
			cyclicLabels[i] = i % 70
		}
		for _, c := range []struct {
			name     string
			x        *mat.Dense
			y        []int
			settings Settings
		}{
			{"defaults", x, y, Settings{}},
			{"Margin 1e-300", x, y, Settings{Margin: 1e-300}},
			{"Margin 1e308", x, y, Settings{Margin: 1e308}},
			{"MaxEpochs 1", x, y, Settings{MaxEpochs: 1}},
			{"MaxEpochs 2", x, y, Settings{MaxEpochs: 2}},
			{"MaxEpochs 3", x, y, Settings{MaxEpochs: 3}},
			{"one huge weight", x, y, withFirstWeight(1e308, 1e-300)},
			{"one subnormal weight", x, y, withFirstWeight(5e-324, 1e308)},
			{"huge class weight", x, y, withClassWeight(1e308, 1e-300)},
			{"subnormal class weight", x, y, withClassWeight(5e-324, 1)},
			{"small class weight", x, y, withClassWeight(1e-40, 1)},
			{"all zero", fillMatrix(0), y, Settings{}},
			{"all constant", fillMatrix(7), y, Settings{}},
			{"all NaN", fillMatrix(math.NaN()), y, Settings{}},
			{"two unique rows", mat.NewDense(n, 3, slices.Repeat([]float64{1, 2, 3, 4, 5, 6}, n/2)), y, Settings{}},
			{"one-row classes", x, append([]int{8, 9}, y[2:]...), Settings{}},
			{"many small classes", x, cyclicLabels, Settings{}},
		} {
			t.Run(fmt.Sprintf("%d rows, %s", n, c.name), func(t *testing.T) {
				k, loaded := fitKernel(c.x, c.y, &c.settings), new(Kernel[int])
				checkProbabilities(t, k, x)
				assertEqual(t, "error of ReadFrom", getError(loaded.ReadFrom(bytes.NewReader(serializeModel(k)))), nil)
				checkProbabilities(t, loaded, newMatrix([]float64{math.NaN(), 1e308, -1e308}))
			})
		}
	}
}

func TestKernelProbabilitiesErrors(t *testing.T) {
	k, x := newSmallKernel(), newMatrix([]float64{0, 0, 0})
	for name, c := range map[string]struct {
		model       *Kernel[string]
		x           mat.Matrix
		expectedErr error
	}{
		"nil model":    {nil, x, ErrNotFitted},
		"not fitted":   {new(Kernel[string]), x, ErrNotFitted},
		"nil x":        {k, nil, nil},
		"column count": {k, newColumnVector(1), mat.ErrShape},
		"infinity":     {k, newMatrix([]float64{0, math.Inf(-1), 0}), ErrNonFinite},
	} {
		t.Run(name, func(t *testing.T) {
			probabilities, err := c.model.Probabilities(c.x)
			assertError(t, err, c.expectedErr)
			assertEqual(t, "error", err, getError(c.model.Scores(c.x)))
			assertEqual(t, "result is nil", probabilities == nil, true)
		})
	}
}
