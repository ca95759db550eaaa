package linear

import (
	"math"

	"perceptron/internal/asm"
	"perceptron/internal/core"
	"perceptron/internal/rows"
)

// Options configure the update condition of a Scanner, and describe how it will be used.
type Options struct {
	// TwoClasses is true if the one unit scores class 1 against class 0.
	TwoClasses bool
	// Threshold is θ: a row needs an update if its margin is at most θ.
	Threshold float64
	// WrongOnly skips the update for a correctly classified row with margin 0. With two classes, a
	// score of 0 predicts ClassOfZero; with more, a tie goes to the lowest class index.
	WrongOnly   bool
	ClassOfZero int32

	// ExpectedEpochs estimates the number of epochs. 0 means one epoch, with no allocation.
	ExpectedEpochs int
	// IsZeroInitialized is true if the units are all 0, in untouched memory that is slow to read.
	IsZeroInitialized bool
	// HasUpdateCallback is true if Units will be called after every update.
	HasUpdateCallback bool
	// IsAveraged is true if AveragedUnits will be called.
	IsAveraged bool
	// ChecksOverflow makes Update reject an update that overflows. ExpectedEpochs must be 0.
	ChecksOverflow bool
	// IsScaled is true if updates are multiples of scaled rows instead of raw rows.
	IsScaled bool
}

// A Scanner holds the current weights during training, and finds the samples that need an update.
type Scanner struct {
	options Options
	x       rows.View
	weights weights

	stepCount      float64 // the number of samples in completed epochs and batches
	index          int     // the last result of Next
	updatedClasses [2]int  // the true class and the competitor of the last update

	// Each of these fields is nil unless it is in use.
	blockScanner *blockScanner
	int16Scanner *int16Scanner
	average      *average
}

// New returns a Scanner that trains units in place. The caller must call Close.
func New(x *rows.View, units []core.Unit, options *Options) (s Scanner) {
	s.options, s.x, s.weights.units = *options, *x, units
	switch {
	case options.TwoClasses:
		s.int16Scanner = newInt16Scanner(x, options.ExpectedEpochs)
	case !x.IsSparse():
		s.blockScanner = newBlockScanner(x, len(units))
	case options.ExpectedEpochs > 0:
		s.weights.panel = newPanel(units, options.IsZeroInitialized, !options.IsScaled, x.Monitor)
		s.weights.isWriteThrough = options.HasUpdateCallback
	}
	if options.IsAveraged {
		s.average = s.newAverage()
	}
	return s
}

// Close waits for the goroutines of s and releases its buffers. s must not be used afterwards.
func (s *Scanner) Close() {
	if s.average != nil {
		s.average.batches.Wait()
	}
	if s.weights.panel != nil {
		s.weights.panel.release()
	}
	if s.blockScanner != nil {
		s.blockScanner.release()
	}
	if s.int16Scanner != nil {
		s.int16Scanner.stop()
	}
}

// Rows returns the rows that s scans.
func (s *Scanner) Rows() *rows.View { return &s.x }

// Units returns the units, with all updates applied.
func (s *Scanner) Units() []core.Unit { return s.weights.syncUnits() }

// UpdatedUnits returns the indices of the units that the last Update changed. With two classes both are 0.
func (s *Scanner) UpdatedUnits() [2]int { return s.updatedClasses }

// MayHaveOverflowed returns false only if all the weights are known to be finite.
func (s *Scanner) MayHaveOverflowed() bool {
	return s.weights.panel == nil || !s.weights.panel.isFinite()
}

// Next returns the index of the first sample in samples[index:] that needs an update, or len(samples)
// if none does. It also returns the sample's competitor, or NoClass if a score is not finite, and
// reads the sample's values into row. The margin is t·(w·x + b) for two classes, and otherwise the
// score of the true class minus that of the competitor. An epoch starts with index 0 and continues
// with next+1. It may be divided into consecutive batches of samples, each of which starts with index 0.
func (s *Scanner) Next(samples []core.Sample, index int, row *rows.Row) (next, competitor int) {
	if !s.options.TwoClasses {
		return s.nextMulticlass(samples, index, row)
	}
	x, unit, threshold := &s.x, &s.weights.units[0], s.options.Threshold
	for ; index < len(samples); index++ {
		skipCount, status := 0, asm.Undetermined
		switch {
		case s.int16Scanner != nil:
			skipCount, status = s.int16Scanner.scan(samples, index, unit, threshold)
		case x.IsSparse():
			skipCount, status = asm.ScanSparse(samples[index:], x.RowOffsets, x.Cols, x.Values, unit.Weights, unit.Bias, threshold)
		case len(samples)-index >= asm.Lanes || x.ColumnCount > asm.Lanes: // otherwise the call costs more than the sums
			skipCount, status = asm.ScanRows(samples[index:], x.Values, x.Stride, unit.Weights, unit.Bias, threshold)
		}
		index += skipCount
		if status == asm.AboveThreshold {
			continue
		}
		sample := samples[index]
		x.ReadRow(row, int(sample.Row))
		if status == asm.Undetermined {
			score := row.Dot(unit.Weights) + unit.Bias
			if !core.IsFinite(score) {
				return index, core.NoClass
			}
			if !s.needsUpdate(core.Signs[sample.Class&1]*score, sample.Class == s.options.ClassOfZero) {
				continue
			}
		}
		s.index = index
		return index, int(sample.Class ^ 1)
	}
	return s.endEpoch(samples)
}

