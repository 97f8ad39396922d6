//go:build linux

// Package sdnotify tells systemd how a daemon is doing. Outside systemd it does nothing.
package sdnotify

import (
	"context"
	"log/slog"
	"time"

	"github.com/coreos/go-systemd/v22/daemon"

	"github.com/devsdk/devsdk/internal/logthrottle"
)

// Notifier logs its failures, since a daemon can do nothing else about them.
type Notifier struct{ log *slog.Logger }

// New returns a notifier, which may be used from any goroutine.
func New(log *slog.Logger) Notifier { return Notifier{logthrottle.New(log)} }

// Ready says that a start or a reload has ended, with a line for systemctl status.
func (n Notifier) Ready(status string) { n.send(daemon.SdNotifyReady + "\nSTATUS=" + status) }

// Reloading says that a reload has begun.
func (n Notifier) Reloading() {
	n.send(daemon.SdNotifyReloading + "\n" + daemon.SdNotifyMonotonicUsec())
}

// Stopping says that the daemon has begun to stop.
func (n Notifier) Stopping() { n.send(daemon.SdNotifyStopping) }

// FeedWatchdog feeds systemd's watchdog each time that ping succeeds, until ctx ends. It
// returns at once if there is no watchdog.
func (n Notifier) FeedWatchdog(ctx context.Context, ping func(context.Context) error) {
	limit, err := daemon.SdWatchdogEnabled(false)
	if err != nil {
		n.log.Warn("cannot feed the watchdog", "cause", err)
	}
	if limit == 0 {
		return
	}
	period := limit / 4 // so that one slow ping is not fatal
	for ticks := time.Tick(period); ; {
		attempt, cancel := context.WithTimeout(ctx, period)
		if err := ping(attempt); err == nil {
			n.send(daemon.SdNotifyWatchdog)
		} else if ctx.Err() == nil {
			n.log.Error("the owner is stuck, so the watchdog is not fed", "cause", err)
		}
		cancel()
		select {
		case <-ctx.Done():
			return
		case <-ticks:
		}
	}
}

func (n Notifier) send(state string) {
	if _, err := daemon.SdNotify(false, state); err != nil {
		n.log.Warn("cannot notify systemd", "cause", err)
	}
}
