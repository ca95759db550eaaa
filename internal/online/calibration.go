package online

import (
	"math"

	"perceptron/internal/core"
)

// A calibration is temperature scaling: a logit is a score times inverseTemperature/θ. It learns by
// stochastic gradient descent on the log loss of rows that the model has not yet trained on.
type calibration struct {
	inverseTemperature float64
	// scoredRowCount counts up to warmupRows, and then cycles through calibrationPeriod more values.
	scoredRowCount int
}

const (
	priorInverseTemperature = 4.5
	// The step for row n is 1/(n + calibrationOffset), and at least minCalibrationStep. A larger minimum
	// would be noisy, and would make the model overconfident on a second pass over the same rows.
	calibrationOffset, minCalibrationStep = 10, 0.002
	// A model memorizes sparse rows, so repeated ones make it overconfident. A penalty on an inverse
	// temperature above the prior counters that.
	sparsePenalty = 0.35
	// A softmax of every row would double the time of Learn on text. The period is a prime, so that it
	// does not align with classes that alternate.
	warmupRows, calibrationPeriod = 1000, 13
	// The gradient with respect to log(inverseTemperature) is clipped, since an outlier's is unbounded.
	maxCalibrationGradient = 10
	// Without bounds, a stream with no errors, or with no signal, would leave a factor that is slow to recover.
	minInverseTemperature, maxInverseTemperature = 0.1, 100
)

func newCalibration() calibration { return calibration{inverseTemperature: priorInverseTemperature} }

// computeLogitFactor returns the factor from scores to logits.
func (o *optimizerState) computeLogitFactor() float64 {
	threshold := o.threshold()
	if threshold == 0 {
		return 1
	}
	return min(max(o.inverseTemperature/threshold, math.SmallestNonzeroFloat64), math.MaxFloat64)
}

// calibrate counts a row with these scores and this class, and takes a step if the row is selected.
func (p *pendingUpdate) calibrate(scores []float64, class int) {
	p.scoredRowCount++
	if p.scoredRowCount == warmupRows+calibrationPeriod {
		p.scoredRowCount = warmupRows
	}
	if p.scoredRowCount > warmupRows {
		return
	}
	factor := p.computeLogitFactor()
	p.probabilities = append(p.probabilities[:0], scores...)
	core.Softmax(p.probabilities, factor)
	var gradient float64
	for k, probability := range p.probabilities {
		gradient += float64(probability * (scores[k] - scores[class]))
	}
	if !math.IsNaN(gradient) { // the differences may overflow
		gradient = max(-maxCalibrationGradient, min(factor*gradient, maxCalibrationGradient))
		if p.denseRow == nil && p.inverseTemperature > priorInverseTemperature {
			gradient += float64(sparsePenalty * (p.inverseTemperature/priorInverseTemperature - 1))
		}
		step := max(1/float64(p.scoredRowCount+calibrationOffset), minCalibrationStep)
		p.inverseTemperature = max(minInverseTemperature, min(p.inverseTemperature*core.Exp(-step*gradient), maxInverseTemperature))
	}
}

// publishLogitFactor is atomic, because θ and the calibration also change without the lock.
func (m *Model) publishLogitFactor() {
	if bits := math.Float64bits(m.computeLogitFactor()); bits != m.logitFactor.Load() {
		m.logitFactor.Store(bits)
	}
}

// Softmax replaces scores by probabilities.
func (m *Model) Softmax(scores []float64) {
	core.Softmax(scores, math.Float64frombits(m.logitFactor.Load()))
}
