package main

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/mat"
)

// An imputer prepares rows for Multiclass, which rejects NaN. It replaces NaN with the training median, and
// appends a missing-value indicator for each feature that had NaN in training.
type imputer struct {
	medians            []float64
	incompleteFeatures []int
}

func fitImputer(x *mat.Dense) imputer {
	rowCount, featureCount := x.Dims()
	m := imputer{medians: make([]float64, featureCount)}
	for j := range featureCount {
		values := slices.DeleteFunc(mat.Col(nil, j, x), math.IsNaN)
		if len(values) < rowCount {
			m.incompleteFeatures = append(m.incompleteFeatures, j)
		}
		if len(values) > 0 {
			slices.Sort(values)
			m.medians[j] = values[len(values)/2]
		}
	}
	return m
}

func (m imputer) imputeRows(x *mat.Dense) *mat.Dense {
	rowCount, featureCount := x.Dims()
	imputed := mat.NewDense(rowCount, featureCount+len(m.incompleteFeatures), nil)
	for i := range rowCount {
		for j, value := range x.RawRowView(i) {
			if math.IsNaN(value) {
				value = m.medians[j]
			}
			imputed.Set(i, j, value)
		}
		for k, j := range m.incompleteFeatures {
			if math.IsNaN(x.At(i, j)) {
				imputed.Set(i, featureCount+k, 1)
			}
		}
	}
	return imputed
}
