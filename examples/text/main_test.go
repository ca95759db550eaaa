package main

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func TestReadMessages(t *testing.T) {
	const normalized = "[{café Hi there} {tea Bye}]"
	for text, expected := range map[string]string{
		"café\tHi there\ntea\tBye\n":                   normalized,
		"\ufeffcafe\u0301\tHi there\r\n\r\ntea \tBye":  normalized,
		"café\tHi there\ntea Bye\n":                    `line 2 is "tea Bye"; expected a label, a tab and a text`,
		"caf\xe9\tHi there\n":                          "line 1 is not UTF-8",
		"\xff\xfet\x00e\x00a\x00\t\x00B\x00y\x00e\x00": "[{tea Bye}]",
	} {
		path := filepath.Join(t.TempDir(), "messages")
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		if actual := fmt.Sprint(readMessages(path)); !strings.Contains(actual, expected) {
			t.Errorf("%q: actual %s, expected %s", text, actual, expected)
		}
	}
}

func TestExtractFeaturesUnicode(t *testing.T) {
	actual := extractFeatures("ÜBER, Привет!")
	if !slices.Equal(actual, extractFeatures("über привет")) || !slices.Contains(actual, hashFeature('w', "привет")) || slices.Max(actual) >= columnCount {
		t.Errorf("actual columns %v, expected those of the lowercase words, all below %d", actual, columnCount)
	}
}

func TestNeedsReview(t *testing.T) {
	var r router
	messages := []message{{label: "tea", text: "green tea"}, {label: "coffee", text: "black coffee"}}
	if err := r.learnMessages(slices.Repeat(messages, 50)); err != nil {
		t.Fatal(err)
	}
	for text, expected := range map[string]bool{"green tea": false, "black coffee": false, "": true} {
		ranked, err := r.rankClasses(text)
		if err != nil || ranked.needsReview() != expected {
			t.Errorf("%q: ranking %v and error %v, expected needsReview to be %v", text, ranked, err, expected)
		}
	}
}
