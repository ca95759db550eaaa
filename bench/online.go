package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"gonum.org/v1/gonum/floats"

	"perceptron"
)

// A baselineModel is the Go baseline: a minimal averaged perceptron that updates only on misclassified
// rows. The weight of a column and a class is weights[column*classCount+class].
type baselineModel struct {
	weights, sums, scores []float32
	stepCount             float32
}

func trainBaseline(d dataset, epochs int) *baselineModel {
	classCount := d.classCount()
	p := &baselineModel{
		weights: make([]float32, classCount*textColumnCount),
		sums:    make([]float32, classCount*textColumnCount),
		scores:  make([]float32, classCount),
	}
	for range epochs {
		for i, cols := range d.sparseRows {
			p.stepCount++
			if class, predicted := d.classes[i], p.predict(cols); predicted != class {
				for _, j := range cols {
					p.weights[j*classCount+class]++
					p.weights[j*classCount+predicted]--
					p.sums[j*classCount+class] += p.stepCount
					p.sums[j*classCount+predicted] -= p.stepCount
				}
			}
		}
	}
	return p
}

func (p *baselineModel) averageWeights() {
	for i, sum := range p.sums {
		p.weights[i] -= sum / p.stepCount
	}
}

func (p *baselineModel) predict(cols []int) (best int) {
	scores := p.scores
	clear(scores)
	for _, j := range cols {
		for class, w := range p.weights[j*len(scores):][:len(scores)] {
			scores[class] += w
		}
	}
	for class, score := range scores {
		if score > scores[best] {
			best = class
		}
	}
	return best
}

type online = perceptron.Online[int]

func trainOnline(d dataset, epochs int) *online {
	o := new(online)
	for range epochs {
		for i, cols := range d.sparseRows {
			must(o.Learn(cols, nil, d.classes[i], 1))
		}
	}
	return o
}

func newPredictor(o *online) func(cols []int) int {
	return func(cols []int) int { return must(o.Predict(cols, nil)) }
}

func computeAccuracy(d dataset, predict func(cols []int) int) float64 {
	correctCount := 0.0
	for i, cols := range d.sparseRows {
		if predict(cols) == d.classes[i] {
			correctCount++
		}
	}
	return correctCount / float64(len(d.sparseRows))
}

var (
	onlineLearnTask = task{
		name: "Online.Learn", peerJob: "online-learn", tolerance: -1,
		prepare: func(d dataset, epochs int) func() []float64 {
			return func() []float64 { trainOnline(d, epochs); return nil }
		},
		baseline: func(d dataset, epochs int) func() { return func() { trainBaseline(d, epochs) } },
		accuracy: func(d dataset, epochs int) []float64 {
			baseline := trainBaseline(d, epochs)
			baseline.averageWeights()
			return []float64{computeAccuracy(*d.test, newPredictor(trainOnline(d, epochs))), computeAccuracy(*d.test, baseline.predict)}
		},
	}
	onlinePredictTask = task{
		name: "Online.Predict", peerJob: "online-predict", tolerance: -1,
		prepare: func(d dataset, epochs int) func() []float64 {
			predict := newPredictor(trainOnline(d, epochs))
			return func() []float64 { computeAccuracy(d, predict); return nil }
		},
		baseline: func(d dataset, epochs int) func() {
			baseline := trainBaseline(d, epochs)
			baseline.averageWeights()
			return func() { computeAccuracy(d, baseline.predict) }
		},
	}
	onlineSaveTask = task{name: "Online.WriteTo", peerJob: "online-save", tolerance: -1, prepare: func(d dataset, epochs int) func() []float64 {
		o := trainOnline(d, epochs)
		return func() []float64 { saveOnline(o); return nil }
	}}
	onlineLoadTask = task{name: "Online.ReadFrom", peerJob: "online-load", tolerance: -1, prepare: func(d dataset, epochs int) func() []float64 {
		saveOnline(trainOnline(d, epochs))
		return func() []float64 {
			file := must(os.Open(onlineModelPath))
			must(new(online).ReadFrom(file))
			check(file.Close())
			return nil
		}
	}}
)

// onlineModelPath is the file that an Online is saved to, since Vowpal Wabbit's time includes file I/O
// too.
var onlineModelPath = filepath.Join(os.TempDir(), fmt.Sprint("perceptron-bench-", os.Getpid()))

func saveOnline(o *online) {
	file := must(os.Create(onlineModelPath))
	must(o.WriteTo(file))
	check(file.Close())
}

