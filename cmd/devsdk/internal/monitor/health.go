//go:build linux

package monitor

import (
	"context"
	"fmt"
	"net/http"
	"time"
)

// stuckAfter is far longer than a turn of the owner takes on a loaded machine.
const stuckAfter = 2 * time.Second

// health answers /healthz.
type health struct{ Subject }

// ServeHTTP asks the owner first, since one that is stuck leaves the link's state
// as it was.
func (h health) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(r.Context()), stuckAfter)
	defer cancel()
	switch {
	case h.Loop.Ping(ctx) != nil:
		http.Error(w, "owner stuck", http.StatusServiceUnavailable)
	case !h.Device.Up():
		http.Error(w, "link down", http.StatusServiceUnavailable)
	default:
		fmt.Fprintln(w, "ok")
	}
}
