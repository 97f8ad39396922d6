//go:build linux

package field

import (
	"net"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/internal/testrig"
	"github.com/devsdk/devsdk/linux"
	"github.com/devsdk/devsdk/proto/line"
)

const (
	registration = "logger-7"
	keepAlive    = "www.usr.cn"
)

var (
	mbDialIn, rtuDialIn, scpiDialIn, plainDialIn = diallingIn(mbTCP), diallingIn(rtuTCP), diallingIn(scpiTCP), diallingIn(plainTCP)

	modbusDialIn = []dialect{mbDialIn, rtuDialIn, diallingIn(asciiTCP)}
	allDialIn    = append([]dialect{plainDialIn, scpiDialIn, diallingIn(atTCP)}, modbusDialIn...)
)

func diallingIn(d dialect) dialect {
	d.name += "-dial-in"
	d.place = func(b *bench) {
		var err error
		b.dialIn, err = linux.Listen("listen://127.0.0.1:0", linux.ListenOptions{})
		require.NoError(b, err)
		b.Cleanup(func() { require.NoError(b, b.dialIn.Close()) })
		b.heartbeat = keepAlive
	}
	return d
}

// callIn has the device dial in and send its first bytes. It leaves its old connection
// open, as one does that has lost its network.
func (b *bench) callIn(first string) {
	b.Helper()
	conn, err := net.Dial("tcp", strings.TrimPrefix(b.dialIn.Address(), "listen://"))
	require.NoError(b, err)
	if old := b.far; old != nil {
		b.Cleanup(func() { old.Close() })
	}
	b.far = conn
	b.bePatient()
	b.send(first)
}

func TestDialInLate(t *testing.T) { each(t, allDialIn, late) }

func TestDialInCut(t *testing.T) { each(t, allDialIn, timeoutInsideAFrame) }

func TestDialInStalled(t *testing.T) {
	each(t, []dialect{mbDialIn, rtuDialIn, scpiDialIn}, func(b *bench) {
		slow := slowSpell(troubled, 2.5)
		b.play(linux.Options{ReplyTimeout: patient}, forty(), func(p point, reply string) string {
			return keepAlive + slow(p, reply)
		}).askAll()
	})
}

func TestDeviceThatDialsAgainReplacesItsConnectionAndStillOwes(t *testing.T) {
	each(t, allDialIn, func(b *bench) {
		b.open(linux.Options{Hold: ample})
		first := b.ask(pointA, within(patient))
		owed, old := first.heard(), b.far
		b.callIn(registration)
		if e := testrig.Next(b, first.events); e.Kind != core.TimedOut { // as it may on a busy machine
			require.ErrorIs(b, e.Err, core.ErrLinkDown)
			require.ErrorContains(b, e.Err, "dialled in again")
		}
		b.ready(2)
		_, err := old.Read(make([]byte, 1))
		require.Error(b, err)

		if b.idSize == 0 {
			b.waitsAcrossAReconnectFor(owed)
			return
		}
		next := b.ask(pointB)
		b.send(owed)
		next.servedPastALateReply()
	})
}

func TestReplyThatComesWithTheRegistrationIsNotLost(t *testing.T) {
	on(t, rtuDialIn, func(b *bench) {
		b.open(linux.Options{Hold: ample})
		b.callIn(registration + b.overdue(pointA))
		b.ready(2)
		b.ask(pointB).served()
		b.strays(1)
	})
}

func TestHeartbeatsAroundRepliesAreIgnored(t *testing.T) {
	each(t, allDialIn, func(b *bench) {
		b.open(linux.Options{})
		b.surrounded(keepAlive, "")
		b.surrounded(keepAlive+keepAlive, keepAlive)
		c := b.ask(pointA)
		b.trickle(keepAlive+c.heard(), 3, time.Millisecond)
		c.right()
		b.strays(0)
		b.neverReopened()
	})
}

func TestHeartbeatsAreNoEvidence(t *testing.T) {
	each(t, allDialIn, func(b *bench) {
		b.open(linux.Options{})
		c := b.ask(pointA, within(patient))
		c.heard()
		b.send(keepAlive)
		require.ErrorContains(b, c.ends(core.TimedOut, core.ErrNoReply).Err, "nothing came back")
	})
}

