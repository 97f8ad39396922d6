//go:build linux

package main

import (
	"io"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestEachClientHasEachPlaceAndBothNeighbours(t *testing.T) {
	const clients = 5
	places, pairs := map[[2]int]int{}, map[[2]int]bool{}
	for round := range 2 * clients {
		turns := order(round, clients)
		for place, c := range turns {
			if places[[2]int{place, c}]++; place > 0 {
				pairs[[2]int{turns[place-1], c}] = true
			}
		}
	}
	for place := range clients {
		for c := range clients {
			assert.Equal(t, 2, places[[2]int{place, c}])
		}
	}
	assert.Len(t, pairs, 2*clients)
}

func TestARatioIsPairedAndAgainstTheFasterPeer(t *testing.T) {
	r := results{}
	for i, speed := range []float64{1, 50, 3, 20, 7, 100} { // of the machine, in each round
		r["devsdk"] = append(r["devsdk"], sample{rate: speed * float64(20+2*i)})
		r["simonvetter"] = append(r["simonvetter"], sample{rate: speed * 5})
		r["libmodbus"] = append(r["libmodbus"], sample{rate: speed * 10})
	}
	faster := ratio(rate, "the faster", simonvetter, libmodbus)
	assert.Equal(t, "2.50 (2.00–3.00)", faster.cell(r, "devsdk"))
	assert.Empty(t, faster.cell(r, "simonvetter"))
	assert.Empty(t, ratioTo(rate, ring).cell(r, "devsdk"), "a peer that did not run")
}

func TestNamesAreTakenAsPeopleTypeThem(t *testing.T) {
	o, err := parseFlags([]string{"-rows", "16×16, POLL-200-*", "-clients", "Devsdk"})
	require.NoError(t, err)
	chosen, err := choose(sections, o)
	require.NoError(t, err)
	require.Len(t, chosen, 2)
	assert.Equal(t, []string{"16x16"}, chosen[0].rowNames())
	assert.Equal(t, []string{"poll-200-1cpu", "poll-200-2cpu"}, chosen[1].rowNames())
	assert.Equal(t, []string{"devsdk"}, chosen[1].clientNames())
}

func TestBadFlagsAreExplained(t *testing.T) {
	for args, want := range map[string]string{
		"-rows 1x1,2x2":             `no row is named "2x2": there are 16x16,`,
		"-clients pymodbus":         `no client is named "pymodbus"`,
		"-rows bus -clients c-ring": "none of these rows has any of these clients",
		"-rows 1x1 -renew page.md":  "-renew needs a plain run",
		"-rounds -1":                "must not be negative",
		"1x1":                       "choose rows with -rows",
	} {
		assert.ErrorContains(t, run(strings.Fields(args), io.Discard), want)
	}
}

func TestOnlyTheDriversOwnInstructionsAreCounted(t *testing.T) {
	parts, err := parseCallgrind(strings.NewReader(`part: 1
summary: 9999
fn=example.com/devsdk/core.admit
28 6
+1 2
cfn=runtime.memmove
calls=1 37
* 500
fi=inlined.go
-3 10
fn=runtime.memmove
5 40
fn=runtime.schedule
5 300
fn=example.com/devsdk/bench/internal/client.check
5 70
fn=example.com/devsdk/core.admit'2
28 1
part: 2
fn=time.Since
9 27
`))
	require.NoError(t, err)
	assert.Equal(t, []counts{{"example.com/devsdk/core.admit": 19, "runtime.memmove": 40}, {"time.Since": 27}}, parts)
}
