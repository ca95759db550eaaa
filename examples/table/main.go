// Command table trains a classifier on a CSV file, saves it, and scores other CSV files with it.
//
//	table [-class NAME] [-words NAMES] [-skip NAMES] [-plot PNG] [-save MODEL] [FILE]
//	table -load MODEL FILE > predictions.csv
//
// The first form tests a Multiclass and a Kernel on every third row of each class, ranks the columns by
// permutation importance, and draws the Kernel's reliability diagram. With -save it then fits a Kernel to
// all rows. The default file is the penguins dataset.
//
// The second form matches columns by name, and writes each row's line number, predicted class and class
// probabilities.
//
// In both forms, -separator, -decimal and -no-header describe FILE. Columns are numeric or categorical, and
// a missing value is empty, NA or ?. Names, classes and categories are case-insensitive.
//
// To score rows in your own service, start from model.go and encoder.go.
package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"os"
	"os/signal"
	"slices"
	"strings"
)

type options struct {
	format                       csvFormat
	class, categorical, skip     string
	csvPath                      string
	plotPath, savePath, loadPath string
}

func main() {
	log.SetFlags(0)
	if err := run(context.Background(), os.Args[1:], os.Stdout, os.Stderr); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, args []string, stdout, stderr io.Writer) error {
	opts, err := parseOptions(args)
	if err != nil {
		return err
	}
	if opts.loadPath != "" {
		return scoreFile(opts, stdout, stderr)
	}
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt)
	defer stop()
	context.AfterFunc(ctx, stop) // a second Ctrl-C terminates the process
	return trainModel(ctx, opts, stdout, stderr)
}

func parseOptions(args []string) (options, error) {
	var opts options
	flags := flag.NewFlagSet("table", flag.ExitOnError)
	separator := flags.String("separator", ",", `the field separator: one character, or "tab"`)
	flags.StringVar(&opts.format.decimalMark, "decimal", "", `the decimal mark: "." (the default) or ","`)
	flags.BoolVar(&opts.format.noHeader, "no-header", false, "read the first line as data, and name the columns column1, column2, …")
	flags.StringVar(&opts.class, "class", "", `the column to predict (default "class", or the last column with -no-header)`)
	flags.StringVar(&opts.categorical, "words", "", "comma-separated columns to treat as categorical")
	flags.StringVar(&opts.skip, "skip", "", "comma-separated columns to skip")
	flags.StringVar(&opts.plotPath, "plot", "reliability.png", `the PNG file for the reliability diagram, or "" for none`)
	flags.StringVar(&opts.savePath, "save", "", "fit a model to all rows, and save it in this file")
	flags.StringVar(&opts.loadPath, "load", "", "score the CSV file with the model in this file")
	err := flags.Parse(args)
	flags.Visit(func(f *flag.Flag) {
		if opts.loadPath != "" && slices.Contains([]string{"class", "words", "skip", "plot", "save"}, f.Name) {
			err = fmt.Errorf("-%s applies to training, and cannot be combined with -load", f.Name)
		}
	})
	separatorRunes := []rune(strings.Replace(*separator, "tab", "\t", 1))
	switch {
	case err != nil:
		return opts, err
	case flags.NArg() > 1:
		return opts, fmt.Errorf("received %d arguments; expected at most one file, after any flags", flags.NArg())
	case flags.NArg() == 0 && opts.loadPath != "":
		return opts, errors.New("no file to score; expected table -load MODEL FILE")
	case len(separatorRunes) != 1:
		return opts, fmt.Errorf(`-separator is %q, but must be one character or "tab"`, *separator)
	case !slices.Contains([]string{"", ".", ","}, opts.format.decimalMark):
		return opts, fmt.Errorf(`-decimal is %q, but must be "." or ","`, opts.format.decimalMark)
	case opts.plotPath != "" && !strings.HasSuffix(strings.ToLower(opts.plotPath), ".png"):
		return opts, fmt.Errorf("-plot is %q, but must end in .png", opts.plotPath)
	}
	opts.format.separator = separatorRunes[0]
	opts.csvPath = cmp.Or(flags.Arg(0), "../internal/datasets/penguins.csv")
	return opts, nil
}
