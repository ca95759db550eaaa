package scale

import (
	"math"
	"slices"

	"perceptron/internal/core"
	"perceptron/internal/rows"
)

// A column's robust scale is the 0.8 quantile of its non-zero absolute deviations from the median,
// which is 1.28σ for normal values. The median of an uncentered column is taken as 0.

const (
	// A column has outliers if StdDev > maxStdDevRatio·robustScale, four times the normal ratio.
	maxStdDevRatio = 3
	// Outlier limits, in robust scales from the median. Values beyond outerLimit are gross errors
	// or sentinels, since even log-normal data seldom reaches it. Values beyond innerLimit, which
	// is 8σ for normal data, are a heavy tail.
	outerLimit, innerLimit = 400, 6
	// One value with this fraction of the variance triples the standard deviation.
	dominantVarianceFraction = 0.9
	// Geary's ratio is 0.8 for normal values, 0.74 for exponential ones, and 0.6 if one value
	// in ten is an outlier. A column at or above minGearyRatio is taken to have no outliers.
	minGearyRatio = 0.65
	// subsampleSize values estimate a robust scale to within about 10%.
	subsampleSize = 128
	// Rows with weight < minRelativeWeight·(mean weight) are excluded from the robust statistics.
	minRelativeWeight = 1e-6
)

// An outlierCandidate is a column that may have outliers.
type outlierCandidate struct {
	col                 uint32
	isCentered          bool
	median, robustScale float64
	outer, inner        moments // of the values within outerLimit and innerLimit
}

// moments accumulates (value - median)/robustScale. extreme is the term of largest magnitude.
type moments struct{ count, sum, sumSquares, extreme float64 }

// trimDominantOutlier removes extreme if it is beyond innerLimit and has most of the variance.
// It is a gross error too, although a large robust scale may put it within outerLimit.
func (m moments) trimDominantOutlier() moments {
	if math.Abs(m.extreme) <= innerLimit || core.Square(m.extreme) < dominantVarianceFraction*m.sumSquares {
		return m
	}
	return moments{count: m.count - 1, sum: m.sum - m.extreme, sumSquares: m.sumSquares - core.Square(m.extreme)}
}

func (m *moments) add(distance float64) {
	if math.Abs(distance) > math.Abs(m.extreme) {
		m.extreme = distance
	}
	m.count++
	m.sum += distance
	m.sumSquares += core.Square(distance)
}

func (oc *outlierCandidate) toColumn(m moments) Column {
	mean := 0.0
	if oc.isCentered {
		mean = m.sum / m.count
	}
	variance := max(m.sumSquares/m.count-core.Square(mean), 0)
	return Column{oc.median + float64(mean*oc.robustScale), math.Sqrt(variance) * oc.robustScale}
}

// listTrimmedCandidates returns the untrimmed scaling, and one trimmed at each outlier limit that
// makes a difference. Only training can show whether a tail is noise or predicts the class.
func (c *ColumnCounts) listTrimmedCandidates(stats *columnStats, sampleWeights []float64) []Candidate {
	samples := dropNegligibleSamples(c.samples, sampleWeights)
	var cols []uint32
	for j, column := range stats.columns {
		if column.StdDev > 0 && (stats.gearyRatios[j] < minGearyRatio || len(samples) < len(c.samples)) {
			cols = append(cols, uint32(j))
		}
	}
	outlierCandidates := slices.DeleteFunc(c.estimateRobustScales(stats, samples, cols), func(oc outlierCandidate) bool {
		return oc.robustScale == 0 || stats.columns[oc.col].StdDev <= maxStdDevRatio*oc.robustScale
	})
	candidates := []Candidate{{Columns: stats.columns}}
	if len(outlierCandidates) == 0 {
		return candidates
	}
	c.computeTrimmedMoments(stats, samples, outlierCandidates)

	outer, inner := slices.Clone(stats.columns), slices.Clone(stats.columns)
	var hasGrossErrors, hasHeavyTails bool
	for _, oc := range outlierCandidates {
		outer[oc.col] = oc.toColumn(oc.outer.trimDominantOutlier())
		inner[oc.col] = outer[oc.col]
		hasGrossErrors = hasGrossErrors || stats.columns[oc.col].StdDev > 2*outer[oc.col].StdDev
		if outer[oc.col].StdDev > maxStdDevRatio*oc.robustScale {
			inner[oc.col] = oc.toColumn(oc.inner)
			hasHeavyTails = true
		}
	}
	if hasGrossErrors {
		candidates = slices.Insert(candidates, 0, Candidate{outer, true})
	}
	if hasHeavyTails || !hasGrossErrors {
		candidates = append(candidates, Candidate{inner, true})
	}
	return candidates
}

