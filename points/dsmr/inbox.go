//go:build linux

package dsmr

import (
	"bytes"
	"time"

	"github.com/devsdk/devsdk/linux"
)

// inboxSize is how many arrivals may wait. Beyond it the oldest is lost.
const inboxSize = 8

// arrival is a telegram, or else why some input was none.
type arrival struct {
	telegram []byte
	damage   error
	at       time.Time
}

// inbox takes a link's input off its owner, which must never wait.
type inbox struct {
	arrivals chan arrival
	stop     func()
}

func listen(link *linux.Device) *inbox {
	in := &inbox{arrivals: make(chan arrival, inboxSize)}
	in.stop = link.Listen(in.add)
	return in
}

// add is the only sender, so the room that it makes stays free.
func (in *inbox) add(telegram []byte, damage error) {
	if len(in.arrivals) == inboxSize {
		select {
		case <-in.arrivals:
		default:
		}
	}
	in.arrivals <- arrival{bytes.Clone(telegram), damage, time.Now()}
}
