//go:build linux && soak

package soak

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/devsdk/devsdk/internal/testbroker"
	"github.com/devsdk/devsdk/internal/testrig"
	"github.com/devsdk/devsdk/linux/loopback"
	"github.com/devsdk/devsdk/proto/modbus"
)

const (
	sitePoints  = 50 // of each device
	siteSamples = 12
	mebibyte    = 1 << 20
)

// siteRun is devsdk serve, with a connection for each of its devices.
type siteRun struct {
	t       *testing.T
	dir     string
	devices int
	peer    *loopback.Device
	broker  *testbroker.Broker
	daemon  *exec.Cmd
}

// writeSite gives a tenth of the links another timeout each round, so a reload replaces them.
func (r *siteRun) writeSite(round int) {
	var links, devices strings.Builder
	for i := range r.devices {
		timeout := 5000
		if i%10 == 0 {
			timeout += round
		}
		fmt.Fprintf(&links, "  l%d: {address: %q, timeout: %dms}\n", i, r.peer.Address(), timeout)
		fmt.Fprintf(&devices, "  d%d: {link: l%[1]d, map: list.csv, every: 1s}\n", i)
	}
	r.write("site.yaml", fmt.Sprintf("version: 1\nhttp: 0\nmqtt: {broker: %q}\nlinks:\n%sdevices:\n%s", r.broker.URL(), &links, &devices))
}

func (r *siteRun) write(name, text string) {
	require.NoError(r.t, os.WriteFile(filepath.Join(r.dir, name), []byte(text), 0o600))
}

func (r *siteRun) log() string {
	text, err := os.ReadFile(filepath.Join(r.dir, "log"))
	require.NoError(r.t, err)
	return string(text)
}

func (r *siteRun) start(binary string) {
	list := "name,address,multiplier,unit\n"
	for i := range sitePoints {
		list += fmt.Sprintf("p%d,holding:%[1]d,0.1,V\n", i)
	}
	r.write("list.csv", list)
	r.writeSite(0)
	log, err := os.Create(filepath.Join(r.dir, "log"))
	require.NoError(r.t, err)
	defer log.Close()
	r.daemon = exec.CommandContext(r.t.Context(), binary, "serve", filepath.Join(r.dir, "site.yaml"))
	// Frequent collections keep the heap close to what is live, so that a small leak shows.
	r.daemon.Stderr, r.daemon.Env = log, append(os.Environ(), "GOGC=10", "XDG_RUNTIME_DIR="+r.dir)
	require.NoError(r.t, r.daemon.Start())
	testrig.Until(r.t, "the site is served", func() bool { return strings.Contains(r.log(), "msg=serving") })
}

func (r *siteRun) scrape() string {
	response, err := http.Get(regexp.MustCompile(`http=(\S+)`).FindStringSubmatch(r.log())[1] + "/metrics")
	require.NoError(r.t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	require.NoError(r.t, err)
	return string(body)
}

// round reloads the site, and waits until a new value has reached the broker and the metrics.
func (r *siteRun) round(n int) (metrics string) {
	r.writeSite(n)
	require.NoError(r.t, r.daemon.Process.Signal(syscall.SIGHUP))
	testrig.Until(r.t, "the site is reloaded", func() bool { return strings.Count(r.log(), "msg=reloaded") == n })
	value := uint16(1000 + 10*n)
	require.NoError(r.t, r.peer.Holding(1).Set(0, value, value, value, value, value))
	testrig.Until(r.t, "every device's new value is retained", func() bool {
		time.Sleep(time.Second) // the period of the polls
		fresh := 0
		for _, payload := range r.broker.Retained("devsdk/+/p4") {
			fresh += strings.Count(payload, fmt.Sprintf(`"value":%d,`, value/10))
		}
		return fresh == r.devices
	})
	metrics = r.scrape()
	require.Equal(r.t, r.devices*sitePoints, strings.Count(metrics, `,point="p`))
	return metrics
}

// siteUsage has samples of the daemon's own metrics, by name.
type siteUsage map[string][]float64

const (
	liveHeap    = "go_memstats_next_gc_bytes" // a tenth over what the last collection left
	resident    = "process_resident_memory_bytes"
	descriptors = "process_open_fds"
	goroutines  = "go_goroutines"
)

func (u siteUsage) add(t *testing.T, metrics string) {
	for _, name := range []string{liveHeap, resident, descriptors, goroutines} {
		_, rest, _ := strings.Cut(metrics, "\n"+name+" ")
		text, _, _ := strings.Cut(rest, "\n")
		value, err := strconv.ParseFloat(text, 64)
		require.NoError(t, err, name)
		u[name] = append(u[name], value)
	}
}

// halves returns the least of the early and the late samples, after a warm-up.
func (u siteUsage) halves(name string) (early, late float64) {
	settled := u[name][2:]
	return slices.Min(settled[:len(settled)/2]), slices.Min(settled[len(settled)/2:])
}

// soakSite returns the size of the heap at the end.
func soakSite(t *testing.T, binary string, devices int) (bytes float64) {
	r := &siteRun{t: t, dir: t.TempDir(), devices: devices, broker: testbroker.Start(t, "max_queued_messages 0")}
	r.peer = testrig.Serve(t, loopback.Options{Protocol: modbus.TCP{}, Link: loopback.TCP})
	r.start(binary)
	usage, ticks := siteUsage{}, time.Tick(*duration/4/siteSamples)
	for n := 1; n <= siteSamples; n++ {
		usage.add(t, r.round(n))
		<-ticks
	}
	require.NoError(t, r.daemon.Process.Signal(syscall.SIGTERM))
	require.NoError(t, r.daemon.Wait(), "the books balance")
	require.Equal(t, devices+siteSamples*devices/10, strings.Count(r.log(), "link is up"), "only the changed links are reopened")

	for name, slack := range map[string]float64{liveHeap: 2 * mebibyte, resident: 16 * mebibyte, descriptors: 4, goroutines: 4} {
		early, late := usage.halves(name)
		t.Logf("%d devices: %s: %.0f", devices, name, usage[name])
		require.LessOrEqual(t, late, 1.1*early+slack, "%s grows", name)
	}
	_, bytes = usage.halves(liveHeap)
	return bytes
}

func TestALargeSiteStaysFlatAndIsLinear(t *testing.T) {
	binary := filepath.Join(t.TempDir(), "devsdk")
	out, err := exec.Command("go", "build", "-o", binary, "../../cmd/devsdk").CombinedOutput()
	require.NoError(t, err, string(out))
	small, large := soakSite(t, binary, 200), soakSite(t, binary, 2000)
	t.Logf("a heap of %.0f MiB for 200 devices and %.0f MiB for 2,000: %.0f KiB for each further one", small/mebibyte, large/mebibyte, (large-small)/1800/1024)
	require.LessOrEqual(t, large, 10*small)
}
