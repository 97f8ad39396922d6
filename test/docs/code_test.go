//go:build linux

package docs

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

const module = "github.com/devsdk/devsdk"

// A block is a whole file, or declarations without imports. A page's
// declarations share one package.
func TestGoBlocksCompile(t *testing.T) {
	dir, known := newModule(t), importable(t)
	for i, p := range pages(t) {
		var declarations string
		for _, b := range p.blocks {
			code := fmt.Sprintf("//line /%s:%d\n%s", p.path, b.line, b.code)
			if packageClause.MatchString(b.code) {
				write(t, dir, fmt.Sprintf("page%d/line%d/file.go", i, b.line), code)
			} else {
				declarations += code
			}
		}
		if declarations != "" {
			write(t, dir, fmt.Sprintf("page%d/page.go", i), withImports(t, declarations, known))
		}
	}
	goTool(t, dir, "vet", "./...")
}

func TestProtocolPageShowsTheExampleThatRuns(t *testing.T) {
	example, blocks := read(t, "proto/example_test.go"), readPage(t, "docs/embedding/protocols.md").blocks
	require.NotEmpty(t, blocks)
	for _, b := range blocks {
		require.True(t, strings.Contains(example, b.code), "the block at line %d differs", b.line)
	}
}

func TestSitePageShowsTheExampleThatRuns(t *testing.T) {
	require.True(t, strings.HasSuffix(read(t, "examples/embed/main.go"), readPage(t, "docs/embedding/site.md").blocks[0].code))
}

var packageClause = regexp.MustCompile(`(?m)^package \w+$`)

// newModule makes a module that uses this one, as a user's would.
func newModule(t *testing.T) string {
	here, err := filepath.Abs(root)
	require.NoError(t, err)
	dir := t.TempDir()
	write(t, dir, "go.sum", read(t, "go.sum"))
	write(t, dir, "go.mod", strings.Replace(read(t, "go.mod"), module, "manual", 1)+
		fmt.Sprintf("\nrequire %s v0.0.0\nreplace %[1]s => %q\n", module, here))
	return dir
}

// importable maps names to packages: the project's, or else the standard one
// with the shortest path.
func importable(t *testing.T) map[string]string {
	known := map[string]string{}
	for _, path := range strings.Fields(goTool(t, root, "list", "std")) {
		if old := known[filepath.Base(path)]; isPublic(path) && (old == "" || len(path) < len(old)) {
			known[filepath.Base(path)] = path
		}
	}
	// Reading the directories here also tells go test when its cached result is stale.
	for _, pattern := range []string{"[a-z]*/*.go", "[a-z]*/*/*.go", "proto/*/*/*.go"} {
		files, err := fs.Glob(os.DirFS(root), pattern)
		require.NoError(t, err)
		for _, file := range files {
			if dir := filepath.Dir(file); isPublic(dir) && !strings.HasSuffix(file, "_test.go") {
				known[filepath.Base(dir)] = module + "/" + dir
			}
		}
	}
	return known
}

func isPublic(path string) bool {
	return !strings.Contains(path, "internal") && !strings.HasPrefix(path, "vendor/") && !strings.HasPrefix(path, "test/") && !strings.HasPrefix(path, "examples/")
}

// withImports makes a file of declarations, importing the packages that they name.
func withImports(t *testing.T, declarations string, known map[string]string) string {
	const clause = "package page\n"
	file, err := parser.ParseFile(token.NewFileSet(), "", clause+declarations, 0)
	require.NoError(t, err, "a block must be a whole file or whole declarations")
	imports := map[string]bool{}
	ast.Inspect(file, func(n ast.Node) bool {
		if selector, ok := n.(*ast.SelectorExpr); ok {
			if name, ok := selector.X.(*ast.Ident); ok && name.Obj == nil && known[name.Name] != "" {
				imports[fmt.Sprintf("import %q\n", known[name.Name])] = true
			}
		}
		return true
	})
	return clause + strings.Join(slices.Sorted(maps.Keys(imports)), "") + declarations
}

func write(t *testing.T, dir, name, text string) {
	path := filepath.Join(dir, name)
	require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o700))
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
}

func goTool(t *testing.T, dir string, args ...string) string {
	cmd := exec.CommandContext(t.Context(), "go", args...)
	cmd.Dir, cmd.Env = dir, append(os.Environ(), "GOPROXY=off", "GOWORK=off")
	out, err := cmd.CombinedOutput()
	require.NoError(t, err, "%s", out)
	return string(out)
}
