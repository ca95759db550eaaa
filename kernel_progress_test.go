package perceptron

import (
	"bytes"
	"fmt"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/mat"
)

// generateSlowDataset returns a dataset on which Kernel.Fit calls OnProgress several times. The calls
// follow a timer, so it doubles the rows until there are enough.
func generateSlowDataset() (*mat.Dense, []int) {
	const minCallCount, maxRowCount = 6, 1 << 19
	for rowCount := 1 << 12; rowCount <= maxRowCount; rowCount *= 2 {
		x, y := generatePortableDataset(rowCount, 8, 3, 1, 0.05)
		callCount := 0
		fitKernel(x, y, &Settings{OnProgress: func(float64) error { callCount++; return nil }})
		if callCount >= minCallCount {
			return x, y
		}
	}
	panic(fmt.Sprintf("Fit of %d rows called OnProgress fewer than %d times", maxRowCount, minCallCount))
}

func TestKernelProgressFractions(t *testing.T) {
	x, y := generateSlowDataset()
	for name, c := range map[string]struct {
		x mat.Matrix
		y []int
	}{"exact fit": {newTruthInputs(2), []int{0, 1, 1, 0}}, "many rows": {x, y}} {
		t.Run(name, func(t *testing.T) {
			var (
				actual, expected Kernel[int]
				fractions        []float64
			)
			stack := make([]byte, 1<<14)
			result := must(actual.Fit(c.x, c.y, &Settings{OnProgress: func(fraction float64) error {
				if trace := string(stack[:runtime.Stack(stack, false)]); !strings.Contains(trace, "testing.tRunner") {
					t.Errorf("actual stack %s, expected the caller's goroutine", trace)
				}
				fractions = append(fractions, fraction)
				return nil
			}}))
			assertEqual(t, "result", result, must(expected.Fit(c.x, c.y, nil)))
			assertEqual(t, "identical serialized model", bytes.Equal(serializeModel(&actual), serializeModel(&expected)), true)
			assertEqual(t, "first fraction", fractions[0], 0)
			assertEqual(t, "fractions are sorted", slices.IsSorted(fractions), true)
			assertEqual(t, "index of fraction 1", slices.Index(fractions, 1), len(fractions)-1)
		})
	}
}

func TestKernelProgressConcurrentFailure(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(3))
	x, y := generateSlowDataset()
	k := fitKernel(newTruthInputs(2), []int{0, 1, 1, 0}, nil)
	before := serializeModel(k)
	for _, minFraction := range []float64{0, 1e-9, 0.5, 1} {
		for _, shouldPanic := range []bool{false, true} {
			t.Run(fmt.Sprintf("fraction %v, panic %v", minFraction, shouldPanic), func(t *testing.T) {
				var (
					failureCount int
					recovered    any
				)
				result, err := func() (Result, error) {
					defer func() { recovered = recover() }()
					return k.Fit(x, y, &Settings{OnProgress: func(fraction float64) error {
						if fraction < minFraction {
							return nil
						}
						failureCount++
						if shouldPanic {
							panic(errProgress)
						}
						return errProgress
					}})
				}()
				// A goroutine that has signaled its completion may still be returning.
				stacks := slices.DeleteFunc(findLibraryGoroutines(), func(stack string) bool { return !isTrainingStack(stack) })
				assertEqual(t, "goroutines still training", stacks, []string{})
				if shouldPanic {
					assertEqual(t, "panic value", recovered, errProgress)
				} else {
					assertError(t, err, errProgress, "Settings.OnProgress")
				}
				assertEqual(t, "failed calls", failureCount, 1)
				assertEqual(t, "result", result, Result{})
				assertEqual(t, "model unchanged", bytes.Equal(serializeModel(k), before), true)
			})
		}
	}
}

// isTrainingStack reports whether a goroutine is in internal/dual and is not exiting.
func isTrainingStack(stack string) bool {
	return strings.Contains(stack, "/internal/dual.") && !strings.Contains(stack, "runtime.Goexit")
}

// findLibraryGoroutines returns the stack traces of the goroutines, other than the caller's,
// that are executing a function of this module's internal packages.
func findLibraryGoroutines() (stacks []string) {
	buffer := make([]byte, 1<<16)
	length := runtime.Stack(buffer, true)
	for length == len(buffer) { // truncated
		buffer = make([]byte, 2*len(buffer))
		length = runtime.Stack(buffer, true)
	}
	framePrefix := "\n" + reflect.TypeFor[Perceptron]().PkgPath() + "/internal/"
	stacks = strings.Split(string(buffer[:length]), "\n\n")[1:] // the caller's is first
	return slices.DeleteFunc(stacks, func(stack string) bool { return !strings.Contains(stack, framePrefix) })
}
