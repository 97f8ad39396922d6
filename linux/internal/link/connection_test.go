package link_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/linux/internal/link"
	"github.com/devsdk/devsdk/linux/internal/owner"
	"github.com/devsdk/devsdk/proto"
)

func backingOff() link.Config {
	c := config(ids)
	c.MinBackoff, c.MaxBackoff = 100*ms, 800*ms
	return c
}

func TestBackoffDoublesToItsLimit(t *testing.T) {
	b := newBench(t, backingOff())
	opens := []core.Time{0}
	b.note = func(step string, _ ...any) {
		if step == "open" {
			opens = append(opens, b.now)
		}
	}
	b.do("refuse")
	b.do("hangup")
	b.runTo(core.Time(5 * time.Second))
	for i, most := range []time.Duration{100 * ms, 200 * ms, 400 * ms, 800 * ms, 800 * ms, 800 * ms} {
		pause := time.Duration(opens[i+1] - opens[i])
		require.GreaterOrEqual(t, pause, most/2, "attempt %d", i)
		require.Less(t, pause, most, "attempt %d", i)
	}
	require.Equal(t, owner.Down, b.device.Condition())
}

func TestNoBackoffAfterAGoodReplyOrAnIdleConnection(t *testing.T) {
	play(t, backingOff(), `
		0 submit a; > a#1.; < A#1.; a=A; hangup; close; FAILED; STARTING; open; READY
		1000 hangup; close; FAILED; STARTING; open; READY
		2000 hangup; close; FAILED; STARTING; open; READY
		2001 hangup; close; FAILED; submit b; b down`)
}

func TestPeerThatClosesEachConnectionSoonIsBackedOffFrom(t *testing.T) {
	b := newBench(t, backingOff())
	for b.now < core.Time(8*time.Second) {
		if b.device.Condition() == owner.Ready {
			b.runTo(b.now.Add(110 * ms))
			b.do("hangup")
		}
		b.runTo(b.now.Add(ms))
	}
	require.Less(t, b.device.Status().Generation, uint32(8000/400+4), "the attempts are at least half of MaxBackoff apart")
}

func TestHoldSurvivesAReconnect(t *testing.T) {
	play(t, config(lines), `
		0 submit a; > a.
		10 recover; close; a down?; STARTING; open; READY; submit b
		200 > b.`)
}

func TestTailOfAReplyDoesNotEndAHold(t *testing.T) {
	play(t, config(lines), `
		0 submit a; > a.
		10 < +head.; hangup; close; a down?; FAILED; STARTING; open; READY; submit b
		20 < TAIL.
		200 > b.`)
}

func TestRecoverDoesNothingToADeviceThatWasStarting(t *testing.T) {
	c := config(lines)
	c.Setup = []core.Command{{Payload: []byte("hi")}}
	b := play(t, c, "0 open; > hi.")
	b.device.Recover()
	b.do("< HI.")
	s := b.device.Status()
	require.Equal(t, []any{core.StateReady, uint32(1)}, []any{s.State, s.Generation})
}

func TestFatalInputDropsTheLink(t *testing.T) {
	b := play(t, config(ids), `
		0 submit a; > a#1.; < $.A#1.; close; a down?; FAILED; STARTING; open; READY`)
	require.ErrorIs(t, b.causes["a"], core.ErrBadReply)
}

func TestSetupRunsAfterEveryConnectAndItsPause(t *testing.T) {
	c := window(ids, 4)
	c.Setup = []core.Command{{Payload: []byte("s"), NoReply: true}, {Payload: []byte("t")}}
	c.Quirks.ConnectPause = 30 * ms
	b := play(t, c, `
		0 open; submit a; a down
		30 > s#1.; > t#2.
		130 close; FAILED; STARTING; open
		160 > s#3.; > t#4.; < T#4.; READY`)
	require.ErrorContains(t, b.device.Status().LastError, "setup command 2: no reply")
}

func TestConnectionPerCommand(t *testing.T) {
	c := config(ids)
	c.Quirks.ConnectionPerCommand = true
	play(t, c, `
		0 hangup; close
		5 submit a, b mute, c; open; > a#1.
		6 < A#1.; close; a=A; open; > b#2.; drain; close; b=; open; > c#3.
		7 hangup; close; c down?; FAILED; STARTING; open; READY`)
}

func TestUsedConnectionClosesOnceItsLastWriteIsReaped(t *testing.T) {
	t.Run("the reply overtakes the completion", func(t *testing.T) {
		c := config(ids)
		c.Quirks.ConnectionPerCommand = true
		play(t, c, `
			0 lag; submit a, b; > a#1.
			5 < A#1.; a=A; close; open; > b#2.`)
	})
	t.Run("an abort follows the timeout", func(t *testing.T) {
		c := config(lines)
		c.Quirks.ConnectionPerCommand = true
		play(t, c, `
			0 submit a body=x; > a.
			100 a no-reply?; > ESC; close`)
	})
}

func TestStopLingersForAReplyThatIsOwed(t *testing.T) {
	const stopped = "0 submit a timeout=%s; > a.; stop; a cancelled?; STOPPING\n"
	for timeout, rest := range map[string]string{
		"100":  "50 < A.; close; CLOSED",
		"200":  "400 close; CLOSED",
		"5000": "2000 close; CLOSED",
	} {
		play(t, config(lines), fmt.Sprintf(stopped, timeout)+rest)
	}
	play(t, config(ids), "0 submit a; > a#1.; stop; close; a cancelled?; STOPPING; CLOSED")
}

