package main

import (
	"fmt"
	"hash/fnv"
	"path/filepath"
	"slices"
	"strings"
	"unicode"
)

// The text jobs read their files from the -data directory.

const textColumnCount = 1 << 18

func hashFeature(namespace byte, text string) int { return hashInto(textColumnCount, namespace, text) }

func hashInto(columnCount int, namespace byte, text string) int {
	hash := fnv.New64a()
	hash.Write([]byte{namespace})
	hash.Write([]byte(text))
	return int((hash.Sum64() ^ hash.Sum64()>>32) % uint64(columnCount))
}

func readLines(name string) []string {
	return strings.Split(string(readGzipFile(filepath.Join(*dataDirectory, name+".tsv.gz"))), "\n")
}

// newTextSource loads filePrefix-train and filePrefix-test, using read to convert each file to sparse
// rows.
func newTextSource(name, filePrefix string, columnCount int, read func(file string) (rows [][]int, labels []string)) datasetSource {
	if *dataDirectory == "" {
		return datasetSource{name: name}
	}
	return datasetSource{name, func() dataset {
		rows, labels := read(filePrefix + "-train")
		testRows, testLabels := read(filePrefix + "-test")
		newDataset := func(rows [][]int, classes []int) dataset {
			return dataset{x: buildSparse(rows, columnCount), layout: "sparse", classes: classes, sparseRows: rows}
		}
		train := newDataset(rows, encodeLabels(labels, labels))
		train.test = new(newDataset(testRows, encodeLabels(testLabels, labels)))
		return train
	}}
}

// newLanguagesSource is a language identification dataset. Its features are byte 2- to 4-grams.
func newLanguagesSource() datasetSource {
	return newTextSource("languages", "languages", textColumnCount, func(file string) (rows [][]int, labels []string) {
		for _, line := range readLines(file) {
			if language, message, ok := strings.Cut(line, "\t"); ok {
				row := []int{}
				for length := 2; length <= 4; length++ {
					for i := 0; i+length <= len(message); i++ {
						row = append(row, hashFeature(0, message[i:i+length]))
					}
				}
				rows = append(rows, row)
				labels = append(labels, language)
			}
		}
		return rows, labels
	})
}

// newBankingSource is an intent classification dataset. Its features are words and word pairs, in 2^bits columns.
func newBankingSource(bits int) datasetSource {
	return newTextSource(fmt.Sprint("banking, 2^", bits), "banking", 1<<bits, func(file string) (rows [][]int, labels []string) {
		for _, line := range readLines(file) {
			if intent, message, ok := strings.Cut(line, "\t"); ok {
				row := []int{}
				words := strings.FieldsFunc(strings.ToLower(message), func(r rune) bool { return !unicode.In(r, unicode.Letter, unicode.Number) })
				for i, word := range words {
					row = append(row, hashInto(1<<bits, 0, word))
					if i > 0 {
						row = append(row, hashInto(1<<bits, 1, words[i-1]+" "+word))
					}
				}
				rows = append(rows, row)
				labels = append(labels, intent)
			}
		}
		return rows, labels
	})
}

type sentence struct{ words, tags []string }

func readSentences(file string) (all []sentence) {
	var s sentence
	for _, line := range append(readLines(file), "") {
		if word, tag, ok := strings.Cut(line, "\t"); ok {
			s.words, s.tags = append(s.words, word), append(s.tags, tag)
		} else if len(s.words) > 0 {
			all, s = append(all, s), sentence{}
		}
	}
	return all
}

// extractFeatures returns the hashed features of word i, given the tags of the two preceding words.
func (s sentence) extractFeatures(i int, previousTag, secondPreviousTag string) (cols []int) {
	wordAt := func(offset int) string {
		if i+offset < 0 || i+offset >= len(s.words) {
			return " "
		}
		return strings.ToLower(s.words[i+offset])
	}
	suffixAt := func(offset int) string { return wordAt(offset)[max(0, len(wordAt(offset))-3):] }
	for namespace, text := range []string{
		wordAt(-2), wordAt(-1), wordAt(0), wordAt(1), wordAt(2), suffixAt(-1), suffixAt(0), suffixAt(1), s.words[i][:1],
		previousTag, secondPreviousTag, previousTag + " " + secondPreviousTag, previousTag + " " + wordAt(0),
	} {
		cols = append(cols, hashFeature(byte(namespace), text))
	}
	return cols
}

// newTaggingSource is a part-of-speech tagging dataset, with the true tags as each word's history.
func newTaggingSource() datasetSource {
	return newTextSource("tagging", "tagged", textColumnCount, func(file string) (rows [][]int, labels []string) {
		for _, s := range readSentences(file) {
			history := slices.Concat([]string{"", ""}, s.tags)
			for i, tag := range s.tags {
				rows = append(rows, s.extractFeatures(i, history[i+1], history[i]))
				labels = append(labels, tag)
			}
		}
		return rows, labels
	})
}
