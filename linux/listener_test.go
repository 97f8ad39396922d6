//go:build linux

package linux_test

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/netip"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/internal/testrig"
	"github.com/devsdk/devsdk/linux"
	"github.com/devsdk/devsdk/proto/line"
)

// site is a listener, a loop for its devices, and its warnings.
type site struct {
	*testing.T
	*linux.Listener
	loop     *linux.Loop
	warnings chan string
}

func newSite(t *testing.T, b linux.Backend, o linux.ListenOptions) *site {
	s := &site{T: t, warnings: make(chan string, 64)}
	o.Logger = slog.New(slog.NewTextHandler(s, nil))
	var err error
	s.Listener, err = linux.Listen("127.0.0.1:0", o)
	require.NoError(t, err)
	s.loop, err = linux.NewLoop(linux.LoopOptions{Backend: b})
	require.NoError(t, err)
	t.Cleanup(func() {
		require.NoError(t, s.loop.Close())
		require.NoError(t, s.Close())
	})
	return s
}

func (s *site) Write(b []byte) (int, error) {
	s.warnings <- string(b)
	return len(b), nil
}

var patientLines = linux.Options{Protocol: line.Plain{Greeting: -1}, ReplyTimeout: testrig.Patience}

func (s *site) expect(registration string) *linux.Device {
	s.Helper()
	dev, err := s.Open(s.loop, linux.Identity{Registration: registration, Heartbeat: "ping"}, patientLines)
	require.NoError(s, err)
	return dev
}

// dialIn connects to a listen address, and sends the pieces one by one.
func dialIn(t *testing.T, address string, pieces ...string) (conn net.Conn) {
	t.Helper()
	hostPort, _, _ := strings.Cut(strings.TrimPrefix(address, "listen://"), "?")
	testrig.Until(t, "the port is bound", func() bool {
		conn, _ = net.Dial("tcp", hostPort)
		return conn != nil
	})
	t.Cleanup(func() { _ = conn.Close() })
	require.NoError(t, conn.SetDeadline(time.Now().Add(testrig.Patience)))
	for _, piece := range pieces {
		_, err := io.WriteString(conn, piece)
		require.NoError(t, err)
		time.Sleep(time.Millisecond)
	}
	return conn
}

// reaches checks that dev's command arrives on conn, and gets the reply from there.
func reaches(t *testing.T, dev *linux.Device, conn net.Conn) {
	t.Helper()
	go func() {
		if _, err := bufio.NewReader(conn).ReadString('\n'); err == nil {
			_, _ = fmt.Fprintln(conn, conn.LocalAddr())
		}
	}()
	reply, err := dev.Do(testrig.Context(t), core.Command{Payload: []byte("who")}, nil)
	require.NoError(t, err)
	require.Equal(t, conn.LocalAddr().String(), string(reply))
}

func turnedAway(t *testing.T, conn net.Conn) {
	t.Helper()
	_, err := conn.Read(make([]byte, 1))
	require.Error(t, err)
	require.NotErrorIs(t, err, os.ErrDeadlineExceeded)
}

func TestListenerTellsDevicesApartByTheirFirstBytes(t *testing.T) {
	testrig.EachBackend(t, func(t *testing.T, b linux.Backend) {
		s := newSite(t, b, linux.ListenOptions{})
		sent := map[string][]string{
			"meter1": {"meter1"}, "meter10": {"meter10"}, "slow": {"s", "lo", "w"}, "line": {"line\r\n"}, "beat": {"beatping"},
			"\x00\xa0\xde\x41": {"\x00\xa0\xde\x41"},
		}
		devices, conns := map[string]*linux.Device{}, map[string]net.Conn{}
		for registration := range sent {
			devices[registration] = s.expect(registration)
		}
		for registration, pieces := range sent {
			conns[registration] = dialIn(t, s.Address(), pieces...)
		}
		for registration, dev := range devices {
			reaches(t, dev, conns[registration])
		}
		require.Empty(t, s.warnings)
	})
}

func TestStrangerIsRefusedAndItsBytesStayText(t *testing.T) {
	testrig.EachBackend(t, func(t *testing.T, b linux.Backend) {
		s := newSite(t, b, linux.ListenOptions{})
		dev, conn := s.expect("meter1"), dialIn(t, s.Address(), "meter1")
		require.NoError(t, dev.WaitReady(testrig.Context(t)))
		turnedAway(t, dialIn(t, s.Address(), "\x1b[2J\n\u202e"+strings.Repeat("x", 1000)))
		warning := testrig.Next(t, s.warnings)
		require.Regexp(t, `^[ -~]{0,400}\n$`, warning)
		require.Contains(t, warning, `\\x1b[2J\\n\\u202exxx`)

		turnedAway(t, dialIn(t, s.Address(), "meter12"))
		reaches(t, dev, conn)
	})
}

