package link_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/linux/internal/link"
	"github.com/devsdk/devsdk/linux/internal/link/replies"
	"github.com/devsdk/devsdk/proto"
)

func shaped(t proto.Traits) link.Config {
	c := config(t)
	c.Protocol = shapedToy{c.Protocol.(toy)}
	return c
}

// fenced has the query q for its fence.
func fenced(t proto.Traits) link.Config {
	c := config(t)
	c.Fence = "q"
	return c
}

func (b *bench) counted(want replies.Counts) {
	b.t.Helper()
	require.Equal(b.t, want, b.device.Status().Replies)
}

// lostOne begins a transcript: the reply to a1 is owed when its hold ends at 200.
const lostOne = "0 submit a1; > a1.\n100 a1 no-reply?\n"

func TestHealthyLinkSendsNoFence(t *testing.T) {
	play(t, shaped(lines), "0 submit a1, b1; > a1.; < A1.; a1=A1; > b1.; < B1.; b1=B1").counted(replies.Counts{})
}

func TestLookAlikeWaitsForAFence(t *testing.T) {
	play(t, shaped(lines), lostOne+`
		150 submit b1, c1
		200 > f8.; < F8.; > b1.; < B1.; b1=B1; > c1.`).counted(replies.Counts{Fences: 1})
}

func TestCommandOfAnotherShapeNeedsNoFence(t *testing.T) {
	play(t, shaped(lines), lostOne+`
		200 submit b2, c1; > b2.
		290 < A1.
		389 < B2.; b2=B2; > c1.`).counted(replies.Counts{Caught: 1})
}

func TestTimeRemovesNoOwedReply(t *testing.T) {
	play(t, shaped(lines), lostOne+`
		90000 submit b1; > f8.; < A1.; < F8.; > b1.; < B1.; b1=B1`)
}

func TestLateReplySettlesWithoutAFence(t *testing.T) {
	play(t, shaped(lines), lostOne+"150 submit b1; < A1.; > b1.").counted(replies.Counts{})
	play(t, shaped(lines), lostOne+"900 < A1.; submit b1; > b1.").counted(replies.Counts{Caught: 1})
}

func TestSilentFenceFailsItsCommandUnsent(t *testing.T) {
	b := play(t, shaped(lines), lostOne+`
		200 submit b1, c1; > f8.
		300 b1 no-reply
		400 > f8.; < F8.; > c1.; < C1.; c1=C1`)
	require.ErrorContains(t, b.causes["b1"], "fence")
}

func TestKnownFenceIsRepeatedThroughAnOutageAndAnotherKeptInReserve(t *testing.T) {
	play(t, shaped(lines), lostOne+`
		200 submit b1; > f8.; < F8.; > b1.
		300 b1 no-reply?; submit c1, d1, e1, g8
		400 > f8.
		500 c1 no-reply
		600 > f8.
		700 d1 no-reply
		800 > f8.
		900 e1 no-reply
		1000 > f8.; < F8.; > f9.; < F9.; > g8.; < G8.; g8=G8`)
}

func TestUrgentCommandWaitsForNoFence(t *testing.T) {
	const sent = lostOne + "200 submit b1 urgent; > b1.\n210 < X1."
	play(t, shaped(lines), sent+"; < B1.; b1=B1")

	b := play(t, shaped(lines), sent+`
		310 b1 doubtful?; > f8.; < F8.; submit c1 urgent; > c1.; < C1.; c1=C1`)
	b.counted(replies.Counts{Caught: 1, Doubtful: 1, Fences: 1})
	var d *core.Diagnosis
	require.ErrorAs(t, b.causes["b1"], &d)
	require.Equal(t, "X1", string(d.Reply))
}

func TestConvertersReportStrikesOutNothing(t *testing.T) {
	b := play(t, shaped(bus), `
		0 submit 1a1, 1b1, 1c1; > 1a1.; < 1~.; 1a1=~
		100 > 1f8.; < 1~.; 1b1 failed
		200 > 1f8.; < 1A1.; < 1F8.; > 1c1.; < 1F8.; < 1C1.; 1c1=C1`)
	require.ErrorContains(t, b.causes["1b1"], "not sent")
}

func TestNewestIDProvesNothing(t *testing.T) {
	const lost = "0 submit a1, b1; > a1#1.\n100 a1 no-reply?; > f8#2."
	play(t, shaped(ids), lost+"; < A1#2.; < F8#2.; > b1#3.; < B1#3.; b1=B1")
	play(t, shaped(ids), lost+"; < F8#2.; > b1#3.; < A1#1.; < B1#3.; b1=B1")

	wide := shaped(ids)
	wide.Window = 2
	play(t, wide, "0 submit a1; > a1#1.\n100 a1 no-reply?; submit b1; > b1#2.")
	off := shaped(ids)
	off.Fence = link.NoFence
	play(t, off, "0 submit a1, b1; > a1#1.\n100 a1 no-reply?; > b1#2.; < B1#2.; b1=B1")
}

func TestOtherUnitsCarryOnDuringAnIncident(t *testing.T) {
	b := play(t, shaped(bus), `
		0 submit 1a1, 1b1, 2x1; > 1a1.
		100 1a1 no-reply?; > 2x1.; < 2X1.; 2x1=X1
		200 > 1f8.`)
	units := b.device.Status().Units
	require.Equal(t, []bool{true, false}, []bool{units[0].InDoubt, units[1].InDoubt})
}

