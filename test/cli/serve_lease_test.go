//go:build linux && interop

package cli

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/devsdk/devsdk/internal/testbroker"
	"github.com/devsdk/devsdk/internal/testrig"
)

// The lease is too long to lapse, so each fallback here has another cause.
func TestALimitFallsBackAfterACrashAndAtAStop(t *testing.T) {
	t.Parallel()
	broker := testbroker.Start(t)
	site, plc := siteOnBroker(t, "pv", "{client-id: roof, broker: '"+broker.URL()+"'}")
	site = strings.Replace(site, "[limit]", "{limit: {lease: 1h, fallback: 2.5}}, unlock: {reset: 6868}", 1)
	awaitLimit := func(tenths uint16) {
		t.Helper()
		testrig.Until(t, "the limit is as it should be", func() bool { return plc.Holding(1).Get(10) == tenths })
	}
	raiseLimit := func() {
		testrig.Until(t, "the site takes a set-point", func() bool {
			broker.Publish("devsdk/pv/limit/set", "90.00000000000001")
			return plc.Holding(1).Get(10) == 900
		})
	}
	d := serve(t, site)
	awaitLimit(25)
	raiseLimit()
	require.NoError(t, d.Process.Kill())
	_ = d.Wait()
	require.EqualValues(t, 900, plc.Holding(1).Get(10), "nothing but the device could have changed it")

	d = serve(t, site)
	awaitLimit(25)
	raiseLimit()
	require.Contains(t, d.get("/metrics"), "devsdk_set_points_ok 1")
	d.reload(strings.Replace(site, "timeout: 20s", "timeout: 25s", 1), "reloaded")
	d.awaitReading("pv", "limit", "90")
	d.stop()
	require.EqualValues(t, 25, plc.Holding(1).Get(10))
	require.EqualValues(t, 6868, plc.Holding(1).Get(40))
	require.NotContains(t, d.stderr.String(), "=6868")
}

func TestTheRulesOfASunSpecDeviceGoByItsScaleFactors(t *testing.T) {
	t.Parallel()
	site := fmt.Sprintf(`version: 1
http: 0
links: {roof: {address: %q, timeout: 20s}}
devices: {pv: {link: roof, map: sunspec, writable: {123.WMaxLimPct: {lease: 1h, fallback: 20.0001}}}}
`, inverter(t).Address())
	d := serve(t, site)
	testrig.Until(t, "the page has the problem", func() bool { return strings.Contains(d.get("/"), "cannot hold 20.0001 exactly") })
	require.Contains(t, d.get("/metrics"), "devsdk_set_points_ok 0")
	d.reload(strings.Replace(site, "20.0001", "20.0001, round: true", 1), "reloaded")
	d.awaitReading("pv", "123.WMaxLimPct", "20")
	d.stop()
}
