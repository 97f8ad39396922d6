//go:build linux

// Package layout checks what the packages import.
package layout

import (
	"maps"
	"os/exec"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const module = "github.com/devsdk/devsdk"

// rows are the folders, lowest first. A package belongs to the deepest one that it is in.
var rows = [][]string{
	{"core", "ledger", "uring"},
	{"internal"},
	{"proto"},
	{"linux"},
	{"points"},
	{"internal/counting"},
	{"points/poll"},
	{"gateway", "points/dsmr", "points/meterbus", "points/query"},
	{"internal/app"},
	{"site"},
	{"site/history"},
	{"site/influx", "site/mqtt", "site/registers", "site/web"},
	{"site/sitefile"},
	{"cmd"},
	{"bench", "test", "examples"},
}

// isTestHelper reports whether only tests may import a package. It may itself
// import from any row.
func isTestHelper(pkg string) bool {
	return strings.HasPrefix(pkg, "internal/test") || strings.HasSuffix(pkg, "/sitetest")
}

func TestAFolderImportsOnlyFromTheRowsBelowIt(t *testing.T) {
	imports := list(t, `{{join .Imports " "}}`, "./...")
	require.Contains(t, imports["gateway"], "linux")
	for pkg, imported := range imports {
		if isTestHelper(pkg) {
			continue
		}
		for _, other := range imported {
			if _, ours := imports[other]; !ours {
				continue
			}
			assert.False(t, isTestHelper(other), "%s imports %s, which is for tests", pkg, other)
			assert.True(t, mayImport(t, folder(pkg), folder(other)), "%s imports %s, which is not in a lower row", pkg, other)
		}
	}
}

func mayImport(t *testing.T, from, to string) bool {
	// The core keeps its books in a ledger, which is the one import within a row.
	return row(t, to) < row(t, from) || from == to || from == "core" && to == "ledger"
}

func folder(pkg string) string {
	for strings.Contains(pkg, "/") && !slices.Contains(slices.Concat(rows...), pkg) {
		pkg = path.Dir(pkg)
	}
	return pkg
}

func row(t *testing.T, folder string) int {
	i := slices.IndexFunc(rows, func(row []string) bool { return slices.Contains(row, folder) })
	require.GreaterOrEqual(t, i, 0, "the folder %s is in no row", folder)
	return i
}

func TestTheLibraryLinksOnlyTheStandardLibraryAndXSys(t *testing.T) {
	linked := list(t, "{{with .Module}}{{.Path}}{{end}}", "-deps", "./core/...", "./ledger/...", "./uring/...", "./proto/...", "./linux/...", "./gateway/...", "./points", "./points/poll", "./points/sunspec", "./points/dsmr", "./points/meterbus", "./points/query", "./site")
	modules := slices.Concat(slices.Collect(maps.Values(linked))...)
	slices.Sort(modules)
	require.Equal(t, []string{module, "golang.org/x/sys"}, slices.Compact(modules))
	require.NotContains(t, slices.Collect(maps.Keys(linked)), "net/http")
}

func TestOnlyTheCommandKnowsFlags(t *testing.T) {
	linked := list(t, "", "-deps", "./site/...", "./internal/app/...")
	require.Contains(t, linked, "site/sitefile")
	require.NotContains(t, linked, "github.com/spf13/pflag")
}

func TestTheSiteNamesNoProtocol(t *testing.T) {
	imports := list(t, `{{join .Imports " "}}`, "./site")["site"]
	require.Contains(t, imports, "points/poll")
	for _, pkg := range imports {
		assert.NotEqual(t, "proto", folder(pkg), "site imports %s", pkg)
	}
}

func TestMainOnlyListsTheCommands(t *testing.T) {
	require.Equal(t, []string{"main.go"}, list(t, `{{join .GoFiles " "}}`, "./cmd/devsdk")["cmd/devsdk"])
}

// list maps packages to the words that a template of go list gives for them.
// This module's packages are named from its root.
func list(t *testing.T, template string, args ...string) map[string][]string {
	cmd := exec.CommandContext(t.Context(), "go", append([]string{"list", "-f", "{{.ImportPath}} " + template}, args...)...)
	var stderr strings.Builder
	cmd.Dir, cmd.Stderr = "../..", &stderr
	out, err := cmd.Output()
	require.NoError(t, err, stderr.String())
	all := map[string][]string{}
	for line := range strings.Lines(strings.ReplaceAll(string(out), module+"/", "")) {
		words := strings.Fields(line)
		all[words[0]] = words[1:]
	}
	return all
}
