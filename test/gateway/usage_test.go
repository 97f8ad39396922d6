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

		"--map-unit=1":                 "not two units",
		"--map-unit=1=2,1=3":           "both 2 and 3",
		"--retries=11":                 "to 10",
		"--listen=tls://127.0.0.1:0":   "needs its certificate",
		"--listen=udp://127.0.0.1:502": "give HOST:PORT",
		"--listen-proto=scpi":          "clients speak",
	} {
		_, err := run(testrig.Context(t), binary, "gateway", absent, "--listen=0", flag)
		var exit *exec.ExitError
		require.ErrorAs(t, err, &exit, flag)
		require.Equal(t, 2, exit.ExitCode(), flag)
		require.ErrorContains(t, err, want)
	}
}
