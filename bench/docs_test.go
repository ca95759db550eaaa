package main

import "testing"

func TestReplaceSection(t *testing.T) {
	const text = "\nPreamble.\n\n## A\n\nOld.\n\n### Subsection\n\nOld.\n\n## B\n\nLast.\n\n"
	for heading, expected := range map[string]string{
		"## A\n": "\nPreamble.\n\n## A\n\nNew.\n\n## B\n\nLast.\n\n",
		"## B\n": "\nPreamble.\n\n## A\n\nOld.\n\n### Subsection\n\nOld.\n\n## B\n\nNew.\n\n",
	} {
		if actual := replaceSection(text, heading, "New.\n"); actual != expected {
			t.Errorf("replaceSection with heading %q = %q, expected %q", heading, actual, expected)
		}
	}
}
