//go:build linux

package sweep

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/internal/sleep"
	"github.com/devsdk/devsdk/linux"
	"github.com/devsdk/devsdk/proto"
	"github.com/devsdk/devsdk/proto/modbus"
)

const (
	maxAnchors  = 4
	anchorTries = 4
	shortReply  = 20 // bytes, which take little of a timeout to arrive
)

var (
	errSilent = errors.New("the unit ignored the request")
	errLate   = errors.New("the unit answered late, and now gets more time")

	// errUnclear is a silence that may not be the unit's answer to this request.
	errUnclear = fmt.Errorf("%w, or it was not sent, or its reply was not proved", errSilent)
)

// wire sends a unit requests, of which most may get no reply, and keeps the replies provable.
//
// The driver would follow a silence with a fence near the next address, which the unit is likely
// to ignore as well. So the wire sends an anchor first: a request that the unit has answered,
// with a reply that looks different. That shows that the unit is still there, and that the
// missing reply will never come.
type wire struct {
	dev    *linux.Device
	shaper proto.Shaper
	unit   uint8

	// timeout grows with the unit's delays, up to patience.
	timeout, patience time.Duration

	anchors []anchor

	// forgotten are replies that may still come, though the driver was told that they will not,
	// for want of an anchor that looks different.
	forgotten []proto.Shape
	forgiven  uint64 // the driver's count, when it was last looked at

	// lost has the shape of every request that has gone unanswered, anchors too.
	lost map[proto.Shape]bool

	answering bool // the latest request got a reply
	requests  int
	quickest  time.Duration // of the replies
}

type anchor struct {
	pdu            []byte
	request, reply proto.Shape
}

type reply struct {
	pdu    []byte
	proved bool

	// lookalike says that a request with a reply like this has gone unanswered.
	lookalike bool
}

// exchange returns a reply, which may be an exception, or else errSilent or errLate. Any other
// error ends the sweep.
func (w *wire) exchange(ctx context.Context, request []byte) (reply, error) {
	lateBefore := w.lateReplies()
	got, silence := w.send(ctx, request, w.timeout)
	if !errors.Is(silence, errSilent) {
		return got, silence
	}
	if err := w.settle(ctx, request, lateBefore); err != nil {
		return reply{}, err
	}
	if w.lateReplies() > lateBefore && w.timeout < w.patience {
		w.timeout = min(4*w.timeout, w.patience)
		return reply{}, errLate
	}
	return reply{}, silence
}

// send makes one request, and learns from its reply.
func (w *wire) send(ctx context.Context, request []byte, timeout time.Duration) (reply, error) {
	w.requests++
	asked := w.shaper.RequestShape(request)
	start := time.Now()
	prompt := w.answering // or else the driver may hold the request back, which is not the unit's delay
	w.answering = false
	pdu, err := w.dev.Do(ctx, core.Command{Payload: request, Unit: w.unit, ReplyTimeout: timeout}, nil)
	w.noteForgiven(asked)
	failure, ended := errors.AsType[*core.Error](err)
	switch {
	case err == nil && !isAbsent(pdu):
	case ctx.Err() != nil:
		return reply{}, context.Cause(ctx)
	case errors.Is(err, core.ErrDoubtful), errors.Is(err, core.ErrNoReply) && ended && !failure.MaybeSent:
		w.lost[asked] = true
		return reply{}, errUnclear
	case err == nil, ended && failure.MaybeSent:
		w.lost[asked] = true
		return reply{}, errSilent
	default:
		return reply{}, err
	}
	w.answering = true
	took := time.Since(start)
	if w.quickest == 0 || took < w.quickest {
		w.quickest = took
	}
	shape := w.shaper.ReplyShape(pdu)
	if !fitsAny(w.forgotten, shape) {
		w.forgotten = nil // the unit answers in order
	}
	proved := w.forgotten == nil
	if len(pdu) <= shortReply && !isBusy(pdu) && (proved || w.anchors == nil) {
		w.keep(anchor{request, asked, shape})
	}
	if len(pdu) <= shortReply && prompt {
		w.timeout = max(w.timeout, min(2*took, w.patience))
	}
	return reply{pdu, proved, w.lost[asked]}, nil
}

