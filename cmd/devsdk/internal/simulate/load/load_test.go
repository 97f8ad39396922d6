//go:build linux

package load

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/internal/testrig"
	"github.com/devsdk/devsdk/ledger"
	"github.com/devsdk/devsdk/linux"
	"github.com/devsdk/devsdk/linux/loopback"
)

func config(address string) Config {
	return Config{
		Addresses: []string{address, address}, Options: linux.Options{ReplyTimeout: testrig.Patience},
		Work: Frames(MinFrame), Depth: 4, Count: 1000, Patience: testrig.Patience,
	}
}

func TestTheCountIsExactThroughDisconnects(t *testing.T) {
	for _, rate := range []float64{0, 1e6} {
		c := config(testrig.Serve(t, loopback.Options{Faults: loopback.Faults{Disconnect: 0.02}}).Address())
		c.Rate = rate
		r, err := Run(testrig.Context(t), c)
		require.NoError(t, err)
		require.NoError(t, r.Err())
		require.EqualValues(t, c.Count, r.Accepted)
		require.Positive(t, r.Reconnects)
	}
}

func TestGivesUpOnALinkThatStaysDown(t *testing.T) {
	peer := testrig.Serve(t, loopback.Options{})
	c := config(peer.Address())
	c.Count, c.Rate, c.Patience = 1e9, 1000, time.Millisecond
	c.Progress = func(ledger.Books, time.Duration, int) { peer.Vanish() }
	r, err := Run(testrig.Context(t), c)
	require.NoError(t, err)
	require.NoError(t, r.Audit())
	require.ErrorIs(t, r.Err(), core.ErrLinkDown)
}

func TestTheAuditCanFail(t *testing.T) {
	good, err := Run(testrig.Context(t), config(testrig.Serve(t, loopback.Options{}).Address()))
	require.NoError(t, err)
	require.NoError(t, good.Audit())
	for name, spoil := range map[string]func(*Report){
		"a lost callback":    func(r *Report) { r.Tally.Events[core.Completed]-- },
		"an unbooked ticket": func(r *Report) { r.Tally.Tickets++ },
		"a wrong ending":     func(r *Report) { r.Completed--; r.Failed++ },
		"a ticket left live": func(r *Report) { r.Completed--; r.Live++; r.Tally.Events[core.Completed]-- },
		"a second ending": func(r *Report) {
			l := lane{run: new(run)}
			l.Receive(core.Event{Kind: core.Completed})
			r.Tally.Unowed = l.run.tally.Unowed
		},
	} {
		r := *good
		spoil(&r)
		require.Error(t, r.Audit(), name)
	}
}

func TestVerdicts(t *testing.T) {
	const others = "0000000000000012"
	zeros := "\x03\x14" + string(make([]byte, 20))
	for _, c := range []struct {
		work  Work
		reply string
		want  Verdict
	}{
		{Registers(1, 2, true), zeros, Wrong},
		{Registers(1, 2, false), zeros, Right},
		{Registers(1, 2, false), "\x83\x02", Refusal},
		{Lines(true), "anything", Wrong},
		{Lines(false), "anything", Right},
		{Lines(false), "devsdk " + others, Wrong},
		{Queries(true), "ANSWER X? 0000000000000011", Right},
		{Queries(true), "ANSWER X? " + others, Wrong},
		{ATCommands(true), "+ECHO: " + others + "\nOK", Wrong},
		{ATCommands(false), "ERROR", Refusal},
	} {
		request := c.work.command.Payload
		if c.work.stamp != nil {
			c.work.stamp(request, 0x11)
		}
		require.Equal(t, c.want, c.work.judge(request, []byte(c.reply)), "%q", c.reply)
	}
}
