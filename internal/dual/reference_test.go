package dual

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/optimize"

	"perceptron/internal/asm"
	"perceptron/internal/core"
	"perceptron/internal/rows"
)

// This file has reference implementations of the Kernel in docs/algorithms.md. They use dense matrices
// and package math, with no cached scores, blocks or recursions.

// newTestRun returns a run on random bins, whose class depends on the first feature. One row has two
// classes, and the last feature is binary.
func newTestRun(rowCount, featureCount, classCount int) *trainingRun {
	r := rand.New(rand.NewPCG(uint64(rowCount), 0))
	d := &dataset{features: make([]feature, featureCount), binned: make([]byte, rowCount*featureCount), classSizes: make([]int, classCount)}
	d.features[featureCount-1].edges = []int64{0}
	samples, weights := make([]core.Sample, rowCount), make([]float64, rowCount)
	for i := range samples {
		bins := d.getBins(sample{row: int32(i)})
		for k := range bins {
			bins[k] = byte(r.IntN(binCount))
		}
		bins[featureCount-1] = byte(maxBin * core.BoolToInt(r.IntN(4) == 0))
		samples[i] = core.Sample{Row: int32(i), Class: int32((int(bins[0]) + r.IntN(100)) * classCount / 356)}
		if i < classCount {
			samples[i].Class = int32(i)
		}
		weights[i] = 0.5 + r.Float64()
	}
	copy(d.binned[featureCount:], d.binned[:featureCount])
	d.setSamples(samples, weights)
	order := drawPermutation(len(d.samples), r)
	d.assignFolds(order)
	run := &trainingRun{Settings: Settings{Threshold: defaultThreshold}, data: d, model: new(Model)}
	run.prepareAdditiveModel(order)
	run.prepareKernel(order)
	return run
}

func assertNear(t *testing.T, description string, actual, expected []float64, tolerance float64) {
	t.Helper()
	if !floats.EqualApprox(actual, expected, tolerance) {
		t.Fatalf("%s:\n  actual %v\nexpected %v", description, actual, expected)
	}
}

func computeReferenceScores(alphas *mat.Dense, points [][]byte, query []byte, gamma int32) []float64 {
	_, classCount := alphas.Dims()
	scores := make([]float64, classCount)
	for i, point := range points {
		distance := 0.0
		for j := range point {
			distance += math.Abs(float64(point[j]) - float64(query[j]))
		}
		floats.AddScaled(scores, math.Exp2(-distance*float64(gamma)/asm.GammaScale), alphas.RawRowView(i))
	}
	return scores
}

// trainReferenceKernel returns each point's mean α for each class.
func trainReferenceKernel(points [][]byte, samples []pointSample, classCount int, gamma int32) (mean *mat.Dense, updates int) {
	alphas, mean := mat.NewDense(len(points), classCount, nil), mat.NewDense(len(points), classCount, nil)
	for _, s := range samples {
		scores := computeReferenceScores(alphas, points, points[s.point], gamma)
		trueScore := scores[s.class]
		scores[s.class] = math.Inf(-1)
		competitor := floats.MaxIdx(scores)
		if loss := 2 - (trueScore - scores[competitor]); loss >= 0 {
			step := min(float64(s.weight), 1+loss/2) * min(0.25+loss/2, 1.5)
			alphas.RawRowView(int(s.point))[s.class] += step
			alphas.RawRowView(int(s.point))[competitor] -= step
			updates++
		}
		mean.Add(mean, alphas)
	}
	mean.Scale(1/float64(len(samples)), mean)
	return mean, updates
}

