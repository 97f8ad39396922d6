//go:build linux

package field

import (
	"io"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/internal/testrig"
	"github.com/devsdk/devsdk/linux"
)

func TestRightIDWithTheWrongContentFailsTheCommand(t *testing.T) {
	on(t, mbTCP, func(b *bench) {
		b.open(linux.Options{})
		read, write := b.question(pointA), "\x06"+words(7, 1)
		for _, wrong := range []struct {
			request string
			unit    uint8
			reply   string
		}{
			{read, 2, b.answer(pointA)},
			{read, 1, "\x04\x04" + words(1, 2)},
			{read, 1, "\x03\x02" + words(1)},
			{read, 1, "\x03\x06" + words(1, 2)},
			{read, 1, "\x03\x04" + words(1, 2, 3)},
			{read, 1, "\x84\x02"},
			{write, 1, "\x06" + words(7, 2)},
			{write, 1, "\x06" + words(8, 1)},
		} {
			c := b.submit(1, wrong.request)
			b.send(mbap(b.hear(1, wrong.request), wrong.unit, wrong.reply))
			c.ends(core.Failed, core.ErrBadReply)
			b.servedAfterALoss(pointB)
		}
	})
}

func TestTCPWindowIsOneUnlessRaised(t *testing.T) {
	on(t, mbTCP, func(b *bench) {
		b.open(linux.Options{})
		b.ask(pointA).heard()
		b.blocked(point{2, 1})
	})
}

func TestPipelinedRepliesMayComeInAnyOrder(t *testing.T) {
	on(t, mbTCP, func(b *bench) {
		const window = 8
		b.open(linux.Options{Window: window})
		var calls []*call
		var replies []string
		for n := range uint16(window) {
			c := b.ask(point{1, n})
			calls, replies = append(calls, c), append(replies, c.heard())
		}
		b.blocked(pointA)
		calls[2].cancel()
		for _, i := range []int{7, 2, 0, 5, 5, 3, 1, 6, 4} {
			b.trickle(replies[i], 5, time.Millisecond)
		}
		for _, c := range slices.Delete(calls, 2, 3) {
			c.right()
		}
		b.strays(2)
	})
}

func TestIDsDoNotRestartOnReconnect(t *testing.T) {
	on(t, mbTCP, func(b *bench) {
		b.open(linux.Options{})
		owed := b.overdue(pointA)
		b.hangUp()
		c := b.ask(pointB)
		fenceReply := c.fenceHeard()
		require.NotEqual(b, owed[:2], fenceReply[:2])
		b.send(owed + fenceReply)
		c.servedAfterFences()
	})
}

func TestTooManyOwedIDsReopenTheLink(t *testing.T) {
	on(t, mbTCP, func(b *bench) {
		const window, size = 512, 12
		b.open(linux.Options{Window: window, Quota: window, Ingress: window, ReopenAfter: -1})
		ended := make(chan core.Event, window)
		command := core.Command{
			Unit: 1, Payload: []byte(b.question(pointA)), ReplyTimeout: time.Millisecond,
			Receiver: core.LastOnly(core.ReceiverFunc(func(e core.Event) { ended <- e })),
		}
		seen := map[string]bool{}
		for b.dev.Snapshot().LastError == nil {
			for range window {
				_, err := b.dev.Submit(command)
				require.NoError(b, err)
			}
			for range window {
				request := make([]byte, size)
				if _, err := io.ReadFull(b.far, request); err == nil {
					require.False(b, seen[string(request[:2])], "an id that is owed was used again")
					seen[string(request[:2])] = true
				}
				testrig.Next(b, ended)
			}
		}
		require.ErrorContains(b, b.dev.Snapshot().LastError, "never answered")
		b.reconnected()
	})
}

func TestUnits0And255AreOrdinaryOnTCP(t *testing.T) {
	on(t, mbTCP, func(b *bench) {
		b.open(linux.Options{})
		b.ask(point{0, 1}).served()
		b.ask(point{255, 1}).served()
	})
}

func TestImpossibleHeaderDropsTheLink(t *testing.T) {
	on(t, mbTCP, func(b *bench) {
		b.open(linux.Options{})
		c := b.ask(pointA)
		b.send(c.heard()[:4] + "\xff\xff\x01\x03")
		c.ends(core.Failed, core.ErrLinkDown)
		b.reconnected()
		b.servedAfterALoss(pointB)
	})
}

func TestSilentLinkIsReopenedWithAFreshParser(t *testing.T) {
	on(t, mbTCP, func(b *bench) {
		b.open(linux.Options{ReopenAfter: 2})
		b.send(b.overdue(pointA)[:8])
		b.missed(pointB)
		b.reconnected()
		b.servedAfterALoss(pointC)
	})
}

func TestIdleCloseAfterAGoodReplyHasNoBackoff(t *testing.T) {
	each(t, []dialect{mbTCP, rtuTCP, scpiTCP}, func(b *bench) {
		b.open(linux.Options{MinBackoff: time.Hour})
		b.ask(pointA).served()
		b.hangUp()
		b.ask(pointB).served()
	})
}
