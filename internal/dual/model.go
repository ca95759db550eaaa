// Package dual implements Kernel: the sum of a kernel perceptron (the perceptron's dual form) with a
// Laplacian kernel, and a generalized additive model. Both read rows that are binned to bytes. A tree of
// 2-means splits partitions a large dataset into leaves, each with its own kernel perceptron. Classes
// are indices. docs/algorithms.md defines the algorithms.
package dual

import (
	"slices"

	"perceptron/internal/asm"
	"perceptron/internal/core"
)

// MaxColumns is the maximum number of active columns.
const MaxColumns = 4096

// maxFeatures allows each column an indicator of missing values.
const maxFeatures = 2 * MaxColumns

// A Model is a trained Kernel. It is immutable.
type Model struct {
	// ColumnCount is the number of columns in a row.
	ColumnCount int
	// IsCalibrated is false for a model from version 2 of the file format, whose scores are not logits.
	IsCalibrated bool
	classCount   int
	binner       binner

	// The kernel part. root is nil if there is none.
	root         *node
	metric       metric
	threshold    float64
	kernelWeight float64
	// If the kernel predicts one of rareClasses, it alone gives the scores.
	rareClasses []int32 // ascending

	additive *additiveModel // nil if there is none; it includes its weight in the blend
}

// A leafModel is the kernel perceptron of one leaf. Its support vectors are the points that caused updates.
type leafModel struct {
	supportVectors asm.QuantizedRows
	supportCount   int
	kernel         asm.Kernel
	// classes lists the classes with samples in the leaf, ascending. alphas[k] has the α of classes[k].
	classes []int32
	alphas  [][]asm.Term
}

// appendAlpha adds the α of a support vector to one class's terms. supportIndex must ascend across calls.
func appendAlpha(terms []asm.Term, supportIndex int, alpha float32) []asm.Term {
	offset := uint32(supportIndex - supportIndex%asm.Lanes)
	if len(terms) == 0 || terms[len(terms)-1].Offset != offset {
		terms = append(terms, asm.Term{Offset: offset})
	}
	terms[len(terms)-1].Coefficients[supportIndex%asm.Lanes] = alpha
	return terms
}

// sumKernelValues sets the score of each class of the model, given a row's kernel values. The class of
// a single-class leaf had no competitor, and scores threshold. A class with no samples in the leaf
// scores threshold below 0 and all others.
func (l *leafModel) sumKernelValues(scores []float64, kernelValues []float32, threshold float64) {
	minScore := 0.0
	for k, terms := range l.alphas {
		scores[k] = asm.SumTerms(terms, kernelValues)
		minScore = min(minScore, scores[k])
	}
	if len(l.classes) == 1 {
		scores[0] = threshold
	}
	for class, k := len(scores)-1, len(l.classes)-1; class > k; class-- {
		if k >= 0 && int(l.classes[k]) == class {
			scores[class] = scores[k]
			k--
		} else {
			scores[class] = minScore - threshold
		}
	}
}

// computeScores sets the score of each class of the model. buffer holds the kernel values.
func (l *leafModel) computeScores(scores []float64, quantizedRow []byte, threshold float64, buffer *[]float32) {
	*buffer = core.Resize(*buffer, l.supportVectors.Len())
	l.supportVectors.EvaluateKernel(*buffer, quantizedRow, &l.kernel)
	l.sumKernelValues(scores, *buffer, threshold)
}

// blendScores turns s.scores from the kernel's scores for a row into the model's.
func (m *Model) blendScores(s *scratch, binned []byte) {
	scores := s.scores
	if len(m.rareClasses) > 0 {
		if _, isRare := slices.BinarySearch(m.rareClasses, FindBestClass(scores)); isRare {
			scaleScores(scores, computeScoreUnit(m.threshold))
			return
		}
	}
	scaleScores(scores, m.kernelWeight)
	if m.additive != nil {
		m.additive.addScores(scores, binned, s)
	}
}

// computeScoreUnit returns the factor that makes a kernel's scores comparable to those under the default
// θ. An update that passes θ overshoots it, so margins are about θ + 1, or more for a small θ.
func computeScoreUnit(threshold float64) float64 {
	return 2 * defaultThreshold / (defaultThreshold + threshold)
}

func scaleScores(scores []float64, factor float64) {
	for class, score := range scores {
		scores[class] = float64(factor * score)
	}
}

// FindBestClass returns the class with the highest score, or the first such class on a tie.
func FindBestClass(scores []float64) int32 {
	best, _ := asm.FindCompetitor(scores, core.NoClass)
	return int32(best)
}
