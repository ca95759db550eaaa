package main

import (
	"math"
	"runtime"
	"slices"
	"sync"
	"time"
)

// measureMinSeconds returns the minimum time per call of run. It times rounds for at least 0.4 s, and at
// least three rounds unless the total reaches 3 s.
func measureMinSeconds(run func()) float64 { return measureRounds(run, 0.4, 3) }

// measureRounds returns the minimum time per call of run. It times rounds for at least minTotalSeconds, and
// at least minRounds rounds unless the total reaches 3 s. The calls per round double until a round takes 2 ms.
func measureRounds(run func(), minTotalSeconds float64, minRounds int) float64 {
	runtime.GC()
	minSeconds := math.Inf(1)
	totalSeconds := 0.0
	callsPerRound := 1
	for roundCount := 0; totalSeconds < minTotalSeconds || roundCount < minRounds && totalSeconds < 3; roundCount++ {
		start := time.Now()
		for range callsPerRound {
			run()
		}
		elapsed := time.Since(start).Seconds()
		totalSeconds += elapsed
		minSeconds = min(minSeconds, elapsed/float64(callsPerRound))
		if elapsed < 0.002 {
			callsPerRound *= 2
		}
	}
	return minSeconds
}

// measureAllocatedBytes returns the bytes that one call of run allocates when all buffer pools are empty.
func measureAllocatedBytes(run func()) float64 {
	var before, after runtime.MemStats
	runtime.GC() // emptying a sync.Pool takes two GC cycles
	runtime.GC()
	runtime.ReadMemStats(&before)
	run()
	runtime.ReadMemStats(&after)
	return float64(after.TotalAlloc - before.TotalAlloc)
}

// measureReadSeconds returns the time that all cores need to read each cache line of d once.
func measureReadSeconds(d dataset) float64 {
	var values []float64
	if d.dense != nil {
		values = d.dense.RawMatrix().Data
	} else {
		values = slices.Repeat([]float64{1}, d.countValues()*12/8) // 12 bytes per sparse entry
	}
	coreCount := runtime.GOMAXPROCS(0)
	sums := make([]uint64, coreCount)
	return measureMinSeconds(func() {
		var group sync.WaitGroup
		for core := range coreCount {
			group.Go(func() {
				chunk, sum := values[core*len(values)/coreCount:(core+1)*len(values)/coreCount], uint64(0)
				for i := 0; i < len(chunk); i += 8 {
					sum += math.Float64bits(chunk[i])
				}
				sums[core] = sum
			})
		}
		group.Wait()
	})
}
