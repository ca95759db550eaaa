package main

import (
	"encoding/csv"
	"fmt"
	"io"
	"strconv"
	"strings"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
)

// scoreFile writes predictions to stdout as CSV, and the encoder's notes to stderr.
func scoreFile(opts options, stdout, stderr io.Writer) error {
	model, err := loadModel(opts.loadPath)
	if err != nil {
		return err
	}
	file, err := readCSV(opts.csvPath, opts.format)
	if err != nil {
		return err
	}
	if file.noHeader {
		// With no names to match, the columns must be the training file's. A final class column is optional.
		columnCount := len(file.columnNames)
		omitsClass := columnCount == model.ClassColumn && columnCount == len(model.ColumnNames)-1
		if columnCount != len(model.ColumnNames) && !omitsClass {
			return fmt.Errorf("%s has %d columns; with -no-header, expected the training file's %d: %.30q", opts.csvPath, columnCount, len(model.ColumnNames), model.ColumnNames)
		}
	}
	x, notes, err := model.Encoder.encodeRows(file)
	if err != nil {
		return fmt.Errorf("%s: %w", opts.csvPath, err)
	}
	probabilities, err := model.Kernel.Probabilities(x)
	if err != nil {
		return err
	}
	for _, note := range notes {
		fmt.Fprintln(stderr, "note:", note)
	}
	return writePredictions(stdout, model, file, probabilities)
}

// writePredictions uses the separator and the decimal mark of file.
func writePredictions(out io.Writer, model *Model, file *csvFile, probabilities *mat.Dense) error {
	classes := model.Kernel.Classes()
	header := []string{"line", "predicted " + model.ColumnNames[model.ClassColumn]}
	for _, class := range classes {
		header = append(header, "P("+class+")")
	}
	records := [][]string{header}
	for i, line := range file.lineNumbers {
		row := probabilities.RawRowView(i)
		record := []string{strconv.Itoa(line), escapeFormula(classes[floats.MaxIdx(row)])}
		for _, probability := range row {
			field := strconv.FormatFloat(probability, 'g', 6, 64)
			if file.decimalMark == "," {
				field = strings.Replace(field, ".", ",", 1)
			}
			record = append(record, field)
		}
		records = append(records, record)
	}
	writer := csv.NewWriter(out)
	writer.Comma = file.separator
	return writer.WriteAll(records)
}

// escapeFormula prefixes an apostrophe to text that a spreadsheet would evaluate. A number, such as the
// class -1, is not a formula.
func escapeFormula(text string) string {
	_, isNumber := csvFormat{}.parseNumber(text)
	if !isNumber && strings.IndexAny(text, "=+-@") == 0 {
		return "'" + text
	}
	return text
}
