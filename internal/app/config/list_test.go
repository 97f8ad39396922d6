//go:build linux

package config

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// Devices with one fingerprint share a map, and a map has its parameters' values in it.
func TestListsHaveOneFingerprintOnlyIfTheirParametersAreEqual(t *testing.T) {
	fingerprint := func(params ...string) string {
		var l List
		table := &Table{}
		l.AddFields(table, nil)
		for _, text := range params {
			require.NoError(t, table.Field("params").Set(text))
		}
		return l.Fingerprint()
	}
	assert.Equal(t, fingerprint("ct=40", "vt=1"), fingerprint("vt=1", "ct=200/5"))
	seen := map[string]bool{fingerprint(): true}
	for _, text := range []string{"ct=40", "ct=4", "ct=-40", "vt=40", "ct=1/3", "ct=1/7", "ct=0.33333333333333333"} {
		assert.False(t, seen[fingerprint(text)], text)
		seen[fingerprint(text)] = true
	}
}
