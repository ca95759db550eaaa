package main

import (
	"context"
	"errors"
	"fmt"
	"image/png"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// generateCSV returns 60 rows in which the size column determines the class.
func generateCSV() string {
	text := "color,Class,size\n"
	for i := range 60 {
		text += fmt.Sprintf("%s,%s,%d.5\n", []string{"red", "blue"}[i/3%2], []string{"small", "large"}[i/30], i+i/30*100)
	}
	return text
}

// runOnText runs the command on input.csv, which it writes to the current directory.
func runOnText(t *testing.T, text, flags string) (stdout, stderr string, err error) {
	t.Helper()
	if err := os.WriteFile("input.csv", []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	var out, errOut strings.Builder
	err = run(t.Context(), append(strings.Fields(flags), "input.csv"), &out, &errOut)
	return out.String(), errOut.String(), err
}

// saveTestModel changes to a temporary directory, and saves test.model in it.
func saveTestModel(t *testing.T, text, flags string) {
	t.Helper()
	t.Chdir(t.TempDir())
	if _, _, err := runOnText(t, text, "-plot= -save test.model "+flags); err != nil {
		t.Fatal(err)
	}
}

// assertContains collapses whitespace in actual.
func assertContains(t *testing.T, actual, expected string) {
	t.Helper()
	if !strings.Contains(strings.Join(strings.Fields(actual), " "), expected) {
		t.Errorf("expected %q in:\n%s", expected, actual)
	}
}

func TestTrain(t *testing.T) {
	const sizePattern = `(\d+)\.5`
	for _, testCase := range []struct{ name, pattern, replacement, flags, expected string }{
		{"classes", "", "", "", `2 classes: "large" 30, "small" 30`},
		{"columns", "", "", "", `"color" 2 categories: "blue" 30, "red" 30 "size" numeric, from 0.5 to 159.5`},
		{"missing number", `,4\.5`, ", NA ", "", "159.5; missing values: 1"},
		{"missing category", `red,small,1\.5`, "?,small,1.5", "", "(missing) 1"},
		{"missing class", `small,1\.5`, "small,1.5\n,,\nred,,7", "", "60 labeled rows; unlabeled rows dropped: 1"},

		{"no header, numbers", `(?s).+`, "3,3,?,1\n1,2,3,0\n", "", "error: input.csv: the header is missing"},
		{"no header, empty fields", `(?s).+`, "3,,,1\n1,2,3,0\n", "", "or set -no-header"},
		{"no header, categories", `(?s).+`, "low,low,no\nlow,high,yes\nhigh,low,no\n", "", "the header is missing"},
		{"no header, mixed", "^.*\n", "", "", "the header is missing"},
		{"-no-header", "^.*\n", "", "-no-header -class column2", "60 labeled rows"},
		{"-no-header, last column", `(?s).+`, "3,3,?,1\n" + strings.Repeat("1,2,3,0\n3,2,1,1\n", 5), "-no-header", `2 classes: "1" 6, "0" 5`},
		{"repeated header", `red,small,1\.5`, "color,Class,size", "", "line 3 repeats the header"},
		{"title", "^", "Report,,\n", "", "no title above it"},
		{"duplicate name", "color", "SIZE", "", `two columns are named "size"`},

		{"class case", `small,0\.5`, "SMALL,0.5", "", `2 classes: "large" 30, "small" 30; read "SMALL" as "small"`},
		{"class whitespace", `(?s).+`, "x,class\n1,a\u00a0 b\n" + strings.Repeat("1,a b\n2,c\n", 5), "", `2 classes: "a b" 6, "c" 5`},
		{"class fraction", `(?s).+`, "x,class\n1,1.0\n" + strings.Repeat("1,1\n2,0\n", 5), "", `2 classes: "1" 6, "0" 5`},
		{"class period", `small,0\.5`, "small.,0.5", "", `read "small." as "small"`},
		{"class width", `small,0\.5`, "ｓmall,0.5", "", `read "ｓmall" as "small"`},
		{"underscore in name", "Class", "size class", "-class size_class", "60 labeled rows"},
		{"category case", `red,small,0`, "Red,small,0", "", `2 categories: "blue" 30, "red" 30; read "Red" as "red"`},
		{"misspelled class", `small,0\.5`, "smal,0.5", "", `"smal" 1`},

		{"unit", sizePattern, "$1.5 mm", "", `line 2, column "size": "0.5 mm" is not a number`},
		{"unit on integers", sizePattern, "${1}kg/m2", "", `column "size": "0kg/m2" is not a number`},
		{"unit, few values", `\d*(\d)\.5`, "$1.5°C", "", `column "size": "0.5°C" is not a number`},
		{"currency code", sizePattern, "USD $1", "", `column "size": "USD 0" is not a number`},
		{"unit with -words", `\d*(\d)\.5`, "$1.5 mm", "-words size", `"size" 10 categories`},
		{"ordinal categories", `\d*(\d)\.5`, "${1}th", "", `"size" 10 categories`},
		{"typo", `,4\.5`, ",4.S", "", `line 6, column "size": "4.S" is not a number`},
		{"decimal comma", `,4\.5`, `,"4,5"`, "", `line 6, column "size": "4,5" is not an unformatted number`},
		{"-decimal", sizePattern, `"$1,5"`, "-decimal ,", "numeric, from 0.5 to 159.5"},

		{"extra field", `,4\.5`, ",4,5", "", "line 6 has 4 fields"},
		{"semicolons", ",", ";", "", "set -separator"},
		{"tabs", ",", "\t", "-separator tab", "60 labeled rows"},
		{"no class column", "Class", "kind", "", `-class: no column is named "class"`},
		{"numeric class", "", "", "-class size", "60 classes in 60 rows"},
		{"no features", "", "", "-words size -skip color", "no feature column remains"},
		{"-save to a dataset", "", "", "-save input.csv", "error: -save: input.csv is corrupt, or is not a model"},
		{"-save to no directory", "", "", "-save absent/test.model", "error: -save:"},
	} {
		t.Run(testCase.name, func(t *testing.T) {
			t.Chdir(t.TempDir())
			text := regexp.MustCompile(testCase.pattern).ReplaceAllString(generateCSV(), testCase.replacement)
			stdout, _, err := runOnText(t, text, "-plot= "+testCase.flags)
			if err != nil {
				stdout = "error: " + err.Error()
			}
			assertContains(t, stdout, testCase.expected)
		})
	}
}

func TestTrainReport(t *testing.T) {
	t.Chdir(t.TempDir())
	stdout, stderr, err := runOnText(t, generateCSV(), "")
	if err != nil || stderr != "" {
		t.Fatalf("error %v, stderr %q; expected neither", err, stderr)
	}
	expected := regexp.MustCompile(`20 held-out rows.*\nAUC .*\d\nlog loss .*\d\naccuracy .*\d\n +permutation importance of "size"`)
	if !expected.MatchString(stdout) {
		t.Errorf("expected %s in:\n%s", expected, stdout)
	}
	file, err := os.Open("reliability.png")
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	if _, err := png.Decode(file); err != nil {
		t.Error(err)
	}
}

func TestScoreEquivalentFiles(t *testing.T) {
	saveTestModel(t, generateCSV(), "")
	expected, _, err := runOnText(t, "color,Class,size\nred,small,3.5\nblue,large,150\n", "-load test.model")
	if err != nil || !regexp.MustCompile(`^line,predicted Class,P\(large\),P\(small\)\n2,small,.+\n3,large,.+\n$`).MatchString(expected) {
		t.Fatalf("unexpected output %q, error %v", expected, err)
	}
	for name, text := range map[string]string{
		"reordered":       "size,Class,color\n3.5,small,red\n150,large,blue\n",
		"no class column": "color,size\nred,3.5\nblue,150\n",
		"empty class":     "color,Class,size\nred,,3.5\nblue,?,150\n",
		"extra column":    "id,color,size\n7 mm,red,3.5\n8 mm,blue,150\n",
		"case and spaces": "COLOR, Size\nRED , 3.5\nBlue,150\n",
		"BOM and CRLF":    "\ufeffcolor,size\r\nred,3.5\r\nblue,150\r\n,\r\n",
	} {
		actual, stderr, err := runOnText(t, text, "-load test.model")
		if actual != expected || stderr != "" || err != nil {
			t.Errorf("%s: output %q, stderr %q, error %v; expected only %q", name, actual, stderr, err, expected)
		}
	}
}

func TestScoreDiagnostics(t *testing.T) {
	saveTestModel(t, generateCSV(), "")
	for _, testCase := range []struct{ name, text, flags, stdout, stderr, err string }{
		{name: "unseen category", text: "color,size\ngreen,1\ngreen,2\n", stdout: "3,small,", stderr: `column "color": values unseen or rare in training: 2 ("green" 2)`},
		{name: "missing number", text: "color,size\nred,NA\n", stdout: " 2,", stderr: `column "size": missing values: 1`},
		{name: "out of range", text: "color,size\nred,9000\n", stdout: "2,large,", stderr: "outside the training range, 0.5 to 159.5: 1"},
		{name: "-decimal", text: "color;size\nred;3,500\n", flags: "-separator ; -decimal ,", stdout: "2;small;"},
		{name: "missing column", text: "color,Class\nred,small\n", err: `no column is named "size"`},
		{name: "unit", text: "color,size\nred,1\nred,2 mm\n", err: `line 3, column "size": "2 mm" is not a number`},
		{name: "infinity", text: "color,size\nred,inf\n", err: `"inf" is not a number`},
		{name: "decimal comma", text: "color,size\nred,\"3,5\"\n", err: `line 2, column "size": "3,5" is not an unformatted number`},
		{name: "ambiguous mark", text: "color;size\nred;1.234\n", flags: "-separator ;", err: `"1.234" is ambiguous`},
		{name: "thousands", text: "color;size\nred;1.234\n", flags: "-separator ; -decimal ,", err: `"1.234" is not an unformatted number`},
		{name: "no header", text: "red,1\nred,2\n", err: "the header is missing"},
		{name: "training flag", flags: "-skip size", err: "-skip applies to training"},
		{name: "not a model", text: generateCSV(), flags: "-load input.csv", err: "is not a model"},
	} {
		t.Run(testCase.name, func(t *testing.T) {
			stdout, stderr, err := runOnText(t, testCase.text, "-load test.model "+testCase.flags)
			if (err != nil) != (testCase.err != "") || err != nil && stdout != "" {
				t.Fatalf("output %q, error %v; expected error %q", stdout, err, testCase.err)
			}
			assertContains(t, stdout, testCase.stdout)
			assertContains(t, stderr, testCase.stderr)
			assertContains(t, fmt.Sprint(err), testCase.err)
		})
	}
}

func TestScoreWithoutHeader(t *testing.T) {
	for _, testCase := range []struct{ trainingRows, flags, text, expected string }{
		{"1,5,a\n9,5,b\n", "", "9,5\n", "1,b,"},
		{"1,5,a\n9,5,b\n", "", "9,5,?\n", "1,b,"},
		{"1,5,a\n9,5,b\n", "", "7,9,5,?\n", "has 4 columns"},
		{"a,1,5\nb,9,5\n", "-class column1 -skip column3", "9,5\n", "has 2 columns"},
	} {
		saveTestModel(t, strings.Repeat(testCase.trainingRows, 10), "-no-header "+testCase.flags)
		stdout, _, err := runOnText(t, testCase.text, "-load test.model -no-header")
		assertContains(t, fmt.Sprint(stdout, err), testCase.expected)
	}
}

func TestScoreMissingValuePredictsClass(t *testing.T) {
	saveTestModel(t, "id,x,class\n"+strings.Repeat("a,1,present\na,,absent\na,0,present\n", 20), "-skip id")
	stdout, _, err := runOnText(t, "x\n0\nNA\n1\n", "-load test.model")
	for _, expected := range []string{"2,present,", "3,absent,", "4,present,"} {
		assertContains(t, fmt.Sprint(stdout, err), expected)
	}
}

func TestScoreEscapesFormulas(t *testing.T) {
	for class, expected := range map[string]string{"=1+1": "'=1+1", "+A1": "'+A1", "-1+A1": "'-1+A1", "@A1": "'@A1", "\t=A1": "'=A1", "-1": "-1", "<=50K": "<=50K"} {
		saveTestModel(t, "x,=2+2\n"+strings.Repeat("1,"+class+"\n9,z\n", 10), "-class =2+2")
		stdout, _, err := runOnText(t, "x\n1\n", "-load test.model")
		assertContains(t, fmt.Sprint(stdout, err), fmt.Sprintf("line,predicted =2+2,P(%s),P(z) 2,%s,", strings.TrimSpace(class), expected))
	}
}

func TestCanceledTrainingKeepsModel(t *testing.T) {
	saveTestModel(t, generateCSV(), "")
	expected, _ := os.ReadFile("test.model")
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	var out strings.Builder
	if err := run(ctx, strings.Fields("-skip color -save test.model input.csv"), &out, &out); !errors.Is(err, context.Canceled) {
		t.Errorf("error %v; expected context.Canceled", err)
	}
	actual, _ := os.ReadFile("test.model")
	if !slices.Equal(actual, expected) {
		t.Error("test.model changed")
	}
	if entries, _ := os.ReadDir("."); len(entries) != 2 {
		t.Errorf("the directory has %v; expected input.csv and test.model", entries)
	}
}
