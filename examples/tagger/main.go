// Command tagger is a greedy part-of-speech tagger. It trains on four of every five sentences and tests on
// the rest. Its optional argument is a file with a word, a tab and a tag on each line and a blank line
// after each sentence. The default is a small built-in corpus.
package main

import (
	"fmt"
	"hash/fnv"
	"log"
	"strings"

	"perceptron"
)

// columnCount is the number of columns that features are hashed into.
const columnCount = 1 << 22

func main() {
	train, test, err := readSentences()
	if err != nil {
		log.Fatal(err)
	}
	var model perceptron.Online[string]
	for range 5 {
		for _, s := range train {
			// The tag history holds predicted tags, not true ones, as it does at inference time.
			s.tagGreedily(func(i int, cols []int) (string, error) { return model.Learn(cols, nil, s.tags[i], 1) })
		}
	}
	var correctCount, wordCount int
	for _, s := range test {
		for i, tag := range s.tagGreedily(func(_ int, cols []int) (string, error) { return model.Predict(cols, nil) }) {
			wordCount++
			if tag == s.tags[i] {
				correctCount++
			}
		}
	}
	fmt.Printf("%d tags; accuracy on %d held-out words: %.3f\n", len(model.Classes()), wordCount, float64(correctCount)/float64(wordCount))
}

// tagGreedily tags the words from left to right, calling predictTag with each word's index and features.
func (s sentence) tagGreedily(predictTag func(i int, cols []int) (string, error)) []string {
	tags := []string{"", ""}
	for i := range s.words {
		wordAt := func(offset int) string {
			if i+offset < 0 || i+offset >= len(s.words) {
				return ""
			}
			return strings.ToLower(s.words[i+offset])
		}
		suffixAt := func(offset int) string { return wordAt(offset)[max(0, len(wordAt(offset))-3):] }
		previousTag, secondPreviousTag := tags[i+1], tags[i]
		var cols []int
		for template, feature := range []string{
			wordAt(-2), wordAt(-1), wordAt(0), wordAt(1), wordAt(2), suffixAt(-1), suffixAt(0), suffixAt(1), s.words[i][:1],
			previousTag, secondPreviousTag, previousTag + " " + secondPreviousTag, previousTag + " " + wordAt(0),
		} {
			hash := fnv.New32a()
			hash.Write(append([]byte{byte(template)}, feature...))
			cols = append(cols, int(hash.Sum32()%columnCount))
		}
		tag, err := predictTag(i, cols)
		if err != nil {
			log.Fatal(err)
		}
		tags = append(tags, tag)
	}
	return tags[2:]
}
