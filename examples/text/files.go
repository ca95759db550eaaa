package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"perceptron/examples/internal/textfile"
)

// A message is a text and its class label.
type message struct{ label, text string }

// readMessages reads a file in which each line is a label, a tab and a text.
func readMessages(path string) (messages []message, err error) {
	content, err := textfile.Read(path)
	if err != nil {
		return nil, err
	}
	for i, line := range strings.Split(content, "\n") {
		if strings.TrimSpace(line) == "" {
			continue
		}
		label, text, hasTab := strings.Cut(line, "\t")
		label = strings.Trim(label, ` "`) // a spreadsheet may quote it
		if !hasTab || label == "" {
			return nil, fmt.Errorf("%s: line %d is %.40q; expected a label, a tab and a text", path, i+1, line)
		}
		messages = append(messages, message{label, text})
	}
	if len(messages) == 0 {
		return nil, fmt.Errorf("%s has no messages", path)
	}
	return messages, nil
}

func loadModel(model io.ReaderFrom, path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	_, err = model.ReadFrom(file)
	return err
}

// saveModel replaces path atomically, by renaming a temporary file, so a crash leaves the old model
// intact.
func saveModel(model io.WriterTo, path string) error {
	file, err := os.CreateTemp(filepath.Dir(path), filepath.Base(path)+".*")
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	_, err = model.WriteTo(file)
	if err := errors.Join(err, file.Sync(), file.Close()); err != nil {
		return err
	}
	return os.Rename(file.Name(), path)
}