func TestStopLingersWithoutAConnection(t *testing.T) {
	c := config(lines)
	c.NoReconnect = true
	const stopped = "0 submit a timeout=%s; > a.; hangup; close; a down?; FAILED; stop; STOPPING\n"
	play(t, c, fmt.Sprintf(stopped, "100")+"200 CLOSED")
	play(t, c, fmt.Sprintf(stopped, "5000")+"2000 CLOSED")
}

func TestStopKeepsACommandWithoutAReplyUntilOneShowsThatItLeft(t *testing.T) {
	play(t, config(lines), `
		1 submit a mute; > a.; a=; stop; drain; close; STOPPING; CLOSED`)
	play(t, config(lines), `
		1 submit a mute; > a.; a=
		2 submit b; > b.; < B.; b=B; stop; close; STOPPING; CLOSED`)
}

func TestRulesRefuseWhatCannotWork(t *testing.T) {
	for want, spoil := range map[string]func(*link.Config){
		"window 4097 is not from 1 to 4096": func(c *link.Config) { c.Window = 4097 },
		"window -1 is not":                  func(c *link.Config) { c.Window = -1 },
		"cannot be 2 where replies carry":   func(c *link.Config) { c.Window, c.Quirks.ZeroID = 2, true },
		"cannot be 2 where the hold":        func(c *link.Config) { c.Window, c.Quirks.Echo = 2, true },
		"needs a protocol with units":       func(c *link.Config) { c.Quirks.AnyUnit = true },
		"need a protocol with transaction":  func(c *link.Config) { *c = config(lines); c.Quirks.ZeroID = true },
		"from 1 byte to 512 MiB":            func(c *link.Config) { *c = config(proto.Traits{MaxMessage: 513 << 20}) },
		"protocol's Window 4097":            func(c *link.Config) { *c = config(proto.Traits{Match: proto.ByID, Window: 4097}) },
		"protocol's Window -1":              func(c *link.Config) { *c = config(proto.Traits{Window: -1}) },
		"need ByOrder":                      func(c *link.Config) { *c = config(proto.Traits{Match: proto.ByID, LongReplies: true}) },
		"command 1: invalid argument: a payload of 9 bytes": func(c *link.Config) {
			c.Setup = []core.Command{{Payload: []byte("12345"), Body: []byte("6789")}}
		},
		"is negative":  func(c *link.Config) { c.Setup = []core.Command{{ReplyTimeout: -1}} },
		"has no units": func(c *link.Config) { c.Setup = []core.Command{{Unit: 1}} },
		"a body needs": func(c *link.Config) { c.Setup = []core.Command{{Body: []byte{}}} },
	} {
		c := config(ids)
		spoil(&c)
		_, err := link.NewRules(c)
		require.ErrorIs(t, err, core.ErrInvalid, want)
		require.ErrorContains(t, err, want)
	}
}

func TestRulesAcceptTheirLimits(t *testing.T) {
	c := window(proto.Traits{Match: proto.ByID, MaxMessage: 512<<20 + 18}, 4096)
	c.Setup = []core.Command{{Payload: []byte("12345678")}}
	r, err := link.NewRules(c)
	require.NoError(t, err)
	require.Equal(t, c.Quota, r.Window, "the window is no wider than a quota that was given")

	c.Ingress, c.Quota = 0, 0
	r, err = link.NewRules(c)
	require.NoError(t, err)
	require.Equal(t, []int{4096, 4096, 4096}, []int{r.Window, r.Ingress, r.Quota}, "the defaults grow with the window")
}

func TestDeviceIsDownOnlyOnceAnAttemptHasFailed(t *testing.T) {
	c := config(ids)
	c.Setup = []core.Command{{Payload: []byte("s")}}
	b := newBench(t, c)
	for _, s := range []struct {
		step string
		want owner.Condition
	}{
		{"< *", owner.Connecting},
		{"< S#1.", owner.Ready},
		{"hangup", owner.Connecting},
		{"hangup", owner.Down},
		{"< S#3.", owner.Ready},
	} {
		b.do(s.step)
		require.Equal(t, s.want, b.device.Condition(), "after:%s", &b.transcript)
	}
}

func TestNoPauseAfterAReconnectWithNothingOwed(t *testing.T) {
	play(t, config(proto.Traits{Silence: 30 * ms}), `
		10 hangup; close; FAILED; STARTING; open; READY; < X.; submit a; > a.`)
}

func TestGreetingIsWaitedOutAndCountsAsNoReply(t *testing.T) {
	c := config(proto.Traits{Greeting: 30 * ms})
	play(t, c, `
		0 submit a
		20 < HELLO.
		50 > a.
		60 hangup; close; a down?; FAILED; STARTING; open; READY; submit b
		70 < HELLO.
		250 > b.`)
	play(t, c, `
		0 submit a
		20 < HELLO
		50 > a.
		60 < A.; a=A`)
	play(t, serial(c, 0), "0 submit a; > a.")
}

func TestEndlessGreetingIsCutShort(t *testing.T) {
	b := newBench(t, config(proto.Traits{Greeting: 30 * ms}))
	b.do("submit a")
	for range 51 {
		b.do("< !x.")
		b.runTo(b.now.Add(20 * ms))
	}
	require.Contains(t, b.transcript.String(), "\n1000 > a.")
}
