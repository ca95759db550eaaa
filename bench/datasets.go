package main

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"hash/crc32"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"perceptron"
	"perceptron/internal/datasets"
)

// A dataset holds rows and their class indices, which start at 0.
type dataset struct {
	x          mat.Matrix
	dense      *mat.Dense // x in contiguous row-major form; nil if x is sparse
	layout     string     // of x: dense, strided, transposed or sparse
	classes    []int
	sparseRows [][]int  // each sparse row's columns, unsorted and with duplicates
	test       *dataset // the predefined test set, or nil
}

// A datasetSource generates or loads a dataset on demand. generate is nil if the dataset needs -data and
// that flag is not set.
type datasetSource struct {
	name     string
	generate func() dataset
}

func newDenseDataset(x *mat.Dense, classes []int) dataset {
	return dataset{x: x, dense: x, layout: "dense", classes: classes}
}

func (d dataset) classCount() int { return slices.Max(d.classes) + 1 }

// countValues returns the number of stored values: the non-zeros, for sparse rows.
func (d dataset) countValues() (count int) {
	if sparse, ok := d.x.(*perceptron.Sparse); ok {
		sparse.DoNonZero(func(int, int, float64) { count++ })
		return count
	}
	return len(d.dense.RawMatrix().Data)
}

func (d dataset) labels() []float64 {
	y := make([]float64, len(d.classes))
	for i, class := range d.classes {
		y[i] = float64(class)
	}
	return y
}

// sliceRows returns the rows with indices in [lo, hi).
func (d dataset) sliceRows(lo, hi int) mat.Matrix {
	_, cols := d.x.Dims()
	if d.dense != nil {
		return d.dense.Slice(lo, hi, 0, cols)
	}
	return buildSparse(d.sparseRows[lo:hi], cols)
}

func buildSparse(sparseRows [][]int, cols int) *perceptron.Sparse {
	x := perceptron.NewSparse(cols)
	for _, row := range sparseRows {
		check(x.AppendRow(row, nil))
	}
	return x
}

func formatCount(n int) string {
	if n < 1000 {
		return fmt.Sprint(n)
	}
	return fmt.Sprintf("%s,%03d", formatCount(n/1000), n%1000)
}

func formatDatasetName(shape string, classCount int, noise float64) string {
	if classCount > 2 {
		return fmt.Sprintf("%s, %d classes", shape, classCount)
	}
	if noise == 0 {
		return shape + ", separable"
	}
	return shape
}

// newGaussianSource samples n × d standard normal values and labels the rows by the highest of k random
// linear scores. With probability noise, a row gets the next class instead.
func newGaussianSource(n, d, k int, noise float64) datasetSource {
	return datasetSource{formatDatasetName(formatCount(n)+" × "+formatCount(d), k, noise), func() dataset {
		r := rand.New(rand.NewPCG(uint64(k), uint64(d)))
		sampleNormal := func(n, d int) *mat.Dense {
			x := mat.NewDense(n, d, nil)
			x.Apply(func(int, int, float64) float64 { return r.NormFloat64() }, x)
			return x
		}
		hyperplanes, x, classes := sampleNormal(d, k), sampleNormal(n, d), make([]int, n)
		var scores mat.Dense
		scores.Mul(x, hyperplanes)
		for i := range classes {
			classes[i] = floats.MaxIdx(scores.RawRowView(i))
			if r.Float64() < noise {
				classes[i] = (classes[i] + 1) % k
			}
		}
		return newDenseDataset(x, classes)
	}}
}

var xorSource = datasetSource{"XOR, 4 × 2", func() dataset {
	return newDenseDataset(mat.NewDense(4, 2, []float64{0, 0, 0, 1, 1, 0, 1, 1}), []int{0, 1, 1, 0})
}}

// newZipfTextSource samples n documents of about meanLength Zipf-distributed words, hashed into 2^bits
// columns. Random weights assign one of k classes, and 5% of the documents get the next class instead.
func newZipfTextSource(n, bits, meanLength, k int) datasetSource {
	return datasetSource{formatDatasetName(fmt.Sprintf("text %s × 2^%d", formatCount(n), bits), k, 1), func() dataset {
		r := rand.New(rand.NewPCG(uint64(k), uint64(bits)))
		zipf := rand.NewZipf(r, 1.1, 20, 1<<bits-1)
		weights := make([]float64, 1<<bits+k)
		for j := range weights {
			weights[j] = r.NormFloat64()
		}
		d := dataset{layout: "sparse", classes: make([]int, n), sparseRows: make([][]int, n)}
		for i := range n {
			scores := make([]float64, k)
			for range meanLength/2 + r.IntN(meanLength+1) {
				j := int(zipf.Uint64() * 0x9e3779b1 % (1 << bits))
				d.sparseRows[i] = append(d.sparseRows[i], j)
				floats.Add(scores, weights[j:j+k])
			}
			d.classes[i] = floats.MaxIdx(scores)
			if r.Float64() < 0.05 {
				d.classes[i] = (d.classes[i] + 1) % k
			}
		}
		d.x = buildSparse(d.sparseRows, 1<<bits)
		return d
	}}
}

