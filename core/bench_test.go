package core_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/devsdk/devsdk/core"
)

// bench plays the owner of a ready machine, and keeps a transcript of events.
type bench struct {
	*testing.T
	*core.Machine
	out   core.Outbox
	heard []string
}

func newBench(t *testing.T, quota int) *bench {
	b := &bench{T: t}
	var err error
	b.Machine, err = core.NewMachine(core.Config{Instance: 7, Ingress: 4, Quota: quota, History: 64, MaxPayload: 8}, &b.out)
	require.NoError(t, err)
	b.Up()
	t.Cleanup(func() { require.NoError(t, b.Books().Check()) })
	return b
}

func (b *bench) Receive(e core.Event) {
	b.heard = append(b.heard, fmt.Sprintf("%c %v", rune(e.Tag), e.Kind))
}

func (b *bench) queue(c core.Command, deadline core.Time) core.Ticket {
	b.Helper()
	t, err := b.Slots().Submit(&c, 0, deadline)
	require.NoError(b, err)
	return t
}

func (b *bench) submit(name rune, deadline core.Time) core.Ticket {
	b.Helper()
	return b.queue(core.Command{Tag: uint64(name), Receiver: b}, deadline)
}

// start submits a command and has it admitted at time 0.
func (b *bench) start(name rune, deadline core.Time) core.Ticket {
	b.Helper()
	t := b.submit(name, deadline)
	b.Admit(nil, 0)
	return t
}

// reply returns "" if it ended the command, or else what it was counted as.
func (b *bench) reply(t core.Ticket, now core.Time) string {
	if b.Complete(t, nil, now) {
		return ""
	}
	return b.Stray(t)
}

// expect delivers the outbox and checks what has been heard since last time.
func (b *bench) expect(events ...string) {
	b.Helper()
	for _, d := range b.out {
		d.Receiver.Receive(d.Event)
	}
	require.Equal(b, events, b.heard, "events heard")
	b.out, b.heard = nil, nil
}
