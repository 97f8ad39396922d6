//go:build linux

package host

import (
	"sync/atomic"
	"testing"
	"time"
)

const DrainLimit = drainLimit

var KeepAliveSeconds = keepAliveSeconds

// CountSleeps counts the pauses of draining closes until the test ends.
func CountSleeps(t *testing.T) *atomic.Int64 {
	var n atomic.Int64
	sleep = func(d time.Duration) { n.Add(1); time.Sleep(d) }
	t.Cleanup(func() { sleep = time.Sleep })
	return &n
}
