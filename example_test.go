package perceptron_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"hash/fnv"
	"log"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/optimize"

	"perceptron"
)

// Train a perceptron on the truth table of AND. Nil settings select the defaults.
func Example() {
	x := mat.NewDense(4, 2, []float64{0, 0, 0, 1, 1, 0, 1, 1}) // one sample per row
	var p perceptron.Perceptron
	result, err := p.Fit(x, []float64{0, 0, 0, 1}, nil)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(result.Converged)
	fmt.Println(p.Predict(x))
	// Output:
	// true
	// [0 0 0 1] <nil>
}

// Trace each weight update with OnUpdate. The data and the updates are those of Example 2.1
// in Li Hang's Statistical Learning Methods.
func ExamplePerceptron_Fit() {
	x := mat.NewDense(3, 2, []float64{3, 3, 4, 3, 1, 1})
	p := perceptron.Perceptron{Activation: perceptron.Sign}
	result, err := p.Fit(x, []float64{1, 1, -1}, &perceptron.Settings{
		InOrder:  true,
		OnUpdate: func(row int) { fmt.Println("row", row, p.Weights, p.Bias) },
	})
	fmt.Printf("%+v %v\n", result, err)
	// Output:
	// row 0 [3 3] 1
	// row 2 [2 2] 0
	// row 2 [1 1] -1
	// row 2 [0 0] -2
	// row 0 [3 3] -1
	// row 2 [2 2] -2
	// row 2 [1 1] -3
	// {Epochs:6 Updates:7 Converged:true} <nil>
}

// Train incrementally on mini-batches. Each call makes one pass over its batch and returns
// the number of updates.
func ExamplePerceptron_PartialFit() {
	var p perceptron.Perceptron
	for _, batch := range []struct{ x, y []float64 }{
		{[]float64{2, 1, -1, -2}, []float64{1, 0}},
		{[]float64{-1, 3, 1, -3}, []float64{0, 1}},
	} {
		fmt.Println(p.PartialFit(mat.NewDense(2, 2, batch.x), batch.y, 1))
	}
	fmt.Println(p.Weights, p.Bias)
	// Output:
	// 1 <nil>
	// 1 <nil>
	// [3 -2] 0
}

func ExamplePerceptron_Scores() {
	p := perceptron.Perceptron{Weights: []float64{3, 4}, Bias: -5}
	x := mat.NewDense(2, 2, []float64{3, 4, 0, 0})
	fmt.Println(p.Scores(x))
	fmt.Println(p.Accuracy(x, []float64{1, 1}))
	// Output:
	// [20 -5] <nil>
	// 0.5 <nil>
}

func ExamplePerceptron_PredictRow() {
	fmt.Println(perceptron.NAND().PredictRow([]float64{1, 0}))
	_, err := perceptron.NAND().PredictRow([]float64{1, 0, 1})
	fmt.Println(errors.Is(err, mat.ErrShape), err)
	// Output:
	// 1 <nil>
	// true perceptron: the input has 3 columns but the model takes 2: mat: dimension mismatch
}

func ExamplePerceptron_GeometricMargins() {
	p := perceptron.Perceptron{Weights: []float64{3, 4}, Bias: -5}
	x, y := mat.NewDense(2, 2, []float64{3, 4, 0, 0}), []float64{1, 1}
	fmt.Println(p.FunctionalMargins(x, y))
	fmt.Println(p.GeometricMargins(x, y))
	fmt.Println(p.Loss(x, y))
	// Output:
	// [20 -5] <nil>
	// [4 -1] <nil>
	// 5 1 <nil>
}

// Find the maximum-margin hyperplane, as a hard-margin SVM does. The margin here is so small
// relative to the feature values that the classic update rule would need millions of epochs.
func ExamplePerceptron_FitMaxMargin() {
	var p perceptron.Perceptron
	margin, err := p.FitMaxMargin(mat.NewDense(2, 1, []float64{1000, 1001}), []float64{0, 1})
	fmt.Println(margin, p.Weights, p.Bias, err)
	// Output: 0.5 [2] -2001 <nil>
}

