//go:build linux

package monitor

import (
	"context"
	"fmt"
	"net/http"
	"time"

	"github.com/devsdk/devsdk/linux"
)

// stuckAfter is far longer than a turn of the owner takes on a loaded machine.
const stuckAfter = 2 * time.Second

// Stuck reports whether a loop's owner fails to finish a turn in time.
func Stuck(loop *linux.Loop) bool {
	ctx, cancel := context.WithTimeout(context.Background(), stuckAfter)
	defer cancel()
	return loop.Ping(ctx) != nil
}

// Health answers /healthz for a loop and, unless it is nil, a link. It asks the owner first,
// since one that is stuck leaves the link's state as it was.
func Health(w http.ResponseWriter, loop *linux.Loop, link *linux.Device) {
	switch {
	case Stuck(loop):
		http.Error(w, "owner stuck", http.StatusServiceUnavailable)
	case link != nil && !link.Up():
		http.Error(w, "link down", http.StatusServiceUnavailable)
	default:
		fmt.Fprintln(w, "ok")
	}
}
