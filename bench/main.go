// Command bench times package perceptron against scikit-learn, LightGBM, mlpack, Vowpal Wabbit and HiGHS
// (the peers), checks that the results agree, and prints tables of speedups. README.md describes the method.
//
//	go -C bench run .                   # all jobs
//	go -C bench run . -run 'Fit.*MNIST' # the jobs that match
//	go -C bench run . -kernel           # Kernel only
//	go -C bench run . -online           # Online only
//	go -C bench run . -write            # all jobs, into docs/performance.md
package main

import (
	"encoding/json"
	"flag"
	"fmt"
	"log"
	"math"
	"os"
	"regexp"
	"runtime/debug"
	"runtime/pprof"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/cpu"
	"gonum.org/v1/gonum/floats"
)

// A jobResult holds one job's measurements. A field is 0 if it was not measured.
type jobResult struct {
	Task, Data     string
	Epochs, Values int // Values is the number of stored values in the dataset
	// Ours is this library's time, and Read the time to read the data once, both in seconds.
	Ours, Read float64
	Peers      map[string]peerResult
	// Speedups over the fastest peer without assembly, without AVX-512, and on a cold start. addVariantRatios
	// sets them.
	PureGo, AVX2, First float64
	// Accuracy holds held-out accuracies: those from task.accuracy, and then the peer's.
	Accuracy []float64
}

func (result jobResult) name() string { return result.Task + " | " + result.Data }

// fastestPeer returns the name and the time of the fastest peer.
func (result jobResult) fastestPeer() (name string, seconds float64) {
	for peer, peerTiming := range result.Peers {
		if name == "" || peerTiming.Seconds < seconds {
			name, seconds = peer, peerTiming.Seconds
		}
	}
	return name, seconds
}

func (result jobResult) ratio() float64 {
	_, seconds := result.fastestPeer()
	return seconds / result.Ours
}

var (
	dataDirectory = flag.String("data", "", "the directory of the external tabular and text datasets")
	firstCallOnly = flag.Bool("once", false, "time only the first call")
)

func main() {
	log.SetFlags(0)
	pattern := flag.String("run", "", `time only the jobs whose "call | data" matches this regular expression; with -kernel, the datasets whose name does`)
	skipPeers := flag.Bool("alone", false, "skip the peers")
	asJSON := flag.Bool("json", false, "print the times as JSON")
	profilePath := flag.String("cpuprofile", "", "write a CPU profile to this file")
	write := flag.Bool("write", false, "write the tables and the plots to ../docs")
	kernelOnly := flag.Bool("kernel", false, "run only the Kernel section, against nonlinear models")
	onlineOnly := flag.Bool("online", false, "run only the Online section, against Vowpal Wabbit and the Go baseline")
	flag.Parse()
	selection, err := regexp.Compile(*pattern)
	switch {
	case err != nil:
		log.Fatalf("-run: %v", err)
	case *write && (*pattern != "" || *skipPeers):
		log.Fatal("-write requires complete results, and cannot be combined with -run or -alone")
	case *kernelOnly && *onlineOnly:
		log.Fatal("-kernel cannot be combined with -online")
	case (*kernelOnly || *onlineOnly) && (*skipPeers || *asJSON || *firstCallOnly):
		log.Fatal("-kernel and -online cannot be combined with -alone, -json or -once")
	case (*kernelOnly || *onlineOnly) && *write && *dataDirectory == "":
		log.Fatal("-write with -kernel or -online requires -data")
	}
	if *profilePath != "" {
		check(pprof.StartCPUProfile(must(os.Create(*profilePath))))
		defer pprof.StopCPUProfile()
	}
	defer os.Remove(onlineModelPath)
	var runner *peerRunner
	if !*skipPeers {
		runner = newPeerRunner()
		defer runner.close()
	}
	if *kernelOnly {
		runKernelSection(runner, selection, *write)
		return
	}
	if *onlineOnly {
		runOnlineSection(runner, selection, *write)
		return
	}
	if runner != nil {
		runner.installAll()
	}
	results := timeJobs(func(job jobResult) bool { return selection.MatchString(job.name()) }, runner)
	switch {
	case *asJSON:
		check(json.NewEncoder(os.Stdout).Encode(results))
	case *skipPeers || *pattern != "":
		fmt.Print(formatJobsTable(results))
	default:
		addVariantRatios(results)
		curves := measureRecoveryCurves(runner)
		summary := buildReport(results, curves, runner)
		jobsTable := formatJobsTable(results)
		fmt.Print(summary, "\n", jobsTable)
		if *write {
			writeDocs(summary, jobsTable, results, curves)
		}
	}
}

// runKernelSection prints the Kernel section for the datasets that match selection, and saves it if write
// is set.
func runKernelSection(runner *peerRunner, selection *regexp.Regexp, write bool) {
	runner.installPythonPeers()
	section := reportKernel(runner, selection)
	fmt.Print(section)
	if write {
		writeSection(kernelHeading, section)
	}
}

