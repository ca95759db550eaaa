package dual

import "slices"

// A class is rare if it has fewer than maxRareSamples samples, and another has rareRatio times as many.
// The additive model's prior and the blend would both suppress it.
const maxRareSamples, rareRatio = 50, 30

func (d *dataset) findRareClasses() (classes []int32) {
	maxSize := slices.Max(d.classSizes)
	for class, size := range d.classSizes {
		if size < maxRareSamples && size*rareRatio < maxSize {
			classes = append(classes, int32(class))
		}
	}
	return classes
}

// addRarePoints adds the points of the rare classes to the halo of every leaf. Otherwise a split on other
// features would leave some leaves without the class. It does nothing if they would dominate a leaf's cost.
func addRarePoints(leaves []pendingLeaf, points *pointSet, d *dataset, rareClasses []int32) {
	const maxRarePoints = 200
	if len(rareClasses) == 0 {
		return
	}
	isRare := make([]bool, len(d.classSizes))
	for _, class := range rareClasses {
		isRare[class] = true
	}
	isRarePoint := func(p treePoint) bool { return isRare[d.samples[points.getMembers(p.point)[0]].class] }
	var rarePoints []treePoint
	for point := range int32(points.count()) {
		if p := (treePoint{point: point}); isRarePoint(p) && len(points.getMembers(point)) < maxRareSamples {
			rarePoints = append(rarePoints, p)
		}
	}
	if len(rarePoints) > maxRarePoints {
		return
	}
	for i := range leaves {
		leaf := &leaves[i]
		present := map[int32]bool{}
		for _, p := range slices.Concat(leaf.leafPoints, leaf.halo) {
			if isRarePoint(p) {
				present[p.point] = true
			}
		}
		for _, p := range rarePoints {
			if !present[p.point] {
				leaf.halo = append(leaf.halo, p)
			}
		}
	}
}