func TestKernelPerceptronReference(t *testing.T) {
	for _, path := range asm.Paths {
		asm.SetPath(path)
		for _, c := range []struct{ rowCount, featureCount, classCount int }{{6, 3, 2}, {70, 8, 3}, {60, 20, 5}, {30, minHighDimensionalStride, 4}} {
			set := newTestRun(c.rowCount, c.featureCount, c.classCount).newTrainingSet(0, 0)
			meanDistance, _ := set.estimateDistances()
			// The second run must not read the kernel values that the first has cached.
			for _, exponent := range []float64{5, 3} {
				trainer := set.newTrainer(computeGamma(exponent, meanDistance))
				var samples []pointSample
				for range 3 {
					trainer.runEpoch(set.shuffle(set.samples))
					samples = append(samples, set.samples...)
				}
				alphas, updates := trainReferenceKernel(set.rows, samples, c.classCount, trainer.kernel.Gamma)
				if trainer.Updates != updates {
					t.Fatalf("%s, %v: actual %d updates, expected %d", path.Name, c, trainer.Updates, updates)
				}
				model, actual := trainer.buildLeafModel(trainer.stepCount), make([]float64, c.classCount)
				for _, point := range set.rows {
					model.computeScores(actual, point, defaultThreshold, new([]float32))
					assertNear(t, "scores", actual, computeReferenceScores(alphas, set.rows, point, trainer.kernel.Gamma), 2e-3)
				}
			}
		}
	}
}

// updateReferenceShape is smoother.update as a ridge regression of the Newton targets on a constant, the
// positions and a step for each gap between cells.
func updateReferenceShape(f *shapeFunction, x *cellIndex, totals []cellTotals) {
	n := len(f.values)
	design, weighted := mat.NewDense(n, n+1, nil), mat.NewDense(n, n+1, nil)
	targets := mat.NewVecDense(n, nil)
	for c := range n {
		design.Set(c, 0, 1)
		design.Set(c, n, x.positions[c]*math.Sqrt(f.slope))
		for step := 1; step <= c; step++ {
			design.Set(c, step, math.Sqrt(f.walk*x.gaps[step]))
		}
		floats.ScaleTo(weighted.RawRowView(c), totals[c].hessian, design.RawRowView(c))
		targets.SetVec(c, totals[c].gradient+totals[c].hessian*f.values[c])
	}
	var precision, covariance, walkCovariance mat.Dense
	precision.Mul(design.T(), weighted)
	for j := 1; j <= n; j++ {
		precision.Set(j, j, precision.At(j, j)+1) // each coefficient has a standard normal prior
	}
	if covariance.Inverse(&precision) != nil || walkCovariance.Inverse(precision.Slice(0, n, 0, n)) != nil {
		panic("the system is singular")
	}
	var moments, coefficients mat.VecDense
	moments.MulVec(design.T(), targets)
	coefficients.MulVec(&covariance, &moments)
	mat.NewVecDense(n, f.values).MulVec(design, &coefficients)
	var walkSquares, walkDegrees float64
	for j := 1; j < n; j++ {
		walkSquares += f.walk * core.Square(coefficients.AtVec(j))
		walkDegrees += 1 - walkCovariance.At(j, j)
	}
	f.slope = (f.slope*core.Square(coefficients.AtVec(n)) + 2*x.prior.slope) / (1 - covariance.At(n, n) + 2)
	f.walk = (walkSquares + 2*x.prior.walk) / (walkDegrees + 2)
}

