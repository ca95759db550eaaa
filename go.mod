module perceptron

go 1.27.0

require (
	golang.org/x/sys v0.51.0
	gonum.org/v1/gonum v0.18.0
	pgregory.net/rapid v1.3.0
)

require golang.org/x/tools v0.54.0 // indirect
