//go:build cgo

package freertos

import (
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/internal/framewire"
	"github.com/devsdk/devsdk/internal/mbwire"
	"github.com/devsdk/devsdk/internal/testrtos"
)

// These tests are for what the C link does in its own way, or what the comparison with
// the Linux link does not reach. Bytes take no time, and the reply timeout is 100 ms.

// bench keeps a transcript of a C link. A command's name is a letter: its frame's
// payload, or the address that it reads. A fence is shown by its function and its count.
type bench struct {
	*testing.T
	*testrtos.Link
	frames  bool
	tickets map[byte]core.Ticket
	names   map[core.Ticket]byte
	did     []string
}

func newBench(t *testing.T, c testrtos.LinkConfig) *bench {
	b := &bench{T: t, frames: c.Frames, tickets: map[byte]core.Ticket{}, names: map[core.Ticket]byte{}}
	c.ReplyTimeout, c.Wrote, c.Heard = 100*time.Millisecond, b.wrote, b.heard
	c.Unsolicited = func(payload []byte) { b.note("heard %s", payload) }
	b.Link = testrtos.NewLink(t, c)
	return b
}

func (b *bench) note(format string, args ...any) {
	b.did = append(b.did, fmt.Sprint(time.Duration(b.Now).Milliseconds(), " ", fmt.Sprintf(format, args...)))
}

func (b *bench) wrote(request []byte) {
	switch {
	case !b.frames && len(request) > 0 && b.Account(request[0]).Fencing:
		b.note("> fence %x", slices.Concat(request[1:2], request[min(5, len(request)-2):len(request)-2]))
	case len(request) < 8:
		b.note("> %d bytes", len(request))
	case b.frames:
		b.note("> %c", request[framewire.HeaderSize])
	default:
		b.note("> %c", request[3])
	}
}

func (b *bench) heard(e core.Event) {
	mark := map[bool]string{true: "?"}[e.MaybeSent]
	switch {
	case len(e.Payload) > 0:
		b.note("%c=%c%s", b.names[e.Ticket], e.Payload[len(e.Payload)-1], mark)
	case errors.Is(e.Err, core.ErrDoubtful):
		b.note("%c doubtful%s", b.names[e.Ticket], mark)
	case e.Last():
		b.note("%c %v%s", b.names[e.Ticket], e.Kind, mark)
	}
}

func (b *bench) submit(name byte, c core.Command) {
	if c.Payload = []byte{mbwire.ReadHolding, 0, name, 0, 1}; b.frames {
		c.Payload = []byte{name}
	}
	t, err := b.Submit(&c, 0)
	require.NoError(b, err)
	b.tickets[name], b.names[t] = t, name
}

func (b *bench) ask(name, unit byte) { b.submit(name, core.Command{Unit: unit}) }

func (b *bench) answer(value, unit byte) {
	b.Feed(mbwire.AppendRTU(nil, unit, []byte{mbwire.ReadHolding, 2, 0, value}))
}

// answerFence sends the reply to a read of so many registers.
func (b *bench) answerFence(function, count, unit byte) {
	b.Feed(mbwire.AppendRTU(nil, unit, append([]byte{function, 2 * count}, make([]byte, 2*count)...)))
}

// lose has each of the first units miss a read, and waits for the holds to end.
func (b *bench) lose(units byte) {
	for unit := range units {
		b.ask('a', 1+unit)
		b.RunTo(b.Now.Add(200 * time.Millisecond))
	}
	b.did = nil
}

func (b *bench) frameFor(name byte) []byte {
	return framewire.Append(nil, 0, b.tickets[name], []byte{name - 'a' + 'A'})
}

// until runs to a time in milliseconds, and checks what has happened since last time.
func (b *bench) until(millis time.Duration, want ...string) {
	b.Helper()
	b.RunTo(core.Time(millis * time.Millisecond))
	require.Equal(b, want, b.did)
	b.did = nil
}

func TestOldestCommandGoesFirstUnlessAnotherIsUrgentOrItsUnitIsHeld(t *testing.T) {
	b := newBench(t, testrtos.LinkConfig{})
	b.ask('a', 1)
	b.until(0, "0 > a")
	b.ask('b', 1)
	b.ask('c', 2)
	b.submit('d', core.Command{Unit: 3, Urgent: true})
	b.until(100, "100 a timed_out?", "100 > d")
	b.answer('D', 3)
	b.until(100, "100 d=D", "100 > c")
	b.answer('C', 2)
	b.until(200, "100 c=C", "200 > fence 0401")
}

