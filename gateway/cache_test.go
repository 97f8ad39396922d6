//go:build linux

package gateway

import (
	"context"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/internal/testrig"
	"github.com/devsdk/devsdk/linux"
	"github.com/devsdk/devsdk/proto/modbus"
)

func cached(_ *site, c *config) { c.Cache = time.Hour }

func TestEqualReadsShareOneRequest(t *testing.T) {
	testrig.EachBackend(t, func(t *testing.T, b linux.Backend) {
		s := newSite(t, b, modbus.TCP{}, cached)
		first, second := s.block(), s.dial()
		second.send(2, 1, read(gated))
		s.await("the second has arrived", func(now Snapshot) bool { return now.Unanswered == 2 })
		s.openGate()
		first.expect(1, 1, value(gated))
		second.expect(2, 1, value(gated))
		s.dial().ask(1, read(gated), value(gated))
		require.Equal(t, []int{1, 2}, []int{s.count(gated), int(s.Snapshot().Shared)})

		first.ask(2, read(gated), value(gated))
		require.Equal(t, 2, s.count(gated), "another unit")
		for range 2 {
			first.ask(1, read(misfit), refused(3, modbus.GatewayTargetFailed))
		}
		require.Equal(t, 2, s.count(misfit), "a failure is not kept")
		for range 2 {
			first.ask(1, read(absent), refused(3, modbus.GatewayTargetFailed))
		}
		require.Equal(t, 2, s.count(absent), "nor is an exception")
	})
}

func TestWhateverMayChangeAUnitEmptiesItsCache(t *testing.T) {
	testrig.EachBackend(t, func(t *testing.T, b linux.Backend) {
		s := newSite(t, b, modbus.RTU{}, cached, func(_ *site, c *config) {
			c.Broadcast, c.Routes[0].Map = true, map[uint8]uint8{200: 1}
		})
		c, ctx := s.dial(), testrig.Context(t)
		write := func(unit uint8, v uint16) {
			pdu := modbus.AppendWriteRegister(nil, 5, v)
			c.ask(unit, pdu, pdu)
		}
		c.ask(1, read(5), value(5))
		for v, change := range map[uint16]func(uint16){
			10: func(v uint16) { write(1, v) },
			11: func(v uint16) { write(200, v) },
			12: func(v uint16) { write(0, v) },
			13: func(v uint16) { require.NoError(t, modbus.NewClient(s.device, 1).WriteRegister(ctx, 5, v)) },
			14: func(v uint16) {
				require.NoError(t, s.peer.Holding(1).Set(5, v))
				require.NoError(t, s.device.Clear(ctx))
			},
			15: func(v uint16) {
				require.NoError(t, s.peer.Holding(1).Set(5, v))
				c.ask(1, []byte{8, 0, 0, 1, 2}, refused(8, modbus.IllegalFunction))
			},
			16: func(v uint16) {
				require.NoError(t, s.device.Exclusive(ctx, func(d core.Doer) error { return modbus.NewClient(d, 1).WriteRegister(ctx, 5, v) }))
			},
		} {
			change(v)
			c.ask(1, read(5), value(v))
		}
		asked := s.count(5)
		write(2, 99)
		require.NoError(t, modbus.NewClient(s.device, 1).ReadHolding(ctx, 6, make([]uint16, 1)))
		c.send(1, 200, read(5))
		_, err := readFrame(c)
		require.NoError(t, err)
		require.Equal(t, asked+1, s.count(5), "neither another unit's write nor a read empties it")
	})
}

