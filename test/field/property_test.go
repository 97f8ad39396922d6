//go:build linux

package field

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/devsdk/devsdk/linux"
	"github.com/devsdk/devsdk/proto/frame"
)

// fault is what befalls one reply.
type fault int

const (
	cut       fault = iota // it comes in two pieces
	noisy                  // it comes between runs of noise
	abandoned              // its command is cancelled between the pieces
	delayed                // its command times out between the pieces
	dropped                // it never comes
	damaged                // one of its bytes is wrong
	truncated              // its second piece never comes
)

// frames is the project's own protocol, to which an echo is a reply.
var frames = dialect{
	name: "frame", protocol: frame.Protocol{}, idSize: 32 + 5 + 4, namesCommands: true,
	question: func(p point) string { return fmt.Sprintf("%05d", p.n) },
	answer:   func(p point) string { return fmt.Sprintf("%05d", p.n) },
	request:  func(whole string, _ uint8, _ string) string { return whole },
	reply:    func(whole string, _ uint8, _ string) string { return whole },
}

var (
	checksummed = append([]dialect{frames, onPty(frames)}, buses...)
	unchecked   = []dialect{mbTCP, onPty(plainTCP), plainTCP, scpi, scpiTCP, at, atTCP}
)

// A hold must outlast a delayed reply, however slow the machine, but must run
// out for a lost one. So the two are tried apart.

func TestDelayedRepliesNeverReachAnotherCommand(t *testing.T) {
	t.Parallel()
	t.Run("checksum", func(t *testing.T) { each(t, checksummed, suffer(ample, cut, abandoned, delayed, noisy)) })
	t.Run("none", func(t *testing.T) { each(t, unchecked, suffer(ample, cut, abandoned, delayed)) })
}

func TestLostRepliesShiftNoOthers(t *testing.T) {
	t.Parallel()
	t.Run("checksum", func(t *testing.T) {
		each(t, checksummed, suffer(0, cut, abandoned, dropped, noisy, damaged, truncated))
	})
	t.Run("none", func(t *testing.T) { each(t, unchecked, suffer(0, cut, abandoned, dropped)) })
}

var seed = flag.Uint64("seed", 1, "seed of the property tests")

// suffer runs commands under random faults, and then some under none.
func suffer(hold time.Duration, faults ...fault) func(*bench) {
	return func(b *bench) {
		const stormy, calm = 60, 3
		b.Logf("replay with -seed %d", *seed)
		random := rand.New(rand.NewPCG(*seed, uint64(len(b.Name()))))
		b.open(linux.Options{Hold: hold, DeadAfter: -1, ReopenAfter: -1})
		var rest string  // of the previous reply, sent once the next command waits
		var lost [3]bool // by unit: its latest reply never came
		for n := range uint16(stormy + 1) {
			p, f := point{1 + uint8(random.IntN(2)), n}, faults[random.IntN(len(faults))]
			if n == stormy {
				p.unit, f = 1, cut
			}
			unit := b.unitOf(p)
			switch {
			case lost[unit] && f == dropped && !b.namesCommands:
				b.send(rest)
				b.missed(p)
				rest = ""
				continue
			case lost[unit]:
				b.send(rest)
				b.servedAfterLosses(point{p.unit, 1000 + n})
				rest = ""
			}
			rest, lost[unit] = b.endure(p, f, rest, random), f >= dropped
			if f == delayed && b.fencedDespiteIDs() {
				// The next command may need a fence, which must have time for its reply.
				next := b.ask(point{p.unit, 2000 + n})
				b.send(rest)
				next.servedAfterFences()
				rest = ""
			}
		}
		for n := range uint16(calm) {
			b.ask(point{1, stormy + n}).served()
		}
	}
}

// endure reads p under f, and returns what the device has yet to send.
func (b *bench) endure(p point, f fault, previous string, random *rand.Rand) (rest string) {
	b.Helper()
	timeout := ample
	if f >= delayed {
		timeout = 3 * time.Millisecond
	}
	c := b.ask(p, within(timeout))
	b.send(previous)
	reply := c.heard()
	// A line's last byte may be the LF of a CR LF, which its reader need not await.
	at := random.IntN(len(reply) - 1)
	switch f {
	case cut:
		b.send(reply[:at+1])
		time.Sleep(time.Millisecond) // to make two reads likely
		b.send(reply[at+1:])
		c.right()
	case noisy:
		b.send(noise(random, reply) + reply + noise(random, reply))
		c.right()
	case abandoned:
		b.send(reply[:at])
		c.cancel()
		return reply[at:]
	case delayed:
		b.send(reply[:at])
		c.timesOut()
		return reply[at:]
	case dropped:
		c.timesOut()
	case damaged:
		b.send(reply[:at] + string([]byte{reply[at] ^ 1}) + reply[at+1:])
		c.unanswered()
	case truncated:
		b.send(reply[:at])
		c.timesOut()
	}
	return ""
}

// noise is random, or the false start of a reply.
func noise(random *rand.Rand, reply string) string {
	if random.IntN(3) == 0 {
		return reply[:random.IntN(4)]
	}
	out := make([]byte, random.IntN(8))
	for i := range out {
		out[i] = byte(random.Uint32())
	}
	return string(out)
}
