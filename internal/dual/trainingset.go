package dual

import (
	"math"
	"math/rand/v2"
	"slices"

	"perceptron/internal/asm"
	"perceptron/internal/core"
)

// A pointSample is a sample of a leaf.
type pointSample struct {
	point, class int32
	weight       float32
	index        int32 // in the dataset
	fold         int8
}

// A trainingSet is the training data of one leaf. Its point and class indices are local to the leaf.
type trainingSet struct {
	Settings
	rows          [][]byte          // by point: its quantized row
	quantizedRows asm.QuantizedRows // the same rows, in the layout for EvaluateKernel
	classes       []int32           // by local class: its index in the model
	classWeights  []float32         // by local class: the multiplier of θ and of the step
	samples       []pointSample
	data          *dataset
	innerCount    int32 // the points from this index on are the halo
	random        *rand.Rand
	epochFraction float64 // the progress of Fit that an epoch makes
	cache         *kernelCache
}

// newTrainingSet returns the training data of a leaf, for this worker.
func (r *trainingRun) newTrainingSet(worker, leaf int) *trainingSet {
	treePoints := slices.Concat(r.leaves[leaf].leafPoints, r.leaves[leaf].halo)
	points, cache := r.points, &r.caches[worker]
	set := &trainingSet{Settings: r.Settings, data: r.data, quantizedRows: asm.NewQuantizedRows(len(treePoints), points.stride), cache: cache}
	set.random = rand.New(rand.NewPCG(r.Seed, firstLeafStream+uint64(leaf)))
	set.innerCount = int32(len(r.leaves[leaf].leafPoints))
	set.epochFraction = kernelFraction / float64(len(r.leaves)*(minEpochs+validationEpochs*(r.data.foldCount-1)))
	set.rows = make([][]byte, len(treePoints))
	set.samples = make([]pointSample, 0, len(treePoints))
	localClasses := make([]int32, len(r.data.classSizes)) // by model class: 1 + its local index, or 0 if absent
	for point, p := range treePoints {
		points.prefetchRow(treePoints, point)
		set.rows[point] = points.quantizedRow(p.point)
		set.quantizedRows.Set(point, set.rows[point])
	}
	// Separate short loops let the cache misses of a large dataset overlap.
	for point, p := range treePoints {
		for _, i := range points.getMembers(p.point) {
			set.samples = append(set.samples, pointSample{point: int32(point), index: i})
		}
	}
	for i := range set.samples {
		s := &set.samples[i]
		source := r.data.samples[s.index]
		s.class, s.weight, s.fold = source.class, source.weight, source.fold
		localClasses[s.class] = 1
	}
	for class, isPresent := range localClasses {
		if isPresent > 0 {
			set.classes = append(set.classes, int32(class))
			localClasses[class] = int32(len(set.classes))
		}
	}
	for i := range set.samples {
		set.samples[i].class = localClasses[set.samples[i].class] - 1
	}
	set.computeClassWeights()
	cache.reset(set.quantizedRows.Len(), points.stride)
	return set
}

// computeClassWeights increases the margin threshold and the step size of rare classes. Otherwise
// the decision region of a rare class would barely extend beyond its own samples.
func (set *trainingSet) computeClassWeights() {
	const maxUnweightedRatio = 30 // up to this imbalance, weighting does not improve accuracy
	counts, weights := make([]float64, len(set.classes)), make([]float64, len(set.classes))
	for _, sample := range set.samples {
		counts[sample.class]++
		weights[sample.class] += float64(sample.weight)
	}
	maxCount, maxWeight := slices.Max(counts), slices.Max(weights)
	for class := range set.classes {
		imbalance := maxCount / counts[class]
		if weights[class]*imbalance > maxWeight { // the sample weights already offset part of the imbalance
			imbalance = maxWeight / weights[class]
		}
		set.classWeights = append(set.classWeights, float32(math.Sqrt(max(imbalance/maxUnweightedRatio, 1))))
	}
}

