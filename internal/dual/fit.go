package dual

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"

	"perceptron/internal/core"
	"perceptron/internal/parallel"
	"perceptron/internal/progress"
	"perceptron/internal/rows"
	"perceptron/internal/scale"
)

// Settings configures Fit. A zero or nil field selects the default.
type Settings struct {
	MaxEpochs     int
	Threshold     float64
	Seed          uint64
	SampleWeights []float64
}

// A Result has the maximum Epochs and the total Updates of the leaves, and whether all converged.
type Result struct {
	Epochs, Updates int
	Converged       bool
}

// defaultThreshold is the amount by which a step of 1 increases the margin of its own sample.
const defaultThreshold = 2

// Each use of the seed has a separate PCG stream. Leaf i uses firstLeafStream + i.
const sampleStream, treeStream, firstLeafStream = 1, 2, 3

// These are the typical fractions of the time that the stages of Fit take.
const (
	binningFraction  = 0.1
	groupingFraction = 0.05 // for each of two calls
	treeFraction     = 0.15
	additiveFraction = 0.15
	kernelFraction   = 0.5
)

// Fit trains a model on samples, whose weights must be above 0. x must be row-major.
func Fit(x *rows.View, samples []core.Sample, classCount int, s Settings, tracker *progress.Tracker) (*Model, Result, error) {
	s.Threshold = cmp.Or(s.Threshold, defaultThreshold)
	random := rand.New(rand.NewPCG(s.Seed, sampleStream))
	binner, err := fitBinner(x, samples, classCount, random, tracker)
	if err != nil {
		return nil, Result{}, err
	}
	d := &dataset{features: binner.features, binned: binner.binAllRows(x, tracker), classSizes: make([]int, classCount), tracker: tracker}
	d.setSamples(samples, s.SampleWeights)
	order := drawPermutation(len(d.samples), random)
	d.assignFolds(order)

	m := &Model{ColumnCount: x.ColumnCount, IsCalibrated: true, classCount: classCount, binner: binner, threshold: s.Threshold}
	r := &trainingRun{Settings: s, data: d, model: m}
	r.runTasks(1, func(int) { r.prepareAdditiveModel(order) }, 1, func(_, _ int) { r.prepareKernel(order) })
	if r.needsExactFit() {
		var result Result
		m.root.leaf, result = r.newTrainingSet(0, 0).fitExactly()
		m.kernelWeight = computeScoreUnit(s.Threshold)
		return m, result, nil
	}
	return m, r.train(), nil
}

func fitBinner(x *rows.View, samples []core.Sample, classCount int, random *rand.Rand, tracker *progress.Tracker) (binner, error) {
	err := x.ForEachChunk(1, func(_, first, end int) error {
		tracker.Advance(0)
		_, err := checkValues(x, first, end, true)
		return err
	})
	if err != nil {
		return binner{}, err
	}
	reader := columnReader{x: x}
	if x.IsSparse() || x.ColumnCount > MaxColumns {
		reader.cols = listActiveColumns(x, samples)
	}
	if len(reader.cols) > MaxColumns {
		return binner{}, fmt.Errorf("perceptron: x has %d active columns, which exceeds Kernel's limit of %d; "+
			"Multiclass is the model for text and other high-dimensional data", len(reader.cols), MaxColumns)
	}
	// A quarter of the quantile sample is divided equally among the classes, so that the bins also resolve
	// the boundary of an infrequent class.
	const quantileSamples = 1024
	getClass := func(s core.Sample) int32 { return s.Class }
	order := drawPermutation(len(samples), random)
	tracker.Advance(0)
	subset := selectStratifiedSubset(samples, order, getClass, classCount, max(quantileSamples/4/classCount, 2), quantileSamples)
	return reader.computeBins(reader.summarizeColumns(samples, tracker), subset[:min(len(subset), quantileSamples)], tracker), nil
}

// listActiveColumns returns the columns with a non-zero in samples, in ascending order.
func listActiveColumns(x *rows.View, samples []core.Sample) []uint32 {
	const maxColumnsPerEntry = 16 // above this, sorting the entries is faster than counting every column
	if !x.IsSparse() || x.ColumnCount/maxColumnsPerEntry <= len(x.Cols) {
		return scale.CountColumns(x, samples).ActiveColumns()
	}
	cols := []uint32{}
	for _, sample := range samples {
		rowCols, _ := x.Sparse(int(sample.Row))
		cols = append(cols, rowCols...)
	}
	slices.Sort(cols)
	return slices.Clone(slices.Compact(cols))
}

// A trainingRun trains both parts of a model.
type trainingRun struct {
	Settings
	data  *dataset
	model *Model

	additiveData *dataset
	indexes      []cellIndex

	points *pointSet
	leaves []pendingLeaf
	caches [parallel.MaxWorkers]kernelCache
}

