package link_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/linux/internal/link"
	"github.com/devsdk/devsdk/proto"
)

// These begin a transcript: a's reply is owed, and b is written in doubt at 200.
const (
	lineInDoubt = "0 submit a, b, c; > a.\n100 a no-reply?\n200 > b.\n"
	busInDoubt  = "0 submit 1a, 1b, 1c; > 1a.\n100 1a no-reply?\n200 > 1b.\n"
)

func (b *bench) doubt(caught, believed uint64, now bool) {
	b.t.Helper()
	s := b.device.Status()
	require.Equal(b.t, []any{link.DoubtCounts{Caught: caught, Believed: believed}, now}, []any{s.Doubt, s.InDoubt})
}

func TestReplyThatSettlesTheCountIsBelievedAtOnce(t *testing.T) {
	play(t, config(lines), lineInDoubt+`
		250 < A.
		349 < B.; b=B; > c.; < C.; c=C`).doubt(1, 0, false)
}

func TestOtherReplyIsBelievedAfterSilenceAndMarked(t *testing.T) {
	play(t, config(lines), lineInDoubt+`
		220 < B.
		320 b=B?; > c.; < C.
		340 c=C; submit d; > d.; < D.
		360 d=D; submit e; > e.; < E.; e=E`).doubt(0, 1, false)
}

func TestSecondSlowAnswerLeavesNoShift(t *testing.T) {
	const twoSlow = lineInDoubt + "250 < A.\n350 b=A?; > c.\n"
	play(t, config(lines), twoSlow+`
		400 < B.
		410 < C.; c=C`)
	play(t, config(lines), twoSlow+`
		450 c no-reply?; submit d
		500 < B.
		510 < C.; > d.; < D.; d=D`)
}

func TestSpellOfSlowAnswersLeavesNoShift(t *testing.T) {
	for slow := 2; slow <= 20; slow++ {
		b := newBench(t, config(lines))
		asked, busyUntil, answers := 0, core.Time(0), map[core.Time]string{}
		b.note = func(format string, args ...any) {
			b.record(format, args...)
			if format != "> %s" {
				return
			}
			takes := 30 * ms
			if asked++; asked == 1 {
				takes = 250 * ms
			} else if asked <= slow {
				takes = 101 * ms
			}
			busyUntil = max(busyUntil, b.now).Add(takes)
			answers[busyUntil] = strings.ToUpper(string(args[0].([]byte)))
		}
		for n := range 40 {
			name := fmt.Sprintf("q%dx", n)
			for b.do("submit " + name); len(b.causes) <= n; {
				if b.runTo(b.now.Add(ms)); answers[b.now] != "" {
					b.do("< " + answers[b.now])
				}
			}
		}
		require.True(t, strings.HasSuffix(b.transcript.String(), "q39x=Q39X"), "%d slow answers:%s", slow, &b.transcript)
	}
}

func TestProbationEnds(t *testing.T) {
	b := play(t, config(lines), lineInDoubt+"220 < B.\n320 b=B?; > c.")
	for range 32 {
		b.do("< X.")
		b.runTo(b.now.Add(50 * ms))
		b.do("submit x")
	}
	b.runTo(b.now.Add(150 * ms))
	b.do("submit z")
	b.do("< X.")
	require.True(t, strings.HasSuffix(b.transcript.String(), "< X.; > z."), "the one late reply ends the hold")
}

func TestWaitInDoubtAllowsForACommandWithoutAReply(t *testing.T) {
	play(t, config(lines), `
		0 submit a, set mute, b; > a.
		100 a no-reply?
		200 > set.; set=; > b.; < A.
		399 < B.; b=B`)
}

func TestLateReplyOfAnotherUnitProlongsTheWaitInDoubt(t *testing.T) {
	play(t, config(bus), `
		0 submit 1a, 2a, 1b; > 1a.
		100 1a no-reply?; > 2a.
		200 2a no-reply?; > 1b.; < 1A.
		290 < 2A.
		389 < 1B.; 1b=B`)
}

func TestReplyThatComesWhileTheRequestIsBeingWritten(t *testing.T) {
	play(t, config(lines), `
		0 submit a, b; > a.; room 0
		100 a no-reply?
		250 < A.
		400 room 9; > b.
		499 < B.; b=B`)
}

func TestCommandThatWasNeverPromptedIsNotCompletedInDoubt(t *testing.T) {
	play(t, config(lines), `
		0 submit a, b body=text; > a.
		100 a no-reply?
		200 > b.; < A.
		300 b no-reply?; > ESC`)
}

func TestHoldEndsEarlyOnlyWhenEveryOwedReplyHasCome(t *testing.T) {
	play(t, config(lines), lineInDoubt+`
		300 b no-reply?
		310 < A.
		320 < B.; > c.; < C.; c=C`).doubt(2, 0, false)
}

