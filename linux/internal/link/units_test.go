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
		199 submit 1b; 1b dead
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
