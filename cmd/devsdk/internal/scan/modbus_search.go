//go:build linux

package scan

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/devsdk/devsdk/cmd/devsdk/internal/cli"
	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/internal/app/config"
	"github.com/devsdk/devsdk/internal/sleep"
	"github.com/devsdk/devsdk/proto/modbus"
)

// How long a scan waits where it has reason to expect an answer. A gateway is busy
// with a dead unit for its own timeout, which is commonly a second or two.
const (
	busPatience     = time.Second
	gatewayPatience = 3 * time.Second
)

// finding is what a probe learnt of a unit.
type finding uint8

const (
	silent  finding = iota
	unclear         // something came, such as a gateway's word that it is absent, but not two answers
	present
)

// unitSearch asks for units on one opened link.
type unitSearch struct {
	*bus
	timeout, patience time.Duration
	namesProbe        bool // in a find, since there are several

	// viaGateway says that requests may queue behind one for a dead unit, as on any
	// Modbus TCP link.
	viaGateway bool

	probe      probe         // of the latest pass
	asked      []uint8       // for that probe
	known      []uint8       // have been listed, or named as too slow
	lateSeen   [256]uint64   // each unit's late replies that have been followed up
	live       *core.Command // that the first unit to be listed answers
	owedUntil  time.Time     // when a late answer is no longer expected
	sawSilence bool
}

func newUnitSearch(b *bus, namesProbe bool) *unitSearch {
	timeout := b.cmd.options.ReplyTimeout
	w := &unitSearch{bus: b, timeout: timeout, patience: max(busPatience, timeout), namesProbe: namesProbe}
	if b.cmd.Name == config.ModbusTCP {
		w.viaGateway, w.patience = true, max(gatewayPatience, timeout)
	}
	return w
}

func (w *unitSearch) run(ctx context.Context, p pass) error {
	if err := w.changeProbe(ctx, p.probe); err != nil {
		return err
	}
	for _, unit := range p.units {
		if slices.Contains(w.asked, unit) || slices.Contains(w.known, unit) {
			continue
		}
		w.asked = append(w.asked, unit)
		if err := w.visit(ctx, unit); err != nil {
			return err
		}
	}
	if p.patient {
		if err := sleep.For(ctx, time.Until(w.owedUntil)); err != nil {
			return err
		}
	}
	return w.revisitLate(ctx)
}

// changeProbe makes the driver forget the replies that the last probe is owed. It would otherwise
// send a fence in place of the next, and a unit that ignores the fence would be missed.
func (w *unitSearch) changeProbe(ctx context.Context, next probe) error {
	if w.probe.Area == next.Area {
		return nil
	}
	w.probe, w.asked = next, nil
	if !w.sawSilence {
		return nil
	}
	return w.dev.Clear(ctx)
}

func (w *unitSearch) visit(ctx context.Context, unit uint8) error {
	// The first absent unit shows whether a gateway reports them. While it does, a
	// long timeout costs nothing, and a short one would pile up requests in it.
	timeout := w.timeout
	if w.viaGateway && !w.sawSilence {
		timeout = w.patience
	}
	result := w.resultFor(unit)
	found, _, err := w.ask(ctx, &result, timeout)
	switch {
	case err != nil:
		return err
	case found == present:
		return w.list(result)
	case found == silent:
		w.sawSilence, w.owedUntil = true, time.Now().Add(w.patience-timeout)
		w.awaitGateway(ctx)
	}
	return nil
}

// awaitGateway waits until a gateway has given up on a silent unit, which it shows
// by passing on a request to a unit that is known to answer.
func (w *unitSearch) awaitGateway(ctx context.Context) {
	if !w.viaGateway || w.live == nil {
		return
	}
	// Some gateways drop requests while they are busy, so one long wait would not do.
	c := *w.live
	for giveUp := time.Now().Add(w.patience); time.Now().Before(giveUp); c.ReplyTimeout *= 2 {
		if _, err := w.dev.Do(ctx, c, nil); !errors.Is(err, core.ErrNoReply) {
			w.owedUntil = time.Time{}
			return
		}
	}
}

// revisitLate gives more time to each unit whose answer came late.
func (w *unitSearch) revisitLate(ctx context.Context) error {
	for _, u := range w.dev.Snapshot().Units {
		if u.Late == w.lateSeen[u.Unit] || slices.Contains(w.known, u.Unit) {
			continue
		}
		w.lateSeen[u.Unit] = u.Late
		result := w.resultFor(u.Unit)
		found, took, err := w.ask(ctx, &result, 2*w.patience)
		switch {
		case err != nil || found != present:
		case w.viaGateway || took <= w.timeout || w.cmd.first:
			err = w.list(result)
		default:
			w.known = append(w.known, u.Unit)
			w.cmd.late++
			w.cmd.status.Clear()
			cli.Note(fmt.Sprintf("%v answered too late to be listed, after %v; try `--timeout %v`",
				result, took.Round(time.Millisecond), timeoutFor(took)))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// timeoutFor returns a round timeout with room to spare, for a unit that takes some time to reply.
func timeoutFor(took time.Duration) time.Duration {
	return (2*took + scanTimeout).Truncate(scanTimeout)
}

func (w *unitSearch) resultFor(unit uint8) unitFind {
	f := unitFind{Unit: unit, line: w.line}
	if w.namesProbe {
		f.Probe = new(w.probe.Area)
	}
	return f
}

// list prints a unit that is present.
func (w *unitSearch) list(r unitFind) error {
	w.known = append(w.known, r.Unit)
	if w.live == nil {
		w.live = &core.Command{Payload: w.probe.request, Unit: r.Unit, ReplyTimeout: w.timeout}
	}
	return w.found(r)
}

// ask finds a unit present if it answers twice in three tries, and gives the time
// of the last answer. It stops if the first try finds nobody. An error means that the
// scan cannot go on.
func (w *unitSearch) ask(ctx context.Context, r *unitFind, timeout time.Duration) (f finding, took time.Duration, err error) {
	w.trying(r)
	var failure error
	answers := 0
	for try := 0; try < 3 && answers < 2; try++ {
		start := time.Now()
		reply, err := w.dev.Do(ctx, core.Command{Payload: w.probe.request, Unit: r.Unit, ReplyTimeout: timeout}, nil)
		if err == nil {
			took, err = time.Since(start), modbus.ReplyError(reply)
		}
		exception, refused := errors.AsType[modbus.Exception](err)
		absent := exception == modbus.GatewayPathUnavailable || exception == modbus.GatewayTargetFailed
		switch {
		case ctx.Err() != nil:
			return unclear, 0, context.Cause(ctx)
		case errors.Is(err, core.ErrExpired):
			return unclear, 0, err
		case err == nil:
			answers++
		case refused && !absent:
			answers, r.Exception = answers+1, &exception
		default:
			w.missed(err)
			w.cmd.clues.converter = w.cmd.clues.converter || absent
			failure = err
			switch {
			case isModbusTCP(err) && !w.cmd.address.ReachesSerialLine():
				// Such a server may take a checksum for the function, and that of some units is a write.
				return unclear, 0, fmt.Errorf("the server speaks Modbus TCP: %w", causeOf(err))
			case try == 0 && absent:
				return unclear, 0, nil
			case try == 0 && errors.Is(err, core.ErrNoReply):
				return silent, 0, nil
			}
		}
	}
	if answers == 2 {
		return present, took, nil
	}
	if errors.Is(failure, core.ErrBadReply) {
		w.warn(fmt.Errorf("%v: %w", r, causeOf(failure)))
	}
	return unclear, 0, nil
}
