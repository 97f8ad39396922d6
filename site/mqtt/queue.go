//go:build linux

package mqtt

import (
	"slices"
	"time"
)

const (
	crowd      = 256  // set-points that wait for one device before any is replaced
	maxWaiting = 4096 // set-points for one device, which are then for as many different points
)

// queue is the set-points that wait for one device, oldest first.
//
// Each is written, in order, as long as the device keeps up, since a sequence such as on and
// then off may matter. A device that cannot keep up would end on some value from the middle
// of a burst, so its queue then holds only the latest for each point, until it is empty.
// An object is written whole or not at all, so only one for the same points replaces it.
type queue struct {
	waiting    []*setPoint
	latestOnly bool
}

// add puts a set-point at the back, unless the queue is full. It returns those that it replaces.
func (q *queue) add(s *setPoint) (replaced []*setPoint, ok bool) {
	if len(q.waiting) >= crowd {
		replaced = q.thin()
	}
	samePoints := func(other *setPoint) bool { return other.key == s.key }
	if q.latestOnly {
		if i := slices.IndexFunc(q.waiting, samePoints); i >= 0 {
			replaced = append(replaced, q.waiting[i])
			q.waiting = slices.Delete(q.waiting, i, i+1)
		}
	}
	if len(q.waiting) == maxWaiting {
		return replaced, false
	}
	q.waiting = append(q.waiting, s)
	return replaced, true
}

// next removes the set-point whose turn it is, or returns nil. If that arrived before a
// given time, or has spent half of its lease, the device is too far behind, and next also
// returns those that are replaced.
func (q *queue) next(overdue time.Time) (s *setPoint, replaced []*setPoint) {
	if len(q.waiting) == 0 {
		return nil, nil
	}
	if first := q.waiting[0]; first.arrived.Before(overdue) || first.accepted != nil && first.accepted.Overdue() {
		replaced = q.thin()
	}
	s = q.waiting[0]
	q.waiting = slices.Delete(q.waiting, 0, 1)
	return s, replaced
}

// thin begins to keep only the latest set-point for each point, and returns the others.
func (q *queue) thin() (replaced []*setPoint) {
	if q.latestOnly {
		return nil
	}
	q.latestOnly = true
	latest := map[string]*setPoint{}
	for _, s := range q.waiting {
		latest[s.key] = s
	}
	var kept []*setPoint
	for _, s := range q.waiting {
		if latest[s.key] == s {
			kept = append(kept, s)
		} else {
			replaced = append(replaced, s)
		}
	}
	q.waiting = kept
	return replaced
}
