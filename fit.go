package perceptron

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"

	"perceptron/internal/asm"
	"perceptron/internal/compact"
	"perceptron/internal/core"
	"perceptron/internal/linear"
	"perceptron/internal/progress"
	"perceptron/internal/rows"
	"perceptron/internal/scale"
)

// A trainingSet is the data of one call of Fit on a linear model, and its link to that model.
type trainingSet struct {
	x rows.View
	// samples has an entry for each row of non-zero weight. Training shuffles it.
	samples       []core.Sample
	sampleWeights []float64   // as the caller gave them
	unitCount     int         // 1 for a Perceptron, and otherwise the number of classes
	classOfZero   int32       // with one unit, the class of a score of 0
	warmStart     []core.Unit // the model's weights under WarmStart; read-only
	// mapping is nil unless x has only the active columns. So then do warmStart and each trainConfig.
	mapping *compact.Mapping
	// wasReset, unless nil, reports whether x is a Sparse that has been Reset.
	wasReset func() bool
	// publish stores weights and their Columns in the model.
	publish func(units []core.Unit, columns []Column)
}

// A trainConfig is the configuration of one training run. By then Keep is not Auto, and
// SampleWeights may have outliers down-weighted.
type trainConfig struct {
	Settings
	columns       []Column // the scaling, or nil
	earlyStopping earlyStopping

	isAuto            bool // the caller's Keep was Auto
	rescalesWarmStart bool // the WarmStart's weights were trained without scaling
	expectedEpochs    int  // a hint that selects fast paths; 0 means MaxEpochs
}

// fitOrRestore fits the model, and restores it after an error or a panic in a callback.
func fitOrRestore[M any](model *M, set *trainingSet, s *Settings, columns []Column) (result Result, err error) {
	before, succeeded := *model, false
	defer func() {
		set.x.Release()
		if !succeeded {
			*model = before
		}
	}()
	if s.OnProgress != nil {
		set.x.Monitor = progress.NewMonitor(s.OnProgress, set.checkNotReset)
		set.x.Monitor.SetRemainingRows(estimatePassCount(s) * float64(len(set.samples)))
	}
	err = set.x.Monitor.Run(func() (err error) {
		result, err = set.fit(trainConfig{Settings: *s, columns: cloneColumns(columns), isAuto: s.Keep == Auto})
		return publicError(err)
	})
	if err != nil {
		return Result{}, err
	}
	succeeded = true
	return result, nil
}

// estimatePassCount returns the number of passes over the rows that the progress fraction assumes
// until the first epoch.
func estimatePassCount(s *Settings) float64 {
	const maxSetupPasses = 9 // for the column statistics, the outliers and θ
	if s.Keep == Auto {
		return maxSetupPasses + float64(min(s.MaxEpochs, sufficientEpochs))
	}
	return maxSetupPasses + float64(s.MaxEpochs)
}

func (set *trainingSet) fit(config trainConfig) (_ Result, err error) {
	if err := set.checkWarmStart(&config); err != nil {
		return Result{}, err
	}
	set.x, set.sampleWeights = set.x.ToRowMajor(), config.SampleWeights
	if err := set.checkZeroWeightRows(); err != nil {
		return Result{}, err
	}
	set.samples = dropZeroWeightSamples(set.samples, set.sampleWeights)
	set.compactColumns(&config)
	isStandardized := config.Standardize && config.columns == nil
	if isStandardized {
		config.columns, err = set.standardize()
	}
	var output *trainOutput
	if err == nil && config.isAuto {
		config, output, err = set.selectConfig(config, isStandardized)
	}
	if err == nil && output == nil {
		output, err = train(set, config)
	}
	if err != nil {
		return Result{}, err
	}
	set.publish(output.trainer.expand(output.units))
	return output.Result, nil
}

// compactColumns reduces sparse rows, the WarmStart's weights and config.columns to the active columns.
func (set *trainingSet) compactColumns(config *trainConfig) {
	inactive := scale.Unscaled
	if config.Standardize {
		inactive = scale.Column{}
	}
	original := compact.Model{ColumnCount: set.x.ColumnCount, WarmStart: set.warmStart, Columns: asScale(config.columns)}
	set.mapping = compact.NewMapping(&set.x, set.unitCount, original, inactive)
	if set.mapping != nil {
		set.warmStart, config.columns = set.mapping.Compact.WarmStart, fromScale(set.mapping.Compact.Columns)
	}
}

// expand returns the model's units and Columns for units that t has trained.
func (t *trainer) expand(units []core.Unit) ([]core.Unit, []Column) {
	if t.expander == nil {
		return units, t.config.columns
	}
	units, columns := t.expander.Expand(units)
	return units, fromScale(columns)
}

// expandUpdate is expand for the running weights, after the update for row.
func (t *trainer) expandUpdate(row int) ([]core.Unit, []Column) {
	u := &t.updater
	if t.expander == nil {
		return u.scanner.Units(), t.config.columns
	}
	units, columns := t.expander.ExpandUpdate(u.scanner.Units(), u.scanner.UpdatedUnits(), row, u.scaler.CenteredColumns())
	return units, fromScale(columns)
}

// checkWeights checks units that t has trained. Its error has the model's column index.
func (t *trainer) checkWeights(units []core.Unit) error {
	if checkWeights(units) == nil {
		return nil
	}
	units, _ = t.expand(units)
	return checkWeights(units)
}

