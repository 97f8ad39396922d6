package link_test

import "testing"

func TestBodyFollowsThePromptAndRestartsTheTimeout(t *testing.T) {
	play(t, config(lines), `
		0 submit a body=text, b; > a.
		90 < >; > text^Z; < >
		189 < A.; a=A; > b.`)
}

func TestAbandonedBodyIsAborted(t *testing.T) {
	play(t, config(lines), `
		0 submit a body=text, b; > a.
		5 cancel a; a cancelled?
		10 < >; > ESC
		20 < OK.; > b.`)
}

func TestPromptWithoutABodyIsAborted(t *testing.T) {
	play(t, config(lines), `
		0 submit a; > a.
		10 < >; > ESC; < %.; a failed?`)
}

func TestHoldRunsFromWhenTheAbortHasLeft(t *testing.T) {
	c := config(lines)
	c.Hold = 20 * ms
	play(t, c, `
		0 room 2; submit a body=text, b; > a.
		100 a no-reply?
		150 room 99; > ESC
		170 > b.`)
}

func TestAbortWaitsForTheNextConnection(t *testing.T) {
	c := config(lines)
	c.NoReconnect = true
	play(t, c, `
		0 room 4; submit a body=text; > a.; < >; > te
		5 hangup; close; a down?; FAILED; room 99
		900 recover; STARTING; open; READY; > ESC; submit b
		1000 > b.`)
}

func TestFinalLineMakesAnAbortNeedless(t *testing.T) {
	play(t, config(lines), `
		0 submit a body=text, b; > a.
		5 < >ERROR.; a=ERROR; > b.`)
}

func TestAbortIsRepeatedIfItWasLostBehindAWriteThatIsStuck(t *testing.T) {
	play(t, config(lines), `
		0 submit a body=text; > a.
		50 outage
		100 a no-reply?; > ESC
		150 room 1; submit bcdefgh
		200 > b
		210 recover; close; bcdefgh down?; STARTING; open; READY; restore; room 99; > ESC`)
}

func TestAbortIsRepeatedIfItWasLostBeforeARequestThatNeverLeft(t *testing.T) {
	play(t, config(lines), `
		0 submit a body=text; > a.
		50 outage
		100 a no-reply?; > ESC
		150 room 0; submit b
		210 recover; close; b down?; STARTING; open; READY; restore; room 99; > ESC`)
}
