//go:build linux

package docs

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/internal/testalloc"
	"github.com/devsdk/devsdk/internal/testrig"
	"github.com/devsdk/devsdk/linux"
	"github.com/devsdk/devsdk/linux/loopback"
	"github.com/devsdk/devsdk/proto/modbus"
)

func TestTheModbusPagesSubmitExampleAllocatesNothing(t *testing.T) {
	blocks := readPage(t, "docs/embedding/modbus.md").blocks
	i := slices.IndexFunc(blocks, func(b block) bool { return strings.Contains(b.code, "dev.Submit(") })
	require.GreaterOrEqual(t, i, 0)
	require.True(t, strings.HasSuffix(read(t, "test/docs/meter_test.go"), blocks[i].code), "this file must end with the page's example")

	peer := testrig.Serve(t, loopback.Options{Protocol: modbus.TCP{}})
	dev := testrig.Open(t, peer.Address(), linux.Options{Protocol: modbus.TCP{}, ReplyTimeout: testrig.Patience})
	m, client := new(meter), modbus.NewClient(dev, 1)
	testalloc.None(t, 1000, "poll", func() {
		m.registers[9] = 0
		require.NoError(t, m.poll(dev))
		require.NoError(t, client.WriteCoil(t.Context(), 0, true)) // ends after the poll has
		if m.err != nil || m.registers[9] != 9 {
			t.Fatalf("got %v, %v", m.registers, m.err)
		}
	})
}

type meter struct {
	request   [5]byte // a local array would escape to the heap at each poll
	registers [10]uint16
	err       error
}

func (m *meter) poll(dev *linux.Device) error {
	pdu, err := modbus.AppendReadHolding(m.request[:0], 0, len(m.registers))
	if err != nil {
		return err
	}
	_, err = dev.Submit(core.Command{Unit: 1, Payload: pdu, Receiver: m})
	return err
}

func (m *meter) Receive(e core.Event) {
	switch {
	case e.Kind == core.Completed:
		m.err = modbus.ParseRegisters(e.Payload, m.registers[:])
	case e.Last():
		m.err = e.Err
	}
}
