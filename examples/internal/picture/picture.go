// Package picture plots two-dimensional data and linear decision boundaries.
package picture

import (
	"errors"
	"fmt"
	"image/color"
	"math"
	"os"
	"path/filepath"

	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/plot"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
	"gonum.org/v1/plot/vg/vgimg"

	"perceptron"
)

// A colorblind-safe palette.
var (
	Blue   = color.RGBA{0, 114, 178, 255}
	Orange = color.RGBA{213, 94, 0, 255}
	Green  = color.RGBA{0, 158, 115, 255}
)

// NewScatterPlot plots the rows of x. classNames are the legend entries for y ≤ 0 and for y > 0.
func NewScatterPlot(title string, axisLabels, classNames [2]string, x mat.Matrix, y []float64) *plot.Plot {
	p := plot.New()
	p.Title.Text, p.X.Label.Text, p.Y.Label.Text = title, axisLabels[0], axisLabels[1]
	p.Legend.Top, p.Legend.Left = true, true
	for class, style := range []draw.GlyphStyle{
		{Shape: draw.CircleGlyph{}, Color: Blue, Radius: 3},
		{Shape: draw.TriangleGlyph{}, Color: Orange, Radius: 5},
	} {
		var rows []int
		for i, label := range y {
			if (label > 0) == (class == 1) {
				rows = append(rows, i)
			}
		}
		AddPoints(p, classNames[class], x, rows, style)
	}
	// Pad the axes, with extra space at the top for the legend.
	width, height := p.X.Max-p.X.Min, p.Y.Max-p.Y.Min
	p.X.Min, p.X.Max = p.X.Min-width/8, p.X.Max+width/8
	p.Y.Min, p.Y.Max = p.Y.Min-height/8, p.Y.Max+height/3
	return p
}

// AddPoints draws the rows of x with the given indices, and adds name to the legend.
func AddPoints(p *plot.Plot, name string, x mat.Matrix, rows []int, style draw.GlyphStyle) {
	points := &plotter.Scatter{GlyphStyle: style}
	for _, i := range rows {
		points.XYs = append(points.XYs, plotter.XY{X: x.At(i, 0), Y: x.At(i, 1)})
	}
	p.Add(points)
	p.Legend.Add(name, points)
}

// AddLine draws the level set w·x + b = score of model, and adds name to the legend unless it is empty.
func AddLine(p *plot.Plot, name string, model perceptron.Perceptron, score float64, style draw.LineStyle) {
	line := &plotter.Line{XYs: computeEndpoints(p, model, score), LineStyle: style}
	if line.XYs == nil {
		return
	}
	x, y := p.X, p.Y
	p.Add(line)
	p.X, p.Y = x, y // Add extends the axes; restore them, so that the line is clipped
	if name != "" {
		p.Legend.Add(name, line)
	}
}

// computeEndpoints returns a segment of the line w·x + b = score that spans the plot, or nil if both
// weights are 0. It divides by the weight of larger magnitude, so a vertical line needs no special case.
func computeEndpoints(p *plot.Plot, model perceptron.Perceptron, score float64) plotter.XYs {
	wx, wy, offset := model.Weights[0], model.Weights[1], score-model.Bias
	switch {
	case wx == 0 && wy == 0:
		return nil
	case math.Abs(wy) >= math.Abs(wx):
		return plotter.XYs{{X: p.X.Min, Y: (offset - wx*p.X.Min) / wy}, {X: p.X.Max, Y: (offset - wx*p.X.Max) / wy}}
	}
	return plotter.XYs{{X: (offset - wy*p.Y.Min) / wx, Y: p.Y.Min}, {X: (offset - wy*p.Y.Max) / wx, Y: p.Y.Max}}
}

// Save writes a grid of plots, each of size width × height, as a PNG file, and prints its path.
func Save(name string, width, height vg.Length, grid ...[]*plot.Plot) error {
	image := vgimg.New(width*vg.Length(len(grid[0])), height*vg.Length(len(grid)))
	const padding = 10
	tiles := draw.Tiles{Rows: len(grid), Cols: len(grid[0]), PadX: padding, PadY: padding, PadTop: padding, PadBottom: padding, PadLeft: padding, PadRight: padding}
	for r, canvases := range plot.Align(grid, tiles, draw.New(image)) {
		for c, canvas := range canvases {
			grid[r][c].Draw(canvas)
		}
	}
	path, err := filepath.Abs(name)
	if err != nil {
		return err
	}
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	_, err = vgimg.PngCanvas{Canvas: image}.WriteTo(file)
	if err := errors.Join(err, file.Close()); err != nil {
		return err
	}
	fmt.Println("wrote", path)
	return nil
}
