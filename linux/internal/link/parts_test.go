package link

import (
	"bytes"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/linux/internal/backend"
)

// These test each part by itself. The transcripts test them together.

func TestSendQueueKeepsEachLaneInOrderThroughSweeps(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 0))
	q, model := newSendQueue(8), map[lane][]uint64{}
	for range 3 {
		q.addUnit()
	}
	for id := range uint64(5000) {
		if q.full() {
			q.sweep(func(id uint64) bool { return id%2 == 0 })
			for l := range model {
				model[l] = slices.DeleteFunc(model[l], func(id uint64) bool { return id%2 == 1 })
			}
		}
		if l := (lane{unit: unitIndex(random.IntN(3)), urgent: random.IntN(4) == 0}); !q.full() && random.IntN(5) < 3 {
			q.pushBack(l, id)
			model[l] = append(model[l], id)
		} else if l, ok := q.next(math.MaxUint64, func(unitIndex) standing { return standingNormal }); ok {
			require.True(t, l.urgent || q.urgent == 0, "an ordinary command overtook an urgent one")
			require.Equal(t, model[l][0], q.pop(l))
			model[l] = model[l][1:]
			q.passTurn(l, false)
		}
	}
	require.LessOrEqual(t, len(q.nodes), 17, "the queue grew past its limit")
}

func TestWindowSlidesWithoutGrowing(t *testing.T) {
	w := newWindow(2)
	for id := range uint16(100) {
		f := w.add()
		f.id = id
		w.placeNew(f, 0, 10)
		if w.len() == 2 {
			require.Equal(t, []any{id - 1, 20}, []any{w.oldest().id, w.bytes})
			w.remove(0)
		}
		require.LessOrEqual(t, len(w.store), 4)
	}
}

func TestInputBufferKeepsPositionsAcrossARemovedEcho(t *testing.T) {
	b := newInputBuffer(4096, 4096, 1<<20, 0)
	arrive := func(s string) { b.accept(copy(b.startRead(0), s), backend.Backlog{}, 0) }
	arrive("old")
	b.expectEcho([]byte("ask"))
	arrive("..as")
	_, found := b.removeEcho()
	require.False(t, found)
	arrive("kreply")
	after, found := b.removeEcho()
	require.Equal(t, []any{true, "old..reply", position(5)}, []any{found, string(b.pending()), after})
}

func TestOutputBufferDelaysExpiryOnlyForItsOwnWrite(t *testing.T) {
	const deadline = core.Time(time.Second)
	var o outputBuffer
	o.startWrite(0, deadline)
	require.Equal(t, deadline-1, o.expiryClock(deadline+1))
	require.Equal(t, []core.Time{deadline - 1, deadline.Add(reapGrace)}, []core.Time{o.expiryAt(deadline - 1), o.expiryAt(deadline)})
	o.endWrite()
	require.Equal(t, deadline+1, o.expiryClock(deadline+1))
}

func TestDeliveryDoesNotCountARunningWriteAsUnacknowledged(t *testing.T) {
	d := delivery{taken: 10}
	d.timedOut(10, 0)
	d.acknowledged(5, 5)
	require.True(t, d.check(core.Time(ackDelay)))

	d.taken = 20
	d.timedOut(20, 0)
	d.acknowledged(6, 5)
	require.False(t, d.check(core.Time(ackDelay)))
}

func TestRedialStartsAfreshOnceAConnectionHasWorked(t *testing.T) {
	r := newRedial(&Rules{Config: Config{MinBackoff: 100, MaxBackoff: 400}})
	for range 5 {
		r.failed(0)
	}
	require.GreaterOrEqual(t, r.at, core.Time(200))
	r.worked()
	r.failed(0)
	require.Zero(t, r.at)
}

func TestBodyExchangeAnswersOnePromptEvenAfterAnAbort(t *testing.T) {
	var b bodyExchange
	b.begin(1)
	b.prompt(2)
	require.False(t, b.busy(), "another unit's prompt")
	b.timedOut()
	for _, prompts := range []bool{true, false} {
		require.True(t, b.busy())
		b.startWrite()
		b.written()
		b.prompt(1)
		require.Equal(t, prompts, b.busy())
	}
}

func TestEvidenceKeepsBothEndsOfAFlood(t *testing.T) {
	var e evidence
	all := make([]byte, 5000)
	for i := range all {
		all[i] = byte(i % 251)
	}
	for piece := range slices.Chunk(all[:4990], 7) {
		e.record(sawNoise, piece)
		require.LessOrEqual(t, len(e.last), 2*keptLast)
	}
	first, last := e.bytes(all[4990:])
	require.True(t, bytes.Equal(all[:keptFirst], first) && bytes.Equal(all[5000-keptLast:], last))
}

func TestShortReadProvesNothingIfThePortHasMore(t *testing.T) {
	b := newInputBuffer(1<<12, 1<<12, floodMargin, 0)
	b.startRead(5)
	b.accept(1, backend.Backlog{More: true}, 6)
	require.Zero(t, b.caughtUpAt)
	b.startRead(7)
	b.accept(0, backend.Backlog{}, 8)
	require.Equal(t, []core.Time{7, 6}, []core.Time{b.caughtUpAt, b.lastAt})
}
