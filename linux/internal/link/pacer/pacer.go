// Package pacer knows the earliest time for a link's next write, and when bytes will
// have left a serial line. It is told what happens on the wire, and applies the pauses.
package pacer

import (
	"time"

	"github.com/devsdk/devsdk/core"
)

const (
	// BatchPause is longer than the pauses that USB adapters make inside a message.
	BatchPause = 50 * time.Millisecond
	// longestGreeting keeps a device that never stops talking from never being asked.
	longestGreeting = time.Second
)

// Config has the pauses, any of which may be zero.
type Config struct {
	CharTime     time.Duration // zero where no baud rate is known
	IdleGap      time.Duration // from any input to a request
	CommandGap   time.Duration // from a request, or its reply, to the next
	Turnaround   time.Duration // after a command that has no reply
	ConnectPause time.Duration
	Greeting     time.Duration // of quiet, on a new connection
	Silence      time.Duration // the pause that ends a message of no known length
	Pipelined    bool          // a request may follow another before its reply
}

// Pacer applies a Config.
type Pacer struct {
	config Config

	pausedTo core.Time
	quietAt  core.Time // when a message that is arriving counts as abandoned; zero without one
	lineFree core.Time // when a serial port will have sent all that it was given

	// A greeting lasts until greetingEnd, which input puts off as far as greetingLimit.
	greetingEnd, greetingLimit core.Time
}

// New returns a pacer that allows a write at once.
func New(c Config) Pacer { return Pacer{config: c} }

// NotBefore returns the earliest time for the next write.
func (p *Pacer) NotBefore() core.Time { return max(p.pausedTo, p.quietAt, p.greetingEnd) }

// InGreeting reports whether input that comes now is part of a greeting.
func (p *Pacer) InGreeting(now core.Time) bool { return now < p.greetingEnd }

// GreetingOver reports whether input that came at lastAt was the end of a greeting.
func (p *Pacer) GreetingOver(lastAt, now core.Time) bool {
	return p.InGreeting(lastAt) && now >= lastAt.Add(p.config.Greeting)
}

// WireTime is how long n bytes take on a serial line.
func (p *Pacer) WireTime(n int) time.Duration { return time.Duration(n) * p.config.CharTime }

// Batches reports whether a request may follow another with no pause.
func (p *Pacer) Batches() bool { return p.config.CommandGap == 0 }

// Paces reports whether a request takes time to leave, or needs a pause after it. If not, Sent
// need not be called.
func (p *Pacer) Paces() bool { return p.config.CharTime > 0 || p.config.CommandGap > 0 }

// Pause puts off the next write until d after from.
func (p *Pacer) Pause(from core.Time, d time.Duration) {
	if d > 0 {
		p.pausedTo = max(p.pausedTo, from.Add(d))
	}
}

// Connected records a new connection.
func (p *Pacer) Connected(now core.Time) {
	p.Pause(now, p.config.ConnectPause)
	if quiet := p.config.Greeting; quiet > 0 {
		p.greetingEnd = now.Add(quiet)
		p.greetingLimit = now.Add(max(longestGreeting, 2*quiet))
	}
}

// Heard records input.
func (p *Pacer) Heard(now core.Time) {
	p.Pause(now, p.config.IdleGap)
	if p.InGreeting(now) {
		p.greetingEnd = max(p.greetingEnd, min(now.Add(p.config.Greeting), p.greetingLimit))
	}
}

// InMessage records whether the input, which last grew at lastAt, stops inside a
// message. On a shared bus a request would collide with the rest of it.
func (p *Pacer) InMessage(inside bool, lastAt core.Time) {
	p.quietAt = 0
	if inside {
		p.quietAt = lastAt.Add(max(p.config.Silence, BatchPause))
	}
}

// Sent records that the kernel has a request of the given size, and returns when
// it will have left. inWindow is the size of all requests that are unanswered:
// replies prove that bytes have left, on a pty sooner than the baud rate says.
func (p *Pacer) Sent(size, inWindow int, now core.Time) core.Time {
	p.lineFree = min(max(p.lineFree, now).Add(p.WireTime(size)), now.Add(p.WireTime(inWindow)))
	if p.config.Pipelined {
		p.Pause(p.lineFree, p.config.CommandGap)
	}
	return p.lineFree
}

// ExchangeEnded records that a command has left the window.
func (p *Pacer) ExchangeEnded(noReply bool, now core.Time) {
	p.Pause(now, p.config.CommandGap)
	if noReply {
		p.Pause(now, p.config.Turnaround)
	}
}
