//go:build linux

package loopback

import (
	"bytes"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/internal/framewire"
	"github.com/devsdk/devsdk/internal/mbwire"
	"github.com/devsdk/devsdk/proto"
	"github.com/devsdk/devsdk/proto/frame"
	"github.com/devsdk/devsdk/proto/line"
	"github.com/devsdk/devsdk/proto/modbus"
)

// script is a stream that delivers its input a chunk at a time.
type script struct {
	bytes.Buffer
	in    *bytes.Reader
	chunk int
}

func (s *script) Read(b []byte) (int, error) { return s.in.Read(b[:min(len(b), s.chunk)]) }
func (*script) Close() error                 { return nil }

func serveScript(t *testing.T, p proto.Protocol, in []byte, chunk int) string {
	dialect, err := dialectOf(p, nil)
	require.NoError(t, err)
	d, s := &Device{dialect: dialect}, &script{in: bytes.NewReader(in), chunk: chunk}
	d.bus.init([]uint8{1})
	newConn(d, s, 0).serve()
	return s.String()
}

var (
	write   = []byte{mbwire.WriteRegisters, 0, 1, 0, 2, 4, 1, 2, 3, 4}
	samples = []struct {
		protocol proto.Protocol
		request  []byte
	}{
		{frame.Protocol{}, framewire.Append(nil, 0, core.Ticket{ID: 1}, write)},
		{modbus.TCP{}, mbwire.AppendMBAP(nil, 1, 1, write)},
		{modbus.RTU{}, mbwire.AppendRTU(nil, 1, write)},
		{modbus.ASCII{}, mbwire.AppendASCII(nil, 1, write)},
		{line.Plain{Terminator: "\r\n"}, []byte("a\rb\r\n")},
		{line.SCPI{Terminator: "\r\n"}, []byte("A #204\r\n;';A?;B? '#11'\r\n")},
		{line.AT{}, []byte("AT+CMGS=1\rtext\x1aATI\r")},
	}
)

func TestRequestsCutAtAnyByte(t *testing.T) {
	for _, s := range samples {
		in := slices.Repeat(s.request, 3)
		whole := serveScript(t, s.protocol, in, len(in))
		require.NotEmpty(t, whole)
		for chunk := 1; chunk < len(in); chunk++ {
			require.Equal(t, whole, serveScript(t, s.protocol, in, chunk), "%T by %d", s.protocol, chunk)
		}
	}
}

func FuzzServe(f *testing.F) {
	for i, s := range samples {
		f.Add(uint8(i), s.request, uint8(i))
	}
	f.Fuzz(func(t *testing.T, which uint8, in []byte, chunk uint8) {
		p := samples[int(which)%len(samples)].protocol
		whole, pieces := serveScript(t, p, in, maxInput), serveScript(t, p, in, int(chunk)+1)
		// Only RTU draws conclusions from where the input ends.
		if _, rtu := p.(modbus.RTU); !rtu {
			require.Equal(t, whole, pieces)
		}
	})
}
