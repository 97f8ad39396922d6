package sim

import (
	"cmp"
	"io"
	"log/slog"
	"time"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/linux/internal/backend"
	"github.com/devsdk/devsdk/linux/internal/link"
	"github.com/devsdk/devsdk/linux/internal/owner"
	"github.com/devsdk/devsdk/proto"
)

const (
	ms              = time.Millisecond
	shortestTimeout = 10 * ms // of any request
	maxUnits        = 3
)

// device is one link with all that surrounds it.
type device struct {
	*sim
	link.Config
	dialect *dialect
	units   int
	setup   command // what each sending of the setup command starts from

	registers int // that each Modbus command reads; zero if that varies

	rules *link.Rules
	owned *owner.Device
	port  port

	caller
	oracle
	wire
	peer
	network
	backlog
	fencing
}

// chooseDevice returns a device that has yet to be attached.
func (s *sim) chooseDevice(name string) *device {
	d := &device{sim: s, dialect: pick(&s.dice, dialects...), units: 1}
	if d.dialect.units {
		d.units += s.IntN(maxUnits)
		d.registers = pick(&s.dice, 0, 0, 1, 2, 4)
	}
	d.chooseOptions(name)
	d.chooseQuirks()
	d.chooseFences()
	d.chooseHabits()
	return d
}

// attach gives d to the owner.
func (s *sim) attach(d *device) error {
	d.port.device, d.port.far = d, d
	d.commands = []*command{nil} // 0 is the setup command's number
	for i := range d.records {
		d.records[i].inStep = true
	}
	s.devices = append(s.devices, d)
	s.logf(d.Name, "%s, %d units, %+v", d.dialect.name, d.units, d.Config)
	s.logf(d.Name, "fences get %v, %+v", d.treats, d.habits)

	var err error
	d.NoShortPath = s.noShortPath
	d.rules, err = link.NewRules(d.Config)
	if err != nil {
		return err
	}
	hooks := owner.Hooks{
		Published:   func() {},
		Closed:      d.onClosed,
		State:       d.onState,
		Unsolicited: func([]byte) { d.inCallback() },
	}
	if s.oneIn(50) {
		hooks.Logger = slog.New(slog.NewTextHandler(io.Discard, &slog.HandlerOptions{Level: owner.LevelTrace}))
	}
	d.owned, err = s.loop.NewDevice(backend.Endpoint{NewPort: d.newPort}, d.rules, link.Memory{}, hooks)
	return err
}

func (d *device) chooseOptions(name string) {
	r := &d.dice
	d.Config = link.Config{
		Name: name, Protocol: d.dialect.protocol, Instance: r.Uint64(),
		Ingress: pick(r, 1, 3, 8), Quota: pick(r, 1, 2, 5, 16), History: pick(r, 1, 64), Window: 1,
		ReplyTimeout: pick(r, 20*ms, 100*ms), Hold: pick(r, 0, 0, 10*ms, 150*ms),
		ConnectTimeout: 200 * ms, MinBackoff: 10 * ms, MaxBackoff: pick(r, 10*ms, 400*ms), NoReconnect: r.oneIn(10),
		ReopenAfter: pick(r, -1, 2, 5), DeadAfter: pick(r, -1, 1, 3), ProbeEvery: pick(r, 0, 200*ms),
	}
	if r.oneIn(3) {
		d.Medium = pick(r, proto.Medium{Baud: 9600, CharTime: ms}, proto.Medium{Baud: 115200, CharTime: ms / 12})
		d.LocalPort = true
	}
	if r.oneIn(5) {
		d.setup = command{unit: d.someUnit()}
		d.compose(&d.setup)
		d.Setup = []core.Command{{Payload: d.setup.payload, Unit: d.setup.unit}}
	}
}

func (d *device) chooseQuirks() {
	r, q := &d.dice, &d.Quirks
	tcp := d.dialect.ids && d.dialect.units
	q.ConnectPause, q.Gap = pick(r, 0, 0, 0, 15*ms), pick(r, 0, 0, 0, 4*ms)
	q.ConnectionPerCommand, q.Echo = r.oneIn(10), r.oneIn(10)
	q.AnyUnit = d.dialect.units && r.oneIn(8)
	q.ZeroID, q.HoldUnits = tcp && r.oneIn(8), tcp && r.oneIn(8)
	if d.fair {
		*q = link.Quirks{}
	}
	if !d.holds() && !q.ConnectionPerCommand && !q.Echo {
		d.Window = pick(r, 1, 1, 2, 4, 16)
	}
}

func (d *device) chooseHabits() {
	r := &d.dice
	d.server, d.dropsWhenBusy = r.oneIn(2), r.oneIn(3)
	d.echoes = d.Quirks.Echo
	if d.dialect.findsEcho && d.LocalPort && d.Fence != link.NoFence && r.oneIn(4) {
		d.echoes = true
	}
	if d.dialect.units && r.oneIn(4) {
		d.givesUpAfter = pick(r, 8*ms, d.ReplyTimeout/2, 3*d.ReplyTimeout/2)
	}
	// The driver guards against such a converter by fences, or else by holds.
	byDefault := d.dialect.ids && d.dialect.units && d.hasFences()
	d.stampsNewest = d.Quirks.HoldUnits || byDefault && !r.oneIn(3)
	if !d.LocalPort && r.oneIn(3) {
		d.greets = d.dialect.greeting[:r.IntN(len(d.dialect.greeting)+1)]
		d.greetsFirst = r.oneIn(3)
	}
	d.onlyUrgent, d.watchesChanges = r.oneIn(8), r.oneIn(3)
}

// holds reports whether the settings hold a unit after a timeout.
func (d *device) holds() bool { return !d.dialect.ids || d.Quirks.ZeroID || d.Quirks.HoldUnits }

// ambiguous reports whether one command's reply can pass for another's.
func (d *device) ambiguous() bool { return d.holds() || d.stampsNewest }

func (d *device) holdOf(c *command) time.Duration { return cmp.Or(d.Hold, c.timeout) }

func (d *device) someUnit() uint8 {
	if !d.dialect.units {
		return 0
	}
	return uint8(1 + d.IntN(d.units))
}
