//go:build linux

package linux

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/devsdk/devsdk/linux/internal/owner"
)

func TestSpinnerGivesUpOnASlowDeviceAndReturnsToAFastOne(t *testing.T) {
	var s spinner
	tries := func(calls int, ended chan struct{}) (n int) {
		for range calls {
			if s.skips.Load() <= 0 {
				n++
			}
			s.spin(ended)
		}
		return n
	}
	ended := make(chan struct{}, 1)
	require.Less(t, tries(10*owner.MaxSkips, ended), 25)

	ended <- struct{}{}
	tries(owner.MaxSkips, ended)
	require.Equal(t, 100, tries(100, ended))
}
