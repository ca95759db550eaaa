package parallel

import "sync"

// A DoubleBuffer overlaps two stages of work. The caller uses Front while a second goroutine
// processes Back.
type DoubleBuffer[T any] struct {
	Front, Back T
	pending     sync.WaitGroup
}

// Submit swaps the buffers, and calls process on the new Back in a second goroutine.
func (b *DoubleBuffer[T]) Submit(process func(back *T)) {
	b.Swap()
	b.pending.Go(func() { process(&b.Back) })
}

// Swap waits for the second goroutine, and then swaps the buffers.
func (b *DoubleBuffer[T]) Swap() {
	b.Wait()
	b.Front, b.Back = b.Back, b.Front
}

// Wait returns when the function that Submit started has returned.
func (b *DoubleBuffer[T]) Wait() { b.pending.Wait() }
