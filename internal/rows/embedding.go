package rows

import (
	"reflect"

	"gonum.org/v1/gonum/mat"
)

// An embedding says what a matrix type has among its embedded fields.
type embedding struct {
	// inherits is true if it may have RawMatrix, DoNonZero or Untranspose from a
	// matrix that it embeds. Those would bypass a Dims and an At of its own.
	inherits bool
	hasNil   bool
}

var (
	gonumPath = reflect.TypeFor[mat.Dense]().PkgPath()
	shortcuts = []reflect.Type{reflect.TypeFor[mat.RawMatrixer](), reflect.TypeFor[mat.NonZeroDoer](), reflect.TypeFor[mat.Untransposer]()}
)

const deepestEmbedding = 16 // a type may embed a pointer to itself

func embeddingOf(v reflect.Value, depth int) (e embedding) {
	for v.Kind() == reflect.Interface || v.Kind() == reflect.Pointer && v.Type().Elem().Kind() == reflect.Struct {
		v = v.Elem()
	}
	switch {
	case !v.IsValid():
		return embedding{inherits: true, hasNil: true}
	case v.Kind() != reflect.Struct || depth == deepestEmbedding:
		return e
	}
	known := isKnown(v.Type())
	if known && depth == 0 {
		return e
	}
	e.inherits = known
	for i := range v.NumField() {
		if field := v.Type().Field(i); field.Anonymous || known && field.Type.Kind() == reflect.Interface {
			inner := embeddingOf(v.Field(i), depth+1)
			e.hasNil = e.hasNil || inner.hasNil
			e.inherits = e.inherits || inner.inherits && offersShortcut(field.Type)
		}
	}
	return e
}

// isKnown reports whether a struct is gonum's, or is made of compressed rows.
func isKnown(t reflect.Type) bool {
	return t.PkgPath() == gonumPath || t.NumField() == 1 && t.Field(0).Type == reflect.TypeFor[Compressed]()
}

func offersShortcut(t reflect.Type) bool {
	for _, shortcut := range shortcuts {
		if t.Implements(shortcut) || t.Kind() == reflect.Struct && reflect.PointerTo(t).Implements(shortcut) {
			return true
		}
	}
	return false
}

func isNil(v reflect.Value) bool { return !v.IsValid() || v.Kind() == reflect.Pointer && v.IsNil() }
