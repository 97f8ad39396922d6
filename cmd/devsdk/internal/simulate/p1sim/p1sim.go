//go:build linux

// Package p1sim makes a loopback device that talks like the P1 port of a DSMR 5 meter.
package p1sim

import (
	"cmp"
	"context"
	"math/rand/v2"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/devsdk/devsdk/internal/address"
	"github.com/devsdk/devsdk/internal/sleep"
	"github.com/devsdk/devsdk/linux/loopback"
	"github.com/devsdk/devsdk/proto/p1"
)

const (
	interval = time.Second

	// pushWait is how long a telegram waits for a client, or for one to read.
	pushWait = interval / 5

	splitPause    = 50 * time.Millisecond
	defaultLateBy = 1400 * time.Millisecond
)

// Meter is a running simulated meter.
type Meter struct {
	device *loopback.Device
	faults loopback.Faults
	lateBy time.Duration
	dice   *rand.Rand

	stop    context.CancelFunc
	running sync.WaitGroup
}

// Start starts a meter that sends a telegram each second. The faults are drawn for each
// telegram. A late one holds up those behind it, and a stale one follows half of another.
func Start(o loopback.Options) (*Meter, error) {
	o.Protocol = p1.Protocol{}
	o.NewResponder = func() loopback.Responder { return deaf{} }
	device, err := loopback.Start(o)
	if err != nil {
		return nil, err
	}
	ctx, stop := context.WithCancel(context.Background())
	m := &Meter{device: device, faults: o.Faults, lateBy: cmp.Or(o.LateBy, defaultLateBy), stop: stop}
	m.dice = rand.New(rand.NewPCG(o.Seed, 0))
	m.running.Go(func() { m.run(ctx) })
	return m, nil
}

// Address returns the address that a client opens.
func (m *Meter) Address() string { return m.device.Address() }

// Close stops the meter, and removes the files that it made.
func (m *Meter) Close() error {
	m.stop()
	m.running.Wait()
	return m.device.Close()
}

func (m *Meter) run(ctx context.Context) {
	ticks := time.NewTicker(interval)
	defer ticks.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case now := <-ticks.C:
			m.dropUnread()
			m.send(ctx, telegramAt(now))
		}
	}
}

// send sends a telegram, which it may alter, as the faults decide.
func (m *Meter) send(ctx context.Context, telegram []byte) {
	if m.suffers(m.faults.Disconnect) {
		m.device.Vanish()
		_ = m.device.Return() // if another has taken the address, nobody hears this meter
		return
	}
	if m.suffers(m.faults.Drop) {
		return
	}
	if m.suffers(m.faults.Late) {
		_ = sleep.For(ctx, m.lateBy)
	}
	if m.suffers(m.faults.Stale) {
		m.push(ctx, telegram[:len(telegram)/2])
	}
	if m.suffers(m.faults.Corrupt) {
		telegram[m.dice.IntN(len(telegram)-len("\r\n"))] ^= 1
	}
	if m.suffers(m.faults.Duplicate) {
		telegram = append(telegram, telegram...)
	}
	if m.suffers(m.faults.Split) {
		cut := 1 + m.dice.IntN(len(telegram)-1)
		m.push(ctx, telegram[:cut])
		_ = sleep.For(ctx, splitPause)
		telegram = telegram[cut:]
	}
	m.push(ctx, telegram)
}

func (m *Meter) suffers(chance float64) bool { return m.dice.Float64() < chance }

func (m *Meter) push(ctx context.Context, data []byte) {
	ctx, cancel := context.WithTimeout(ctx, pushWait)
	defer cancel()
	_ = m.device.Push(ctx, data) // a meter does not care whether anybody listens
}

// dropUnread empties a pty, which unlike a wire would keep each telegram for its next client.
func (m *Meter) dropUnread() {
	a, err := address.Parse(m.Address())
	if err != nil || a.Kind != address.Serial {
		return
	}
	port, err := unix.Open(a.Path, unix.O_RDONLY|unix.O_NOCTTY|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	if err != nil { // a client has it for itself, and so is reading
		return
	}
	defer unix.Close(port)
	_ = unix.IoctlSetInt(port, unix.TCFLSH, unix.TCIFLUSH) // which a pty never refuses
}

// deaf ignores all that a client sends.
type deaf struct{}

func (deaf) Next(in []byte, _ *loopback.Request) (n int, found bool) { return len(in), false }
func (deaf) Answer(dst []byte, _ loopback.Request, _ []byte) []byte  { return dst }
