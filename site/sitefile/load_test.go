//go:build linux

package sitefile

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/devsdk/devsdk/internal/testcert"
)

const meterList = `name,address,type,access
volts,input:0,uint16,r
limit,holding:1,uint16,rw
total,holding:2,uint32,rw
"a,b",holding:4,uint16,rw
`

// siteDir is a folder that has meter.csv, for site files.
type siteDir struct {
	t    *testing.T
	path string
}

func newSiteDir(t *testing.T) siteDir {
	d := siteDir{t, t.TempDir()}
	d.write("meter.csv", meterList)
	return d
}

func (d siteDir) write(name, text string) string {
	path := filepath.Join(d.path, name)
	require.NoError(d.t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func (d siteDir) load(text string, running *File) *File {
	d.t.Helper()
	path := d.write("site.yaml", text)
	c, err := cmp.Or(running, &File{path: path}).Reload()
	require.NoError(d.t, err, text)
	return c
}

// hasMistakes checks a file in which each line that has mistakes ends with "#!" and a part
// of the message, for each of them.
func (d siteDir) hasMistakes(text string) {
	d.t.Helper()
	path := d.write("site.yaml", text)
	var want []string
	for i, line := range strings.Split(text, "\n") {
		for _, part := range strings.Split(line, " #! ")[1:] {
			want = append(want, fmt.Sprintf("^%s:%d: .*%s", regexp.QuoteMeta(path), i+1, regexp.QuoteMeta(part)))
		}
	}
	_, err := Load(path)
	var got *Error
	require.ErrorAs(d.t, err, &got)
	require.Len(d.t, got.Lines, len(want), "%v", err)
	for i, line := range got.Lines {
		assert.Regexp(d.t, want[i], line)
	}
}

func TestEveryMistakeInALinkIsReportedAtItsLine(t *testing.T) {
	d := newSiteDir(t)
	require.NoError(t, os.Symlink(d.write("tty", ""), filepath.Join(d.path, "by-id")))
	d.hasMistakes(`version: 1
links:
  a:
    address: ./tty
    tiemout: 1s #! unknown key "tiemout"; try timeout
    baud: 9600 #! line settings go in the link's address
    gap: 5 #! gap: want 0, or a time with its unit
    echo: maybe #! echo: want true or false
    capture: out.pcapng #! the keys are address, proto, timeout
  b: {address: "./by-id?baud=19200"} #! already taken by link "a" on line 4; the devices on a bus share one link
  c: {timeout: 1s} #! link "c" has no address
  d: {adrdess: plc} #! try address
  d2: {host: plc, unit: 1} #! "host"; try address #! "unit"; the keys are
  e: {address: "ftp://plc"} #! unknown scheme
  f:
    address: plc
    swap-crc: true #! is for
  g: {address: "plc:1", proto: frame} #! not frame
  h: {address: plc, setup: [xyz]} #! not pairs of hex digits
  i: {address: /dev/ttyS0, window: 8} #! the window cannot be 8
  j: {address: "tls://plc?ca=none.pem"} #! none.pem: no such file
  k: {address: "listen://:7000?id=k"}
  l: {address: "listen://10.0.0.1:7000?id=l"} #! TCP port 7000 is already taken by link "k"
  m: {address: "telnet://server:23"}
  n: {address: "rfc2217://SERVER:23"} #! already taken by link "m"
  o: {address: plc}
  p: {address: plc}
`)
}

func TestEveryMistakeInADeviceIsReportedAtItsLine(t *testing.T) {
	d := newSiteDir(t)
	d.write("bad.csv", "name,address,type\nx,holding:1,quux\ny,holding:2,uint16\n")
	d.write("refs.csv", "name,address\nx,40001\n")
	d.write("blind.csv", "name,address,access\nx,holding:1,w\n")
	periods := "name,address,every\n"
	for i := range 65 {
		periods += fmt.Sprintf("p%d,holding:%d,%ds\n", i, i, i+1)
	}
	d.write("periods.csv", periods)
	d.hasMistakes(`version: 1
links:
  bus: {address: /dev/ttyS0}
  wide: {address: plc, register-size: 4}
  broken: {address: "/dev/ttyS1?baud=fast"} #! baud
devices:
  a: {link: buss, map: meter.csv} #! there is no link "buss"; try "bus"
  b: {unit: 256} #! from 0 to 255 #! has no link #! has no map
  c: {link: bus, unit: 0, map: meter.csv} #! unit 0
  d: {link: bus, map: none.csv} #! none.csv: no such file
  e: {link: bus, map: bad.csv} #! quux #! cannot be understood #! try ` + "`skip-bad-rows: true`" + `
  f: {link: bus, map: bad.csv}
  g: {link: bus, map: refs.csv} #! as a reference #! ` + "`addresses: reference`" + `
  h:
    link: bus
    map: meter.csv
    writable:
      - LIMIT
      - a,b
      - volts #! point "volts" is read-only
      - limit, limt #! no point "limt"
      - total #! only if its order is stated
    only: amps #! no readable point matches "amps"
  i: {link: bus, map: sunspec, writable: ["123.*"]} #! must be named in full
  j: {link: bus, map: sunspec, table: input} #! not for sunspec
  k: {link: bus, map: meter.csv, models: .} #! is for
  l: {link: wide, map: meter.csv} #! a map needs registers of 2
  m: {link: bus, map: blind.csv} #! no readable point
  n: {link: bus, map: periods.csv} #! 65 different periods
  o: {link: broken, map: meter.csv, every: often} #! every: want 0, or a time
  p: {link: bus, map: meter.csv, every: off} #! every: polling cannot be turned off
`)
}

func TestEveryMistakeInAServiceIsReportedAtItsLine(t *testing.T) {
	newSiteDir(t).hasMistakes(`version: 1
links:
  bus: {address: /dev/ttyS0}
  plc: {address: plc}
gateways:
  - link: bus
  - link: plc #! TCP port 1502 is already taken by the gateway on line 6
  - {link: bus, listen: "127.0.0.2:1502"}
  - {link: bus, listen: /dev/ttyS0} #! already taken by link "bus"
  - {link: bus, listen: 70000} #! listen: cannot listen on "70000"
  - {link: bus, listen: "tls://:802"} #! needs its certificate
  - {listen: 1} #! the gateway has no link
  - {link: roof, listen: 2, map-unit: 1} #! there is no link "roof" #! not two units
  - {link: bus, listen: 3, broadcast: yes} #! needs read-only: false
  - {link: plc, listen: 4, broadcast: yes, read-only: no} #! Modbus TCP has no broadcasts
  - link: bus
    listen: 5
    allow: [] #! is empty
  - {link: bus, listen: 9502, timeout: 1s} #! unknown key "timeout"
mqtt:
  broker: "ftp://broker" #! is not supported
  prefix: "a/#" #! wildcard
  pasword: secret #! try password
http: :9502 #! TCP port 9502 is already taken by the gateway on line 19
`)
}

func TestAMistakeIsAtTheKeyThatItIsAbout(t *testing.T) {
	d := newSiteDir(t)
	ca := testcert.NewCA(t, "site")
	d.hasMistakes(`version: 1
links:
  a:
    address: /dev/ttyS0
    window: 8 #! the window cannot be 8
  b:
    address: /dev/ttyS1
    any-id: true #! need a protocol with transaction ids
  c:
    address: /dev/ttyS2
    fence: 06 0000 0001 #! is not a plain read
  d:
    address: plc
    fence: xyz #! not pairs of hex digits
  e:
    address: plc
    setup: [03 00] #! setup command 1
  f:
    address: plc
    setup: xyz #! not pairs of hex digits
  g:
    address: plc:1
    proto: frame #! not frame
  plc: {address: plc}
devices:
  a:
    link: plc
    map: sunspec
    table: input #! not for sunspec
  b:
    link: plc
    map: meter.csv
    models: . #! is for
  c:
    link: plc
    map: meter.csv
    column: Signal #! want FIELD=HEADER
  d:
    link: plc
    map: meter.csv
    means: nonsense #! means
  e:
    link: plc
    map: meter.csv
    encoding: klingon #! klingon
  f:
    link: plc
    map: meter.csv
    column: name=Signal #! Signal
  g:
    link: plc
    map: meter.csv
    column: colour=A #! colour
  h:
    link: plc
    map: meter.csv
    means: colour:a=b #! colour
gateways:
  - link: plc
    read-only: no
    map-unit: [1=2, 1=3] #! mapped to both
    listen-proto: scpi #! clients speak
    listen-units: 9-5 #! rising range
    allow: everybody #! everybody
  - link: plc
    listen: 1
    read-only: no
    broadcast: yes #! has no broadcasts
mqtt:
  broker: mqtts://broker
  ca: none.pem #! no such file
  cert: ` + ca.Issue(t).File + `
  key: none.key #! none.key
  client-id: "\e" #! client-id:
  servername: "\e" #! servername:
  password-file: none #! password-file:
`)
}

func TestWideRegistersWithNoSizeAreAMistakeAtTheirKey(t *testing.T) {
	newSiteDir(t).hasMistakes(`version: 1
links:
  plc:
    address: plc
    wide-from: 5000 #! no register size is given
`)
}

func TestAListsWarningsAreGivenOnceAndAreNoMistakes(t *testing.T) {
	d := newSiteDir(t)
	d.write("bad.csv", "name,address,type\nx,holding:1,quux\ny,holding:2,uint16\n")
	c := d.load(manyDevices(3, "bad.csv, skip-bad-rows: yes"), nil)
	require.Len(t, c.Warnings, 1)
	require.Regexp(t, `site.yaml:4: warning: .*bad.csv: .*quux`, c.Warnings[0])
}

func TestALikelySlipInCopyingAnEntryIsAWarning(t *testing.T) {
	d := newSiteDir(t)
	d.write("meter.csv", "name,address\nvolts,input:0\namps,input:1\n")
	c := d.load(`version: 1
links:
  a: {address: "server:4001", proto: modbus-rtu}
  b: {address: "tcp://SERVER:4001", proto: modbus-rtu}
  c: {address: "server:4002", proto: modbus-rtu}
  d: {address: plc}
  e: {address: plc}
devices:
  grid: {link: a, map: meter.csv}
  annex: {link: A, map: ./meter.csv, every: 5s}
  other-unit: {link: a, unit: 2, map: meter.csv}
  other-link: {link: c, map: meter.csv}
  other-points: {link: a, map: meter.csv, only: volts}
  other-map: {link: a, map: sunspec}
`, nil)
	require.Equal(t, []string{
		d.path + `/site.yaml:4: warning: link "a" on line 3 has this address too; if it leads to one bus, its devices must share one link`,
		d.path + `/site.yaml:10: warning: device "grid" on line 9 has the same link, unit and points, so both will show the same values`,
	}, c.Warnings)
}

// changed returns which of a link, a device and a gateway differ between two files.
func changed(a, b *File) (parts []int) {
	x, y := a.Config, b.Config
	for i, same := range []bool{
		reflect.DeepEqual(x.Links, y.Links),
		reflect.DeepEqual(x.Devices, y.Devices) && x.Devices[0].Poll.Map == y.Devices[0].Poll.Map,
		reflect.DeepEqual(x.Gateways, y.Gateways),
	} {
		if !same {
			parts = append(parts, i)
		}
	}
	return parts
}

const cleanSite = `version: 1
links:
  bus: {address: "/dev/ttyS0?baud=19200", connect-pause: 1s, any-unit: true}
devices:
  grid: {link: bus, unit: 10, map: meter.csv, writable: [limit]}
gateways:
  - {link: bus, read-only: false, map-unit: [255=10]}
http: 127.0.0.1:9502
`

func TestOtherSpellingsAreTheSameSite(t *testing.T) {
	d := newSiteDir(t)
	clean := d.load(cleanSite, nil)
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(cleanSite)
	require.NoError(t, err)
	for _, text := range []string{
		"\ufeff" + strings.ReplaceAll(cleanSite, "\n", "\r\n"),
		utf16,
		`---
HTTP: 9502
Gateways:
- Link: BUS
  Listen: 1502
  ReadOnly: No
  map_unit: {255: 10}
Devices:
  grid:
    link: " Bus"
    unit: 010
    map: ./meter.csv
    writable: limit
    every: 1000 ms
Links:
  bus:
    Address: serial:///dev/ttyS0?parity=n&baud=19200
    connect_pause: 1S
    Any Unit: on
    timeout: 1s
mqtt: off
Version: "1"
...
`,
	} {
		c := d.load(text, clean)
		require.Empty(t, changed(clean, c), text)
		require.Equal(t, clean.Config.Outputs, c.Config.Outputs)
	}
}

func TestAChangeAltersItsOwnPartAlone(t *testing.T) {
	const link, device, gateway = 0, 1, 2
	d := newSiteDir(t)
	clean := d.load(cleanSite, nil)
	for _, change := range []struct {
		old, new string
		part     int
	}{
		{"19200", "9600", link},
		{"any-unit: true", "hold: 0", link},
		{"unit: 10,", "unit: 11, retries: 2,", device},
		{"[limit]", "[]", device},
		{"unit: 10,", "unit: 10, order: abcd,", device},
		{"unit: 10,", "unit: 10, max-gap: 0,", device},
		{"read-only: false, ", "", gateway},
		{"false,", "false, retries: 3, max-clients: 1,", gateway},
	} {
		require.Equal(t, []int{change.part}, changed(clean, d.load(strings.Replace(cleanSite, change.old, change.new, 1), clean)), change)
	}

	d.write("meter.csv", strings.ReplaceAll(meterList, "\n", "\r\n"))
	require.Empty(t, changed(clean, d.load(cleanSite, clean)))
	d.write("meter.csv", strings.Replace(meterList, "input:0", "input:9", 1))
	require.Equal(t, []int{device}, changed(clean, d.load(cleanSite, clean)))
}

func manyDevices(n int, list string) string {
	var text strings.Builder
	text.WriteString("version: 1\nlinks: {plc: {address: plc}}\ndevices:\n")
	for i := range n {
		fmt.Fprintf(&text, "  d%d: {link: plc, unit: %d, map: %s, every: %ds}\n", i, 1+i%247, list, 1+i%3)
	}
	return text.String()
}

func TestAListIsHeldOnceByAllDevicesAndReloads(t *testing.T) {
	d := newSiteDir(t)
	first := d.load(manyDevices(1, "./meter.csv"), nil)
	second := d.load(manyDevices(200, "meter.csv"), first)
	require.Len(t, second.Config.Devices, 200)
	for _, device := range second.Config.Devices {
		require.Same(t, first.Config.Devices[0].Poll.Map, device.Poll.Map)
	}
}

func TestRolesThatCouldNotBeEnforcedAreMistakes(t *testing.T) {
	ca := testcert.NewCA(t, "site")
	own := ca.Issue(t)
	newSiteDir(t).hasMistakes(fmt.Sprintf(`version: 1
links: {plc: {address: "127.0.0.1:502"}}
gateways:
  - {link: plc, listen: "tls://:0%[1]s", write-role: [Operator, Engineer], read-only: false}
  - {link: plc, listen: "tls://:0%[1]s", write-role: Operator} #! is for writes, so it needs read-only: false
  - {link: plc, listen: "tls://:0%[1]s", write-role: [], read-only: false} #! is empty
  - {link: plc, listen: "tls://:0?cert=%[2]s&key=%[3]s", write-role: Operator, read-only: false} #! needs client certificates
  - {link: plc, listen: 0, write-role: Operator, read-only: false} #! needs client certificates
  - {link: plc, listen: "tls://:0%[1]s&cipher=TLS_RSA_WITH_AES_128_CBC_SHA256"} #! needs another kind of key
  - {link: plc, listen: "tls://:0%[1]s&cipher=TLS_RSA_WITH_RC4_128_SHA"} #! is none of
`, ca.Keys(own), own.File, own.KeyFile))
}

func listOf(points int) string {
	var list strings.Builder
	list.WriteString("name,address\n")
	for i := range points {
		fmt.Fprintf(&list, "p%d,holding:%d\n", i, i)
	}
	return list.String()
}

func TestTheDevicesPointsHaveALimit(t *testing.T) {
	const each = 10000
	d := newSiteDir(t)
	d.write("large.csv", listOf(each))
	_, err := Load(d.write("site.yaml", manyDevices(maxSitePoints/each+5, "large.csv")))
	require.EqualError(t, err, d.path+"/site.yaml:4: the devices have more than 2000000 points in all")
}

func TestACheckHoldsNoListAndReadsNonePastTheLimit(t *testing.T) {
	const each = 10000
	d := newSiteDir(t)
	d.write("large.csv", listOf(each))
	c, err := Check(d.write("site.yaml", manyDevices(3, "large.csv")+"  other: {link: plc, unit: 9, map: meter.csv}\n"))
	require.NoError(t, err)
	require.Len(t, c.Config.Devices, 4)
	require.Empty(t, c.maps)
	for _, device := range c.Config.Devices {
		require.Nil(t, device.Poll.Map)
	}

	// Reading the last list would add a mistake, as it is absent.
	_, err = Check(d.write("site.yaml", manyDevices(maxSitePoints/each+1, "large.csv")+"  last: {link: plc, map: absent.csv}\n"))
	require.EqualError(t, err, d.path+"/site.yaml:4: the devices have more than 2000000 points in all")
}

func TestACheckReportsAListsFaultOnceAsAStartDoes(t *testing.T) {
	d := newSiteDir(t)
	d.write("bad.csv", "name,address\nvolts,nowhere\n")
	path := d.write("site.yaml", manyDevices(1, "bad.csv")+"  b: {link: plc, map: meter.csv, writable: volts}\n  c: {link: plc, map: ./bad.csv}\n")
	_, started := Load(path)
	require.Error(t, started)
	_, checked := Check(path)
	require.EqualError(t, checked, started.Error())
}

func TestTheManualsSiteFilesHaveNoMistakes(t *testing.T) {
	manual, err := os.ReadFile("../../docs/site/serve.md")
	require.NoError(t, err)
	blocks := regexp.MustCompile("(?s)```yaml\n(.*?)```").FindAllStringSubmatch(string(manual), -1)
	require.NotEmpty(t, blocks)
	d := newSiteDir(t)
	for _, block := range blocks {
		d.load(block[1], nil)
	}
}
