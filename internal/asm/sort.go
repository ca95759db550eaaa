package asm

import "slices"

// SortBufferLen returns the buffer length that SortKeys needs for n keys.
func SortBufferLen(n int) int { return 2*n + 16 }

// SortKeys returns the keys of buffer[:n] in ascending order. They must be distinct and less than
// 2^63. The assembly is a rank sort: a key's index is the number of smaller keys. That takes O(n²)
// time, but has no data-dependent branch to mispredict.
func SortKeys(buffer []uint64, n int) []uint64 {
	buffer = buffer[:SortBufferLen(n)]
	const minKeys, maxKeys = 6, 512 // outside this range, slices.Sort is as fast
	if !useAVX2() || n < minKeys || n > maxKeys {
		slices.Sort(buffer[:n])
		return buffer[:n]
	}
	sortKeysAVX2(&buffer[n], &buffer[0], n)
	return buffer[n : 2*n]
}
