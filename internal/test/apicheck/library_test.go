package apicheck

import (
	"fmt"
	"go/importer"
	"go/token"
	"go/types"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
)

const module = "github.com/kraftchaos/kraftchaos/"

func TestTheLibraryKeepsItsPromises(t *testing.T) {
	listed, err := exec.CommandContext(t.Context(), "go", "list", "-export", "-deps", "-f", "{{.ImportPath}} {{.Export}}",
		module+"chaos/...", module+"fixtures/...", module+"harness/...").Output()
	if err != nil {
		t.Fatal(err)
	}
	compiled := map[string]string{}
	for line := range strings.Lines(string(listed)) {
		path, file, _ := strings.Cut(strings.TrimSpace(line), " ")
		compiled[path] = file
	}
	packages := importer.ForCompiler(token.NewFileSet(), "gc", func(path string) (io.ReadCloser, error) { return os.Open(compiled[path]) })

	var present []string
	for path := range compiled {
		if !strings.HasPrefix(path, module) || strings.HasPrefix(path, module+"docker") || strings.Contains(path, "/internal/") {
			continue
		}
		public, err := packages.Import(path)
		if err != nil {
			t.Fatal(err)
		}
		for _, name := range slices.DeleteFunc(public.Scope().Names(), func(name string) bool { return !token.IsExported(name) }) {
			for _, fact := range describe(public.Scope().Lookup(name)) {
				present = append(present, strings.TrimPrefix(path, module)+"."+name+fact)
			}
		}
	}
	for _, line := range present {
		if strings.Contains(line, "internal/") {
			t.Errorf("users cannot name a type in %s", line)
		}
	}
	Hold(t, "testdata/library.txt", present)
}

// describe returns one fact for each thing that a program could rely on.
func describe(object types.Object) []string {
	switch object := object.(type) {
	case *types.Const:
		return []string{fmt.Sprintf(" const %s = %s", spell(object.Type()), object.Val())}
	case *types.TypeName:
		return describeType(object.Type())
	}
	return []string{" " + spell(object.Type())}
}

func describeType(named types.Type) (facts []string) {
	switch shape := named.Underlying().(type) {
	case *types.Struct:
		facts = append(facts, " struct")
		// A handle is used only through its pointer.
		if isHandle := types.NewMethodSet(named).Len() < types.NewMethodSet(types.NewPointer(named)).Len(); !isHandle && types.Comparable(named) {
			facts = append(facts, " is comparable")
		}
		for i := range shape.NumFields() {
			if field := shape.Field(i); field.Exported() {
				facts = append(facts, strings.TrimRight(fmt.Sprintf(".%s %s %s", field.Name(), spell(field.Type()), shape.Tag(i)), " "))
			}
		}
	case *types.Interface:
		// One fact, since a new method would break whoever implements it.
		whole := " interface"
		for method := range shape.Methods() {
			whole += fmt.Sprintf("; %s %s", method.Name(), spell(method.Type()))
		}
		return []string{whole}
	default:
		facts = append(facts, " type "+spell(shape))
	}
	for method := range types.NewMethodSet(types.NewPointer(named)).Methods() {
		if name := method.Obj().Name(); token.IsExported(name) {
			receiver := "pointer"
			if types.NewMethodSet(named).Lookup(nil, name) != nil {
				receiver = "value"
			}
			facts = append(facts, fmt.Sprintf(".%s %s method %s", name, receiver, spell(method.Type())))
		}
	}
	return facts
}

// spell leaves out the names of a function's parameters, which may change.
func spell(t types.Type) string {
	if function, ok := t.(*types.Signature); ok {
		t = types.NewSignatureType(nil, nil, nil, unnamed(function.Params()), unnamed(function.Results()), function.Variadic())
	}
	return types.TypeString(t, func(p *types.Package) string { return strings.TrimPrefix(p.Path(), module) })
}

func unnamed(tuple *types.Tuple) *types.Tuple {
	var bare []*types.Var
	for variable := range tuple.Variables() {
		bare = append(bare, types.NewParam(token.NoPos, nil, "", variable.Type()))
	}
	return types.NewTuple(bare...)
}