// runOnlineSection prints the Online section, and saves it if write is set. If selection is not empty, it
// prints only the table of the jobs that match.
func runOnlineSection(runner *peerRunner, selection *regexp.Regexp, write bool) {
	runner.installVowpalWabbit()
	results := timeJobs(func(job jobResult) bool { return isOnlineSectionJob(job) && selection.MatchString(job.name()) }, runner)
	if selection.String() != "" {
		fmt.Print(formatOnlineTable(results))
		return
	}
	curves := measureRecoveryCurves(runner)
	section := formatOnlineSection(results, curves, runner)
	fmt.Print(section)
	if write {
		writeSection(onlineHeading, section)
		writeRecoveryPlot(curves)
	}
}

func timeJobs(isSelected func(job jobResult) bool, runner *peerRunner) (results []jobResult) {
	for _, s := range listSuites() {
		tasks := slices.DeleteFunc(slices.Clone(s.tasks), func(jobTask task) bool {
			return !isSelected(jobResult{Task: jobTask.name, Data: s.data.name})
		})
		if len(tasks) == 0 || s.data.generate == nil {
			continue
		}
		data := s.data.generate()
		if runner != nil {
			runner.setDataset(data)
		}
		for _, jobTask := range tasks {
			result := timeJob(jobTask, s, data, runner)
			log.Printf("%-70s %10s %10s", result.name(), formatDuration(result.Ours), formatRatio(result.ratio()))
			results = append(results, result)
		}
	}
	return results
}

func timeJob(jobTask task, s suite, data dataset, runner *peerRunner) jobResult {
	result := jobResult{Task: jobTask.name, Data: s.data.name, Epochs: s.epochs, Values: data.countValues()}
	call := jobTask.prepare(data, s.epochs)
	if *firstCallOnly {
		debug.FreeOSMemory() // release the garbage from generating the dataset
		start := time.Now()
		call()
		result.Ours = time.Since(start).Seconds()
		return result
	}
	result.Ours = measureMinSeconds(func() { call() })
	if runner == nil {
		return result
	}
	if result.Values > 1e6 {
		result.Read = measureReadSeconds(data)
	}
	result.Peers = runner.runJob(jobTask.peerJob, s.epochs)
	peerOutput, found := result.Peers[scikitLearn]
	if !found {
		peerOutput = result.Peers[vowpalWabbit]
	}
	if jobTask.baseline != nil {
		result.Peers[goBaseline] = peerResult{Seconds: measureMinSeconds(jobTask.baseline(data, s.epochs))}
	}
	if jobTask.accuracy != nil {
		result.Accuracy = append(jobTask.accuracy(data, s.epochs), peerOutput.Values...)
	}
	if ours := call(); ours != nil && jobTask.tolerance >= 0 {
		maxDifference := floats.Distance(ours, peerOutput.Values, math.Inf(1))
		if !(maxDifference <= jobTask.tolerance*floats.Norm(ours, math.Inf(1))) {
			log.Panicf("%s: the result differs from the peer's by %g; the relative tolerance is %g", result.name(), maxDifference, jobTask.tolerance)
		}
	}
	return result
}

// runSubprocess times the jobs that match pattern in a new process, with the given env and build tags.
func runSubprocess(env, tags, pattern string, flags ...string) (results []jobResult) {
	args := append([]string{env, "go", "run", "-tags", tags, ".", "-json", "-data", *dataDirectory, "-run", pattern}, flags...)
	check(json.Unmarshal(runCommand("env", args...), &results))
	return results
}

// addVariantRatios times Fit and Predict without assembly, dense multiclass jobs with AVX-512 disabled on
// both sides, and the first call of each large job in a new process.
func addVariantRatios(results []jobResult) {
	findResult := func(other jobResult) *jobResult {
		return &results[slices.IndexFunc(results, func(result jobResult) bool { return result.name() == other.name() })]
	}
	for _, pureGoResult := range runSubprocess("GODEBUG=", "purego", `^(Fit|Predict) \|`, "-alone") {
		findResult(pureGoResult).PureGo = findResult(pureGoResult).ratio() * findResult(pureGoResult).Ours / pureGoResult.Ours
	}
	const denseMulticlassPattern = `^(Fit|Predict|Scores) \| (iris|digits|Fashion-MNIST|[\d,]+ × \d+, \d+ classes)$`
	if cpu.X86.HasAVX512F {
		for _, avx2Result := range runSubprocess("GODEBUG=cpu.avx512f=off", "", denseMulticlassPattern) {
			findResult(avx2Result).AVX2 = avx2Result.ratio()
		}
	}
	for i, result := range results {
		isLarge := result.Values > 1e7 || strings.HasPrefix(result.Data, "banking")
		if isLarge && slices.Contains([]string{fitTask.name, fitDefaultTask.name, predictTask.name}, result.Task) {
			firstCallSeconds := runSubprocess("GODEBUG=", "", "^"+regexp.QuoteMeta(result.name())+"$", "-alone", "-once")[0].Ours
			results[i].First = math.Inf(1)
			for _, peerTiming := range result.Peers {
				results[i].First = min(results[i].First, peerTiming.First/firstCallSeconds)
			}
		}
	}
}

func check(err error) {
	if err != nil {
		log.Panic(err)
	}
}

func must[T any](v T, err error) T {
	check(err)
	return v
}
