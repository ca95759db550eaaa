package main

import "gonum.org/v1/gonum/mat"

// The dense Online jobs pass each row as values with nil cols. Their only peer is Vowpal Wabbit.

// newDenseOnlineSource returns a Gaussian dataset of 4 classes with 5% label noise, with rowCount training
// rows and a test set from the same distribution.
func newDenseOnlineSource(rowCount, columnCount int) datasetSource {
	const classCount, labelNoise, testRowCount = 4, 0.05, 2000
	name := newGaussianSource(rowCount, columnCount, classCount, labelNoise).name
	return datasetSource{name, func() dataset {
		all := newGaussianSource(rowCount+testRowCount, columnCount, classCount, labelNoise).generate()
		copyRows := func(lo, hi int) dataset {
			return newDenseDataset(mat.DenseCopyOf(all.sliceRows(lo, hi)), all.classes[lo:hi])
		}
		train := copyRows(0, rowCount)
		train.test = new(copyRows(rowCount, rowCount+testRowCount))
		return train
	}}
}

func trainDenseOnline(d dataset, epochs int) *online {
	o := new(online)
	for range epochs {
		for i, class := range d.classes {
			must(o.Learn(nil, d.dense.RawRowView(i), class, 1))
		}
	}
	return o
}

func computeDenseAccuracy(d dataset, o *online) float64 {
	correctCount := 0.0
	for i, class := range d.classes {
		if must(o.Predict(nil, d.dense.RawRowView(i))) == class {
			correctCount++
		}
	}
	return correctCount / float64(len(d.classes))
}

var (
	denseOnlineLearnTask = task{
		name: onlineLearnTask.name, peerJob: onlineLearnTask.peerJob, tolerance: -1,
		prepare: func(d dataset, epochs int) func() []float64 {
			return func() []float64 {
				trainDenseOnline(d, epochs)
				return nil
			}
		},
		accuracy: func(d dataset, epochs int) []float64 {
			return []float64{computeDenseAccuracy(*d.test, trainDenseOnline(d, epochs)), 0} // 0: no Go baseline
		},
	}
	denseOnlinePredictTask = task{
		name: onlinePredictTask.name, peerJob: onlinePredictTask.peerJob, tolerance: -1,
		prepare: func(d dataset, epochs int) func() []float64 {
			o := trainDenseOnline(d, epochs)
			return func() []float64 {
				computeDenseAccuracy(d, o)
				return nil
			}
		},
	}
)