// These begin a header, a frame or an ASCII line, and occur in the data.
func TestModbusReplyMayBeginLikeTheHeartbeatAndContainIt(t *testing.T) {
	t.Parallel()
	for name, heartbeat := range map[string]string{"00": "\x00", "01": "\x01", "0103": "\x01\x03", "colon": ":", "Q": "Q"} {
		t.Run(name, func(t *testing.T) {
			each(t, modbusDialIn, func(b *bench) {
				b.heartbeat = heartbeat
				b.open(linux.Options{})
				pdu := "\x03\x04" + strings.Repeat(heartbeat, 4)[:4]
				for i := range 300 { // so that the id's low byte takes every value
					b.bePatient()
					c := b.ask(pointA)
					id := b.hear(1, b.question(pointA))
					require.NotContains(b, id, heartbeat[:1])
					b.send(strings.Repeat(heartbeat, i%3) + b.reply(id, 1, pdu))
					c.gives(pdu)
					if b.idSize == 0 && i == 5 {
						break
					}
				}
				b.neverReopened()
			})
		})
	}
}

func TestLineMayContainTheHeartbeatButIsNeverCutByIt(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ heartbeat, sent, want string }{
		"inside":           {"Q", "aQb Q\n", "aQb Q"},
		"a whole line":     {"Q\r\n", "Q\r\nQUERY\n", "QUERY"},
		"a blank line":     {"\r\n", "\r\n1.5\n", "1.5"},
		"a long one":       {keepAlive, keepAlive + "at " + keepAlive + "\n", "at " + keepAlive},
		"only its start":   {keepAlive, "www.example\n", "www.example"},
		"short, and first": {"0", "0.5\n", ""},
		"the first word":   {keepAlive, keepAlive + ",80\n", ""},
	} {
		t.Run(name, func(t *testing.T) {
			each(t, []dialect{plainDialIn}, func(b *bench) {
				b.heartbeat = c.heartbeat
				b.open(linux.Options{Hold: brief})
				call := b.ask(pointA)
				call.heard()
				if b.send(c.sent); c.want == "" {
					require.ErrorContains(b, call.ends(core.Failed, core.ErrBadReply).Err, "heartbeat")
					b.servedAfterALoss(pointB)
				} else {
					call.gives(c.want)
					b.ask(pointB).served()
				}
			})
		})
	}
}

func TestShortHeartbeatIsKnownByThePauseAfterIt(t *testing.T) {
	on(t, plainDialIn, func(b *bench) {
		b.heartbeat = "Q"
		b.open(linux.Options{Protocol: line.Plain{Silence: time.Millisecond}})
		c := b.ask(pointA, within(patient))
		c.heard()
		b.send("QQ")
		require.ErrorContains(b, c.ends(core.TimedOut, core.ErrNoReply).Err, "nothing came back")
	})
}

func TestHeartbeatBetweenTheLinesOfAReplyFailsIt(t *testing.T) {
	on(t, diallingIn(atTCP), func(b *bench) {
		b.open(linux.Options{Hold: brief})
		c := b.ask(pointA)
		b.send(strings.Replace(c.heard(), "\r\nOK", keepAlive+"\r\nOK", 1))
		c.ends(core.Failed, core.ErrBadReply)
		b.servedAfterALoss(pointB)
	})
}

// The line that fails may be nothing but the heartbeat, with the reply still to come.
func TestHeartbeatThatPassesForALineShiftsNoReply(t *testing.T) {
	each(t, []dialect{plainDialIn, scpiDialIn}, func(b *bench) {
		b.heartbeat = "PING"
		b.open(linux.Options{Hold: patient})
		first := b.ask(pointA)
		owed := first.heard()
		b.send("PING\r\n")
		first.ends(core.Failed, core.ErrBadReply)
		b.outlives(owed)
	})
}

func TestHeartbeatThatPassesForALineIsNoLateReply(t *testing.T) {
	each(t, []dialect{plainDialIn, scpiDialIn}, func(b *bench) {
		b.heartbeat = "PING"
		b.open(linux.Options{Hold: patient})
		owed := b.overdue(pointA)
		b.send("PING\r\n")
		b.outlives(owed)
	})
}

func TestModemsOwnNumberIsNotDroppedAsItsHeartbeat(t *testing.T) {
	on(t, diallingIn(atTCP), func(b *bench) {
		b.heartbeat = "865533012345678"
		b.open(linux.Options{})
		c := b.ask(pointA)
		c.heard()
		b.send("\r\n" + b.heartbeat + "\r\n\r\nOK\r\n")
		require.ErrorContains(b, c.ends(core.Failed, core.ErrBadReply).Err, "heartbeat")
	})
}
