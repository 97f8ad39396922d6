//go:build linux

package cli

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func savedList(t *testing.T, text string) string {
	path := filepath.Join(scratch(t), "list.csv")
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func TestMapNamesTheFlagsThatOpenAList(t *testing.T) {
	t.Parallel()
	list := savedList(t, "Signal;Register;Type;Gain;Unit\nEnergy;32106;U32;100;kWh\n=cmd;32108;\x1b[2J`--x`\n-Flow;32109;S16;10;°C\n")
	p := devsdk(t, 2, "map", list)
	assert.Empty(t, p.stdout.String())
	for _, advice := range []string{"input:2105", "`--addresses wire`", "`--scale divide`", `row 3, column C "Type"`, "`--skip-bad-rows`"} {
		assert.Contains(t, p.stderr.String(), advice)
	}
	assert.NotContains(t, p.stderr.String(), "\x1b")
	assert.NotContains(t, p.stderr.String(), "`--x`")

	p = devsdk(t, 0, words("map ADDRESS --addresses wire --table holding --scale divide --order abcd --skip-bad-rows", list)...)
	p.says("row 3")
	const canonical = `name,address,type,order,multiplier,offset,unit,access,every,values,invalid,min,max,description
Energy,holding:32106,uint32,abcd,0.01,,kWh,r,,,,,,
'-Flow,holding:32109,int16,,0.1,,°C,r,,,,,,
`
	require.Equal(t, canonical, p.stdout.String())
	require.Equal(t, canonical, ok(t, "map", savedList(t, canonical)))

	devsdk(t, 2, "map", list, "--column", "name").says("FIELD=HEADER")
	devsdk(t, 2, "map", "/dev/zero").says("limit of 16 MiB")
	devsdk(t, 1, "map", list+".lost").says("no such file")
}

func TestARefusalEndsWithTheCommandLineThatOpensTheList(t *testing.T) {
	t.Parallel()
	marker := filepath.Join(scratch(t), "ran")
	list := savedList(t, "Gr\xf6\xdfe;Register;Type;Format;Unit;Min;Max;Faktor2\nFlow;9;S16;FIX1;\xb0C;100;600;see\n"+
		"Bus;10;S16;FIX0;-1V'$(touch "+filepath.Base(marker)+")`id`\nOdd;11;S17\nOdder;12;S17\n")
	p := devsdk(t, 2, "map", list)
	assert.Contains(t, p.stderr.String(), "`--encoding windows-1252`")
	assert.Contains(t, p.stderr.String(), "likewise in rows 5")
	lines := strings.Split(strings.TrimSpace(p.stderr.String()), "\n")
	_, line, _ := strings.Cut(strings.TrimSuffix(lines[len(lines)-1], "`"), "try `")

	shell := exec.CommandContext(t.Context(), "bash", "-c", line)
	shell.Dir = filepath.Dir(marker)
	out, err := shell.Output()
	require.NoError(t, err, line)
	assert.Contains(t, string(out), "Flow,holding:9,int16,,0.1,,°C,r,,,,10,60,\n")
	assert.Contains(t, string(out), "Bus,holding:10,int16,,,,V'$(touch ran)`id`,r")
	assert.NoFileExists(t, marker)
}

func TestASiteFileIsGivenTheKeysThatOpenAList(t *testing.T) {
	t.Parallel()
	list := savedList(t, "Name,Register,Unit,Min,Max,Slave ID,Skalierung\nP H,1,,,,1,see\nP L,2,,,,1\nT,3,-0.1 °C,-400,600,1\nOther,1,,,,2\n")
	site := func(keys string) string {
		path := filepath.Join(scratch(t), "site.yaml")
		text := "version: 1\nlinks:\n  bus: {address: 'tcp://127.0.0.1:1'}\ndevices:\n  d: {link: bus, map: " + list + ", " + keys + "}\n"
		require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
		return path
	}
	const keys = `column: ["unused=G"], device-id: 1, pairs: join, table: holding, means: ["unit:-0.1 °C=0.1 °C"], sign: signed, bounds: raw`
	assert.Contains(t, devsdk(t, 2, "serve", site(""), "--check").stderr.String(), "try `"+keys+"`")
	devsdk(t, 0, "serve", site(keys+", length: bytes"), "--check")
}

func TestThePlanShowsItsTimeAndEveryUnlistedRegister(t *testing.T) {
	t.Parallel()
	list := savedList(t, "name,address,access\na,hr:0\nb,hr:3\nc,hr:5\nreset,hr:6,w\nd,hr:7\n")
	// A read is 13 bytes, two gaps of 3.5, and 2 for each register, at 1/960 s a byte.
	require.Equal(t, `read         count  points  time     unlisted
holding:0-5  6      3       43.3 ms  1-2,4
holding:7    1      1       32.9 ms  -

4 points in 2 reads: 76.2 ms at 9600 baud, 8N1, with a latency of 10ms. One by one: 131.7 ms.
Unlisted addresses that are read: 3. `+"`--max-gap 0` reads none.\n", ok(t, "map", list, "--plan"))
	assert.Contains(t, ok(t, "map", list, "--plan", "--max-gap", "0"), "in 4 reads")
	assert.Contains(t, ok(t, "map", list, "--plan", "--max-read", "3"), "holding:3-5")
	assert.Contains(t, ok(t, "map", list, "--plan", "--latency", "0", "/dev/none?baud=19200&parity=even"), "30.9 ms at 19200 baud, 8E1")
}

func TestSimHasJustTheRegistersOfItsMap(t *testing.T) {
	t.Parallel()
	list := savedList(t, `name,address,type,access,values
serial,hr:0,string[3]
limit,hr:3,,rw
reset,hr:4,,w
,hr:5,,reserved
mode,hr:7.low,,rw
state,hr:7.high,,r,2=on
pump,coil:1,,rw
door,coil:2
`)
	for _, link := range []string{"pty", "tcp"} {
		address, device := sim(t, "--map", list, "--link", link)
		assert.Contains(t, ok(t, words("read ADDRESS holding:0:3 --as string --unit 9", address)...), `"serial"`)
		for _, line := range []string{"holding:3 77", "holding:4 1", "holding:7 0x0205", "coil:1 on"} {
			ok(t, words("write ADDRESS "+line, address)...)
		}
		for _, line := range []string{
			"read holding:3:2", "read holding:5", "read holding:6", "read input:0", "read coil:0:2", "read discrete:1",
			"write holding:0 1", "write holding:2 1 1", "write holding:5 1", "write holding:7 0x0305", "write coil:2 on", "write coil:1 on on",
		} {
			devsdk(t, 1, words(strings.Replace(line, " ", " ADDRESS ", 1), address)...).says("illegal data address")
		}
		assert.Contains(t, ok(t, "read", address, "holding:3"), " 77")
		device.interrupt().exits(0)
	}
	devsdk(t, 2, "sim", "--map", list, "--proto", "mbus").says("--map is for")
	devsdk(t, 2, "sim", "--map", list, "--proto", "scpi").says("has no queries")
	devsdk(t, 2, "sim", "--table", "input").says("name one with --map")
}

func TestARefusedWriteOffersNoWriteWithGuessedAnswers(t *testing.T) {
	t.Parallel()
	list := savedList(t, "Name,Register,Type,Gain,Mode\nlimit,9,U32,10,RW\n")
	p := devsdk(t, 2, "write", "tcp://127.0.0.1:1", "--map", list, "limit", "5", "--unit", "3", "--order", "abcd", "--table=holding", "--column", "access=E", "--skip-bad-rows")
	assert.Contains(t, p.stderr.String(), " map "+list+" --order abcd --table holding --column access=E --skip-bad-rows --scale divide`")
	assert.NotContains(t, p.stderr.String(), " write ")
}
