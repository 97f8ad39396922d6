package link

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/internal/mbwire"
	"github.com/devsdk/devsdk/linux/internal/backend"
	"github.com/devsdk/devsdk/proto"
	"github.com/devsdk/devsdk/proto/modbus"
)

// buffers is a port that only keeps the buffers of its running operations.
type buffers struct {
	backend.Port
	room, written []byte
}

func (*buffers) Open(core.Time)                  {}
func (*buffers) Backlog() backend.Backlog        { return backend.Backlog{} }
func (p *buffers) Read(buf []byte)               { p.room = buf }
func (p *buffers) Write(buf []byte, _ core.Time) { p.written = buf }

// The news would be of all things if a reply had taken the general path.
func TestLinkWithSeveralUnitsStaysOnTheShortPath(t *testing.T) {
	reply := []byte{3, 2, 0, 7}
	overTCP := func(request []byte) []byte {
		h, _ := mbwire.ParseMBAP(request)
		return mbwire.AppendMBAP(nil, h.ID, h.Unit, reply)
	}
	overRTU := func(request []byte) []byte { return mbwire.AppendRTU(nil, request[0], reply) }
	for name, c := range map[string]struct {
		Config
		answer func(request []byte) []byte
	}{
		"tcp":        {Config{Protocol: modbus.TCP{}}, overTCP},
		"tcp window": {Config{Protocol: modbus.TCP{}, Window: 8}, overTCP},
		"rtu":        {Config{Protocol: modbus.RTU{}, Medium: proto.Medium{Baud: 9600, CharTime: time.Millisecond}, LocalPort: true}, overRTU},
	} {
		c.History, c.ReplyTimeout = 1, time.Second
		rules, err := NewRules(c.Config)
		require.NoError(t, err)
		var mail Mail
		var port buffers
		l, err := New(rules, Memory{}, &mail)
		require.NoError(t, err)
		l.Attach(&port)
		l.Transmit(0)
		l.Opened(nil, 0)

		for i := range 12 {
			now := core.Time(i+1) * core.Time(time.Second)
			read := core.Command{Payload: []byte{3, 0, 0, 0, 1}, Unit: uint8(1 + i%3)}
			require.NoError(t, rules.Prepare(&read))
			_, err := l.Machine().Slots().Submit(&read, now, core.Never)
			require.NoError(t, err)
			l.Tick(now)
			if l.Listen(now) {
				l.Drained(now)
			}
			require.True(t, l.Transmit(now))
			require.True(t, l.TakeWrite(len(port.written), now))

			answer := c.answer(port.written)
			for _, piece := range [][]byte{answer[:3], answer[3:]} { // as a serial port gives it
				l.Transmit(now)
				l.Received(copy(port.room, piece), nil, now)
				l.Tick(now)
			}
			require.Equal(t, reply, mail.Events[len(mail.Events)-1].Event.Payload, name)
			if news, unit := l.TakeNews(), unitIndex(i%3); i >= 3 { // every unit is known
				require.Equal(t, News{First: unit, Last: unit}, news, "%s, command %d", name, i)
			}
		}
	}
}
