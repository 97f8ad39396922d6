package server

import (
	"context"
	"runtime"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestAFullPipelineIsExceptionSixForThatClientAlone(t *testing.T) {
	g := newGate(t)
	s := newSite(t, g, Options{MaxPipeline: 2})
	c := s.dial()
	c.send(tcp(1, 1, "41"), tcp(2, 1, "03 0002 0001"), tcp(3, 1, "06 0007 0000"))
	c.expect(tcp(3, 1, "86 06"))
	require.Equal(t, 2, s.Snapshot().Unanswered)
	close(g.opened)
	c.expect(tcp(1, 1, "41"))
	c.expect(tcp(2, 1, "03 02 0002"))
	s.dial().expectServed()
}

func TestARequestKnowsItsClientAndWhenItArrived(t *testing.T) {
	seen := make(chan Request)
	s := newSite(t, HandlerFunc(func(_ context.Context, _ []byte, r *Request) ([]byte, error) {
		seen <- *r
		return r.PDU, nil
	}), Options{MaxPipeline: 2})
	c, before := s.dial(), time.Now()
	c.send(tcp(1, 1, "41"), tcp(2, 0, "42"))
	s.await("both are queued", func(now Snapshot) bool { return now.Unanswered == 2 })
	queued := time.Now()
	next(t, seen)
	second := next(t, seen)
	require.WithinRange(t, second.Arrived, before, queued)
	require.Equal(t, c.LocalAddr().String(), second.Client.String())
	require.False(t, second.Broadcast, "TCP has none")
}

func TestAClientThatGoesCancelsItsRequests(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("a socket cannot be watched for a reset here")
	}
	always := func(uint8) bool { return true }
	for name, e := range map[string]struct {
		mayWait  func(uint8) bool
		requests int
		linger   int
	}{
		"reset":                  {nil, 1, 0},
		"closed with a pipeline": {nil, 2, -1},
		"closed with a long one": {always, 1, -1},
	} {
		t.Run(name, func(t *testing.T) {
			g := newGate(t)
			s := newSite(t, g, Options{MaxPipeline: 2, MayWait: e.mayWait})
			c := s.dial()
			for range e.requests {
				c.send(tcp(1, 1, "41"))
			}
			next(t, g.entered)
			require.NoError(t, c.tcp().SetLinger(e.linger))
			c.Close()
			next(t, g.cancelled)
			s.await("it has left", func(now Snapshot) bool { return now.Clients+now.Unanswered == 0 })
			require.Empty(t, g.entered)
		})
	}
}

func TestAClientThatHalfClosesGetsItsReplies(t *testing.T) {
	eachMode(t, func(t *testing.T, o Options) {
		g := newGate(t)
		c, first := newSite(t, g, o).dial(), tcp(0x0102, 1, "41")
		c.send(first, tcp(2, 1, "03 0002 0001"))
		require.NoError(t, c.tcp().CloseWrite())
		if o.MaxPipeline > 0 {
			c.expect(first[:2])
			first = first[2:]
		}
		close(g.opened)
		c.expect(first)
		c.expect(tcp(2, 1, "03 02 0002"))
		c.expectClosed()
	})
}
