package perceptron

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/integrate"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat"

	"perceptron/internal/core"
)

// A classRule returns the class of a row of standard normal values, and may change the row.
type classRule = func(r *rand.Rand, row []float64) int

func generateByRule(seed, rowCount, columnCount int, rule classRule) (*mat.Dense, []int) {
	r := newRand(seed)
	x, y := mat.DenseCopyOf(generateMatrix(rowCount, columnCount, r.NormFloat64)), make([]int, rowCount)
	for i := range y {
		y[i] = rule(r, x.RawRowView(i))
	}
	return x, y
}

func fitByRule(rowCount, columnCount int, rule classRule) *Kernel[int] {
	x, y := generateByRule(1, rowCount, columnCount, rule)
	return fitKernel(x, y, nil)
}

func withLabelNoise(probability float64, rule classRule) classRule {
	return func(r *rand.Rand, row []float64) int { return rule(r, row) ^ core.BoolToInt(r.Float64() < probability) }
}

func classifyBySum(_ *rand.Rand, row []float64) int { return core.BoolToInt(row[0]+row[1] > 0) }

// newLogisticRule draws class 1 with the log odds that logit returns.
func newLogisticRule(logit func(row []float64) float64) classRule {
	return func(r *rand.Rand, row []float64) int {
		return core.BoolToInt(r.Float64() < 1/(1+math.Exp(-logit(row))))
	}
}

func computeAUC(scores []float64, y []int) float64 {
	scores, isPositive := slices.Clone(scores), make([]bool, len(y))
	for i, class := range y {
		isPositive[i] = class == 1
	}
	stat.SortWeightedLabeled(scores, isPositive, nil)
	truePositiveRates, falsePositiveRates, _ := stat.ROC(nil, scores, isPositive, nil)
	return integrate.Trapezoidal(falsePositiveRates, truePositiveRates)
}

func measureAUC(k *Kernel[int], x mat.Matrix, y []int) float64 {
	return computeAUC(mat.Col(nil, 1, must(k.Probabilities(x))), y)
}

func measureLogLoss(k *Kernel[int], x mat.Matrix, y []int) (loss float64) {
	probabilities := must(k.Probabilities(x))
	for i, class := range y {
		loss -= math.Log(probabilities.At(i, class)) / float64(len(y))
	}
	return loss
}

// expectAtLeast logs actual, and unlike assertAtLeast lets the test continue.
func expectAtLeast(t *testing.T, description string, actual, minimum float64) {
	t.Helper()
	t.Logf("%s: %.4f", description, actual)
	if !(actual >= minimum) {
		t.Errorf("%s: actual %.4f, expected at least %.4f", description, actual, minimum)
	}
}

func TestKernelHeldOutAccuracy(t *testing.T) {
	withCopies := func(noise float64) classRule {
		return func(_ *rand.Rand, row []float64) int {
			for j := 3; j < len(row); j++ {
				row[j] = row[0] + noise*row[j]
			}
			return core.BoolToInt(row[0]+row[1]*row[2] > 0)
		}
	}
	// withMissing replaces a fraction of column 2 by NaN, which also inverts the class if invert is 1.
	withMissing := func(fraction float64, invert int) classRule {
		return func(r *rand.Rand, row []float64) int {
			if r.Float64() < fraction {
				row[2] = math.NaN()
				return classifyBySum(r, row) ^ invert
			}
			return classifyBySum(r, row)
		}
	}
	for _, c := range []struct {
		name                  string
		rowCount, columnCount int
		rule                  classRule
		minAccuracy           float64
	}{
		{"20% label noise", 30_000, 2, withLabelNoise(0.2, classifyBySum), 0.785},
		{"29 close copies of a column", 2000, 32, withCopies(0.1), 0.87},
		{"29 noisy copies of a column", 2000, 32, withCopies(0.5), 0.87},
		{"a linear rule in 100 columns", 4000, 100, func(_ *rand.Rand, row []float64) int { return core.BoolToInt(floats.Sum(row) > 0) }, 0.94},
		{"30% missing in a column", 2000, 5, withMissing(0.3, 0), 0.97},
		{"a column of only NaN", 2000, 5, withMissing(1, 0), 0.97},
		{"5% missing, inverting the class", 4000, 5, withMissing(0.05, 1), 0.96},
		{"30% missing, inverting the class", 2000, 5, withMissing(0.3, 1), 0.95},
		{"50% missing, inverting the class", 2000, 5, withMissing(0.5, 1), 0.95},
	} {
		expectAtLeast(t, c.name, must(fitByRule(c.rowCount, c.columnCount, c.rule).Accuracy(generateByRule(2, 20_000, c.columnCount, c.rule))), c.minAccuracy)
	}
}

