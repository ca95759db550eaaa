package perceptron

import (
	"cmp"
	"fmt"
	"math"
	"reflect"
	"slices"
	"strings"

	"perceptron/internal/classes"
	"perceptron/internal/core"
	"perceptron/internal/linear"
)

// Activation turns a score into a label. Both kinds train alike; they differ
// in their labels and in the label of a score of 0.
type Activation int

const (
	// Step has labels 0 and 1, and gives 1 when the score is > 0.
	Step Activation = iota
	// Sign has labels -1 and +1, and gives +1 when the score is >= 0.
	Sign
)

// String returns "step" or "sign".
func (a Activation) String() string {
	switch a {
	case Step:
		return "step"
	case Sign:
		return "sign"
	}
	return fmt.Sprintf("Activation(%d)", int(a))
}

// MarshalText returns "step" or "sign".
func (a Activation) MarshalText() ([]byte, error) {
	if err := a.check(); err != nil {
		return nil, err
	}
	return []byte(a.String()), nil
}

// UnmarshalText accepts "step" and "sign".
func (a *Activation) UnmarshalText(text []byte) error {
	for _, known := range []Activation{Step, Sign} {
		if string(text) == known.String() {
			*a = known
			return nil
		}
	}
	return fmt.Errorf(`perceptron: the activation is %q; it must be "step" or "sign"`, text)
}

func (a Activation) check() error {
	if !a.isKnown() {
		return fmt.Errorf("perceptron: Activation is %d; it must be Step or Sign", int(a))
	}
	return nil
}

func (a Activation) isKnown() bool { return a == Step || a == Sign }

func labelToClass(label float64) int32 { return int32(core.BoolToInt(label > 0)) }

// isLabel takes one product, since a branch on the class would be unpredictable.
func (a Activation) isLabel(label float64) bool {
	return (label-1)*(label+float64(a)) == 0
}

func (a Activation) checkAllLabels(y []float64, n int) error {
	if err := checkLabelCount(len(y), n); err != nil {
		return err
	}
	if i := linear.FirstInvalidLabel(y, int(a)); i >= 0 {
		return a.labelError(i, y[i])
	}
	return nil
}

func (a Activation) labelError(row int, label float64) error {
	takes := [...]string{Step: "Step takes 0 and 1", Sign: "Sign takes -1 and +1"}
	hint := "Multiclass takes any labels"
	if other := 1 - a; other.isLabel(label) {
		hint = "Activation " + takes[other]
	}
	if !core.IsFinite(label) {
		return nonFiniteLabelError(row, label)
	}
	return fmt.Errorf("%w: row %d has label %v, but %s (%s)", ErrLabel, row, label, takes[a], hint)
}

func nonFiniteLabelError(row int, label any) error {
	return fmt.Errorf("%w: row %d has label %v (%w)", ErrLabel, row, label, ErrNonFinite)
}

func isFloat[L cmp.Ordered]() bool {
	kind := reflect.TypeFor[L]().Kind()
	return kind == reflect.Float32 || kind == reflect.Float64
}

// cloneLabel copies a string, so that a substring does not keep a long text in memory.
func cloneLabel[L cmp.Ordered](label L) L {
	if v := reflect.ValueOf(&label).Elem(); v.Kind() == reflect.String {
		v.SetString(strings.Clone(v.String()))
	}
	return label
}

func firstNonFiniteLabel[L cmp.Ordered](labels []L) int {
	if !isFloat[L]() {
		return -1
	}
	var zero L
	// Only 0 and ±Inf equal their own double, and only NaN differs from itself.
	return slices.IndexFunc(labels, func(l L) bool { return l != l || l != zero && l+l == l })
}

func checkClassLabels[L cmp.Ordered](y []L, n int) error {
	if err := checkLabelCount(len(y), n); err != nil {
		return err
	}
	if i := firstNonFiniteLabel(y); i >= 0 {
		return nonFiniteLabelError(i, y[i])
	}
	return nil
}

// checkClasses rejects a class that is repeated or not finite.
func checkClasses[L cmp.Ordered](classList []L) error {
	if k := firstNonFiniteLabel(classList); k >= 0 {
		return fmt.Errorf("%w: class %d is %v (%w)", ErrLabel, k, classList[k], ErrNonFinite)
	}
	index := classes.NewIndex(classList, len(classList))
	defer index.Release()
	for k, class := range classList {
		if int(index.Lookup(class)) != k {
			return fmt.Errorf("%w: class %#v is repeated", ErrLabel, class)
		}
	}
	return nil
}

// indexClasses returns the known classes followed by the others in y, and a sample for each row.
func indexClasses[L cmp.Ordered](known, y []L, columnCount int, s *Settings) ([]L, []core.Sample, error) {
	if err := checkClasses(known); err != nil {
		return nil, nil, err
	}
	added, err := findNewClasses(known, y, columnCount, s)
	if err != nil {
		return nil, nil, err
	}
	all := slices.Concat(known, added)
	if len(all) < 2 {
		return nil, nil, fmt.Errorf("%w: every row has class %#v, but Fit needs two classes", ErrLabel, all[0])
	}
	index := classes.NewIndex(all, len(y))
	defer index.Release()
	samples := make([]core.Sample, len(y))
	for i, label := range y {
		samples[i] = core.Sample{Row: int32(i), Class: index.Lookup(label)}
	}
	return all, samples, nil
}

// maxFractionalClasses is the largest number of new classes that is never taken for the targets
// of a regression.
const maxFractionalClasses = 100

// findNewClasses returns the labels in y that are not known, sorted. It rejects labels that would
// take the model past its size limit, or that look like regression targets.
func findNewClasses[L cmp.Ordered](known, y []L, columnCount int, s *Settings) ([]L, error) {
	all := slices.Clip(known)
	index := classes.NewIndex(all, len(y))
	defer index.Release()
	for i, label := range y {
		if !s.hasZeroWeight(i) && index.Lookup(label) == core.NoClass {
			all = append(all, label)
			index.Extend(all)
		}
	}
	added := all[len(known):]
	if len(added) > maxFractionalClasses && len(added) > len(y)/2 && isFloat[L]() {
		for _, class := range added {
			if v := reflect.ValueOf(class).Float(); v != math.Trunc(v) {
				return nil, fmt.Errorf("%w: %d rows have %d different labels, such as %v, which look like the targets of a regression; "+
					"group them into classes", ErrLabel, len(y), len(added), v)
			}
		}
	}
	if err := checkModelSize(len(all), columnCount); err != nil {
		return nil, err
	}
	slices.Sort(added)
	return added, nil
}
