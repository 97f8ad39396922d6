//go:build alliance

package sunspec

import (
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// These tests need a copy of the SunSpec Alliance's models; docs/sunspec.md has the command.

func allianceLayouts(t *testing.T) *Layouts {
	folder := os.Getenv("SUNSPEC_MODELS")
	require.NotEmpty(t, folder, "set SUNSPEC_MODELS")
	l, err := Load(os.DirFS(folder))
	require.NoError(t, err)
	return l
}

func TestBuiltInLayoutsMatchTheAlliance(t *testing.T) {
	theirs := allianceLayouts(t).loaded
	// The two slips in their files that are not carried over.
	for _, f := range theirs[111].fields {
		for i := range f.labels {
			f.labels[i].Text = strings.TrimPrefix(f.labels[i].Text, "gg")
		}
	}
	for i, f := range theirs[122].fields {
		if f.name == "WAval" {
			theirs[122].fields[i].unit = "W"
		}
	}
	for id, ours := range builtIn() {
		assert.Equal(t, theirs[id].fields, ours.fields, "model %d", id)
		assert.Equal(t, theirs[id].groups, ours.groups, "model %d", id)
	}
}

func TestEveryAllianceModelMakesAMap(t *testing.T) {
	layouts := allianceLayouts(t)
	for id, layout := range layouts.loaded {
		// Every register holds 2, so that is each count, and each scale factor.
		body := make([]uint16, sizeWithCounts(layout, 2))
		for i := range body {
			body[i] = 2
		}
		m, models, err := Discover(t.Context(), newFake(40000, model(id, body...), end), layouts)
		if assert.NoError(t, err, "model %d", id) {
			assert.Greater(t, m.Len(), 1, "model %d", id)
			for _, note := range models[0].Notes {
				assert.NotContains(t, note, "shorter")
				t.Log(note)
			}
		}
	}
}
