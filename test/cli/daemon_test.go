//go:build linux

package cli

import (
	"encoding/json"
	"io"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/devsdk/devsdk/internal/testrig"
)

// daemon is devsdk serve. Its file's folder has polledList, as list.csv.
type daemon struct {
	*process
	file string
}

func prepareDaemon(t *testing.T, site string) *daemon {
	d := &daemon{file: filepath.Join(filepath.Dir(listFile(t, polledList)), "site.yaml")}
	d.process = prepare(t, binary, "serve", d.file)
	d.write("site.yaml", site)
	return d
}

func serve(t *testing.T, site string) *daemon { return prepareDaemon(t, site).begin() }

func (d *daemon) begin() *daemon {
	require.NoError(d.t, d.Start())
	d.t.Cleanup(func() {
		if d.t.Failed() {
			d.t.Log(d.stderr.String())
		}
	})
	d.stderr.await(d.t, "msg=serving", 1)
	return d
}

func (d *daemon) write(name, text string) {
	require.NoError(d.t, os.WriteFile(filepath.Join(filepath.Dir(d.file), name), []byte(text), 0o600))
}

// reload waits for a message, which is "reloaded" or else "not reloaded" in quotes.
func (d *daemon) reload(site, message string) {
	d.t.Helper()
	d.write("site.yaml", site)
	before := strings.Count(d.stderr.String(), "msg="+message)
	require.NoError(d.t, d.Process.Signal(syscall.SIGHUP))
	d.stderr.await(d.t, "msg="+message, before+1)
}

// logged returns the part of the latest line that a pattern's group matches.
func (d *daemon) logged(pattern string) string {
	d.t.Helper()
	all := regexp.MustCompile(pattern).FindAllStringSubmatch(d.stderr.String(), -1)
	require.NotEmpty(d.t, all, pattern)
	return all[len(all)-1][1]
}

func (d *daemon) web() string { return d.logged(`listening http=(\S+)`) }

func (d *daemon) gateway(link string) string {
	return d.logged(`listening gateway=(\S+) link=` + link + " ")
}

// connects counts the times that a link has come up.
func (d *daemon) connects(link string) int {
	return strings.Count(d.stderr.String(), `"link is up" link=`+link+" ")
}

func (d *daemon) get(path string) string {
	d.t.Helper()
	request, err := http.NewRequestWithContext(testrig.Context(d.t), http.MethodGet, d.web()+path, nil)
	require.NoError(d.t, err)
	response, err := http.DefaultClient.Do(request)
	require.NoError(d.t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	require.NoError(d.t, err)
	return string(body)
}

// awaitReading waits until a point has a value as JSON, or a quality in quotes.
func (d *daemon) awaitReading(device, point, want string) {
	d.t.Helper()
	testrig.Until(d.t, device+"'s "+point+" is "+want, func() bool {
		var readings []object
		_ = json.Unmarshal([]byte(d.get("/readings?device="+url.QueryEscape(device))), &readings) // it may have no points yet
		for _, r := range readings {
			if string(r["name"]) == `"`+point+`"` {
				return string(r["value"]) == want || string(r["quality"]) == want
			}
		}
		return false
	})
}

// stop checks that SIGTERM ends the daemon with its books balanced.
func (d *daemon) stop() {
	d.t.Helper()
	require.NoError(d.t, d.Process.Signal(syscall.SIGTERM))
	require.Contains(d.t, d.exits(0).stderr.String(), "msg=stopped")
}
