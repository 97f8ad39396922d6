package link_test

import (
	"testing"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/linux/internal/link"
	"github.com/devsdk/devsdk/linux/internal/link/replies"
	"github.com/devsdk/devsdk/proto"
)

// lineInDoubt begins a transcript: a's reply is owed, and b is let through at 200.
const lineInDoubt = "0 submit a, b, c; > a.\n100 a no-reply?\n200 > b.\n"

func TestReplyAfterAllThatWereOwedIsProved(t *testing.T) {
	play(t, config(lines), lineInDoubt+`
		250 < A.
		349 < B.; b=B; > c.; < C.; c=C`).counted(replies.Counts{Caught: 1})
}

func TestUnprovedReplyFailsAndARestForgives(t *testing.T) {
	play(t, config(lines), lineInDoubt+`
		220 < B.
		320 b doubtful?
		550 > c.; < C.; c=C`).counted(replies.Counts{Caught: 1, Doubtful: 1, Forgiven: 1})
}

func TestLastOwedReplyEndsARest(t *testing.T) {
	play(t, config(lines), lineInDoubt+`
		250 < A.
		350 b doubtful?
		600 < B.; > c.; < C.; c=C`).counted(replies.Counts{Caught: 2, Doubtful: 1})
}

func TestRestIsAtMostTenTimeouts(t *testing.T) {
	play(t, config(lines), `
		0 submit a; > a.
		100 a no-reply?
		9000 submit b, c; > b.; < B.
		9100 b doubtful?
		10000 > c.`)
}

func TestUnitThatAnswersNoFenceIsToldFromAnAbsentOne(t *testing.T) {
	play(t, shaped(lines), lostOne+`
		200 submit b1, c1, d1, e1, g1, h1; > f8.
		300 b1 no-reply
		400 > f8.
		500 c1 no-reply
		600 > d1.; < D1.
		700 d1 doubtful?; > f9.
		800 e1 no-reply
		900 > g1.; < G1.
		1000 g1 doubtful?; > f8.
		1100 h1 no-reply; submit i1, j1, k1, l1, m1, n1
		1200 > i1.; < I1.
		1300 i1 doubtful?; > f9.
		1400 j1 no-reply
		1500 > k1.; < K1.
		1600 k1 doubtful?
		2400 > l1.; < L1.; l1=L1; > m1.
		2500 m1 no-reply?
		2600 > f8.`)
}

func TestHoldEndsEarlyOnlyWhenEveryOwedReplyHasCome(t *testing.T) {
	play(t, config(lines), lineInDoubt+`
		300 b no-reply?
		310 < A.
		320 < B.; > c.; < C.; c=C`)
}

func TestReplyThatComesWhileTheRequestIsBeingWritten(t *testing.T) {
	play(t, config(lines), `
		0 submit a, b; > a.; room 0
		100 a no-reply?
		250 < A.
		400 room 9; > b.
		499 < B.; b=B`)
}

func TestReplyThatFitsNoOwedRequestIsNotCounted(t *testing.T) {
	play(t, config(lines), lineInDoubt+`
		210 < ?.; < A.; < B.; b=B; > c.`)
}

func TestReplyThatTheCodecKnowsToBeLateIsNeverTaken(t *testing.T) {
	play(t, config(lines), lineInDoubt+`
		210 < -A.; < -B.
		310 b no-reply?`)
}

func TestConvertersReportStandsUnlessAnEarlierRequestHadNone(t *testing.T) {
	play(t, config(bus), `
		0 submit 1a, 1b, 1c; > 1a.; < 1~.; 1a=~
		100 > 1b.; < 1~.; 1b=~
		200 > 1c.; < 1A.; < 1B.; < 1C.; 1c=C`)
	play(t, config(bus), `
		0 submit 1a, 1b; > 1a.
		100 1a no-reply?
		200 > 1b.; < 1~.; 1b doubtful?`)
}

func TestUnitsShareAListWhereRepliesNeedNotNameThem(t *testing.T) {
	play(t, config(proto.Traits{Units: true, UnitlessReplies: true}), `
		0 submit 1a, 2b, 3c; > 1a.; < 2X.; < ^; 1a=^; > 2b.
		100 2b no-reply?
		200 > 3c.; < ^; < 3C.; 3c=C`)
}

func TestConnectionForOneCommandStaysUntilItsReplyIsProved(t *testing.T) {
	c := config(lines)
	c.Quirks.ConnectionPerCommand = true
	play(t, c, `
		0 submit a, b; > a.; room 99
		100 close; a no-reply?
		200 open; > b.; < A.
		250 < B.
		350 close; b doubtful?`)
}

func TestDeviceThatHangsUpAfterEachReplyIsServedAgain(t *testing.T) {
	c := config(lines)
	c.MinBackoff, c.MaxBackoff = 0, 0
	play(t, c, `
		0 submit a, b; > a.
		100 a no-reply?
		200 > b.; < B.; hangup; close; b down?; FAILED; STARTING; open; READY; submit c
		500 > c.; < C.; c=C`)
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

func TestRestOfADamagedReplyIsNotCounted(t *testing.T) {
	const rest = "> b.; < A.A.A.B.\n"
	play(t, config(lines), "0 submit a, b; > a.; < AAA\n100 a no-reply?\n200 "+rest+"300 b doubtful?")
	play(t, config(lines), "0 submit a, b; > a.; < /A.; a failed?\n100 "+rest+"200 b doubtful?")
	play(t, serial(config(lines), 0), `
		0 submit a timeout=15000; > a.
		10 hangup; close; a down?; FAILED; STARTING; open; READY; submit b; > b.
		20 < A.A.A.B.
		120 b doubtful?`)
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
		320 b doubtful?`)
}

func greeting(c link.Config) link.Config {
	p := c.Protocol.(toy)
	p.traits.LateGreeting = true
	c.Protocol = p
	return c
}

func TestGreetingIsSettledByAFence(t *testing.T) {
	play(t, greeting(fenced(lines)), `
		0 submit a urgent; > q.; < Hello.; > q.; < Q.; > q.; < Q.; < Q.; > a.; < A.; a=A
		900 recover; close; STARTING; open; READY; submit b; > q.; < Hello.; < Q.; > b.`)
}

func TestFirstReplyIsHeldWhereNoFenceSettlesAGreeting(t *testing.T) {
	const again = "recover; close; STARTING; open; READY; submit c; > c.; < C."
	play(t, greeting(config(lines)), `
		0 submit a, b; > a.; < A.
		100 a=A; > b.; < B.; b=B; `+again+"; c=C").counted(replies.Counts{})
	play(t, greeting(config(lines)), `
		0 submit a; > a.; < Hello.
		90 < A.
		190 a=A; `+again+"\n290 c=C")
	play(t, greeting(config(lines)), "0 submit a; > a.; < A.; hangup; close; a=A; FAILED; STARTING; open; READY")
}

func TestFirstLineThatFollowsNoSilenceIsNotDelivered(t *testing.T) {
	c := config(proto.Traits{Silence: 50 * ms})
	play(t, c, "49 < !34.!1234.; heard !1234")
	play(t, c, "50 < !1234.; heard !1234")
}

func TestBannersFrameIsNotLearntAsAnAnswer(t *testing.T) {
	play(t, greeting(fenced(lines)), "0 submit a; > q.; < ==.Hello.; > q.; < ==.; > q.; < Q.; > q.; < Q.")
}