func TestListenerLimitsWhoMayConnect(t *testing.T) {
	t.Parallel()
	s := newSite(t, linux.Auto, linux.ListenOptions{Allow: []netip.Prefix{netip.MustParsePrefix("127.0.0.2/32")}})
	dev := s.expect("meter")
	turnedAway(t, dialIn(t, s.Address()))
	require.Contains(t, testrig.Next(t, s.warnings), "not in an allowed network")

	dialer := net.Dialer{LocalAddr: &net.TCPAddr{IP: net.IPv4(127, 0, 0, 2)}}
	conn, err := dialer.Dial("tcp", strings.TrimPrefix(s.Address(), "listen://"))
	require.NoError(t, err)
	defer conn.Close()
	_, err = io.WriteString(conn, "meter")
	require.NoError(t, err)
	reaches(t, dev, conn)
}

func TestSilentCallersCannotKeepADeviceOut(t *testing.T) {
	t.Parallel()
	s := newSite(t, linux.Auto, linux.ListenOptions{MaxUnidentified: 2, IdentifyTimeout: time.Hour})
	dev, oldest, newer := s.expect("meter"), dialIn(t, s.Address()), dialIn(t, s.Address())
	reaches(t, dev, dialIn(t, s.Address(), "meter"))
	turnedAway(t, oldest)
	require.Contains(t, testrig.Next(t, s.warnings), "too many callers")

	require.NoError(t, s.Close())
	turnedAway(t, newer)
}

func TestSilentCallerIsDroppedInTime(t *testing.T) {
	t.Parallel()
	s := newSite(t, linux.Auto, linux.ListenOptions{IdentifyTimeout: time.Millisecond})
	turnedAway(t, dialIn(t, s.Address()))
	require.Contains(t, testrig.Next(t, s.warnings), "sent nothing for 1ms")
}

func TestStalledOlderConnectionReplacesNoNewerOne(t *testing.T) {
	t.Parallel()
	s := newSite(t, linux.Auto, linux.ListenOptions{IdentifyTimeout: time.Hour})
	dev, older, newer := s.expect("meter"), dialIn(t, s.Address()), dialIn(t, s.Address(), "meter")
	require.NoError(t, dev.WaitReady(testrig.Context(t)))
	_, err := io.WriteString(older, "meter")
	require.NoError(t, err)
	turnedAway(t, older)
	reaches(t, dev, newer)
}

func TestRegistrationBelongsToOneOpenDevice(t *testing.T) {
	t.Parallel()
	s := newSite(t, linux.Auto, linux.ListenOptions{})
	_, err := s.Open(s.loop, linux.Identity{Registration: "meter"}, linux.Options{Hold: -1})
	require.ErrorIs(t, err, core.ErrInvalid)
	first := s.expect("meter")
	for registration, cause := range map[string]string{"meter": "already has", "": "cannot share", strings.Repeat("x", 257): "256 bytes"} {
		_, err = s.Open(s.loop, linux.Identity{Registration: registration}, patientLines)
		require.ErrorIs(t, err, core.ErrInvalid)
		require.ErrorContains(t, err, cause)
	}
	require.NoError(t, first.Close())
	second, conn := s.expect("meter"), dialIn(t, s.Address(), "meter")
	require.NoError(t, second.WaitReady(testrig.Context(t)))

	require.NoError(t, s.Close())
	reaches(t, second, conn)
	_, err = s.Open(s.loop, linux.Identity{Registration: "other"}, patientLines)
	require.ErrorIs(t, err, core.ErrClosed)
}

// The test runs alone, since its port is free for a moment.
func TestListenAddressIsOneDeviceThatDialsIn(t *testing.T) {
	testrig.EachBackendAlone(t, func(t *testing.T, b linux.Backend) {
		s := newSite(t, b, linux.ListenOptions{})
		o := patientLines
		o.Backend, o.ConnectTimeout = b, time.Millisecond
		_, err := linux.Open(testrig.Context(t), s.Address(), o)
		require.ErrorContains(t, err, "address already in use")

		require.NoError(t, s.Close())
		_, err = linux.Open(testrig.Context(t), s.Address(), o)
		require.ErrorIs(t, err, core.ErrLinkDown)
		require.ErrorContains(t, err, "did not dial in within")

		o.ConnectTimeout = 0
		ended, cancel := context.WithTimeout(t.Context(), 10*time.Millisecond)
		defer cancel()
		_, err = linux.Open(ended, s.Address(), o)
		require.ErrorIs(t, err, context.DeadlineExceeded)

		dev, err := s.loop.Open(s.Address(), o)
		require.NoError(t, err)
		first := dialIn(t, s.Address())
		reaches(t, dev, first)
		second := dialIn(t, s.Address())
		require.NoError(t, first.Close())
		awaitGeneration(t, dev, 2)
		reaches(t, dev, second)
	})
}
