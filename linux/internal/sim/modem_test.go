package sim

import (
	"bytes"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/devsdk/devsdk/linux/internal/link"
)

// withModem runs a scene against a modem behind a socket, with no fault but those that
// the scene arranges. The modem answers both fences, so the oracle allows no wrong reply.
// The scene begins a second after the connect, and has four more in which to play.
func withModem(t *testing.T, scene func(d *device)) *device {
	t.Helper()
	var transcript bytes.Buffer
	s := newSim(1, &transcript)
	at := dialects[slices.IndexFunc(dialects, func(d *dialect) bool { return d.name == "at" })]
	d := &device{sim: s, dialect: at, units: 1}
	d.treats = [2]treatment{answers, answers}
	d.Config = link.Config{
		Name: "d0", Protocol: at.protocol, Instance: 1, History: 1, Ingress: 64, Quota: 64, Window: 1,
		ReplyTimeout: 20 * ms, ConnectTimeout: time.Second, MinBackoff: ms, MaxBackoff: ms, ReopenAfter: -1, DeadAfter: -1,
	}
	require.NoError(t, s.attach(d))

	over := false
	begin := func(d *device) {
		d.owned.Start()
		d.after(500*ms, func() { d.queue(&command{}, time.Second) }) // settles the greeting
		d.after(time.Second, func() { scene(d) })
		d.after(5*time.Second, func() {
			over = true
			d.Wake()
		})
	}
	s.phase("scene", begin, func(*device) bool { return over })
	_, err := s.finishRun()
	require.NoError(t, err, "%s", &transcript)
	return d
}

// poll queues a command now, and more at intervals. Every third has a body.
func (d *device) poll(commands int, every time.Duration) {
	for n := range commands {
		d.after(time.Duration(n)*every, func() { d.queue(&command{hasBody: n%3 == 2}, time.Second) })
	}
}

// The rest of the line must not become the start of the next reply.
func TestNetworkStallsInTheMiddleOfALine(t *testing.T) {
	const reply = "\r\n+X: 2\r\n\r\nOK\r\n"
	for _, spared := range []int{4, len(reply) - len("K\r\n")} {
		// The longer stalls outlast the hold and the silence that ends a line.
		for length := 30 * ms; length < 400*ms; length += 45 * ms {
			d := withModem(t, func(d *device) {
				d.spared = spared
				d.stall(towardsDriver, length)
				d.poll(40, 20*ms)
			})
			require.True(t, d.commands[41].served, "service resumes")
		}
	}
}

// A modem that was sent commands on a closed connection works through them all, but only
// its answers to aborted bodies are handed over. The pauses between those are long.
func TestBacklogFromAClosedConnectionIsPartlyHandedOver(t *testing.T) {
	for closeAt := 100 * ms; closeAt < 600*ms; closeAt += 150 * ms {
		for takes := 10 * ms; takes < 100*ms; takes += 20 * ms {
			d := withModem(t, func(d *device) {
				start, first := d.now, len(d.commands)
				d.script = func(c *command) time.Duration {
					switch {
					case c.number == first:
						return closeAt + 150*ms
					case c.sentAt < start.Add(closeAt):
						return takes
					}
					return ms
				}
				// Urgent commands wait for no fence, so they all reach the modem.
				for n := range int(closeAt / (50 * ms)) {
					d.after(time.Duration(n)*50*ms, func() { d.queue(&command{urgent: true, hasBody: n%3 == 1}, time.Second) })
				}
				d.after(closeAt, func() {
					d.owned.Recover()
					d.poll(60, 40*ms)
				})
			})
			require.True(t, d.commands[len(d.commands)-2].served, "service resumes")
		}
	}
}
