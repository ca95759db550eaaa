package perceptron

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"hash/crc32"
	"io"
	"math"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/iotest"

	"perceptron/internal/wire"
)

type serializable interface {
	io.WriterTo
	io.ReaderFrom
}

func newSmallOnline() *Online[string] {
	o := new(Online[string])
	must(o.Learn(nil, []float64{7, 0}, "a", 2))
	must(o.Learn(nil, []float64{-3, 0.5}, "b", 1))
	for i, label := range strings.Fields("a b c d e f g h i j k l m n a b é a") {
		must(o.Learn([]int{i % 3, 1000 * i}, []float64{1, 2.5}, label, 1))
	}
	return o
}

func newSmallKernel() *Kernel[string] {
	return fitKernel(newMatrix([]float64{0, 5, 0}, []float64{1, 5, 0.5}, []float64{0, 5, 2}, []float64{1, 5, -3}), []string{"a", "b", "é", "a"}, nil)
}

// The files in testdata are immutable: every release must load them.
func listBinaryFiles() map[string]serializable {
	return map[string]serializable{
		"testdata/binary1-perceptron.bin": &Perceptron{
			Weights: []float64{0.1, 0, math.Copysign(0, -1), -1e-300}, Bias: -0.8, Activation: Sign,
			Columns: []Column{{2.861, 1.4422}, {}, {1.7e9, 0}, {}},
		},
		"testdata/binary1-multiclass.bin": &Multiclass[string]{
			Classes: []string{"thé", "café", "\xff"},
			Units: []Perceptron{
				{Weights: []float64{1, 0, -2.5}, Bias: 3}, {Weights: []float64{-1, 0, 0}, Activation: Sign},
				{Weights: []float64{2, 0, 7}, Columns: []Column{{0, 1}, {0, 1}, {1, 1}}},
			},
			Columns: []Column{{0, 1}, {0, 1}, {-4, 0.25}},
		},
		"testdata/binary2-kernel.bin": newSmallKernel(),
		"testdata/binary2-online.bin": newSmallOnline(),
	}
}

func newZeroModel(model serializable) serializable {
	return reflect.New(reflect.TypeOf(model).Elem()).Interface().(serializable)
}

func TestBinaryFilesGolden(t *testing.T) {
	for file, expected := range listBinaryFiles() {
		data, actual := must(os.ReadFile(file)), newZeroModel(expected)
		assertEqual(t, "bytes read", must(actual.ReadFrom(iotest.OneByteReader(bytes.NewReader(data)))), len(data))
		if strings.Contains(file, "binary1") { // an Online and a Kernel are saved in a later version
			assertEqual(t, file+", saved again", serializeModel(actual), data)
		}
		switch actual := actual.(type) {
		case *Online[string]:
			assertEqual(t, "classes", actual.Classes(), "[a b c d e f g h i j k l m n é]")
			assertGolden(t, file, must(actual.Scores(nil, []int{1, 4000}, nil)))
		case *Kernel[string]:
			assertEqual(t, "classes", actual.Classes(), "[a b é]")
			assertGolden(t, file, must(actual.Scores(newMatrix([]float64{0, 0, 1}, []float64{1, 5, 0.5}))).RawMatrix().Data)
		default:
			assertEqual(t, file, actual, expected)
		}
	}
}

func TestOnlineReadVersion1(t *testing.T) {
	for _, c := range []struct {
		file, classes string
		row           onlineSample
		scores        []float64
	}{
		{"binary1-online.bin", "[a b c d e f g h i j k l m n é]", onlineSample{cols: []int{1, 4000}}, []float64{
			-1.4673931287994526, 0.8951820159936899, 0.017543859649122806, -1.527891419322056, 1.282277384234337,
			0.03508771929824561, -0.7264666653448031, 0.8141859635904171, 0.05263157894736842, -0.5482663985730424,
			0.6710734161169021, 0.07017543859649122, -0.3323375723714478, 0.490232309213553, 0.2739654987706752,
		}},
		{"binary1-online-dense.bin", "[virginica versicolor setosa]", onlineSample{values: []float64{6, 3, 5, 1.5}}, []float64{
			2.3767371915617646, 5.337357995393532, -6.71409518695522,
		}},
	} {
		var version1, o Online[string]
		must(version1.ReadFrom(bytes.NewReader(must(os.ReadFile("testdata/" + c.file)))))
		must(o.ReadFrom(bytes.NewReader(serializeModel(&version1))))
		assertEqual(t, "classes", o.Classes(), c.classes)
		assertNearScores(t, must(o.Scores(nil, c.row.cols, c.row.values)), c.scores)
		for range 100 {
			must(o.Learn(c.row.cols, c.row.values, o.Classes()[0], 1))
		}
		assertEqual(t, "after a correction", must(o.Predict(c.row.cols, c.row.values)), o.Classes()[0])
	}
}

