package link_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/ledger"
	"github.com/devsdk/devsdk/proto"
)

func (b *bench) strays() ledger.Strays { return b.device.Status().Ledger.Strays }

func TestHoldEndsWithTheLateReplyOrItsTime(t *testing.T) {
	b := play(t, config(lines), `
		0 submit a, b timeout=30, c; > a.
		100 a no-reply?
		150 < A.; > b.
		180 b no-reply?
		210 > c.
		211 < B.C.C.; c=C`)
	require.Equal(t, ledger.Strays{Late: 2, Duplicate: 1}, b.strays())
}

func TestOtherUnitsCarryOnDuringAHold(t *testing.T) {
	c := config(bus)
	c.Hold = 70 * ms
	play(t, c, `
		0 submit 1a, 1b, 2c; > 1a.
		100 1a no-reply?; > 2c.
		110 < 1?.2C.; 2c=C
		170 > 1b.`)
}

func TestInputOlderThanTheRequestIsNotItsReply(t *testing.T) {
	b := play(t, config(lines), `
		0 < X.OL; submit a; > a.
		5 < D.!ring.; heard !ring; < A.; a=A`)
	require.Equal(t, ledger.Strays{Unknown: 2}, b.strays())
}

func TestWrongShapeWithoutAnIDKeepsTheWire(t *testing.T) {
	play(t, config(lines), `
		0 submit a, b, c; > a.
		5 < ?.; < A.; a=A; > b.; < %.; b failed?; > c.; < ?.
		105 c failed?`)
}

func TestWrongContentWithTheRightIDFails(t *testing.T) {
	b := play(t, config(both), `
		0 submit 1a, 1b, 1c; > 1a#1.
		5 < 1?#1.; 1a failed?; > 1b#2.; < 2B#2.; 1b failed?; > 1c#3.
		6 < 1A#1.1X#9.1C#3.1C#3.; 1c=C`)
	require.ErrorIs(t, b.causes["1b"], core.ErrBadReply)
	require.Equal(t, ledger.Strays{Late: 1, Unknown: 1, Duplicate: 1}, b.strays())
}

func TestAbsentUnitCompletesAndIsHeld(t *testing.T) {
	play(t, config(bus), `
		0 submit 1a, 1b, 1c; > 1a.
		10 < 1~.; 1a=~
		110 > 1b.
		210 1b no-reply?
		250 < 1~.
		350 > 1c.`)
}

func TestSilenceEndsAFrame(t *testing.T) {
	play(t, config(proto.Traits{Silence: 20 * ms}), `
		0 submit a; > a.
		5 < A
		15 < A
		35 a=AA`)
}

func TestEchoQuirk(t *testing.T) {
	c := config(bus)
	c.Quirks.Echo = true
	b := play(t, c, `
		0 submit 1a, 2b, 3c; > 1a.
		5 < 1X.1; < a.; < 1a.; 1a=a; > 2b.; < 2b.
		105 2b no-reply?; > 3c.; < 3C.
		205 3c no-reply?`)
	require.ErrorContains(t, b.causes["2b"], "only the adapter's echo came back")
	require.ErrorContains(t, b.causes["3c"], "echo did not come back")
}

func TestAnyUnitQuirkHoldsTheWholeLink(t *testing.T) {
	c := config(bus)
	c.Quirks.AnyUnit = true
	play(t, c, `
		0 submit 1a, 2b, 3c; > 1a.
		5 < 7A.; 1a=A; > 2b.
		105 2b no-reply?
		130 < 3B.; > 3c.`)
}

func TestZeroIDQuirk(t *testing.T) {
	c := config(ids)
	c.Quirks.ZeroID = true
	play(t, c, `
		0 submit a, b, c, d; > a#1.
		5 < A#0.; a=A; > b#2.; < A#1.B#2.; b=B; > c#3.
		105 c no-reply?
		205 > d#4.`)
}

func TestHoldQuirk(t *testing.T) {
	c := config(both)
	c.Quirks.HoldUnits = true
	play(t, c, `
		0 submit 1a, 1b, 2c; > 1a#1.
		100 1a no-reply?; > 2c#2.
		110 < 1A#2.1A#2.; < 2C#2.; 2c=C; > 1b#3.`)
}

