//go:build linux

package linux_test

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/internal/testrig"
	"github.com/devsdk/devsdk/linux"
	"github.com/devsdk/devsdk/linux/loopback"
)

// selector answers each request with the one before it, as a bus answers a read
// for whichever meter was last selected.
func selector(t *testing.T, o linux.Options) *linux.Device {
	var mu sync.Mutex
	var previous []byte
	peer := testrig.Serve(t, loopback.Options{Handler: func(r loopback.Request) loopback.Response {
		mu.Lock()
		defer mu.Unlock()
		reply := append([]byte("after "), previous...)
		previous = append(previous[:0], r.Payload...)
		return loopback.Response{Payload: reply}
	}})
	o.ReplyTimeout = testrig.Patience
	return testrig.Open(t, peer.Address(), o)
}

func ask(ctx context.Context, d core.Doer, text string) (string, error) {
	reply, err := d.Do(ctx, core.Command{Payload: []byte(text)}, nil)
	return string(reply), err
}

func TestNothingComesBetweenTheCommandsOfASequence(t *testing.T) {
	for _, quota := range []int{1, 3, 64} {
		t.Run(fmt.Sprint("quota ", quota), func(t *testing.T) {
			testrig.EachBackend(t, func(t *testing.T, b linux.Backend) {
				dev, ctx := selector(t, linux.Options{Backend: b, Quota: quota}), testrig.Context(t)
				var stop atomic.Bool
				var others, sequences sync.WaitGroup
				others.Go(func() {
					for ; !stop.Load(); time.Sleep(200 * time.Microsecond) {
						_, _ = dev.Submit(core.Command{Payload: []byte("urgent"), Urgent: true}) // the ingress may be full
					}
				})
				others.Go(func() {
					for !stop.Load() {
						_, err := ask(ctx, dev, "ordinary")
						assert.NoError(t, err)
					}
				})
				for meter := range 2 {
					sequences.Go(func() {
						for range 100 {
							assert.NoError(t, dev.Exclusive(ctx, func(d core.Doer) error {
								if _, err := ask(ctx, d, fmt.Sprint("select ", meter)); err != nil {
									return err
								}
								reply, err := ask(ctx, d, "read")
								assert.Equal(t, fmt.Sprint("after select ", meter), reply)
								return err
							}))
						}
					})
				}
				sequences.Wait()
				stop.Store(true)
				others.Wait()
			})
		})
	}
}

func TestSequenceFailsIfTheLinkIsReopened(t *testing.T) {
	testrig.EachBackend(t, func(t *testing.T, b linux.Backend) {
		dev, ctx := selector(t, linux.Options{Backend: b}), testrig.Context(t)
		reopen := func() {
			require.NoError(t, dev.Recover())
			require.NoError(t, dev.WaitReady(ctx))
		}
		err := dev.Exclusive(ctx, func(d core.Doer) error {
			reopen() // before the first command, which does no harm
			_, err := ask(ctx, d, "select")
			require.NoError(t, err)
			reopen()
			for range 2 {
				_, err = ask(ctx, d, "read")
				require.ErrorIs(t, err, core.ErrLinkDown)
			}
			return nil
		})
		require.ErrorIs(t, err, core.ErrLinkDown)
		reply, err := ask(ctx, dev, "next")
		require.NoError(t, err)
		require.Equal(t, "after select", reply)
	})
}

func TestSequenceEndsWithItsContextOrItsFunction(t *testing.T) {
	testrig.EachBackend(t, func(t *testing.T, b linux.Backend) {
		dev, long := selector(t, linux.Options{Backend: b}), testrig.Context(t)
		ctx, cancel := context.WithCancel(long)
		err := dev.Exclusive(ctx, func(d core.Doer) error {
			_, err := ask(long, d, "select")
			require.NoError(t, err)
			brief, stop := context.WithTimeout(long, 20*time.Millisecond)
			defer stop()
			_, err = ask(brief, dev, "kept out")
			require.ErrorIs(t, err, core.ErrExpired)

			cancel()
			reply, err := ask(long, dev, "let in")
			require.NoError(t, err)
			require.Equal(t, "after select", reply)
			_, err = ask(long, d, "too late")
			return err
		})
		require.ErrorIs(t, err, context.Canceled)

		var kept core.Doer
		require.Panics(t, func() {
			_ = dev.Exclusive(long, func(d core.Doer) error {
				kept = d
				_, _ = ask(long, d, "select")
				panic("careless")
			})
		})
		_, err = ask(long, kept, "too late")
		require.ErrorIs(t, err, core.ErrInvalid)
		_, err = ask(long, dev, "free")
		require.NoError(t, err)
	})
}
