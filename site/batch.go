//go:build linux

package site

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"sync"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/points/poll"
)

// batch is the duties that one request carries out: all repeats, or all fallbacks. Some devices
// erase a time slot whose words come one by one.
type batch []*duty

// batches joins the duties of adjacent points that belong together.
func (k *keeper) batches(duties []*duty) (all []batch) {
	p := k.device.current()
	address := func(d *duty) int {
		point, err := p.pointToWrite(d.lease.point)
		if err != nil {
			return 0
		}
		return int(point.WriteRange().Start.Offset)
	}
	slices.SortFunc(duties, func(a, b *duty) int { return cmp.Compare(address(a), address(b)) })
	for _, d := range duties {
		if i := slices.IndexFunc(all, func(b batch) bool { return b[0].goesWith(d) && b.hasRoom(p, d) }); i >= 0 {
			all[i] = append(all[i], d)
		} else {
			all = append(all, batch{d})
		}
	}
	return all
}

// goesWith reports whether two points were last set by one object. Before any set-point, as
// after a crash, equal rules are the only sign that they may have been.
func (d *duty) goesWith(other *duty) bool {
	if d.alone || other.alone || d.running != other.running || d.serial != other.serial {
		return false
	}
	a, b := d.lease.rules, other.lease.rules
	return d.serial != 0 || a.Lease == b.Lease && a.Repeat == b.Repeat && a.IfChanged == b.IfChanged
}

func (b batch) hasRoom(p *polling, d *duty) bool {
	set, err := append(slices.Clone(b), d).assignments(p)
	return err == nil && p.device.CheckChange(poll.Change{Set: set}) == nil
}

// assignments finds the points in the device's present map.
func (b batch) assignments(p *polling) (set []poll.Assignment, _ error) {
	for _, d := range b {
		point, err := p.pointToWrite(d.lease.point)
		if err != nil {
			return nil, err
		}
		rules := d.lease.rules
		a := poll.Assignment{Point: point.Name, Value: d.value.Value, Round: d.value.Round}
		if !d.running {
			a, err = rules.assign(point, rules.Fallback)
			a.IfChanged = a.IfChanged || d.debt == debtIfChanged && point.Access.Readable()
		}
		if err != nil {
			return nil, err
		}
		set = append(set, a)
	}
	return set, nil
}

func (b batch) stillDue() (err error) {
	for _, d := range b {
		err = cmp.Or(err, d.lease.stillDue(d))
	}
	return err
}

func (b batch) points() string { return b.list(func(l *lease) string { return l.point }) }

func (b batch) fallbacks() string { return b.list(func(l *lease) string { return l.rules.Fallback }) }

func (b batch) list(text func(*lease) string) string {
	var all []string
	for _, d := range b {
		all = append(all, text(d.lease))
	}
	return strings.Join(all, ", ")
}

// attempt is what came of writing a batch.
type attempt struct {
	outcome   poll.Outcome // the worst among its points
	err       error
	overtaken bool // it failed since it was no longer wanted
	split     bool // its points may fare better one by one
}

// settles reports whether the device has accepted the write, so that another would do no better.
func (a attempt) settles() bool { return a.err == nil || a.outcome == poll.WriteDiffers }

// write completes a change with a batch's values and the unlock, and makes it.
func (k *keeper) write(ctx context.Context, b batch, change poll.Change) attempt {
	results, err := k.send(ctx, b, change)
	a := attempt{outcome: poll.Worst(results), err: err}
	if err == nil {
		return a
	}
	a.overtaken = ctx.Err() != nil || errors.Is(err, errOutdated)
	// A device that has taken no object yet may also ignore such a request without a word.
	ignored := a.outcome == poll.WriteUnknown && b[0].serial == 0 && k.device.current().answering()
	rejected := a.outcome == poll.WriteRefused || a.outcome == poll.WriteDiffers || errors.Is(err, core.ErrInvalid)
	a.split = len(b) > 1 && (rejected || ignored)
	return a
}

func (k *keeper) send(ctx context.Context, b batch, change poll.Change) (_ []poll.Result, err error) {
	p := k.device.current()
	change.Set, err = b.assignments(p)
	if err != nil {
		return nil, err
	}
	change.Unlock, err = parseUnlock(p.points, k.device.config.Unlock)
	if err != nil {
		return nil, err
	}
	leave, err := k.device.Link.awaitRoom(ctx)
	if err != nil {
		return nil, err
	}
	defer leave()
	taken := change.Taken
	change.Taken = func() {
		leave() // since waiting for the value to show costs the link little
		if taken != nil {
			taken()
		}
	}
	return k.device.write(ctx, p.device, change)
}

// awaitRoom waits until few enough keepers are writing on the link, if there is one. Only the
// first call of leave counts.
func (l *Link) awaitRoom(ctx context.Context) (leave func(), _ error) {
	if l == nil {
		return func() {}, nil
	}
	select {
	case l.keeping <- struct{}{}:
		return sync.OnceFunc(func() { <-l.keeping }), nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}
