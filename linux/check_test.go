//go:build linux

package linux_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/linux"
	"github.com/devsdk/devsdk/proto/line"
	"github.com/devsdk/devsdk/proto/modbus"
)

func TestCheckRefusesWhatOpenAndSubmitWould(t *testing.T) {
	const absent = "/nonexistent/port"
	rtu, read := linux.Options{Protocol: modbus.RTU{}}, core.Command{Unit: 1, Payload: []byte{3, 0, 0, 0, 1}}
	require.NoError(t, linux.Check(absent, rtu, read))
	require.NoError(t, linux.Check(absent, linux.Options{Protocol: line.SCPI{MaxCommand: 512 << 20, MaxReply: 512 << 20}}))
	for want, err := range map[string]error{
		"baud":      linux.Check(absent+"?baud=fast", rtu),
		"backend":   linux.Check(absent, linux.Options{Backend: "kqueue"}),
		"window":    linux.Check(absent, linux.Options{Protocol: modbus.RTU{}, Window: 2}),
		"history":   linux.Check(absent, linux.Options{History: -1}),
		"broadcast": linux.Check(absent, rtu, read, core.Command{Payload: read.Payload}),
	} {
		require.ErrorIs(t, err, core.ErrInvalid, want)
		require.ErrorContains(t, err, want)
	}
}
