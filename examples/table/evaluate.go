package main

import (
	"cmp"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"text/tabwriter"

	"gonum.org/v1/gonum/mat"

	"perceptron"
)

type dataset struct {
	x *mat.Dense
	y []string
}

// splitRows holds out every third row of each class, so that train has every class.
func (data dataset) splitRows() (train, test dataset) {
	var trainRows, testRows []int
	counts := map[string]int{}
	for i, label := range data.y {
		counts[label]++
		if counts[label]%3 == 0 {
			testRows = append(testRows, i)
		} else {
			trainRows = append(trainRows, i)
		}
	}
	return data.selectRows(trainRows), data.selectRows(testRows)
}

func (data dataset) selectRows(rows []int) dataset {
	_, featureCount := data.x.Dims()
	subset := dataset{x: mat.NewDense(len(rows), featureCount, nil)}
	for i, row := range rows {
		subset.x.SetRow(i, data.x.RawRowView(row))
		subset.y = append(subset.y, data.y[row])
	}
	return subset
}

// permuteFeatures returns a copy in which the features in [start, end) are permuted together among the rows.
func (data dataset) permuteFeatures(start, end int) dataset {
	x := mat.DenseCopyOf(data.x)
	for i, source := range rand.New(rand.NewPCG(1, 1)).Perm(len(data.y)) {
		copy(x.RawRowView(i)[start:end], data.x.RawRowView(source)[start:end])
	}
	return dataset{x, data.y}
}

// A modelPair holds the two models to compare. Only multiclass needs imputer, because a Kernel accepts NaN.
type modelPair struct {
	imputer    imputer
	multiclass perceptron.Multiclass[string]
	kernel     perceptron.Kernel[string]
}

type accuracyPair struct{ multiclass, kernel float64 }

func (models *modelPair) computeAccuracy(data dataset) (accuracy accuracyPair, err error) {
	accuracy.multiclass, err = models.multiclass.Accuracy(models.imputer.imputeRows(data.x), data.y)
	if err != nil {
		return accuracy, err
	}
	accuracy.kernel, err = models.kernel.Accuracy(data.x, data.y)
	return accuracy, err
}

// evaluateModels fits both models to two thirds of data, and reports on the other rows.
func evaluateModels(out io.Writer, bar progressBar, data dataset, encoder Encoder, plotPath string) error {
	train, test := data.splitRows()
	models := &modelPair{imputer: fitImputer(train.x)}
	if _, err := models.multiclass.Fit(models.imputer.imputeRows(train.x), train.y, bar.newSettings("fitting Multiclass")); err != nil {
		return err
	}
	if _, err := models.kernel.Fit(train.x, train.y, bar.newSettings("fitting Kernel")); err != nil {
		return err
	}
	baseline, err := models.computeAccuracy(test)
	if err != nil {
		return err
	}
	probabilities, err := models.kernel.Probabilities(test.x)
	if err != nil {
		return err
	}
	ranking, err := models.rankColumns(test, encoder, bar.startTask("ranking columns"))
	if err != nil {
		return err
	}

	heldOut := predictions{probabilities, models.kernel.Classes(), test.y}
	writer := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintf(writer, "\non %d held-out rows\tMulticlass\tKernel\n", len(test.y))
	fmt.Fprintf(writer, "AUC\t-\t%.3f\n", heldOut.computeAUC())
	fmt.Fprintf(writer, "log loss\t-\t%.3f\n", heldOut.computeLogLoss())
	fmt.Fprintf(writer, "accuracy\t%.3f\t%.3f\n", baseline.multiclass, baseline.kernel)
	for _, r := range ranking {
		fmt.Fprintf(writer, "  permutation importance of %.30q\t%.3f\t%.3f\n", r.name, baseline.multiclass-r.multiclass, baseline.kernel-r.kernel)
	}
	if err := writer.Flush(); err != nil || plotPath == "" {
		return err
	}
	return heldOut.saveReliabilityDiagram(plotPath)
}

type permutedColumn struct {
	name string
	accuracyPair
}

// rankColumns returns the accuracy with each column permuted, the lowest first.
func (models *modelPair) rankColumns(test dataset, encoder Encoder, onProgress func(float64) error) ([]permutedColumn, error) {
	var ranking []permutedColumn
	offset := 0
	for k, c := range encoder {
		accuracy, err := models.computeAccuracy(test.permuteFeatures(offset, offset+c.countFeatures()))
		if err != nil {
			return nil, err
		}
		offset += c.countFeatures()
		ranking = append(ranking, permutedColumn{c.Name, accuracy})
		if err := onProgress(float64(k+1) / float64(len(encoder))); err != nil {
			return nil, err
		}
	}
	slices.SortStableFunc(ranking, func(a, b permutedColumn) int {
		return cmp.Compare(a.multiclass+a.kernel, b.multiclass+b.kernel)
	})
	return ranking, nil
}
