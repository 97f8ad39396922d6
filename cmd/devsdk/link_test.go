//go:build linux

package main

import (
	"testing"
	"time"

	"github.com/spf13/cobra"
	"github.com/stretchr/testify/require"
)

func TestTCPUserTimeoutFlag(t *testing.T) {
	for typed, want := range map[string]time.Duration{"90s": 90 * time.Second, "0": -1, "0s": -1, "Off": -1} {
		var l linkFlags
		cmd := &cobra.Command{}
		l.addModbus(cmd)
		require.NoError(t, cmd.Flags().Set("tcp-user-timeout", typed))
		o, err := l.options("plc:502")
		require.NoError(t, err)
		require.Equal(t, want, o.TCPUserTimeout, typed)
		require.ErrorContains(t, cmd.Flags().Set("tcp-user-timeout", "30"), "with its unit")
	}
}
