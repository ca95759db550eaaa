package online

import (
	"math"

	"perceptron/internal/core"
	"perceptron/internal/scale"
)

// runningStats holds the running statistics of one column, over the rows that caused updates.
type runningStats struct {
	// mean and stdDev cover only values that differ from the preceding one, lastValue, so that a
	// column that rarely changes keeps the scale of its changes.
	mean, stdDev, lastValue float64
	count                   uint16 // the effective number of values in mean and stdDev
	// weightExponent is the biased binary exponent of the scale at which the weights were trained.
	weightExponent int16
	// consecutiveCount counts consecutive clipped values or, if negative, changes below minRelativeChange.
	consecutiveCount int8
	// nonZeroBalance is the number of non-zeros minus the number of zeros in dense rows.
	nonZeroBalance int8
	isDense        bool // the column has occurred in a dense row
}

const (
	// Values are clipped to maxZScore scales from the center.
	maxZScore = 4
	// A change below minRelativeChange times the scale suggests that an outlier inflated the scale.
	minRelativeChange = 0.01
	// After restartCount consecutive values that do not match the scale, the statistics restart.
	restartCount = 10
	// Small changes count only during the first warmupCount values. Only the first values are
	// unclipped, so only they can inflate the scale; later small changes indicate a monotonic column.
	warmupCount = 100
	// A scale is usable after minUsableCount values, and stable after minStableCount.
	minUsableCount, minStableCount = 5, 20
	// Each value has a weight of at least 1/statsWindow.
	statsWindow = 1000
	// nonZeroBalance saturates at ±maxNonZeroBalance. The range is large enough that a column with
	// about 50% zeros rarely switches between centered and uncentered.
	maxNonZeroBalance = 100

	// A scale below minRelativeScale times the mean would be lost to rounding.
	minRelativeScale = 0x1p-40
	// A scale below minScale could make the column's weights overflow.
	minScale = 0x1p-800
	// unknownExponent is the weightExponent of weights that were trained at an unknown scale.
	unknownExponent = math.MaxInt16
)

// sharedStats has the statistics of most text columns: every value was 1, or none was observed.
var sharedStats = [...]runningStats{
	onesStats:         {mean: 1, lastValue: 1, count: 1, weightExponent: biasedExponent(1)},
	importedOnesStats: {mean: 1, lastValue: 1, count: 1, weightExponent: unknownExponent},
	unobservedStats:   {weightExponent: unknownExponent},
}

const (
	onesStats = iota
	importedOnesStats
	unobservedStats
)

// importStats returns the statistics of a column that batch training scaled by c.
func importStats(c scale.Column) runningStats {
	rs := sharedStats[unobservedStats]
	switch {
	case c == scale.Unscaled || c == scale.Column{}:
		return rs
	case c.Mean == 0:
		rs.mean, rs.nonZeroBalance = c.StdDev, -restartCount
	default:
		rs.mean, rs.stdDev, rs.nonZeroBalance = c.Mean, c.StdDev, restartCount
	}
	rs.count, rs.lastValue = warmupCount, rs.mean
	if _, sigma := rs.centerAndScale(rs.nonZeroBalance > 0); c.StdDev > 0 {
		rs.weightExponent = biasedExponent(sigma)
	}
	return rs
}

// exportScaling is the inverse of importStats.
func (rs *runningStats) exportScaling() scale.Column {
	center, sigma := rs.centerAndScale(rs.nonZeroBalance > 0)
	if center == 0 && sigma == 0 {
		return scale.Unscaled
	}
	return scale.Column{Mean: center, StdDev: sigma}
}

// centerAndScale returns μ and σ for z = (x - μ)/σ. If not isCentered, σ is the root mean square.
func (rs *runningStats) centerAndScale(isCentered bool) (center, sigma float64) {
	switch {
	case isCentered:
		return rs.mean, rs.stdDev
	case rs.stdDev == 0:
		return 0, math.Abs(rs.mean)
	}
	return 0, rootMeanSquare(rs.mean, 1, rs.stdDev, 1)
}

// An observation is a standardized value, with the weight correction that the new statistics require.
type observation struct {
	z, center    float64
	multiplicity float64 // of the value in the AdaGrad accumulator
	// divisor is the scale or, for a clipped value, |x - center|/maxZScore.
	divisor float64
	// For each weight w of the column, the caller must add biasShift·w to the class's bias, and then
	// multiply w by weightFactor.
	weightFactor, biasShift float64
}

// needsEveryValue reports whether the scale is still too uncertain to be estimated from a subsample.
func (rs *runningStats) needsEveryValue() bool {
	if rs.stdDev == 0 {
		return rs.nonZeroBalance > 0 || rs.mean == 0
	}
	return rs.count < minStableCount
}