// evaluateOnlineOnDense trains an Online on unscaled rows for three shuffled epochs, and returns its
// accuracy on test.
func evaluateOnlineOnDense(train, test dataset) float64 {
	var o online
	r := rand.New(rand.NewPCG(1, 1))
	for range 3 {
		for _, i := range r.Perm(len(train.classes)) {
			must(o.Learn(nil, train.dense.RawRowView(i), train.classes[i], 1))
		}
	}
	return computeDenseAccuracy(test, &o)
}

// evaluateGreedyTagger returns the tagging accuracy with predicted tags as history, in training and
// testing.
func evaluateGreedyTagger() float64 {
	var (
		o                       perceptron.Online[string]
		correctCount, wordCount float64
	)
	train := readSentences("tagged-train")
	for range 5 {
		for _, s := range train {
			previousTag, secondPreviousTag := "", ""
			for i, tag := range s.tags {
				previousTag, secondPreviousTag = must(o.Learn(s.extractFeatures(i, previousTag, secondPreviousTag), nil, tag, 1)), previousTag
			}
		}
	}
	for _, s := range readSentences("tagged-test") {
		previousTag, secondPreviousTag := "", ""
		for i, tag := range s.tags {
			previousTag, secondPreviousTag = must(o.Predict(s.extractFeatures(i, previousTag, secondPreviousTag), nil)), previousTag
			wordCount++
			if previousTag == tag {
				correctCount++
			}
		}
	}
	return correctCount / wordCount
}

func measureHeapBytes() float64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc)
}

// measureServing returns a table row with a text model's size, load time and concurrent throughput.
func measureServing(s datasetSource, epochs int) string {
	d := s.generate()
	nonZeroCount := 0.0
	initialBytes := measureHeapBytes()
	o := trainOnline(d, epochs)
	trainingBytes := measureHeapBytes() - initialBytes
	m := must(o.Multiclass(textColumnCount))
	for _, unit := range m.Units {
		nonZeroCount += float64(floats.Count(func(w float64) bool { return w != 0 }, unit.Weights))
	}
	file := serializeModel(m)
	jsonData := must(json.Marshal(m))
	served := new(online)
	before := measureHeapBytes()
	must(served.ReadFrom(bytes.NewReader(file)))
	servingBytes := measureHeapBytes() - before
	runtime.KeepAlive(m)
	binaryLoadSeconds := measureMinSeconds(func() { must(served.ReadFrom(bytes.NewReader(file))) })
	jsonLoadSeconds := measureMinSeconds(func() { check(json.Unmarshal(jsonData, m)) })

	predict := func(i int) { must(o.Predict(d.sparseRows[i], nil)) }
	learn := func(i int) { must(o.Learn(d.sparseRows[i], nil, d.classes[i], 1)) }
	oneReader := measureThroughput(d, predict)
	twoReaders := measureThroughput(d, predict, predict)
	withWriter := measureThroughput(d, predict, predict, learn)
	return joinCells(s.name, fmt.Sprintf("%.1f MB", trainingBytes/1e6), fmt.Sprintf("%.1f | %.0f", float64(len(file))/nonZeroCount, servingBytes/nonZeroCount),
		formatDuration(binaryLoadSeconds), formatDuration(jsonLoadSeconds),
		fmt.Sprintf("%.0fk | %.0fk | %.0fk and %.0fk", oneReader[0]/1e3, floats.Sum(twoReaders)/1e3, floats.Sum(withWriter[:2])/1e3, withWriter[2]/1e3))
}

// measureThroughput runs each call in its own goroutine for one second, and returns each one's row count.
func measureThroughput(d dataset, calls ...func(row int)) []float64 {
	var (
		stop  atomic.Bool
		group sync.WaitGroup
	)
	counts := make([]float64, len(calls))
	for g, call := range calls {
		group.Go(func() {
			count := 0
			for ; !stop.Load(); count++ {
				call((count + g*len(d.sparseRows)/len(calls)) % len(d.sparseRows))
			}
			counts[g] = float64(count)
		})
	}
	time.Sleep(time.Second)
	stop.Store(true)
	group.Wait()
	return counts
}

func reportServing() string {
	if *dataDirectory == "" {
		return "Not measured: it needs `-data`.\n"
	}
	return formatTable("Model | Training memory | Exported model: bytes/weight on disk | Bytes/weight in memory | `ReadFrom` | `json.Unmarshal` | Rows/s, 1 reader | 2 readers | 2 readers and 1 writer",
		[]string{measureServing(newTaggingSource(), 5), measureServing(newLanguagesSource(), 1)}) +
		fmt.Sprintf("\nWith predicted tags as history, the tagging accuracy is %.4f.\n", evaluateGreedyTagger())
}
