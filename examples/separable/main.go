// Command separable plots the decision boundaries of logic gates, and tests pairs of iris species for
// linear separability with FitMaxMargin.
package main

import (
	"errors"
	"fmt"
	"image/color"
	"log"

	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/plot"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"

	"perceptron"
	"perceptron/examples/internal/picture"
	"perceptron/internal/datasets"
)

var (
	petalAxisLabels = [2]string{"petal length (cm)", "petal width (cm)"}
	greenLine       = draw.LineStyle{Color: picture.Green, Width: 1.5}
	blackLine       = draw.LineStyle{Color: color.Black, Width: 1.5}
	dashedLine      = draw.LineStyle{Color: color.Black, Width: 0.7, Dashes: []vg.Length{4, 3}}
)

func main() {
	if err := errors.Join(drawGates(), drawIrises()); err != nil {
		log.Fatal(err)
	}
}

func drawGates() error {
	x := mat.NewDense(4, 2, []float64{0, 0, 0, 1, 1, 0, 1, 1})
	var plots []*plot.Plot
	for _, gate := range []struct {
		title   string
		network *perceptron.Network
	}{
		{title: "AND", network: &perceptron.Network{Output: *perceptron.AND()}},
		{title: "OR", network: &perceptron.Network{Output: *perceptron.OR()}},
		{title: "XOR: between the NAND and OR boundaries", network: perceptron.XOR()},
	} {
		y, err := gate.network.Predict(x)
		if err != nil {
			return err
		}
		scatter := picture.NewScatterPlot(gate.title, [2]string{"first input", "second input"}, [2]string{"output 0", "output 1"}, x, y)
		scatter.Legend.Left, scatter.Y.Max = false, 1.6
		units := []perceptron.Perceptron{gate.network.Output}
		if len(gate.network.Hidden) > 0 {
			units = gate.network.Hidden[0]
		}
		for _, unit := range units {
			picture.AddLine(scatter, "", unit, 0, greenLine)
		}
		plots = append(plots, scatter)
	}
	return picture.Save("gates.png", 3.5*vg.Inch, 3.7*vg.Inch, plots)
}

func drawIrises() error {
	separable, err := plotMaxMargin(datasets.IrisPetals("virginica"))
	if err != nil {
		return err
	}
	notSeparable, err := plotCertificate(datasets.IrisPetals("setosa"))
	if err != nil {
		return err
	}
	return picture.Save("separable.png", 5.5*vg.Inch, 4.5*vg.Inch, []*plot.Plot{separable, notSeparable})
}

func plotMaxMargin(iris datasets.Dataset) (*plot.Plot, error) {
	x, y := iris.X, iris.Signs("versicolor")
	fitted := perceptron.Perceptron{Activation: perceptron.Sign}
	maxMargin := perceptron.Perceptron{Activation: perceptron.Sign}
	if _, err := fitted.Fit(x, y, nil); err != nil {
		return nil, err
	}
	margin, err := maxMargin.FitMaxMargin(x, y)
	if err != nil {
		return nil, err
	}
	fmt.Printf("setosa and versicolor: the maximum margin is %.4f cm\n", margin)

	scatter := picture.NewScatterPlot("Separable", petalAxisLabels, [2]string{"setosa", "versicolor"}, x, y)
	scatter.Y.Min, scatter.Y.Max = -0.8, 3.2 // equal axis scales, so that the margin is not distorted
	scatter.Legend.Left = false
	picture.AddLine(scatter, "Fit", fitted, 0, greenLine)
	picture.AddLine(scatter, "FitMaxMargin", maxMargin, 0, blackLine)
	picture.AddLine(scatter, fmt.Sprintf("margin, %.2f cm", margin), maxMargin, 1, dashedLine)
	picture.AddLine(scatter, "", maxMargin, -1, dashedLine)
	return scatter, nil
}

func plotCertificate(iris datasets.Dataset) (*plot.Plot, error) {
	x, y := iris.X, iris.Signs("virginica")
	p := perceptron.Perceptron{Activation: perceptron.Sign}
	_, err := p.FitMaxMargin(x, y)
	certificate, ok := errors.AsType[*perceptron.NotSeparableError](err)
	if !ok {
		return nil, errors.Join(errors.New("expected a NotSeparableError from FitMaxMargin"), err)
	}
	fmt.Println("versicolor and virginica:", certificate)
	for k, row := range certificate.Rows {
		fmt.Printf("  %.2f × row %d, %s %v\n", certificate.Mix[k], row, iris.Classes[row], x.RawRowView(row))
	}
	scatter := picture.NewScatterPlot("Not separable", petalAxisLabels, [2]string{"versicolor", "virginica"}, x, y)
	picture.AddPoints(scatter, "infeasibility certificate", x, certificate.Rows, draw.GlyphStyle{Shape: draw.RingGlyph{}, Color: color.Black, Radius: 7})
	return scatter, nil
}
