package dual

import (
	"math"

	"perceptron/internal/core"
)

// A shapeFunction is one feature's term in one output of the additive model. Its prior is a linear
// function of the bin with a Gaussian slope, plus a Gaussian random walk over the bins. The slope
// generalizes from few rows, and the walk fits any curve once there are enough. Both variances are
// estimated from the data (automatic relevance determination), so an irrelevant feature shrinks to 0.
type shapeFunction struct {
	values []float64 // by occupied cell
	variances
}

type variances struct {
	slope float64
	walk  float64 // over the whole range of bins
}

// getPriorVariances returns the variances that a shape function starts with and is shrunk toward. With
// ten features, a typical one changes the logit by 1 for each standard deviation, and deviates from a
// line by as much over its range. More features tend to have less effect each, but not in proportion.
func getPriorVariances(featureCount int, isBinary bool) variances {
	variance := math.Sqrt(10 / float64(featureCount))
	if isBinary {
		return variances{slope: 1.5 * variance}
	}
	return variances{slope: variance, walk: variance}
}

// priorDegreesOfFreedom is the weight of the prior variances, as a number of observations.
const priorDegreesOfFreedom = 2

// A message is the information that some cells give about one cell's value, in a Kalman smoother. The
// smoother runs on two inputs at once: the Newton targets, and the positions. Both are stored times
// the precision.
type message struct{ precision, target, position float64 }

func (m message) add(other message) message {
	return message{m.precision + other.precision, m.target + other.target, m.position + other.position}
}

// propagate returns the message after a step of the random walk with this variance.
func (m message) propagate(variance float64) message {
	factor := 1 / (1 + float64(m.precision*variance))
	return message{float64(m.precision * factor), float64(m.target * factor), float64(m.position * factor)}
}

// A cellTotals is the sums of the Hessians and of the negative gradients of a cell's samples.
type cellTotals struct{ hessian, gradient float64 }

// A smoother holds the buffers for updating a shape function, by occupied cell.
type smoother struct {
	totals  [binCount]cellTotals // the input
	changes [binCount]float64    // the output

	observations, forward, smoothed [binCount]message
}

// update takes a Newton step on f's penalized log loss, given s.totals, and sets s.changes to the change
// in each cell's value. It then updates f's variances by MacKay's rule. It takes time linear in the cells.
func (s *smoother) update(f *shapeFunction, x *cellIndex) {
	const minPrecision = 1e-9 // keeps the system regular if no sample has weight
	var m message
	for c, value := range f.values {
		precision := s.totals[c].hessian + minPrecision
		s.observations[c] = message{precision, s.totals[c].gradient + float64(precision*value), float64(precision * x.positions[c])}
		m = m.propagate(f.walk * x.gaps[c]).add(s.observations[c])
		s.forward[c] = m
	}

	// The slope is fitted to the part of the targets and of the positions that the walk does not explain.
	var covariance, information, walkDegrees float64
	m = message{}
	for c := len(f.values) - 1; c >= 0; c-- {
		observed, total := s.observations[c], s.forward[c].add(m)
		inverse := 1 / total.precision
		smoothed := message{target: float64(total.target * inverse), position: float64(total.position * inverse)}
		s.smoothed[c] = smoothed
		covariance += float64(x.positions[c] * (observed.target - float64(observed.precision*smoothed.target)))
		information += float64(x.positions[c] * (observed.position - float64(observed.precision*smoothed.position)))
		walkDegrees += float64(observed.precision * inverse) // the trace of the smoother
		m = m.add(observed).propagate(f.walk * x.gaps[c])
	}
	information = max(information, 0)
	slopePrecision := information + 1/f.slope
	slope := covariance / slopePrecision

	var previous, walkSquares float64
	for c, position := range x.positions {
		walk := s.smoothed[c].target - float64(slope*s.smoothed[c].position)
		if c > 0 {
			walkSquares += core.Square(walk-previous) / x.gaps[c]
		}
		previous = walk
		value := walk + float64(slope*position)
		s.changes[c] = value - f.values[c]
		f.values[c] = value
	}
	f.slope = updateVariance(x.prior.slope, core.Square(slope), information/slopePrecision)
	if x.prior.walk > 0 {
		f.walk = updateVariance(x.prior.walk, walkSquares, max(walkDegrees-1, 0)) // the level takes 1
	}
}

func updateVariance(prior, sumOfSquares, degreesOfFreedom float64) float64 {
	return (sumOfSquares + float64(priorDegreesOfFreedom*prior)) / (degreesOfFreedom + priorDegreesOfFreedom)
}
