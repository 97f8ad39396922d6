//go:build linux

package linux_test

import (
	"bytes"
	"context"
	"io"
	"math"
	"net"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/internal/testrig"
	"github.com/devsdk/devsdk/linux"
	"github.com/devsdk/devsdk/proto/modbus"
)

func TestOutageFailsTheLinkAndTheWriteNeverArrives(t *testing.T) {
	testrig.EachBackend(t, func(t *testing.T, b linux.Backend) {
		where, accepted := listen(t)
		dev := testrig.Open(t, where, linux.Options{
			Backend: b, Protocol: modbus.TCP{}, ReplyTimeout: long, NoReconnect: true, TCPUserTimeout: 300 * time.Millisecond,
		})
		peer := testrig.Next(t, accepted).(*net.TCPConn)
		restore := testrig.Blackhole(t, peer)

		_, err := dev.Do(testrig.Context(t), core.Command{Unit: 1, Payload: []byte{6, 0, 1, 0, 42}}, nil)
		require.ErrorIs(t, err, core.ErrLinkDown)
		require.ErrorIs(t, err, unix.ETIMEDOUT)

		// Only a connection that the kernel has forgotten answers with a reset.
		restore()
		_, err = peer.Write([]byte{0})
		require.NoError(t, err)
		require.NoError(t, peer.SetReadDeadline(time.Now().Add(testrig.Patience)))
		got, err := io.ReadAll(peer)
		require.ErrorIs(t, err, unix.ECONNRESET)
		require.Empty(t, got)
	})
}

// socketAt returns the descriptor in this process that is bound to an address.
func socketAt(t *testing.T, local net.Addr) int {
	entries, err := os.ReadDir("/proc/self/fd")
	require.NoError(t, err)
	want := local.(*net.TCPAddr).Port
	for _, entry := range entries {
		fd, _ := strconv.Atoi(entry.Name())
		name, _ := unix.Getsockname(fd)
		if ip, ok := name.(*unix.SockaddrInet4); ok && ip.Port == want {
			return fd
		}
	}
	t.Fatalf("no socket is bound to %v", local)
	return -1
}

func TestUserTimeoutThatTheKernelGets(t *testing.T) {
	testrig.EachBackendAlone(t, func(t *testing.T, b linux.Backend) {
		for milliseconds, o := range map[int]linux.Options{
			30_000:        {},
			120_000:       {ReplyTimeout: 2 * time.Minute},
			0:             {TCPUserTimeout: -1},
			1:             {TCPUserTimeout: time.Nanosecond},
			math.MaxInt32: {TCPUserTimeout: math.MaxInt64},
		} {
			where, accepted := listen(t)
			o.Backend = b
			testrig.Open(t, where, o)
			got, err := unix.GetsockoptInt(socketAt(t, testrig.Next(t, accepted).RemoteAddr()), unix.IPPROTO_TCP, unix.TCP_USER_TIMEOUT)
			require.NoError(t, err)
			require.Equal(t, milliseconds, got)
		}
	})
}

// serveNames starts a name server that gives every name the address 127.0.0.1.
func serveNames(t *testing.T) net.PacketConn {
	server, err := net.ListenPacket("udp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { _ = server.Close() })
	go func() {
		const header, typeA = 12, 1
		query := make([]byte, 1500)
		for _, from, err := server.ReadFrom(query); err == nil; _, from, err = server.ReadFrom(query) {
			afterName := header + bytes.IndexByte(query[header:], 0) + 1
			reply := slices.Clone(query[:afterName+4]) // the question ends with its type and class
			copy(reply[2:], []byte{0x85, 0x80, 0, 1, 0, 0, 0, 0, 0, 0})
			if query[afterName+1] == typeA {
				reply[7] = 1 // one answer: the question's name, type and class, no lifetime, and the address
				reply = append(reply, 0xc0, header, 0, typeA, 0, 1, 0, 0, 0, 0, 0, 4, 127, 0, 0, 1)
			}
			_, _ = server.WriteTo(reply, from)
		}
	}()
	return server
}

// Each look-up goes first to a server that says nothing, for the 5 s that a
// resolver waits by default, and then to one that answers.
func TestSilentFirstNameServer(t *testing.T) {
	silent, live := serveNames(t), serveNames(t)
	testrig.Blackhole(t, silent.(*net.UDPConn))
	secondServerFrom := time.Now().Add(5100 * time.Millisecond)
	usual := net.DefaultResolver
	t.Cleanup(func() { net.DefaultResolver = usual })
	net.DefaultResolver = &net.Resolver{PreferGo: true, Dial: func(context.Context, string, string) (net.Conn, error) {
		if time.Now().After(secondServerFrom) {
			return net.DialUDP("udp", nil, live.LocalAddr().(*net.UDPAddr)) // Dial would read net.DefaultResolver
		}
		conn, err := net.DialUDP("udp", nil, silent.LocalAddr().(*net.UDPAddr))
		return patientConn{conn, secondServerFrom}, err
	}}

	where, _ := listen(t)
	var opens sync.WaitGroup
	defer opens.Wait()
	for _, b := range testrig.Backends {
		name := strings.Replace(where, "127.0.0.1", string(b)+".test.", 1)
		opens.Go(func() {
			t.Run(string(b), func(t *testing.T) {
				_, err := linux.Open(testrig.Context(t), "hasty."+name, linux.Options{Backend: b, ConnectTimeout: time.Nanosecond})
				require.ErrorAs(t, err, new(*net.DNSError), "a ConnectTimeout that is given bounds the look-up")
				testrig.Open(t, name, linux.Options{Backend: b})
			})
		})
	}
}

// patientConn waits until a given time, whatever this machine's resolv.conf says.
type patientConn struct {
	*net.UDPConn
	until time.Time
}

func (c patientConn) SetDeadline(time.Time) error { return c.UDPConn.SetDeadline(c.until) }
