package main

import (
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"perceptron/examples/internal/textfile"
)

type csvFormat struct {
	separator   rune
	decimalMark string // ".", "," or, if unspecified, ""
	noHeader    bool
}

// A csvFile holds the trimmed fields of a CSV file, with "" for each missing value.
type csvFile struct {
	csvFormat
	columnNames []string
	rows        [][]string
	lineNumbers []int // the line on which each row starts
}

var missingValueTokens = []string{"na", "n/a", "#n/a", "nan", "null", "?"}

func isMissingToken(field string) bool {
	return slices.Contains(missingValueTokens, strings.ToLower(field))
}

func readCSV(path string, format csvFormat) (*csvFile, error) {
	text, err := textfile.Read(path)
	if err != nil {
		return nil, err
	}
	file := &csvFile{csvFormat: format}
	if err := file.parseText(text); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return file, nil
}

func (file *csvFile) parseText(text string) error {
	reader := csv.NewReader(strings.NewReader(text))
	reader.Comma = file.separator
	reader.FieldsPerRecord = -1
	reader.TrimLeadingSpace = file.separator != '\t' // trimming tabs would drop empty fields
	for {
		record, err := reader.Read()
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return fmt.Errorf("%w; if %q is not the field separator, set -separator", err, file.separator)
		}
		line, _ := reader.FieldPos(0)
		if err := file.addRecord(record, line); err != nil {
			return err
		}
	}
	if len(file.rows) == 0 {
		return errors.New("the file has no data rows; expected a header and at least one row")
	}
	if file.noHeader {
		return nil
	}
	return file.validateHeader()
}

func (file *csvFile) addRecord(record []string, line int) error {
	for j, field := range record {
		record[j] = strings.TrimSpace(field)
	}
	if strings.Join(record, "") == "" {
		return nil
	}
	if file.columnNames == nil {
		if !file.noHeader {
			file.columnNames = record
			return nil
		}
		for j := range record {
			file.columnNames = append(file.columnNames, fmt.Sprint("column", j+1))
		}
	}
	if len(record) != len(file.columnNames) {
		return fmt.Errorf("line %d has %d fields but the first line has %d; remove any title or footer, quote each field that contains %q, or set -separator",
			line, len(record), len(file.columnNames), file.separator)
	}
	if slices.Equal(record, file.columnNames) {
		return fmt.Errorf("line %d repeats the header; remove it, or set -no-header if the first line is data", line)
	}
	for j, field := range record {
		if isMissingToken(field) {
			record[j] = ""
		}
	}
	file.rows = append(file.rows, record)
	file.lineNumbers = append(file.lineNumbers, line)
	return nil
}

// validateHeader requires unique column names, at most half of which look like data: a number, a missing
// value, or a value of the same column. Only the first column (often a row index) and empty columns may be
// unnamed.
func (file *csvFile) validateHeader() error {
	var (
		nameCount, dataCount int
		firstErr             error
	)
	for j, name := range file.columnNames {
		values := file.getValues(j)
		if name == "" {
			if firstErr == nil && j > 0 && strings.Join(values, "") != "" {
				firstErr = fmt.Errorf("column %d has no name; the first line must be the header, with no title above it", j+1)
			}
			continue
		}
		nameCount++
		_, isNumber := file.parseNumber(name)
		if isNumber || isMissingToken(name) || slices.Contains(values, name) {
			dataCount++
		}
		if first, _ := file.findColumn(name); firstErr == nil && first != j {
			firstErr = fmt.Errorf("two columns are named %q; rename one, or set -no-header if the first line is data", name)
		}
	}
	if 2*dataCount > nameCount {
		return fmt.Errorf("the header is missing: %d of the %d fields in the first line look like data; add a line of non-numeric column names, or set -no-header", dataCount, len(file.columnNames))
	}
	return firstErr
}

// findColumn returns the index of the column with this name. An underscore matches a space.
func (file *csvFile) findColumn(name string) (int, error) {
	key := normalizeText(strings.ReplaceAll(name, "_", " "))
	for j, other := range file.columnNames {
		if normalizeText(strings.ReplaceAll(other, "_", " ")) == key {
			return j, nil
		}
	}
	if len(file.columnNames) == 1 {
		return 0, fmt.Errorf("no column is named %q, and the first line has one field; set -separator, for example to ';' or tab", name)
	}
	return 0, fmt.Errorf("no column is named %q; the columns are %.30q", name, file.columnNames)
}

// getValues returns a copy of column j.
func (file *csvFile) getValues(j int) []string {
	values := make([]string, len(file.rows))
	for i, row := range file.rows {
		values[i] = row[j]
	}
	return values
}

// dropUnlabeledRows removes the rows that have a missing value in classColumn, and returns their count.
func (file *csvFile) dropUnlabeledRows(classColumn int) (droppedCount int) {
	original := *file
	file.rows = nil
	file.lineNumbers = nil
	for i, row := range original.rows {
		if row[classColumn] != "" {
			file.rows = append(file.rows, row)
			file.lineNumbers = append(file.lineNumbers, original.lineNumbers[i])
		}
	}
	return len(original.rows) - len(file.rows)
}

func (file *csvFile) newFieldError(i, j int, problem string) error {
	return fmt.Errorf("line %d, column %q: %.40q %s", file.lineNumbers[i], file.columnNames[j], file.rows[i][j], problem)
}
