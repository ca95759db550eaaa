// Command iris classifies two iris species by petal length and width, prints each update, and plots the
// samples and the decision boundary.
package main

import (
	"fmt"
	"log"
	"slices"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"

	"perceptron"
	"perceptron/examples/internal/picture"
	"perceptron/internal/datasets"
)

func main() {
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func run() error {
	iris := datasets.IrisPetals("virginica")
	x, y := iris.X, iris.Signs("versicolor")

	p := perceptron.Perceptron{Weights: []float64{1, 1}, Activation: perceptron.Sign}
	result, err := p.Fit(x, y, &perceptron.Settings{
		Rate: 0.1, WarmStart: true, InOrder: true,
		OnUpdate: func(row int) {
			fmt.Printf("row %2d, %-10s  w = %5.2f  b = %5.2f\n", row, iris.Classes[row], p.Weights, p.Bias)
		},
	})
	if err != nil {
		return err
	}
	accuracy, err := p.Accuracy(x, y)
	if err != nil {
		return err
	}
	margins, err := p.GeometricMargins(x, y)
	if err != nil {
		return err
	}
	fmt.Printf("%+v\naccuracy %.2f, minimum margin %.4f cm\n", result, accuracy, slices.Min(margins))

	scatter := picture.NewScatterPlot("Iris", [2]string{"petal length (cm)", "petal width (cm)"}, [2]string{"setosa", "versicolor"}, x, y)
	picture.AddLine(scatter, "w·x + b = 0", p, 0, draw.LineStyle{Color: picture.Green, Width: 1.5})
	return picture.Save("iris.png", 6*vg.Inch, 4.5*vg.Inch, []*plot.Plot{scatter})
}
