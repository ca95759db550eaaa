package linear

import (
	"math"
	"slices"

	"perceptron/internal/core"
	"perceptron/internal/parallel"
)

// Pocket implements the pocket algorithm: of the weights passed to Offer, it keeps those with the
// lowest training error, and the latest on a tie.
type Pocket struct {
	scanner *Scanner
	// Snapshots of the weights are queued, and a second goroutine evaluates batchSize at a time.
	batchSize int // 0 evaluates the weights synchronously
	snapshots parallel.DoubleBuffer[[][]core.Unit]

	// The second goroutine owns these fields while it runs.
	errorCounter *errorCounter
	units        []core.Unit
	minError     float64
}

// NewPocket returns a Pocket for s, which must not have made an update. A row that is not in samples
// must have sample weight 0. If allowAsync, evaluation may overlap later epochs. The caller must call
// Close.
func NewPocket(s *Scanner, samples []core.Sample, sampleWeights []float64, allowAsync bool) *Pocket {
	p := &Pocket{scanner: s, errorCounter: newErrorCounter(s, samples, sampleWeights), units: s.cloneInitialUnits(), minError: math.Inf(1)}
	if allowAsync {
		p.batchSize = s.chooseSnapshotBatchSize()
	}
	return p
}

// chooseSnapshotBatchSize returns the number of evaluations that amortize waking a second core, or 0
// if there are too few epochs for such a batch, or its snapshots would be too large.
func (s *Scanner) chooseSnapshotBatchSize() int {
	const (
		batchWork                = 1 << 20      // the minimum for which parallel.CountWorkers uses a second core
		maxSnapshots, maxWeights = 128, 1 << 16 // two batches then take 1 MB
		maxMonitoredWork         = 1 << 24      // about 10 ms, since waiting for the second goroutine delays a progress report
	)
	unitCount := len(s.weights.units)
	work := s.x.EstimatePassWork(unitCount)
	batchSize := 1 + (batchWork-1)/work
	switch {
	case s.weights.panel != nil || !parallel.ShouldOffload(batchWork):
		return 0
	case s.x.Monitor != nil && work > maxMonitoredWork:
		return 0
	case batchSize <= 2:
		return 1
	case batchSize <= int64(min(maxSnapshots, s.options.ExpectedEpochs/2, maxWeights/(unitCount*s.x.ColumnCount))):
		return int(batchSize)
	}
	return 0
}

// Offer keeps the scanner's current weights if their training error is the lowest so far. isConverged
// means that the last epoch made no update, so that the error is 0.
func (p *Pocket) Offer(isConverged, hasNextEpoch bool) {
	var trainingError float64
	switch {
	case isConverged:
		p.snapshots.Wait()
		p.snapshots.Front = p.snapshots.Front[:0]
	case hasNextEpoch && p.batchSize > 0:
		p.enqueueSnapshot()
		return
	default:
		p.flushSnapshots()
		trainingError = p.errorCounter.evaluateCurrent(p.scanner, p.minError)
	}
	if trainingError <= p.minError {
		p.minError = trainingError
		p.scanner.copyUnitsTo(p.units)
	}
}

func (p *Pocket) enqueueSnapshot() {
	s := p.scanner
	last := len(p.snapshots.Front)
	pending := slices.Grow(p.snapshots.Front, 1)[:last+1] // reuses the snapshots of earlier batches
	if pending[last] == nil {
		pending[last] = NewUnits(len(s.weights.units), s.x.ColumnCount, s.Units())
	} else {
		s.copyUnitsTo(pending[last])
	}
	p.snapshots.Front = pending
	if len(pending) == p.batchSize {
		p.snapshots.Wait()
		p.errorCounter.shareInt16Rows(s)
		p.snapshots.Submit(p.evaluateSnapshots)
	}
}

// evaluateSnapshots keeps each snapshot whose error is at most minError, and clears the list.
func (p *Pocket) evaluateSnapshots(snapshots *[][]core.Unit) {
	for i, units := range *snapshots {
		if trainingError := p.errorCounter.evaluateSnapshot(units, p.minError); trainingError <= p.minError {
			p.minError = trainingError
			p.units, (*snapshots)[i] = units, p.units
		}
	}
	*snapshots = (*snapshots)[:0]
}

func (p *Pocket) flushSnapshots() {
	p.snapshots.Wait()
	p.evaluateSnapshots(&p.snapshots.Front)
}

// Units returns the units with the lowest training error so far.
func (p *Pocket) Units() []core.Unit {
	p.flushSnapshots()
	return p.units
}

// Close waits for the second goroutine. p may be nil.
func (p *Pocket) Close() {
	if p != nil {
		p.snapshots.Wait()
	}
}
