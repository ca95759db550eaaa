package asm

import "unsafe"

// Prefetch prefetches up to the first 1024 bytes of s into the cache.
func Prefetch[E any](s []E) {
	if useAVX2() && len(s) > 0 {
		prefetchAVX2(uintptr(unsafe.Pointer(&s[0])), min(len(s)*int(unsafe.Sizeof(s[0])), 1024))
	}
}