// XOR is not linearly separable. The error holds a certificate: a weighted mean of rows from each
// class. The two means are equal, so the convex hulls of the classes intersect.
func ExampleNotSeparableError() {
	x, y := mat.NewDense(4, 2, []float64{0, 0, 0, 1, 1, 0, 1, 1}), []float64{0, 1, 1, 0}
	_, err := new(perceptron.Perceptron).FitMaxMargin(x, y)
	if certificate, ok := errors.AsType[*perceptron.NotSeparableError](err); ok {
		means := []*mat.VecDense{mat.NewVecDense(2, nil), mat.NewVecDense(2, nil)}
		for k, row := range certificate.Rows {
			mean := means[int(y[row])]
			mean.AddScaledVec(mean, certificate.Mix[k], x.RowView(row))
		}
		fmt.Printf("rows %v: %.3f = %.3f\n", certificate.Rows, means[0].RawVector().Data, means[1].RawVector().Data)
	}
	// Output: rows [0 1 2 3]: [0.500 0.500] = [0.500 0.500]
}

func ExamplePerceptron_MarshalJSON() {
	data, err := json.Marshal(perceptron.AND())
	if err != nil {
		log.Fatal(err)
	}
	var loaded perceptron.Perceptron
	if err := json.Unmarshal(data, &loaded); err != nil {
		log.Fatal(err)
	}
	fmt.Println(string(data))
	fmt.Println(loaded.PredictRow([]float64{1, 1}))
	// Output:
	// {"weights":[0.5,0.5],"bias":-0.7,"activation":"step"}
	// 1 <nil>
}

// Classify into three classes with string labels. The default settings handle features of
// different scales, so no preprocessing is needed.
func ExampleMulticlass() {
	x := mat.NewDense(6, 2, []float64{5, 20, 7, 23, 150, 70, 180, 78, 3000, 200, 4200, 230}) // grams, millimeters
	y := []string{"cherry", "cherry", "apple", "apple", "melon", "melon"}
	var m perceptron.Multiclass[string]
	_, err := m.Fit(x, y, nil)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(m.Classes)
	fmt.Println(m.PredictRow([]float64{170, 80}))
	// Output:
	// [apple cherry melon]
	// apple <nil>
}

// Classify text as a bag of words. With nil values, each listed column counts as 1, and
// repeated columns are summed.
func ExampleSparse() {
	const cheap, pills, lunch, today = 7, 4021, 99, 65000 // column indexes, as from feature hashing
	x := perceptron.NewSparse(1 << 16)
	err := errors.Join(x.AppendRow([]int{cheap, pills, cheap}, nil), x.AppendRow([]int{today, lunch}, nil))
	if err != nil {
		log.Fatal(err)
	}
	var m perceptron.Multiclass[string]
	if _, err := m.Fit(x, []string{"spam", "ham"}, nil); err != nil {
		log.Fatal(err)
	}
	x.Reset()
	if err := x.AppendRow([]int{cheap, today}, []float64{3, 1}); err != nil {
		log.Fatal(err)
	}
	fmt.Println(m.Predict(x))
	// Output: [spam] <nil>
}

func ExampleXOR() {
	fmt.Println(perceptron.XOR().Predict(mat.NewDense(4, 2, []float64{0, 0, 0, 1, 1, 0, 1, 1})))
	// Output: [0 1 1 0] <nil>
}

// Build a network from a truth table. Only a function that is not linearly separable needs
// a hidden layer.
func ExampleGate() {
	for _, outputs := range [][]float64{
		{0, 0, 0, 1, 0, 1, 1, 1}, // majority
		{0, 1, 1, 0, 1, 0, 0, 1}, // parity
	} {
		gate, err := perceptron.Gate(outputs...)
		if err != nil {
			log.Fatal(err)
		}
		label, err := gate.PredictRow([]float64{1, 0, 1})
		fmt.Println(len(gate.Hidden), "hidden layers; 1 0 1 gives", label, err)
	}
	// Output:
	// 0 hidden layers; 1 0 1 gives 1 <nil>
	// 1 hidden layers; 1 0 1 gives 0 <nil>
}