func TestAWriteThatIsDoneAfterItsTimeoutEmptiesTheCacheAgain(t *testing.T) {
	testrig.EachBackend(t, func(t *testing.T, b linux.Backend) {
		device := listen(t)
		defer device.Close()
		s := newSite(t, b, modbus.TCP{}, cached, func(_ *site, c *config) { c.Address = device.Addr().String() })
		conn, err := device.Accept()
		require.NoError(t, err)
		defer conn.Close()
		require.NoError(t, conn.SetDeadline(time.Now().Add(testrig.Patience)))
		far, c := &caller{conn, t}, s.dial()
		next := func() frame {
			f, err := readFrame(far)
			require.NoError(t, err)
			return f
		}
		readsAfresh := func(v uint16) {
			c.send(1, 1, read(5))
			far.send(next().id, 1, value(v))
			c.expect(1, 1, value(v))
		}
		readsAfresh(1)
		_, err = s.device.Do(t.Context(), core.Command{Unit: 1, Payload: modbus.AppendWriteRegister(nil, 5, 2), ReplyTimeout: time.Millisecond}, nil)
		require.ErrorIs(t, err, core.ErrNoReply)
		write := next()
		readsAfresh(1)
		far.send(write.id, 1, write.pdu)
		s.awaitDevice("the late reply is dropped", func(now linux.Snapshot) bool { return now.Late == 1 })
		readsAfresh(2)
	})
}

// Each client counts in a register of its own, and all read the same block.
func TestAClientAlwaysSeesItsOwnWrite(t *testing.T) {
	testrig.EachBackend(t, func(t *testing.T, b linux.Backend) {
		const clients = 6
		s := newSite(t, b, modbus.TCP{}, cached, func(_ *site, c *config) { c.Device.Window = 4 })
		var all sync.WaitGroup
		for own := range uint16(clients) {
			through := testrig.Open(t, s.listener.Addr().String(), linux.Options{Protocol: modbus.TCP{}, ReplyTimeout: testrig.Patience})
			all.Go(func() {
				c, block := modbus.NewClient(through, 1), make([]uint16, clients)
				for n := uint16(100); n < 200 && !t.Failed(); n++ {
					if err := c.WriteRegister(t.Context(), own, n); err != nil {
						t.Error(err)
					}
					if err := c.ReadHolding(t.Context(), 0, block); err != nil || block[own] != n {
						t.Errorf("wrote %d, then read %d: %v", n, block[own], err)
					}
				}
			})
		}
		all.Wait()
	})
}

// counting is a cache whose device answers each read with the number of reads so far.
type counting struct {
	*cache
	sent uint16
}

func newCounting() *counting {
	return &counting{cache: newCache(time.Second, func(uint8) uint64 { return 0 })}
}

func (c *counting) read(t *testing.T, address uint16) []byte {
	reply, _, err := c.get(t.Context(), core.Command{Payload: read(address)}, func() ([]byte, error) {
		c.sent++
		return value(c.sent), nil
	})
	require.NoError(t, err)
	return reply
}

func TestAReplyIsKeptForItsTimeAndNoLonger(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newCounting()
		c.read(t, 1)
		time.Sleep(time.Second - 1)
		require.Equal(t, value(1), c.read(t, 1))
		time.Sleep(time.Nanosecond)
		require.Equal(t, value(2), c.read(t, 1))
	})
}

func TestTheCacheIsBounded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newCounting()
		for address := range uint16(maxCached + 10) {
			c.read(t, address)
		}
		require.Equal(t, []int{maxCached, maxCached}, []int{len(c.reads), len(c.kept)})
		time.Sleep(time.Second)
		c.read(t, 0)
		require.Equal(t, []int{1, 1}, []int{len(c.reads), len(c.kept)})
	})
}

func TestAReadOutlivesTheClientThatBeganIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newCounting()
		leaver, leave := context.WithCancel(t.Context())
		go func() {
			_, _, _ = c.get(leaver, core.Command{Payload: read(1)}, func() ([]byte, error) {
				<-leaver.Done()
				return nil, leaver.Err()
			})
		}()
		synctest.Wait()
		time.AfterFunc(time.Second, leave)
		require.Equal(t, value(1), c.read(t, 1))
	})
}
