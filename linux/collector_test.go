//go:build linux

package linux_test

import (
	"runtime"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/devsdk/devsdk/internal/testrig"
	"github.com/devsdk/devsdk/linux"
	"github.com/devsdk/devsdk/linux/loopback"
)

// ReadMemStats stops the world just as the owner goes to sleep. Without the
// host's alarm, one stop in several thousand lasts until the test's own timeout.
func TestStoppingTheWorldDoesNotWaitForAnIdleOwner(t *testing.T) {
	testrig.EachBackendAlone(t, func(t *testing.T, b linux.Backend) {
		dev := testrig.Open(t, testrig.Serve(t, loopback.Options{}).Address(), linux.Options{Backend: b, ReplyTimeout: long})
		var stats runtime.MemStats
		for start := time.Now(); time.Since(start) < 3*time.Second; {
			_, err := dev.Do(t.Context(), say("x"), nil)
			require.NoError(t, err)
			stopped := time.Now()
			runtime.ReadMemStats(&stats)
			require.Less(t, time.Since(stopped), testrig.Patience/2, "the program froze")
		}
	})
}
