package library

import (
	"fmt"
	"go/types"
	"regexp"
	"strings"
	"testing"
)

// privateLibraries are implementation details, which must stay replaceable.
var privateLibraries = regexp.MustCompile(`^github\.com/(containerd|docker|moby|opencontainers|testcontainers|Shopify/toxiproxy)(/|$)`)

func TestTheAPIExposesNoPrivateType(t *testing.T) {
	for _, leak := range privateTypes(publicPackages(t, *checkout)) {
		t.Errorf("%s; use a public type of this module instead", leak)
	}
}

// privateTypes lists the Docker, toxiproxy and internal types that users can reach from exported names.
func privateTypes(public []*types.Package) (leaks []string) {
	seen := map[types.Type]bool{}
	var visit func(from string, t types.Type)
	visitMethods := func(from string, t types.Type) {
		for method := range types.NewMethodSet(t).Methods() {
			if method.Obj().Exported() {
				visit(from+"."+method.Obj().Name(), method.Type())
			}
		}
	}
	visit = func(from string, t types.Type) {
		switch t := types.Unalias(t).(type) {
		case *types.Named:
			for argument := range t.TypeArgs().Types() {
				visit(from, argument)
			}
			switch pkg := t.Obj().Pkg(); {
			case pkg == nil: // The type error has no package.
			case isInternal(pkg.Path()) || privateLibraries.MatchString(pkg.Path()):
				leaks = append(leaks, fmt.Sprintf("%s exposes %s", from, qualifiedName(t.Obj())))
			case strings.HasPrefix(pkg.Path(), module) && !seen[t]:
				seen[t] = true
				visit(qualifiedName(t.Obj()), t.Underlying())
				visitMethods(qualifiedName(t.Obj()), types.NewPointer(t))
			}
		case *types.Struct:
			for field := range t.Fields() {
				if field.Exported() {
					visit(from+"."+field.Name(), field.Type())
				} else if embedded, ok := field.Type().Underlying().(*types.Struct); ok && field.Embedded() {
					visit(from, embedded)
				}
			}
		case *types.Interface:
			visitMethods(from, t)
		case *types.Signature:
			visit(from, t.Params())
			visit(from, t.Results())
		case *types.Tuple:
			for variable := range t.Variables() {
				visit(from, variable.Type())
			}
		case *types.Map:
			visit(from, t.Key())
			visit(from, t.Elem())
		case interface{ Elem() types.Type }: // A pointer, slice, array or channel.
			visit(from, t.Elem())
		}
	}
	for _, object := range exportedObjects(public) {
		visit(qualifiedName(object), object.Type())
	}
	return leaks
}
