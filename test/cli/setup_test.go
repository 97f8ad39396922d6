//go:build linux

package cli

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/devsdk/devsdk/linux/loopback"
)

func TestPollsSetupFailsOnlyTheUnitThatIsSilentOrStrictlyRefuses(t *testing.T) {
	t.Parallel()
	_, line := polledMeter(t, func(r loopback.Request) loopback.Response {
		if r.Unit == 3 && r.Payload[0] == 6 {
			return loopback.Response{Payload: []byte{0x86, 2}}
		}
		return loopback.Response{Silent: r.Unit == 2}
	})
	const poll = "poll ADDRESS --timeout 1s --count 1 --only state --json --setup 0600050006 "
	p := devsdk(t, 1, line(poll+"--unit 1,2,3")...)
	require.Contains(t, p.stdout.String(), `"unit":1,"name":"state","quality":"good","value":6`)
	require.Contains(t, p.stdout.String(), `"unit":2,"name":"state","quality":"unreachable","error":"setup command 1: no reply`)
	require.Contains(t, p.stdout.String(), `"unit":3,"name":"state","quality":"good","value":5`)
	require.Contains(t, p.stderr.String(), `the setup command "0600050006" was refused`)

	p = devsdk(t, 1, line(poll+"--unit 1,3 --strict-setup")...)
	require.Contains(t, p.stdout.String(), `"unit":1,"name":"state","quality":"good"`)
	require.Contains(t, p.stdout.String(), `"unit":3,"name":"state","quality":"unreachable","error":"setup command 1: modbus exception 2`)
}
