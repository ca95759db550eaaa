package main

import (
	"slices"
	"testing"

	"gonum.org/v1/gonum/mat"
)

func TestParseCategoricalCSV(t *testing.T) {
	d := parseCategoricalCSV([]byte("age,sector,hours,class\n39,State,40,>50K\n50,?,13,<=50K\n38,Private,7.5,>50K\n"))
	expected := mat.NewDense(3, 5, []float64{
		39, 0, 0, 1, 40,
		50, 1, 0, 0, 13,
		38, 0, 1, 0, 7.5,
	})
	if !mat.Equal(d.x, expected) {
		t.Errorf("x =\n%v\nexpected\n%v", mat.Formatted(d.x), mat.Formatted(expected))
	}
	if expectedClasses := []int{1, 0, 1}; !slices.Equal(d.classes, expectedClasses) {
		t.Errorf("classes = %v, expected %v", d.classes, expectedClasses)
	}
}