// A kernel that is not positive definite diverges on repeated points with noisy labels.
func TestKernelNoisyGrid(t *testing.T) {
	randomLabels := newRand(3).Perm(216)
	for name, getLabel := range map[string]func(row []float64) int{
		"linear": func(row []float64) int { return core.BoolToInt(floats.Sum(row) > 7) },
		"parity": func(row []float64) int { return int(floats.Sum(row)) % 2 },
		"random": func(row []float64) int { return randomLabels[int(36*row[0]+6*row[1]+row[2])] % 2 },
	} {
		rule := func(r *rand.Rand, row []float64) int {
			for j := range row {
				row[j] = float64(r.IntN(6))
			}
			return getLabel(row)
		}
		expectAtLeast(t, name, must(fitByRule(100_000, 3, withLabelNoise(0.2, rule)).Accuracy(generateByRule(2, 5000, 3, rule))), 1)
		expectAtLeast(t, name+" without noise", must(fitByRule(10_000, 3, rule).Accuracy(generateByRule(2, 5000, 3, rule))), 1)
	}
}

func TestKernelRankingAndCalibration(t *testing.T) {
	for _, c := range []struct {
		name                  string
		rowCount, columnCount int
		logit                 func(row []float64) float64
		maxAUCGap, maxLossGap float64
	}{
		{"a rare class", 2000, 2, func(row []float64) float64 { return row[0] - 2.5 }, 0.02, 0.01},
		{"few rows", 200, 5, func(row []float64) float64 { return 2 * row[0] }, 0.04, 0.06},
		{"an interaction", 5000, 4, func(row []float64) float64 { return row[0] + 2*row[1]*row[2] }, 0.06, 0.09},
	} {
		k := fitByRule(c.rowCount, c.columnCount, newLogisticRule(c.logit))
		x, y := generateByRule(2, 20_000, c.columnCount, newLogisticRule(c.logit))
		logits, optimalLoss := make([]float64, len(y)), 0.0
		for i, class := range y {
			logits[i] = c.logit(x.RawRowView(i))
			optimalLoss += math.Log1p(math.Exp(-core.Signs[class]*logits[i])) / float64(len(y))
		}
		expectAtLeast(t, c.name+", AUC minus the optimum", measureAUC(k, x, y)-computeAUC(logits, y), -c.maxAUCGap)
		expectAtLeast(t, c.name+", the optimal log loss minus ours", optimalLoss-measureLogLoss(k, x, y), -c.maxLossGap)
	}
}

func TestKernelOutlier(t *testing.T) {
	rule := func(_ *rand.Rand, row []float64) int { return core.BoolToInt(row[0] > 3.1) }
	x, y := generateByRule(1, 100_000, 4, rule)
	testX, testY := generateByRule(2, 2000, 4, func(r *rand.Rand, row []float64) int {
		row[0] = 3.1 + r.ExpFloat64()/3.4 // about the normal distribution's tail
		return 1
	})
	cleanRecall := must(fitKernel(x, y, nil).Accuracy(testX, testY))
	expectAtLeast(t, "clean recall", cleanRecall, 0.9)
	for _, outlier := range []float64{999_999, -1e300} {
		x.Set(0, 0, outlier)
		expectAtLeast(t, fmt.Sprint("recall with ", outlier), must(fitKernel(x, y, nil).Accuracy(testX, testY)), cleanRecall-0.06)
	}
}