func ExampleSettings_progress() {
	x := mat.NewDense(4, 2, []float64{0, 0, 0, 1, 1, 0, 1, 1})
	var p perceptron.Perceptron
	_, err := p.Fit(x, []float64{0, 1, 1, 1}, &perceptron.Settings{
		InOrder: true, WrongOnly: true,
		OnEpoch: func(epoch, updates int) bool {
			fmt.Println("epoch", epoch, "updates", updates)
			return true
		},
	})
	if err != nil {
		log.Fatal(err)
	}
	// Output:
	// epoch 1 updates 1
	// epoch 2 updates 2
	// epoch 3 updates 1
	// epoch 4 updates 0
}

// Early stopping: end training after five consecutive epochs without an improvement in
// validation accuracy, and keep the weights of the best epoch.
func ExampleSettings_earlyStopping() {
	x, y := mat.NewDense(6, 1, []float64{-3, -2, -1, 1, 2, 3}), []float64{0, 0, 1, 0, 1, 1}
	validationX, validationY := mat.NewDense(2, 1, []float64{-2.5, 2.5}), []float64{0, 1}

	var p, best perceptron.Perceptron
	bestAccuracy, bestEpoch := -1.0, 0
	result, err := p.Fit(x, y, &perceptron.Settings{
		Keep: perceptron.Average,
		OnEpoch: func(epoch, _ int) bool {
			accuracy, err := p.Accuracy(validationX, validationY)
			if err != nil {
				log.Fatal(err)
			}
			if accuracy > bestAccuracy {
				bestAccuracy, bestEpoch, best = accuracy, epoch, p
				best.Weights = slices.Clone(p.Weights) // Fit continues to modify p.Weights
			}
			return epoch < bestEpoch+5
		},
	})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(result.Epochs, "epochs")
	fmt.Println(best.Accuracy(validationX, validationY))
	// Output:
	// 6 epochs
	// 1 <nil>
}

// Cancel training with a context. Fit stops when OnEpoch returns false.
func ExampleSettings_cancel() {
	ctx, cancel := context.WithCancel(context.Background())
	cancel() // simulates a timeout, or cancellation by another goroutine

	x := mat.NewDense(4, 2, []float64{0, 0, 0, 1, 1, 0, 1, 1})
	var p perceptron.Perceptron
	result, err := p.Fit(x, []float64{0, 1, 1, 0}, &perceptron.Settings{
		OnEpoch: func(int, int) bool { return ctx.Err() == nil },
	})
	fmt.Println(result.Epochs, result.Converged, err)
	// Output: 1 false <nil>
}

// Handle class imbalance by weighting each sample by the inverse frequency of its class, so that
// both classes have the same total weight.
func ExampleSettings_balancedClasses() {
	x := mat.NewDense(8, 1, []float64{0, 0, 0, 0, 0, 1, 1, 1})
	y := []float64{0, 0, 0, 0, 0, 0, 0, 1}
	counts := map[float64]float64{}
	for _, label := range y {
		counts[label]++
	}
	var balanced []float64
	for _, label := range y {
		balanced = append(balanced, float64(len(y))/(2*counts[label]))
	}
	for _, weights := range [][]float64{nil, balanced} {
		var p perceptron.Perceptron
		if _, err := p.Fit(x, y, &perceptron.Settings{SampleWeights: weights}); err != nil {
			log.Fatal(err)
		}
		fmt.Println(p.PredictRow([]float64{1}))
	}
	// Output:
	// 0 <nil>
	// 1 <nil>
}

// generatePayments returns 5000 payment amounts, with label 1 for fraud. Fraud is rare, and its
// probability increases with the amount.
func generatePayments(seed uint64) (*mat.Dense, []float64) {
	r := rand.New(rand.NewPCG(seed, 0))
	x, y := mat.NewDense(5000, 1, nil), make([]float64, 5000)
	for i := range y {
		amount := r.IntN(1000)
		x.Set(i, 0, float64(amount))
		if r.IntN(300) < amount-r.IntN(300)-650 {
			y[i] = 1
		}
	}
	return x, y
}

