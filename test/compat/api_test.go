package compat_test

import (
	"fmt"
	"go/importer"
	"go/token"
	"go/types"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/qscaled/qscaled/internal/testkit/testserver"
)

const module = "github.com/qscaled/qscaled"

func TestAnotherModuleCanNameEveryType(t *testing.T) {
	root, err := filepath.Abs("../..")
	must(t, err)
	public := loadPublicPackages(t, root)

	var imports, declarations strings.Builder
	named, reachable := map[*types.TypeName]bool{}, reachableTypes{}
	for _, pkg := range public {
		fmt.Fprintf(&imports, "import %q\n", pkg.Path())
		for _, name := range pkg.Scope().Names() {
			object := pkg.Scope().Lookup(name)
			if !object.Exported() {
				continue
			}
			reachable.add(object.Type(), pkg.Name()+"."+name)
			if _, isType := object.(*types.TypeName); isType {
				fmt.Fprintf(&declarations, "var _ %s.%s\n", pkg.Name(), name)
				if target, ok := types.Unalias(object.Type()).(*types.Named); ok {
					named[target.Obj()] = true
				}
			}
		}
	}
	for name, from := range reachable {
		if !named[name] && (!name.Exported() || isInternal(name.Pkg().Path())) {
			t.Errorf("%s exposes %s, which another module cannot name: add an alias", from, name.Type())
		}
	}

	// The other module requires what this one does, so all that it needs is in the module cache.
	dir := t.TempDir()
	goMod := strings.Replace(readFile(t, filepath.Join(root, "go.mod")), "module "+module, "module example.com/outside", 1)
	testserver.WriteFile(t, dir, "go.mod", fmt.Sprintf("%s\nrequire %s v0.0.0\nreplace %[2]s => %q\n", goMod, module, root))
	testserver.WriteFile(t, dir, "go.sum", readFile(t, filepath.Join(root, "go.sum")))
	testserver.WriteFile(t, dir, "use.go", readFile(t, "testdata/outside/use.go"))
	testserver.WriteFile(t, dir, "types.go", "package outside\n"+imports.String()+declarations.String())
	goOffline(t, dir, "build", ".")
}

func isInternal(path string) bool { return strings.Contains("/"+path+"/", "/internal/") }

func goOffline(t *testing.T, dir string, args ...string) string {
	t.Helper()
	var stderr strings.Builder
	cmd := exec.Command(testserver.Find(t, "go"), args...)
	cmd.Dir, cmd.Stderr, cmd.Env = dir, &stderr, append(os.Environ(), "GOPROXY=off", "GOWORK=off", "CGO_ENABLED=0")
	output, err := cmd.Output()
	if err != nil {
		t.Fatalf("go %v: %v\n%s", args, err, &stderr)
	}
	return string(output)
}

func loadPublicPackages(t *testing.T, root string) (public []*types.Package) {
	exportFiles := map[string]string{}
	load := importer.ForCompiler(token.NewFileSet(), "gc", func(path string) (io.ReadCloser, error) { return os.Open(exportFiles[path]) })
	for line := range strings.Lines(goOffline(t, root, "list", "-export", "-f", "{{.ImportPath}} {{.Export}}", "./scaler/...", "./sources/...", "./targets/...")) {
		path, file, _ := strings.Cut(strings.TrimSpace(line), " ")
		if exportFiles[path] = file; !isInternal(path) {
			pkg, err := load.Import(path)
			must(t, err)
			public = append(public, pkg)
		}
	}
	return public
}

// reachableTypes holds each named type that a user can meet, with one way to reach it.
type reachableTypes map[*types.TypeName]string

func (r reachableTypes) add(typ types.Type, from string) {
	switch typ := types.Unalias(typ).(type) {
	case *types.Named:
		if typ.Obj().Pkg() == nil { // error
			return
		}
		for argument := range typ.TypeArgs().Types() {
			r.add(argument, from)
		}
		if _, seen := r[typ.Obj()]; seen {
			return
		}
		r[typ.Obj()] = from
		// What another module's types expose is that module's concern.
		if strings.HasPrefix(typ.Obj().Pkg().Path(), module) {
			r.add(typ.Underlying(), from)
			for method := range typ.Methods() {
				r.addMember(method, from)
			}
		}
	case *types.Struct:
		for field := range typ.Fields() {
			if field.Embedded() {
				r.add(field.Type(), from)
			}
			r.addMember(field, from)
		}
	case *types.Interface:
		for method := range typ.Methods() {
			r.addMember(method, from)
		}
	case *types.Signature:
		r.add(typ.Params(), from)
		r.add(typ.Results(), from)
	case *types.Tuple:
		for variable := range typ.Variables() {
			r.add(variable.Type(), from)
		}
	case *types.Map:
		r.add(typ.Key(), from)
		r.add(typ.Elem(), from)
	case interface{ Elem() types.Type }: // a pointer, slice, array or channel
		r.add(typ.Elem(), from)
	}
}

func (r reachableTypes) addMember(member types.Object, owner string) {
	if member.Exported() {
		r.add(member.Type(), owner+"."+member.Name())
	}
}
