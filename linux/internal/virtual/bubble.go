// Package virtual stands in for the kernel inside a bubble of testing/synctest.
//
// A bubble's clock moves only while all its goroutines wait on its own channels and
// timers, and a wait in the kernel is not such a wait. So each bubble gets a network
// in memory, on which the loopback device takes an address, and a backend that
// reaches it. Everything above the backend is the code that runs on a real kernel.
package virtual

import (
	"bytes"
	"fmt"
	"runtime"
	"strconv"

	"github.com/devsdk/devsdk/core"
)

// Bubble tells one bubble from all others in the process.
type Bubble uint64

// Outside stands for the goroutines that are in no bubble.
const Outside Bubble = 0

// Current returns the caller's bubble. It takes microseconds, so it is not for a hot path.
//
// Go has no call for this, but names the bubble in the first line of a stack trace:
//
//	goroutine 8 [running, synctest bubble 1]:
func Current() Bubble {
	trace := make([]byte, 160)
	trace = trace[:runtime.Stack(trace, false)]
	header, _, _ := bytes.Cut(trace, []byte("\n"))
	_, rest, found := bytes.Cut(header, []byte(", synctest bubble "))
	if !found {
		return Outside
	}
	if end := bytes.IndexAny(rest, " ,]"); end >= 0 {
		rest = rest[:end]
	}
	id, _ := strconv.ParseUint(string(rest), 10, 64) // which is Outside if it fails
	return Bubble(id)
}

// CheckCaller returns an error unless the caller is in b, where the named thing was
// made. Go ends the program if a channel or a timer is used outside its bubble.
func (b Bubble) CheckCaller(thing string) error {
	switch {
	case Current() == b:
		return nil
	case b == Outside:
		return fmt.Errorf("%w: the %s was made outside this synctest bubble, and runs on real time", core.ErrInvalid, thing)
	}
	return fmt.Errorf("%w: the %s was made in a synctest bubble, and can be used only there", core.ErrInvalid, thing)
}

// Refuse returns the error for something that cannot be done inside a bubble.
func Refuse(what string) error {
	return fmt.Errorf("%w: %s cannot run on the virtual time of a synctest bubble", core.ErrInvalid, what)
}
