//go:build linux

package daemon

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"sync"

	"github.com/devsdk/devsdk/cmd/devsdk/internal/cli"
	"github.com/devsdk/devsdk/cmd/devsdk/internal/daemon/sdnotify"
	"github.com/devsdk/devsdk/site"
	"github.com/devsdk/devsdk/site/sitefile"
)

// daemon keeps a site in step with its file, and systemd informed.
type daemon struct {
	site *site.Site
	file *sitefile.File // the latest that was applied
	log  *slog.Logger
}

// run reloads the site at each signal, until ctx ends.
func (d *daemon) run(ctx context.Context, reloads <-chan os.Signal) {
	systemd := sdnotify.New(d.log)
	systemd.Ready(d.announce("serving"))
	var watchdog sync.WaitGroup
	defer watchdog.Wait()
	watchdog.Go(func() { systemd.FeedWatchdog(ctx, d.site.State().Loop.Ping) })
	for {
		select {
		case <-ctx.Done():
			systemd.Stopping()
			return
		case <-reloads:
			systemd.Reloading()
			systemd.Ready(d.reload(ctx))
		}
	}
}

// reload returns a line that says how it went.
func (d *daemon) reload(ctx context.Context) (status string) {
	next, err := d.file.Reload()
	if err == nil {
		err = next.Locate(d.site.Apply(ctx, next.Config))
	}
	if err == nil {
		d.file = next
		return d.announce("reloaded")
	}
	d.site.RecordFailure(err)
	if mistakes, ok := errors.AsType[*sitefile.Error](err); ok {
		for _, line := range mistakes.Lines {
			d.log.Error("not reloaded", "cause", line)
		}
	} else {
		d.log.Error("not reloaded", "cause", err)
	}
	return "the reload failed, as the log explains; still serving " + summary(d.file)
}

// announce logs the file that has been applied, and returns a line about it.
func (d *daemon) announce(message string) (status string) {
	for _, line := range d.file.Warnings {
		d.log.Warn("the site file has a warning", "text", line)
	}
	c := &d.file.Config
	d.log.Info(message, "links", len(c.Links), "devices", len(c.Devices), "gateways", len(c.Gateways), "version", cli.Version())
	return "serving " + summary(d.file)
}
