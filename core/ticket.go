package core

import (
	"fmt"
	"math"
	"time"
)

// Ticket identifies one command, and is never reused. The zero Ticket identifies none.
type Ticket struct {
	Instance   uint64 // differs between devices and between runs of a process
	Generation uint32 // rises with every recovery
	ID         uint64 // rises with every command, though not by one
}

// String returns the whole ticket as instance/generation/id.
func (t Ticket) String() string {
	return fmt.Sprintf("%016x/%d/%d", t.Instance, t.Generation, t.ID)
}

// Time is a reading of a monotonic clock, in nanoseconds. It is not negative. It is
// only for runtimes.
type Time int64

// Never is later than every other Time. It is only for runtimes.
const Never Time = math.MaxInt64

// Add returns t+d, or [Never] if that is out of range.
func (t Time) Add(d time.Duration) Time {
	sum := t + Time(d)
	if sum < t && d > 0 {
		return Never
	}
	return sum
}

// State is the stage of its life that a device is in.
type State uint8

// The states of a device. Only a ready one accepts commands.
const (
	StateStarting State = iota // connecting, or running its setup commands
	StateReady                 // the link is up
	StateFailed                // the link could not be opened, or was lost
	StateStopping              // ending its tickets and releasing the link
	StateClosed                // every ticket has ended and the link is released
)

// String returns the state's name in capitals, such as READY.
func (s State) String() string {
	return name(s, "STARTING", "READY", "FAILED", "STOPPING", "CLOSED")
}

func name[T ~uint8](v T, names ...string) string {
	if int(v) < len(names) {
		return names[v]
	}
	return fmt.Sprintf("%T(%d)", v, uint8(v))
}
