// Command text classifies messages with an Online, and routes those with a low probability to manual review.
//
//	text [-model FILE] [MESSAGES [HELD-OUT]]
//
// Each line of a file is a label, a tab and a text. Without HELD-OUT, every tenth message is held out.
// With no file, it classifies lines of Go's standard library by package. With -model it saves the trained
// model, and the next run resumes from that file.
package main

import (
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"log"
	"math/rand/v2"
	"slices"
)

const (
	// maxWeights limits the model to about 100 MB, regardless of the number of training messages.
	maxWeights = 5_000_000
	epochCount = 3
)

func main() {
	log.SetFlags(0)
	modelFile := flag.String("model", "", "resume from this file if it exists, and save to it")
	flag.Parse()
	if err := run(*modelFile, flag.Args()); err != nil {
		log.Fatal(err)
	}
}

func run(modelFile string, paths []string) error {
	train, heldOut, err := readData(paths)
	if err != nil {
		return err
	}
	if labelCount := countLabels(train); labelCount < 2 || labelCount > len(train)/2 {
		return fmt.Errorf("%d training messages have %d labels; expected at least 2 labels, and at least 2 messages per label "+
			"on average (the label is the first field of a line)", len(train), labelCount)
	}
	var r router
	r.model.MaxWeights = maxWeights
	err = loadModel(&r.model, modelFile)
	switch {
	case err == nil:
		fmt.Println("resuming from", modelFile)
	case errors.Is(err, fs.ErrNotExist):
		err = r.learnMessages(shuffleEpochs(train))
	default:
		err = fmt.Errorf("%s: %w", modelFile, err)
	}
	if err != nil {
		return err
	}

	predictions, err := r.predictMessages(heldOut)
	if err != nil {
		return err
	}
	printReport(&r, predictions)
	if err := demonstrateCorrection(&r, predictions); err != nil || modelFile == "" {
		return err
	}
	return saveModel(&r.model, modelFile)
}

func readData(paths []string) (train, heldOut []message, err error) {
	var all []message
	switch len(paths) {
	case 0:
		all, err = readGoSourceLines()
	case 1:
		all, err = readMessages(paths[0])
	case 2:
		train, err = readMessages(paths[0])
		if err == nil {
			heldOut, err = readMessages(paths[1])
		}
		return train, heldOut, err
	default:
		err = fmt.Errorf("received %d arguments; expected at most two files, after any flags", len(paths))
	}
	for i, m := range all {
		if i%10 == 0 {
			heldOut = append(heldOut, m)
		} else {
			train = append(train, m)
		}
	}
	return train, heldOut, err
}

func countLabels(messages []message) int {
	labelSet := map[string]bool{}
	for _, m := range messages {
		labelSet[m.label] = true
	}
	return len(labelSet)
}

// shuffleEpochs returns epochCount random permutations of messages, concatenated. An Online learns rows in
// arrival order, so repeated passes that are sorted by class would bias it toward the last class.
func shuffleEpochs(messages []message) (stream []message) {
	random := rand.New(rand.NewPCG(1, 1))
	for range epochCount {
		for _, i := range random.Perm(len(messages)) {
			stream = append(stream, messages[i])
		}
	}
	return stream
}

func printReport(r *router, predictions []prediction) {
	var correctCount, routedCount, routedCorrectCount int
	for _, p := range predictions {
		if p.isCorrect() {
			correctCount++
		}
		if !p.needsReview() {
			routedCount++
			if p.isCorrect() {
				routedCorrectCount++
			}
		}
	}
	fmt.Printf("%d classes; accuracy on %d held-out messages: %.3f\n", len(r.model.Classes()), len(predictions), float64(correctCount)/float64(len(predictions)))
	fmt.Printf("with probability ≥ %v, %d are routed and %d of those are correct; %d need manual review\n",
		minProbability, routedCount, routedCorrectCount, len(predictions)-routedCount)
	for _, p := range predictions[:min(2, len(predictions))] {
		printPrediction(p)
	}
}

func printPrediction(p prediction) {
	fmt.Printf("\n%.100q\n", p.text)
	for _, c := range p.ranking[:min(3, len(p.ranking))] {
		fmt.Printf("  %5.3f  %q\n", c.probability, c.label)
	}
	if p.needsReview() {
		fmt.Println("  needs manual review")
	} else {
		fmt.Printf("  routed to %q\n", p.ranking[0].label)
	}
}

// demonstrateCorrection trains on the first misclassified message, and prints its new predicted class.
func demonstrateCorrection(r *router, predictions []prediction) error {
	i := slices.IndexFunc(predictions, func(p prediction) bool { return !p.isCorrect() })
	if i < 0 {
		return nil
	}
	misclassified := predictions[i]
	printPrediction(misclassified)
	learnCount, err := r.learnCorrection(misclassified.message)
	if err != nil {
		return err
	}
	updatedRanking, err := r.rankClasses(misclassified.text)
	if err != nil {
		return err
	}
	fmt.Printf("  the true class is %q; after %d × Learn, the predicted class is %q\n", misclassified.label, learnCount, updatedRanking[0].label)
	return nil
}
