//go:build linux

package gateway

import (
	"net/netip"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/linux"
	"github.com/devsdk/devsdk/proto/modbus"
)

func TestNetworks(t *testing.T) {
	for _, c := range []struct{ network, inside, outside string }{
		{"192.0.2.7", "192.0.2.7", "192.0.2.8"},
		{" 192.0.2.7/24 ", "::ffff:192.0.2.200", "198.51.100.1"},
		{"::ffff:192.0.2.0/120", "192.0.2.9", "192.0.3.9"},
		{"::ffff:192.0.2.7", "192.0.2.7", "192.0.2.6"},
		{"[::1]", "::1", "127.0.0.1"},
		{"FE80::/10", "fe80::1%eth0", "2001:db8::1"},
	} {
		p, err := ParseNetwork(c.network)
		require.NoError(t, err)
		config := Config{Allow: []netip.Prefix{p}}
		require.True(t, config.allows(netip.MustParseAddr(c.inside)), c)
		require.False(t, config.allows(netip.MustParseAddr(c.outside)), c)
	}
	for _, bad := range []string{"", "plc", "192.0.2.0/33", "192.0.2"} {
		_, err := ParseNetwork(bad)
		require.ErrorIs(t, err, core.ErrInvalid, bad)
	}
}

func TestListenAddresses(t *testing.T) {
	for typed, want := range map[string]string{
		"1502":                   "tcp4 127.0.0.1:1502",
		":1502":                  "tcp :1502",
		"0.0.0.0:502":            "tcp4 0.0.0.0:502",
		"TCP://[::1]:0":          "tcp [::1]:0",
		"http://localhost:9502/": "tcp localhost:9502",
	} {
		network, address, err := parseListen(typed)
		require.NoError(t, err)
		require.Equal(t, want, network+" "+address)
	}
	for _, bad := range []string{"", ":", "localhost", "65536", "::1", "unix:///run/x"} {
		_, _, err := parseListen(bad)
		require.ErrorIs(t, err, core.ErrInvalid, bad)
	}
}

func TestBadSettings(t *testing.T) {
	for want, spoil := range map[string]func(*Config){
		"must speak modbus": func(c *Config) { c.Device.Protocol = nil },
		"from 1 to 10000":   func(c *Config) { c.MaxClients = 0 },
		"from 1 to 4096":    func(c *Config) { c.MaxPipeline = 5000 },
		"is negative":       func(c *Config) { c.IdleTimeout = -1 },
		"cannot be both":    func(c *Config) { c.Broadcast, c.UnitZeroAs = true, 1 },
		"has no broadcasts": func(c *Config) { c.Broadcast, c.Device.Protocol = true, modbus.TCP{} },
		"address":           func(c *Config) { c.Address = "" },
	} {
		c := Config{Address: "unix://" + t.TempDir() + "/none", Device: linux.Options{Protocol: modbus.RTU{}}, MaxClients: 1, MaxPipeline: 1}
		spoil(&c)
		_, err := Open(c)
		require.ErrorIs(t, err, core.ErrInvalid)
		require.ErrorContains(t, err, want)
	}
}

func TestTheThrottleCountsWhatItLeavesOut(t *testing.T) {
	seen, now := newThrottle(nil).seen, time.Now()
	for n := range burst + 5 {
		_, ok := seen.admit(topic{"dead", "1"}, now)
		require.Equal(t, n < burst, ok)
	}
	_, ok := seen.admit(topic{"dead", "2"}, now)
	require.True(t, ok, "another unit is another topic")
	omitted, ok := seen.admit(topic{"dead", "1"}, now.Add(period))
	require.True(t, ok)
	require.Equal(t, 5, omitted)
}
