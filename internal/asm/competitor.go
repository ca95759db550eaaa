package asm

import (
	"math"

	"perceptron/internal/core"
)

// A CompetitorSearch finds the competitor: the highest-scoring class other than the true class. The
// lowest class index wins a tie.
type CompetitorSearch struct {
	trueClass, competitor      int
	trueScore, competitorScore float64
	nonFinite                  float64 // NaN once any score is not finite
}

// NewCompetitorSearch starts a search. If trueClass is NoClass, it finds the predicted class.
func NewCompetitorSearch(trueClass int) CompetitorSearch {
	return CompetitorSearch{trueClass: trueClass, competitor: core.NoClass, competitorScore: math.Inf(-1)}
}

// Add records the score of a class. Classes must be added in ascending order.
func (s *CompetitorSearch) Add(class int, score float64) {
	s.nonFinite += core.NaNUnlessFinite(score)
	if class == s.trueClass {
		s.trueScore = score
	} else if score > s.competitorScore {
		s.competitor, s.competitorScore = class, score
	}
}

// Result returns the competitor and the margin, which is the true class's score minus the
// competitor's. It returns NoClass and NaN if any score was not finite.
func (s *CompetitorSearch) Result() (competitor int, margin float64) {
	if s.nonFinite != 0 {
		return core.NoClass, s.nonFinite
	}
	return s.competitor, s.trueScore - s.competitorScore
}

// FindCompetitor runs a CompetitorSearch over scores. A trueClass out of range has score 0.
func FindCompetitor(scores []float64, trueClass int) (competitor int, margin float64) {
	if len(scores) < 8 || len(scores) > core.MaxCallValues || !useAVX2() {
		return findCompetitorGo(scores, trueClass)
	}
	competitor, score := findCompetitorAVX2(&scores[0], len(scores), trueClass)
	switch {
	case math.IsNaN(score):
		return core.NoClass, score
	case uint(trueClass) < uint(len(scores)):
		return competitor, scores[trueClass] - score
	}
	return competitor, 0 - score
}

func findCompetitorGo(scores []float64, trueClass int) (competitor int, margin float64) {
	search := NewCompetitorSearch(trueClass)
	for class, score := range scores {
		search.Add(class, score)
	}
	return search.Result()
}

// ApproximateCompetitor runs a CompetitorSearch over a dense row's approximate scores. trueScore -
// competitorScore is within errorBound of the reference margin, and competitor is NoClass unless it
// is certain. errorBound is not finite if no path is faster than the reference sums. Every unit
// must have len(x) weights.
func ApproximateCompetitor(units []core.Unit, x []float64, trueClass int) (competitor int, trueScore, competitorScore, errorBound float64) {
	switch {
	case useNEONFor(len(x)):
		return approximateCompetitorWithNEON(units, x, trueClass)
	case !useAVX2() || len(x) < 4 || len(x) > core.MaxCallValues/2:
		return core.NoClass, 0, 0, math.Inf(1)
	case len(units) > 4 && int64(len(units))*int64(len(x)+16) > core.MaxCallValues:
		return approximateCompetitorInHalves(units, x, trueClass)
	case useAVX512():
		return approximateCompetitorAVX512(units, &x[0], len(x), trueClass)
	}
	return approximateCompetitorAVX2(units, &x[0], len(x), trueClass)
}

func approximateCompetitorInHalves(units []core.Unit, x []float64, trueClass int) (competitor int, trueScore, competitorScore, errorBound float64) {
	half := core.RoundUp(len(units)/2, 4)
	first, firstTrueScore, firstScore, firstBound := ApproximateCompetitor(units[:half], x, trueClass)
	second, secondTrueScore, secondScore, secondBound := ApproximateCompetitor(units[half:], x, trueClass-half)
	competitor, trueScore, errorBound = core.NoClass, firstTrueScore, firstBound+secondBound
	if trueClass >= half {
		trueScore = secondTrueScore
	}
	if firstScore-secondScore > errorBound {
		competitor = first
	} else if secondScore-firstScore > errorBound && second != core.NoClass {
		competitor = half + second
	}
	return competitor, trueScore, max(firstScore, secondScore), errorBound
}
