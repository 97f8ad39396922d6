//go:build linux

package linux_test

import (
	"runtime/metrics"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/devsdk/devsdk/internal/testrig"
	"github.com/devsdk/devsdk/linux"
)

// When Go stops the world it can miss an owner that is just going to sleep, and
// the program then stands still until a Go timer is due. That race is a few
// instructions wide and cannot be forced, so this checks the remedy: whenever the
// owner goes to sleep for long, a timer fires soon after. The timer's function
// runs in a new goroutine, and nothing else here starts one.
func TestAnOwnerThatGoesToSleepLeavesAGoTimerPending(t *testing.T) {
	testrig.EachBackendAlone(t, func(t *testing.T, b linux.Backend) {
		loop := newLoop(t, b)
		wakeAndAwaitTimer := func() {
			for range 3 {
				before := goroutinesCreated()
				require.NoError(t, loop.Ping(t.Context()))
				testrig.Until(t, "a timer fires", func() bool { return goroutinesCreated() > before })
			}
		}
		wakeAndAwaitTimer() // in a sleep with no limit

		address, _ := listen(t)
		submit(t, openReady(t, loop, address, linux.Options{ReplyTimeout: long}), say("unanswered"))
		wakeAndAwaitTimer() // in a sleep until a distant timeout
	})
}

func goroutinesCreated() uint64 {
	sample := []metrics.Sample{{Name: "/sched/goroutines-created:goroutines"}}
	metrics.Read(sample)
	return sample[0].Value.Uint64()
}
