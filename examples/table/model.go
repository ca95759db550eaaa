package main

import (
	"encoding/gob"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"perceptron"
)

// Increment modelVersion when a field of Model, or normalizeText, changes meaning.
const modelVersion = 1

// A Model has everything that scoring needs. One file holds it, so that Encoder and Kernel always match.
type Model struct {
	Version     int
	ColumnNames []string // all columns of the training file
	ClassColumn int      // an index into ColumnNames
	Encoder     Encoder
	Kernel      perceptron.Kernel[string]
}

// saveModel writes a temporary file and renames it, so that path never holds a partial model. Only the
// owner can read the file, because a Kernel contains quantized training rows.
func saveModel(path string, model *Model) error {
	file, err := os.CreateTemp(filepath.Dir(path), filepath.Base(path)+".*.tmp")
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	err = gob.NewEncoder(file).Encode(model)
	if err := errors.Join(err, file.Sync(), file.Close()); err != nil {
		return err
	}
	return os.Rename(file.Name(), path)
}

func loadModel(path string) (*Model, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	var model Model
	if err := gob.NewDecoder(file).Decode(&model); err != nil {
		return nil, fmt.Errorf("%s is corrupt, or is not a model that -save wrote: %w", path, err)
	}
	if model.Version != modelVersion {
		return nil, fmt.Errorf("%s has model version %d; expected %d: train it again", path, model.Version, modelVersion)
	}
	return &model, nil
}

// validateSavePath requires a model, or a new file in an existing directory, so that a mistyped -save
// fails before training and cannot replace a dataset.
func validateSavePath(path string) error {
	_, err := loadModel(path)
	if errors.Is(err, os.ErrNotExist) {
		_, err = os.Stat(filepath.Dir(path))
		return err
	}
	if err != nil {
		return fmt.Errorf("%w; remove the file, or choose another path", err)
	}
	return nil
}
