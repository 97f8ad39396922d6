//go:build linux

package host

import (
	"time"

	"github.com/devsdk/devsdk/core"
)

const alarmAfter = 50 * time.Millisecond

// alarm keeps a long wait from freezing the program.
//
// When Go 1.26 stops the world, as every collection does, it can miss a thread
// that is just entering a system call, and then waits for the call to return.
// The runtime's monitor would put that right, but it sleeps until the next Go
// timer is due. So a timer that does nothing is pending as each long wait
// begins. It does not repeat: on an idle loop it fires once.
type alarm struct {
	timer   *time.Timer
	renewAt core.Time
}

func newAlarm() alarm { return alarm{timer: time.AfterFunc(alarmAfter, func() {})} }

// renew must be called from renewAt on, to keep the timer due in between half of alarmAfter
// and all of it.
func (a *alarm) renew(now core.Time) {
	a.timer.Reset(alarmAfter)
	a.renewAt = now.Add(alarmAfter / 2)
}

func (a *alarm) stop() { a.timer.Stop() }
