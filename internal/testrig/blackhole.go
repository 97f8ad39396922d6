//go:build linux

package testrig

import (
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

// Blackhole makes a socket of the test's own drop every packet that comes for it,
// unacknowledged, as in a network outage, until restore is called. What the
// socket sends still leaves. On a listener it drops attempts to connect; make that one
// with Multipath TCP off, which takes no filter and is Go's default for listeners.
func Blackhole(t testing.TB, socket syscall.Conn) (restore func()) {
	t.Helper()
	raw, err := socket.SyscallConn()
	require.NoError(t, err)
	control := func(set func(fd int) error) {
		require.NoError(t, raw.Control(func(fd uintptr) { require.NoError(t, set(int(fd))) }))
	}
	keepNothing := unix.SockFilter{Code: unix.BPF_RET | unix.BPF_K, K: 0}
	control(func(fd int) error {
		return unix.SetsockoptSockFprog(fd, unix.SOL_SOCKET, unix.SO_ATTACH_FILTER, &unix.SockFprog{Len: 1, Filter: &keepNothing})
	})
	return func() {
		control(func(fd int) error { return unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_DETACH_FILTER, 0) })
	}
}
