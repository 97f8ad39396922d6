package link_test

import "testing"

func TestSequenceFollowsEarlierCommandsAndKeepsOutLaterOnes(t *testing.T) {
	play(t, config(bus), `
		0 submit 1a, 2b, 1x in=1, 3c urgent, 2d; > 1a.; < 1A.; 1a=A; > 2b.; < 2B.; 2b=B; > 1x.; < 1X.; 1x=X
		50 submit 2y in=1; > 2y.; < 2Y.; 2y=Y
		60 end 1; > 3c.`)
}

func TestSequenceOnAHealthyLinkKeepsOutLaterCommands(t *testing.T) {
	play(t, config(ids), `
		0 submit a; > a#1.; < A#1.; a=A; submit x in=1, b; > x#2.; < X#2.; x=X
		50 end 1; > b#3.`)
}

func TestCommandsThatWaitedGoBetweenTwoSequences(t *testing.T) {
	play(t, window(ids, 4), `
		0 submit x in=1, a; > x#1.; < X#1.; x=X; submit y in=2, b; > a#2.y#3.; end 1; end 2; > b#4.`)
}

func TestSequenceKeepsAPlaceOfTheQuota(t *testing.T) {
	c := config(lines)
	c.Quota = 2
	play(t, c, `
		0 submit x in=1; > x.; < X.; x=X; submit a, b, y in=1; b full; > y.; < Y.; y=Y
		1 end 1; > a.; submit c; < A.; a=A; > c.`)
}

func TestSequenceEndsWhenTheLinkIsReopened(t *testing.T) {
	play(t, config(lines), `
		0 submit x in=1; > x.; < X.; x=X; recover; close; STARTING; open; READY; submit y in=1, a; y down; > a.`)
	play(t, config(ids), `
		0 outage; submit x in=1 timeout=300, a; > x#1.
		300 close; x no-reply?; open; > a#2.; submit y in=1; y down`)
}

func TestSequenceOutlastsAConnectionForEachCommand(t *testing.T) {
	c := config(ids)
	c.Quirks.ConnectionPerCommand = true
	play(t, c, `
		0 submit x in=1, a; > x#1.; < X#1.; close; x=X; submit y in=1; open; > y#2.`)
}

func TestUnwrittenCommandOfASequenceIsWrittenLater(t *testing.T) {
	play(t, window(ids, 2), `
		0 room 4; submit a, x in=1, b; > a#1.
		5 room 99; > x#3.`)
}
