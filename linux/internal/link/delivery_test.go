package link_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/devsdk/devsdk/core"
)

func TestUnacknowledgedRequestResetsTheConnectionAndStaysOwed(t *testing.T) {
	b := play(t, config(lines), `
		0 outage; submit a timeout=300, b; > a.
		300 close; a no-reply?; open; restore
		600 > b.; < A.; < B.
		700 b doubtful?`)
	require.EqualValues(t, 1, b.device.Status().Generation)
}

func TestDelayedAcknowledgementIsWaitedFor(t *testing.T) {
	const start = "0 outage; submit a; > a#1.\n100 a no-reply?\n"
	play(t, config(ids), start+"249 restore\n900 submit b; > b#2.")
	play(t, config(ids), start+"200 submit b; > b#2.\n250 close; b down?; open")
}

func TestOnlyTheTimedOutRequestMustBeAcknowledged(t *testing.T) {
	play(t, window(ids, 2), `
		0 submit a timeout=300; > a#1.
		290 outage; submit b; > b#2.
		300 a no-reply?
		310 restore; < B#2.; b=B`)
}

func TestResetThatLosesACompletedCommandFailsTheLink(t *testing.T) {
	b := play(t, config(lines), `
		0 outage; submit a mute, b timeout=300; > a.; a=; > b.
		300 close; b no-reply?; FAILED; STARTING; open; READY`)
	require.ErrorIs(t, b.device.Status().LastError, core.ErrLinkDown)
}

func TestBodyThatAResetDiscardsIsAborted(t *testing.T) {
	play(t, config(lines), `
		0 submit a timeout=300 body=text; > a.; outage; < >; > text^Z
		300 close; a no-reply?; open; > ESC`)
}
