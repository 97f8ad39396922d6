//go:build linux

package cli

import (
	"io"
	"net"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/devsdk/devsdk/internal/testrig"
)

// unusedPort is on an address of its own, where no other test can be given it.
func unusedPort(t *testing.T) string {
	l, err := net.Listen("tcp", "127.0.13.1:0")
	require.NoError(t, err)
	defer l.Close()
	return l.Addr().String()
}

func dialAndSend(t *testing.T, hostPort, first string) (conn net.Conn) {
	testrig.Until(t, "the command listens", func() bool {
		conn, _ = net.Dial("tcp", hostPort)
		return conn != nil
	})
	t.Cleanup(func() { _ = conn.Close() })
	_, err := io.WriteString(conn, first)
	require.NoError(t, err)
	return conn
}

func TestReadWaitsForADeviceToDialIn(t *testing.T) {
	t.Parallel()
	at := unusedPort(t)
	p := start(t, binary, words("read ADDRESS holding:7 --timeout 20s", "listen://"+at+"?id=SN-1&heartbeat-hex=FE&allow=127.0.0.0/8")...)
	conn, request := dialAndSend(t, at, "SN-1"), make([]byte, 12)
	_, err := io.ReadFull(conn, request)
	require.NoError(t, err)
	_, err = io.WriteString(conn, "\xfe"+string(request[:4])+"\x00\x05\x01\x03\x02\xfe\xfe")
	require.NoError(t, err)
	require.Contains(t, p.exits(0).stdout.String(), "65278")
}

func TestWaitInVainNamesTheCallerThatWasRefused(t *testing.T) {
	t.Parallel()
	at := unusedPort(t)
	p := start(t, binary, words("read ADDRESS holding:7 --connect-timeout 3s", "listen://"+at+"?id=SN-1")...)
	dialAndSend(t, at, "SN-2\x1b")
	p.exits(1).says("did not dial in within 3s")
	p.says(`it began with "SN-2\x1b"`)
}
