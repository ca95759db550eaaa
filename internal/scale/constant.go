package scale

import (
	"math"

	"perceptron/internal/core"
)

// A column with StdDev < nearlyConstantTolerance·|Mean|, which is eight float32 roundings, may be
// a constant that was rounded to float32. It may also be informative, like a minute of timestamps.
const nearlyConstantTolerance = 0x1p-20

// markNearlyConstant sets StdDev to 0 in nearly constant columns, unless their class means differ.
// An uninformative column's weight would be noise divided by a tiny StdDev, and would dominate
// the score of any later row in which the column changed.
func (c *ColumnCounts) markNearlyConstant(columns []Column) {
	var cols []uint32
	for j, column := range columns {
		if column.StdDev > 0 && column.StdDev < nearlyConstantTolerance*math.Abs(column.Mean) {
			cols = append(cols, uint32(j))
		}
	}
	if cols == nil {
		return
	}
	var classSizes []float64
	for _, v := range c.samples {
		for int(v.Class) >= len(classSizes) {
			classSizes = append(classSizes, 0)
		}
		classSizes[v.Class]++
	}
	sums := make([]float64, len(cols)*len(classSizes)) // of z-scores, by column and class
	c.forEachValue(c.samples, cols, cols, func(k int, v core.Sample, value float64) {
		const maxZScore = 8 // clipped, so that an outlier cannot pass the test
		column := columns[cols[k]]
		sums[k*len(classSizes)+int(v.Class)] += max(-maxZScore, min((value-column.Mean)/column.StdDev, maxZScore))
	})

	// χ² test: for an uninformative column, the between-class sum of squares is χ²-distributed. It must
	// reach about the 0.999 quantile or, with too few rows for that, half the total sum of squares.
	degreesOfFreedom := float64(len(classSizes) - 1)
	minExplained := min(degreesOfFreedom+float64(4*math.Sqrt(2*degreesOfFreedom))+5, float64(len(c.samples))/2)
	for k, j := range cols {
		var explained float64
		for class, classSize := range classSizes {
			explained += core.Square(sums[k*len(classSizes)+class]) / max(classSize, 1)
		}
		if explained < minExplained {
			columns[j].StdDev = 0
		}
	}
}
