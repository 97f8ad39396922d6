//go:build linux

package gateway

import (
	"bufio"
	"io"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/devsdk/devsdk/internal/mbwire"
	"github.com/devsdk/devsdk/internal/pty"
	"github.com/devsdk/devsdk/internal/testrig"
	"github.com/devsdk/devsdk/linux"
	"github.com/devsdk/devsdk/linux/loopback"
	"github.com/devsdk/devsdk/proto/modbus"
)

// serialMaster is a master on a gateway's serial port, with a device behind the gateway.
type serialMaster struct {
	*daemon
	port   *pty.Pair
	line   io.Reader    // what the gateway sends, which on some lines is echoed as it is read
	writes atomic.Int32 // that the device has seen
}

// startSerialMaster uses a line so slow that an echo is in time even on a busy machine.
func startSerialMaster(t *testing.T, b linux.Backend, protocol string, echoes bool) *serialMaster {
	port, err := pty.Open()
	require.NoError(t, err)
	t.Cleanup(func() { port.Close() })
	require.NoError(t, port.SetDeadline(time.Now().Add(testrig.Patience)))
	m := &serialMaster{port: port, line: port}
	if echoes {
		m.line = io.TeeReader(port, port)
	}
	plc := testrig.Serve(t, loopback.Options{Protocol: modbus.TCP{}, Handler: func(r loopback.Request) loopback.Response {
		if r.Payload[0] == 6 {
			m.writes.Add(1)
		}
		return loopback.Response{}
	}})

	m.daemon = prepare(t, plc.Address(), "--backend", string(b), "--timeout", "30s", "--listen", port.Path+"?baud=150", "--listen-proto", protocol)
	stdout, err := m.cmd.StdoutPipe()
	require.NoError(t, err)
	m.launch()
	require.True(t, bufio.NewScanner(stdout).Scan(), "the gateway names its port once that is open")
	return m
}

func (m *serialMaster) exchange(request, want []byte) {
	m.t.Helper()
	_, err := m.port.Write(request)
	require.NoError(m.t, err)
	m.expect(want)
}

func (m *serialMaster) expect(want []byte) {
	m.t.Helper()
	got := make([]byte, len(want))
	_, err := io.ReadFull(m.line, got)
	require.NoError(m.t, err)
	require.Equal(m.t, want, got)
}

func TestEachWriteOfASerialMasterReachesTheDeviceOnce(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		protocol string
		frame    func(dst []byte, unit uint8, pdu []byte) []byte
		echoes   bool
	}{
		"RTU, echoing":   {"modbus-rtu", mbwire.AppendRTU, true},
		"RTU, plain":     {"modbus-rtu", mbwire.AppendRTU, false},
		"ASCII, echoing": {"modbus-ascii", mbwire.AppendASCII, true},
		"ASCII, plain":   {"modbus-ascii", mbwire.AppendASCII, false},
	} {
		t.Run(name, func(t *testing.T) {
			testrig.EachBackend(t, func(t *testing.T, b linux.Backend) {
				m := startSerialMaster(t, b, c.protocol, c.echoes)
				write := c.frame(nil, 1, []byte{6, 0, 5, 0, 42})
				m.exchange(write, write)
				if c.echoes {
					m.expect(write[:1]) // the gateway's probe of the line
					require.EqualValues(t, 1, m.writes.Load())
				}
				m.exchange(write, write)
				m.exchange(c.frame(nil, 1, []byte{3, 0, 5, 0, 1}), c.frame(nil, 1, []byte{3, 2, 0, 42}))
				m.stop()
				require.EqualValues(t, 2, m.writes.Load())
			})
		})
	}
}
