package perceptron

import (
	"cmp"
	"fmt"

	"perceptron/internal/compact"
	"perceptron/internal/core"
	"perceptron/internal/linear"
	"perceptron/internal/rows"
	"perceptron/internal/scale"
)

// learn is the perceptron's update rule. The scanner finds each row x whose margin is at most
// θ. Update then sets w += c·x and b += c for the true class, and does the same with -c for the
// competitor, which is the best-scoring other class. Two classes share one unit, which scores
// class 1. On an error, learn returns the index of the row.
func (u *updater) learn(samples []core.Sample) (failedRow int, err error) {
	x := rows.Row{BiasInput: u.biasInput}
	for i := 0; ; i++ {
		var competitor int
		i, competitor = u.scanner.Next(samples, i, &x)
		if i == len(samples) {
			return 0, nil
		}
		row, class := int(samples[i].Row), int(samples[i].Class)
		if competitor == core.NoClass {
			return row, scoreError(u.scanner.Rows(), row, u.scanner.Units())
		}

		if len(u.columns) > 0 {
			if err := u.initScaler(); err != nil {
				return row, err
			}
			u.scaler.ToDirection(&x) // the step on z-scores, expressed for raw rows
		}
		c := float64(u.rate * rows.ValueOrOne(u.sampleWeights, row))
		if !u.scanner.Update(class, competitor, c, &x) {
			return row, fmt.Errorf("%w: the update on row %d overflows", ErrNonFinite, row)
		}

		u.updates++
		if u.onUpdate != nil {
			if err := u.onUpdate(row); err != nil {
				return row, err
			}
		}
	}
}

// runEpochs is the epoch loop.
func (t *trainer) runEpochs() (result Result, err error) {
	config := &t.config
	var history updateHistory
	for more := true; more && !result.Converged && result.Epochs < config.MaxEpochs; {
		isLast := result.Epochs+1 == config.MaxEpochs
		if !config.InOrder {
			t.shuffler.Shuffle(!isLast)
		}
		if monitor := t.set.x.Monitor; monitor != nil {
			monitor.SetRemainingRows(config.estimateRemainingEpochs(result.Epochs) * float64(len(t.set.samples)))
		}
		for batch := range t.set.x.Batches(t.shuffler.Samples(), t.set.unitCount) {
			if _, err := t.updater.learn(batch); err != nil {
				return Result{}, err
			}
		}
		updates := t.updater.updates - result.Updates
		result = Result{Epochs: result.Epochs + 1, Updates: t.updater.updates, Converged: updates == 0}

		if t.pocket != nil {
			t.pocket.Offer(result.Converged, !isLast)
		}
		if config.OnEpoch != nil {
			t.set.publish(t.expand(t.selectUnits(result)))
			more = config.OnEpoch(result.Epochs, updates)
			if err := t.set.checkNotReset(); err != nil {
				return Result{}, err
			}
			t.wasStopped = !more
		}
		more = more && !config.earlyStopping.shouldStop(&history, result.Epochs, updates, len(t.set.samples))
	}
	return result, nil
}

// selectUnits returns the weights that Keep selects if training ends with this result.
func (t *trainer) selectUnits(result Result) []core.Unit {
	switch t.config.Keep {
	case Best:
		return t.pocket.Units()
	case Average:
		mean := t.updater.scanner.AveragedUnits(float64(result.Epochs) * float64(len(t.set.samples)))
		// Under Auto, a converged run must classify every training row correctly.
		if !t.config.isAuto || !result.Converged || t.set.computeError(mean, t.shuffler.Samples()) == 0 {
			return mean
		}
	case Auto, Last:
	}
	return t.updater.scanner.Units()
}

// Result describes a call of Fit.
type Result struct {
	// Epochs is the number of passes over the data, including a last one with no update.
	Epochs int
	// Updates is the number of rows that changed the weights, over all epochs.
	Updates int
	// Converged is true if an epoch needed no update. Fit's weights then classify
	// every training row correctly, unless Keep is Average. False does not prove
	// that the classes are inseparable, and under Auto it is usual for a good
	// model; [Perceptron.FitMaxMargin] decides separability.
	Converged bool
}

// An updater applies the update rule, for both Fit and PartialFit.
type updater struct {
	scanner       linear.Scanner // holds the rows, the running weights and θ
	rate          float64
	sampleWeights []float64
	biasInput     float64 // the constant input of the bias: 1, or 0 under FixedBias
	columns       []Column
	scaler        *scale.Scaler // for columns; nil until the first update
	onUpdate      func(row int) error
	updates       int
}

// initScaler reads every Column. It is lazy, so that a small batch with no update avoids that.
func (u *updater) initScaler() error {
	if u.scaler != nil {
		return nil
	}
	scaler, valid := scale.NewScaler(asScale(u.columns), u.scanner.Rows())
	if !valid {
		return checkColumns(u.columns, len(u.columns))
	}
	u.scaler = scaler
	return nil
}

