//go:build linux

package listen_test

import (
	"os"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/devsdk/devsdk/internal/address"
	"github.com/devsdk/devsdk/internal/app/listen"
)

func TestACharacterDeviceHasOneUserAndAPacketSocketMany(t *testing.T) {
	dir := t.TempDir()
	require.NoError(t, os.WriteFile(dir+"/hidraw0", nil, 0o600))
	require.NoError(t, os.Symlink("hidraw0", dir+"/sensor"))
	claim := func(typed string) listen.Claim {
		a, err := address.Parse(typed)
		require.NoError(t, err)
		return listen.Claim{Address: a}
	}
	var claims listen.Claims
	claims.Add(claim("file://" + dir + "/hidraw0"))
	claims.Add(claim("unixpacket://" + dir + "/socket"))
	require.NotNil(t, claims.Rival(claim("file://"+dir+"/sensor")))
	require.Nil(t, claims.Rival(claim("file://"+dir+"/hidraw1")))
	require.Nil(t, claims.Rival(claim("unixpacket://"+dir+"/socket")))
}
