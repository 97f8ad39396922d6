//go:build linux

package linux_test

import (
	"bytes"
	"context"
	"log/slog"
	"os"
	"os/exec"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/internal/testrig"
	"github.com/devsdk/devsdk/linux"
	"github.com/devsdk/devsdk/linux/loopback"
	"github.com/devsdk/devsdk/proto/modbus"
)

func watchStates(o *linux.Options) <-chan core.State {
	states := make(chan core.State, 1024)
	o.OnState = func(_ *linux.Device, s core.State, _ error) { states <- s }
	return states
}

func requireStates(t *testing.T, states <-chan core.State, want ...core.State) {
	t.Helper()
	for _, s := range want {
		require.Equal(t, s, testrig.Next(t, states))
	}
}

func TestDeviceThatVanishesAndReturns(t *testing.T) {
	testrig.EachBackend(t, func(t *testing.T, b linux.Backend) {
		for _, link := range testrig.Links {
			peer, seen := witness(t, link)
			dev := testrig.Open(t, peer.Address(), linux.Options{Backend: b, ReplyTimeout: long, MaxBackoff: 20 * time.Millisecond})
			in := newInbox()
			old := submit(t, dev, sayTo(in, "mute"))
			testrig.Next(t, seen)
			peer.Vanish()
			e := in.last(t)
			require.Equal(t, core.Failed, e.Kind)
			require.ErrorIs(t, e.Err, core.ErrLinkDown)

			waiting := goDo(testrig.Context(t), dev, say("again"))
			require.NoError(t, peer.Return())
			require.NoError(t, testrig.Next(t, waiting))
			require.Greater(t, dev.Snapshot().Generation, old.Generation)
			require.ErrorIs(t, dev.Snapshot().LastError, core.ErrLinkDown)
		}
	})
}

func TestStatesWithoutReconnect(t *testing.T) {
	testrig.EachBackend(t, func(t *testing.T, b linux.Backend) {
		address, accepted := listen(t)
		o := linux.Options{Backend: b, NoReconnect: true}
		states := watchStates(&o)
		dev, in := testrig.Open(t, address, o), newInbox()
		require.NoError(t, testrig.Next(t, accepted).Close())
		requireStates(t, states, core.StateReady, core.StateFailed)

		submit(t, dev, sayTo(in, "x"))
		e := testrig.Next(t, in)
		require.Equal(t, core.Rejected, e.Kind)
		require.ErrorContains(t, e.Err, "closed the connection")
		ctx, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
		defer cancel()
		require.ErrorIs(t, dev.WaitReady(ctx), core.ErrLinkDown)

		for generation := uint32(2); generation <= 3; generation++ {
			require.NoError(t, dev.Recover())
			require.NoError(t, dev.WaitReady(testrig.Context(t)))
			require.Equal(t, generation, dev.Snapshot().Generation)
			requireStates(t, states, core.StateStarting, core.StateReady)
		}
		require.NoError(t, dev.Close())
		requireStates(t, states, core.StateStopping, core.StateClosed)
	})
}

func TestIdleCloseCostsNoBackoffAndNoError(t *testing.T) {
	testrig.EachBackend(t, func(t *testing.T, b linux.Backend) {
		address, accepted := listen(t)
		dev := testrig.Open(t, address, linux.Options{Backend: b, MinBackoff: long, FailFast: true, ReplyTimeout: long})
		for generation := uint32(1); generation <= 3; generation++ {
			result, conn := goDo(testrig.Context(t), dev, say("")), testrig.Next(t, accepted)
			request := make([]byte, frameSize(0))
			_, err := conn.Read(request)
			require.NoError(t, err)
			_, err = conn.Write(request)
			require.NoError(t, err)
			require.NoError(t, testrig.Next(t, result))
			require.NoError(t, conn.Close())
			testrig.Until(t, "the close is seen", func() bool { return dev.Snapshot().Generation > generation })
		}
	})
}

func TestSetupRunsAfterEveryConnect(t *testing.T) {
	testrig.EachBackend(t, func(t *testing.T, b linux.Backend) {
		peer, seen := witness(t, loopback.Unix)
		o := linux.Options{Backend: b, ReplyTimeout: long, Setup: []core.Command{{Payload: []byte("one"), NoReply: true}, say("two")}}
		dev := testrig.Open(t, peer.Address(), o)
		require.Len(t, seen, 2)
		require.NoError(t, dev.Recover())
		requireEcho(t, dev)
		for _, want := range []string{"one", "two", "one", "two", "echo"} {
			require.Equal(t, want, testrig.Next(t, seen))
		}
		require.EqualValues(t, 1, dev.Snapshot().Accepted)

		o.Setup[1] = core.Command{Payload: []byte("mute"), ReplyTimeout: time.Millisecond}
		_, err := linux.Open(testrig.Context(t), peer.Address(), o)
		require.ErrorIs(t, err, core.ErrLinkDown)
		require.ErrorContains(t, err, "setup command 2: no reply")
	})
}