// checkZeroWeightRows checks that these rows are finite. Any other row shows that in its score.
func (set *trainingSet) checkZeroWeightRows() error {
	for row, weight := range set.sampleWeights {
		if weight == 0 && asm.FirstNonFinite(set.x.StoredValues(row)) >= 0 {
			return set.x.CheckRow(row)
		}
	}
	return nil
}

// dropZeroWeightSamples works in place. sampleWeights may be nil.
func dropZeroWeightSamples(samples []core.Sample, sampleWeights []float64) []core.Sample {
	if sampleWeights == nil {
		return samples
	}
	return slices.DeleteFunc(samples, func(s core.Sample) bool { return sampleWeights[s.Row] == 0 })
}

// computeError returns the total weight of the samples that these units misclassify.
func (set *trainingSet) computeError(units []core.Unit, samples []core.Sample) float64 {
	return linear.ComputeWeightedError(&set.x, units, set.classOfZero, samples, set.sampleWeights)
}

// checkNotReset must follow each callback.
func (set *trainingSet) checkNotReset() error {
	if set.wasReset != nil && set.wasReset() {
		return errors.New("perceptron: a callback Reset the Sparse that Fit is training on; x must not change during Fit")
	}
	return nil
}

// standardize returns each column's mean and standard deviation. Centering makes sparse rows
// dense, so it rejects a large sparse x that would grow by more than a factor of maxGrowth.
func (set *trainingSet) standardize() ([]Column, error) {
	const maxUncheckedValues, maxGrowth = 1 << 20, 32 // as Settings.Standardize states them
	if !set.x.IsSparse() {
		return checkMeans(&set.x, scale.Standardize(&set.x, set.samples))
	}
	rowCount, counts := int64(len(set.samples)), scale.CountColumns(&set.x, set.samples)
	denseValues := rowCount * int64(counts.ActiveCount)
	if denseValues > maxUncheckedValues && denseValues > maxGrowth*(counts.NonZeroCount+rowCount) {
		return nil, fmt.Errorf("perceptron: Settings.Standardize would center %d columns in sparse rows of about %d entries; "+
			"leave it out, and the default scales them without that cost", counts.ActiveCount, counts.NonZeroCount/rowCount)
	}
	return checkMeans(&set.x, counts.Standardize())
}

// checkWarmStart checks what no score would reveal: the model's Columns, and its weights in
// inactive columns.
func (set *trainingSet) checkWarmStart(config *trainConfig) error {
	if config.FixedBias && config.columns != nil {
		return errors.New("perceptron: Settings.FixedBias cannot continue from a model with Columns, whose centering changes the bias; set Columns to nil")
	}
	if err := checkColumns(config.columns, set.x.ColumnCount); err != nil {
		return err
	}
	return checkWeights(set.warmStart)
}

// newInitialUnits returns zeros, a copy of the WarmStart's weights, or random weights for InitRange. It also
// creates t.expander.
func (t *trainer) newInitialUnits(threshold float64) []core.Unit {
	set, config, factor := t.set, &t.config, 1.0
	if config.rescalesWarmStart {
		factor = set.computeWarmStartFactor(threshold)
	}
	if set.mapping != nil {
		var initUnits func(units []core.Unit, start compact.Model)
		if !t.isZeroInitialized() {
			initUnits = func(units []core.Unit, start compact.Model) { config.initUnits(units, start, factor) }
		}
		t.expander = set.mapping.NewExpander(&set.x, set.unitCount, asScale(config.columns), initUnits)
		if config.InitRange > 0 { // a random weight depends on its index in the model
			units, _ := t.expander.Model()
			return set.mapping.GatherUnits(units)
		}
	}
	units := linear.NewUnits(set.unitCount, set.x.ColumnCount, nil)
	config.initUnits(units, compact.Model{WarmStart: set.warmStart, Columns: asScale(config.columns)}, factor)
	return units
}

func (t *trainer) isZeroInitialized() bool { return t.set.warmStart == nil && t.config.InitRange == 0 }

// initUnits sets the initial weights in zeroed units.
func (c *trainConfig) initUnits(units []core.Unit, start compact.Model, warmStartFactor float64) {
	// InitRange draws from a separate random stream, so that it does not change the row order.
	const initStream = 0xd1b54a32d192ed03
	linear.CopyUnits(units, start.WarmStart, warmStartFactor)
	if c.InitRange == 0 {
		return
	}
	source := rand.New(rand.NewPCG(c.Seed, initStream))
	for k := range units {
		for col := range units[k].Weights {
			units[k].Weights[col] = (float64(2*source.Float64()) - 1) * c.InitRange
		}
		scale.ToRaw(&units[k], start.Columns)
	}
}

// computeWarmStartFactor returns the factor by which to scale down weights that were trained on raw
// columns, which changes no prediction. Their scores can be so large that steps on scaled columns would
// never move them.
func (set *trainingSet) computeWarmStartFactor(threshold float64) float64 {
	const (
		typicalScore = 4 // in units of θ, for a model that Auto trained
		maxRatio     = 4 // up to this multiple of typicalScore, steps still move the scores
		maxSamples   = 1000
	)
	samples, sum := set.samples[:min(len(set.samples), maxSamples)], 0.0
	for _, sample := range samples {
		if k := min(int(sample.Class), set.unitCount-1); k < len(set.warmStart) { // a new class scores 0
			sum += math.Abs(set.x.Score(int(sample.Row), set.warmStart[k].Weights, set.warmStart[k].Bias))
		}
	}
	ratio := sum / float64(len(samples)) / threshold / typicalScore
	if ratio <= maxRatio || !core.IsFinite(ratio) {
		return 1
	}
	return core.NormalizingScale(ratio)
}
