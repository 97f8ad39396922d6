//go:build linux

package statuspage_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/devsdk/devsdk/linux"
	"github.com/devsdk/devsdk/site/web/internal/sitetest"
)

func TestAMissingInputDoesNotMakeADeviceUnreachable(t *testing.T) {
	t.Parallel()
	s := sitetest.New(t, linux.LoopOptions{})
	s.Formulas()
	require.Equal(t, []string{
		"Link roof is down", "Device mixed has 1 formula with a missing input", "Device derived has 1 formula with a missing input",
		"Device house has 1 formula with a missing input",
	}, texts(s, "/", headlines))
	for _, problem := range texts(s, "/", problems)[1:] {
		assert.Contains(t, problem, `"sum": its input "pv/power"`)
		assert.NotRegexp(t, "Check|nreachable", problem)
	}
	assert.Equal(t, []string{
		"unreachable", "unreachable", "unreachable", "lacks inputs", "lacks inputs", "lacks inputs",
	}, texts(s, "/", `<article class="card device".*?</h3>(.*?)</span>`))
}
