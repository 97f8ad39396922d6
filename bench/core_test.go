package bench

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/devsdk/devsdk/core"
)

const batch = 64

type machine struct {
	*core.Machine
	out      core.Outbox
	admitted []core.Admission
	command  core.Command
}

func newMachine(b *testing.B) *machine {
	m := &machine{command: core.Command{Payload: make([]byte, 5), Receiver: core.LastOnly(core.ReceiverFunc(func(core.Event) {}))}}
	var err error
	m.Machine, err = core.NewMachine(core.Config{Ingress: batch, Quota: batch, History: 64, MaxPayload: 253}, &m.out)
	require.NoError(b, err)
	b.ReportAllocs()
	return m
}

// BenchmarkSlots is a slot claimed, filled and released, by way of a rejection.
func BenchmarkSlots(b *testing.B) {
	m := newMachine(b)
	for b.Loop() {
		if _, err := m.Slots().Submit(&m.command, 0, 1); err != nil {
			b.Fatal(err)
		}
		m.Admit(nil, 0)
		m.out = m.out[:0]
	}
}

// BenchmarkCore is a command's whole life in the machine, among 64 live ones.
func BenchmarkCore(b *testing.B) {
	m := newMachine(b)
	m.Up()
	for now := core.Time(1); b.Loop(); now++ {
		if _, err := m.Slots().Submit(&m.command, now, now+2*batch); err != nil {
			b.Fatal(err)
		}
		if now%batch != 0 {
			continue
		}
		m.admitted = m.Admit(m.admitted[:0], now)
		for _, a := range m.admitted {
			if !m.Complete(a.Ticket, nil, now) {
				b.Fatal("not completed")
			}
		}
		m.out = m.out[:0]
	}
}
