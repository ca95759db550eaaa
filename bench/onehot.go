package main

import (
	"bytes"
	"encoding/csv"
	"slices"
	"strconv"

	"gonum.org/v1/gonum/mat"
)

// parseCategoricalCSV parses a CSV file with a header and the class last. It one-hot encodes each column
// that has a non-numeric value, with the categories in sorted order. "?" is a category like any other.
func parseCategoricalCSV(text []byte) dataset {
	records := must(csv.NewReader(bytes.NewReader(text)).ReadAll())[1:]
	columns := make([][]string, len(records[0]))
	for _, record := range records {
		for j, field := range record {
			columns[j] = append(columns[j], field)
		}
	}
	var values []float64 // column-major
	for _, column := range columns[:len(columns)-1] {
		values = append(values, encodeColumn(column)...)
	}
	x := mat.NewDense(len(values)/len(records), len(records), values).T()
	labels := columns[len(columns)-1]
	return newDenseDataset(mat.DenseCopyOf(x), encodeLabels(labels, labels))
}

// encodeColumn returns the fields as numbers if all are numeric, or else their one-hot encoding in
// column-major order.
func encodeColumn(fields []string) []float64 {
	values := make([]float64, len(fields))
	for i, field := range fields {
		value, err := strconv.ParseFloat(field, 64)
		if err != nil {
			return encodeOneHot(fields)
		}
		values[i] = value
	}
	return values
}

func encodeOneHot(fields []string) []float64 {
	categories := encodeLabels(fields, fields)
	values := make([]float64, (slices.Max(categories)+1)*len(fields))
	for i, category := range categories {
		values[category*len(fields)+i] = 1
	}
	return values
}
