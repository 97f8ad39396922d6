//go:build linux

package loopback_test

import (
	"encoding/hex"
	"io"
	"net"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
	"golang.org/x/sys/unix"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/internal/address"
	"github.com/devsdk/devsdk/internal/framewire"
	"github.com/devsdk/devsdk/internal/mbwire"
	"github.com/devsdk/devsdk/linux/loopback"
	"github.com/devsdk/devsdk/proto"
	"github.com/devsdk/devsdk/proto/frame"
	"github.com/devsdk/devsdk/proto/line"
	"github.com/devsdk/devsdk/proto/modbus"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var links = []loopback.Link{loopback.Unix, loopback.TCP, loopback.PTY}

// exchanges has a request and its built-in reply for each protocol.
var exchanges = map[string]struct {
	protocol       proto.Protocol
	request, reply string
}{
	"frame": {frame.Protocol{}, framed(1, "ping"), framed(1, "ping")},
	"tcp":   {modbus.TCP{}, mbap(7, 1, "03 0064 0001"), mbap(7, 1, "03 02 0064")},
	"rtu":   {&modbus.RTU{}, rtu(1, "03 0064 0001"), rtu(1, "03 02 0064")},
	"ascii": {modbus.ASCII{}, ":01030064000197\r\n", ":010302006496\r\n"},
	"line":  {line.Plain{Terminator: "\r\n"}, "a\nb\r\n", "a\nb\r\n"},
	"scpi":  {line.SCPI{}, "*idn?\n", "devsdk,loopback,0,1.0\n"},
	"at":    {line.AT{}, "AT+CSQ\r", "AT+CSQ\r\r\n+CSQ: 20,99\r\n\r\nOK\r\n"},
}

func unhex(s string) []byte {
	b, err := hex.DecodeString(strings.ReplaceAll(s, " ", ""))
	if err != nil {
		panic(err)
	}
	return b
}

func ticket(id uint64) core.Ticket { return core.Ticket{Instance: 9, Generation: 1, ID: id} }

func framed(id uint64, payload string) string {
	return string(framewire.Append(nil, 0, ticket(id), []byte(payload)))
}

func rtu(unit uint8, pdu string) string { return string(mbwire.AppendRTU(nil, unit, unhex(pdu))) }

func mbap(id uint16, unit uint8, pdu string) string {
	return string(mbwire.AppendMBAP(nil, id, unit, unhex(pdu)))
}

func start(t testing.TB, o loopback.Options) *loopback.Device {
	t.Helper()
	d, err := loopback.Start(o)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, d.Close()) })
	return d
}

type stream interface {
	io.ReadWriteCloser
	SetDeadline(time.Time) error
}

func open(d *loopback.Device) (stream, error) {
	switch a, err := address.Parse(d.Address()); {
	case err != nil:
		return nil, err
	case a.Kind == address.TCP:
		return net.Dial("tcp", a.HostPort())
	case a.Kind == address.Unix:
		return net.Dial("unix", a.Path)
	default:
		return os.OpenFile(a.Path, os.O_RDWR|unix.O_NOCTTY, 0)
	}
}

// client sends and expects exact bytes. A test shows that a request got no
// reply by expecting the next one's.
type client struct {
	stream
	t testing.TB
}

func dial(t testing.TB, d *loopback.Device) client {
	t.Helper()
	s, err := open(d)
	require.NoError(t, err)
	t.Cleanup(func() { s.Close() })
	require.NoError(t, s.SetDeadline(time.Now().Add(30*time.Second)))
	return client{s, t}
}

func (c client) send(s string) {
	c.t.Helper()
	_, err := io.WriteString(c, s)
	require.NoError(c.t, err)
}

func (c client) read(n int) []byte {
	c.t.Helper()
	b := make([]byte, n)
	got, err := io.ReadFull(c, b)
	require.NoError(c.t, err, "after %q", b[:got])
	return b
}

func (c client) expect(s string) {
	c.t.Helper()
	require.Equal(c.t, s, string(c.read(len(s))))
}

func (c client) ask(request, reply string) {
	c.t.Helper()
	c.send(request)
	c.expect(reply)
}

func (c client) expectHangUp() {
	c.t.Helper()
	_, err := c.Read(make([]byte, 1))
	require.Error(c.t, err)
	require.NotErrorIs(c.t, err, os.ErrDeadlineExceeded)
}