func TestTimeoutSaysWhatWasSeen(t *testing.T) {
	for input, want := range map[string]string{
		"1!x.": `nothing that came back was a reply; got "1!x."`,
		"*":    `no valid form; got "*"; a hint`,
		"1A":   `began but did not end; got "1A"; a hint`,
		"2B.":  `never addressed; got "2B."; check the unit number; try Quirks.AnyUnit = true`,
	} {
		b := newBench(t, config(proto.Traits{Units: true, Hint: "a hint"}))
		b.do("submit 1a")
		b.do("< " + input)
		b.runTo(core.Time(100 * ms))
		require.ErrorContains(t, b.causes["1a"], want)
	}
}

func TestTimeoutAfterALateReplySaysThatTheUnitIsSlow(t *testing.T) {
	b := play(t, config(bus), `
		0 submit 1a, 1b, 1c; > 1a.
		100 1a no-reply?
		140 < 1A.; > 1b.
		240 1b no-reply?
		340 > 1c.
		440 1c no-reply?`)
	require.ErrorContains(t, b.causes["1b"], "the previous reply was late; try ReplyTimeout = 2s")
	require.ErrorContains(t, b.causes["1c"], "nothing came back")
}

func TestFloodDoesNotPutOffATimeoutForEver(t *testing.T) {
	b := newBench(t, config(ids))
	b.do("submit a")
	b.flood = true
	b.runTo(core.Time(500 * ms))
	require.ErrorIs(t, b.causes["a"], core.ErrNoReply)
}

func TestInputThatHasArrivedIsReadBeforeATimeout(t *testing.T) {
	b := newBench(t, config(ids))
	b.do("submit a")
	b.now = core.Time(500 * ms) // the owner was stalled
	b.do("< " + strings.Repeat("*", 100<<10) + "A#1.")
	require.Contains(t, b.transcript.String(), "a=A")
}

func TestMessageMayBeAsLongAsTheProtocolSays(t *testing.T) {
	for _, limit := range []int{16, 300 << 10} {
		b := newBench(t, config(proto.Traits{MaxMessage: limit}))
		b.do("submit a, b")
		b.do("< " + strings.Repeat("A", limit))
		b.do("< .")
		require.Equal(t, map[string]error{"a": nil}, b.causes)
		b.do("< " + strings.Repeat("B", limit+1))
		require.ErrorContains(t, b.causes["b"], fmt.Sprintf("no message ended within %d bytes", limit))
	}
}

func TestOwedIDIsSkippedWhenTheIDsComeRound(t *testing.T) {
	b := play(t, config(ids), `
		0 submit a; > a#1.
		100 a no-reply?`)
	b.note = func(string, ...any) {}
	for id := 2; id < 1<<16; id++ {
		b.do("submit x")
		b.do(fmt.Sprintf("< X#%d.", id))
	}
	b.note = b.record
	b.do("submit b")
	require.Contains(t, b.transcript.String(), "> b#2.", "neither 0 nor an id that is owed is used")
}

func TestTooManyOwedIDsReopenTheLink(t *testing.T) {
	b := newBench(t, config(ids))
	timeOut := func(n int) uint32 {
		for range n {
			b.do("submit x")
			b.runTo(b.now.Add(100 * ms))
		}
		return b.device.Status().Generation
	}
	require.EqualValues(t, 1, timeOut(4097))
	b.do("< X#1.")
	require.EqualValues(t, 1, timeOut(1), "a late reply gives its id back")
	require.EqualValues(t, 2, timeOut(1))
	require.EqualValues(t, 2, timeOut(2), "the ids are forgiven")
	require.Contains(t, b.transcript.String(), "> x#4100.", "and the numbering goes on")
}

func TestRepliesMayComeInAnyOrder(t *testing.T) {
	play(t, window(ids, 3), `
		0 submit a, b, c, d; > a#1.b#2.c#3.
		5 < C#3.; c=C; > d#4.; < B#2.D#4.A#1.; b=B; d=D; a=A`)
}
