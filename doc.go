// Package perceptron is Rosenblatt's linear classifier on gonum matrices, with
// its averaged, online and kernel variants.
//
//   - [Perceptron] separates two classes, labeled 0 and 1 ([Step]) or -1 and +1
//     ([Sign]). [Multiclass] takes any number, with labels of any ordered type.
//   - Fit trains on a whole dataset, as [Settings] direct, and PartialFit on a
//     stream. [Perceptron.FitMaxMargin] finds the maximum-margin hyperplane, or
//     proves that the classes are not separable.
//   - [Online] learns one row at a time while it serves, on text or dense rows.
//   - [Kernel] blends a kernel perceptron with an additive model, for tabular data
//     that is not linearly separable. It alone gives probabilities and takes
//     missing values.
//   - Settings.OnProgress reports the progress of Fit, and can cancel it.
//   - [AND], [OR], [XOR] and the other gates are ready-made, and [Gate] builds
//     one for any truth table.
//   - WriteTo and ReadFrom save and load a model, exactly and compactly. All but
//     Online and Kernel are plain structs, which also work with encoding/json.
//     All models work with encoding/gob.
//
// # Input
//
// x is any [gonum.org/v1/gonum/mat.Matrix], with a sample in each row. A Dense,
// a slice of one, a vector and a [Sparse] are read in place. A transpose may be
// copied, and any other matrix is: through DoNonZero if it has that method, and
// otherwise through At. A type that embeds a matrix and overrides Dims or At is
// read through those, never through an inherited DoNonZero or RawMatrix; to avoid
// At, declare DoNonZero on the type itself.
//
// Invalid input gives an error that names the row, the column and the value, and
// leaves the model unchanged. Rows and columns count from 0. NaN or ±Inf in the
// data, in a weight that is read or in a score is [ErrNonFinite], never a label.
// The exception is NaN in the input of a Kernel or an Online, which is a missing value.
//
// A model has at most 2^28 weights (classes × columns), and x at most 2^31-1
// rows. A matrix that must be copied through At, and the result of
// [Multiclass.Scores], have at most 2^32 values.
//
// A copy by value of a Perceptron, a Multiclass, a Network or a Sparse shares
// its storage with the original.
//
// # Reproducibility
//
// A linear model's score is the products w[j]·x[j], each rounded, added from left
// to right, and then the bias. Every result has the same bits on every processor,
// with any number of cores, and for dense and sparse rows. The build tag purego
// disables the assembly.
//
// # Concurrency
//
// Methods that do not train, and all of Online's, are safe for concurrent use.
// A large call uses up to GOMAXPROCS goroutines at a time, and 16 at most; Fit may
// run three more in the background. They all end with the call. Callbacks run on
// the caller's goroutine, and must not change x, y or the weights. If OnProgress is
// set, [Kernel.Fit] trains on another goroutine, which continues during the callback.
package perceptron
