package mbus

import (
	"context"
	"errors"
	"fmt"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/internal/mbuswire"
)

// maxAttempts is how often a meter is asked from the start, while it answers and its replies
// cannot be believed yet. It allows for making up for damage, then a single telegram, the rest
// of that readout, and two whole ones.
const maxAttempts = damageCost + 4

// conversation asks one meter for its telegrams, from the first.
type conversation struct {
	bus   core.Doer
	to    target
	fcb   byte // the frame count bit of the latest request
	asked int  // telegrams so far
}

// reply is a telegram as it came.
type reply struct {
	Telegram
	fields     []byte
	unreadable error // why it has no records
}

// converse calls f once a meter has acknowledged that its readout starts again. It starts
// again for as long as f says that the replies cannot be believed yet.
func converse(ctx context.Context, link Link, to target, f func(*conversation) error) error {
	return link.Exclusive(ctx, func(bus core.Doer) (err error) {
		for range maxAttempts {
			c := &conversation{bus: bus, to: to}
			if err = c.start(ctx); err != nil {
				return err
			}
			err = f(c)
			if !errors.Is(err, errUnconfirmed) && !errors.Is(err, errDoubled) && !errors.Is(err, errUnsteady) {
				break
			}
		}
		return err
	})
}

// start resets the meter's frame count, and selects it if need be. The driver proves the
// acknowledgement, so no earlier reply can follow it.
func (c *conversation) start(ctx context.Context) error {
	command := core.Command{Unit: c.to.unit, Payload: []byte{mbuswire.Reset}}
	if c.to.unit == mbuswire.Selected {
		command.Payload = append([]byte{mbuswire.Send | mbuswire.FCV | mbuswire.FCB, mbuswire.CISelect}, c.to.selection[:]...)
	}
	_, err := c.bus.Do(ctx, command, nil)
	if errors.Is(err, core.ErrDoubtful) {
		// The acknowledgement may have been one that another meter owed. The driver settles
		// that by a fence, which this meter answers if it is there.
		_, err = c.bus.Do(ctx, command, nil)
	}
	return err
}

// next asks for the next telegram, by changing the frame count bit. A reset has cleared that.
func (c *conversation) next(ctx context.Context) (*reply, error) {
	c.fcb ^= mbuswire.FCB
	return c.peek(ctx)
}

// peek asks for a telegram without moving the meter on, since a few keep their place through
// a reset. It fails if the telegram is from a meter that was not selected.
func (c *conversation) peek(ctx context.Context) (*reply, error) {
	control := mbuswire.RequestData | mbuswire.FCV | c.fcb
	c.asked++
	fields, err := c.bus.Do(ctx, core.Command{Unit: c.to.unit, Payload: []byte{control}}, nil)
	if err == nil && len(fields) <= ciField {
		err = invalid("the link's protocol is not M-Bus")
	}
	if err != nil {
		return nil, &telegramError{c.asked, err}
	}
	r := &reply{fields: fields}
	r.Telegram, r.unreadable = ParseTelegram(fields[ciField:])
	if r.named() && !c.to.admits(&r.Telegram) {
		return nil, fmt.Errorf("%w: telegram %d is from another meter, %v", core.ErrBadReply, c.asked, r.Identity)
	}
	return r, nil
}

// telegramError is the failure of a request for data, which follows an acknowledgement.
type telegramError struct {
	number int
	cause  error
}

func (e *telegramError) Error() string { return fmt.Sprintf("telegram %d: %v", e.number, e.cause) }
func (e *telegramError) Unwrap() error { return e.cause }

// named reports whether the telegram says which meter it is from.
func (r *reply) named() bool { return r.unreadable == nil || r.Identity != Identity{} }
