package main

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/text/cases"
	"golang.org/x/text/width"
)

var (
	caseFolder          = cases.Fold()
	zeroFractionPattern = regexp.MustCompile(`^(-?\d+)[.,]00?$`)
	finalPeriodPattern  = regexp.MustCompile(`(\pL)\.$`)
)

// normalizeText returns the key by which names, classes and categories are compared. It ignores case,
// character width, the kind and length of whitespace, a period after the last letter, and the
// difference between 1 and 1.0.
func normalizeText(text string) string {
	text = strings.Join(strings.Fields(width.Fold.String(text)), " ")
	text = zeroFractionPattern.ReplaceAllString(text, "$1")
	text = finalPeriodPattern.ReplaceAllString(text, "$1")
	return caseFolder.String(text)
}

// mergeSpellings replaces the values that share a key with their most frequent spelling, in place. It
// returns a description of the replacements, to append to a summary.
func mergeSpellings(values []string) string {
	spellingByKey := map[string]string{}
	replacements := map[string]string{}
	var entries []string
	for _, spelling := range sortByFrequency(countValues(values)) {
		key := normalizeText(spelling)
		if first, exists := spellingByKey[key]; exists {
			replacements[spelling] = first
			entries = append(entries, fmt.Sprintf("%.30q as %.30q", spelling, first))
		} else {
			spellingByKey[key] = spelling
		}
	}
	if len(entries) == 0 {
		return ""
	}
	for i, value := range values {
		values[i] = cmp.Or(replacements[value], value)
	}
	return "; read " + joinAbbreviated(entries)
}

func countValues(values []string) map[string]int {
	counts := map[string]int{}
	for _, value := range values {
		counts[value]++
	}
	return counts
}

func sortByFrequency(counts map[string]int) []string {
	return slices.SortedFunc(maps.Keys(counts), func(a, b string) int {
		return cmp.Or(counts[b]-counts[a], cmp.Compare(a, b))
	})
}

// formatCounts formats each value with its count, the most frequent first.
func formatCounts(counts map[string]int) []string {
	var entries []string
	for _, value := range sortByFrequency(counts) {
		name := fmt.Sprintf("%.30q", value)
		if value == "" {
			name = "(missing)"
		}
		entries = append(entries, fmt.Sprint(name, " ", counts[value]))
	}
	return entries
}

// joinAbbreviated joins the first and the last three entries. Misspelled categories are rare, so they
// appear among the last.
func joinAbbreviated(entries []string) string {
	if len(entries) > 6 {
		entries = slices.Concat(entries[:3], []string{"…"}, entries[len(entries)-3:])
	}
	return strings.Join(entries, ", ")
}