// needsExactFit reports whether the kernel alone is to fit every sample. A few points are too few to
// validate on, and a complete truth table has no unseen row to generalize to.
func (r *trainingRun) needsExactFit() bool {
	d, pointCount := r.data, r.points.count()
	isTruthTable := len(r.leaves) == 1 && pointCount>>len(d.features) == 1 && len(d.features) == len(r.model.binner.flags)
	if r.MaxEpochs > 0 || pointCount > maxExactFitRows && !isTruthTable {
		return false
	}
	for point := range int32(pointCount) {
		members := r.points.getMembers(point)
		if slices.ContainsFunc(members, func(i int32) bool { return d.samples[i].class != d.samples[members[0]].class }) {
			return false
		}
	}
	return true
}

func (r *trainingRun) prepareAdditiveModel(order []int32) {
	r.additiveData = r.data.subsample(order)
	r.indexes = newCellIndexes(r.additiveData)
}

func (r *trainingRun) prepareKernel(order []int32) {
	d, m := r.data, r.model
	m.metric = fitMetric(d, order)
	r.points = newPointSet(m.metric.quantizeSamples(d), m.metric.stride(), d.tracker)
	m.root, r.leaves = buildTree(r.points, rand.New(rand.NewPCG(r.Seed, treeStream)), d.tracker)
	m.rareClasses = d.findRareClasses()
	addRarePoints(r.leaves, r.points, d, m.rareClasses)
}

// runTasks runs tasks of the additive model and of the kernel, all in parallel.
func (r *trainingRun) runTasks(additiveCount int, runAdditive func(task int), kernelCount int, runKernel func(worker, task int)) {
	const valueWork = 256 // per class, in multiplications
	d := r.data
	work := int64(len(d.samples)) * int64(len(d.features)+1) * int64(valueWork*additiveCount*len(d.classSizes))
	parallel.ForEachTask(additiveCount+kernelCount, work, func(worker, task int) {
		if task < additiveCount {
			runAdditive(task)
		} else {
			runKernel(worker, task-additiveCount)
		}
	})
	d.tracker.Advance(0)
}

// More sweeps of the additive model do not lower its held-out log loss.
const validationSweeps, finalSweeps = 4, 2

// train validates both parts on the folds, fits the blend, and then continues on all samples.
func (r *trainingRun) train() Result {
	d, m := r.data, r.model
	validation := newValidationSet(d)
	backfitters, trainers := make([]*backfitter, d.foldCount), make([]*trainer, len(r.leaves))
	r.runTasks(d.foldCount, func(fold int) {
		backfitters[fold] = newBackfitter(r.additiveData, r.indexes, int8(fold))
		backfitters[fold].runSweeps(validationSweeps, additiveFraction*2/3/float64(d.foldCount))
		backfitters[fold].scoreFold(validation)
	}, len(r.leaves), func(worker, leaf int) {
		trainers[leaf] = r.newTrainingSet(worker, leaf).validate(validation)
	})

	scaleScores(validation.kernel, computeScoreUnit(r.Threshold))
	weights := selectBlend(validation)
	m.kernelWeight = weights[kernelPart] * computeScoreUnit(r.Threshold)
	hasKernel := m.kernelWeight > 0 || len(m.rareClasses) > 0

	r.runTasks(1, func(int) {
		additive := backfitters[0]
		additive.heldOut = foldPeriod
		additive.runSweeps(finalSweeps, additiveFraction/3)
		m.additive = additive.buildModel(weights, validation.intercepts)
	}, len(r.leaves)*core.BoolToInt(hasKernel), func(worker, leaf int) {
		r.leaves[leaf].node.leaf = trainers[leaf].finish(&r.caches[worker])
	})
	if !hasKernel {
		m.root, m.metric = nil, metric{}
	}
	total := Result{Converged: hasKernel}
	for _, t := range trainers {
		total = Result{max(total.Epochs, t.Epochs), total.Updates + t.Updates, total.Converged && t.Converged}
	}
	return total
}

// selectBlend fits the blend. It drops the kernel, which takes most of the time, if the additive model
// alone has at most maxLossRatio times the log loss. That test needs minClassSize samples of every class.
func selectBlend(validation *validationSet) blend {
	const maxLossRatio, minClassSize = 1.01, 200
	// The prior is typical of the weights on public datasets. It decides where the validation samples are few.
	weights, loss := validation.fitBlend(blend{kernelPart: 0.8, additivePart: 0.3})
	if slices.Min(validation.data.classSizes) < minClassSize {
		return weights
	}
	additiveWeights, additiveLoss := validation.fitBlend(blend{additivePart: 1})
	if additiveLoss < maxLossRatio*loss {
		return additiveWeights
	}
	return weights
}
