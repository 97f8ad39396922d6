//go:build linux

package listen

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/internal/address"
)

func TestNetworks(t *testing.T) {
	for typed, want := range map[string]string{
		"192.0.2.7":            "192.0.2.7/32",
		"192.0.2.7/24":         "192.0.2.0/24",
		"::ffff:192.0.2.0/120": "192.0.2.0/24",
		"::ffff:192.0.2.7":     "192.0.2.7/32",
		"[::1]":                "::1/128",
		"FE80::/10":            "fe80::/10",
	} {
		p, err := address.ParseNetwork(" " + typed + " ")
		require.NoError(t, err)
		require.Equal(t, want, p.String())
	}
	for _, bad := range []string{"", "plc", "192.0.2.0/33", "192.0.2"} {
		_, err := address.ParseNetwork(bad)
		require.Error(t, err, bad)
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

func TestOverlap(t *testing.T) {
	for hosts, want := range map[[2]string]bool{
		{"", "::1"}: true, {"::", "10.0.0.1"}: true, {"0.0.0.0", "plc"}: true, {"LocalHost", "127.0.0.1"}: true,
		{"::ffff:10.0.0.1", "10.0.0.1"}: true, {"plc", "PLC"}: true,
		{"0.0.0.0", "::1"}: false, {"127.0.0.1", "127.0.0.2"}: false, {"plc", "meter"}: false,
	} {
		require.Equal(t, want, overlap(hosts[0], hosts[1]), hosts)
		require.Equal(t, want, overlap(hosts[1], hosts[0]), hosts)
	}
}
