package main

import (
	"fmt"
	"strings"
)

// formatOnlineSection returns the Online section of performance.md. It also runs the serving benchmark.
func formatOnlineSection(results []jobResult, curves []recoveryCurve, runner *peerRunner) string {
	return strings.Join([]string{formatEnvironment(runner, "vowpalwabbit"), formatOnlineTable(results), reportServing(), formatRecovery(curves)}, "\n")
}

// isOnlineSectionJob reports whether the Online section lists job.
func isOnlineSectionJob(job jobResult) bool {
	return job.Task == onlineLearnTask.name || job.Task == onlinePredictTask.name
}

func formatOnlineTable(results []jobResult) string {
	var rows []string
	for _, result := range results {
		if !isOnlineSectionJob(result) {
			continue
		}
		accuracies := make([]float64, 3) // 0 is an empty cell
		copy(accuracies, result.Accuracy)
		rows = append(rows, joinCells(result.Data, result.Task, formatDuration(result.Ours),
			formatRatio(result.Peers[goBaseline].Seconds/result.Ours), formatRatio(result.Peers[vowpalWabbit].Seconds/result.Ours), formatAccuracies(accuracies)))
	}
	if rows == nil {
		return fmt.Sprintf("No job was selected; `-data` is %q.\n", *dataDirectory)
	}
	return formatTable("Data | Call | Time | Speedup over Go baseline | Speedup over Vowpal Wabbit | `Online` accuracy | Go baseline accuracy | Vowpal Wabbit accuracy", rows)
}
