package owner

import (
	"context"
	"fmt"
	"log/slog"

	"github.com/devsdk/devsdk/linux/internal/backend"
)

// watch asks the logger what it wants to hear in this turn. It then passes the turn's
// completions to the tap and the trace, before the link has looked at them: a codec may
// overwrite what it decodes.
func (d *Device) watch() {
	d.loop.beginCallbacks()
	defer d.loop.endCallbacks()
	defer func() { d.survive(recover()) }()
	d.debugging = d.hooks.Logger != nil && d.logs(slog.LevelDebug)
	d.tracing = d.debugging && d.logs(LevelTrace)
	if !d.showsTraffic() {
		return
	}
	if c := d.results[backend.Open]; c != nil && c.Err == nil && d.hooks.Tap != nil {
		d.hooks.Tap(backend.Open, nil)
	}
	if c := d.results[backend.Write]; c != nil && c.N > 0 {
		d.show(backend.Write, "wrote", d.link.Departed(c.N))
	}
	if c := d.results[backend.Read]; c != nil && c.N > 0 {
		d.show(backend.Read, "read", d.link.Arrived(c.N))
	}
}

func (d *Device) showsTraffic() bool { return d.hooks.Tap != nil || d.tracing }

func (d *Device) show(op backend.Op, what string, data []byte) {
	if d.hooks.Tap != nil {
		d.hooks.Tap(op, data)
	}
	if d.tracing {
		d.hooks.Logger.Log(context.Background(), LevelTrace, what, "bytes", fmt.Sprintf("% x", data))
	}
}
