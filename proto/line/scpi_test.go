package line_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/proto/line"
)

func TestSCPI(t *testing.T) {
	var scpi line.SCPI
	empty, small := line.SCPI{EmptyReplies: true}, line.SCPI{MaxReply: 20}
	q := ask("CURV?")
	runTranscripts(t, []transcript{
		{"a late reply", scpi, script{ask("MEAS:VOLT?"), "1", holdEnds, ask("MEAS:CURR?"), "2.0\n0.5\n"},
			want("stray:12.0", "reply:0.5")},
		{"no reply", scpi, script{ask("*RST"), "1\n"}, want("stray:1")},
		{"unsolicited", line.SCPI{Unsolicited: []string{"SRQ"}}, script{q, "SRQ 1\n2\n"}, want("unsolicited:SRQ 1", "reply:2")},
		{"after a reconnect", scpi, script{q, reconnect, "1\n"}, want("reply:1")},
		{"a quote inside an element", scpi, script{q, "5\" disk\n"}, want("reply:5\" disk")},
		{"the echo of a block", line.SCPI{Echo: true},
			script{ask("DATA #13a\nb"), ask("X? #11\n"), "DATA #13a\nb\nX? #11\n\r\n1\n"}, want("reply:1")},

		{"a block that ends in CR", scpi, script{q, "#12\n\r\n", q, "#11\r\r\n"}, want("reply:#12\n\r", "reply:#11\r")},
		{"no terminator", scpi, script{q, "#12a", silence, "b", silence, q, "1\n"}, want("reply:#12ab", "reply:1")},
		{"the wrong terminator", line.SCPI{Terminator: "\r\n"}, script{q, "#11a\n", silence}, want("reply:#11a")},
		{"silence does not end text", scpi, script{q, "1", silence, "2\n"}, want("reply:12")},
		{"a late terminator", empty, script{q, "#11a", silence, q, "\r\n1\n", q, "\n"}, want("reply:#11a", "reply:1", "reply")},
		{"two terminators", scpi, script{q, "#11a\n", q, "\n1\n"}, want("reply:#11a", "reply:1")},
		{"a pause before the next answer", scpi, script{ask("CURV?;*OPC?"), "#11a", silence, ";1\n"}, want("reply:#11a;1")},
		{"a late rest", scpi, script{q, "#11a", silence, q, ",#11\n\n1\n"}, want("reply:#11a", "reply:1")},
		{"indefinite", scpi, script{q, ":CURV #0abc\n"}, want("fatal")},

		{"a long block", small, script{q, "#3502\n" + long + "\n\n", q, "1\n"}, want("bad", "reply:1")},
		{"a long block with no terminator", small, script{q, "#3500" + long, silence, q, "1\n"}, want("bad", "reply:1")},
		{"a long block begun before the request", small,
			script{q, "#41001" + long, holdEnds, q, "\n" + long + "\n1\n"}, want("reply:1")},
	})
}

func TestWhatIsABlock(t *testing.T) {
	blocks := []string{
		"#13a\nb", "#9000000003a\nb", ":CURVE #13a\nb", "C1:WF DAT2,#13a\nb", "1, #13a\nb",
		"1;:CURV #13a\nb", "#10,#13a\nb;2", `"a""#0",#13a` + "\nb", "it's,#13a\nb",
	}
	others := []string{"#H1F", "#B101", "#Q17", `"a,#15"`, `'a'',#0'`, "ACME,Model #15", "a#15", "#", "#2", "#21x"}
	for _, reply := range append(blocks, others...) {
		require.Equal(t, want("reply:"+reply), script{ask("X?"), reply + "\n"}.play(t, line.SCPI{}, pieces(1)))
	}
	for _, reply := range blocks {
		data, rest, err := line.ParseBlock([]byte(reply))
		if len(data) == 0 {
			data, _, err = line.ParseBlock(rest)
		}
		require.NoError(t, err, reply)
		require.Equal(t, "a\nb", string(data))
	}
	for _, reply := range append(others, "", "#0abc", "#15abcd") {
		_, _, err := line.ParseBlock([]byte(reply))
		require.ErrorIs(t, err, core.ErrBadReply, reply)
	}
}

func TestWhatIsAQuery(t *testing.T) {
	for payload, query := range map[string]bool{
		"*IDN?": true, "meas:volt? 10": true, "*RST;*OPC?": true, "FREQ ?": true, "DATA #11\";*OPC?": true,
		"*RST": false, "": false, `DISP:TEXT "why?"`: false, `DISP:TEXT 'it''s "?'`: false,
		"DATA #13?\n?": false, "*ESE #H1F": false,
	} {
		reply, err := line.SCPI{}.Check(core.Command{Payload: []byte(payload)})
		require.NoError(t, err, payload)
		require.Equal(t, query, reply, payload)
	}
}
