//go:build linux

package field

import (
	"io"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/internal/rig"
	"github.com/devsdk/devsdk/linux"
)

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
func (b *bench) replay() {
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

// allocatesNothing measures a round of the exchanges on every Modbus link.
func allocatesNothing(t *testing.T, prepare func(*linux.Device) (round func() error)) {
	for _, d := range allModbus {
		t.Run(d.name, func(t *testing.T) {
			rig.EachBackendAlone(t, func(t *testing.T, backend linux.Backend) {
				b := newBench(t, d, backend)
				b.open(linux.Options{ReplyTimeout: rig.Patience})
				b.replay()
				round := prepare(b.dev)
				// The mean is rounded down, which hides only the Go runtime's own few.
				require.Zero(t, testing.AllocsPerRun(10, func() {
					if err := round(); err != nil {
						t.Fatal(err)
					}
				}))
			})
		})
	}
}

func TestSubmitAllocatesNothing(t *testing.T) {
	allocatesNothing(t, func(dev *linux.Device) func() error {
		ended, pdu := make(chan error, 1), make([]byte, 0, 253)
		receiver := core.LastOnly(core.ReceiverFunc(func(e core.Event) { ended <- e.Err }))
		return func() error {
			for _, e := range exchanges {
				if _, err := dev.Submit(core.Command{Unit: 1, Payload: append(pdu, e[0]...), Receiver: receiver}); err != nil {
					return err
				}
				if err := <-ended; err != nil {
					return err
				}
			}
			return nil
		}
	})
}
