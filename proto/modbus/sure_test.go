package modbus_test

import (
	"context"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/proto/modbus"
)

// doubting gives its doubtful replies in turn, and then a read's good one.
type doubting struct {
	modbus.Doer
	doubtful [][]byte
	asked    int
}

func (d *doubting) DoMarked(context.Context, core.Command, []byte) ([]byte, bool, error) {
	if d.asked++; d.asked <= len(d.doubtful) {
		return d.doubtful[d.asked-1], true, nil
	}
	return []byte{3, 2, 0, 7}, false, nil
}

func TestASureClientRepeatsReadsAndNothingElse(t *testing.T) {
	stale, got := []byte{3, 2, 0, 6}, make([]uint16, 1)
	read := func(c modbus.Client) error { return c.ReadHolding(t.Context(), 7, got) }
	write := func(c modbus.Client) error { return c.WriteRegister(t.Context(), 1, 2) }
	for _, c := range []struct {
		call     func(modbus.Client) error
		doubtful [][]byte
		asked    int
		want     error
	}{
		{read, [][]byte{stale, stale}, 3, nil},
		{read, [][]byte{stale, stale, stale}, 3, core.ErrBadReply},
		{write, [][]byte{{6, 0, 1, 0, 2}}, 1, nil},
		{func(c modbus.Client) error { return c.WriteRegisters(t.Context(), 1, []uint16{2}) }, [][]byte{{16, 0, 1, 0, 1}}, 1, core.ErrBadReply},
		{write, [][]byte{{0x86, 2}}, 1, core.ErrBadReply},
	} {
		d := &doubting{doubtful: c.doubtful}
		require.ErrorIs(t, c.call(modbus.NewClient(d, 1).Sure()), c.want)
		require.Equal(t, c.asked, d.asked)
		require.Equal(t, []uint16{7}, got)
	}
}
