package linear

import (
	"math/bits"
	"math/rand/v2"

	"perceptron/internal/core"
	"perceptron/internal/parallel"
	"perceptron/internal/rows"
)

// A Shuffler produces the sample order of each epoch by shuffling that of the previous epoch. The
// order for a given seed must never change.
type Shuffler struct {
	source       rand.PCG
	buffers      parallel.DoubleBuffer[[]core.Sample]
	canPrefetch  bool // a second goroutine may shuffle one epoch ahead
	isPrefetched bool // buffers.Back holds the order of the next epoch
}

// NewShuffler returns a Shuffler for samples, which refer to rows of x. It may reorder samples in
// place. The caller must call Close.
func NewShuffler(samples []core.Sample, x *rows.View, seed uint64) *Shuffler {
	const (
		pcgStream = 0x9e3779b97f4a7c15
		// A second buffer is worth its memory only if the samples do not fit in the cache, and x is
		// several times their size.
		minSamples, minValuesPerSample = 1 << 17, 8
	)
	s := &Shuffler{canPrefetch: len(samples) >= minSamples && len(x.Values)/minValuesPerSample >= len(samples) && parallel.ShouldOffload(x.EstimateWork(1))}
	s.source.Seed(seed, pcgStream)
	s.buffers.Front = samples
	return s
}

// Samples returns the samples in the order of the current epoch.
func (s *Shuffler) Samples() []core.Sample { return s.buffers.Front }

// Shuffle advances to the order of the next epoch. hasNextEpoch is true if another may follow it.
func (s *Shuffler) Shuffle(hasNextEpoch bool) {
	willPrefetch := s.canPrefetch && hasNextEpoch
	switch {
	case !s.isPrefetched && !willPrefetch:
		shuffleSamples(s.buffers.Front, &s.source)
	case !willPrefetch:
		s.buffers.Swap()
	default:
		if !s.isPrefetched {
			shuffleSamples(s.buffers.Front, &s.source)
			s.buffers.Front, s.buffers.Back = make([]core.Sample, len(s.buffers.Front)), s.buffers.Front
		}
		s.buffers.Submit(func(next *[]core.Sample) {
			core.Copy(*next, s.buffers.Front)
			shuffleSamples(*next, &s.source)
		})
	}
	s.isPrefetched = willPrefetch
}

// Close waits for the second goroutine.
func (s *Shuffler) Close() { s.buffers.Wait() }

// shuffleSamples is the Fisher–Yates shuffle, with two indices from each random number. rand.Shuffle
// would cost more per sample than training on a low-dimensional row.
func shuffleSamples(samples []core.Sample, source *rand.PCG) {
	for n := len(samples); n > 1; n -= 2 {
		first, remainder := bits.Mul64(source.Uint64(), uint64(n))
		second, _ := bits.Mul64(remainder, uint64(n-1))
		samples[n-1], samples[first] = samples[first], samples[n-1]
		samples[n-2], samples[second] = samples[second], samples[n-2]
	}
}
