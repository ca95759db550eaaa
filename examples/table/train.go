package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
)

// trainModel prints the encoding and the held-out results, and saves a model if opts.savePath is set.
func trainModel(ctx context.Context, opts options, stdout, stderr io.Writer) error {
	if opts.savePath != "" {
		if err := validateSavePath(opts.savePath); err != nil {
			return fmt.Errorf("-save: %w", err)
		}
	}
	file, err := readCSV(opts.csvPath, opts.format)
	if err != nil {
		return err
	}
	model := &Model{Version: modelVersion, ColumnNames: file.columnNames}
	var data dataset
	model.ClassColumn, data.y, err = extractLabels(stdout, file, opts.class)
	if err != nil {
		return fmt.Errorf("%s: %w", opts.csvPath, err)
	}
	model.Encoder, err = fitEncoder(stdout, file, model.ClassColumn, opts)
	if err != nil {
		return fmt.Errorf("%s: %w", opts.csvPath, err)
	}
	data.x, _, err = model.Encoder.encodeRows(file)
	if err != nil {
		return err
	}
	bar := newProgressBar(ctx, stderr)
	if err := evaluateModels(stdout, bar, data, model.Encoder, opts.plotPath); err != nil {
		return err
	}
	if opts.savePath == "" {
		return nil
	}
	if _, err := model.Kernel.Fit(data.x, data.y, bar.newSettings("fitting Kernel to all rows")); err != nil {
		return err
	}
	if err := saveModel(opts.savePath, model); err != nil {
		return err
	}
	fmt.Fprintf(stdout, "wrote %s, fitted to all %d rows\n", opts.savePath, len(data.y))
	return nil
}

// extractLabels drops the unlabeled rows of file, and prints the class counts.
func extractLabels(out io.Writer, file *csvFile, className string) (classColumn int, labels []string, err error) {
	if className == "" && file.noHeader {
		className = file.columnNames[len(file.columnNames)-1]
	}
	classColumn, err = file.findColumn(cmp.Or(className, "class"))
	if err != nil {
		return 0, nil, fmt.Errorf("-class: %w", err)
	}
	droppedCount := file.dropUnlabeledRows(classColumn)
	labels = file.getValues(classColumn)
	replacements := mergeSpellings(labels)
	counts := countValues(labels)
	if len(counts) < 2 || 2*len(counts) >= len(labels) {
		return 0, nil, fmt.Errorf("column %q has %d classes in %d rows; expected at least 2 classes, and more than 2 rows per class on average", file.columnNames[classColumn], len(counts), len(labels))
	}
	fmt.Fprintf(out, "%d labeled rows; unlabeled rows dropped: %d\n", len(labels), droppedCount)
	fmt.Fprintf(out, "%d classes: %s%s\n\n", len(counts), strings.Join(formatCounts(counts), ", "), replacements)
	return classColumn, labels, nil
}

// fitEncoder chooses and prints the encoding of each feature column. It reads no labels.
func fitEncoder(out io.Writer, file *csvFile, classColumn int, opts options) (Encoder, error) {
	isCategorical, err := findColumnSet(file, opts.categorical)
	if err != nil {
		return nil, fmt.Errorf("-words: %w", err)
	}
	isSkipped, err := findColumnSet(file, opts.skip)
	if err != nil {
		return nil, fmt.Errorf("-skip: %w", err)
	}
	writer := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	var encoder Encoder
	for j, name := range file.columnNames {
		if j == classColumn {
			continue
		}
		if name == "" || isSkipped[j] {
			fmt.Fprintf(writer, "%.30q\tskipped\n", name)
			continue
		}
		c, summary, err := fitColumn(file, j, isCategorical[j])
		if err != nil {
			return nil, err
		}
		fmt.Fprintf(writer, "%.30q\t%s\n", name, summary)
		if c.countFeatures() > 0 {
			encoder = append(encoder, c)
		}
	}
	if err := writer.Flush(); err != nil {
		return nil, err
	}
	if len(encoder) == 0 {
		return nil, fmt.Errorf("no feature column remains to predict %q from; check -separator, -words and -skip", file.columnNames[classColumn])
	}
	return encoder, nil
}

// findColumnSet returns the indices of the columns in a comma-separated list of names.
func findColumnSet(file *csvFile, names string) (map[int]bool, error) {
	indices := map[int]bool{}
	for name := range strings.FieldsFuncSeq(names, func(r rune) bool { return r == ',' }) {
		j, err := file.findColumn(name)
		if err != nil {
			return nil, err
		}
		indices[j] = true
	}
	return indices, nil
}
