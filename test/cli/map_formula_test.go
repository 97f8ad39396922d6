//go:build linux

package cli

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/devsdk/devsdk/internal/testrig"
	"github.com/devsdk/devsdk/linux/loopback"
	"github.com/devsdk/devsdk/proto/modbus"
)

const listWithFormulas = `name,address,access,formula
sign,holding:1,hidden,
idle,holding:900,hidden,
current,holding:2,r,"if(sign, -x, x) * ratio"
double,,r,current * 2
`

func TestMapTakesParameters(t *testing.T) {
	t.Parallel()
	list := savedList(t, listWithFormulas)
	assert.Contains(t, devsdk(t, 2, "map", list, "--param", "ration=1").stderr.String(),
		`row 4, column D "formula": no point or parameter has the name "ratio"; the nearest is "ration"; if it is a constant, give `+"`--param ratio=VALUE`")
	printed := ok(t, "map", list, "--param", "ratio=200/5")
	require.Equal(t, printed, ok(t, "map", savedList(t, printed), "--param", "Ratio = 1"))
	assert.Contains(t, ok(t, "map", list, "--param", "ratio=1", "--plan"), "2 points in 1 read")

	for text, why := range map[string]string{"ratio": "such as ct=40", "x=1": "cannot name", "a=big": "not a number", "a=1.000/5": "thousands", "RATIO=2": "given twice"} {
		devsdk(t, 2, "map", list, "--param", "ratio=1", "--param", text).says(why)
	}
	devsdk(t, 2, "poll", "127.0.0.1:1", "--map", "sunspec", "--param", "a=1").says("--param is for a register list")
	devsdk(t, 2, "sim", "--param", "a=1").says("--param is for a register list")
}

func TestSimServesAMapWithFormulasAndNeedsNoParameters(t *testing.T) {
	t.Parallel()
	address, _ := sim(t, "--map", savedList(t, listWithFormulas), "--link", "tcp")
	ok(t, "read", address, "holding:1", "holding:2")
	devsdk(t, 1, "read", address, "holding:0").says("exception 2")
}

func TestASiteFilesParametersAreCheckedAtTheirLines(t *testing.T) {
	t.Parallel()
	list := savedList(t, listWithFormulas)
	site := filepath.Join(scratch(t), "site.yaml")
	require.NoError(t, os.WriteFile(site, fmt.Appendf(nil, `version: 1
links:
  bus: {address: "127.0.0.1:1"}
devices:
  a: {link: bus, unit: 1, map: %[1]s, params: {ratio: 200/5}}
  b: {link: bus, unit: 2, map: %[1]s}
  c: {link: bus, unit: 3, map: %[1]s, params: {ratio: 0,5}}
  d: {link: bus, unit: 4, map: sunspec, params: {ratio: 1}}
`, list), 0o600))
	mistakes := devsdk(t, 2, "serve", "--check", site).stderr.String()
	assert.NotContains(t, mistakes, "site.yaml:5:")
	assert.Regexp(t, "site.yaml:6: .*`params: {ratio: VALUE}`", mistakes)
	assert.Regexp(t, "site.yaml:7: params: .*cannot name a parameter", mistakes)
	assert.Regexp(t, "site.yaml:8: `params` is for a register list", mistakes)
}

func TestPollWorksOutFormulasButHasNoOtherDevice(t *testing.T) {
	t.Parallel()
	peer := testrig.Serve(t, loopback.Options{Protocol: modbus.TCP{}, Link: loopback.TCP}) // whose registers hold their addresses
	line := words("poll ADDRESS --param ratio=1/4 --count 1 --timeout 20s --json --map", peer.Address())
	line = append(line, savedList(t, listWithFormulas+"total,,r,{grid/current} + current\n"))
	devsdk(t, 2, line...).says(`"grid/current" is no point of its own map`)
	devsdk(t, 2, append(line, "--only", "sign")...).says("nothing to show")
	var values []string
	for _, r := range objects(t, ok(t, append(line, "--only", "current,double")...)) {
		values = append(values, string(r["name"])+string(r["value"]))
	}
	require.Equal(t, []string{`"current"-0.5`, `"double"-1`}, values)
}