func TestLateReplyToAnIdleUnitSettlesItsDoubt(t *testing.T) {
	const idle = "0 submit a; > a.\n100 a no-reply?\n"
	play(t, config(lines), idle+"200 < *").doubt(0, 0, true)
	play(t, config(lines), idle+"900 < A.; submit b; > b.; < B.; b=B").doubt(1, 0, false)
}

func TestWaitInDoubtSpendsTheDeadlineAndStillForgives(t *testing.T) {
	play(t, config(lines), `
		0 submit a, b by=250, c; > a.
		100 a no-reply?
		200 > b.
		220 < B.
		250 b no-reply?
		320 > c.; < C.
		340 c=C`).doubt(0, 0, false)
}

func TestWaitInDoubtAllowsForTheSlowestCommandThatIsOwed(t *testing.T) {
	c := config(lines)
	c.Hold = 10 * ms
	play(t, c, `
		0 submit a, b timeout=500, c; > a.
		100 a no-reply?
		110 > b.
		610 b no-reply?
		620 > c.; < A.
		1119 < B.
		1120 < C.; c=C`)
}

func TestOtherUnitsCarryOnDuringTheWaitInDoubt(t *testing.T) {
	b := play(t, config(bus), busInDoubt+`
		210 submit 2x; < 1A.; > 2x.; < 2X.; 2x=X`)
	units := b.device.Status().Units
	require.Equal(t, []bool{true, false}, []bool{units[0].InDoubt, units[1].InDoubt})
}

func TestDoubtSurvivesAReconnect(t *testing.T) {
	play(t, config(lines), `
		0 submit a; > a.
		100 a no-reply?
		300 recover; close; STARTING; open; READY; submit b; > b.; < A.; < B.; b=B`)
}

func TestLateReplyOfAnotherShapeIsCountedAndRenewsTheTimeout(t *testing.T) {
	play(t, config(lines), `
		0 submit a1, b2; > a1.
		100 a1 no-reply?
		200 > b2.
		290 < A1.
		389 < B2.; b2=B2`)
}

func TestReplyThatFitsNoOwedRequestIsNotCounted(t *testing.T) {
	play(t, config(lines), lineInDoubt+`
		210 < ?.; < A.; < B.; b=B; > c.`)
}

func TestReplyThatTheCodecKnowsToBeLateIsNeverBelieved(t *testing.T) {
	play(t, config(lines), lineInDoubt+`
		210 < -A.
		310 b no-reply?`)
}

func TestReplyIsNotBelievedIfADamagedOneFollows(t *testing.T) {
	play(t, config(lines), lineInDoubt+`
		210 < A.; < ****
		310 b failed?; > c.; < B.; < C.; c=C`)
	play(t, config(lines), lineInDoubt+`
		210 < B.; < ***
		310 b=B?; > c.`)
}

func TestPromptShowsThatTheReplyBeforeItWasLate(t *testing.T) {
	play(t, config(lines), `
		0 submit a, b body=text; > a.
		100 a no-reply?
		200 > b.; < A.
		290 < >; > text^Z
		389 < B.; b=B`)
}

func TestBodyDoesNotFollowAnEarlierCommandsPrompt(t *testing.T) {
	play(t, config(lines), `
		0 submit a body=one, b body=two; > a.
		100 a no-reply?; > ESC
		200 > b.; < >OK.
		250 < >; > two^Z; < B.; b=B`)
}

func TestTooManyOwedRepliesAreSettledOnlyBySilence(t *testing.T) {
	b := newBench(t, config(lines))
	for range 20 {
		b.do("submit x")
		b.runTo(b.now.Add(200 * ms))
	}
	b.do("submit a")
	b.do("< " + strings.Repeat("X.", 20) + "A.")
	b.runTo(b.now.Add(100 * ms))
	require.True(t, strings.HasSuffix(b.transcript.String(), "4100 a=A?"), b.transcript.String())
}

func TestConvertersReportInDoubt(t *testing.T) {
	t.Run("is believed at once if the earlier requests had theirs", func(t *testing.T) {
		play(t, config(bus), `
			0 submit 1a, 1b, 1c; > 1a.; < 1~.; 1a=~
			100 > 1b.; < 1~.; 1b=~
			200 > 1c.; < 1A.; < 1B.; < 1C.; 1c=C`)
	})
	t.Run("may otherwise be late", func(t *testing.T) {
		play(t, config(bus), busInDoubt+`
			210 < 1~.; < 1B.
			310 1b=B?; > 1c.`)
	})
}

