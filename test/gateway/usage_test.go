//go:build linux

package gateway

import (
	"os/exec"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/devsdk/devsdk/internal/testrig"
)

func TestUsageErrors(t *testing.T) {
	t.Parallel()
	absent := "unix://" + t.TempDir() + "/none"
	for flag, want := range map[string]string{
		"--allow=":        "--allow is empty",
		"--allow=plc":     "neither an IP address",
		"--listen=plc":    "give HOST:PORT",
		"--metrics=70000": "up to 65535",
		"--broadcast":     "has no broadcasts",
	} {
		_, err := run(testrig.Context(t), binary, "gateway", absent, "--listen=0", flag)
		var exit *exec.ExitError
		require.ErrorAs(t, err, &exit, flag)
		require.Equal(t, 2, exit.ExitCode(), flag)
		require.ErrorContains(t, err, want)
	}
}
