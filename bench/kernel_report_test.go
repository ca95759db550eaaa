package main

import (
	"strings"
	"testing"
)

// newTestComparisons returns a small dataset with SVC and a large one without.
func newTestComparisons() []kernelComparison {
	newResult := func(seconds float64, classes ...int) modelResult {
		return modelResult{
			Seconds:     map[string]float64{fitCall: seconds, predictCall: seconds, probabilitiesCall: seconds},
			Predictions: predictions{Classes: classes},
		}
	}
	svcResult := newResult(2, 0, 1)
	delete(svcResult.Seconds, probabilitiesCall)
	return []kernelComparison{
		{"small", 100, []int{0, 1}, map[string]modelResult{kernelModel: newResult(1, 0, 0), randomForest: newResult(8, 1, 0), svc: svcResult}},
		{"large", 20_000, []int{0, 1}, map[string]modelResult{kernelModel: newResult(1, 0, 1), randomForest: newResult(0.5, 0, 1)}},
	}
}

func checkTableRows(t *testing.T, table string, expectedRows ...string) {
	t.Helper()
	for _, row := range expectedRows {
		if !strings.Contains(table, row+"\n") {
			t.Errorf("expected the row %q in\n%s", row, table)
		}
	}
}

func TestFormatMetricTable(t *testing.T) {
	checkTableRows(t, formatMetricTable(accuracyMetric, newTestComparisons()),
		"| Data | `Kernel` | Random forest | SVC |",
		"| large | 1.000 | 1.000 |  |",
		"| Mean of 2 | 0.750 | 0.500 |  |",
		"| Mean of the 1 with SVC | 0.500 | 0.000 | **1.000** |")
}

func TestFormatKernelSpeedTable(t *testing.T) {
	checkTableRows(t, formatKernelSpeedTable(newTestComparisons()),
		"| small | 100 | 1 s | 2.0× (SVC) | 1 s | 2.0× (SVC) | 1 s | 8.0× (Random forest) |",
		"| Geometric mean of 2 | any |  | 1.0× |  | 1.0× |  | 2.0× |",
		"| Geometric mean of 1 | ≥ 4,000 |  | **0.5×** |  | **0.5×** |  | **0.5×** |")
}