func TestOwedRepliesSurviveAReconnect(t *testing.T) {
	play(t, shaped(lines), lostOne+"300 recover; close; STARTING; open; READY; submit b1; > f8.")
	play(t, shaped(ids), "0 submit a1; > a1#1.; recover; close; a1 down?; STARTING; open; READY; submit b1; > f8#2.")
}

func TestOwedRepliesSurviveInANote(t *testing.T) {
	first := play(t, shaped(bus), "0 submit 2a1; > 2a1.\n100 2a1 no-reply?\n200 stop; close; STOPPING; CLOSED")
	next := shaped(bus)
	next.Owed = first.device.Owed()
	play(t, next, "0 submit 1b1, 2c1; > 1b1.; < 1B1.; 1b1=B1; > 2f8.; < 2F8.; > 2c1.")

	next.Owed = next.Owed[1:]
	play(t, next, "0 submit 2c1; > 2c1.")
	require.Nil(t, play(t, shaped(bus), "0 stop; close; STOPPING; CLOSED").device.Owed())
}

func TestUnitThatAnswersTwiceIsFencedBetweenLookAlikes(t *testing.T) {
	play(t, shaped(lines), `
		0 submit a1; > a1.; < A1.; a1=A1; < A1.; submit b2, c2, d1; > b2.; < B2.; b2=B2; > f8.
		10 < B2.; < F8.; > c2.; < F8.; < C2.; c2=C2; > d1.`)
}

func TestAnswerToAQueryIsLearntFromTwoSendings(t *testing.T) {
	play(t, fenced(lines), learnt+`; submit c
		400 > q.; < B.; < Q.; > c.; < C.; c=C`)
}

func TestQueryWhoseAnswerACommandGetsIsGivenUp(t *testing.T) {
	play(t, fenced(lines), `
		0 submit a, b, c, d; > a.
		100 a no-reply?
		200 > q.; < Q.; > q.; < Q.; > b.; < Q.; b=Q; > c.
		300 c no-reply?
		400 > d.`)
}

func TestFenceThatCannotServeIsRefused(t *testing.T) {
	for fence, c := range map[string]link.Config{"write": shaped(bus), "needless": config(ids), "longer than any payload": config(lines)} {
		c.Fence = fence
		_, err := link.NewRules(c)
		require.ErrorIs(t, err, core.ErrInvalid)
		require.ErrorContains(t, err, "fence")
	}
}

func TestBodyFollowsOnlyAPromptThatMustBeItsOwn(t *testing.T) {
	play(t, shaped(lines), lostOne+"200 submit b2 body=text; > b2.; < >; > text^Z; < B2.; b2=B2")
	play(t, shaped(lines), lostOne+"200 submit b1 body=text urgent; > b1.; < >; > ESC; < A1.; < B1.; b1 failed?")
	play(t, shaped(lines), lostOne+"200 submit b1 body=text urgent; > b1.; < A1.; < >; > text^Z; < B1.; b1=B1")
}

func TestFenceForNoCommandMayTimeOut(t *testing.T) {
	play(t, shaped(lines), lostOne+`
		200 submit b1 urgent; > b1.; < X1.
		300 b1 doubtful?; > f8.
		500 submit c1 urgent; > c1.`)
}

func TestAnswerThatComesTwiceIsLearnt(t *testing.T) {
	play(t, greeting(fenced(lines)), "0 submit a; > q.; < Q.Q.; > q.; < Q.Q.; > a.; < A.; a=A")
}

func TestOtherUnitsWaitForAReplyThatOutlastsItsConnection(t *testing.T) {
	play(t, shaped(bus), `
		0 submit 1a1; > 1a1.
		10 recover; close; 1a1 down?; STARTING; open; READY; submit 2b1
		100 > 2b1.`)
}

// learnt begins a transcript: q is known, and the reply to b is owed when its hold ends at 400.
const learnt = "0 submit a, b; > a.\n100 a no-reply?\n200 > q.; < Q.; > q.; < Q.; > b.\n300 b no-reply?"

func TestLineThatComesWhileNothingIsAwaitedStrikesOutNothing(t *testing.T) {
	play(t, fenced(lines), learnt+`
		450 < ALARM.; submit c; > q.; < B.; < Q.; > c.`)
}

func TestAnswerThatHasChangedIsLearntAgain(t *testing.T) {
	play(t, fenced(lines), learnt+`; submit c, d
		400 > q.
		500 c no-reply
		600 > q.; < B.; < NEW.
		700 > q.; < NEW.
		800 > q.; < NEW.; < NEW.; > d.; < D.; d=D`)
}

func TestUnitThatHasAnsweredACommandWithoutAReplyIsFencedAfterEach(t *testing.T) {
	play(t, fenced(lines), learnt+`
		310 < B.; submit s mute; > s.; s=; < ERR.; submit t mute, c; > t.; t=; > q.; < ERR.; < Q.; > c.`)
}

func TestFenceThatUsesUpItsConnectionCostsNoCommand(t *testing.T) {
	const fenced = "0 submit a1; > a1#1.; hangup; close; a1 down?; FAILED; STARTING; open; READY; submit b1; > f8#2.; < F8#2.\n"
	play(t, shaped(ids), fenced+"20 hangup; close; open\n50 > b1#3.; < B1#3.; b1=B1")
	play(t, shaped(ids), fenced+"50 > b1#3.")
}
