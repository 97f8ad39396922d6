//go:build linux

package field

import (
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/internal/testalloc"
	"github.com/devsdk/devsdk/internal/testrig"
	"github.com/devsdk/devsdk/linux"
)

func TestTroubleOnEveryCarrier(t *testing.T) {
	t.Parallel()
	ordered := over(carriers, rtuTCP, scpiTCP)
	for name, c := range map[string]struct {
		on   []dialect
		test func(*bench)
	}{
		"late":                {over(carriers, mbTCP, rtuTCP, asciiTCP, plainTCP, scpiTCP, atTCP), late},
		"stalled in a frame":  {over(carriers, mbTCP, rtuTCP, scpiTCP), timeoutInsideAFrame},
		"cut by a reconnect":  {ordered, replyCutByAReconnect},
		"after a reconnect":   {ordered, holdsAcross((*bench).hangUp)},
		"after a recover":     {ordered, keepsTheWireAcross((*bench).recover)},
		"began before":        {ordered, frameBeganBeforeTheWrite},
		"later than its hold": {ordered, lateReplyInDoubt},
		"in an outage":        {over(withDescriptor, mbTCP, rtuTCP), requestInAnOutage},
	} {
		t.Run(name, func(t *testing.T) { each(t, c.on, c.test) })
	}
}

// requestInAnOutage checks that a request which timed out unacknowledged never arrives.
func requestInAnOutage(b *bench) {
	b.open(linux.Options{})
	b.ask(pointA).served()
	old := &bench{T: b.T, far: b.far}
	defer old.far.Close()
	restore := testrig.Blackhole(b, b.far.(syscall.Conn))
	b.ask(pointB, within(brief)).timesOut()
	b.far = nil // or accept would close it
	b.accept()

	restore()
	old.send("x") // which draws a reset, or else the request
	old.expectHangUp()
	b.servedAfterALoss(pointC)
}

func TestLargeBlocksOfEveryByteCrossEveryCarrier(t *testing.T) {
	each(t, over(carriers, scpiTCP), func(b *bench) {
		b.open(linux.Options{})
		var all []byte
		for i := range 100_000 {
			all = append(all, byte(i))
		}
		block := "#6100000" + string(all)
		c := b.submit(0, "DATA? "+block)
		b.expect("DATA? " + block + "\n")
		b.send(block + "\n")
		c.gives(block)
	})
}

// The reply of pointFF begins with ff, which telnet escapes.
var pointFF = point{0xff, 0xff00}

// halfDuplicate has a read answered, along with the first byte of what the layer makes
// of a duplicate reply. It returns the rest.
func (b *bench) halfDuplicate() (rest string) {
	first := b.ask(pointFF)
	reply := first.heard()
	whole, duplicate := b.encoded(reply), b.encoded(reply)
	b.raw().send(whole + duplicate[:1])
	first.right()
	return duplicate[1:]
}

var withRecords = over([]carrier{viaTLS, viaTelnet}, rtuTCP)

func TestRecordThatBeganBeforeARequestIsNotItsReply(t *testing.T) {
	each(t, withRecords, func(b *bench) {
		b.open(linux.Options{})
		rest := b.halfDuplicate()
		next := b.ask(point{0xff, 1})
		b.blocked(pointC, urgent) // by which time the request could have been written
		b.raw().send(rest)
		b.send(next.heardAfterFences()) // the unit has now been seen to answer twice
		require.Equal(b, b.answer(next.point), string(next.ends(core.Completed, nil).Payload), "the record is not the reply")
	})
}

func TestRecordThatIsNeverFinishedReopensTheLink(t *testing.T) {
	each(t, withRecords, func(b *bench) {
		b.open(linux.Options{ReplyTimeout: 2 * patient})
		b.halfDuplicate()
		e := b.ask(pointB).ends(core.Failed, core.ErrLinkDown)
		require.False(b, e.MaybeSent)
		require.ErrorContains(b, e.Err, "in the middle of a TLS record or a telnet escape")
		b.reconnected()
		b.ask(pointC, within(ample)).served()
	})
}

func TestTimeoutInsideARecord(t *testing.T) {
	each(t, over([]carrier{viaTLS}, mbTCP, rtuTCP, scpiTCP), func(b *bench) {
		b.open(linux.Options{Hold: ample})
		first := b.ask(pointA, within(brief))
		record := b.encoded(first.heard())
		b.raw().send(record[:9])
		first.timesOut()
		next := b.ask(pointB)
		b.raw().trickle(record[9:], 3, 0)
		next.servedPastALateReply()
		b.strays(1)
	})
}

func TestTelnetCommandsInsideAReplyAreTakenOut(t *testing.T) {
	each(t, over([]carrier{viaTelnet, viaRFC2217}, rtuTCP), func(b *bench) {
		b.open(linux.Options{})
		c := b.ask(pointFF)
		reply := c.heard()
		nop, modemState, willEcho := "\xff\xf1", comPort(107, "\xff\xff"), "\xff\xfb\x01"
		b.raw().send(b.encoded(reply[:3]) + nop + modemState + willEcho + b.encoded(reply[3:]))
		c.right()
		b.raw().expect("\xff\xfe\x01")
	})
}

// A Synch is IAC DM as TCP urgent data. Servers differ in which of the two they mark.
func TestTelnetSynchInsideAReplyIsTakenOut(t *testing.T) {
	each(t, over([]carrier{viaTelnet, viaRFC2217}, scpiTCP), func(b *bench) {
		b.open(linux.Options{})
		socket, err := b.raw().far.(syscall.Conn).SyscallConn()
		require.NoError(b, err)
		for _, synch := range [][2]string{{"\xff\xf2", ""}, {"\xff", "\xf2"}} {
			c := b.ask(pointA)
			c.heard()
			b.send("12")
			require.NoError(b, socket.Control(func(fd uintptr) {
				require.NoError(b, syscall.Sendmsg(int(fd), []byte(synch[0]), nil, nil, syscall.MSG_OOB))
			}))
			b.raw().send(synch[1] + "34\n")
			c.gives("1234")
		}
	})
}

func TestFloodOfTelnetCommandsPutsOffNoTimeout(t *testing.T) {
	on(t, mbTCP.via(viaTelnet), func(b *bench) {
		b.open(linux.Options{})
		c := b.ask(pointA, within(brief))
		c.heard()
		socket, nops := b.raw().far, []byte(strings.Repeat("\xff\xf1", 1<<15))
		go func() {
			for range 1 << 12 {
				if _, err := socket.Write(nops); err != nil {
					return
				}
			}
		}()
		c.timesOut()
	})
}

func TestAllocationsOnEachCarrier(t *testing.T) {
	// crypto/tls allocates once for each record that it reads, and so does the far end.
	for _, c := range []struct {
		carrier
		each int
	}{{viaTLS, 2}, {viaTelnet, 0}, {viaDial, 0}, {viaBridge, 0}} {
		t.Run(c.name, func(t *testing.T) {
			testrig.EachBackendAlone(t, func(t *testing.T, backend linux.Backend) {
				b := newBench(t, mbTCP.via(c.carrier), backend)
				b.open(linux.Options{})
				b.replay(exchanges)
				ctx, pdu, reply := testrig.Context(b), make([]byte, 0, 253), make([]byte, 0, 253)
				testalloc.AtMost(b, c.each*len(exchanges), countedRounds, "a round of commands", func() {
					for _, e := range exchanges {
						if _, err := b.dev.Do(ctx, core.Command{Unit: 1, Payload: append(pdu, e[0]...)}, reply); err != nil {
							b.Fatal(err)
						}
					}
				})
			})
		})
	}
}
