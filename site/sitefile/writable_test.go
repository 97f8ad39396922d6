//go:build linux

package sitefile

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/devsdk/devsdk/site"
)

const inverterSite = `version: 1
links: {bus: {address: plc}}
x-pv: &pv {link: bus, map: pv.csv}
devices:
`

func newInverterDir(t *testing.T) siteDir {
	d := newSiteDir(t)
	d.write("pv.csv", `name,address,type,access,multiplier,max
volts,input:0,uint16,r,,
limit,holding:1,uint16,rw,0.1,100
mode,holding:2,uint16,rw,,
password,holding:9,uint16,w,,
`)
	return d
}

func TestWritableTakesRules(t *testing.T) {
	t.Setenv("SITE_PASSWORD", "6868")
	devices := newInverterDir(t).load(inverterSite+`
  a:
    <<: *pv
    unlock: {password: !env SITE_PASSWORD, mode: 1}
    writable:
      limit: {lease: 30s, fallback: 0, repeat: 10s, round: true}
      mode: {if_changed: yes}
      password:
  b: {<<: *pv, unit: 2, writable: [mode, {limit: {round: on}}, {password: {}}], unlock: [{password: 1}, {password: 2}]}
  c: {link: bus, unit: 3, map: sunspec, writable: {123.WMaxLimPct: {lease: 1m, fallback: 100}}}
`, nil).Config.Devices
	assert.Equal(t, []string{"limit", "mode", "password"}, devices[0].Writable)
	assert.Equal(t, map[string]site.Rules{
		"limit": {Lease: 30 * time.Second, Fallback: "0", Repeat: 10 * time.Second, Round: true},
		"mode":  {IfChanged: true},
	}, devices[0].Rules)
	assert.Equal(t, []site.Setting{{Point: "password", Value: "6868"}, {Point: "mode", Value: "1"}}, devices[0].Unlock)
	assert.Equal(t, []string{"mode", "limit", "password"}, devices[1].Writable)
	assert.Equal(t, map[string]site.Rules{"limit": {Round: true}}, devices[1].Rules)
	assert.Len(t, devices[1].Unlock, 2)
	assert.Equal(t, time.Minute, devices[2].Rules["123.WMaxLimPct"].Lease)
}

func TestMistakesInRulesAndUnlocks(t *testing.T) {
	newInverterDir(t).hasMistakes(inverterSite + `
  a: {<<: *pv, unit: 1, writable: {limit: {lease: 1s}}} #! needs a fallback
  b: {<<: *pv, unit: 2, writable: {limit: {fallback: 0}}} #! needs a lease
  c: {<<: *pv, unit: 3, writable: {limit: {repeat: 1s}}} #! repeat needs a lease
  d: {<<: *pv, unit: 4, writable: {limit: {lease: 1s, fallback: 0, repeat: 1s}}} #! must be shorter
  e: {<<: *pv, unit: 5, writable: {limit: {lease: 2s, fallback: 0, repeat: 1s, if-changed: on}}} #! if-changed forbids
  f:
    <<: *pv
    unit: 6
    writable:
      limit: {lease: 1s, fallback: 0.05} #! the nearest that it can is 0.1
      LIMIT: {round: true} #! has rules twice
      mode:
        leese: 1s #! try lease
        fallback: 0
      password: {if-changed: true} #! write-only
      volts: 5 #! needs keys #! read-only
    unlock:
      volts: 1 #! read-only
      pasword: 1 #! no point "pasword"
  g: {<<: *pv, unit: 7, unlok: {password: 1}} #! try unlock
  h: {<<: *pv, unit: 8, writable: &leased {limit: {lease: 1s, fallback: 0}}}
  i: {<<: *pv, unit: 8, only: mode, writable: *leased} #! device "h" has a lease on point "limit"
  j: {link: bus, unit: 9, map: sunspec, writable: {123.WMaxLimPct: {lease: 1s}}} #! needs a fallback
`)
}

func TestNoMistakeShowsTheValueOfAnUnlock(t *testing.T) {
	d := newInverterDir(t)
	for _, unlock := range []string{"{password: 68680}", "{password: x6868}", "{password:6868}", "password=6868", "{password: [6868]}", "{limit: 6868}"} {
		path := d.write("site.yaml", inverterSite+"  a: {<<: *pv, unlock: "+unlock+"}")
		_, err := Load(path)
		require.ErrorContains(t, err, "unlock")
		assert.NotContains(t, err.Error()[len(path):], "6868")
	}
}