// fortunesSource loads Debian's fortune files as hashed bags of words, labeled by file.
var fortunesSource = datasetSource{"fortunes", func() dataset {
	const cols = 1 << 16
	d := dataset{layout: "sparse"}
	for class, index := range must(filepath.Glob(filepath.Join(fortunesDirectory, "*.dat"))) {
		text := strings.ToLower(string(must(os.ReadFile(strings.TrimSuffix(index, ".dat")))))
		for fortune := range strings.SplitSeq(text, "\n%\n") {
			var row []int
			for word := range strings.FieldsSeq(fortune) {
				row = append(row, int(crc32.ChecksumIEEE([]byte(word))%cols))
			}
			d.sparseRows = append(d.sparseRows, row)
			d.classes = append(d.classes, class)
		}
	}
	rand.New(rand.NewPCG(1, 1)).Shuffle(len(d.sparseRows), func(a, b int) {
		d.sparseRows[a], d.sparseRows[b] = d.sparseRows[b], d.sparseRows[a]
		d.classes[a], d.classes[b] = d.classes[b], d.classes[a]
	})
	d.x = buildSparse(d.sparseRows, cols)
	return d
}}

// fashionSource loads Fashion-MNIST, with unscaled pixel values from 0 to 255.
var fashionSource = datasetSource{"Fashion-MNIST", func() dataset {
	buildSplit := func(name string) dataset {
		pixels := readGzipFile(filepath.Join(fashionDirectory, name+"-images-idx3-ubyte.gz"))[16:]
		labels := readGzipFile(filepath.Join(fashionDirectory, name+"-labels-idx1-ubyte.gz"))[8:]
		x, classes := mat.NewDense(len(labels), 784, nil), make([]int, len(labels))
		x.Apply(func(i, j int, _ float64) float64 { return float64(pixels[784*i+j]) }, x)
		for i, label := range labels {
			classes[i] = int(label)
		}
		return newDenseDataset(x, classes)
	}
	train := buildSplit("train")
	train.test = new(buildSplit("t10k"))
	return train
}}

func readGzipFile(path string) []byte {
	return must(io.ReadAll(must(gzip.NewReader(bytes.NewReader(must(os.ReadFile(path)))))))
}

// encodeLabels maps each label to its index in the sorted, deduplicated vocabulary, or to -1 if it is
// absent.
func encodeLabels(labels, vocabulary []string) []int {
	names := slices.Compact(slices.Sorted(slices.Values(vocabulary)))
	classes := make([]int, len(labels))
	for i, label := range labels {
		classes[i] = slices.Index(names, label)
	}
	return classes
}

// newTabularSource loads name from package datasets, or else from a CSV file in the -data directory.
func newTabularSource(name string) datasetSource {
	if !slices.Contains(datasets.Names, name) && *dataDirectory == "" {
		return datasetSource{name: name}
	}
	return datasetSource{name, func() dataset {
		var t datasets.Dataset
		switch {
		case slices.Contains(datasets.Names, name):
			t = datasets.Load(name)
		case name == "adult": // the only file whose categorical columns are not already one-hot
			return parseCategoricalCSV(readCSVFile(name))
		default:
			t = datasets.Parse(readCSVFile(name))
		}
		return newDenseDataset(t.X, encodeLabels(t.Classes, t.Classes))
	}}
}

// readCSVFile returns the contents of name.csv, or else of name.csv.gz, in the -data directory.
func readCSVFile(name string) []byte {
	path := filepath.Join(*dataDirectory, name+".csv")
	if fileExists(path) {
		return must(os.ReadFile(path))
	}
	return readGzipFile(path + ".gz")
}

// splitFold returns the rows with index i mod 3 == fold as test, and the others as train.
func (d dataset) splitFold(fold int) (train, test dataset) {
	values, classes := map[bool][]float64{}, map[bool][]int{}
	for i, class := range d.classes {
		isHeldOut := i%3 == fold
		values[isHeldOut] = append(values[isHeldOut], d.dense.RawRowView(i)...)
		classes[isHeldOut] = append(classes[isHeldOut], class)
	}
	_, cols := d.x.Dims()
	buildSplit := func(isHeldOut bool) dataset {
		return newDenseDataset(mat.NewDense(len(classes[isHeldOut]), cols, values[isHeldOut]), classes[isHeldOut])
	}
	return buildSplit(false), buildSplit(true)
}

// A split holds training rows and held-out rows.
type split struct{ train, test dataset }

// listSplits returns the predefined split if d has a test set, or else the three cross-validation folds.
func (d dataset) listSplits() (splits []split) {
	if d.test != nil {
		return []split{{d, *d.test}}
	}
	for fold := range 3 {
		train, test := d.splitFold(fold)
		splits = append(splits, split{train, test})
	}
	return splits
}

// evaluateHeldOut returns the mean of score over the splits of d.
func (d dataset) evaluateHeldOut(score func(train, test dataset) float64) (mean float64) {
	splits := d.listSplits()
	for _, s := range splits {
		mean += score(s.train, s.test) / float64(len(splits))
	}
	return mean
}

// oneVsRest relabels class as 1 and all other classes as 0.
func (s datasetSource) oneVsRest(class int) datasetSource {
	return datasetSource{fmt.Sprintf("%s, class %d", s.name, class), func() dataset {
		d := s.generate()
		d.test = nil
		for i := range d.classes {
			if d.classes[i] == class {
				d.classes[i] = 1
			} else {
				d.classes[i] = 0
			}
		}
		return d
	}}
}

// withLayout stores the same dense rows "transposed" (column-major) or "strided" (with row padding).
func (s datasetSource) withLayout(layout string) datasetSource {
	return datasetSource{s.name + ", " + layout, func() dataset {
		d := s.generate()
		n, cols := d.x.Dims()
		d.layout = layout
		if layout == "transposed" {
			d.x = mat.DenseCopyOf(d.x.T()).T()
		} else {
			d.x = mat.DenseCopyOf(d.dense.Grow(0, 3)).Slice(0, n, 0, cols)
		}
		return d
	}}
}