// encodeOnlineV1 returns a version 1 Online file with consecutive columns from index first,
// each an empty weight vector.
func encodeOnlineV1(classes, columns int, first uint64) []byte {
	e := wire.NewEncoder("Online", 1)
	labels := make([]int, classes)
	for k := range labels {
		labels[k] = k
	}
	encodeClasses(e, labels)
	e.Int(0)
	e.Int(1)
	e.Floats(0, 0, 0)
	e.Int(0)
	e.Floats(make([]float64, 2*classes)...)
	e.Int(columns)
	for range columns {
		for _, v := range []uint64{first, uint64(classes), 0, 1} {
			e.Uint(v)
		}
		e.Floats(0, 0, 0, 0)
		e.Int(0)
		first = 0
	}
	return serializeModel(e)
}

func TestReadFromColumnOverflow(t *testing.T) {
	_, err := new(Online[int]).ReadFrom(bytes.NewReader(encodeOnlineV1(2, 1, 1<<62)))
	if strconv.IntSize == 32 {
		assertError(t, err, nil, "32-bit")
	} else {
		must(0, err)
	}
}

func checkBinaryRoundTrip[M any, P interface {
	*M
	serializable
}](t testingT, model M) {
	t.Helper()
	var loaded M
	must(P(&loaded).ReadFrom(bytes.NewReader(serializeModel(P(&model)))))
	assertEqual(t, "loaded", loaded, model)
}

func TestReadFromCorruption(t *testing.T) {
	for file, model := range listBinaryFiles() {
		data := must(os.ReadFile(file))
		before := serializeModel(model)
		assertRejected := func(data []byte, substring string) {
			assertError(t, getError(model.ReadFrom(bytes.NewReader(data))), nil, substring)
			assertEqual(t, "model unchanged", bytes.Equal(serializeModel(model), before), true)
		}
		for offset := range data {
			assertRejected(data[:offset], "truncated")
			for _, mask := range []byte{1, 0x80, 0xff} {
				corrupt := slices.Clone(data)
				corrupt[offset] ^= mask
				if offset < 8 {
					assertRejected(corrupt, "not a model")
				} else {
					assertRejected(corrupt, "corrupt")
				}
			}
		}
		assertRejected(append(data, 0), "more data")
	}
}

// wrapInEnvelope adds the header and the checksums that docs/format.md specifies to body.
func wrapInEnvelope(version uint32, length uint64, body []byte) []byte {
	order, table := binary.LittleEndian, crc32.MakeTable(crc32.Castagnoli)
	header := order.AppendUint64(order.AppendUint32([]byte("\x89PERCEP\n"), version), length)
	return order.AppendUint32(append(order.AppendUint32(header, crc32.Checksum(header, table)), body...), crc32.Checksum(body, table))
}

func TestSerializationErrors(t *testing.T) {
	multiclassFile := serializeModel(&Multiclass[int]{Classes: []int{1}, Units: []Perceptron{*OR()}})
	for _, c := range []struct {
		target    serializable
		data      []byte
		substring string
	}{
		{new(Perceptron), must(json.Marshal(OR())), "JSON"},
		{new(Perceptron), []byte("GIF89a"), "not a model"},
		{new(Perceptron), wrapInEnvelope(4, 0, nil), "version 4"},
		{new(Perceptron), wrapInEnvelope(1, 1<<50, nil), "truncated"},
		{new(Perceptron), multiclassFile, `kind "Multiclass"`},
		{new(Multiclass[string]), serializeModel(newSmallOnline()), `kind "Online"`},
		{new(Online[int]), serializeModel(OR()), `kind "Perceptron"`},
		{new(Multiclass[string]), multiclassFile, `type "int", not "string"`},
		{new(Online[uint8]), multiclassFile, `type "int", not "uint8"`},
	} {
		assertError(t, getError(c.target.ReadFrom(bytes.NewReader(c.data))), nil, c.substring)
	}
	assertError(t, getError(new(Perceptron).ReadFrom(iotest.ErrReader(io.ErrClosedPipe))), io.ErrClosedPipe)
	for expectedErr, model := range map[error]serializable{ErrNotFitted: new(Multiclass[int]), ErrNonFinite: &Perceptron{Weights: []float64{math.NaN()}}} {
		assertError(t, getError(model.WriteTo(io.Discard)), expectedErr)
	}
}

// encodePerceptronFile returns a Perceptron file whose weights section is the given integers
// followed by one float64.
func encodePerceptronFile(columnCount int, weights ...int) []byte {
	e := wire.NewEncoder("Perceptron", 1)
	e.Int(columnCount)
	e.Int(int(Step))
	e.Floats(0)
	for _, v := range append([]int{0, 0}, weights...) { // the two zeros encode empty Columns
		e.Int(v)
	}
	e.Floats(1)
	return serializeModel(e)
}

