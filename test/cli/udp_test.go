//go:build linux

package cli

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/devsdk/devsdk/internal/testrig"
	"github.com/devsdk/devsdk/linux"
)

func TestReadAndWriteOverUDP(t *testing.T) {
	t.Parallel()
	for _, protocol := range []string{"modbus-tcp", "modbus-rtu"} {
		address, p := sim(t, "--proto", protocol, "udp://:0")
		require.Regexp(t, `^udp://127\.0\.0\.1:\d+$`, address)
		ok(t, words("write ADDRESS holding:7 4321 --timeout 20s --proto "+protocol, address)...)
		require.Contains(t, ok(t, words("read ADDRESS holding:7 --timeout 20s --proto "+protocol, address)...), "4321")
		p.interrupt().exits(0)
	}
}

func TestRunOverUDPWithFaults(t *testing.T) {
	testrig.EachBackend(t, func(t *testing.T, backend linux.Backend) {
		for _, protocol := range []string{"frame", "modbus-tcp"} {
			line := "run --link udp --devices 3 --depth 8 --count 600 --faults drop=2%,late=2%,duplicate=5%,split=2%,disconnect=1% --json"
			b := books(t, ok(t, words(line+" --proto "+protocol+" --backend "+string(backend), "")...), string(backend))
			require.Zero(t, b["mismatched"]+b["failed"])
			require.NotZero(t, b["completed"])
			require.NotZero(t, b["timed_out"])
		}
	})
}
