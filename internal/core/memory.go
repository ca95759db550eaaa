package core

import (
	"math/bits"
	"sync"
)

// MaxCallValues bounds the number of values that one call of assembly reads. The garbage
// collector cannot preempt assembly, and stops the whole process while it waits. A routine
// therefore splits a longer input and calls itself, since every call is a preemption point.
const MaxCallValues = 1 << 19

// Copy copies src to dst in chunks of at most MaxCallValues elements, because the built-in copy is
// assembly that the garbage collector cannot preempt. It requires len(dst) >= len(src).
func Copy[E any](dst, src []E) {
	if half := len(src) / 2; len(src) > MaxCallValues {
		Copy(dst, src[:half])
		Copy(dst[half:], src[half:])
		return
	}
	copy(dst[:len(src)], src)
}

// Grow returns s with capacity for extra more elements. It grows a small slice by a factor of 2 and
// a large one by 1.5; append's factor of 1.25 would copy large data five times.
func Grow[E any](s []E, extra int) []E {
	if len(s)+extra <= cap(s) {
		return s
	}
	grown := make([]E, len(s), len(s)+max(extra, len(s)/2, min(len(s), 1<<22)))
	Copy(grown, s)
	return grown
}

// Resize returns a buffer of length n with unspecified contents. It reuses s if n <= cap(s).
func Resize[E any](s []E, n int) []E {
	if n > cap(s) {
		return make([]E, n, max(n, cap(s)+cap(s)/2))
	}
	return s[:n]
}

// A Pool reuses buffers across calls until the garbage collector frees them. New memory must be
// zeroed and paged in, which can cost more than the computation that uses it. There is one
// sync.Pool per power-of-two size class, so that small requests do not keep large buffers alive.
type Pool[E any] [bits.UintSize]sync.Pool

// Get returns a buffer of length n with unspecified contents.
func (p *Pool[E]) Get(n int) []E {
	if s, ok := p[bits.Len(uint(n))].Get().(*[]E); ok && cap(*s) >= n {
		return (*s)[:n]
	}
	return make([]E, n)
}

// Put returns s to the pool. The caller must not use s afterwards.
func (p *Pool[E]) Put(s []E) {
	if cap(s) > 0 {
		p[bits.Len(uint(cap(s)))].Put(new(s))
	}
}

// Grow returns a copy of s with a capacity of at least n, and returns s to the pool.
func (p *Pool[E]) Grow(s []E, n int) []E {
	grown := p.Get(n)[:len(s)]
	Copy(grown, s)
	p.Put(s)
	return grown
}
