package link_test

import (
	"errors"
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/proto"
)

func (b *bench) diagnosis(name string) *core.Diagnosis {
	b.t.Helper()
	d, ok := errors.AsType[*core.Diagnosis](b.causes[name])
	require.True(b.t, ok, "%v", b.causes[name])
	return d
}

func TestAdviceFitsTheEvidence(t *testing.T) {
	for name, c := range map[string]struct {
		traits         proto.Traits
		script, advice string
	}{
		"the first request is ignored": {ids, "0 submit z; > z#1.\n100 z no-reply?",
			"[Quirks.ConnectPause = 2s ReplyTimeout = 2s]"},
		"and so is one long after the connect": {ids, "1000 submit z; > z#1.\n1100 z no-reply?",
			"[ReplyTimeout = 2s]"},
		"one just after a reply is ignored": {ids, "0 submit a, z; > a#1.; < A#1.; a=A; > z#2.\n100 z no-reply?",
			"[Quirks.Gap = 100ms ReplyTimeout = 2s]"},
		"but one after a pause was not": {ids, "0 submit a; > a#1.; < A#1.; a=A\n250 submit b, z; > b#2.; < B#2.; b=B; > z#3.\n350 z no-reply?",
			"[Quirks.Gap = 100ms Quirks.Gap = 300ms ReplyTimeout = 2s]"},
		"one as soon was answered before": {ids, "0 submit a, b, z; > a#1.; < A#1.; a=A; > b#2.; < B#2.; b=B; > z#3.\n100 z no-reply?",
			"[ReplyTimeout = 2s]"},
		"closed after one reply": {ids, "0 submit a, z; > a#1.; < A#1.; a=A; > z#2.; hangup; close; z down?; FAILED; STARTING; open; READY",
			"[Quirks.ConnectionPerCommand = true]"},
		"id 0":         {ids, "0 submit z; > z#1.; < Z#0.\n100 z no-reply?", "[Quirks.ZeroID = true]"},
		"a changed id": {ids, "0 submit z; > z#1.; < Z#256.\n100 z no-reply?", "[Quirks.AnyID = true]"},
		"a late reply": {ids, "0 submit a, z; > a#1.\n100 a no-reply?; > z#2.; < A#1.\n200 z no-reply?", "[ReplyTimeout = 2s]"},
	} {
		t.Run(name, func(t *testing.T) {
			require.Equal(t, c.advice, fmt.Sprint(play(t, config(c.traits), c.script).diagnosis("z").Advice))
		})
	}
}

func TestAnyUnitIsAdvisedOnlyForAUnitThatWasNeverAddressed(t *testing.T) {
	b := play(t, config(both), `
		0 submit 1a, 2b; > 1a#1.; < 0A#1.; 1a failed?; > 2b#2.; < 1B#2.; 2b failed?`)
	require.Equal(t, "[Quirks.AnyUnit = true]", fmt.Sprint(b.diagnosis("1a").Advice))
	require.Empty(t, b.diagnosis("2b").Advice)
}

func TestDeviceThatHasAnsweredIsNotGivenTheHint(t *testing.T) {
	b := play(t, config(proto.Traits{Match: proto.ByID, Hint: "check the baud rate"}), `
		0 submit a, b, c, d; > a#1.
		100 a no-reply?; > b#2.; < B#2.; b=B; > c#3.
		200 c no-reply?; > d#4.; < *
		300 d no-reply?`)
	require.ErrorContains(t, b.causes["a"], "baud")
	require.NotContains(t, b.causes["c"].Error()+b.causes["d"].Error(), "baud")
}

func TestReplyThatFailedACheckIsInTheError(t *testing.T) {
	b := play(t, config(ids), "0 submit a; > a#1.; < *?no#1.; a failed?")
	require.Equal(t, []string{"?no", "*?no#1."}, []string{string(b.diagnosis("a").Reply), string(b.diagnosis("a").Seen)})
	b = play(t, config(lines), "0 submit a; > a.; < ?no.\n100 a failed?")
	require.Equal(t, []string{"?no", "?no."}, []string{string(b.diagnosis("a").Reply), string(b.diagnosis("a").Seen)})
}

func TestAnyIDQuirk(t *testing.T) {
	c := config(ids)
	c.Quirks.AnyID = true
	play(t, c, `
		0 submit a, b, c; > a#1.; < A#256.; a=A; > b#2.
		100 b no-reply?
		200 > c#3.; < B#3.; < C#768.; c=C`)
}
