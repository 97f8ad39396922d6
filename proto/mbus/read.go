package mbus

import (
	"bytes"
	"cmp"
	"context"
	"fmt"

	"github.com/devsdk/devsdk/core"
)

var errUnsteady = fmt.Errorf("%w: the number of telegrams changes from one readout to the next", core.ErrBadReply)

// Link is an open device whose protocol is [Protocol], such as a *linux.Device.
type Link interface {
	Exclusive(ctx context.Context, f func(core.Doer) error) error
}

// Reader reads one meter, for one goroutine at a time. Keep it from one readout to the next: a
// new one must ask for a telegram and two readouts before it believes the meter.
type Reader struct {
	Address Address

	// A meter may acknowledge a reset and ignore it. It then repeats its latest telegram,
	// however old, or goes on from the middle of a readout. These fields show both.
	latest   []byte // the fields of that telegram, or nil if they are not known
	believed extent // of the readout that was last returned
}

// Read returns one whole readout: from 1 to 32 telegrams, in order, all with the same identity,
// and all sent since Read was called. Otherwise it returns only an error. It has the link to
// itself meanwhile, and does not ask again after a timeout.
//
// If a meter never says that its readout is over, the readout ends where it starts to repeat.
// Such a cycle is always given from the same telegram, which need not be the meter's first.
func (r *Reader) Read(ctx context.Context, link Link) ([]Telegram, error) {
	to, err := r.Address.target()
	if err != nil {
		return nil, err
	}
	var telegrams []Telegram
	var previous extent
	err = converse(ctx, link, to, func(c *conversation) (err error) {
		before := previous
		previous = extent{}
		if r.latest == nil { // learn what the meter would repeat
			_, err = r.next(ctx, c)
			return cmp.Or(err, errUnconfirmed)
		}
		telegrams, err = r.gather(ctx, c)
		if err != nil {
			return err
		}
		previous = extentOf(telegrams)
		if previous != r.believed && previous != before {
			return errUnsteady
		}
		return nil
	})
	if err != nil {
		return nil, fmt.Errorf("%v: %w", r.Address, err)
	}
	r.believed = previous
	return telegrams, nil
}

// gather asks for telegrams until a readout is over. It passes over a first one that has been seen before.
func (r *Reader) gather(ctx context.Context, c *conversation) ([]Telegram, error) {
	old := r.latest
	got, err := r.next(ctx, c)
	if got != nil && bytes.Equal(got.fields, old) {
		got, err = r.next(ctx, c)
	}
	var all readout
	for err == nil {
		whole, wrong := all.add(got)
		if whole || wrong != nil {
			return all.telegrams, wrong
		}
		got, err = r.next(ctx, c)
	}
	return nil, err
}

// next asks for the next telegram, and remembers it. An unreadable one comes with its error.
func (r *Reader) next(ctx context.Context, c *conversation) (*reply, error) {
	r.latest = nil
	got, err := c.next(ctx)
	if err != nil {
		return nil, err
	}
	r.latest = got.fields
	return got, got.unreadable
}