// dropNegligibleSamples returns the samples with weight >= minRelativeWeight·(mean weight).
func dropNegligibleSamples(samples []core.Sample, sampleWeights []float64) []core.Sample {
	if sampleWeights == nil {
		return samples
	}
	var mean float64
	for _, v := range samples {
		mean += sampleWeights[v.Row] / float64(len(samples))
	}
	isNegligible := func(v core.Sample) bool { return sampleWeights[v.Row] < minRelativeWeight*mean }
	if !slices.ContainsFunc(samples, isNegligible) {
		return samples
	}
	return slices.DeleteFunc(slices.Clone(samples), isNegligible)
}

// estimateRobustScales estimates the median and robust scale of each of cols from an evenly spaced subsample.
func (c *ColumnCounts) estimateRobustScales(stats *columnStats, samples []core.Sample, cols []uint32) []outlierCandidate {
	if len(cols) == 0 {
		return nil
	}
	subsamples, countdowns := make([][]float64, len(cols)), make([]float64, len(cols))
	c.forEachValue(samples, cols, stats.centered, func(k int, _ core.Sample, value float64) {
		if j := cols[k]; value != 0 || stats.isCentered[j] {
			countdowns[k] -= subsampleSize
			if countdowns[k] < 0 {
				countdowns[k] += c.counts[j]
				subsamples[k] = append(subsamples[k], value)
			}
		}
	})
	outlierCandidates := make([]outlierCandidate, len(cols))
	for k, subsample := range subsamples {
		c.x.Monitor.Poll()
		oc := &outlierCandidates[k]
		oc.col, oc.isCentered = cols[k], stats.isCentered[cols[k]]
		if oc.isCentered && len(subsample) > 0 {
			slices.Sort(subsample)
			oc.median = subsample[(len(subsample)-1)/2]
		}
		for i, value := range subsample {
			subsample[i] = math.Abs(value - oc.median)
		}
		// Zero deviations are excluded, so a binary column that is nearly always 1 has a robust scale of 1.
		distances := slices.DeleteFunc(subsample, func(distance float64) bool { return distance == 0 })
		if len(distances) > 0 {
			slices.Sort(distances)
			oc.robustScale = distances[(len(distances)-1)*4/5]
		}
	}
	return outlierCandidates
}

func (c *ColumnCounts) computeTrimmedMoments(stats *columnStats, samples []core.Sample, outlierCandidates []outlierCandidate) {
	cols := make([]uint32, len(outlierCandidates))
	for k, oc := range outlierCandidates {
		cols[k] = oc.col
	}
	c.forEachValue(samples, cols, stats.centered, func(k int, _ core.Sample, value float64) {
		oc := &outlierCandidates[k]
		if value == 0 && !oc.isCentered {
			return
		}
		distance := (value - oc.median) / oc.robustScale
		if math.Abs(distance) <= outerLimit {
			oc.outer.add(distance)
		}
		if math.Abs(distance) <= innerLimit {
			oc.inner.add(distance)
		}
	})
}

// DownweightOutliers returns sample weights in which a row with ‖z‖² > limit is multiplied by
// limit/‖z‖². That bounds an outlier's effect on θ and on its own update: the larger its norm,
// the less it changes the other rows' scores.
func DownweightOutliers(x *rows.View, samples []core.Sample, columns []Column, sampleWeights []float64) []float64 {
	squaredNorms := make([]float64, 0, len(samples))
	var scaler *Scaler
	if columns != nil {
		scaler, _ = NewScaler(columns, x) // computed columns are always valid
		defer scaler.Release()
	}
	scaler.ForEachSquaredNorm(x, samples, func(_ []core.Sample, batch []float64) { squaredNorms = append(squaredNorms, batch...) })

	var subsample []float64
	for i := 0; i < len(squaredNorms); i += 1 + len(squaredNorms)/subsampleSize {
		subsample = append(subsample, squaredNorms[i])
	}
	slices.Sort(subsample)
	// The limit allows twice the median norm, plus one value at innerLimit (8σ).
	limit := float64(4*subsample[(len(subsample)-1)/2]) + 64

	weights := make([]float64, x.RowCount)
	for i, v := range samples {
		weights[v.Row] = rows.ValueOrOne(sampleWeights, int(v.Row))
		if squaredNorms[i] > limit {
			weights[v.Row] *= limit / squaredNorms[i]
		}
	}
	return weights
}
