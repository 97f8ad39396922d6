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
	"github.com/devsdk/devsdk/proto/modbus"
)

// How long a scan waits where it has reason to expect an answer. A gateway is busy
// with a dead unit for its own timeout, which is commonly a second or two.
const (
	busPatience     = time.Second
	gatewayPatience = 3 * time.Second
)

// scanRequest reads holding register 0.
var scanRequest = []byte{3, 0, 0, 0, 1}

// finding is what a probe learnt of a unit.
type finding uint8

const (
	silent  finding = iota
	unclear         // something came, such as a gateway's word that it is absent, but not two answers
	present
)

// unitSearch is a scan's pass over the units, with one setting of the line.
type unitSearch struct {
	*bus
	timeout time.Duration

	// viaGateway says that requests may queue behind one for a dead unit, as on any
	// Modbus TCP link.
	viaGateway bool
	patience   time.Duration

	listed     []uint8
	owedUntil  time.Time // when a late answer is no longer expected
	sawSilence bool
}

func (w *unitSearch) run(ctx context.Context, units []uint8) error {
	for _, unit := range units {
		// The first absent unit shows whether a gateway reports them. While it does, a
		// long timeout costs nothing, and a short one would pile up requests in it.
		timeout := w.timeout
		if w.viaGateway && !w.sawSilence {
			timeout = w.patience
		}
		result := w.resultFor(unit)
		found, _, err := w.probe(ctx, &result, timeout)
		switch {
		case err != nil:
		case found == present:
			err = w.list(result)
		case found == silent:
			w.sawSilence, w.owedUntil = true, time.Now().Add(w.patience-timeout)
			w.awaitGateway(ctx)
		}
		if err != nil {
			return err
		}
	}
	select {
	case <-time.After(time.Until(w.owedUntil)):
		return w.revisitLate(ctx)
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// awaitGateway waits until a gateway has given up on a silent unit, which it shows
// by passing on a request to a unit that is known to answer.
func (w *unitSearch) awaitGateway(ctx context.Context) {
	if !w.viaGateway || len(w.listed) == 0 {
		return
	}
	// Some gateways drop requests while they are busy, so one long wait would not do.
	c := core.Command{Payload: scanRequest, Unit: w.listed[0], ReplyTimeout: w.timeout}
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
		if u.Late == 0 || slices.Contains(w.listed, u.Unit) {
			continue
		}
		result := w.resultFor(u.Unit)
		found, took, err := w.probe(ctx, &result, 2*w.patience)
		switch {
		case err != nil || found != present:
		case w.viaGateway || took <= w.timeout:
			err = w.list(result)
		default:
			w.cmd.late++
			w.cmd.status.Clear()
			cli.Note(fmt.Sprintf("%v answered too late to be listed, after %v; try `--timeout %v`",
				result, took.Round(time.Millisecond), (2*took + scanTimeout).Truncate(scanTimeout)))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (w *unitSearch) resultFor(unit uint8) unitFind {
	return unitFind{Unit: unit, line: w.line}
}

// list prints a unit that is present.
func (w *unitSearch) list(r unitFind) error {
	w.listed = append(w.listed, r.Unit)
	return w.found(r)
}

// probe finds a unit present if it answers twice in three tries, and gives the time
// of the last answer. It stops if the first try finds nobody. An error means that the
// scan cannot go on.
func (w *unitSearch) probe(ctx context.Context, r *unitFind, timeout time.Duration) (f finding, took time.Duration, err error) {
	w.trying(r)
	var failure error
	answers := 0
	for try := 0; try < 3 && answers < 2; try++ {
		start := time.Now()
		reply, err := w.dev.Do(ctx, core.Command{Payload: scanRequest, Unit: r.Unit, ReplyTimeout: timeout}, nil)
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
			failure = err
			switch {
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
