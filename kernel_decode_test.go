package perceptron

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math"
	"slices"
	"testing"

	"perceptron/internal/asm"
	"perceptron/internal/dual"
	"perceptron/internal/wire"
)

// fieldValues maps the name of a field of a Kernel file to a value for encodeValues.
type fieldValues map[string]any

// encodeValues appends each value in the encoding of its type. A []any is a sequence of values.
func encodeValues(e *wire.Encoder, values ...any) {
	for _, value := range values {
		switch v := value.(type) {
		case int:
			e.Int(v)
		case bool:
			e.Bool(v)
		case float32:
			e.Float32(v)
		case float64:
			e.Floats(v)
		case int64: // a bin edge
			binary.LittleEndian.PutUint64(e.Bytes(8), uint64(v))
		case []byte:
			copy(e.Bytes(len(v)), v)
		case []string:
			encodeClasses(e, v)
		case []any:
			encodeValues(e, v...)
		default:
			panic(fmt.Sprintf("encodeValues: unsupported type %T", v))
		}
	}
}

// encodeKernelFile returns a file with two classes, two binary features and two leaves. It is valid
// unless overrides replaces a field with an invalid value.
func encodeKernelFile(version uint32, overrides fieldValues) []byte {
	field := func(name string, defaultValues ...any) any {
		if value, isSet := overrides[name]; isSet {
			return value
		}
		return defaultValues
	}
	e, zeroEdge := wire.NewEncoder("Kernel", version), []any{true, int64(0)}
	encodeValues(e, field("classes", []string{"a", "b"}), field("columnCount", 2), field("threshold", 2.0))
	if version < 3 {
		encodeValues(e, field("featureCount", 2), 0, field("metricWeight", 255), field("edges", zeroEdge), field("secondColumn", 0), 255, zeroEdge)
	} else {
		encodeValues(e,
			field("isCalibrated", true),
			field("features", field("featureCount", 2),
				field("firstColumn", 0), field("missingBin", 255), field("edges", zeroEdge), field("secondColumn", 1), 0, zeroEdge),
			field("additive", true, field("bias", 0.5), field("shift", 7), field("cell", float32(1)), float32(-1), 7, float32(0), float32(2)),
			true, field("kernelWeight", 1.0), field("rareClasses", 0), field("metric", field("metricFeatures", 2, 0, 0), []byte{255, 255}))
	}
	encodeValues(e, field("tree",
		false, make([]byte, 12),
		true, 1, 0, 1, 0, 0,
		true, field("gamma", 1), field("supportCount", 1), make([]byte, 8),
		field("leafClasses", field("leafClassCount", 1), field("leafClass", 1), field("alphaCount", 1), field("supportIndex", 0), field("alpha", float32(1)))))
	return serializeModel(e)
}

// newUnbalancedTree returns the values of a tree whose deepest node has the given depth.
func newUnbalancedTree(depth int) []any {
	split, leaf := []any{false, make([]byte, 12)}, []any{true, 1, 0, 1, 0, 0}
	return slices.Concat(slices.Repeat(split, depth), slices.Repeat(leaf, depth+1))
}

// The sort keys of -math.MaxFloat64 and +Inf.
const minEdgeKey, maxEdgeKey int64 = -0x3ff8 << 48, 0x3ff8 << 48

func TestKernelReadFromValidBody(t *testing.T) {
	for name, overrides := range map[string]fieldValues{
		"defaults":        nil,
		"lowest edge":     {"edges": []any{true, minEdgeKey}},
		"highest edge":    {"edges": []any{true, maxEdgeKey}},
		"equal edges":     {"edges": []any{false, make([]byte, 8*255)}},
		"repeated column": {"secondColumn": 0},
		"rare class":      {"rareClasses": []any{1, 1}},
		"deepest tree":    {"tree": newUnbalancedTree(1000)},
		"largest gamma":   {"gamma": int(asm.MaxGamma)},
		"largest values":  {"bias": 0x1p90, "cell": float32(-0x1p90), "alpha": float32(0x1p90), "kernelWeight": 0x1p90},
	} {
		t.Run(name, func(t *testing.T) {
			for _, version := range []uint32{2, 3} {
				var k Kernel[string]
				assertEqual(t, fmt.Sprint("error in version ", version), getError(k.ReadFrom(bytes.NewReader(encodeKernelFile(version, overrides)))), nil)
				checkLoadedKernel(t, &k)
			}
		})
	}
}

