//go:build linux && interop

package mqtt

import (
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/eclipse/paho.golang/paho"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/devsdk/devsdk/internal/testbroker"
	"github.com/devsdk/devsdk/internal/testcert"
	"github.com/devsdk/devsdk/internal/testrig"
)

func TestThePasswordIsReadForEachConnectionAndNeverLogged(t *testing.T) {
	t.Parallel()
	users := filepath.Join(t.TempDir(), "users")
	require.NoError(t, exec.CommandContext(t.Context(), "mosquitto_passwd", "-c", "-b", users, "site", "right secret").Run())
	b := testbroker.Start(t, "password_file "+users)
	password := file(t, "wrong secret")
	r := newRig(t, b, Config{Username: "site", PasswordFile: password}, patient)
	r.SetDevices(nil)
	r.awaitErr("the broker refused the login: check username and password-file")

	require.NoError(t, os.Rename(file(t, "\ufeffright secret\r\n"), password))
	r.watch()
	assert.Contains(t, r.log.String(), "refused the login")
	assert.NotContains(t, r.log.String(), "secret")
}

func TestTLSIsVerified(t *testing.T) {
	t.Parallel()
	ca := testcert.NewCA(t, "site")
	server, own := ca.Issue(t), ca.Issue(t)
	b := testbroker.Start(t, "cafile "+ca.File, "certfile "+server.File, "keyfile "+server.KeyFile, "require_certificate true")
	b.ClientFlags = []string{"--cafile", ca.File, "--cert", own.File, "--key", own.KeyFile}
	url := "mqtts://" + b.Address
	for _, c := range []struct {
		config Config
		want   string
	}{
		{Config{Broker: url, Cert: own.File, Key: own.KeyFile}, "unknown authority"},
		{Config{Broker: url, Cert: own.File, Key: own.KeyFile, CA: testcert.NewCA(t, "other").File}, "unknown authority"},
		{Config{Broker: url, CA: ca.File}, "or a cert"},
		{Config{Broker: b.URL()}, "needs mqtts://"},
	} {
		r := newRig(t, b, c.config, patient)
		r.SetDevices(nil)
		r.awaitErr(c.want)
		r.Close()
	}
	r := newRig(t, b, Config{Broker: url, CA: ca.File, Cert: own.File, Key: own.KeyFile}, patient)
	d, _ := r.device("grid", registers(t, "a"))
	r.publish(d).await("devsdk/grid/a", good)
}

func TestABrokerThatCannotServeTheSiteIsExplained(t *testing.T) {
	t.Parallel()
	for setting, want := range map[string]string{
		"acl_file " + file(t, "topic read #\n"): "refused a message on devsdk/status (code 0x87): check its access rules",
		"retain_available false":                "Retain not supported",
	} {
		r := newRig(t, testbroker.Start(t, setting), Config{}, patient)
		r.SetDevices(nil)
		r.awaitErr(want)
	}
}

func TestWhatWaitedInTheSocketOfASuspendedProcessIsNotRead(t *testing.T) {
	t.Parallel()
	b := testbroker.Start(t)
	s, err := Config{Broker: b.URL()}.resolve()
	require.NoError(t, err)
	received := make(chan *paho.Publish, 1)
	conn, err := connect(t.Context(), &s, slog.New(slog.DiscardHandler), func(m *paho.Publish) { received <- m })
	require.NoError(t, err)
	defer conn.close()
	require.NoError(t, conn.subscribe([]paho.SubscribeOptions{{Topic: "a"}}))
	// With a shorter limit, any pause counts as a suspension.
	assert.EqualValues(t, 30*time.Second, conn.socket.maxSilence.Swap(1))
	b.Publish("a", "1")
	assert.ErrorContains(t, testrig.Next(t, conn.lost), "nothing was read from it")
	assert.Empty(t, received)
}

func TestTwoSitesWithOneClientIDAreTold(t *testing.T) {
	t.Parallel()
	b := testbroker.Start(t)
	first := newRig(t, b, Config{}, patient)
	first.publish()
	newRig(t, b, Config{}, patient).SetDevices(nil)
	testrig.Until(t, "a warning", func() bool { return strings.Contains(first.log.String(), "another client has the same client-id") })
}
