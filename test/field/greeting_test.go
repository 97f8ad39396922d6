//go:build linux

package field

import (
	"errors"
	"io"
	"net"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/internal/testrig"
	"github.com/devsdk/devsdk/linux"
	"github.com/devsdk/devsdk/proto/modbus"
)

func TestAModbusGreetingGetsAdviceBeforeAnyRequest(t *testing.T) {
	t.Parallel()
	ctx := testrig.Context(t)
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer listener.Close()

	causes := make(chan error, 1)
	dev, err := linux.Open(ctx, listener.Addr().String(), linux.Options{
		Protocol: modbus.TCP{},
		OnState: func(_ *linux.Device, _ core.State, cause error) {
			if cause != nil && len(causes) == 0 {
				causes <- cause
			}
		},
	})
	require.NoError(t, err)
	defer dev.Close()
	conn, err := listener.Accept()
	require.NoError(t, err)
	defer conn.Close()
	_, err = io.WriteString(conn, "Welcome\r\n")
	require.NoError(t, err)

	select {
	case err = <-causes:
	case <-ctx.Done():
	}
	d, ok := errors.AsType[*core.Diagnosis](err)
	require.True(t, ok, "%v", err)
	require.Equal(t, []core.Advice{{Option: "Lenient", Value: "true"}}, d.Advice)
}
