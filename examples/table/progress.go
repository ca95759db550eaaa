package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"golang.org/x/term"

	"perceptron"
)

const (
	progressDelay    = 300 * time.Millisecond // a shorter task shows no bar
	progressBarWidth = 30
)

// A progressBar reports on one task at a time, and cancels it when ctx is done.
type progressBar struct {
	ctx      context.Context
	terminal io.Writer // nil if stderr is not a terminal
}

func newProgressBar(ctx context.Context, stderr io.Writer) progressBar {
	if file, ok := stderr.(*os.File); ok && term.IsTerminal(int(file.Fd())) {
		return progressBar{ctx, file}
	}
	return progressBar{ctx: ctx}
}

// startTask returns a callback for Settings.OnProgress. It erases the bar on completion or cancellation.
func (bar progressBar) startTask(name string) func(fraction float64) error {
	start := time.Now()
	return func(fraction float64) error {
		err := context.Cause(bar.ctx)
		if bar.terminal == nil || time.Since(start) < progressDelay {
			return err
		}
		filled := strings.Repeat("=", int(fraction*progressBarWidth))
		line := fmt.Sprintf("%s [%-*s] %3.0f%%", name, progressBarWidth, filled, 100*fraction)
		if fraction == 1 || err != nil {
			line = strings.Repeat(" ", len(line)+len("^C")) + "\r"
		}
		fmt.Fprint(bar.terminal, "\r", line)
		return err
	}
}

func (bar progressBar) newSettings(taskName string) *perceptron.Settings {
	return &perceptron.Settings{OnProgress: bar.startTask(taskName)}
}
