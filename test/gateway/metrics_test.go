//go:build linux

package gateway

import (
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/devsdk/devsdk/internal/testrig"
	"github.com/devsdk/devsdk/linux/loopback"
	"github.com/devsdk/devsdk/proto/modbus"
)

// The file is the first release's scrape after the same requests, with a star
// for each value that depends on timing.
func TestEveryReleasedMetricIsKept(t *testing.T) {
	t.Parallel()
	bus := testrig.Serve(t, loopback.Options{Protocol: modbus.RTU{}})
	d := start(t, bus.Address(), "--proto", "modbus-rtu", "--metrics", "0", "--timeout", "30s")
	c := d.client()
	for unit, want := range map[uint8]error{0: modbus.GatewayPathUnavailable, 1: nil, 7: nil} {
		_, err := readRegister(t, c.WithUnit(unit), 1)
		require.ErrorIs(t, err, want)
	}
	status, body := d.get("/metrics")
	require.Equal(t, http.StatusOK, status)
	released, err := os.ReadFile("testdata/released-metrics.txt")
	require.NoError(t, err)
	require.NotEmpty(t, released)
	for line := range strings.Lines(string(released)) {
		want, _, _ := strings.Cut(line, "*")
		assert.True(t, strings.Contains(body, "\n"+want), "the scrape lacks %q", line)
	}
	d.stop()
}

func TestHealthFollowsTheLink(t *testing.T) {
	t.Parallel()
	bus := testrig.Serve(t, loopback.Options{Protocol: modbus.TCP{}})
	bus.Vanish()
	d := start(t, bus.Address(), "--metrics", "0")
	for range 2 {
		d.awaitHealth(http.StatusServiceUnavailable)
		require.Zero(t, d.metric("link_up"))
		require.NoError(t, bus.Return())
		d.awaitHealth(http.StatusOK)
		require.Equal(t, 1, d.metric("link_up"))
		bus.Vanish()
	}
	d.stop()
}
