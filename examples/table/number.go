package main

import (
	"math"
	"regexp"
	"strconv"
	"strings"
)

// A mostly numeric column with at most maxNumericCategories distinct values and no fractions, such as 1, 2
// and "more", or "36 months" and "60 months", is categorical.
const maxNumericCategories = 10

var (
	// formattedNumberPattern matches locale-formatted numbers and dates: 1,5 or $1 200 or 12% or 1/2/24.
	formattedNumberPattern = regexp.MustCompile(`^[-+−(']?\p{Sc}?\s?[-+−]?\d[\d\s\p{Zs}.,'’:/T-]*(%|\p{Sc}|Z|\))?$`)
	// quantityPattern matches a number with an optional unit, currency or bound: 41.1 mm, 7m2, USD 12 or <5.
	quantityPattern = regexp.MustCompile(`^([A-Z]{3}\p{Zs}|[A-Z]*\p{Sc}|[<>≤≥~≈]=?)?\p{Zs}?[-+−]?\.?\d[\d.,\p{Zs}]*(\D{1,15}\d?)?$`)
	fractionPattern = regexp.MustCompile(`\d[.,]\d`)
	// groupedNumberPattern matches a number whose mark may separate thousands: 1.234 or 1,234.
	groupedNumberPattern = regexp.MustCompile(`^[-+]?[1-9]\d{0,2}[.,]\d{3}$`)
)

// parseNumber parses a finite number that has no thousands separators.
func (format csvFormat) parseNumber(field string) (float64, bool) {
	if format.decimalMark == "," {
		if strings.Contains(field, ".") {
			return 0, false
		}
		field = strings.Replace(field, ",", ".", 1)
	}
	value, err := strconv.ParseFloat(field, 64)
	return value, err == nil && !math.IsInf(value, 0) && !math.IsNaN(value)
}

// parseNumericColumn returns the numbers in column j, with NaN for each missing value.
func (file *csvFile) parseNumericColumn(j int) ([]float64, error) {
	// Spreadsheets separate fields with semicolons in the locales where 1.234 means 1234.
	isAmbiguous := file.separator == ';' && file.decimalMark == ""
	numbers := make([]float64, len(file.rows))
	for i, field := range file.getValues(j) {
		value, isNumber := file.parseNumber(field)
		switch {
		case field == "":
			value = math.NaN()
		case isAmbiguous && groupedNumberPattern.MatchString(field):
			return nil, file.newFieldError(i, j, "is ambiguous; set -decimal to '.' or ',', and remove any thousands separators")
		case !isNumber && formattedNumberPattern.MatchString(field):
			return nil, file.newFieldError(i, j, "is not an unformatted number; remove any symbols and thousands separators, and set -decimal to the file's decimal mark")
		case !isNumber:
			return nil, file.newFieldError(i, j, "is not a number, but the column is numeric; remove any unit, and leave a missing value empty")
		}
		numbers[i] = value
	}
	return numbers, nil
}

// isNumericColumn reports whether column j is meant to hold numbers, even if some or all of them do not
// parse. Reading those as categories would discard their order.
func (file *csvFile) isNumericColumn(j int) bool {
	var (
		presentCount, numberCount, quantityCount int
		hasFraction                              bool
	)
	distinctValues := map[string]bool{}
	for _, field := range file.getValues(j) {
		if field == "" {
			continue
		}
		presentCount++
		distinctValues[field] = true
		_, isNumber := file.parseNumber(field)
		switch {
		case isNumber:
			numberCount++
		case formattedNumberPattern.MatchString(field):
			return true
		case quantityPattern.MatchString(field):
			quantityCount++
		}
		hasFraction = hasFraction || fractionPattern.MatchString(field)
	}
	isMostlyNumeric := 2*(numberCount+quantityCount) > presentCount
	return numberCount == presentCount || isMostlyNumeric && (hasFraction || len(distinctValues) > maxNumericCategories)
}