func TestDoubtIsSharedWhereRepliesNeedNotNameTheirUnit(t *testing.T) {
	play(t, config(proto.Traits{Units: true, UnitlessReplies: true}), `
		0 submit 1a, 2b, 3c; > 1a.; < 2X.; < ^; 1a=^; > 2b.
		100 2b no-reply?
		200 > 3c.; < ^; < 3C.; 3c=C`)
}

func TestConnectionForOneCommandStaysForTheWaitInDoubt(t *testing.T) {
	c := config(lines)
	c.Quirks.ConnectionPerCommand = true
	const start = "0 submit a, b; > a.\n100 close; a no-reply?\n200 open; > b.; < A."
	play(t, c, start+"\n250 < B.; close; b=B")
	play(t, c, start+"; hangup; close; open\n250 < B.; b=B")
}

func TestDeviceThatHangsUpAfterEachReplyComesOutOfDoubt(t *testing.T) {
	play(t, backingOffLines(), `
		0 submit a, b; > a.
		100 a no-reply?
		200 > b.; < B.; hangup; close; b down?; FAILED; STARTING; open; READY; submit c
		300 > c.; < C.; hangup; close; c=C; FAILED; STARTING; open; READY`)
}

func backingOffLines() link.Config {
	c := config(lines)
	c.MinBackoff, c.MaxBackoff = 500*ms, 500*ms
	return c
}

func TestSilenceWithoutAConnectionForgivesNothing(t *testing.T) {
	c := config(lines)
	c.NoReconnect = true
	play(t, c, `
		0 submit a, b; > a.
		100 a no-reply?
		200 > b.; < A.; hangup; close; b down?; FAILED
		900 recover; STARTING; open; READY; submit c; < B.; > c.; < C.; c=C`)
}

func TestProgressRenewsTheTimeoutUpToTheDeadline(t *testing.T) {
	c := config(proto.Traits{LongReplies: true})
	play(t, c, `
		0 submit a, b, c by=700; > a.
		90 < +one.
		180 < A
		270 < A.; a=AA; > b.
		360 < !ring.; heard !ring
		370 b no-reply?; < B.; > c.
		460 < C
		550 < C
		640 < C
		700 c no-reply?`)
}

func TestUnfinishedReplyIsDiscardedAndItsRestNotCounted(t *testing.T) {
	play(t, config(lines), `
		0 submit a, b; > a.; < AAA
		100 a no-reply?
		200 > b.; < A.A.A.B.
		300 b=B?`)
}

func TestBrokenReplyFailsAndLeavesTheUnitInDoubt(t *testing.T) {
	play(t, config(lines), `
		0 submit a, b; > a.; < /A.; a failed?; < A.
		100 > b.; < A.A.B.
		200 b=B?`)
}

func TestUnpluggedPortIsReadyAtOnceAndInDoubt(t *testing.T) {
	play(t, serial(config(lines), 0), `
		0 submit a timeout=15000; > a.
		10 hangup; close; a down?; FAILED; STARTING; open; READY; submit b; > b.
		20 < A.A.B.
		120 b=B?`)
}

func TestClearForgetsWhatIsOwed(t *testing.T) {
	play(t, config(lines), `
		0 submit a timeout=15000 body=text; > a.
		10 clear; close; a down?; STARTING; open; READY; submit b; > b.; < B.; b=B`)
	play(t, config(lines), lineInDoubt+`
		210 < A.; clear; close; b down?; c down; STARTING; open; READY; submit d; > d.; < D.; d=D`)

	c := config(lines)
	c.Setup = []core.Command{{Payload: []byte("s")}}
	play(t, c, `
		0 open; > s.; < S.; READY; submit a timeout=15000; > a.; recover; close; a down?; STARTING; open
		10 clear; close; open; > s.; < S.; READY`)
}

func TestLateEchoIsNotCountedAsAReply(t *testing.T) {
	c := config(lines)
	c.Quirks.Echo = true
	play(t, c, lineInDoubt+`
		210 < a.b.A.
		220 < B.
		320 b=B?; > c.`)
}

func TestReplyThatWaitsBehindAnEchoKeepsAnEarlierOneFromBeingBelieved(t *testing.T) {
	c := config(bus)
	c.Quirks.Echo = true
	play(t, c, `
		0 submit 1a, 1b; > 1a.; < 1a.
		100 1a no-reply?
		200 > 1b.; < 1b.; < 1A.
		250 submit 2c; > 2c.; < 1BB.
		300 1b failed?`)
}

func TestDisturbedReportOfAConverterStillHoldsTheUnit(t *testing.T) {
	play(t, config(bus), `
		0 submit 1a, 1b, 1c; > 1a.
		100 1a no-reply?
		200 > 1b.; < 1~.; < ****
		300 1b failed?
		400 > 1c.`)
}
