package main

import (
	"image/color"
	"log"
	"os"
	"slices"
	"strings"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
)

const (
	performancePath = "../docs/performance.md"
	beginMarker     = "<!-- Begin generated section. -->\n"
	endMarker       = "<!-- End generated section. -->\n"
	onlineHeading   = "## Online\n"
	kernelHeading   = "## Kernel\n"
)

// editGeneratedText applies edit to the text between the markers of performance.md.
func editGeneratedText(edit func(generated string) string) {
	prefix, rest, _ := strings.Cut(string(must(os.ReadFile(performancePath))), beginMarker)
	generated, suffix, found := strings.Cut(rest, endMarker)
	if !found {
		log.Panicf("%s must contain the marker lines %q and %q", performancePath, beginMarker, endMarker)
	}
	check(os.WriteFile(performancePath, []byte(prefix+beginMarker+edit(generated)+endMarker+suffix), 0o600))
}

// replaceSection returns text with body between heading and the next level-2 heading, or the end of text.
func replaceSection(text, heading, body string) string {
	prefix, rest, found := strings.Cut(text, "\n"+heading)
	if !found {
		log.Panicf("the generated text of %s must contain the heading %q", performancePath, heading)
	}
	suffix := "\n"
	if index := strings.Index(rest, "\n## "); index >= 0 {
		suffix = rest[index:]
	}
	return prefix + "\n" + heading + "\n" + body + suffix
}

// writeSection replaces the section under heading in performance.md with body.
func writeSection(heading, body string) {
	editGeneratedText(func(generated string) string { return replaceSection(generated, heading, body) })
}

// writeDocs replaces the generated text of performance.md with summary, and rewrites jobs.md and both plots.
func writeDocs(summary, jobsTable string, results []jobResult, curves []recoveryCurve) {
	editGeneratedText(func(string) string { return "\n" + summary + "\n" })
	check(os.WriteFile("../docs/jobs.md", []byte(jobsPreamble+jobsTable), 0o600))
	check(plotRatios(results).Save(9*vg.Inch, 8*vg.Inch, "../docs/performance.png"))
	writeRecoveryPlot(curves)
}

func writeRecoveryPlot(curves []recoveryCurve) {
	check(plotRecovery(curves).Save(7*vg.Inch, 3*vg.Inch, "../docs/recovery.png"))
}

const jobsPreamble = `# Benchmark jobs

The benchmark generates this page; [bench/README.md](../bench/README.md#method) describes the method.
A job is one call on one dataset. A speedup is the fastest peer's time divided by this library's.

| Column | Meaning |
|---|---|
| Read time | the time for all cores to read the data once, on datasets of over a million values |
| AVX2 | the speedup with AVX-512 disabled on both sides; empty if the processor has no AVX-512 |
| Cold start | the speedup of the first call in a new process |
| purego | the speedup with this library's assembly disabled |

`

// plotRatios plots the speedups, with a row for each call and a point for each dataset.
func plotRatios(results []jobResult) *plot.Plot {
	var calls []string
	for _, t := range results {
		calls = append(calls, t.Task)
	}
	slices.Sort(calls)
	calls = slices.Compact(calls)
	slices.Reverse(calls)
	var points plotter.XYs
	for _, t := range results {
		points = append(points, plotter.XY{X: t.ratio(), Y: float64(slices.Index(calls, t.Task))})
	}

	p := plot.New()
	p.Title.Text = "Speedup over the fastest peer: one point per dataset, lines at 1× and 2×"
	p.X.Scale = plot.LogScale{}
	var ticks plot.ConstantTicks
	for _, ratio := range []float64{0.01, 0.1, 0.5, 1, 2, 4, 10, 30, 100, 1000} {
		ticks = append(ticks, plot.Tick{Value: ratio, Label: strings.Replace(formatRatio(ratio), ".0×", "×", 1)})
	}
	p.X.Tick.Marker = ticks
	p.NominalY(calls...)
	grid := plotter.NewGrid()
	grid.Vertical.Color, grid.Horizontal.Color = nil, color.Gray{Y: 225}
	p.Add(grid)
	for _, ratio := range []float64{1, 2} {
		line := must(plotter.NewLine(plotter.XYs{{X: ratio, Y: -0.5}, {X: ratio, Y: float64(len(calls)) - 0.5}}))
		line.Color = color.Gray{Y: 110}
		p.Add(line)
	}
	scatter := must(plotter.NewScatter(points))
	scatter.GlyphStyle = draw.GlyphStyle{Shape: draw.CircleGlyph{}, Radius: 3, Color: color.NRGBA{R: 0, G: 114, B: 178, A: 160}}
	p.Add(scatter)
	return p
}