func (u *updater) close() {
	u.scanner.Close()
	u.scaler.Release()
}

// A trainer is the state of one training run.
type trainer struct {
	set        *trainingSet
	config     trainConfig
	updater    updater
	shuffler   *linear.Shuffler
	pocket     *linear.Pocket    // nil unless Keep is Best
	expander   *compact.Expander // nil unless the columns are compact
	wasStopped bool              // OnEpoch returned false
}

// A trainOutput is the result of a training run, and the weights that it selected.
type trainOutput struct {
	Result
	units   []core.Unit
	trainer *trainer // for expand
}

// train makes one training run.
func train(set *trainingSet, config trainConfig) (*trainOutput, error) {
	t := &trainer{set: set, config: config, shuffler: linear.NewShuffler(set.samples, &set.x, config.Seed)}
	defer t.close()
	if err := t.initUpdater(); err != nil {
		return nil, err
	}
	result, err := t.runEpochs()
	if err != nil {
		return nil, err
	}
	// An explicit Keep: Average runs over MaxEpochs, even if training converges sooner.
	averaged := result
	if result.Converged && !config.isAuto && !t.wasStopped {
		averaged.Epochs = config.MaxEpochs
	}
	units := t.selectUnits(averaged)
	err = t.checkWeights(units)
	if err == nil && t.pocket != nil && t.updater.scanner.MayHaveOverflowed() {
		err = t.checkWeights(t.updater.scanner.Units())
	}
	if err != nil {
		return nil, fmt.Errorf("%w: training overflowed", err)
	}
	return &trainOutput{result, units, t}, nil
}

// initUpdater sets up the updater, and the pocket if Keep is Best.
func (t *trainer) initUpdater() error {
	set, config, u := t.set, &t.config, &t.updater
	*u = updater{rate: config.Rate, sampleWeights: config.SampleWeights, biasInput: 1, columns: config.columns}
	if config.FixedBias {
		u.biasInput = 0
	}
	if config.columns != nil {
		u.scaler, _ = scale.NewScaler(asScale(config.columns), &set.x) // the columns are already checked
	}
	if config.OnUpdate != nil {
		u.onUpdate = func(row int) error {
			set.publish(t.expandUpdate(row))
			config.OnUpdate(row)
			set.x.Monitor.Poll() // a slow OnUpdate makes a batch arbitrarily long
			return set.checkNotReset()
		}
	}
	threshold, err := t.computeThreshold()
	if err != nil {
		return err
	}
	u.scanner = linear.New(&set.x, t.newInitialUnits(threshold), &linear.Options{
		TwoClasses:        set.unitCount == 1,
		ClassOfZero:       set.classOfZero,
		Threshold:         threshold,
		WrongOnly:         config.WrongOnly,
		ExpectedEpochs:    min(config.MaxEpochs, cmp.Or(config.expectedEpochs, config.MaxEpochs)),
		IsZeroInitialized: t.isZeroInitialized(),
		HasUpdateCallback: config.OnUpdate != nil,
		IsAveraged:        config.Keep == Average,
		IsScaled:          config.columns != nil,
	})
	if config.Keep == Best {
		// OnEpoch needs the error count at once, and the other callbacks could Reset the rows during the count.
		isAsynchronous := config.OnEpoch == nil && (config.OnUpdate == nil && set.x.Monitor == nil || set.wasReset == nil)
		t.pocket = linear.NewPocket(&u.scanner, set.samples, config.SampleWeights, isAsynchronous)
		if set.warmStart != nil && !config.isAuto {
			t.pocket.Offer(false, true)
		}
	}
	return nil
}

func (t *trainer) close() {
	t.shuffler.Close()
	t.pocket.Close()
	t.updater.close()
}

// computeThreshold returns θ = Margin · Rate · mean(sample weight · (‖x‖² + 1)).
func (t *trainer) computeThreshold() (float64, error) {
	set, config := t.set, &t.config
	if config.Margin == 0 {
		return 0, nil
	}
	var sum float64
	t.updater.scaler.ForEachSquaredNorm(&set.x, set.samples, func(samples []core.Sample, squaredNorms []float64) {
		for i, sample := range samples {
			if weight := rows.ValueOrOne(config.SampleWeights, int(sample.Row)); weight > 0 {
				sum += float64(weight * (squaredNorms[i] + t.updater.biasInput))
			}
		}
	})
	threshold := config.Margin * config.Rate * (sum / float64(len(set.samples)))
	if core.IsFinite(threshold) {
		return threshold, nil
	}
	if _, err := set.x.CheckFinite(); err != nil {
		return 0, err
	}
	return 0, fmt.Errorf("%w: the threshold for Settings.Margin overflows", ErrNonFinite)
}
