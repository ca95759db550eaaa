package main

import (
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/mat"
)

// Only the maxOneHotFeatures most frequent categories get a feature, and only if they occur twice or more.
const maxOneHotFeatures = 50

// An Encoder converts CSV rows to feature rows, in the same way for training and for scoring.
type Encoder []Column

// A Column encodes one CSV column. A numeric column has one feature, with NaN for a missing value. A
// categorical column has a 0/1 feature for each category, and a missing value is a category of its own.
type Column struct {
	Name       string
	IsNumeric  bool
	Min, Max   float64  // the training range of a numeric column
	Categories []string // keys from normalizeText
}

func (c Column) countFeatures() int {
	if c.IsNumeric {
		return 1
	}
	return len(c.Categories)
}

// fitColumn chooses the encoding of column j, and describes it. The Column may have no features.
func fitColumn(file *csvFile, j int, forceCategorical bool) (c Column, summary string, err error) {
	c.Name = file.columnNames[j]
	if forceCategorical || !file.isNumericColumn(j) {
		c.Categories, summary = selectCategories(file.getValues(j))
		return c, summary, nil
	}
	numbers, err := file.parseNumericColumn(j)
	if err != nil {
		return c, "", fmt.Errorf("%w; or list the column in -words or -skip", err)
	}
	numbers = slices.DeleteFunc(numbers, math.IsNaN)
	if len(numbers) == 0 {
		return c, "skipped: all values are missing", nil
	}
	c.IsNumeric = true
	c.Min = slices.Min(numbers)
	c.Max = slices.Max(numbers)
	summary = fmt.Sprintf("numeric, from %g to %g", c.Min, c.Max)
	if missingCount := len(file.rows) - len(numbers); missingCount > 0 {
		summary += fmt.Sprintf("; missing values: %d", missingCount)
	}
	return c, summary, nil
}

func selectCategories(values []string) (keys []string, summary string) {
	replacements := mergeSpellings(values)
	counts := countValues(values)
	for _, category := range sortByFrequency(counts) {
		if counts[category] > 1 && len(keys) < maxOneHotFeatures {
			keys = append(keys, normalizeText(category))
		}
	}
	summary = fmt.Sprintf("%d categories: %s%s", len(counts), joinAbbreviated(formatCounts(counts)), replacements)
	if rareCount := len(counts) - len(keys); rareCount > 0 {
		summary += fmt.Sprintf("; too rare to encode: %d", rareCount)
	}
	return keys, summary
}

// encodeRows returns the features of file, whose columns it finds by name, and notes on the values that
// the features do not represent exactly.
func (e Encoder) encodeRows(file *csvFile) (x *mat.Dense, notes []string, err error) {
	featureCount := 0
	for _, c := range e {
		featureCount += c.countFeatures()
	}
	x = mat.NewDense(len(file.rows), featureCount, nil)
	offset := 0
	for _, c := range e {
		j, err := file.findColumn(c.Name)
		if err != nil {
			return nil, nil, err
		}
		features := x.Slice(0, len(file.rows), offset, offset+c.countFeatures()).(*mat.Dense)
		offset += c.countFeatures()
		if !c.IsNumeric {
			notes = append(notes, c.encodeCategories(features, file.getValues(j))...)
			continue
		}
		numbers, err := file.parseNumericColumn(j)
		if err != nil {
			return nil, nil, err
		}
		notes = append(notes, c.encodeNumbers(features, numbers)...)
	}
	return x, notes, nil
}

// encodeCategories leaves all features 0 for a value that is not in c.Categories.
func (c Column) encodeCategories(features *mat.Dense, values []string) (notes []string) {
	var unseenValues []string
	for i, value := range values {
		if k := slices.Index(c.Categories, normalizeText(value)); k >= 0 {
			features.Set(i, k, 1)
		} else {
			unseenValues = append(unseenValues, value)
		}
	}
	if len(unseenValues) > 0 {
		counts := joinAbbreviated(formatCounts(countValues(unseenValues)))
		notes = append(notes, fmt.Sprintf("column %q: values unseen or rare in training: %d (%s)", c.Name, len(unseenValues), counts))
	}
	return notes
}

func (c Column) encodeNumbers(features *mat.Dense, numbers []float64) (notes []string) {
	features.SetCol(0, numbers)
	var missingCount, outOfRangeCount int
	for _, value := range numbers {
		if math.IsNaN(value) {
			missingCount++
		} else if value < c.Min || value > c.Max {
			outOfRangeCount++
		}
	}
	if missingCount > 0 {
		notes = append(notes, fmt.Sprintf("column %q: missing values: %d", c.Name, missingCount))
	}
	if outOfRangeCount > 0 {
		notes = append(notes, fmt.Sprintf("column %q: values outside the training range, %g to %g: %d", c.Name, c.Min, c.Max, outOfRangeCount))
	}
	return notes
}