// With imbalanced classes, the default decision threshold gives low recall on the rare class. To
// trade precision for recall, shift Bias so that a chosen fraction of a validation set is positive.
func ExamplePerceptron_Scores_threshold() {
	var p perceptron.Perceptron
	x, y := generatePayments(1)
	if _, err := p.Fit(x, y, nil); err != nil {
		log.Fatal(err)
	}
	validationX, validationY := generatePayments(2)
	printReport := func() {
		flagged, err := p.Predict(validationX)
		if err != nil {
			log.Fatal(err)
		}
		fmt.Printf("flags %.0f payments and catches %.0f of %.0f frauds\n", floats.Sum(flagged), floats.Dot(flagged, validationY), floats.Sum(validationY))
	}
	printReport()

	scores, err := p.Scores(validationX)
	if err != nil {
		log.Fatal(err)
	}
	slices.Sort(scores)
	p.Bias -= scores[len(scores)*80/100] // flag the highest-scoring 20%
	printReport()
	// Output:
	// flags 290 payments and catches 164 of 427 frauds
	// flags 992 payments and catches 382 of 427 frauds
}

// A Perceptron's scores are not probabilities. Calibrate them with Platt scaling: fit a sigmoid to the scores
// of a validation set by minimizing the log loss.
func ExamplePerceptron_Scores_probabilities() {
	var p perceptron.Perceptron
	x, y := generatePayments(1)
	if _, err := p.Fit(x, y, nil); err != nil {
		log.Fatal(err)
	}
	validationX, validationY := generatePayments(2)
	scores, err := p.Scores(validationX)
	if err != nil {
		log.Fatal(err)
	}
	probability := func(ab []float64, score float64) float64 { return 1 / (1 + math.Exp(-ab[0]*score-ab[1])) }
	logLoss := func(ab []float64) (sum float64) {
		for i, score := range scores {
			sum -= math.Log(math.Abs(1 - validationY[i] - probability(ab, score)))
		}
		return sum
	}
	best, err := optimize.Minimize(optimize.Problem{Func: logLoss}, []float64{0, 0}, nil, nil)
	if err != nil {
		log.Fatal(err)
	}

	amounts := []float64{600, 850, 990}
	scores, err = p.Scores(mat.NewDense(3, 1, amounts))
	if err != nil {
		log.Fatal(err)
	}
	for i, score := range scores {
		fmt.Printf("%.0f: %.2f\n", amounts[i], probability(best.X, score))
	}
	// Output:
	// 600: 0.01
	// 850: 0.19
	// 990: 0.67
}

// Learn from a stream, one message at a time, with feature hashing.
func ExampleOnline() {
	// Online accepts any column index. Bounding the hash by columnCount makes the same
	// indexes valid for a Sparse and for Online.Multiclass.
	const columnCount = 1 << 18
	hashWords := func(text string) (cols []int) {
		for word := range strings.FieldsSeq(text) {
			hash := fnv.New32a() // stable across processes, which a saved model requires
			hash.Write([]byte(word))
			cols = append(cols, int(hash.Sum32()%columnCount))
		}
		return cols
	}
	var o perceptron.Online[string]
	for _, message := range [][2]string{
		{"ham", "lunch today"}, {"spam", "cheap pills today"}, {"ham", "notes from lunch"}, {"spam", "cheap watches"},
	} {
		if _, err := o.Learn(hashWords(message[1]), nil, message[0], 1); err != nil {
			log.Fatal(err)
		}
	}
	fmt.Println(o.Predict(hashWords("very cheap pills"), nil))
	// Output: spam <nil>
}