// A rule that applies to only a few rows is learned, and does not affect the others.
func TestKernelRareRegion(t *testing.T) {
	for _, c := range []struct {
		name        string
		period      int
		common      classRule
		rare        classRule
		minAccuracy float64
	}{
		{"a flag", 1000, func(_ *rand.Rand, row []float64) int {
			row[1] = 0
			return core.BoolToInt(row[0] > 0)
		}, func(_ *rand.Rand, row []float64) int {
			row[1] = 1
			return 1
		}, 0.95},
		{"a third class beside two noisy ones", 2000, withLabelNoise(0.2, classifyBySum), func(_ *rand.Rand, row []float64) int {
			row[2] += 12
			return 2
		}, 0.9},
	} {
		for _, columnCount := range []int{3, 10} {
			for seed := range 2 {
				count := 0
				x, y := generateByRule(3+seed, 20_000, columnCount, func(r *rand.Rand, row []float64) int {
					count++
					if count%c.period == 0 {
						return c.rare(r, row)
					}
					return c.common(r, row)
				})
				k := fitKernel(x, y, nil)
				expectAtLeast(t, c.name, must(k.Accuracy(generateByRule(2, 1000, columnCount, c.rare))), c.minAccuracy)
				expectAtLeast(t, c.name+", other rows", must(k.Accuracy(generateByRule(2, 4000, columnCount, c.common))), 0.76)
			}
		}
	}
}

func TestKernelWeightedProbabilities(t *testing.T) {
	rule := newLogisticRule(func(row []float64) float64 { return 2*row[0] + 2*row[1]*row[2] - 4 })
	x, y := generateByRule(1, 4000, 4, rule)
	testX, testY := generateByRule(2, 20_000, 4, rule)
	unweighted := fitKernel(x, y, nil)
	// The most harmful weight is that of a row whose label is the least probable.
	trainingProbabilities := mat.Col(nil, 1, must(unweighted.Probabilities(x)))
	for i, class := range y {
		trainingProbabilities[i] += float64(1 - class)
	}
	for _, row := range []int{0, floats.MinIdx(trainingProbabilities)} {
		weights := slices.Repeat([]float64{1}, len(y))
		weights[row] = 5000
		actual := measureAUC(fitKernel(x, y, &Settings{SampleWeights: weights}), testX, testY)
		expectAtLeast(t, "AUC with one weight of 5,000", actual, measureAUC(unweighted, testX, testY)-0.02)
	}

	// Multiplying a class's weights by 10 adds ln 10 to its log odds.
	weights := make([]float64, len(y))
	for i, class := range y {
		weights[i] = float64(1 + 9*class)
	}
	var weightedProbability, weightedFrequency float64
	for i, p := range mat.Col(nil, 1, must(fitKernel(x, y, &Settings{SampleWeights: weights}).Probabilities(testX))) {
		weightedProbability += float64(1+9*testY[i]) * p
		weightedFrequency += float64(10 * testY[i])
	}
	assertNear(t, "mean weighted probability over the weighted frequency", weightedProbability/weightedFrequency, 1, 0.15)
}

func TestKernelDuplicateRows(t *testing.T) {
	continuous := newLogisticRule(func(row []float64) float64 { return row[0] + row[1]*row[2] })
	binary := func(r *rand.Rand, row []float64) int {
		for j, v := range row {
			row[j] = math.Copysign(1, v)
		}
		return continuous(r, row)
	}
	// The binary rows are more than the 2^12 possible ones, but cover few of those.
	for _, rule := range []classRule{continuous, binary} {
		x, y := generateByRule(1, 1500, 12, rule)
		testX, testY := generateByRule(2, 10_000, 12, rule)
		tripled := fitKernel(mat.NewDense(3*len(y), 12, slices.Repeat(x.RawMatrix().Data, 3)), slices.Repeat(y, 3), nil)
		assertNear(t, "log loss", measureLogLoss(tripled, testX, testY), measureLogLoss(fitKernel(x, y, nil), testX, testY), 0.01)
	}
}

func TestKernelManySmallClasses(t *testing.T) {
	centers, count := generateMatrix(200, 20, newRand(3).NormFloat64), 0
	rule := func(_ *rand.Rand, row []float64) int {
		count++
		floats.AddScaled(row, 2, centers.RawRowView(count%200))
		return count % 200
	}
	k := fitByRule(600, 20, rule)
	x, y := generateByRule(2, 2000, 20, rule)
	expectAtLeast(t, "accuracy", must(k.Accuracy(x, y)), 0.95)
	expectAtLeast(t, "minus the log loss", -measureLogLoss(k, x, y), -0.25)
}