// isAbsent reports whether a reply is a gateway's word that the unit gave none.
func isAbsent(pdu []byte) bool {
	err := modbus.ReplyError(pdu)
	return errors.Is(err, modbus.GatewayTargetFailed) || errors.Is(err, modbus.GatewayPathUnavailable)
}

// keep adds an anchor if its reply is of a new shape.
func (w *wire) keep(a anchor) {
	known := slices.ContainsFunc(w.anchors, func(old anchor) bool { return old.reply == a.reply })
	if !known && len(w.anchors) < maxAnchors {
		w.anchors = append(w.anchors, a)
	}
}

// settle follows a request that got no reply, and returns once none is owed.
func (w *wire) settle(ctx context.Context, request []byte, lateBefore uint64) error {
	owed := []proto.Shape{w.shaper.RequestShape(request)}
	for range anchorTries {
		a, distinct := w.anchorUnlike(owed)
		if !distinct {
			if err := sleep.For(ctx, w.timeout); err != nil {
				return err
			}
			if len(owed) == 1 && w.lateReplies() > lateBefore {
				return nil
			}
			if err := w.forget(ctx, append(owed, a.request)); err != nil {
				return err
			}
			owed = nil
		}
		if _, err := w.send(ctx, a.pdu, w.patience); !errors.Is(err, errSilent) {
			return err
		}
		owed = append(owed, a.request)
	}
	return fmt.Errorf("unit %d has stopped answering", w.unit)
}

// anchorUnlike returns an anchor whose reply can be told from those that are owed, or else any.
func (w *wire) anchorUnlike(owed []proto.Shape) (_ anchor, distinct bool) {
	for _, a := range w.anchors {
		if !fitsAny(owed, a.request) && !fitsAny(owed, a.reply) {
			return a, true
		}
	}
	return w.anchors[0], false
}

// forget takes over from the driver the doubt about some replies.
func (w *wire) forget(ctx context.Context, owed []proto.Shape) error {
	w.doubt(owed...)
	return w.dev.Clear(ctx)
}

// noteForgiven doubts replies if the driver has given up waiting for some by its rule of time.
func (w *wire) noteForgiven(asked proto.Shape) {
	if n := w.dev.Snapshot().Forgiven; n > w.forgiven {
		w.forgiven = n
		w.doubt(asked)
		w.doubt(slices.Collect(maps.Keys(w.lost))...)
	}
}

func (w *wire) doubt(owed ...proto.Shape) {
	for _, shape := range owed {
		if !slices.Contains(w.forgotten, shape) {
			w.forgotten = append(w.forgotten, shape)
		}
	}
}

// dispelDoubt sends an anchor that looks like no forgotten reply, if there is one by now. It
// reports whether the next reply will be proved.
func (w *wire) dispelDoubt(ctx context.Context) (bool, error) {
	if a, distinct := w.anchorUnlike(w.forgotten); distinct && w.forgotten != nil {
		if _, err := w.exchange(ctx, a.pdu); err != nil && !errors.Is(err, errSilent) && !errors.Is(err, errLate) {
			return false, err
		}
	}
	return w.forgotten == nil, nil
}

func fitsAny(owed []proto.Shape, s proto.Shape) bool {
	return slices.ContainsFunc(owed, func(o proto.Shape) bool { return o.Fits(s) })
}

// strays counts the replies that the driver has had no use for.
func (w *wire) strays() uint64 {
	s := w.dev.Snapshot().Strays
	return s.Late + s.Duplicate + s.Unknown
}

func (w *wire) lateReplies() uint64 {
	for _, u := range w.dev.Snapshot().Units {
		if u.Unit == w.unit {
			return u.Late
		}
	}
	return 0
}
