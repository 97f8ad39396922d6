//go:build linux && dsmrparser

package dsmr

import (
	"encoding/hex"
	"encoding/json"
	"fmt"
	"maps"
	"math/big"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/devsdk/devsdk/points/poll"
)

// This test needs a copy of dsmr_parser, and Python; docs/p1.md has the command.

type peerTelegram struct {
	Name  string
	Bytes []byte
	Lines map[string][]peerValue // by code
}

type peerValue struct {
	Number, Unit, Text string
	Time               time.Time
}

func (v peerValue) String() string {
	if !v.Time.IsZero() {
		return v.Time.Format(time.RFC3339)
	}
	return fmt.Sprintf("%q", v.Number+v.Unit+v.Text)
}

// intended says why some lines differ, by telegram and code.
var intended = map[string]string{
	"V4_2 1-0:99.97.0":            "a time in 2000 is of a clock that was not set, so the entry is only in the log's text",
	"V5_TWO_MBUS 0-1:24.2.1":      "it is the placeholder of an absent meter",
	"FLUVIUS_V171 0-0:98.1.0":     "the telegram marks a day of early March as summer time, which they overrule",
	"FLUVIUS_V171_ALT 0-0:98.1.0": "it is the placeholder of a month with no peak",
}

func TestValuesAgreeWithDSMRParser(t *testing.T) {
	folder := os.Getenv("DSMR_PARSER")
	require.NotEmpty(t, folder, "set DSMR_PARSER")
	python := exec.CommandContext(t.Context(), "python3", "testdata/peer_values.py", folder)
	python.Stderr = os.Stderr
	output, err := python.Output()
	require.NoError(t, err)
	var telegrams []peerTelegram
	require.NoError(t, json.Unmarshal(output, &telegrams))
	require.NotEmpty(t, telegrams)
	for _, theirs := range telegrams {
		t.Run(theirs.Name, func(t *testing.T) {
			onBench(t, poll.Options{}, func(b *bench) {
				for range 2 { // since one with no checksum may need another of its shape
					b.send(theirs.Bytes, 2*time.Second)
				}
				compare(b.T, theirs, b.device.Readings(nil))
			})
		})
	}
}

func compare(t *testing.T, theirs peerTelegram, ours []poll.Reading) {
	var agreed, all int
	for _, code := range slices.Sorted(maps.Keys(theirs.Lines)) {
		for _, v := range theirs.Lines[code] {
			all++
			why := intended[theirs.Name+" "+code]
			switch {
			case slices.ContainsFunc(ours, func(r poll.Reading) bool { return r.Point.Description == code && agrees(r, v) }):
				agreed++
			case why == "":
				t.Errorf("%s: no point has their %v", code, v)
			default:
				t.Logf("%s: no point has their %v: %s", code, v, why)
			}
		}
	}
	t.Logf("%d of %d values agree", agreed, all)
}

func agrees(r poll.Reading, v peerValue) bool {
	text := r.Value.String()
	switch number, isNumber := new(big.Rat).SetString(v.Number + v.Text); {
	case r.Quality != poll.Good:
		return false
	case !v.Time.IsZero():
		// They take every time to be Dutch.
		zone, err := time.LoadLocation("Europe/Amsterdam")
		return err == nil && (text == v.Time.In(zone).Format(time.RFC3339) || text == v.Time.In(zone).Format("2006-01-02T15:04:05"))
	case r.Value.Rat() == nil:
		return text == v.Number+v.Text || strings.EqualFold(hex.EncodeToString([]byte(text)), v.Number+v.Text)
	case isNumber && r.Point.Unit == "k"+v.Unit:
		return number.Quo(number, big.NewRat(1000, 1)).Cmp(r.Value.Rat()) == 0
	default:
		return isNumber && r.Point.Unit == strings.Replace(v.Unit, "m3", "m³", 1) && number.Cmp(r.Value.Rat()) == 0
	}
}
