//go:build linux

package mqtt_test

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/devsdk/devsdk/site/mqtt"
	"github.com/devsdk/devsdk/site/sitefile"
)

func TestTheDefaultClientID(t *testing.T) {
	dir := t.TempDir()
	t.Chdir(dir)
	require.NoError(t, os.Mkdir("other", 0o700))
	idOf := func(c mqtt.Config) string {
		id, err := mqtt.ClientIDOf(c)
		require.NoError(t, err)
		return id
	}
	idOfFile := func(path, prefix string) string {
		require.NoError(t, os.WriteFile(path, []byte("version: 1\nlinks: {plc: {address: 127.0.0.1}}\ngateways: [{link: plc, listen: 127.0.0.1:1502}]\nmqtt: {broker: 127.0.0.1, prefix: "+prefix+"}\n"), 0o600))
		f, err := sitefile.Load(path)
		require.NoError(t, err)
		return idOf(f.Config.Outputs[0].(mqtt.Config))
	}
	id := idOfFile("site.yaml", "devsdk")
	assert.Regexp(t, "^devsdk-[0-9a-f]{16}$", id)
	assert.Equal(t, id, idOfFile("./other/../site.yaml", "devsdk"))
	assert.NotEqual(t, id, idOfFile("other/site.yaml", "devsdk"))
	assert.NotEqual(t, id, idOfFile("site.yaml", "plant"))

	machine, _ := os.ReadFile("/etc/machine-id") // which a container may lack
	host, err := os.Hostname()
	require.NoError(t, err)
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %q %q %q", machine, host, filepath.Join(dir, "site.yaml"), "devsdk"))
	assert.Equal(t, fmt.Sprintf("devsdk-%x", sum[:8]), id, "with another id, a site would disown its retained topics after an upgrade")

	program, err := os.Executable()
	require.NoError(t, err)
	assert.Equal(t, idOf(mqtt.Config{Broker: "127.0.0.1", Site: program}), idOf(mqtt.Config{Broker: "127.0.0.1"}))
}
