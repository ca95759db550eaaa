// Package classes maps a label to its index in a list of classes. Unlike a map, an Index can be built
// in pooled memory, so that PartialFit does not allocate.
package classes

import (
	"cmp"
	"hash/maphash"
	"math/bits"
	"sync"

	"perceptron/internal/core"
)

// maxLinearSearch is the largest class count for which linear search is faster than hashing, and also
// the largest lookup count that does not amortize building the hash table.
const maxLinearSearch = 16

// An Index is a list of classes, with a hash table of their indices if that is faster.
type Index[L cmp.Ordered] struct {
	list         []L
	allowHashing bool
	slots        *[]int32 // class index + 1, or 0 if empty; load factor at most ½; nil without hashing
}

var (
	hashSeed  = maphash.MakeSeed()
	tablePool = sync.Pool{New: func() any { return new([]int32) }}
)

// NewIndex returns an Index of list, optimized for about lookupCount lookups.
func NewIndex[L cmp.Ordered](list []L, lookupCount int) Index[L] {
	x := Index[L]{allowHashing: lookupCount > maxLinearSearch}
	x.Extend(list)
	return x
}

// List returns the classes.
func (x *Index[L]) List() []L { return x.list }

// Extend replaces the classes with list, which must have them as a prefix.
func (x *Index[L]) Extend(list []L) {
	indexedCount := len(x.list)
	x.list = list
	if !x.allowHashing || len(list) <= maxLinearSearch {
		return
	}
	if x.slots == nil {
		x.slots = tablePool.Get().(*[]int32)
		*x.slots = (*x.slots)[:0]
	}
	if 2*len(list) > len(*x.slots) {
		*x.slots = core.Resize(*x.slots, 4<<bits.Len(uint(len(list))))
		clear(*x.slots)
		indexedCount = 0
	}
	for k := indexedCount; k < len(list); k++ {
		*x.findSlot(list[k]) = int32(k + 1)
	}
}

// Release returns the hash table to the pool. x must not be used afterwards.
func (x *Index[L]) Release() {
	if x.slots != nil {
		tablePool.Put(x.slots)
		x.slots = nil
	}
}

// findSlot returns the slot of label, or the empty slot where linear probing would insert it.
func (x *Index[L]) findSlot(label L) *int32 {
	slots := *x.slots
	for probe := maphash.Comparable(hashSeed, label); ; probe++ {
		if slot := &slots[probe&uint64(len(slots)-1)]; *slot == 0 || x.list[*slot-1] == label {
			return slot
		}
	}
}

// Lookup returns the index of label, or NoClass.
func (x *Index[L]) Lookup(label L) int32 {
	if x.slots != nil {
		return *x.findSlot(label) - 1
	}
	return Search(x.list, label)
}

// Search returns the index of label in list, or NoClass, by linear search.
func Search[L cmp.Ordered](list []L, label L) int32 {
	index := core.NoClass
	for k, class := range list { // no early exit, which would be mispredicted
		if class == label {
			index = k
		}
	}
	return int32(index)
}
