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

// Nothing is dialled here, since port 502 is not the test's own.
func TestAModbusHostGetsPort502(t *testing.T) {
	var l linkFlags
	l.addModbus(&cobra.Command{})
	for typed, want := range map[string]string{
		"plc-7": "plc-7:502", "TCP://plc.example/": "plc.example:502", "192.0.2.1": "192.0.2.1:502",
		"::1": "[::1]:502", "[fe80::1%eth0]": "[fe80::1%eth0]:502", "plc:1502": "plc:1502", "/dev/ttyS0": "/dev/ttyS0",
	} {
		_, err := l.options(typed)
		require.NoError(t, err, typed)
		require.Equal(t, want, l.target)
	}
	for _, typed := range []string{"502", "192.0.2", "ttyUSB0", "COM3", "::1:502", ""} {
		_, err := l.options(typed)
		require.Error(t, err, typed)
	}
}
