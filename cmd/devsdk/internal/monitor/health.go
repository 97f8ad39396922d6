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

// stuck reports whether a loop's owner fails to finish a turn in time.
func stuck(loop *linux.Loop) bool {
	ctx, cancel := context.WithTimeout(context.Background(), stuckAfter)
	defer cancel()
	return loop.Ping(ctx) != nil
}

// health asks the owner first, since one that is stuck leaves the link's state
// as it was.
func (s Subject) health(w http.ResponseWriter, _ *http.Request) {
	switch {
	case stuck(s.Loop):
		http.Error(w, "owner stuck", http.StatusServiceUnavailable)
	case !s.Device.Up():
		http.Error(w, "link down", http.StatusServiceUnavailable)
	default:
		fmt.Fprintln(w, "ok")
	}
}

// health leaves links and devices out, since a restart brings no meter back.
func (s siteRoutes) health(w http.ResponseWriter, _ *http.Request) {
	if stuck(s.current().Loop) {
		http.Error(w, "owner stuck", http.StatusServiceUnavailable)
		return
	}
	fmt.Fprintln(w, "ok")
}
