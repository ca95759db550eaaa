package main

import (
	"encoding/json"
	"log"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/cpu"
)

// The directories in which Debian's packages install the datasets.
const (
	fashionDirectory  = "/usr/share/datasets/fashion-mnist"
	fortunesDirectory = "/usr/share/games/fortunes"
)

// installDebianPackages installs packages with apt-get, unless installedPath exists.
func installDebianPackages(installedPath string, packages ...string) {
	if fileExists(installedPath) {
		return
	}
	log.Printf("installing %s with apt-get, which needs root", strings.Join(packages, ", "))
	runCommand("apt-get", "update")
	runCommand("apt-get", append([]string{"install", "-y"}, packages...)...)
}

// readCondaVersion returns the version of the package name in the environment at prefix, or "" if it is
// not installed.
func readCondaVersion(prefix, name string) string {
	paths := must(filepath.Glob(filepath.Join(prefix, "conda-meta", name+"-[0-9]*.json")))
	if len(paths) == 0 {
		return ""
	}
	var record struct{ Version string }
	check(json.Unmarshal(must(os.ReadFile(paths[0])), &record))
	return record.Version
}

// installCondaPackages installs the specs that the environment at prefix lacks, and creates the environment
// if it does not exist. A spec is a package name, optionally followed by "<" and a version.
func installCondaPackages(prefix string, specs ...string) {
	missingSpecs := slices.DeleteFunc(slices.Clone(specs), func(spec string) bool {
		name, _, _ := strings.Cut(spec, "<")
		return readCondaVersion(prefix, name) != ""
	})
	if len(missingSpecs) == 0 {
		return
	}
	subcommand := "create"
	if fileExists(filepath.Join(prefix, "conda-meta")) {
		subcommand = "install"
	}
	log.Printf("installing %s in %s", strings.Join(missingSpecs, ", "), prefix)
	runCommand("micromamba", append([]string{subcommand, "-y", "-p", prefix, "-c", "conda-forge"}, missingSpecs...)...)
}

// installPythonPeers installs every peer except Vowpal Wabbit. It includes mlpack even for -kernel, because
// mlpack constrains the Python version of the environment.
func (p *peerRunner) installPythonPeers() {
	installCondaPackages(p.prefix, "scikit-learn", "scipy", "lightgbm", "mlpack")
}

// installVowpalWabbit uses a separate environment, since Vowpal Wabbit needs an older Python.
func (p *peerRunner) installVowpalWabbit() {
	installCondaPackages(p.vowpalWabbitPrefix, "vowpalwabbit", "setuptools<80")
}

func installFashionMNIST() { installDebianPackages(fashionDirectory, "dataset-fashion-mnist") }

// installAll installs any missing peers and datasets, and builds the mlpack driver.
func (p *peerRunner) installAll() {
	installFashionMNIST()
	installDebianPackages(fortunesDirectory, "fortunes")
	installDebianPackages("/usr/include/cereal", "g++", "libcereal-dev")
	p.installPythonPeers()
	p.installVowpalWabbit()
	target := "-march=native"
	if !cpu.X86.HasAVX512F && cpu.X86.HasAVX2 {
		target = "-march=x86-64-v3"
	}
	runCommand("g++", "-std=c++17", "-O3", target, "-DNDEBUG", "-I", p.prefix+"/include", "peers/mlpack.cpp",
		"-o", p.tempDirectory+"/mlpack", "-L", p.prefix+"/lib", "-Wl,-rpath,"+p.prefix+"/lib", "-larmadillo", "-lopenblas")
}
