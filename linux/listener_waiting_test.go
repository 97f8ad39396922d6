//go:build linux

package linux_test

import (
	"net"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/internal/testrig"
	"github.com/devsdk/devsdk/linux"
)

// nameless opens a device with no registration, and has a first caller answer for it.
func nameless(t *testing.T, b linux.Backend, o linux.Options) (*site, *linux.Device, net.Conn) {
	s := newSite(t, b, linux.ListenOptions{})
	dev, err := s.Open(s.loop, linux.Identity{}, o)
	require.NoError(t, err)
	first := dialIn(t, s.Address())
	reaches(t, dev, first)
	return s, dev, first
}

// keptWaiting dials in, and returns once the listener has warned of that.
func (s *site) keptWaiting() net.Conn {
	s.Helper()
	conn := dialIn(s.T, s.Address())
	require.Contains(s, testrig.Next(s, s.warnings), conn.LocalAddr().String()+" is kept waiting")
	return conn
}

func awaitGeneration(t *testing.T, dev *linux.Device, generation uint32) {
	t.Helper()
	testrig.Until(t, "the device has its next connection", func() bool {
		now := dev.Snapshot()
		return now.Generation >= generation && now.State == core.StateReady
	})
}

// hangUp closes the connection in use, and waits until the device knows of that.
func hangUp(t *testing.T, dev *linux.Device, conn net.Conn) {
	t.Helper()
	require.NoError(t, conn.Close())
	testrig.Until(t, "the link is down", func() bool { return dev.State() != core.StateReady })
}

func TestSecondCallerNeverReplacesOneThatAnswers(t *testing.T) {
	testrig.EachBackend(t, func(t *testing.T, b linux.Backend) {
		s, dev, conn := nameless(t, b, patientLines)
		s.keptWaiting()
		reaches(t, dev, conn)
		require.EqualValues(t, 1, dev.Snapshot().Generation)

		// Nor does it slip in while the device reconnects.
		for range 3 {
			hangUp(t, dev, conn)
			conn = dialIn(t, s.Address())
			reaches(t, dev, conn)
		}
	})
}

func TestSecondCallerMayDialAgainOnceTheDeviceStaysAway(t *testing.T) {
	testrig.EachBackend(t, func(t *testing.T, b linux.Backend) {
		o := patientLines
		o.ConnectTimeout = 100 * time.Millisecond
		s, dev, first := nameless(t, b, o)
		second := s.keptWaiting()
		reaches(t, dev, first)
		hangUp(t, dev, first)
		turnedAway(t, second)
		reaches(t, dev, dialIn(t, s.Address()))
	})
}

// askUntilItArrives sends requests that get no reply, until one of them arrives on conn.
func askUntilItArrives(t *testing.T, dev *linux.Device, conn net.Conn) {
	t.Helper()
	asked := make(chan error, 1)
	go func() {
		_, err := conn.Read(make([]byte, 1))
		asked <- err
	}()
	testrig.Until(t, "a request goes to the new connection", func() bool {
		_, err := dev.Do(testrig.Context(t), core.Command{Payload: []byte("who"), ReplyTimeout: 300 * time.Millisecond}, nil)
		require.Error(t, err)
		return len(asked) > 0
	})
	require.NoError(t, <-asked)
}

func TestRedialGetsThroughWhenTheOldConnectionIsDead(t *testing.T) {
	t.Run("a request is not acknowledged", func(t *testing.T) {
		testrig.EachBackend(t, func(t *testing.T, b linux.Backend) {
			// The link's other ways to find a dead connection are turned off.
			o := patientLines
			o.ReopenAfter = -1
			o.TCPUserTimeout = time.Hour
			s, dev, old := nameless(t, b, o)
			testrig.Blackhole(t, old.(*net.TCPConn))
			askUntilItArrives(t, dev, dialIn(t, s.Address()))
		})
	})
	t.Run("nothing reaches it while the link is idle", func(t *testing.T) {
		testrig.EachBackend(t, func(t *testing.T, b linux.Backend) {
			o := patientLines
			o.TCPUserTimeout = 2 * time.Second
			s, dev, old := nameless(t, b, o)
			testrig.Blackhole(t, old.(*net.TCPConn))
			redial := dialIn(t, s.Address())
			awaitGeneration(t, dev, 2)
			reaches(t, dev, redial)
		})
	})
	t.Run("a proxy acknowledges for it", func(t *testing.T) {
		testrig.EachBackend(t, func(t *testing.T, b linux.Backend) {
			s, dev, _ := nameless(t, b, patientLines)
			redial := s.keptWaiting()
			askUntilItArrives(t, dev, redial)
		})
	})
}

func TestCallersThatWaitAreBounded(t *testing.T) {
	testrig.EachBackend(t, func(t *testing.T, b linux.Backend) {
		s, dev, first := nameless(t, b, patientLines)
		oldest := dialIn(t, s.Address())
		var newest net.Conn
		for range 16 {
			newest = dialIn(t, s.Address())
		}
		turnedAway(t, oldest)
		require.NoError(t, s.Close())
		turnedAway(t, newest)
		reaches(t, dev, first)
	})
}
