//go:build linux

package host

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/devsdk/devsdk/linux/internal/backend"
	"github.com/devsdk/devsdk/uring"
)

func TestAWaitGathersOnlyRepliesThatCanWait(t *testing.T) {
	const budget = time.Millisecond
	r := &ring{host: &Host{}, gathering: gathering{budget: budget}}
	ports := []*port{r.host.newPort(0, nil), r.host.newPort(1, nil), r.host.newPort(2, nil)}
	for _, p := range ports {
		p.ops[backend.Read].running = true
		r.finish(p, backend.Write, 1, 0)
		r.finish(p, backend.Write, 1, 0)
	}
	require.Equal(t, 3, r.expected(2*budget))
	require.Equal(t, 1, r.expected(2*budget-1), "a timer is near")
	require.Equal(t, 1, r.expected(uring.Forever), "no command is live")

	r.finish(ports[0], backend.Read, 1, 0)
	require.Equal(t, 2, r.expected(time.Second))
	r.writing = true
	require.Equal(t, 1, r.expected(time.Second), "a write is about to complete")

	r.finish(ports[1], backend.Read, 0, unix.ECANCELED)
	r.finish(ports[2], backend.Read, 0, unix.ECANCELED)
	r.finish(ports[2], backend.Write, 0, unix.ECANCELED)
	require.Zero(t, r.gathering.asked, "closed ports are not counted")
}
