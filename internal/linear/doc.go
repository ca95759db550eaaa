// Package linear implements the inner loops of training and prediction for linear models. A binary
// model has one unit, and a multiclass model has one unit per class.
//
//   - Training: a [Scanner] finds the samples that need an update, applies the updates and averages
//     the weights. [Shuffler] orders the samples, and [Pocket] implements the pocket algorithm.
//   - Prediction: [Scores], [PredictLabels] and [Margins] serve binary models, [Classifier] serves
//     multiclass models, and [PredictNetwork] serves layers of binary units.
//
// Most operations have several implementations, selected by the size and the layout of the input.
// All give the result of the reference sum: the rounded products w[j]·x[j], added from left to
// right, and then the bias. An approximate score is used only if its error bound proves that result.
package linear