func TestLateReplyIsDroppedWhileTheFenceIsOut(t *testing.T) {
	b := newBench(t, testrtos.LinkConfig{})
	b.lose(1)
	require.True(t, b.Doubt().Now)
	b.ask('b', 1)
	b.until(290, "200 > fence 0401")
	b.answer('A', 1)
	b.until(380)
	b.answerFence(mbwire.ReadInput, 1, 1)
	b.until(380, "380 > b")
	b.answer('B', 1)
	b.until(380, "380 b=B")
	require.Equal(t, testrtos.Doubt{Caught: 1, Fences: 1}, b.Doubt())
}

func TestCommandTimesOutUnsentIfItsFenceGetsNoReply(t *testing.T) {
	b := newBench(t, testrtos.LinkConfig{})
	b.lose(1)
	b.ask('b', 1)
	b.until(300, "200 > fence 0401", "300 b timed_out")
}

func TestUrgentCommandWaitsForAFenceOnlyAfterOneWasDoubtfulAndIsSentAnyway(t *testing.T) {
	b := newBench(t, testrtos.LinkConfig{})
	b.lose(1)
	b.submit('b', core.Command{Unit: 1, Urgent: true})
	b.until(200, "200 > b")
	b.answer('B', 1)
	b.submit('c', core.Command{Unit: 1, Urgent: true})
	b.until(500, "300 b doubtful?", "300 > fence 0401", "500 > c")
}

// startRest has a link without fences lose a reply, and then hear one after 299 ms of silence.
// The unit must then be quiet for half as long again.
func startRest(t *testing.T) *bench {
	b := newBench(t, testrtos.LinkConfig{NoFences: true})
	b.lose(1)
	b.ask('b', 1)
	b.until(299, "200 > b")
	b.answer('B', 1)
	b.ask('c', 1)
	b.until(500, "399 b doubtful?")
	return b
}

func TestWithoutFencesAQuietUnitIsForgiven(t *testing.T) {
	b := startRest(t)
	b.until(750, "747 > c")
	b.answer('C', 1)
	b.until(750, "750 c=C")
	require.Equal(t, testrtos.Doubt{Caught: 1, Doubtful: 1, Forgiven: 1}, b.Doubt())
}

func TestQuietForgivesNothingIfInputWasLost(t *testing.T) {
	for name, loseInput := range map[string]func(*testrtos.Link){"overrun": (*testrtos.Link).Overrun, "recovery": (*testrtos.Link).Recover} {
		t.Run(name, func(t *testing.T) {
			b := startRest(t)
			loseInput(b.Link)
			b.RunTo(core.Time(2 * time.Second))
			require.Zero(t, b.Doubt().Forgiven)
		})
	}
}

func TestUnitWhoseAccountWasTakenStillOwes(t *testing.T) {
	b := newBench(t, testrtos.LinkConfig{})
	b.lose(testrtos.Units + 1)
	require.Zero(t, b.Account(1))
	b.ask('b', 1)
	b.until(1000, "1000 > fence 0401")
	b.answer('A', 1)
	b.answerFence(mbwire.ReadInput, 1, 1)
	b.until(1000, "1000 > b")
}

func TestHealthyUnitsNeedNoAccountsOfTheirOwn(t *testing.T) {
	b := newBench(t, testrtos.LinkConfig{})
	for n := range 2 * 255 {
		b.ask('a', byte(1+n%255))
		b.until(0, "0 > a")
		b.answer('A', byte(1+n%255))
		b.until(0, "0 a=A")
	}
}

func TestCommandWaitsWhileEveryAccountIsHeld(t *testing.T) {
	b := newBench(t, testrtos.LinkConfig{Hold: time.Second})
	for unit := range byte(testrtos.Units) {
		b.ask('a', 1+unit)
		b.RunTo(b.Now.Add(100 * time.Millisecond))
	}
	b.did = nil
	b.ask('b', 99)
	b.until(1100, "1100 > b")
}

func TestWhatIsOwedSurvivesARecovery(t *testing.T) {
	b := newBench(t, testrtos.LinkConfig{})
	b.ask('a', 1)
	b.until(10, "0 > a")
	b.Recover()
	b.ask('b', 1)
	b.until(200, "10 a failed?", "200 > fence 0401")
	b.answer('A', 1)
	b.answerFence(mbwire.ReadInput, 1, 1)
	b.until(200, "200 > b")
	require.EqualValues(t, 1, b.Snapshot().Strays.Stale)
}