// observe standardizes x into the zeroed obs, and adds it to the statistics if it represents any updates. Otherwise
// it only follows runs of values that do not match the scale. observe may also modify acc.
func (rs *runningStats) observe(obs *observation, x float64, isDense, mayBeSentinel bool, multiplicity int, acc *accumulators) {
	obs.weightFactor, obs.divisor, obs.multiplicity = 1, 1, float64(multiplicity)
	// A column is centered only in dense rows, and only if most of its values are non-zero.
	isCentered := isDense && rs.nonZeroBalance > 0
	if !isCentered && x == 0 {
		return
	}
	center, sigma := rs.centerAndScale(isCentered)
	// A repeated outlier may be a sentinel, so it does not update the mean or the scale.
	isRepeatedOutlier := mayBeSentinel && x == rs.lastValue && sigma > 0 && math.Abs(x-center) > maxZScore*sigma
	if !isRepeatedOutlier && rs.addValue(x, center, sigma, multiplicity) {
		oldCenter := center
		isMeanShift := rs.consecutiveCount == restartCount
		if isMeanShift || rs.consecutiveCount == -restartCount {
			rs.restart(x, isCentered)
		}
		rs.lastValue = x
		center, sigma = rs.centerAndScale(isCentered)
		obs.weightFactor = rs.adaptToScale(sigma, acc.sumSquaredGrad > 0)
		// Preserve the score at the center. After a mean shift, the new center gets the old center's score.
		if !isMeanShift {
			oldCenter = center
		}
		obs.biasShift = oldCenter - float64(obs.weightFactor*center)
	}
	if isCentered && rs.weightExponent == unknownExponent {
		// Batch training updated this column on every row, and a large step at an inaccurate scale
		// could undo that.
		acc.sumSquaredGrad = maxSumSquaredGrad
		if rs.count < minUsableCount {
			return
		}
	}
	distance := x - center
	sigma = max(sigma, minRelativeScale*math.Abs(center), math.Abs(distance)/maxZScore)
	if sigma >= minScale {
		obs.z, obs.center, obs.divisor = distance/sigma, center, sigma
	}
}

func (rs *runningStats) updateNonZeroBalance(isNonZero bool) {
	if isNonZero {
		rs.nonZeroBalance = min(rs.nonZeroBalance+1, maxNonZeroBalance)
	} else {
		rs.nonZeroBalance = max(rs.nonZeroBalance-1, -maxNonZeroBalance)
	}
}

// addValue adds x to consecutiveCount and, if multiplicity > 0 and x differs from lastValue, to mean and stdDev. It
// returns false if the caller has nothing to adjust.
func (rs *runningStats) addValue(x, center, sigma float64, multiplicity int) bool {
	distance, change := x-center, math.Abs(x-rs.lastValue)
	isRepeat := change == 0 && rs.count > 0
	if isRepeat {
		change = math.Abs(x)
	}
	switch {
	case sigma > 0 && math.Abs(distance) > maxZScore*sigma:
		rs.consecutiveCount = max(rs.consecutiveCount, 0) + 1
		x = center + math.Copysign(maxZScore*sigma, distance)
	case rs.count < warmupCount && change > 0 && change < minRelativeChange*sigma:
		rs.consecutiveCount = min(rs.consecutiveCount, 0) - 1
	default:
		rs.consecutiveCount = 0
	}
	if isRepeat || multiplicity == 0 {
		return rs.consecutiveCount != 0
	}
	if sigma == 0 { // the column has been constant, so its earlier values count as one
		rs.count = min(rs.count, 1)
	}
	window := uint16(max(statsWindow/multiplicity, warmupCount))
	rs.count = min(rs.count, window-1) + 1
	// Welford's update.
	fraction, delta := 1/float64(rs.count), x-rs.mean
	rs.mean += float64(fraction * delta)
	rs.stdDev = rootMeanSquare(rs.stdDev, 1-fraction, delta, fraction*(1-fraction))
	return true
}

// restart reinitializes the statistics from x and lastValue. If only the mean has shifted, stdDev is kept.
func (rs *runningStats) restart(x float64, isCentered bool) {
	wasClipped := rs.consecutiveCount > 0
	halfChange := float64((x - rs.lastValue) / 2)
	rs.mean, rs.count, rs.consecutiveCount = rs.lastValue+halfChange, 2, 0
	if wasClipped && math.Abs(halfChange) <= maxZScore*rs.stdDev {
		rs.count = warmupCount
		return
	}
	rs.stdDev = math.Abs(halfChange)
	if _, sigma := rs.centerAndScale(isCentered); !wasClipped && rs.weightExponent != unknownExponent {
		rs.weightExponent = biasedExponent(sigma)
	}
}

// adaptToScale updates weightExponent and returns the factor, at most 1, by which to multiply the
// weights. Weights trained on small initial values would otherwise dominate the score on large ones.
func (rs *runningStats) adaptToScale(sigma float64, hasWeights bool) (factor float64) {
	currentExponent := biasedExponent(sigma)
	switch {
	case !hasWeights, rs.weightExponent == unknownExponent && rs.count >= minStableCount:
		rs.weightExponent = currentExponent
	case rs.weightExponent != unknownExponent && currentExponent > rs.weightExponent+1:
		factor = math.Ldexp(1, int(rs.weightExponent-currentExponent))
		rs.weightExponent = currentExponent
		return factor
	}
	return 1
}

func biasedExponent(v float64) int16 { return int16(math.Float64bits(v) >> 52) }

// rootMeanSquare returns √(p·a² + q·b²) without intermediate overflow or underflow.
func rootMeanSquare(a, p, b, q float64) float64 {
	maxAbs := max(math.Abs(a), math.Abs(b))
	if maxAbs == 0 {
		return 0
	}
	return maxAbs * math.Sqrt(float64(p*core.Square(a/maxAbs))+float64(q*core.Square(b/maxAbs)))
}
