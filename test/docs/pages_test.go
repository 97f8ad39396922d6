//go:build linux

// Package docs checks the manual: its Go code compiles and its links lead somewhere.
package docs

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

const root = "../.."

// page is a Markdown file, parted into prose and Go code.
type page struct {
	path   string // from the root
	prose  string
	blocks []block
}

type block struct {
	line int
	code string
}

func pages(t *testing.T) []page {
	var all []page
	for _, pattern := range []string{"*.md", "docs/*.md", "docs/*/*.md"} {
		paths, err := fs.Glob(os.DirFS(root), pattern)
		require.NoError(t, err)
		for _, path := range paths {
			all = append(all, readPage(t, path))
		}
	}
	require.NotEmpty(t, all)
	return all
}

func read(t *testing.T, path string) string {
	text, err := os.ReadFile(filepath.Join(root, path))
	require.NoError(t, err)
	return string(text)
}

func readPage(t *testing.T, path string) page {
	p := page{path: path}
	var fenced, isGo bool
	for i, line := range strings.SplitAfter(read(t, path), "\n") {
		switch language, fence := strings.CutPrefix(strings.TrimSpace(line), "```"); {
		case fence:
			fenced = !fenced
			if isGo = fenced && language == "go"; isGo {
				p.blocks = append(p.blocks, block{line: i + 2})
			}
		case isGo:
			p.blocks[len(p.blocks)-1].code += line
		case !fenced:
			p.prose += line
		}
	}
	require.False(t, fenced, "%s: a code block is not closed", path)
	return p
}
