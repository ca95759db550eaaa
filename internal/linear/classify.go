package linear

import (
	"math"

	"perceptron/internal/asm"
	"perceptron/internal/core"
	"perceptron/internal/parallel"
	"perceptron/internal/rows"
)

// rowsPerBatch is the number of rows that are processed at once, so that their buffers stay in L1.
const rowsPerBatch = 256

// A Classifier computes multiclass scores and predictions for the rows of a view, in parallel. Dense
// rows may be column-major.
type Classifier struct {
	x              rows.View
	units          []core.Unit
	panel          *panel              // or nil; an errorCounter sets it to the Scanner's panel
	float32Weights *asm.Float32Weights // or nil
	workers        [parallel.MaxWorkers]*workspace
}

type workspace struct {
	block       block
	approximate *float32Block // or nil
	scores      []float64
	predictions []int32
	transposed  []float64 // row-major copy of a range of a column-major x
}

// NewClassifier returns a Classifier for one call of Scores or ForEachPrediction.
func NewClassifier(x *rows.View, units []core.Unit) *Classifier {
	return &Classifier{x: *x, units: units}
}

// getClassesPerPanel returns the number of classes to copy into a panel at a time, which limits a
// panel to three times the memory of the rows. It returns 0 if x is dense, or has too few entries to
// amortize the copy.
func (c *Classifier) getClassesPerPanel() int {
	if !c.x.IsSparse() || len(c.x.Values) < c.x.ColumnCount {
		return 0
	}
	// An entry takes 12 bytes and a weight 8, so the limit is 9/2 weights per entry.
	entriesPerColumn := len(c.x.Values) / c.x.ColumnCount
	maxClasses := entriesPerColumn * 9 / 2 / 4 * 4 // rounded down to whole vectors
	panelCount := 1 + (len(c.units)-1)/maxClasses
	return asm.PadClassCount(1 + (len(c.units)-1)/panelCount)
}

// scoreByPanel calls consume with the scores of each row for each panel of classes. Panels are
// processed in order, and rows possibly concurrently.
func (c *Classifier) scoreByPanel(consume func(row, firstClass int, scores []float64)) {
	for first, size := 0, c.getClassesPerPanel(); first < len(c.units); first += size {
		units := c.units[first:min(first+size, len(c.units))]
		p := newPanel(units, false, true, nil)
		_ = c.x.ForEachChunk(p.stride/2, func(worker, lo, hi int) error { // cannot fail
			w := c.getWorkspace(worker)
			for i := lo; i < hi; i++ {
				consume(i, first, p.score(w.scores, &c.x, i, min(i+1, c.x.RowCount-1)))
			}
			return nil
		})
		p.release()
	}
}

func (c *Classifier) getWorkspace(worker int) *workspace {
	if c.workers[worker] == nil {
		w := new(workspace)
		if !c.x.IsSparse() && c.x.RowCount >= minBlockRows && len(c.units) >= 2 {
			w.block.scores = make([][lanes]float64, len(c.units))
			for i := range lanes {
				w.block.ranks.TrueClasses[i] = core.NoClass
			}
		} else if c.x.IsSparse() {
			w.scores = make([]float64, asm.PadClassCount(len(c.units)))
		}
		c.workers[worker] = w
	}
	return c.workers[worker]
}

// getRowMajorRange returns a row-major view that contains rows [lo, hi), and the index of row lo in
// it.
func (c *Classifier) getRowMajorRange(w *workspace, lo, hi int) (x rows.View, first int) {
	if !c.x.IsColumnMajor {
		return c.x, lo
	}
	w.transposed = core.Resize(w.transposed, (hi-lo)*c.x.ColumnCount)
	c.x.TransposeInto(w.transposed, lo)
	return rows.View{RowCount: hi - lo, ColumnCount: c.x.ColumnCount, Values: w.transposed, Stride: c.x.ColumnCount}, 0
}

// ForEachPrediction calls consume, possibly concurrently, with the predicted classes of consecutive
// rows that start at row first. A row with a non-finite score gets NoClass.
func (c *Classifier) ForEachPrediction(consume func(classes []int32, first int) error) error {
	if c.getClassesPerPanel() > 0 {
		return consume(c.predictByPanel(), 0)
	}
	c.loadFloat32Weights()
	return c.x.ForEachChunk(len(c.units), func(worker, lo, hi int) error {
		for ; lo < hi; lo += rowsPerBatch {
			if err := consume(c.predictRange(worker, lo, min(lo+rowsPerBatch, hi)), lo); err != nil {
				return err
			}
		}
		return nil
	})
}