// trainReferenceAdditiveModel returns each sample's outputs after training without fold 0.
func trainReferenceAdditiveModel(d *dataset, indexes []cellIndex, sweeps int) *mat.Dense {
	initial := newBackfitter(d, indexes, 0)
	outputCount := len(initial.biases)
	scores := mat.NewDense(len(d.samples), outputCount, slices.Repeat(initial.biases, len(d.samples)))
	for step := range sweeps * outputCount {
		output := step % outputCount
		hessians, residuals := make([]float64, len(d.samples)), make([]float64, len(d.samples))
		for i, s := range d.samples {
			logits, class := scores.RawRowView(i), output
			if outputCount == 1 {
				logits, class = []float64{0, logits[0]}, 1
			}
			p := math.Exp(logits[class] - floats.LogSumExp(logits))
			gradient := float64(core.BoolToInt(int(s.class) == class)) - p
			hessian := max(p*(1-p), math.Abs(gradient)/4)
			residuals[i] = gradient / hessian
			if s.fold != 0 {
				hessians[i] = hessian * float64(s.weight) * d.effectiveFraction
			}
		}
		addToScore := func(i int, change float64) {
			residuals[i] -= change
			scores.RawRowView(i)[output] += change
		}
		constant := floats.Dot(hessians, residuals) / floats.Sum(hessians)
		for i := range d.samples {
			addToScore(i, constant)
		}
		for k := range indexes {
			x, f := &indexes[k], &initial.shapes[output][k]
			findCell := func(i int) int { return slices.Index(x.cells, d.getBins(d.samples[i])[k]>>x.shift) }
			totals, previous := make([]cellTotals, len(x.cells)), slices.Clone(f.values)
			for i := range d.samples {
				totals[findCell(i)].hessian += hessians[i]
				totals[findCell(i)].gradient += hessians[i] * residuals[i]
			}
			updateReferenceShape(f, x, totals)
			for i := range d.samples {
				addToScore(i, f.values[findCell(i)]-previous[findCell(i)])
			}
		}
	}
	return scores
}

func TestAdditiveModelReference(t *testing.T) {
	for _, c := range []struct{ rowCount, featureCount, classCount int }{{40, 2, 2}, {200, 4, 2}, {150, 3, 5}} {
		r := newTestRun(c.rowCount, c.featureCount, c.classCount)
		b := newBackfitter(r.data, r.indexes, 0)
		b.runSweeps(3, 0)
		model, expected := b.buildModel(blend{additivePart: 1}, make([]float64, c.classCount)), trainReferenceAdditiveModel(r.data, r.indexes, 3)
		for i, s := range r.data.samples {
			actual := make([]float64, c.classCount)
			model.addScores(actual, r.data.getBins(s), new(scratch))
			assertNear(t, "outputs", toOutputs(actual), expected.RawRowView(i), 1e-3)
		}
	}
}

func TestBlendReference(t *testing.T) {
	for _, c := range []struct {
		classCount                   int
		kernelSignal, additiveSignal float64
	}{{2, 1, 2}, {5, 3, 0.5}, {3, -1, 1}} {
		r := rand.New(rand.NewPCG(1, 1))
		v := newValidationSet(newTestRun(300, 3, c.classCount).data)
		for position, i := range v.indices {
			for class := range c.classCount {
				isTrue := float64(core.BoolToInt(int32(class) == v.data.samples[i].class))
				v.getRow(v.kernel, position)[class] = r.NormFloat64() + c.kernelSignal*isTrue
				v.getRow(v.additive, position)[class] = r.NormFloat64() + c.additiveSignal*isTrue
			}
		}
		prior := blend{0.8, 0.3, 0}
		constrain := func(w []float64) []float64 { return []float64{w[0] * w[0], w[1] * w[1], w[2]} }
		computeObjective := func(unconstrained []float64) float64 {
			w, logits := constrain(unconstrained), make([]float64, c.classCount)
			objective := 2 * core.Square(floats.Distance(w, prior[:], 2))
			for position, i := range v.indices {
				floats.ScaleTo(logits, w[0], v.getRow(v.kernel, position))
				floats.AddScaled(logits, w[1], v.getRow(v.additive, position))
				floats.AddScaled(logits, w[2], v.intercepts)
				s := v.data.samples[i]
				objective += float64(s.weight) * v.data.effectiveFraction * (floats.LogSumExp(logits) - logits[s.class])
			}
			return objective
		}
		optimum, err := optimize.Minimize(optimize.Problem{Func: computeObjective}, prior[:], nil, new(optimize.NelderMead))
		if err != nil {
			t.Fatal(err)
		}
		actual, _ := v.fitBlend(prior)
		assertNear(t, "weights", actual[:], constrain(optimum.X), 0.01)
	}
}

