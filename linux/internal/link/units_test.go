package link_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/devsdk/devsdk/core"
)

func TestDeadUnitIsOnlyProbed(t *testing.T) {
	c := config(both)
	c.DeadAfter = 2
	b := play(t, c, `
		0 submit 2x; > 2x#1.; < 2X#1.; 2x=X; submit 1a, 1b, 1c; > 1a#2.
		100 1a no-reply?; > 1b#3.
		200 1b no-reply?; 1c dead
		1699 submit 1d; 1d dead
		1700 submit 1e, 1f; 1f dead; > 1e#4.
		1800 1e no-reply?; submit 1g urgent; > 1g#5.; < 1G#5.; 1g=G; submit 1h; > 1h#6.
		1900 1h no-reply?`)
	u := b.device.Status().Units[1]
	require.Equal(t, []any{false, uint64(1), uint64(4)}, []any{u.Dead, u.Replies, u.Timeouts})
}

func TestProbesAreSpreadAmongDeadUnits(t *testing.T) {
	c := config(both)
	c.DeadAfter = 1
	play(t, c, `
		0 submit 3x; > 3x#1.; < 3X#1.; 3x=X; submit 1a, 2b; > 1a#2.
		100 1a no-reply?; > 2b#3.
		200 2b no-reply?
		3199 submit 2c; 2c dead
		3200 submit 2d; > 2d#4.`)
}

func TestLoneUnitNeverDies(t *testing.T) {
	c := config(both)
	c.DeadAfter = 1
	play(t, c, `
		0 submit 1a, 1b; > 1a#1.
		100 1a no-reply?; > 1b#2.`)
}

func TestProbesReopenTheLinkWhileEveryUnitIsDead(t *testing.T) {
	c := config(bus)
	c.DeadAfter, c.ReopenAfter = 1, 2
	play(t, c, `
		0 submit 0all mute, 1a; > 0all.; 0all=; > 1a.
		100 1a no-reply?
		200 submit 1c; > 1c.
		300 close; 1c no-reply?; FAILED; STARTING; open; READY
		400 submit 1d; > 1d.
		500 1d no-reply?
		600 submit 1e; > 1e.
		700 close; 1e no-reply?; FAILED; STARTING; open; READY`)
}

func TestTimeoutIsPublishedThoughItsCommandHadEnded(t *testing.T) {
	b := play(t, config(bus), `
		0 submit 1a by=10; > 1a.
		10 1a no-reply?`)
	b.runTo(core.Time(100 * ms))
	u := b.device.Status().Units[0]
	require.Equal(t, []any{true, uint64(1)}, []any{u.Held, u.Timeouts})
}

func TestTimeoutsInARowReopenTheLink(t *testing.T) {
	c := window(ids, 2)
	c.ReopenAfter = 2
	play(t, c, `
		0 submit a, b, c; > a#1.b#2.
		100 a no-reply?; b no-reply?; > c#3.; < C#3.; c=C; submit d; > d#4.
		200 d no-reply?; submit e; > e#5.
		300 close; e no-reply?; FAILED; STARTING; open; READY`)
}

func TestDeadUnitIsServedIfThatHarmsNoUnitInUse(t *testing.T) {
	c := config(both)
	c.DeadAfter = 1
	t.Run("the other never answered", func(t *testing.T) {
		play(t, c, `
			0 submit 2x mute, 1a, 1b; > 2x#1.; 2x=; > 1a#2.
			100 1a no-reply?; > 1b#3.; < 1B#3.; 1b=B`)
	})
	t.Run("nobody asks for the other", func(t *testing.T) {
		play(t, c, `
			0 submit 2x; > 2x#1.; < 2X#1.; 2x=X
			1600 submit 1a, 1b; > 1a#2.
			1700 1a no-reply?; 1b dead
			1701 submit 1c; > 1c#3.`)
	})
}

func TestRevivalHasTheOtherDeadUnitsProbed(t *testing.T) {
	c := config(both)
	c.DeadAfter = 1
	play(t, c, `
		0 submit 3x; > 3x#1.; < 3X#1.; 3x=X; submit 1a, 2b; > 1a#2.
		100 1a no-reply?; > 2b#3.
		200 2b no-reply?; submit 2c; 2c dead; submit 1d urgent; > 1d#4.; < 1D#4.; 1d=D; submit 2e; > 2e#5.`)
}

func TestSuspectUnitsShareOneTurn(t *testing.T) {
	play(t, config(both), `
		0 submit 3a; > 3a#1.; < 3A#1.; 3a=A; submit 1a, 2a; > 1a#2.
		100 1a no-reply?; > 2a#3.; submit 1b, 2b, 1c, 3b, 3c, 3d
		200 2a no-reply?; > 3b#4.; < 3B#4.; 3b=B; > 1b#5.
		300 1b no-reply?; > 3c#6.; < 3C#6.; 3c=C; > 2b#7.
		400 2b no-reply?; > 3d#8.; < 3D#8.; 3d=D; > 1c#9.`)
}

func TestLinkIsNotReopenedWhileAUnitInUseIsUntried(t *testing.T) {
	c := config(both)
	c.ReopenAfter = 2
	play(t, c, `
		0 submit 1a, 2a; > 1a#1.; < 1A#1.; 1a=A; > 2a#2.; < 2A#2.; 2a=A; submit 2b, 2c; > 2b#3.
		100 2b no-reply?; > 2c#4.
		200 2c no-reply?; submit 1b; > 1b#5.
		300 close; 1b no-reply?; FAILED; STARTING; open; READY`)
}

func TestUnitsThatMayNotExistDoNotReopenTheLink(t *testing.T) {
	c := config(both)
	c.ReopenAfter = 2
	play(t, c, `
		0 submit 1a; > 1a#1.
		100 1a no-reply?; submit 2a; > 2a#2.
		200 2a no-reply?; submit 3a; > 3a#3.
		300 3a no-reply?; submit 1b; > 1b#4.
		400 close; 1b no-reply?; FAILED; STARTING; open; READY`)
}

func TestMuteLinkIsReopenedOnceNobodyAsksForItsLiveUnit(t *testing.T) {
	c := config(both)
	c.DeadAfter, c.ReopenAfter = 1, 2
	play(t, c, `
		0 submit 2x; > 2x#1.; < 2X#1.; 2x=X; submit 1a; > 1a#2.
		100 1a no-reply?
		2000 submit 1b, 1c; > 1b#3.
		2100 1b no-reply?; > 1c#4.
		2200 close; 1c no-reply?; FAILED; STARTING; open; READY`)
}

func TestUnitThatHadOnlyBegunToFailHasThoseThatDiedMeanwhileProbed(t *testing.T) {
	c := config(both)
	c.DeadAfter = 2
	play(t, c, `
		0 submit 2x; > 2x#1.; < 2X#1.; 2x=X; submit 1a, 1b; > 1a#2.
		100 1a no-reply?; > 1b#3.
		200 1b no-reply?; submit 2a; > 2a#4.
		300 2a no-reply?; submit 1c, 2b; 1c dead; > 2b#5.; < 2B#5.; 2b=B; submit 1d; > 1d#6.`)
}

func TestUnitsThatNeverAnsweredDoNotKeepTheOthersWaiting(t *testing.T) {
	play(t, config(both), `
		0 submit 1a, 2a, 3a, 4a, 1b; > 1a#1.; < 1A#1.; 1a=A; > 2a#2.
		100 2a no-reply?; > 3a#3.
		200 3a no-reply?; > 1b#4.`)
}
