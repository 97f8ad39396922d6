package sim

import (
	"bytes"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/devsdk/devsdk/linux/internal/link"
)

// play runs a scene with no fault but those that it arranges. The device is behind a socket
// and answers fences, so the oracle allows no wrong reply. The scene begins once a first
// command has been served, and lasts for the given time.
func play(t *testing.T, dialectName string, length time.Duration, scene func(d *device)) *device {
	t.Helper()
	var transcript bytes.Buffer
	s := newSim(1, &transcript)
	i := slices.IndexFunc(dialects, func(d *dialect) bool { return d.name == dialectName })
	d := &device{sim: s, dialect: dialects[i], units: 1, registers: 1}
	d.treats = [2]treatment{answers, answers}
	d.Config = link.Config{
		Name: "d0", Protocol: d.dialect.protocol, Instance: 1, History: 1, Ingress: 64, Quota: 64, Window: 1,
		ReplyTimeout: 20 * ms, ConnectTimeout: time.Second, MinBackoff: ms, MaxBackoff: ms, ReopenAfter: -1, DeadAfter: -1,
	}
	require.NoError(t, s.attach(d))

	over := false
	begin := func(d *device) {
		d.owned.Start()
		d.after(500*ms, func() { d.ask(&command{}) })
		d.after(time.Second, func() { scene(d) })
		d.after(time.Second+length, func() {
			over = true
			d.Wake()
		})
	}
	s.phase("scene", begin, func(*device) bool { return over })
	_, err := s.finishRun()
	require.NoError(t, err, "%s", &transcript)
	return d
}

// ask queues c, and returns it.
func (d *device) ask(c *command) *command {
	c.unit = d.someUnit()
	d.queue(c, time.Second)
	return c
}

// lose queues a command that the device never answers.
func (d *device) lose() { d.ask(&command{}).answer = nil }

// poll queues a command now, and more at intervals.
func (d *device) poll(commands int, every time.Duration) {
	for n := range commands {
		d.after(time.Duration(n)*every, func() { d.ask(&command{}) })
	}
}

// The rest of the line must not become the start of the next reply.
func TestNetworkStallsInTheMiddleOfALine(t *testing.T) {
	const reply = "\r\n+X: 2\r\n\r\nOK\r\n"
	for _, spared := range []int{4, len(reply) - len("K\r\n")} {
		// The stalls end around the time when the line and its hold are given up.
		for length := 230 * ms; length < 350*ms; length += 15 * ms {
			d := play(t, "at", 4*time.Second, func(d *device) {
				d.spared = spared
				d.stall(towardsDriver, length)
				d.after(ms, func() { d.unacknowledged = 0 }) // it began just after the request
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
			d := play(t, "at", 4*time.Second, func(d *device) {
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
					d.after(time.Duration(n)*50*ms, func() { d.ask(&command{urgent: true, hasBody: n%3 == 1}) })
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

// An exception fits a read of any length, so each would strike out the read before it.
func TestRefusedReadsOfTwoLengthsGetTheirExceptionsAfterALoss(t *testing.T) {
	var last *command
	play(t, "modbus-rtu", 2*time.Second, func(d *device) {
		d.lose()
		for n := range 10 {
			d.after(time.Duration(n+1)*100*ms, func() {
				d.registers = 2 - n%2
				last = d.ask(&command{refused: true})
			})
		}
	})
	require.True(t, last.served, "the exceptions are proved again")
}

func TestUnitThatHasAnsweredTwoFencesIsNeverForgiven(t *testing.T) {
	d := play(t, "at", 2*time.Minute, func(d *device) {
		// The modem has answered the first fence after the connect. Now it shows the second.
		d.treats[0] = ignores
		d.lose()
		d.poll(100, 100*ms)
		d.after(15*time.Second, func() {
			d.treats[1] = ignores
			d.lose()
			d.poll(600, 100*ms)
		})
		d.after(100*time.Second, func() { d.treats = [2]treatment{answers, answers} })
	})
	require.Zero(t, d.owned.Status().Replies.Forgiven, "it is never forgiven")
}
