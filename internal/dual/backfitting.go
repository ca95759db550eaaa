package dual

import (
	"math"
	"slices"

	"perceptron/internal/core"
)

// A backfitter trains an additive model on the penalized log loss, by local scoring: for each output it
// approximates the loss by a weighted least-squares problem, and then fits each feature's shape function
// in turn to the residuals of that problem.
type backfitter struct {
	data    *dataset
	indexes []cellIndex
	heldOut int8              // the fold that is scored but not trained on; foldPeriod for none
	biases  []float64         // by output
	shapes  [][]shapeFunction // by output, and then by feature
	scores  [][]float32       // by output, and then by sample

	residuals []residual // by sample, for the current output
	// otherTerms has, for each sample, the terms of the softmax denominator but the current output's.
	otherTerms []float64
	smoother   smoother
}

// A residual is a sample's state in the least-squares problem.
type residual struct {
	hessian float32 // the weight
	value   float32 // the Newton target minus the score
}

// newBackfitter starts from the log prior of each class.
func newBackfitter(d *dataset, indexes []cellIndex, heldOut int8) *backfitter {
	b := &backfitter{data: d, indexes: indexes, heldOut: heldOut}
	b.residuals = make([]residual, len(d.samples))
	b.otherTerms = make([]float64, len(d.samples))
	b.biases = toOutputs(d.computeLogPriors())
	for _, bias := range b.biases {
		shapes := make([]shapeFunction, len(indexes))
		for k := range shapes {
			shapes[k] = shapeFunction{make([]float64, len(indexes[k].cells)), indexes[k].prior}
		}
		b.shapes = append(b.shapes, shapes)
		b.scores = append(b.scores, slices.Repeat([]float32{float32(bias)}, len(d.samples)))
	}
	return b
}

// computeTerm returns a score's term in the softmax denominator.
func computeTerm(score float32) float64 {
	const maxScore = 300
	if score > maxScore || score < -maxScore {
		return core.Exp(math.Copysign(maxScore, float64(score)))
	}
	return core.Exp(float64(score))
}

// runSweeps updates every shape function count times, and advances the progress by fraction.
func (b *backfitter) runSweeps(count int, fraction float64) {
	fraction /= float64(count * len(b.scores))
	for range count {
		if len(b.scores) == 1 {
			for i := range b.otherTerms {
				b.otherTerms[i] = 1 // class 0 has a score of 0
			}
			b.updateOutput(0, 1, fraction)
			continue
		}
		clear(b.otherTerms)
		for output := range b.scores {
			b.addTerms(output)
		}
		for output := range b.scores {
			b.updateOutput(output, int32(output), fraction)
			b.addTerms(output)
		}
	}
}

func (b *backfitter) addTerms(output int) {
	b.data.tracker.Advance(0)
	for i, score := range b.scores[output] {
		b.otherTerms[i] += computeTerm(score)
	}
}

// updateOutput takes a Newton step on the scores of one class, with those of the others fixed. With
// several outputs, it removes that class's terms from otherTerms.
func (b *backfitter) updateOutput(output int, class int32, fraction float64) {
	const (
		// A confidently misclassified sample has almost no curvature. As in LogitBoost, its Newton step is
		// limited, here by raising the Hessian, which leaves the optimum unchanged.
		maxStep    = 4
		minHessian = 1e-12
	)
	scores := b.scores[output]
	var total cellTotals
	for i, s := range b.data.samples {
		term := computeTerm(scores[i])
		if len(b.scores) > 1 {
			b.otherTerms[i] = math.Abs(b.otherTerms[i] - term) // cancellation may leave a negative rounding error
		}
		p := term / (term + b.otherTerms[i])
		gradient := float64(core.BoolToInt(s.class == class)) - p
		hessian := float64(p*(1-p)) + minHessian
		if math.Abs(gradient) > maxStep*hessian {
			hessian = math.Abs(gradient) / maxStep
		}
		weight := float64(s.weight) * b.data.effectiveFraction * float64(core.BoolToInt(s.fold != b.heldOut))
		r := residual{float32(weight * hessian), float32(gradient / hessian)}
		b.residuals[i] = r
		total.hessian += float64(r.hessian)
		total.gradient += float64(float32(r.hessian * r.value))
		scores[i] += r.value
	}
	// offset is a change of all scores that is not yet subtracted from the residuals.
	offset := total.gradient / (total.hessian + minHessian)
	b.biases[output] += offset
	for k := range b.indexes {
		b.data.tracker.Advance(fraction / float64(len(b.indexes)))
		offset = b.updateShape(&b.shapes[output][k], &b.indexes[k], total.hessian, offset)
	}
	for i, r := range b.residuals {
		scores[i] -= r.value - float32(offset)
	}
}