func (set *trainingSet) shuffle(samples []pointSample) []pointSample {
	for i := range samples {
		j := set.random.IntN(i + 1)
		samples[i], samples[j] = samples[j], samples[i]
	}
	return samples
}

// estimateDistances returns the mean L1 distance between points, and the mean distance from a point
// to its tenth nearest neighbor. maxProbes query points estimate both to within a few percent.
func (set *trainingSet) estimateDistances() (meanDistance, neighborDistance float64) {
	const maxProbes, neighborCount = 16, 10
	probeCount, pointCount := min(len(set.rows), maxProbes), len(set.rows)
	out := set.cache.scratchRow
	for _, probe := range drawPermutation(pointCount, set.random)[:probeCount] {
		var (
			sum     int64
			nearest = make([]int32, 0, neighborCount+2) // includes the probe itself
		)
		// With gamma = 1, the bits of a kernel value are those of 1.0 minus the distance.
		set.quantizedRows.EvaluateKernel(out, set.rows[probe], &asm.Kernel{Gamma: 1, Polynomial: asm.LinearPolynomial})
		for _, kernelValue := range out[:pointCount] {
			distance := int32(math.Float32bits(1) - math.Float32bits(kernelValue))
			sum += int64(distance)
			if len(nearest) <= neighborCount || distance < nearest[neighborCount] {
				index, _ := slices.BinarySearch(nearest, distance)
				nearest = slices.Insert(nearest[:min(len(nearest), neighborCount)], min(index, neighborCount), distance)
			}
		}
		meanDistance += float64(sum) / float64(max(pointCount-1, 1)*probeCount)
		neighborDistance += float64(nearest[len(nearest)-1]) / float64(probeCount)
	}
	return max(meanDistance, 1), max(neighborDistance, 1)
}

// hasNoTrainingError reports whether model classifies every sample correctly.
func (set *trainingSet) hasNoTrainingError(model *leafModel) bool {
	var buffer []float32
	scores := make([]float64, len(set.data.classSizes))
	predictions := make([]int32, len(set.rows))
	for point, quantizedRow := range set.rows {
		model.computeScores(scores, quantizedRow, set.Threshold, &buffer)
		predictions[point] = FindBestClass(scores)
	}
	return !slices.ContainsFunc(set.samples, func(sample pointSample) bool {
		return predictions[sample.point] != set.classes[sample.class]
	})
}

// minHighDimensionalStride is the quantized row length from which computing a kernel value costs
// far more than caching it.
const minHighDimensionalStride = 256

// A kernelCache stores kernel matrix rows for high-dimensional data. It keeps those of the first
// points that cause an update, because such points usually cause more. It is reused across leaves.
type kernelCache struct {
	scratchRow    []float32 // the output buffer for a point that is not cached
	rows          []cachedRow
	storage, free []float32
}

type cachedRow struct {
	kernelValues []float32
	gamma        int32
}

func (c *kernelCache) reset(pointCount, stride int) {
	const maxCachedValues = 1 << 24 // 64 MB per worker
	c.scratchRow = core.Resize(c.scratchRow, pointCount)
	c.rows, c.free = nil, nil
	if stride >= minHighDimensionalStride {
		c.storage = core.Resize(c.storage, min(pointCount, maxCachedValues/pointCount)*pointCount)
		c.rows, c.free = make([]cachedRow, pointCount), c.storage
	}
}

// lookUpRow returns the buffer for the kernel values of point, and whether it already holds them
// for gamma. If it does not, the caller must fill it.
func (c *kernelCache) lookUpRow(point, gamma int32) (_ []float32, isCached bool) {
	if c.rows == nil || c.rows[point].kernelValues == nil && len(c.free) == 0 {
		return c.scratchRow, false
	}
	r := &c.rows[point]
	if r.kernelValues == nil {
		r.kernelValues, c.free = c.free[:len(c.scratchRow)], c.free[len(c.scratchRow):]
	}
	isCached, r.gamma = r.gamma == gamma, gamma
	return r.kernelValues, isCached
}
