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

func TestAllowIgnoresMappingAndZone(t *testing.T) {
	c := Config{Allow: []netip.Prefix{netip.MustParsePrefix("192.0.2.0/24"), netip.MustParsePrefix("fe80::/10")}}
	for client, want := range map[string]bool{
		"192.0.2.7": true, "::ffff:192.0.2.200": true, "fe80::1%eth0": true,
		"198.51.100.1": false, "::ffff:192.0.3.9": false, "2001:db8::1": false,
	} {
		require.Equal(t, want, c.allows(netip.MustParseAddr(client)), client)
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