// updateShape fits one shape function to the residuals, updates them, and returns the new offset. Each
// fit includes a constant, so the gradients of all samples sum to 0 before and after it.
func (b *backfitter) updateShape(f *shapeFunction, x *cellIndex, totalHessian, offset float64) float64 {
	residuals, mode := b.residuals, cellTotals{hessian: totalHessian}
	for c := range x.cells {
		var totals cellTotals
		for _, i := range x.getSamples(c) {
			r := residuals[i]
			totals.hessian += float64(r.hessian)
			totals.gradient += float64(float32(r.hessian * r.value))
		}
		totals.gradient -= float64(offset * totals.hessian)
		b.smoother.totals[c] = totals
		mode.hessian -= totals.hessian
		mode.gradient -= totals.gradient
	}
	if mode.hessian <= totalHessian*0x1p-40 { // only rounding error is left
		mode = cellTotals{}
	}
	b.smoother.totals[x.mode] = mode
	b.smoother.update(f, x)
	modeChange := b.smoother.changes[x.mode]
	for c := range x.cells {
		change := float32(b.smoother.changes[c] - modeChange)
		for _, i := range x.getSamples(c) {
			residuals[i].value -= change
		}
	}
	return offset + modeChange
}

// scoreFold sets the additive scores of the held-out fold. b.data has all the validation samples, in their order.
func (b *backfitter) scoreFold(validation *validationSet) {
	position := 0
	for i, s := range b.data.samples {
		if s.fold == b.heldOut {
			scores := validation.getRow(validation.additive, position)
			for output := range b.scores {
				scores[output] = float64(b.scores[output][i])
			}
			if len(b.scores) == 1 {
				scores[0], scores[1] = -scores[0]/2, scores[0]/2
			}
		}
		position += core.BoolToInt(s.fold != noFold)
	}
}

// buildModel returns the additive part and the intercept part of a blend, as one model.
func (b *backfitter) buildModel(weights blend, intercepts []float64) *additiveModel {
	model, weight := newAdditiveModel(len(b.biases)), weights[additivePart]
	for output, intercept := range toOutputs(intercepts) {
		model.biases[output] = float64(weight*b.biases[output]) + float64(weights[interceptPart]*intercept)
	}
	for k := range b.indexes {
		b.data.tracker.Advance(0)
		x := &b.indexes[k]
		values := model.appendTable(x.shift)
		for output := range b.biases {
			x.interpolate(b.shapes[output][k].values, func(cell int, value float64) { values[cell*model.width+output] = float32(weight * value) })
		}
	}
	return model
}

// interpolate calls yield with a value for every cell, given those of the occupied cells. Between two of
// those, the posterior mean is linear.
func (x *cellIndex) interpolate(values []float64, yield func(cell int, value float64)) {
	c := 0
	for cell := range binCount >> x.shift {
		if cell > int(x.cells[c]) && c+1 < len(x.cells) {
			c++
		}
		value := values[c]
		if c > 0 && cell < int(x.cells[c]) {
			value += (values[c-1] - value) * float64(int(x.cells[c])-cell) / float64(x.cells[c]-x.cells[c-1])
		}
		yield(cell, value)
	}
}
