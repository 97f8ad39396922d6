//go:build linux

package tty

import (
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/devsdk/devsdk/internal/address"
)

// fakeSetting keeps a value in *stored, as a driver would after sanitize.
func fakeSetting[T comparable](stored *T, sanitize func(T) (T, error)) setting[T] {
	return setting[T]{
		get: func() (T, error) { return *stored, nil },
		set: func(v T) error {
			v, err := sanitize(v)
			if err == nil {
				*stored = v
			}
			return err
		},
	}
}

func openPty(t *testing.T) *Port {
	port, err := Open(t.Context(), newPty(t).Path, lineOf(t, ""))
	require.NoError(t, err)
	return port
}

const rs485RTSAfterSend = 1 << 2

// sanitizeRS485 does what uart_sanitize_serial_rs485 does in serial_core.c.
func sanitizeRS485(c rs485Config) (rs485Config, error) {
	switch {
	case c.flags&rs485Enabled == 0:
		return rs485Config{}, nil
	case c.flags&(rs485RTSOnSend|rs485RTSAfterSend) == 0:
		c.flags |= rs485RTSOnSend
	}
	return c, nil
}

func TestRS485KeepsTheBoardsPolarityAndDelays(t *testing.T) {
	var off rs485Config
	usual := rs485Config{flags: rs485Enabled | rs485RTSOnSend}
	board := rs485Config{flags: rs485Enabled | rs485RTSAfterSend, after: [7]uint32{2, 3}} // with both delays
	boardOff := board
	boardOff.flags &^= rs485Enabled
	for _, c := range []struct {
		want                address.Switch
		found, open, closed rs485Config
	}{
		{address.Off, board, off, board},
		{address.On, board, board, board},
		{address.Unset, board, board, board},
		{address.On, off, usual, off},
		{address.On, rs485Config{flags: rs485RTSOnSend}, usual, off},
		{address.Off, boardOff, boardOff, boardOff},
		{address.On, boardOff, board, board},
	} {
		stored, port := c.found, openPty(t)
		require.NoError(t, port.switchRS485(fakeSetting(&stored, sanitizeRS485), c.want))
		require.Equal(t, c.open, stored, "%+v", c)
		port.Close()
		require.Equal(t, c.closed, stored, "%+v", c)
	}
}

func TestLowLatencyLastsUntilTheClose(t *testing.T) {
	const otherFlag = 1 << 6
	for _, flags := range []uint32{otherFlag, otherFlag | lowLatency} {
		found := serialInfo{before: [4]uint32{1: 7}, flags: flags, after: [13]uint32{3: 50, 5: 3000}} // with line, close_delay and closing_wait
		stored, port := found, openPty(t)
		port.askLowLatency(fakeSetting(&stored, func(s serialInfo) (serialInfo, error) {
			if s.after != found.after || s.flags&otherFlag == 0 { // only root may change these
				return s, unix.EPERM
			}
			return s, nil
		}))
		require.EqualValues(t, otherFlag|lowLatency, stored.flags)
		port.Close()
		require.Equal(t, found, stored)
	}
}
