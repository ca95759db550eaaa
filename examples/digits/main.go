// Command digits trains a Multiclass on handwritten digits, evaluates it on held-out rows, plots each
// class's weights, and predicts with a copy loaded from JSON.
package main

import (
	"encoding/json"
	"fmt"
	"log"
	"os"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/palette/moreland"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/vg"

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
	train, test := datasets.Load("digits").Fold(0)
	var m perceptron.Multiclass[string]
	result, err := m.Fit(train.X, train.Classes, nil)
	if err != nil {
		return err
	}
	accuracy, err := m.Accuracy(test.X, test.Classes)
	if err != nil {
		return err
	}
	fmt.Printf("%+v\naccuracy on %d held-out images: %.3f\n", result, len(test.Classes), accuracy)
	if err := drawWeights(&m); err != nil {
		return err
	}

	loaded, err := saveAndLoad(&m, "digits.json")
	if err != nil {
		return err
	}
	labels, err := loaded.Predict(test.X.Slice(0, 15, 0, 64))
	if err != nil {
		return err
	}
	fmt.Printf("predicted by the model in digits.json: %v\n                          true labels: %v\n", labels, test.Classes[:15])
	return nil
}

func saveAndLoad(m *perceptron.Multiclass[string], path string) (loaded perceptron.Multiclass[string], err error) {
	data, err := json.Marshal(m)
	if err != nil {
		return loaded, err
	}
	if err := os.WriteFile(path, data, 0o644); err != nil {
		return loaded, err
	}
	data, err = os.ReadFile(path)
	if err != nil {
		return loaded, err
	}
	err = json.Unmarshal(data, &loaded)
	return loaded, err
}

// A pixelGrid is an 8 × 8 image in row-major order, top row first. It implements plotter.GridXYZ.
type pixelGrid []float64

func (pixelGrid) Dims() (c, r int)     { return 8, 8 }
func (pixelGrid) X(c int) float64      { return float64(c) }
func (pixelGrid) Y(r int) float64      { return float64(r) }
func (p pixelGrid) Z(c, r int) float64 { return p[8*(7-r)+c] }

// drawWeights plots each class's weights as a heat map: red is positive and blue is negative.
func drawWeights(m *perceptron.Multiclass[string]) error {
	var plots []*plot.Plot
	for k, unit := range m.Units {
		// Multiply by StdDev, or the large weights of near-constant pixels would dominate the color scale.
		image := make(pixelGrid, 64)
		for j, w := range unit.Weights {
			image[j] = w * m.Columns[j].StdDev
		}
		heatMap := plotter.NewHeatMap(image, moreland.SmoothBlueRed().Palette(255))
		heatMap.Max = max(heatMap.Max, -heatMap.Min)
		heatMap.Min = -heatMap.Max
		p := plot.New()
		p.Title.Text = m.Classes[k]
		p.HideAxes()
		p.Add(heatMap)
		plots = append(plots, p)
	}
	return picture.Save("digits.png", 1.8*vg.Inch, 2*vg.Inch, plots[:5], plots[5:])
}
