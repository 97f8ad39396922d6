//go:build linux

package mqtt

import "time"

const (
	// burstAllowance is how many messages may go at once. It is half of what Mosquitto queues
	// for a subscriber by default.
	burstAllowance = 500

	// Further messages go at slowestRate a second, or as fast as it takes for a whole site to
	// go within longestBurst, which leaves room in the 5 s of a stop.
	slowestRate  = 2000
	longestBurst = 3 * time.Second

	shortestPause = 10 * time.Millisecond
)

// pacer spreads a burst of messages over time, so that a slow subscriber can keep up.
type pacer struct {
	interval time.Duration // between two messages
	due      time.Time     // of the latest message
}

// expect sets the rate for bursts of up to so many messages.
func (p *pacer) expect(messages int) {
	p.interval = min(time.Second/slowestRate, longestBurst/time.Duration(max(messages, 1)))
}

// pause counts a message, and returns how long to wait before sending it. Short waits are
// saved up, so that messages leave in batches.
func (p *pacer) pause(now time.Time) time.Duration {
	if earliest := now.Add(-burstAllowance * p.interval); p.due.Before(earliest) {
		p.due = earliest
	}
	p.due = p.due.Add(p.interval)
	if wait := p.due.Sub(now); wait >= shortestPause {
		return wait
	}
	return 0
}
