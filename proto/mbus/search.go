package mbus

import (
	"context"
	"errors"
	"fmt"
	"iter"

	"github.com/devsdk/devsdk/internal/mbuswire"
)

const (
	// maxUnidentified ends a search on a line whose noise looks like a collision at every id.
	maxUnidentified = 16
	// maxProbes ends one that nothing else has. A full bus of 250 meters needs about half.
	maxProbes = 20_000
)

// ErrNoisy ends a search in which every id seems to collide.
var ErrNoisy = errors.New("every id seems to be answered, so the search was given up; check the baud rate and the wiring")

var errStopped = errors.New("the caller has stopped the search")

// Search finds the meters of a bus by secondary address. It selects with wildcards, and
// narrows a selection wherever replies collide. Each meter is then read by its whole address,
// so a mixture of replies is never taken for one.
//
// An error that wraps [ErrUnidentified] comes with the one ID that it is about, and the search
// goes on. Any other error is the last thing yielded.
//
// Each selection that nobody answers takes a reply timeout and a hold, and a meter may need a
// few dozen. Other callers can use the link between them.
func Search(ctx context.Context, link Link) iter.Seq2[Meter, error] {
	return func(yield func(Meter, error) bool) {
		s := &search{link: link, yield: yield, seen: map[ID]bool{}}
		err := s.explore(ctx, mbuswire.Anyone, 0)
		if err == nil && len(s.seen) == 0 { // one lost frame should not hide the whole bus
			err = s.explore(ctx, mbuswire.Anyone, 0)
		}
		if err != nil && !errors.Is(err, errStopped) {
			yield(Meter{}, err)
		}
	}
}

type search struct {
	link  Link
	yield func(Meter, error) bool

	seen                 map[ID]bool // those that have been yielded
	probes, unidentified int
}

// explore finds the meters that match a selection, of whose id the given number of digits are set.
func (s *search) explore(ctx context.Context, selection mbuswire.Secondary, digits int) error {
	s.probes++
	if s.probes > maxProbes || s.unidentified == maxUnidentified {
		return ErrNoisy
	}
	m, err := s.find(ctx, selection, digits)
	switch {
	case err == nil:
		if err := s.report(m, nil); err != nil {
			return err
		}
		return s.lookBehind(ctx, m.secondary(), selection, digits)
	case errors.Is(err, ErrUnidentified) && digits < mbuswire.IDDigits:
		return s.narrow(ctx, selection, digits)
	case errors.Is(err, ErrUnidentified):
		s.unidentified++
		id := ID(selection.ID())
		return s.report(Meter{Identity: Identity{ID: id}}, fmt.Errorf("id %v: %w", id, err))
	case errors.Is(err, ErrAbsent):
		return nil
	}
	return err
}

// find returns the one meter that answers a selection.
func (s *search) find(ctx context.Context, selection mbuswire.Secondary, digits int) (Meter, error) {
	m, err := probe(ctx, s.link, selected(selection))
	if errors.Is(err, ErrUnidentified) && digits == mbuswire.IDDigits { // this is its last chance
		m, err = probe(ctx, s.link, selected(selection))
	}
	if err != nil {
		return m, err
	}
	exact := m.secondary()
	if m.Manufacturer == 0 { // the fixed structure gives only the id
		copy(exact[4:], mbuswire.Anyone[4:])
	}
	again, err := probe(ctx, s.link, selected(exact))
	if errors.Is(err, ErrAbsent) || err == nil && again.Identity != m.Identity {
		return m, fmt.Errorf("%w: %v does not answer to its own address", ErrUnidentified, m.Identity)
	}
	return again, err
}

// narrow explores each value of the next digit, for a selection that several meters answer.
func (s *search) narrow(ctx context.Context, selection mbuswire.Secondary, digits int) error {
	// If fewer than two turn up, a frame was lost, or an id has one of the digits A to E.
	for _, end := range []uint8{10, mbuswire.AnyDigit} {
		for digit := range end {
			narrower := selection.WithDigit(digits, digit)
			if s.count(narrower) > 0 {
				continue
			}
			if err := s.explore(ctx, narrower, digits+1); err != nil {
				return err
			}
		}
		if s.count(selection) > 1 {
			break
		}
	}
	return nil
}

// lookBehind finds the meters that a found one may have drowned out. Where two talk at once a
// 0 bit wins, so the other's id has every 1 bit of this one's. New meters with consecutive
// ids may differ in little else.
func (s *search) lookBehind(ctx context.Context, found, selection mbuswire.Secondary, digits int) error {
	for place := digits; place < mbuswire.IDDigits; place++ {
		own := found.Digit(place)
		for digit := own + 1; digit < 10; digit++ {
			if digit&own != own {
				continue
			}
			if err := s.explore(ctx, selection.WithDigit(place, digit), place+1); err != nil {
				return err
			}
		}
		selection = selection.WithDigit(place, own)
	}
	return nil
}

// count returns how many of the ids that have been yielded match a selection.
func (s *search) count(selection mbuswire.Secondary) (n int) {
	for id := range s.seen {
		if selection.Matches(Identity{ID: id}.secondary()) {
			n++
		}
	}
	return n
}

func (s *search) report(m Meter, err error) error {
	if s.seen[m.ID] {
		return nil
	}
	s.seen[m.ID] = true
	if !s.yield(m, err) {
		return errStopped
	}
	return nil
}
