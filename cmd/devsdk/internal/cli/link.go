//go:build linux

package cli

import (
	"bytes"
	"context"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/internal/app/config"
	"github.com/devsdk/devsdk/internal/app/owed"
	"github.com/devsdk/devsdk/linux"
)

// Link is the flags of every command that opens a link.
type Link struct {
	config.Link
	Unit             uint8   // of --unit, where a command takes just one
	unitList         *string // of --unit, where it takes several
	Trace, JSON, CSV bool
	capture          Capture
}

// AddModbus adds the flags of a command that speaks only Modbus.
func (l *Link) AddModbus(t *config.Table) { l.AddFor(t, config.ModbusProtocols) }

// AddFor adds the flags of a command that speaks some protocols.
func (l *Link) AddFor(t *config.Table, spoken config.Protocols) {
	l.Link.AddFor(t, spoken)
	l.addProcess(t)
}

// addProcess adds the flags that concern the whole process, and not one link.
func (l *Link) addProcess(t *config.Table) {
	l.Unit = 1
	t.Switch(&l.JSON, "json", "print JSON")
	t.Switch(&l.Trace, "trace", "log bytes and tickets to stderr")
	l.capture.AddFlag(t)
	AddBackend(t, &l.Base.Backend)
}

// AddUnits adds --unit, for a command that takes several.
func (l *Link) AddUnits(t *config.Table) {
	l.unitList = new("1")
	t.Text(l.unitList, "unit", "the unit, or a `list` such as 1,2,5-7")
}

// AddUnit adds --unit, for a command that takes just one.
func (l *Link) AddUnit(t *config.Table) {
	l.Unit = 1
	config.Int(t, &l.Unit, "unit", 0, 255, "the unit on a bus")
}

// Options is that of [config.Link], with a trace and a capture if they were asked for. It
// also fills in Units.
func (l *Link) Options(ctx context.Context, target string) (o linux.Options, err error) {
	if l.CSV && l.JSON {
		return o, config.Invalid("give --csv or --json, not both")
	}
	l.Units = []uint8{l.Unit}
	if l.unitList != nil {
		l.Units, err = config.ParseUnits("unit", strings.Split(*l.unitList, ","))
		if err != nil {
			return o, err
		}
	}
	o, err = l.Link.Options(target)
	if err != nil {
		return o, err
	}
	if l.Trace {
		o.Logger = slog.New(TraceHandler(Stderr, l.Name))
	}
	o.CheckSetup = l.setupCheck()
	o.Tap, err = l.capture.deviceTap(ctx, &l.Protocol)
	return o, err
}

// setupCheck fails the link for a refused setup command, or else reports it: once,
// however many connections there are, since this runs on the owner.
func (l *Link) setupCheck() func(int, []byte, error) error {
	each := len(l.Units)
	reported := make([]sync.Once, len(l.Setup)*each)
	return func(i int, _ []byte, refusal error) error {
		if refusal == nil || l.StrictSetup {
			return refusal
		}
		reported[i].Do(func() {
			Note(fmt.Sprintf("the setup command %.40q was refused: %v; to stop at that, add --strict-setup", l.Setup[i/each], refusal))
		})
		return nil
	}
}

// Command addresses a payload to the unit.
func (l *Link) Command(payload []byte) core.Command { return l.CommandTo(l.Unit, payload) }

// Progress returns the status line, which gives way to a trace.
func (l *Link) Progress() Progress {
	if l.Trace {
		return Progress{}
	}
	return NewProgress()
}

// Open opens the device, which starts from the replies that an earlier command was still
// owed. closeLink closes it, and leaves a note of what is owed then for the next command.
func (l *Link) Open(ctx context.Context, o linux.Options) (dev *linux.Device, closeLink func(), err error) {
	note := owed.UserFolder().Find(l.Target)
	o.Owed = note.Owed

	// An Open that fails returns no device, though a setup command's reply may be owed.
	var tried atomic.Pointer[linux.Device]
	o.OnState = func(d *linux.Device, _ core.State, _ error) { tried.Store(d) }
	dev, err = linux.Open(ctx, l.Target, o)
	if err != nil {
		if d := tried.Load(); d != nil && d.Owed() != nil && !bytes.Equal(d.Owed(), note.Owed) {
			LeaveNote(note, d.Owed())
		}
		return nil, nil, err
	}
	return dev, func() {
		_ = dev.Close() // which fails only in a callback
		LeaveNote(note, dev.Owed())
	}, nil
}

// LeaveNote only warns if it cannot, since the command has done what it was asked to.
func LeaveNote(note *owed.Note, replies []byte) {
	if err := note.Leave(replies); err != nil {
		Warn(err)
	}
}

// AddBackend adds --backend.
func AddBackend(t *config.Table, b *linux.Backend) {
	*b = linux.Auto
	t.Text((*string)(b), "backend", "the `name` of the kernel interface: auto, uring or epoll")
}