func TestOpenReturnsTheFirstConnectError(t *testing.T) {
	testrig.EachBackend(t, func(t *testing.T, b linux.Backend) {
		peer := testrig.Serve(t, loopback.Options{Link: loopback.PTY})
		testrig.Open(t, peer.Address(), linux.Options{Backend: b})
		_, err := linux.Open(testrig.Context(t), peer.Address(), linux.Options{Backend: b})
		require.ErrorContains(t, err, peer.Address()+": the port is busy")

		_, err = linux.Open(testrig.Context(t), "127.0.0.1:1", linux.Options{Backend: b})
		require.ErrorIs(t, err, unix.ECONNREFUSED)
		require.EqualError(t, err, "link down: tcp://127.0.0.1:1: connect: connection refused")
	})
}

func TestBadOptionsAndCommandsNameTheCause(t *testing.T) {
	loop := newLoop(t, " EPOLL ")
	for cause, o := range map[string]linux.Options{
		"ReplyTimeout -1ns is negative": {ReplyTimeout: -1},
		"is over MaxBackoff":            {MinBackoff: 2, MaxBackoff: 1},
		"together at most 65536":        {Quota: 65536},
		"quota -1":                      {Quota: -1},
		"from 1 to 4096":                {Window: 4097},
		"replies carry no id":           {Protocol: modbus.RTU{}, Window: 2},
		"transaction ids":               {Quirks: linux.Quirks{ZeroID: true}},
		"setup command 1":               {Setup: []core.Command{{Unit: 1}}},
		"the loop runs on epoll":        {Backend: linux.Uring},
		"not auto, uring or epoll":      {Backend: "select"},
	} {
		_, err := loop.Open("unix:///no/such/socket", o)
		require.ErrorIs(t, err, core.ErrInvalid, cause)
		require.ErrorContains(t, err, cause)
	}

	dev, err := loop.Open("unix:///no/such/socket", linux.Options{})
	require.NoError(t, err)
	require.Equal(t, linux.Capabilities{Backend: linux.Epoll, Window: 64, MaxPayload: 4096, RepliesCarryID: true}, dev.Capabilities())
	for cause, c := range map[string]core.Command{
		"4096": {Payload: make([]byte, 4097)}, "negative": {ReplyTimeout: -1}, "unit": {Unit: 3}, "body": {Body: []byte{}},
	} {
		_, err := dev.Submit(c)
		require.ErrorIs(t, err, core.ErrInvalid, cause)
		require.ErrorContains(t, err, cause)
	}
	require.Zero(t, dev.Snapshot().Queued)
}

// The test runs itself again in a child that is denied io_uring.
func TestFallbackWhereUringIsDenied(t *testing.T) {
	const variable = "DEVSDK_TEST_DENIED_AS"
	if cause := os.Getenv(variable); cause != "" {
		address := testrig.Serve(t, loopback.Options{}).Address()
		_, err := linux.Open(t.Context(), address, linux.Options{Backend: linux.Uring})
		require.ErrorContains(t, err, cause)

		var log bytes.Buffer
		dev := testrig.Open(t, address, linux.Options{ReplyTimeout: long, Logger: slog.New(slog.NewTextHandler(&log, nil))})
		requireEcho(t, dev)
		require.NoError(t, dev.Close())
		require.Equal(t, linux.Epoll, dev.Capabilities().Backend)
		require.ErrorContains(t, dev.Capabilities().Fallback, cause)
		require.Contains(t, log.String(), cause)
		return
	}
	require.Equal(t, linux.Uring, testrig.Open(t, testrig.Serve(t, loopback.Options{}).Address(), linux.Options{}).Capabilities().Backend)
	for errno, cause := range map[unix.Errno]string{unix.EPERM: "io_uring is forbidden", unix.ENOSYS: "has no io_uring"} {
		var out bytes.Buffer
		child := exec.CommandContext(testrig.Context(t), os.Args[0], "-test.v", "-test.run=^"+t.Name()+"$")
		child.Env, child.Stdout, child.Stderr = append(os.Environ(), variable+"="+cause), &out, &out
		require.NoError(t, testrig.StartWithoutUring(child, errno))
		require.NoError(t, child.Wait(), &out)
		require.Contains(t, out.String(), "--- PASS: "+t.Name())
	}
}
