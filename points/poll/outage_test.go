//go:build linux

package poll

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/devsdk/devsdk/internal/testrig"
	"github.com/devsdk/devsdk/linux"
	"github.com/devsdk/devsdk/linux/loopback"
)

func TestEachOutageGetsItsOwnTimeToEnd(t *testing.T) {
	sim := testrig.Serve(t, loopback.Options{})
	link := testrig.Open(t, sim.Address(), linux.Options{ReplyTimeout: time.Second, MaxBackoff: 10 * time.Millisecond})
	s := newScheduler(link, &alarms{})
	s.devices = []*Device{{stage: deviceFinished}}
	start := time.Now()
	unplug := func() {
		sim.Vanish()
		testrig.Until(t, "an attempt to connect has failed", func() bool { return link.UntilDown().Err() != nil })
	}

	unplug()
	s.watchLink(start)
	require.NoError(t, sim.Return())
	testrig.Until(t, "the link is up", link.Up)
	s.watchLink(start.Add(sweepEvery))

	unplug()
	s.watchLink(start.Add(time.Minute))
	require.False(t, s.outage, "it was timed from the first")
	s.watchLink(start.Add(time.Minute + time.Second))
	require.True(t, s.outage)
}