// Train a Multiclass in batch, save it, and load it as an Online to continue learning. Learn
// returns the label predicted before its update, and adds new classes as they appear.
func ExampleOnline_ReadFrom() {
	var m perceptron.Multiclass[string]
	if _, err := m.Fit(mat.NewDense(4, 1, []float64{-5, 2, 24, 31}), []string{"cold", "cold", "warm", "warm"}, nil); err != nil {
		log.Fatal(err)
	}
	var file bytes.Buffer
	if _, err := m.WriteTo(&file); err != nil {
		log.Fatal(err)
	}

	var o perceptron.Online[string]
	if _, err := o.ReadFrom(&file); err != nil {
		log.Fatal(err)
	}
	fmt.Println(o.Learn(nil, []float64{45}, "hot", 1))
	fmt.Println(o.Classes())
	fmt.Println(o.Predict(nil, []float64{0}))
	// Output:
	// warm <nil>
	// [cold warm hot]
	// cold <nil>
}

// XOR is not linearly separable, but the kernel perceptron learns it.
func ExampleKernel() {
	x := mat.NewDense(4, 2, []float64{0, 0, 0, 1, 1, 0, 1, 1})
	var k perceptron.Kernel[int]
	result, err := k.Fit(x, []int{0, 1, 1, 0}, nil)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(result.Converged)
	fmt.Println(k.Predict(x))
	// Output:
	// true
	// [0 1 1 0] <nil>
}

// Predict returns the most probable class, which is seldom a rare one. If a missed fraud costs nine
// times as much as a false positive, flag each payment whose probability of fraud exceeds 0.1.
func ExampleKernel_Probabilities() {
	var k perceptron.Kernel[float64]
	x, y := generatePayments(1)
	if _, err := k.Fit(x, y, nil); err != nil {
		log.Fatal(err)
	}
	testX, testY := generatePayments(2)
	probabilities, err := k.Probabilities(testX)
	if err != nil {
		log.Fatal(err)
	}
	fraudColumn := slices.Index(k.Classes(), 1)
	for _, threshold := range []float64{0.5, 0.1} {
		var flagged, caught float64
		for i, label := range testY {
			if probabilities.At(i, fraudColumn) > threshold {
				flagged++
				caught += label
			}
		}
		fmt.Printf("threshold %v flags %.0f payments and catches %.0f of %.0f frauds\n", threshold, flagged, caught, floats.Sum(testY))
	}
	// Output:
	// threshold 0.5 flags 405 payments and catches 218 of 427 frauds
	// threshold 0.1 flags 1080 payments and catches 389 of 427 frauds
}

// Limit the training time with a context. An error from OnProgress stops Fit, which returns it wrapped
// and leaves the model unchanged.
func ExampleKernel_Fit_deadline() {
	x, y := generatePayments(1)
	var k perceptron.Kernel[float64]
	for _, timeout := range []time.Duration{time.Hour, 0} {
		ctx, cancel := context.WithTimeout(context.Background(), timeout)
		_, err := k.Fit(x, y, &perceptron.Settings{
			OnProgress: func(float64) error { return ctx.Err() },
		})
		cancel()
		fmt.Println("timed out:", errors.Is(err, context.DeadlineExceeded), "classes:", k.Classes())
	}
	// Output:
	// timed out: false classes: [0 1]
	// timed out: true classes: [0 1]
}

// Recover the dual form of the perceptron: αᵢ is the number of updates on row i, the weights are
// Σ αᵢ·tᵢ·xᵢ and the bias is Σ αᵢ·tᵢ. This is Example 2.2 in Li Hang's Statistical Learning Methods.
func ExampleSettings_dualForm() {
	x, t := mat.NewDense(3, 2, []float64{3, 3, 4, 3, 1, 1}), []float64{1, 1, -1}
	p, alpha := perceptron.Perceptron{Activation: perceptron.Sign}, make([]float64, 3)
	if _, err := p.Fit(x, t, &perceptron.Settings{InOrder: true, OnUpdate: func(row int) { alpha[row]++ }}); err != nil {
		log.Fatal(err)
	}
	w := make([]float64, 2)
	for i := range alpha {
		floats.AddScaled(w, alpha[i]*t[i], x.RawRowView(i))
	}
	fmt.Println("α", alpha)
	fmt.Println(w, floats.Dot(alpha, t), "=", p.Weights, p.Bias)
	// Output:
	// α [2 0 5]
	// [1 1] -3 = [1 1] -3
}
