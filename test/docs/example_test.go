//go:build linux && interop

package docs

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/devsdk/devsdk/internal/testbroker"
	"github.com/devsdk/devsdk/internal/testrig"
	"github.com/devsdk/devsdk/linux/loopback"
	"github.com/devsdk/devsdk/proto/modbus"
)

// TestTheEmbeddingExampleGetsEveryOutputForItsOwnSource builds it as a module of its own.
func TestTheEmbeddingExampleGetsEveryOutputForItsOwnSource(t *testing.T) {
	dir, broker := newModule(t), testbroker.Start(t)
	meter := testrig.Serve(t, loopback.Options{Protocol: modbus.TCP{}})
	web := fmt.Sprintf("127.%d.%d.1:15021", 1+rand.IntN(250), rand.IntN(250)) // which no other test has
	write(t, dir, "main.go", read(t, "examples/embed/main.go"))
	write(t, dir, "meter.csv", "name,address\nseven,holding:7\n")
	write(t, dir, "site.yaml", fmt.Sprintf(`version: 1
links: {plc: {address: %q}}
devices: {grid: {link: plc, map: meter.csv}}
mqtt: {broker: %q}
http: %s
`, meter.Address(), broker.URL(), web))
	goTool(t, dir, "build", "-o", "embed", ".")
	printed, err := os.Create(filepath.Join(dir, "printed"))
	require.NoError(t, err)
	defer printed.Close()
	program := exec.CommandContext(t.Context(), filepath.Join(dir, "embed"))
	program.Dir, program.Stdout, program.Stderr = dir, printed, t.Output()
	topics := broker.Watch("#")
	require.NoError(t, program.Start())

	testrig.Until(t, "both devices reach MQTT", func() bool {
		return strings.Contains(topics.Latest("devsdk/host/uptime"), `"good"`) && strings.Contains(topics.Latest("devsdk/grid/seven"), `"value":7`)
	})
	var uptime struct{ Value float64 }
	require.NoError(t, json.Unmarshal([]byte(topics.Latest("devsdk/host/uptime")), &uptime))
	var system syscall.Sysinfo_t
	require.NoError(t, syscall.Sysinfo(&system))
	assert.InDelta(t, float64(system.Uptime), uptime.Value, testrig.Patience.Seconds())

	for path, want := range map[string]string{
		"/metrics":      `devsdk_point_value\{device="host",point="uptime",units="s"\} \d`,
		"/readings":     `"device":"host",.*"name":"uptime","quality":"good"`,
		"/?device=host": `(?s)No problems.*uptime.*>good<`,
	} {
		answer, err := http.Get("http://" + web + path)
		require.NoError(t, err)
		body, err := io.ReadAll(answer.Body)
		require.NoError(t, errors.Join(err, answer.Body.Close()))
		assert.Regexp(t, want, string(body))
	}

	require.NoError(t, program.Process.Signal(os.Interrupt))
	require.NoError(t, program.Wait())
	assert.Equal(t, "offline", broker.Retained("devsdk/status")["devsdk/status"])
	lines, err := os.ReadFile(printed.Name())
	require.NoError(t, err)
	assert.Regexp(t, `"device":"host",.*"quality":"good"`, string(lines))
	assert.Regexp(t, `"device":"grid",.*"value":7`, string(lines))
}
