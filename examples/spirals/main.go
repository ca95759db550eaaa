// Command spirals plots the decision regions of Multiclass and Kernel on the two-spirals problem.
package main

import (
	"fmt"
	"image"
	"image/color"
	"log"
	"math"
	"math/rand/v2"

	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/plot"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"

	"perceptron"
	"perceptron/examples/internal/picture"
)

// A classifier has the methods that Multiclass and Kernel have in common.
type classifier interface {
	Fit(x mat.Matrix, y []int, s *perceptron.Settings) (perceptron.Result, error)
	PredictRow(row []float64) (int, error)
	Accuracy(x mat.Matrix, y []int) (float64, error)
}

func main() {
	linearPlot, err := trainAndPlot("Multiclass", new(perceptron.Multiclass[int]))
	if err != nil {
		log.Fatal(err)
	}
	kernelPlot, err := trainAndPlot("Kernel", new(perceptron.Kernel[int]))
	if err != nil {
		log.Fatal(err)
	}
	if err := picture.Save("spirals.png", 3.6*vg.Inch, 3.8*vg.Inch, []*plot.Plot{linearPlot, kernelPlot}); err != nil {
		log.Fatal(err)
	}
}

// generateSpirals samples rowCount points, with Gaussian noise, from two spirals of two turns each.
func generateSpirals(rowCount int, seed uint64) (*mat.Dense, []int) {
	r := rand.New(rand.NewPCG(seed, 0))
	x, y := mat.NewDense(rowCount, 2, nil), make([]int, rowCount)
	for i := range y {
		y[i] = i % 2
		radius := 0.1 + 0.9*r.Float64()
		sin, cos := math.Sincos(math.Pi * (4*radius + float64(y[i])))
		x.SetRow(i, []float64{radius*cos + 0.025*r.NormFloat64(), radius*sin + 0.025*r.NormFloat64()})
	}
	return x, y
}

func trainAndPlot(name string, model classifier) (*plot.Plot, error) {
	x, y := generateSpirals(600, 1)
	if _, err := model.Fit(x, y, nil); err != nil {
		return nil, err
	}
	accuracy, err := model.Accuracy(generateSpirals(5000, 2))
	if err != nil {
		return nil, err
	}
	regions, err := renderDecisionRegions(model)
	if err != nil {
		return nil, err
	}
	p := plot.New()
	p.Title.Text = fmt.Sprintf("%s: %.1f%% test accuracy", name, 100*accuracy)
	fmt.Println(p.Title.Text)
	p.HideAxes()
	p.Add(plotter.NewImage(regions, -axisLimit, -axisLimit, axisLimit, axisLimit))
	styles := []draw.GlyphStyle{
		{Shape: draw.CircleGlyph{}, Color: picture.Blue, Radius: 1.6},
		{Shape: draw.PyramidGlyph{}, Color: picture.Orange, Radius: 2.2},
	}
	points := &plotter.Scatter{GlyphStyleFunc: func(i int) draw.GlyphStyle { return styles[y[i]] }}
	for i := range y {
		points.XYs = append(points.XYs, plotter.XY{X: x.At(i, 0), Y: x.At(i, 1)})
	}
	p.Add(points)
	return p, nil
}

// Both axes span [-axisLimit, axisLimit].
const axisLimit = 1.15

// renderDecisionRegions colors each pixel by its predicted class.
func renderDecisionRegions(model classifier) (image.Image, error) {
	const imageSize = 400
	palette := color.Palette{color.RGBA{204, 227, 240, 255}, color.RGBA{249, 223, 204, 255}}
	regions := image.NewPaletted(image.Rect(0, 0, imageSize, imageSize), palette)
	toCoordinate := func(pixel int) float64 { return axisLimit * (2*(float64(pixel)+0.5)/imageSize - 1) }
	for pixelY := range imageSize {
		for pixelX := range imageSize {
			class, err := model.PredictRow([]float64{toCoordinate(pixelX), -toCoordinate(pixelY)})
			if err != nil {
				return nil, err
			}
			regions.SetColorIndex(pixelX, pixelY, uint8(class))
		}
	}
	return regions, nil
}
