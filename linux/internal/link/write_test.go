package link_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/linux/internal/link"
	"github.com/devsdk/devsdk/proto"
)

func window(t proto.Traits, n int) link.Config {
	c := config(t)
	c.Window = n
	return c
}

// serial has a line on which a byte takes a millisecond.
func serial(c link.Config, replySize int) link.Config {
	c.Protocol, c.Medium = toy{c.Protocol.(toy).traits, replySize}, proto.Medium{Baud: 9600, CharTime: ms}
	c.LocalPort = true
	return c
}

func TestWindowIsFilledByOneWrite(t *testing.T) {
	play(t, window(ids, 3), `
		0 submit a, b, c, d, e; > a#1.b#2.c#3.
		5 < B#2.; b=B; > d#4.
		6 cancel a; a cancelled?
		7 < D#4.; d=D; > e#5.
		100 c no-reply?
		107 e no-reply?`)
}

func TestCancelledCommandKeepsTheWire(t *testing.T) {
	play(t, config(lines), `
		0 submit a, b, c by=20, d; > a.
		5 cancel a; a cancelled?; cancel b; b cancelled
		20 c expired
		50 < A.; > d.`)
}

func TestUnitsTakeTurnsAndUrgentOvertakes(t *testing.T) {
	play(t, config(bus), `
		0 submit 1a, 1b, 1c, 2d, 2e, 3f; > 1a.
		1 submit 3u urgent, 3v urgent; < 1A.; 1a=A; > 3u.
		2 < 3U.; 3u=U; > 3v.
		3 < 3V.; 3v=V; > 2d.
		4 < 2D.; 2d=D; > 3f.
		5 < 3F.; 3f=F; > 1b.
		6 < 1B.; 1b=B; > 2e.`)
}

func TestGapRunsFromTheLastByteHeard(t *testing.T) {
	play(t, config(proto.Traits{Gap: 4 * ms}), `
		0 submit a, b; > a.
		10 < A.; a=A
		12 < *
		16 > b.`)
}

func TestGapQuirkSpacesAWindow(t *testing.T) {
	c := window(ids, 3)
	c.Quirks.Gap = 10 * ms
	play(t, c, `
		0 submit a, b, c; > a#1.
		10 > b#2.
		15 < A#1.; a=A
		25 > c#3.`)
}

func TestBroadcastCompletesOffTheLineAndThenPauses(t *testing.T) {
	play(t, serial(config(proto.Traits{Units: true, Turnaround: 30 * ms}), 3), `
		0 submit 0all mute, 1a; > 0all.
		5 0all=
		35 > 1a.`)
}

func TestReplyTimeoutAllowsForTheLine(t *testing.T) {
	play(t, serial(window(ids, 2), 7), `
		0 submit a, bb; > a#1.bb#2.
		111 a no-reply?
		116 bb no-reply?`)
}

func TestReplyOfUnknownSizeGetsTheTimeOfWhatHasCome(t *testing.T) {
	play(t, serial(config(lines), 0), `
		0 submit a; > a.
		90 < +one.tw
		109 a no-reply?`)
}

func TestUntouchedCommandsAreJudgedAgain(t *testing.T) {
	play(t, window(ids, 4), `
		0 room 4; submit a, b by=30, c, d; > a#1.
		30 b expired
		40 room 99; > c#8.d#9.`)
}

func TestHalfWrittenFrameIsFinishedThoughCancelled(t *testing.T) {
	play(t, window(ids, 4), `
		0 room 6; submit a, b, c; > a#1.b#
		5 cancel b; b cancelled?; cancel c; c cancelled; submit d
		99 room 99; > 2.; > d#4.`)
}

func TestHalfWrittenFrameDropsTheLinkAndIsHeld(t *testing.T) {
	play(t, config(lines), `
		0 room 2; submit abc; > ab
		100 close; abc down?; FAILED; STARTING; open; READY; room 99; submit d
		300 > d.`)
}

func TestDeadlineWaitsBrieflyForItsWrite(t *testing.T) {
	play(t, window(ids, 4), `
		0 room 0; tardy 15; submit a by=30
		10 submit b
		35 cancel b; b cancelled
		45 a expired; tardy 500; submit c by=50
		70 c no-reply?`)
}

func TestStuckWriteCountsAgainstTheLink(t *testing.T) {
	c := config(ids)
	c.ReopenAfter = 1
	play(t, c, `
		0 room 0; submit a by=99
		99 a expired; submit b by=199
		199 close; b down; FAILED; STARTING; open; READY`)
}

func TestQueueOutlastsManyCancelledCommands(t *testing.T) {
	c := config(lines)
	c.Quota = 3
	play(t, c, `
		0 submit a, b; > a.
		1 submit x; cancel x; x cancelled; submit x urgent; cancel x; x cancelled
		2 submit x; cancel x; x cancelled; submit x; cancel x; x cancelled
		3 submit x; cancel x; x cancelled; submit c, x; x full
		4 < A.; a=A; > b.; < B.; b=B; > c.`)
}

func TestNothingIsWrittenOnceAStopIsPosted(t *testing.T) {
	b := newBench(t, config(ids))
	c := core.Command{Payload: []byte("a"), Receiver: core.ReceiverFunc(func(core.Event) { b.device.Stop() })}
	_, err := b.device.Submit(&c, 0, core.Never)
	require.NoError(t, err)
	b.runTo(0)
	require.Equal(t, "\n0 open; READY; close; STOPPING; CLOSED", b.transcript.String())
}

func TestAdmissionIsPublishedThoughNobodyHearsOfIt(t *testing.T) {
	b := play(t, config(ids), "0 room 0; submit a")
	require.EqualValues(t, 1, b.device.Status().Ledger.Live)
}

func TestCommandThatEncodesToNothingFails(t *testing.T) {
	for _, traits := range []proto.Traits{lines, bus} {
		b := play(t, config(traits), "0 submit void; void failed")
		require.ErrorIs(t, b.causes["void"], core.ErrInvalid)
	}
	play(t, window(ids, 3), "0 submit a, void, b; > a#1.; void failed; > b#3.")
}

func TestRequestWaitsForTheEndOfAMessageOnABus(t *testing.T) {
	play(t, config(bus), `
		0 submit 1a, 1b; > 1a.
		100 1a no-reply?
		190 < 1A
		206 < A
		222 < A.; > 1b.`)
	play(t, config(bus), `
		0 < 1A; submit 1a
		50 > 1a.`)
}
