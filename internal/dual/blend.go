package dual

import (
	"math"

	"perceptron/internal/core"
)

// A logit is a weighted sum of these parts.
const (
	kernelPart = iota
	additivePart
	// The kernel has no intercept, and the additive model's is scaled by its weight. This part corrects for
	// both. With two classes it is a constant, and with more it is each class's log prior.
	interceptPart
	partCount
)

// A blend is the weight of each part.
type blend [partCount]float64

// A validationSet holds each part's scores for the samples that it was not trained on.
type validationSet struct {
	data    *dataset
	indices []int32 // the samples that have a fold, ascending
	// These have the score of each class, for each entry of indices.
	kernel, additive []float64
	intercepts       []float64 // by class
}

func newValidationSet(d *dataset) *validationSet {
	v := &validationSet{data: d, intercepts: []float64{-0.5, 0.5}}
	for i, s := range d.samples {
		if s.fold != noFold {
			v.indices = append(v.indices, int32(i))
		}
	}
	v.kernel = make([]float64, len(v.indices)*len(d.classSizes))
	v.additive = make([]float64, len(v.kernel))
	if len(d.classSizes) > 2 {
		v.intercepts = d.computeLogPriors()
	}
	return v
}

// getRow returns the part of scores that belongs to indices[position].
func (v *validationSet) getRow(scores []float64, position int) []float64 {
	return scores[position*len(v.intercepts):][:len(v.intercepts)]
}

// differentiateLoss returns the total log loss of a blend, with its gradient and its Hessian.
func (v *validationSet) differentiateLoss(weights blend) (loss float64, gradient blend, hessian [partCount]blend) {
	probabilities := make([]float64, len(v.intercepts))
	for position, i := range v.indices {
		v.data.tracker.Advance(0)
		s, kernel, additive := v.data.samples[i], v.getRow(v.kernel, position), v.getRow(v.additive, position)
		for class, intercept := range v.intercepts {
			probabilities[class] = float64(weights[kernelPart]*kernel[class]) + float64(weights[additivePart]*additive[class]) +
				float64(weights[interceptPart]*intercept)
		}
		core.Softmax(probabilities, 1)
		weight := float64(float64(s.weight) * v.data.effectiveFraction)
		loss -= float64(weight * core.Log(max(probabilities[s.class], math.SmallestNonzeroFloat64)))

		// The gradient is the mean of each part's score relative to the true class's, and the Hessian is their covariance.
		var means blend
		for class, p := range probabilities {
			differences := blend{kernel[class] - kernel[s.class], additive[class] - additive[s.class], v.intercepts[class] - v.intercepts[s.class]}
			for a := range differences {
				means[a] += float64(p * differences[a])
			}
			addOuterProduct(&hessian, &differences, weight*p)
		}
		addOuterProduct(&hessian, &means, -weight)
		for a := range means {
			gradient[a] += float64(weight * means[a])
		}
	}
	return loss, gradient, hessian
}

func addOuterProduct(matrix *[partCount]blend, vector *blend, factor float64) {
	for a := range matrix {
		scaled := float64(factor * vector[a])
		matrix[a][0] += float64(scaled * vector[0])
		matrix[a][1] += float64(scaled * vector[1])
		matrix[a][2] += float64(scaled * vector[2])
	}
}

// fitBlend minimizes the validation log loss under a Gaussian prior, by Newton's method. The weights of the
// kernel and of the additive model are at least 0, and the kernel's stays 0 if that is its prior.
func (v *validationSet) fitBlend(prior blend) (weights blend, loss float64) {
	const (
		priorPrecision           = 4 // a standard deviation of 0.5
		maxIterations, tolerance = 15, 0.02
		// Newton's method overshoots on a saturated softmax, so a step changes the weights by at most this fraction.
		maxStep = 0.4
	)
	weights = prior
	for range maxIterations {
		var (
			gradient, step blend
			hessian        [partCount]blend
		)
		loss, gradient, hessian = v.differentiateLoss(weights)
		for range 100 { // projected Gauss-Seidel
			for a := core.BoolToInt(prior[kernelPart] == 0); a < partCount; a++ {
				slope := gradient[a] + float64(priorPrecision*(weights[a]+step[a]-prior[a]))
				for b := range step {
					slope += float64(hessian[a][b] * step[b])
				}
				step[a] -= slope / (hessian[a][a] + priorPrecision)
				if a != interceptPart {
					step[a] = max(step[a], -weights[a])
				}
			}
		}
		size := max(math.Abs(step[kernelPart]), math.Abs(step[additivePart])) / max(weights[kernelPart], weights[additivePart], 0.1)
		size = max(size, math.Abs(step[interceptPart])/2)
		for a := range weights {
			weights[a] += float64(min(1, maxStep/size) * step[a])
		}
		if size < tolerance {
			break
		}
	}
	return weights, loss
}
