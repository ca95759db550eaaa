package asm

import "perceptron/internal/core"

// The routines in this file process one score or label per row, for binary classification.

// LabelScores replaces each score with labels[1] if score > cutoff, and with labels[0] otherwise.
func LabelScores(scores []float64, cutoff float64, labels *[2]float64) {
	i := vectorizedLen(len(scores))
	if i > 0 {
		labelScoresAVX2(&scores[0], i, cutoff, labels)
	}
	for ; i < len(scores); i++ {
		scores[i] = labels[core.BoolToInt(scores[i] > cutoff)]
	}
}

// AreLabels reports whether every element of y equals one of the two labels.
func AreLabels(y []float64, labels *[2]float64) bool {
	if half := len(y) / 2; len(y) > maxElementwiseLen {
		return AreLabels(y[:half], labels) && AreLabels(y[half:], labels)
	}
	i, count := vectorizedLen(len(y)), 0
	if i > 0 {
		count = countLabelsAVX2(&y[0], i, labels)
	}
	for _, label := range y[i:] {
		count += core.BoolToInt(label == labels[0]) + core.BoolToInt(label == labels[1])
	}
	return count == len(y)
}

// ClassifyScore returns NoClass if score is not finite, 1 if score > cutoff, and 0 otherwise.
func ClassifyScore(score, cutoff float64) int32 {
	if !core.IsFinite(score) {
		return core.NoClass
	}
	return int32(core.BoolToInt(score > cutoff))
}
