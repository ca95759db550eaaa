package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

var samplePackages = []string{
	"archive/tar", "crypto/tls", "database/sql", "encoding/xml", "go/types",
	"math/big", "net/http", "reflect", "regexp/syntax", "time",
}

// readGoSourceLines returns the unique lines of at least four words in the source of samplePackages, each
// labeled with its package.
func readGoSourceLines() (lines []message, err error) {
	root, err := exec.Command("go", "env", "GOROOT").Output()
	if err != nil {
		return nil, fmt.Errorf("running go env GOROOT: %w", err)
	}
	seen := map[string]bool{}
	for _, pkg := range samplePackages {
		directory := filepath.Join(strings.TrimSpace(string(root)), "src", pkg)
		files, err := os.ReadDir(directory)
		if err != nil {
			return nil, err
		}
		for _, file := range files {
			if name := file.Name(); !strings.HasSuffix(name, ".go") || strings.HasSuffix(name, "_test.go") {
				continue
			}
			source, err := os.ReadFile(filepath.Join(directory, file.Name()))
			if err != nil {
				return nil, err
			}
			for text := range strings.Lines(string(source)) {
				text = strings.TrimSpace(text)
				if !seen[text] && len(tokenize(text)) >= 4 {
					seen[text] = true
					lines = append(lines, message{pkg, text})
				}
			}
		}
	}
	return lines, nil
}
