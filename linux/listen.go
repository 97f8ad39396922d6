//go:build linux

package linux

import (
	"slices"
	"sync"
	"sync/atomic"
)

// Listen calls hear for what the device sends unasked, until stop is called. It is given either
// a payload, as [Options.OnUnsolicited] is, or why some input was dropped as damaged. It is a
// callback, so it must not block or keep the payload.
//
// Listen and stop may be called from any goroutine and at any time, and each listener hears
// everything. stop does not wait for the owner, which may be about to make one more call.
func (d *Device) Listen(hear func(payload []byte, damage error)) (stop func()) {
	h := &hearer{hear}
	d.audience.change(func(list []*hearer) []*hearer { return append(list, h) })
	return func() {
		d.audience.change(func(list []*hearer) []*hearer {
			return slices.DeleteFunc(list, func(other *hearer) bool { return other == h })
		})
	}
}

// hearer gives a function an identity.
type hearer struct {
	hear func(payload []byte, damage error)
}

// audience is those who listen to a device. A change replaces the list, so that the owner
// takes no lock.
type audience struct {
	changing sync.Mutex
	list     atomic.Pointer[[]*hearer]
}

func (a *audience) hearers() []*hearer {
	if list := a.list.Load(); list != nil {
		return *list
	}
	return nil
}

func (a *audience) change(edit func([]*hearer) []*hearer) {
	a.changing.Lock()
	defer a.changing.Unlock()
	a.list.Store(new(edit(slices.Clone(a.hearers()))))
}

func (a *audience) tell(payload []byte, damage error) {
	for _, h := range a.hearers() {
		h.hear(payload, damage)
	}
}
