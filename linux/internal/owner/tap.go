package owner

import (
	"context"
	"fmt"

	"github.com/devsdk/devsdk/linux/internal/backend"
)

// showTraffic passes this turn's completions to the tap and the trace, before the
// link has looked at them: a codec may overwrite what it decodes.
func (d *Device) showTraffic() {
	d.loop.calling.Store(true)
	defer d.loop.calling.Store(false)
	defer d.survive()
	tap := d.hooks.Tap
	trace := d.hooks.Logger != nil && d.logs(LevelTrace)
	show := func(op backend.Op, what string, data []byte) {
		if tap != nil {
			tap(op, data)
		}
		if trace {
			d.hooks.Logger.Log(context.Background(), LevelTrace, what, "bytes", fmt.Sprintf("% x", data))
		}
	}
	if d.hasResult[backend.Open] && d.results[backend.Open].Err == nil && tap != nil {
		tap(backend.Open, nil)
	}
	if n := d.results[backend.Write].N; d.hasResult[backend.Write] && n > 0 {
		show(backend.Write, "wrote", d.link.Departed(n))
	}
	if n := d.results[backend.Read].N; d.hasResult[backend.Read] && n > 0 {
		show(backend.Read, "read", d.link.Arrived(n))
	}
}
