//go:build linux

package field

import (
	"context"
	"io"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/internal/testalloc"
	"github.com/devsdk/devsdk/internal/testrig"
	"github.com/devsdk/devsdk/linux"
	"github.com/devsdk/devsdk/proto/modbus"
)

// countedRounds of the exchanges take about half a second on a serial line.
const countedRounds = 20

// exchanges has a request and its reply for each typed function.
var exchanges = [][2]string{
	{"\x01" + words(0, 2), "\x01\x01\x03"},
	{"\x02" + words(0, 2), "\x02\x01\x03"},
	{"\x03" + words(0, 2), "\x03\x04" + words(0, 0)},
	{"\x04" + words(0, 2), "\x04\x04" + words(0, 0)},
	{"\x05" + words(0, 0xFF00), "\x05" + words(0, 0xFF00)},
	{"\x06" + words(0, 1), "\x06" + words(0, 1)},
	{"\x0f" + words(0, 2) + "\x01\x03", "\x0f" + words(0, 2)},
	{"\x10" + words(0, 2) + "\x04" + words(0, 0), "\x10" + words(0, 2)},
	{"\x16" + words(0, 1, 2), "\x16" + words(0, 1, 2)},
	{"\x17" + words(0, 2, 0, 2) + "\x04" + words(0, 0), "\x17\x04" + words(0, 0)},
	{"\x2b\x0e\x01\x00", "\x2b\x0e\x01\x01\x00\x00\x01\x00\x04Acme"},
}

// replay answers the exchanges in order, round after round. Allocations are
// counted for the whole process, so it makes none.
func (b *bench) replay(exchanges [][2]string) {
	var requests, replies [][]byte
	id := strings.Repeat("?", b.idSize)
	for _, e := range exchanges {
		requests = append(requests, []byte(b.request(id, 1, e[0])))
		replies = append(replies, []byte(b.reply(id, 1, e[1])))
	}
	go func() {
		for i := 0; ; i = (i + 1) % len(exchanges) {
			if _, err := io.ReadFull(b.far, requests[i]); err != nil {
				return
			}
			copy(replies[i], requests[i][:b.idSize])
			if _, err := b.far.Write(replies[i]); err != nil {
				return
			}
		}
	}()
}

// eachAlone runs test on every Modbus link, against replay, with no other running.
func eachAlone(t *testing.T, test func(*bench)) {
	for _, d := range append([]dialect{mbUDP, rtuUDP, mbDialIn, rtuDialIn}, allModbus...) {
		t.Run(d.name, func(t *testing.T) {
			testrig.EachBackendAlone(t, func(t *testing.T, backend linux.Backend) {
				b := newBench(t, d, backend)
				b.open(linux.Options{ReplyTimeout: testrig.Patience})
				b.replay(exchanges)
				test(b)
			})
		})
	}
}

func TestSubmitAllocatesNothing(t *testing.T) {
	eachAlone(t, func(b *bench) {
		ended, pdu := make(chan error, 1), make([]byte, 0, 253)
		receiver := core.LastOnly(core.ReceiverFunc(func(e core.Event) { ended <- e.Err }))
		testalloc.None(b, countedRounds, "a round of commands", func() {
			for _, e := range exchanges {
				_, err := b.dev.Submit(core.Command{Unit: 1, Payload: append(pdu, e[0]...), Receiver: receiver})
				if err == nil {
					err = <-ended
				}
				if err != nil {
					b.Fatal(err)
				}
			}
		})
	})
}

func TestClientAllocatesNothing(t *testing.T) {
	eachAlone(t, func(b *bench) {
		calls := typedCalls(testrig.Context(b), modbus.NewClient(b.dev, 1))
		testalloc.None(b, countedRounds, "a round of calls", func() {
			for _, call := range calls {
				require.NoError(b, call())
			}
		})
	})
}

// Once its start and a loss are behind it, a link is as if it had had neither.
func TestHealthyLinkSendsNoFenceAndAllocatesNothing(t *testing.T) {
	for _, d := range []dialect{mbTCP, rtu, scpiTCP, atTCP, withPlainFence(plainTCP)} {
		t.Run(d.name, func(t *testing.T) {
			testrig.EachBackendAlone(t, func(t *testing.T, backend linux.Backend) {
				b := newBench(t, d, backend)
				b.mayGreet = true
				b.open(linux.Options{})
				b.ask(pointA).servedAfterFences()
				b.overdue(pointA)
				b.servedAfterALoss(pointB)
				fences := b.fencesSent()

				b.replay([][2]string{{b.question(pointA), b.answer(pointA)}})
				ctx, reply := testrig.Context(b), make([]byte, 0, 64)
				c := core.Command{Unit: b.unitOf(pointA), Payload: []byte(b.question(pointA))}
				testalloc.None(b, countedRounds, "a command", func() {
					if _, err := b.dev.Do(ctx, c, reply); err != nil {
						b.Fatal(err)
					}
				})
				require.Equal(b, fences, b.fencesSent())
			})
		})
	}
}

// typedCalls make the exchanges. Their slices are local, so one that escapes counts.
func typedCalls(ctx context.Context, c modbus.Client) []func() error {
	return []func() error{
		func() error { return c.ReadCoils(ctx, 0, make([]bool, 2)) },
		func() error { return c.ReadDiscrete(ctx, 0, make([]bool, 2)) },
		func() error { return c.ReadHolding(ctx, 0, make([]uint16, 2)) },
		func() error { return c.ReadInput(ctx, 0, make([]uint16, 2)) },
		func() error { return c.WriteCoil(ctx, 0, true) },
		func() error { return c.WriteRegister(ctx, 0, 1) },
		func() error { return c.WriteCoils(ctx, 0, []bool{true, true}) },
		func() error { return c.WriteRegisters(ctx, 0, []uint16{0, 0}) },
		func() error { return c.MaskWrite(ctx, 0, 1, 2) },
		func() error { return c.ReadWrite(ctx, 0, make([]uint16, 2), 0, []uint16{0, 0}) },
		func() error { return c.ReadDeviceID(ctx, modbus.BasicID, 0, func(uint8, []byte) {}) },
	}
}