func (s *Scanner) endEpoch(samples []core.Sample) (next, competitor int) {
	s.stepCount += float64(len(samples))
	return len(samples), core.NoClass
}

func (s *Scanner) nextMulticlass(samples []core.Sample, index int, row *rows.Row) (next, competitor int) {
	x, units, threshold := &s.x, s.weights.units, s.options.Threshold
	if s.blockScanner != nil && index == 0 {
		s.blockScanner.startEpoch(units, len(samples))
	} else if s.blockScanner != nil {
		s.blockScanner.rescore(x, units, s.updatedClasses, index, threshold)
	}
	for ; index < len(samples); index++ {
		var margin float64
		switch {
		case s.blockScanner != nil:
			index, competitor, margin = s.blockScanner.scan(x, units, samples, index, threshold)
		case s.weights.panel != nil:
			index, competitor, margin = s.weights.panel.scan(x, samples, index, threshold)
		default:
			competitor, margin = findCompetitor(x, samples[index], units, threshold)
		}
		if s.needsUpdate(margin, int(samples[index].Class) < competitor) {
			x.ReadRow(row, int(samples[index].Row))
			s.index = index
			return index, competitor
		}
	}
	return s.endEpoch(samples)
}

// needsUpdate also returns true if margin is NaN.
func (s *Scanner) needsUpdate(margin float64, winsTie bool) bool {
	isExempt := s.options.WrongOnly && margin == 0 && winsTie
	return !(margin > s.options.Threshold || isExempt)
}

// Update adds c·x to the unit of class and subtracts it from that of competitor, for the sample that
// Next returned. If ChecksOverflow is set and a weight would overflow, it changes nothing and returns
// false.
func (s *Scanner) Update(class, competitor int, c float64, x *rows.Row) bool {
	if s.options.TwoClasses {
		c *= core.Signs[class&1]
		if s.options.ChecksOverflow && !isUpdateFinite(&s.weights.units[0], c, x) {
			return false
		}
		s.add(0, c, x)
		return true
	}
	units := s.weights.units
	if s.options.ChecksOverflow && !(isUpdateFinite(&units[class], c, x) && isUpdateFinite(&units[competitor], -c, x)) {
		return false
	}
	s.add(class, c, x)
	s.add(competitor, -c, x)
	s.updatedClasses = [2]int{class, competitor}
	return true
}

// add applies w += c·x and b += c·x.BiasInput to one unit, and records the update for averaging.
func (s *Scanner) add(unit int, c float64, x *rows.Row) {
	w := &s.weights
	if w.panel != nil {
		w.panel.add(unit, c, x)
		w.isStale = !w.isWriteThrough
	}
	if !w.isStale {
		x.AddTo(&w.units[unit], c)
	}
	if s.average != nil {
		s.average.add(unit, (s.stepCount+float64(s.index))*c, x)
	}
}

// MaxSafeStep is less than half an ulp of math.MaxFloat64, so adding a smaller step to a finite weight
// cannot overflow.
const MaxSafeStep = 0x1p960

func isSafeStep(c float64, x *rows.Row) bool {
	return math.Abs(c)*(asm.MaxAbs(x.Values)+math.Abs(x.BiasInput)) < MaxSafeStep
}

func isUpdateFinite(unit *core.Unit, c float64, x *rows.Row) bool {
	if isSafeStep(c, x) {
		return true
	}
	for k, v := range x.Values {
		if !core.IsFinite(unit.Weights[x.Column(k)] + float64(c*v)) {
			return false
		}
	}
	return core.IsFinite(unit.Bias + float64(c*x.BiasInput))
}