// loadFloat32Weights converts the units for predictRange, if approximate scores will be faster.
func (c *Classifier) loadFloat32Weights() {
	if c.x.IsSparse() || !shouldUseFloat32Weights(c.x.RowCount, len(c.units), c.x.ColumnCount) {
		return
	}
	if c.float32Weights == nil {
		c.float32Weights = new(asm.Float32Weights)
	}
	c.float32Weights.Load(c.units)
}

func (c *Classifier) predictByPanel() []int32 {
	predictions, maxScores := make([]int32, c.x.RowCount), make([]float64, c.x.RowCount)
	c.scoreByPanel(func(row, firstClass int, scores []float64) {
		best, _ := asm.FindCompetitor(scores, core.NoClass)
		switch {
		case best == core.NoClass:
			predictions[row], maxScores[row] = core.NoClass, math.Inf(1) // so that no later panel replaces NoClass
		case firstClass == 0 || scores[best] > maxScores[row]:
			predictions[row], maxScores[row] = int32(firstClass+best), scores[best]
		}
	})
	return predictions
}

// predictRange returns the predicted classes of rows [lo, hi). The result is valid until the next call
// with the same worker.
func (c *Classifier) predictRange(worker, lo, hi int) []int32 {
	w := c.getWorkspace(worker)
	x, first := c.getRowMajorRange(w, lo, hi)
	w.predictions = core.Resize(w.predictions, core.RoundUp(hi-lo, lanes))
	predictions := w.predictions[:hi-lo]
	if c.float32Weights != nil && w.approximate == nil {
		w.approximate = new(float32Block)
		w.approximate.reset(c.float32Weights)
	}
	b := &w.block
	switch {
	case w.approximate != nil && w.approximate.isFaster():
		w.approximate.predictRows(predictions, c.float32Weights, &x, c.units, first)
	case b.scores != nil:
		for offset := 0; offset < len(predictions); offset += lanes {
			b.score(&x, c.units, first+offset)
			asm.RankBlock(&b.ranks, b.scores, 0)
			to := (*[lanes]int32)(w.predictions[offset:])
			for i, competitor := range &b.ranks.Competitors {
				to[i] = int32(competitor)
			}
		}
	case c.panel != nil:
		for i := range predictions {
			predicted, _ := asm.FindCompetitor(c.panel.score(w.scores, &x, lo+i, min(lo+i+1, x.RowCount-1)), core.NoClass)
			predictions[i] = int32(predicted)
		}
	default:
		for i := range predictions {
			predictions[i] = int32(predictRowClass(&x, first+i, c.units))
		}
	}
	return predictions
}

// Scores writes the scores to out in row-major order. It calls check, possibly concurrently, with each
// part of out that may contain a non-finite score, while that part is still in the cache.
func (c *Classifier) Scores(out []float64, check func(part []float64, first int) error) error {
	k := len(c.units)
	if c.getClassesPerPanel() > 0 {
		c.scoreByPanel(func(row, firstClass int, scores []float64) { copy(out[row*k+firstClass:], scores) })
		return check(out, 0)
	}
	var tiles *asm.Tiles
	const minTiledRows = 64 // fewer rows do not amortize copying the weights
	if !c.x.IsSparse() && c.x.RowCount >= max(minTiledRows, k) && asm.CanTile(k, c.x.ColumnCount) {
		tiles = asm.NewTiles(c.units)
	}
	cost := k
	if !c.x.IsSparse() { // one read of a row serves several classes
		cost = (k + 1) / 2
	}
	return c.x.ForEachChunk(cost, func(worker, lo, hi int) error {
		w, part := c.getWorkspace(worker), out[lo*k:hi*k]
		x, first := c.getRowMajorRange(w, lo, hi)
		doneCount := 0
		for tiles != nil && doneCount+lanes <= hi-lo && tiles.Score(part[doneCount*k:], x.Values[(first+doneCount)*x.Stride:], x.Stride) {
			doneCount += lanes
		}
		if w.block.scores == nil {
			for i := doneCount; i < hi-lo; i++ {
				scoreUnits(part[i*k:], &x, first+i, c.units)
			}
		} else {
			for i := doneCount; i < hi-lo; i += lanes {
				w.block.score(&x, c.units, first+i)
				asm.TransposeBlock(part[i*k:], w.block.scores)
			}
		}
		return check(part[doneCount*k:], lo+doneCount)
	})
}
