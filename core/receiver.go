package core

import (
	"time"
	"weak"
)

// Receiver is given a command's events. Receive runs on the owner, which serves
// every device of the loop, so it must not block.
type Receiver interface {
	Receive(Event)
}

// ReceiverFunc makes a function a [Receiver].
type ReceiverFunc func(Event)

// Receive calls f.
func (f ReceiverFunc) Receive(e Event) { f(e) }

// LastOnly returns a receiver that passes r exactly one event for each ticket:
// its rejection or its ending. Make it once and use it for many commands.
func LastOnly(r Receiver) Receiver { return &lastOnly{r} }

type lastOnly struct{ next Receiver }

func (l *lastOnly) Receive(e Event) {
	if e.Last() {
		l.next.Receive(e)
	}
}

// Weak returns a receiver that passes events to r without keeping r alive.
// Once r has been collected its events are skipped; its commands still end.
func Weak[T any, P interface {
	*T
	Receiver
}](r P) Receiver {
	ref := weak.Make((*T)(r))
	return ReceiverFunc(func(e Event) {
		if r := ref.Value(); r != nil {
			P(r).Receive(e)
		}
	})
}

// Outbox holds the events that the owner has decided and not yet delivered,
// oldest first. Machines with the same owner may share one. It is only for runtimes.
type Outbox []Delivery

// Reset empties the outbox, and lets go of its receivers, replies and causes.
func (o *Outbox) Reset() {
	for i := range *o {
		d := &(*o)[i]
		d.Receiver, d.Event.Payload, d.Event.Err = nil, nil, nil
	}
	*o = (*o)[:0]
}

// add appends a delivery that may still have the fields of an earlier one.
func (o *Outbox) add() *Delivery {
	n := len(*o)
	if n == cap(*o) {
		*o = append(*o, Delivery{})
	}
	*o = (*o)[:n+1]
	return &(*o)[n]
}

// Delivery is an event and its receiver, which may be nil. It is only for runtimes.
type Delivery struct {
	Receiver Receiver
	Event    Event
	Latency  time.Duration // from Submit to the reply, if the event is Completed
}
