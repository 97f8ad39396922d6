//go:build linux

package linux_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"testing"
	"time"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/internal/testalloc"
	"github.com/devsdk/devsdk/internal/testrig"
	"github.com/devsdk/devsdk/linux"
	"github.com/devsdk/devsdk/linux/loopback"
)

// The counts are the whole process's: the caller, the owner and the peer.
const countedCalls = 200

// mute opens a device whose peer reads and never answers. It calls heard after
// each read. A cancelled command keeps its place in the window, which is why that
// is wide enough for every attempt at a count.
func mute(t *testing.T, b linux.Backend, heard func()) *linux.Device {
	address, accepted := listen(t)
	dev := testrig.Open(t, address, linux.Options{Backend: b, ReopenAfter: -1, Quota: 4096, Window: 4096})
	conn := testrig.Next(t, accepted)
	go func() {
		for buf := make([]byte, 4096); ; heard() {
			if _, err := io.ReadAtLeast(conn, buf, 1); err != nil {
				return
			}
		}
	}()
	return dev
}

func TestSubmitToCallbackAllocatesNothing(t *testing.T) {
	testrig.EachBackendAlone(t, func(t *testing.T, b linux.Backend) {
		endings := make(chan core.Kind, 1)
		c := sayTo(core.ReceiverFunc(func(e core.Event) {
			if e.Last() {
				endings <- e.Kind
			}
		}), "payload")
		pin := func(dev *linux.Device, timeout time.Duration, want core.Kind) {
			c.ReplyTimeout = timeout
			testalloc.None(t, countedCalls, want.String(), func() {
				ticket, err := dev.Submit(c)
				if want == core.Cancelled {
					_ = dev.Cancel(ticket)
				}
				if err != nil || <-endings != want {
					t.Fatalf("no %v: %v", want, err)
				}
			})
		}
		for _, link := range testrig.Links {
			pin(testrig.Open(t, testrig.Serve(t, loopback.Options{Link: link}).Address(), linux.Options{Backend: b}), long, core.Completed)
		}
		pin(mute(t, b, func() {}), 100*time.Microsecond, core.TimedOut)
		pin(mute(t, b, func() {}), long, core.Cancelled)
	})
}

// trigger is a context that can be cancelled over and over, which a real one
// could not do without allocating.
type trigger struct {
	context.Context
	fired chan struct{}
}

func (c *trigger) Done() <-chan struct{} { return c.fired }

func TestDoAllocatesOnlyItsError(t *testing.T) {
	testrig.EachBackendAlone(t, func(t *testing.T, b linux.Backend) {
		c, dst := say("payload"), make([]byte, 0, 16)
		pin := func(ctx context.Context, dev *linux.Device, timeout time.Duration, want error, allowed int) {
			c.ReplyTimeout = timeout
			testalloc.AtMost(t, allowed, countedCalls, fmt.Sprint("error ", want), func() {
				if _, err := dev.Do(ctx, c, dst); !errors.Is(err, want) {
					t.Fatalf("got %v, want %v", err, want)
				}
			})
		}
		dev := testrig.Open(t, testrig.Serve(t, loopback.Options{}).Address(), linux.Options{Backend: b})
		pin(testrig.Context(t), dev, long, nil, 0)
		pin(t.Context(), mute(t, b, func() {}), 100*time.Microsecond, core.ErrNoReply, 1)

		ctx := &trigger{context.Background(), make(chan struct{}, 1)}
		pin(ctx, mute(t, b, func() { ctx.fired <- struct{}{} }), long, context.Canceled, 1)
	})
}
