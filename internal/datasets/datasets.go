// Package datasets holds the public data that the tests, the examples and the
// benchmark use. README.md credits it.
package datasets

import (
	"bytes"
	"embed"
	"encoding/csv"
	"slices"
	"strconv"

	"gonum.org/v1/gonum/mat"
)

//go:embed *.csv
var files embed.FS

// Names lists the embedded datasets.
var Names = []string{"iris", "wine", "breast_cancer", "digits", "penguins"}

// A Dataset holds a feature matrix and the class label of each row.
type Dataset struct {
	X       *mat.Dense
	Classes []string
}

// Load returns the dataset called name. It panics if name is not in Names.
func Load(name string) Dataset { return Parse(must(files.ReadFile(name + ".csv"))) }

// Parse parses CSV text with a header row and the class in the last column. It panics on invalid input.
func Parse(text []byte) Dataset {
	records := must(csv.NewReader(bytes.NewReader(text)).ReadAll())[1:]
	featureCount := len(records[0]) - 1
	ds := Dataset{X: mat.NewDense(len(records), featureCount, nil)}
	for i, record := range records {
		for j, field := range record[:featureCount] {
			ds.X.Set(i, j, must(strconv.ParseFloat(field, 64)))
		}
		ds.Classes = append(ds.Classes, record[featureCount])
	}
	return ds
}

// Filter returns a copy of the rows for which keep returns true.
func (ds Dataset) Filter(keep func(row int) bool) Dataset {
	var values []float64
	var classes []string
	for i, class := range ds.Classes {
		if keep(i) {
			values, classes = append(values, ds.X.RawRowView(i)...), append(classes, class)
		}
	}
	return Dataset{mat.NewDense(len(classes), len(values)/len(classes), values), classes}
}

// Fold returns a split for 3-fold cross-validation: test has the rows whose index modulo 3 is fold.
func (ds Dataset) Fold(fold int) (train, test Dataset) {
	return ds.Filter(func(i int) bool { return i%3 != fold }), ds.Filter(func(i int) bool { return i%3 == fold })
}

// Signs returns one-vs-rest labels: +1 for the rows of class and -1 for the others.
func (ds Dataset) Signs(class string) []float64 {
	y := slices.Repeat([]float64{-1}, len(ds.Classes))
	for i := range y {
		if ds.Classes[i] == class {
			y[i] = 1
		}
	}
	return y
}

// IrisPetals returns the petal length and width of the 100 irises that are not
// of excludedSpecies.
func IrisPetals(excludedSpecies string) Dataset {
	iris := Load("iris")
	iris.X = iris.X.Slice(0, 150, 2, 4).(*mat.Dense)
	return iris.Filter(func(i int) bool { return iris.Classes[i] != excludedSpecies })
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}
