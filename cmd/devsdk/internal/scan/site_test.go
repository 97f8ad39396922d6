//go:build linux

package scan

import (
	"testing"

	"github.com/devsdk/devsdk/internal/address"
)

func TestSiteFileGetsWholePathsButKeepsAbstractNames(t *testing.T) {
	t.Chdir("/")
	for _, c := range []struct {
		given address.Address
		want  string
	}{
		{address.Address{Kind: address.Unix, Path: "bus"}, "/bus"},
		{address.Address{Kind: address.Unix, Path: "@bus"}, "@bus"},
		{address.Address{Kind: address.UnixPacket, Path: "@bus"}, "@bus"},
		{address.Address{Kind: address.Serial, Path: "@bus"}, "/@bus"},
	} {
		if got := absolute(c.given).Path; got != c.want {
			t.Errorf("%v: got path %q, want %q", c.given, got, c.want)
		}
	}
}