func TestBinning(t *testing.T) {
	nan := math.NaN()
	for _, c := range []struct{ values, queries, expected []float64 }{
		{[]float64{0, 1, 2, 3, 4}, []float64{-9, 0, 1, 1.5, 4, 1e300, nan}, []float64{0, 0, 0.25, 0.375, 1, 1, 0.5}},
		// The last gap counts as twice the range from 0 to 2.
		{[]float64{-1, 0, 1, 2, 1e30}, []float64{0, 2, 5e29}, []float64{(0.25 + 1.0/7) / 2, (0.75 + 3.0/7) / 2, (0.875 + 5.0/7) / 2}},
		{[]float64{-math.MaxFloat64, math.Copysign(0, -1), math.MaxFloat64}, []float64{0, -math.MaxFloat64}, []float64{0.5, 0}},
		{[]float64{5e-324, 2e-323, 3.5e-323}, []float64{5e-324, 3.5e-323}, []float64{0, 1}},
		{[]float64{7, 9, 9}, []float64{7, 7.9, 8.1, 99, nan}, []float64{0, 0, 1, 1, 1}},
		{[]float64{7, 7, nan, 7, 9}, []float64{nan}, []float64{0}},
		{[]float64{-1, 1, 1}, []float64{math.Copysign(0, -1), 0}, []float64{1, 1}},
	} {
		x, samples := rows.View{RowCount: len(c.values), ColumnCount: 1, Values: c.values, Stride: 1}, make([]core.Sample, len(c.values))
		for i := range samples {
			samples[i].Row = int32(i)
		}
		// The minimum and the maximum come from all rows, so the quantile sample may lack them.
		reader := columnReader{x: &x}
		b := reader.computeBins(reader.summarizeColumns(samples, nil), samples[1:len(samples)-1], nil)
		queries := rows.View{RowCount: len(c.queries), ColumnCount: 1, Values: c.queries, Stride: 1}
		binned := b.binAllRows(&queries, nil)
		for i, v := range c.queries {
			actual := binned[i*len(b.features)]
			if math.Abs(float64(actual)-maxBin*c.expected[i]) > 0.5 || actual != b.features[0].findBin(v) {
				t.Errorf("%v: %v has bin %d, and %d by findBin; expected %v", c.values, v, actual, b.features[0].findBin(v), maxBin*c.expected[i])
			}
		}
	}
}

func TestTreeLeafSizes(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 1))
	for name, fill := range map[string]func(i int, row []byte){
		"uniform":     func(_ int, row []byte) { row[0], row[1], row[2] = byte(r.Int()), byte(r.Int()), byte(r.Int()) },
		"three flags": func(_ int, row []byte) { row[r.IntN(64)], row[r.IntN(64)], row[r.IntN(64)] = 255, 255, 255 },
		"mostly equal": func(i int, row []byte) {
			if i%4 == 0 {
				row[0], row[1] = byte(i>>2), byte(i>>10)
			}
		},
	} {
		const rowCount, stride, maxLeafSize = 60_000, 64, 2000
		quantizedRows := make([]byte, rowCount*stride)
		for i := range rowCount {
			fill(i, quantizedRows[i*stride:][:stride])
		}
		points := newPointSet(quantizedRows, stride, nil)
		root, leaves := buildTree(points, r, nil)
		for _, leaf := range leaves {
			leaf.node.leaf = new(leafModel)
		}
		trainedCount := 0
		for _, leaf := range leaves {
			all := slices.Concat(leaf.leafPoints, leaf.halo)
			trainedCount += len(all)
			for i, p := range all {
				if isInside := root.findLeaf(points.quantizedRow(p.point)) == leaf.node.leaf; isInside != (i < len(leaf.leafPoints)) || len(all) > maxLeafSize {
					t.Fatalf("%s: a leaf of %d points has %+v, which is inside it: %v", name, len(all), p, isInside)
				}
			}
		}
		if trainedCount < points.count()*11/10 || trainedCount > points.count()*5/4 {
			t.Errorf("%s: %d points are trained %d times", name, points.count(), trainedCount)
		}
	}
}
