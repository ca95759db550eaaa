package main

import (
	"hash/fnv"
	"slices"
	"strings"
	"unicode"
)

// columnCount is the number of columns that features are hashed into. Training and serving must use the
// same hash function. An Online stores only the columns that occur. A Multiclass stores every column, so at
// this width it is limited to 64 classes; use 1 << 18 to train or export one.
const columnCount = 1 << 22

// hashFeature returns a feature's column index. It uses FNV-1a because the index must be the same in every
// process, and hash/maphash is randomly seeded.
func hashFeature(namespace byte, feature string) int {
	hash := fnv.New32a()
	hash.Write([]byte{namespace})
	hash.Write([]byte(feature))
	return int(hash.Sum32() % columnCount)
}

func tokenize(text string) []string {
	return strings.FieldsFunc(strings.ToLower(text), func(r rune) bool {
		return !unicode.In(r, unicode.Letter, unicode.Number, unicode.Mark)
	})
}

// extractFeatures returns the sorted, unique columns of text's words, word bigrams and character 3- to
// 5-grams. The character n-grams handle misspellings, and scripts that have no spaces.
func extractFeatures(text string) []int {
	cols, previousWord := []int{}, ""
	for _, word := range tokenize(text) {
		cols = append(cols, hashFeature('w', word), hashFeature('p', previousWord+" "+word))
		previousWord = word
		runes := []rune(" " + word + " ")
		for length := 3; length <= 5; length++ {
			for i := 0; i+length <= len(runes); i++ {
				cols = append(cols, hashFeature('l', string(runes[i:i+length])))
			}
		}
	}
	slices.Sort(cols)
	return slices.Compact(cols)
}
