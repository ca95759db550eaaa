package online

import (
	"runtime"
	"sync"
	"sync/atomic"

	"golang.org/x/sys/cpu"
)

// A Lock is a sharded sync.RWMutex: while there are no writes, readers on different cores modify
// different cache lines. With a single RWMutex, two cores score short rows only 1.6 times as fast as
// one, and with xsync's RBMutex, busy readers starve the writer.
type Lock struct {
	// Writer must be held while training or saving, and from before Lock until after Unlock.
	Writer sync.Mutex

	_         cpu.CacheLinePad
	isSharded atomic.Bool
	_         cpu.CacheLinePad
	main      sync.RWMutex
	readCount atomic.Int32 // read locks of main since the last write
	shards    [shardCount]struct {
		_ cpu.CacheLinePad
		sync.RWMutex
	}
	_ cpu.CacheLinePad
}

const (
	shardCount = 16
	// Sharding starts after minReadsToShard reads without a write, which amortize the cost of ending it.
	minReadsToShard = 4096
	// Readers yield every readsPerYield reads: about 0.1 ms, versus the scheduler's 10 ms time slice.
	readsPerYield = 256
)

// A Reader is one goroutine's read lock, with its buffers for scoring.
type Reader struct {
	Scratch
	shard     uint32
	heldMutex *sync.RWMutex
}

var (
	// A sync.Pool returns the same Reader, and therefore the same shard, to the same core.
	readerPool  = sync.Pool{New: func() any { return &Reader{shard: readerCount.Add(1) % shardCount} }}
	readerCount atomic.Uint32
)

// RLock acquires a read lock, which blocks Lock until the returned Reader is unlocked.
func (l *Lock) RLock() *Reader {
	r := readerPool.Get().(*Reader)
	if l.isSharded.Load() {
		r.heldMutex = &l.shards[r.shard].RWMutex
		r.heldMutex.RLock()
		if l.isSharded.Load() { // still set, so no writer has drained this shard
			return r
		}
		r.heldMutex.RUnlock()
	}
	if l.readCount.Add(1)%readsPerYield == 0 {
		l.yieldOrShard()
	}
	r.heldMutex = &l.main
	r.heldMutex.RLock()
	return r
}

// yieldOrShard yields the processor if a writer is active, because readers may occupy every core.
// Otherwise it enables sharding once there have been minReadsToShard reads since the last write.
func (l *Lock) yieldOrShard() {
	if !l.Writer.TryLock() {
		runtime.Gosched()
		return
	}
	if l.readCount.Load() >= minReadsToShard {
		l.isSharded.Store(true)
	}
	l.Writer.Unlock()
}

// Unlock releases the read lock. r must not be used afterward.
func (r *Reader) Unlock() {
	r.heldMutex.RUnlock()
	r.heldMutex = nil
	readerPool.Put(r)
}

// Lock acquires the write lock. It redirects new readers to main, where they block, before it waits
// for the shards, so that new readers cannot delay those that hold a shard.
func (l *Lock) Lock() {
	l.main.Lock()
	l.readCount.Store(0)
	if l.isSharded.Load() {
		l.isSharded.Store(false)
		for i := range l.shards {
			l.shards[i].Lock()
		}
		for i := range l.shards {
			l.shards[i].Unlock()
		}
	}
}

// Unlock releases the write lock.
func (l *Lock) Unlock() { l.main.Unlock() }
