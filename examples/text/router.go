package main

import (
	"cmp"
	"slices"

	"perceptron"
)

// minProbability is the probability below which a predicted class needs manual review.
const minProbability = 0.8

// A router assigns a message to its predicted class, or to manual review if its probability is low. rankClasses
// is safe to call concurrently with training.
type router struct {
	model perceptron.Online[string]
}

// A classProbability is a class label and its probability.
type classProbability struct {
	label       string
	probability float64
}

// A ranking lists the classes by descending probability.
type ranking []classProbability

func (r ranking) needsReview() bool { return r[0].probability < minProbability }

func (r *router) rankClasses(text string) (ranking, error) {
	probabilities, err := r.model.Probabilities(nil, extractFeatures(text), nil)
	if err != nil {
		return nil, err
	}
	labels := r.model.Classes()
	ranked := make(ranking, len(probabilities))
	for k, probability := range probabilities {
		ranked[k] = classProbability{labels[k], probability}
	}
	slices.SortStableFunc(ranked, func(a, b classProbability) int { return cmp.Compare(b.probability, a.probability) })
	return ranked, nil
}

func (r *router) learnMessages(messages []message) error {
	for _, m := range messages {
		if _, err := r.model.Learn(extractFeatures(m.text), nil, m.label, 1); err != nil {
			return err
		}
	}
	return nil
}

// learnCorrection calls Learn on m until the model predicts m.label, and returns the number of calls that
// mispredicted. It stops at maxLearnCount, since other training messages may outweigh m.
func (r *router) learnCorrection(m message) (learnCount int, err error) {
	const maxLearnCount = 10
	for cols := extractFeatures(m.text); learnCount < maxLearnCount; learnCount++ {
		predicted, err := r.model.Learn(cols, nil, m.label, 1)
		if err != nil || predicted == m.label {
			return learnCount, err
		}
	}
	return learnCount, nil
}

// A prediction is a held-out message and the model's ranking of the classes for it.
type prediction struct {
	message
	ranking
}

func (p prediction) isCorrect() bool { return p.ranking[0].label == p.label }

func (r *router) predictMessages(messages []message) (predictions []prediction, err error) {
	for _, m := range messages {
		ranked, err := r.rankClasses(m.text)
		if err != nil {
			return nil, err
		}
		predictions = append(predictions, prediction{m, ranked})
	}
	return predictions, nil
}