func TestReadFromInvalidBody(t *testing.T) {
	must(new(Perceptron).ReadFrom(bytes.NewReader(encodePerceptronFile(3, 1, 2))))
	validFile := encodePerceptronFile(3, 1, 2)
	body := validFile[24 : len(validFile)-4]
	withWeight := func(v float64) []byte {
		return wrapInEnvelope(1, uint64(len(body)), binary.LittleEndian.AppendUint64(slices.Clone(body[:len(body)-8]), math.Float64bits(v)))
	}
	for substring, file := range map[string][]byte{
		"1 × 0 weights":                          encodePerceptronFile(0, 0),
		"column 3 is out of range [0, 3)":        encodePerceptronFile(3, 1, 3),
		"trailing bytes":                         encodePerceptronFile(3, 0),
		"not finite":                             withWeight(math.NaN()),
		"size or index 2 is out of range [0, 1]": encodePerceptronFile(3, 2, 0),
	} {
		p := OR()
		assertError(t, getError(p.ReadFrom(bytes.NewReader(file))), nil, "corrupt", substring)
		assertEqual(t, "model", p, OR())
	}
}

// A limitedWriter accepts capacity bytes, and then returns a short count with err, which may be nil.
type limitedWriter struct {
	capacity int
	err      error
}

func (w *limitedWriter) Write(p []byte) (int, error) {
	n := min(len(p), w.capacity)
	w.capacity -= n
	if n < len(p) {
		return n, w.err
	}
	return n, nil
}

func TestWriteToPartialWrite(t *testing.T) {
	errFull := errors.New("no space left")
	for _, model := range listBinaryFiles() {
		for capacity := range len(serializeModel(model)) {
			for writeErr, expected := range map[error]error{errFull: errFull, nil: io.ErrShortWrite} {
				n, err := model.WriteTo(&limitedWriter{capacity, writeErr})
				assertError(t, err, expected)
				assertEqual(t, "bytes written", n, capacity)
			}
		}
	}
}

func readDeclaredColumnCount(data []byte) (columnCount int) {
	must(wire.Read(bytes.NewReader(data), func(d *wire.Decoder) error {
		switch d.Text() {
		case "Online", onlineWithLimitKind:
			return nil
		case "Multiclass", "Kernel":
			_, _ = decodeClasses[string](d) // after a decoding error, d.Int returns 0
		}
		columnCount = d.Int(maxWeights)
		return nil
	}))
	return columnCount
}

// FuzzReadFrom wraps each body in a valid envelope; otherwise the checksum would reject nearly all.
func FuzzReadFrom(f *testing.F) {
	const maxColumnCount = 1000
	files := must(filepath.Glob("testdata/*.bin"))
	assertAtLeast(f, "seed files", float64(len(files)), float64(len(listBinaryFiles())))
	for _, file := range files {
		data := must(os.ReadFile(file))
		body, version := data[24:len(data)-4], data[8]
		// The fuzz function passes on input that it skips or cannot load, so check that no seed is such input.
		assertEqual(f, file+" in a new envelope", wrapInEnvelope(uint32(version), uint64(len(body)), body), data)
		assertAtLeast(f, file+": maxColumnCount", maxColumnCount, float64(readDeclaredColumnCount(data)))
		f.Add(body, version-1)
	}
	smallKernel := encodeKernelFile(3, fieldValues{"rareClasses": []any{1, 1}})
	f.Add(smallKernel[24:len(smallKernel)-4], uint8(2))
	f.Fuzz(func(t *testing.T, body []byte, versionIndex uint8) {
		data := wrapInEnvelope(uint32(1+versionIndex%3), uint64(len(body)), body)
		if readDeclaredColumnCount(data) > maxColumnCount {
			t.Skip("a small valid file can encode gigabytes of zeros, which is too slow to fuzz")
		}
		for _, model := range []serializable{new(Perceptron), new(Multiclass[string]), new(Online[string]), new(Kernel[string])} {
			if _, err := model.ReadFrom(bytes.NewReader(data)); err != nil {
				continue
			}
			first, reloaded := serializeModel(model), newZeroModel(model)
			must(reloaded.ReadFrom(bytes.NewReader(first)))
			assertEqual(t, "saved again", bytes.Equal(serializeModel(reloaded), first), true)
			if k, ok := model.(*Kernel[string]); ok {
				checkLoadedKernel(t, k)
			}
			if o, ok := model.(*Online[string]); ok {
				for _, label := range []string{"a", "new"} {
					_, _ = o.Learn([]int{0, 1, 2, 1000}, nil, label, 1) // may return an overflow error, but must not panic
					_, _ = o.Predict([]int{0, 1, 2, 1000}, nil)
					_, _ = o.Learn(nil, []float64{-9999, 1, math.NaN(), 3}, label, 1)
					_, _ = o.Probabilities(nil, nil, []float64{-9999, 1, math.NaN(), 3})
				}
			}
		}
	})
}
