package compat

import (
	"fmt"
	"go/importer"
	"go/token"
	"go/types"
	"io"
	"os"
	"os/exec"
	"reflect"
	"strings"
	"testing"

	"github.com/slipway-ml/slipway/test/rig"
)

// goFacts describes what pkg/ exports, as the compiler sees it.
func goFacts(t *testing.T) (all []string) {
	list := exec.CommandContext(t.Context(), "go", "list", "-export", "-f", "{{.ImportPath}} {{.Export}}", "./pkg/...")
	list.Dir, list.Env, list.Stderr = rig.Root(), append(os.Environ(), "CGO_ENABLED=0"), os.Stderr
	out, err := list.Output()
	check(t, err)
	for line := range strings.Lines(string(out)) {
		path, export, _ := strings.Cut(strings.TrimSpace(line), " ")
		pkg, err := importer.ForCompiler(token.NewFileSet(), "gc", func(string) (io.ReadCloser, error) { return os.Open(export) }).Import(path)
		check(t, err)
		for _, name := range pkg.Scope().Names() {
			if object := pkg.Scope().Lookup(name); object.Exported() {
				for _, fact := range objectFacts(object) {
					all = append(all, "go "+pkg.Name()+"."+name+fact)
				}
			}
		}
	}
	return all
}

func objectFacts(object types.Object) (all []string) {
	switch object := object.(type) {
	case *types.Const:
		return []string{fmt.Sprint(" const ", spell(object.Type()), " = ", object.Val().ExactString())}
	case *types.Var, *types.Func:
		return []string{" " + spell(object.Type())}
	}
	typ := object.Type()
	if types.Comparable(typ) {
		all = append(all, " comparable")
	}
	if fields, isStruct := typ.Underlying().(*types.Struct); !isStruct {
		// An interface is one fact, since a new method breaks those who implement it.
		all = append(all, " type "+spell(typ.Underlying()))
	} else {
		all = append(all, " type struct")
		for i := range fields.NumFields() {
			if field := fields.Field(i); field.Exported() {
				name, _, _ := strings.Cut(reflect.StructTag(fields.Tag(i)).Get("json"), ",")
				all = append(all, fmt.Sprintf(".%s %s json:%q", field.Name(), spell(field.Type()), name))
			}
		}
	}
	for receiver, of := range map[string]types.Type{"value": typ, "pointer": types.NewPointer(typ)} {
		for method := range types.NewMethodSet(of).Methods() {
			// What an embedded type brings is its own module's to keep.
			if method.Obj().Exported() && method.Obj().Pkg() == object.Pkg() {
				all = append(all, fmt.Sprint(".", method.Obj().Name(), " ", spell(method.Type()), " on a ", receiver))
			}
		}
	}
	return all
}

// spell leaves out the names of parameters, which are free to change.
func spell(typ types.Type) string {
	if s, isFunc := typ.(*types.Signature); isFunc {
		unnamed := func(tuple *types.Tuple) *types.Tuple {
			var vars []*types.Var
			for v := range tuple.Variables() {
				vars = append(vars, types.NewParam(token.NoPos, nil, "", v.Type()))
			}
			return types.NewTuple(vars...)
		}
		typ = types.NewSignatureType(nil, nil, nil, unnamed(s.Params()), unnamed(s.Results()), s.Variadic())
	}
	return types.TypeString(typ, func(p *types.Package) string {
		return strings.TrimPrefix(p.Path(), "github.com/slipway-ml/slipway/pkg/")
	})
}
