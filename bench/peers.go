package main

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/cpu"
)

// The peers' names.
const (
	scikitLearn  = "scikit-learn"
	mlpack       = "mlpack"
	vowpalWabbit = "Vowpal Wabbit"
	goBaseline   = "Go baseline"
)

// mlpackJobs maps a peer job to its mlpack equivalent, if there is one. mlpack never shuffles.
var mlpackJobs = map[string]string{
	"fit": "fit", "fit-shuffled": "fit", "fit-weighted": "fit-weighted", "stream-1": "stream-1", "stream-1000": "stream-1000",
	"predict": "predict", "predict-row": "predict-row", "compute-accuracy": "compute-accuracy", "save-json": "save", "load-json": "load",
	"save": "save-binary", "load": "load-binary",
}

// A peerRunner runs the other libraries as subprocesses, on a dataset that it writes to tempDirectory.
type peerRunner struct {
	prefix, vowpalWabbitPrefix, tempDirectory string
	data                                      dataset
}

// A peerResult holds a peer's minimum and first-call times in seconds, and any weights or accuracies.
type peerResult struct {
	Seconds, First float64
	Values         []float64
}

func fileExists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

func runCommand(name string, args ...string) []byte {
	cmd := exec.Command(name, args...)
	// Inherited OPENBLAS_ variables can force a slower kernel.
	cmd.Env = slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "OPENBLAS_") })
	if !cpu.X86.HasAVX512F { // if GODEBUG disables AVX-512, disable it for the peers too
		cmd.Env = append(cmd.Env, "OPENBLAS_CORETYPE=Haswell", "OPENBLAS_L2_SIZE=512", "NPY_DISABLE_CPU_FEATURES=X86_V4 AVX512_ICL AVX512_SPR")
	}
	cmd.Stderr = os.Stderr
	out, err := cmd.Output()
	if err != nil {
		log.Panicf("%s %s: %v", name, strings.Join(args, " "), err)
	}
	return out
}

// newPeerRunner returns a runner with an empty tempDirectory. It installs nothing.
func newPeerRunner() *peerRunner {
	cacheDirectory := filepath.Join(must(os.UserCacheDir()), "perceptron-bench")
	return &peerRunner{
		prefix:             cacheDirectory + "/peers",
		vowpalWabbitPrefix: cacheDirectory + "/vw",
		tempDirectory:      must(os.MkdirTemp("", "perceptron-bench")),
	}
}

func (p *peerRunner) close() { check(os.RemoveAll(p.tempDirectory)) }

// setDataset writes d to disk for the jobs that follow.
func (p *peerRunner) setDataset(d dataset) {
	p.data = d
	for _, file := range must(filepath.Glob(p.tempDirectory + "/data.*")) {
		check(os.Remove(file))
	}
	writeDataset(p.tempDirectory+"/data", d)
	if d.test != nil {
		writeDataset(p.tempDirectory+"/data.test", *d.test)
	}
}

func writeDataset(pathPrefix string, d dataset) {
	write := func(extension string, values any) {
		check(os.WriteFile(pathPrefix+extension, must(binary.Append(nil, binary.NativeEndian, values)), 0o600))
	}
	toInt32 := func(values []int) (out []int32) {
		for _, v := range values {
			out = append(out, int32(v))
		}
		return out
	}
	write(".y", toInt32(d.classes))
	if d.dense != nil {
		write(".x", d.dense.RawMatrix().Data)
		return
	}
	// CSR format, with each row's columns unsorted. SciPy sorts them and sums duplicates.
	rowOffsets := []int{0}
	for i, row := range d.sparseRows {
		rowOffsets = append(rowOffsets, rowOffsets[i]+len(row))
	}
	write(".offsets", toInt32(rowOffsets))
	write(".cols", toInt32(slices.Concat(d.sparseRows...)))
}

func (p *peerRunner) runDriver(program []string, job string, epochs int, extraArgs ...string) (result peerResult) {
	rows, cols := p.data.x.Dims()
	args := append(program[1:], job, p.tempDirectory+"/data")
	args = append(args, strings.Fields(fmt.Sprintln(rows, cols, p.data.classCount(), epochs, p.data.layout))...)
	check(json.Unmarshal(bytes.TrimSpace(runCommand(program[0], append(args, extraArgs...)...)), &result))
	return result
}

// runJob runs job in each peer that supports it, and returns the results by peer name.
func (p *peerRunner) runJob(job string, epochs int) map[string]peerResult {
	results := map[string]peerResult{}
	switch {
	case strings.HasPrefix(job, "online"):
		results[vowpalWabbit] = p.runDriver([]string{p.vowpalWabbitPrefix + "/bin/python", "peers/vowpal_wabbit.py"}, job, epochs)
	case !strings.HasSuffix(job, "json"):
		results[scikitLearn] = p.runDriver([]string{p.prefix + "/bin/python", "peers/scikit.py"}, job, epochs)
	}
	if mlpackJobs[job] != "" && (p.data.layout == "dense" || p.data.layout == "sparse") {
		// mlpack copies its weights for each sparse row, so it times out once it is slower than scikit-learn.
		timeoutSeconds := 3600.0
		if p.data.layout == "sparse" {
			timeoutSeconds = results[scikitLearn].Seconds
		}
		if result := p.runDriver([]string{p.tempDirectory + "/mlpack"}, mlpackJobs[job], epochs, fmt.Sprint(timeoutSeconds)); result.Seconds > 0 {
			results[mlpack] = result
		}
	}
	return results
}
