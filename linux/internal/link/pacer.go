package link

import (
	"time"

	"github.com/devsdk/devsdk/core"
)

const (
	// batchPause is longer than the pauses that USB adapters make inside a message.
	batchPause = 50 * time.Millisecond
	// longestGreeting keeps a device that never stops talking from never being asked.
	longestGreeting = time.Second
)

// pacer knows the earliest time for the next write, and when bytes will have left
// a serial line. It is told what happens on the wire, and applies the pauses.
type pacer struct {
	charTime     time.Duration // zero where no baud rate is known
	idleGap      time.Duration // from any input to a request
	commandGap   time.Duration // from a request, or its reply, to the next
	turnaround   time.Duration // after a command that has no reply
	connectPause time.Duration
	greeting     time.Duration // of quiet, on a new socket
	silence      time.Duration // the pause that ends a message of no known length
	pipelined    bool          // a request may follow another before its reply
	datagrams    bool          // each request is a write of its own

	pausedTo core.Time
	quietAt  core.Time // when a message that is arriving counts as abandoned; zero without one
	lineFree core.Time // when a serial port will have sent all that it was given

	// A greeting lasts until greetingEnd, which input puts off as far as greetingLimit.
	greetingEnd, greetingLimit core.Time

	tail      tailState
	tailUntil core.Time
}

// tailState follows a reply whose start may have been lost with a connection. Its
// tail can read as several replies, as a block that holds the terminator does, so
// only a pause shows that it is over.
type tailState uint8

const (
	tailNone     tailState = iota
	tailExpected           // on the next connection
	tailPossible           // input before tailUntil may be that tail
)

func newPacer(r *Rules) pacer {
	p := pacer{
		charTime: r.Medium.CharTime, idleGap: r.Traits.Gap, commandGap: max(r.Traits.Gap, r.Quirks.Gap),
		turnaround: r.Traits.Turnaround, connectPause: r.Quirks.ConnectPause, silence: r.Traits.Silence,
		pipelined: r.Window > 1, datagrams: r.Datagrams,
	}
	if !r.LocalPort && !r.Datagrams {
		p.greeting = r.Traits.Greeting
	}
	return p
}

// notBefore returns the earliest time for the next write.
func (p *pacer) notBefore() core.Time { return max(p.pausedTo, p.quietAt, p.greetingEnd) }

// inGreeting reports whether input that comes now is part of a greeting.
func (p *pacer) inGreeting(now core.Time) bool { return now < p.greetingEnd }

// wireTime is how long n bytes take on a serial line.
func (p *pacer) wireTime(n int) time.Duration { return time.Duration(n) * p.charTime }

// batches reports whether several requests may go out in one write.
func (p *pacer) batches() bool { return p.commandGap == 0 && !p.datagrams }

func (p *pacer) pause(from core.Time, d time.Duration) {
	if d > 0 {
		p.pausedTo = max(p.pausedTo, from.Add(d))
	}
}

// cutOff records that the connection closed while a reply was awaited.
func (p *pacer) cutOff() { p.tail = tailExpected }

// connected records a new connection. A reply that was cut off may come for as
// long as patience.
func (p *pacer) connected(now core.Time, patience time.Duration) {
	p.pause(now, p.connectPause)
	if p.greeting > 0 {
		p.greetingEnd, p.greetingLimit = now.Add(p.greeting), now.Add(max(longestGreeting, 2*p.greeting))
	}
	if p.tail == tailExpected {
		p.tail, p.tailUntil = tailPossible, now.Add(patience)
	}
}

// heard records n bytes of input.
func (p *pacer) heard(n int, now core.Time) {
	p.pause(now, p.idleGap)
	if p.inGreeting(now) {
		p.greetingEnd = max(p.greetingEnd, min(now.Add(p.greeting), p.greetingLimit))
	}
	if p.tail == tailPossible && now < p.tailUntil {
		p.pause(now, p.silence)
		p.tailUntil = p.tailUntil.Add(p.wireTime(n))
	}
}

// inMessage records whether the input, which last grew at lastAt, stops inside a
// message. On a shared bus a request would collide with the rest of it.
func (p *pacer) inMessage(inside bool, lastAt core.Time) {
	if p.quietAt = 0; inside {
		p.quietAt = lastAt.Add(max(p.silence, batchPause))
	}
}

// forgetTail is for when the next exchange begins.
func (p *pacer) forgetTail() { p.tail = tailNone }

// sent records that the kernel has a request of the given size, and returns when
// it will have left. inWindow is the size of all requests that are unanswered:
// replies prove that bytes have left, on a pty sooner than the baud rate says.
func (p *pacer) sent(size, inWindow int, now core.Time) core.Time {
	p.lineFree = min(max(p.lineFree, now).Add(p.wireTime(size)), now.Add(p.wireTime(inWindow)))
	if p.pipelined {
		p.pause(p.lineFree, p.commandGap)
	}
	return p.lineFree
}

// exchangeEnded records that a command has left the window.
func (p *pacer) exchangeEnded(noReply bool, now core.Time) {
	p.pause(now, p.commandGap)
	if noReply {
		p.pause(now, p.turnaround)
	}
}
