//go:build linux

package field

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/internal/testrig"
	"github.com/devsdk/devsdk/linux"
	"github.com/devsdk/devsdk/proto/modbus"
)

func TestOutOfRangeRequestsSendNothing(t *testing.T) {
	each(t, allModbus, func(b *bench) {
		b.open(linux.Options{ReplyTimeout: testrig.Patience})
		ctx, c := testrig.Context(b), modbus.NewClient(b.dev, 1)
		bits := func(n int) []bool { return make([]bool, n) }
		registers := func(n int) []uint16 { return make([]uint16, n) }
		submit := func(pdu string) error {
			_, err := b.dev.Submit(core.Command{Unit: 1, Payload: []byte(pdu)})
			return err
		}
		for limit, errs := range map[string][]error{
			"2000": {c.ReadCoils(ctx, 0, bits(2001)), c.ReadDiscrete(ctx, 0, nil), submit("\x01" + words(0, 2001))},
			"1968": {c.WriteCoils(ctx, 0, bits(1969)), c.WriteCoils(ctx, 0, nil)},
			"125": {
				c.ReadHolding(ctx, 0, registers(126)), c.ReadInput(ctx, 0, registers(65537)), c.ReadHolding(ctx, 0, nil),
				c.ReadWrite(ctx, 0, registers(126), 0, registers(1)), submit("\x03" + words(0, 126)),
			},
			"123": {c.WriteRegisters(ctx, 0, registers(124)), c.WriteRegisters(ctx, 0, nil)},
			"121": {c.ReadWrite(ctx, 0, registers(1), 0, registers(122))},
			"65535": {
				c.ReadHolding(ctx, 65535, registers(2)), c.ReadCoils(ctx, 65000, bits(537)), c.WriteCoils(ctx, 65535, bits(2)),
				c.WriteRegisters(ctx, 65535, registers(2)), c.ReadWrite(ctx, 0, registers(1), 65535, registers(2)),
				submit("\x04" + words(65535, 2)),
			},
			"253":    {submit(strings.Repeat("\x41", 254)), submit("")},
			"127":    {submit("\x83\x02"), submit("\x00")},
			"1 to 4": {c.ReadDeviceID(ctx, 5, 0, nil)},
		} {
			for _, err := range errs {
				require.ErrorIs(b, err, core.ErrInvalid)
				require.ErrorContains(b, err, limit)
			}
		}
		require.Zero(b, b.dev.Snapshot().Queued)
		b.ask(point{1, 65534}).served()
	})
}

func TestBroadcastReadSendsNothing(t *testing.T) {
	each(t, buses, func(b *bench) {
		b.open(linux.Options{})
		b.refuses(core.Command{Payload: []byte(b.question(pointA))})
		b.ask(pointB).served()
	})
}
