// Package library checks the public Go API: that it is compatible with the last release, and exposes no private type.
package library

import (
	"archive/zip"
	"bytes"
	"errors"
	"flag"
	"fmt"
	"go/token"
	"go/types"
	"os"
	"slices"
	"strings"
	"testing"

	"golang.org/x/exp/apidiff"
	"golang.org/x/tools/go/gcexportdata"
	"golang.org/x/tools/go/packages"
)

const (
	module = "github.com/kraftchaos/kraftchaos"
	// releasedFile holds the last release's export data, so the check needs no git history.
	// The version of x/tools in go.mod decides its format, so a new Go release does not change it.
	releasedFile = "testdata/released.zip"
)

var (
	checkout = flag.String("checkout", "../../../..", "the checkout to read the API from")
	release  = flag.Bool("release", false, "record the checkout's API as released")
)

func TestTheAPIIsCompatibleWithTheRelease(t *testing.T) {
	current := publicPackages(t, *checkout)
	if *release {
		record(t, releasedFile, current)
	}
	for _, change := range incompatibleChanges(recorded(t, releasedFile), current) {
		t.Errorf("this breaks users of the last release; undo it: %s", change)
	}
}

// publicPackages loads every package of a module that another module can import.
func publicPackages(t *testing.T, dir string) (public []*types.Package) {
	t.Helper()
	loaded, err := packages.Load(&packages.Config{Context: t.Context(), Dir: dir, Mode: packages.NeedName | packages.NeedTypes}, "./...")
	if err != nil {
		t.Fatal(err)
	}
	for _, pkg := range loaded {
		if len(pkg.Errors) > 0 {
			t.Fatal(pkg.Errors[0])
		}
		// A package that has only tests exports nothing.
		if pkg.Name != "main" && !isInternal(pkg.PkgPath) && slices.ContainsFunc(pkg.Types.Scope().Names(), token.IsExported) {
			public = append(public, pkg.Types)
		}
	}
	if len(public) == 0 {
		t.Fatalf("%s has no public package", dir)
	}
	return public
}

func isInternal(path string) bool { return strings.Contains(path+"/", "/internal/") }

// record writes a zip archive with one file of export data for each package.
func record(t *testing.T, file string, public []*types.Package) {
	t.Helper()
	var content bytes.Buffer
	archive := zip.NewWriter(&content)
	for _, pkg := range public {
		entry, err := archive.Create(pkg.Path())
		if err != nil {
			t.Fatal(err)
		}
		// The empty file set keeps file paths out of the data.
		if err := gcexportdata.Write(entry, token.NewFileSet(), pkg); err != nil {
			t.Fatal(err)
		}
	}
	if err := errors.Join(archive.Close(), os.WriteFile(file, content.Bytes(), 0o644)); err != nil {
		t.Fatal(err)
	}
}

// recorded reads the packages that record wrote.
func recorded(t *testing.T, file string) (public []*types.Package) {
	t.Helper()
	archive, err := zip.OpenReader(file)
	if err != nil {
		t.Fatal(err)
	}
	defer archive.Close()
	for _, entry := range archive.File {
		data, err := entry.Open()
		if err != nil {
			t.Fatal(err)
		}
		pkg, err := gcexportdata.Read(data, token.NewFileSet(), map[string]*types.Package{}, entry.Name)
		if err = errors.Join(err, data.Close()); err != nil {
			t.Fatalf("read %s: %v; after an upgrade of x/tools, run this test with -release -checkout A_CHECKOUT_OF_THE_LAST_RELEASE", file, err)
		}
		public = append(public, pkg)
	}
	return public
}

func incompatibleChanges(old, current []*types.Package) (changes []string) {
	report := apidiff.ModuleChanges(&apidiff.Module{Path: module, Packages: old}, &apidiff.Module{Path: module, Packages: current})
	for _, change := range report.Changes {
		if !change.Compatible {
			changes = append(changes, change.Message)
		}
	}
	// apidiff ignores struct tags, but they name the fields of the JSON that users read.
	tags := fieldTags(current)
	for field, was := range fieldTags(old) {
		if now, exists := tags[field]; exists && now != was {
			changes = append(changes, fmt.Sprintf("%s: tag changed from %#q to %#q", field, was, now))
		}
	}
	return changes
}

func fieldTags(public []*types.Package) map[string]string {
	tags := map[string]string{}
	for _, object := range exportedObjects(public) {
		fields, isStruct := object.Type().Underlying().(*types.Struct)
		for i := 0; isStruct && i < fields.NumFields(); i++ {
			if field := fields.Field(i); field.Exported() {
				tags[qualifiedName(object)+"."+field.Name()] = fields.Tag(i)
			}
		}
	}
	return tags
}

func exportedObjects(public []*types.Package) (objects []types.Object) {
	for _, pkg := range public {
		for _, name := range pkg.Scope().Names() {
			if token.IsExported(name) {
				objects = append(objects, pkg.Scope().Lookup(name))
			}
		}
	}
	return objects
}

// qualifiedName names an object as apidiff does, such as ./harness.Config.
func qualifiedName(object types.Object) string {
	return strings.Replace(object.Pkg().Path(), module, ".", 1) + "." + object.Name()
}