func TestWriteThatTakesNothingFailsOnlyItsCommand(t *testing.T) {
	b := newBench(t, testrtos.LinkConfig{})
	b.Room = 0
	b.ask('a', 1)
	b.until(0, "0 > 0 bytes", "0 a failed")
	b.Room = 8
	b.ask('b', 1)
	b.until(0, "0 > b")
	b.answer('B', 1)
	b.until(0, "0 b=B")
}

func TestReplyToPartOfARequestIsNotTakenForTheNext(t *testing.T) {
	b := newBench(t, testrtos.LinkConfig{})
	b.Room = 7
	b.ask('a', 1)
	b.ask('b', 1)
	b.until(10, "0 > 7 bytes", "0 a failed?")
	b.Room = 8
	b.answer('A', 1)
	b.until(10, "10 > b")
	b.answer('B', 1)
	b.until(10, "10 b=B")
}

func TestFramesFillTheWindowAndAreAnsweredInAnyOrder(t *testing.T) {
	b := newBench(t, testrtos.LinkConfig{Frames: true, Window: 2})
	for _, name := range []byte("abcd") {
		b.ask(name, 0)
	}
	b.until(0, "0 > a", "0 > b")
	b.Feed(b.frameFor('d')) // which has not been asked
	b.Feed(b.frameFor('b'))
	b.Cancel(b.tickets['a'])
	b.until(99, "0 b=B", "0 a cancelled?", "0 > c")
	b.Feed(slices.Concat(b.frameFor('a'), b.frameFor('b')))
	b.until(100, "99 > d", "100 c timed_out?")
	s := b.Snapshot().Strays
	require.Equal(t, []uint64{1, 1, 1}, []uint64{s.Unknown, s.Late, s.Duplicate})
}

func TestRepliesAreFoundBehindOtherFrames(t *testing.T) {
	b := newBench(t, testrtos.LinkConfig{Frames: true})
	b.submit('a', core.Command{ReplyTimeout: time.Second})
	b.submit('b', core.Command{ReplyTimeout: time.Second})
	b.until(0, "0 > a", "0 > b")
	news := framewire.Append(nil, framewire.Unsolicited, core.Ticket{}, []byte("hot"))
	tooLong := framewire.Append(nil, 0, b.tickets['a'], make([]byte, testrtos.MaxPayload+1))
	b.Feed(slices.Concat(news, news, tooLong, b.frameFor('a')))
	b.until(0, "0 heard hot", "0 heard hot", "0 a=A")

	cutShort := framewire.Append(nil, 0, b.tickets['a'], make([]byte, 200))[:40]
	b.Feed(slices.Concat(cutShort, b.frameFor('b')))
	b.until(100, "100 b=B")
}

func TestFrameWithoutAReplyCompletesWhenItHasLeft(t *testing.T) {
	b := newBench(t, testrtos.LinkConfig{Frames: true, Baud: 11_000})
	b.submit('a', core.Command{NoReply: true})
	b.submit('b', core.Command{NoReply: true})
	b.until(100, "0 > a", "0 > b", "37 a completed", "74 b completed")
}

// The link is served only when it asks to be, so a wrong guess at how much input it
// needs would leave a reply unread until the next pause.
func TestReplyIsReadAtItsLastByteWhateverCameBefore(t *testing.T) {
	long := mbwire.AppendRTU(nil, 2, append([]byte{mbwire.ReadHolding, 40}, make([]byte, 40)...))
	for name, before := range map[string][]byte{
		"nothing":              nil,
		"an idle line":         {0xff},
		"zeros":                make([]byte, 13),
		"another unit's reply": long,
		"a false start":        {3, mbwire.ReadHolding},
	} {
		for _, pdu := range [][]byte{{mbwire.ReadHolding, 2, 0, 'A'}, {mbwire.ReadHolding | mbwire.ExceptionBit, 'A'}} {
			t.Run(fmt.Sprintf("%s, then % x", name, pdu), func(t *testing.T) {
				b := newBench(t, testrtos.LinkConfig{})
				b.ask('a', 3)
				b.until(0, "0 > a")
				for _, next := range mbwire.AppendRTU(slices.Clone(before), 3, pdu) {
					b.Feed([]byte{next})
					b.RunTo(0)
				}
				b.until(0, "0 a=A")
			})
		}
	}
}

func TestPauseIsCountedFromBytesThatWokeNobody(t *testing.T) {
	b := newBench(t, testrtos.LinkConfig{})
	b.Feed([]byte{2, mbwire.ReadHolding, 40, 0, 0}) // a frame that is cut short
	b.ask('a', 1)
	b.until(10)
	b.Feed([]byte{0})
	b.until(60, "60 > a")
}
