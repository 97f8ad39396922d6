//go:build linux

package host_test

import (
	"io"
	"net"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/internal/testrig"
	"github.com/devsdk/devsdk/linux/internal/backend"
	"github.com/devsdk/devsdk/linux/internal/host"
)

func TestOnlyTCPHasUnacknowledgedBytes(t *testing.T) {
	eachLink(t, func(s *subject, p backend.Port, peer io.ReadWriteCloser) {
		s.jam(p)
		_, isTCP := peer.(*net.TCPConn)
		require.Equal(s, isTCP, p.Unacknowledged() > 0)
	})
}

func TestBytesAreUnacknowledgedUntilAnOutageEnds(t *testing.T) {
	eachEngine(t, func(s *subject) {
		p, peer := s.connect(0, "tcp")
		restore := testrig.Blackhole(s, peer.(*net.TCPConn))
		p.Write([]byte("hello"), core.Never)
		s.next(backend.Write)
		require.Equal(s, 5, p.Unacknowledged())
		restore()
		testrig.Until(s, "the peer acknowledges", func() bool { return p.Unacknowledged() == 0 })
		s.close(p)
		require.Zero(s, p.Unacknowledged())
	})
}

func TestEveryKeepAliveProbeLeavesBeforeTheUserTimeout(t *testing.T) {
	for userTimeout, want := range map[time.Duration][2]int{
		-1: {30, 10}, time.Hour: {30, 10}, 30 * time.Second: {15, 5}, 4 * time.Second: {2, 1},
		time.Millisecond: {1, 1}, // the least that the kernel takes
	} {
		idle, interval := host.KeepAliveSeconds(userTimeout)
		require.Equal(t, want, [2]int{idle, interval}, userTimeout)
	}
}

// A stop drains every link at once, so what one costs is paid thousands of times.
func TestDrainIntoAnOutageLooksOnlyAFewTimes(t *testing.T) {
	const ports = 20
	sleeps := host.CountSleeps(t)
	eachEngine(t, func(s *subject) {
		all := make([]backend.Port, ports)
		for i := range all {
			p, peer := s.connect(i, "tcp")
			testrig.Blackhole(s, peer.(*net.TCPConn))
			p.Write([]byte("x"), core.Never)
			s.next(backend.Write)
			all[i] = p
		}
		limit := s.Now().Add(host.DrainLimit)
		for _, p := range all {
			p.Close(true)
		}
		for range all {
			s.next(backend.Close)
			require.GreaterOrEqual(s, s.Now(), limit)
		}
		require.Less(s, sleeps.Swap(0), int64(25*ports))
	})
}