func TestKernelReadFromInvalidBody(t *testing.T) {
	formatRangeError := func(maxValue int) string { return fmt.Sprintf("%d is out of range [0, %d]", maxValue+1, maxValue) }
	const indexError = "index 2 is out of range [0, 2)"
	k := newSmallKernel()
	before := serializeModel(k)
	for _, c := range []struct {
		name      string
		version   uint32
		overrides fieldValues
		expected  string
	}{
		{"version 1", 1, nil, "the format version is 1"},
		{"unsorted classes", 3, fieldValues{"classes": []string{"b", "a"}}, "expected ascending order"},
		{"one class", 3, fieldValues{"classes": []string{"a"}}, "the class count is 1"},
		{"no columns", 3, fieldValues{"columnCount": 0}, "the column count is 0"},
		{"column count", 3, fieldValues{"columnCount": maxWeights + 1}, formatRangeError(maxWeights)},
		{"zero threshold", 3, fieldValues{"threshold": 0.0}, "the threshold is 0"},
		{"negative threshold", 3, fieldValues{"threshold": -1.0}, "-1 is negative"},
		{"NaN threshold", 3, fieldValues{"threshold": math.NaN()}, "not finite"},
		{"Boolean", 3, fieldValues{"isCalibrated": 2}, formatRangeError(1)},
		{"feature count", 3, fieldValues{"featureCount": 2*dual.MaxColumns + 1}, formatRangeError(2 * dual.MaxColumns)},
		{"feature column", 3, fieldValues{"secondColumn": 2}, formatRangeError(1)},
		{"descending columns", 3, fieldValues{"firstColumn": 1, "secondColumn": 0}, "column 0, expected at least 1"},
		{"missing bin", 3, fieldValues{"missingBin": 256}, formatRangeError(255)},
		{"edge below the minimum", 3, fieldValues{"edges": []any{true, minEdgeKey - 1}}, "bin edge 0"},
		{"edge above the maximum", 3, fieldValues{"edges": []any{true, maxEdgeKey + 1}}, "bin edge 0"},
		{"descending edges", 3, fieldValues{"edges": []any{false, int64(1), make([]byte, 8*254)}}, "bin edge 1"},
		{"truncated edges", 3, fieldValues{"edges": false}, "a field is truncated"},
		{"bias", 3, fieldValues{"bias": -0x1p91}, "a coefficient is"},
		{"table shift", 3, fieldValues{"shift": 8}, formatRangeError(7)},
		{"truncated table", 3, fieldValues{"shift": 0}, "a table is truncated"},
		{"table cell", 3, fieldValues{"cell": float32(0x1p91)}, "a coefficient is"},
		{"negative kernel weight", 3, fieldValues{"kernelWeight": -1.0}, "-1 is negative"},
		{"kernel weight", 3, fieldValues{"kernelWeight": 0x1p91}, "the kernel's weight"},
		{"kernel weight times threshold", 3, fieldValues{"kernelWeight": 2.0, "threshold": 1e308}, "the kernel's weight"},
		{"rare class count", 3, fieldValues{"rareClasses": 1000}, "1000 is out of range"},
		{"rare class", 3, fieldValues{"rareClasses": []any{1, 2}}, indexError},
		{"metric feature", 3, fieldValues{"metricFeatures": []any{2, 2, 0}}, indexError},
		{"tree depth", 3, fieldValues{"tree": newUnbalancedTree(1001)}, "depth 1001"},
		{"truncated split", 3, fieldValues{"tree": false}, "a field is truncated"},
		{"zero gamma", 3, fieldValues{"gamma": 0}, "gamma is 0"},
		{"gamma", 3, fieldValues{"gamma": int(asm.MaxGamma) + 1}, formatRangeError(asm.MaxGamma)},
		{"support vector count", 3, fieldValues{"supportCount": 3}, formatRangeError(2)},
		{"leaf without classes", 3, fieldValues{"leafClasses": 0}, "a leaf's class count is 0"},
		{"leaf class count", 3, fieldValues{"leafClassCount": 5}, formatRangeError(4)},
		{"leaf class", 3, fieldValues{"leafClass": 2}, indexError},
		{"alpha count", 3, fieldValues{"alphaCount": 2}, formatRangeError(1)},
		{"support vector index", 3, fieldValues{"supportIndex": 1}, "index 1 is out of range [0, 1)"},
		{"alpha", 3, fieldValues{"alpha": float32(0x1p91)}, "a coefficient is"},
		{"NaN alpha", 3, fieldValues{"alpha": float32(math.NaN())}, "not finite"},
		{"trailing byte", 3, fieldValues{"alpha": []any{float32(1), 0}}, "1 trailing bytes"},
		{"version 2 feature count", 2, fieldValues{"featureCount": dual.MaxColumns + 1}, formatRangeError(dual.MaxColumns)},
		{"version 2 column", 2, fieldValues{"secondColumn": 1}, "index 2 is out of range [1, 2)"},
		{"version 2 metric weight", 2, fieldValues{"metricWeight": 256}, formatRangeError(255)},
	} {
		t.Run(c.name, func(t *testing.T) {
			assertError(t, getError(k.ReadFrom(bytes.NewReader(encodeKernelFile(c.version, c.overrides)))), nil, "corrupt", c.expected)
			assertEqual(t, "model unchanged", bytes.Equal(serializeModel(k), before), true)
		})
	}
}
