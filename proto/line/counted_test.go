package line_test

import (
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/proto"
	"github.com/devsdk/devsdk/proto/line"
)

// countedForms are what modems send, given a length and the data. Those without a
// command are pushed.
var countedForms = []struct{ command, format string }{
	{"AT+QIRD=0", "+QIRD: %d\r\n%s\r\n"},
	{"AT+QIRD=0", "+QIRD: %d,\"10.0.0.1\",80\r\n%s\r\n"},
	{"AT+QIRD=0,1,0,99", "+QIRD: 10.0.0.1:80,TCP,%d\r\n%s\r\n"},
	{"AT+QFREAD=1", "CONNECT %d\r\n%s\r\n"},
	{"AT+CIPRXGET=2,99", "+CIPRXGET: 2,%d,0\r\n%s\r\n"},
	{"AT+CIPRXGET=2,1,99", "+CIPRXGET:2,1,%d,0\r\n%s\r\n"},
	{"AT+CARECV=0,99", "+CARECV: %d,%s\r\n"},
	{"AT+HTTPREAD", "+HTTPREAD: %d\r\n%s\r\n"},
	{"AT+USORD=0,99", "+USORD: 0,%d,\"%s\"\r\n"},
	{"AT+USORF=0,99", "+USORF: 0,\"::1\",53,%d,\"%s\"\r\n"},
	{"AT+CIPRECVDATA=99", "+CIPRECVDATA:%d,%s\r\n"},
	{"AT#SRECV=1,99", "#SRECV: 1,%d\r\n%s\r\n"},
	{"", "+IPD,%d:%s"},
	{"", "+IPD,3,%d:%s"},
	{"", "+IPD,3,%d,\"fe80::1\",80:%s"},
	{"", "+RECEIVE,0,%d:\r\n%s"},
	{"", "+QIURC: \"recv\",0,%d\r\n%s\r\n"},
	{"", "+MQTTSUBRECV:0,\"a,b\",%d,%s\r\n"},
}

var telit = line.AT{Counted: []string{"#srecv:<id>, <LEN><CR><LF><data><CR><LF>", "AT#SSENDEXT=<id>,<len>"}}

// checkCountedData sends data in every form, and then an ordinary reply.
func checkCountedData(t require.TestingT, data string, size func() int) {
	for _, f := range countedForms {
		wire := "\r\n" + fmt.Sprintf(f.format, len(data), data)
		s, kind := script{ask(f.command), wire + says("OK"), ask("AT"), says("OK")}, "reply:"
		if f.command == "" {
			s, kind = script{ask("AT"), wire + "AT\r" + says("OK")}, "unsolicited:"
		}
		events := s.play(t, telit, size)
		require.Len(t, events, 2, "%q", wire)
		require.Equal(t, "reply:OK", events[1])
		message, ok := strings.CutPrefix(events[0], kind)
		require.True(t, ok, "%q", events[0])

		got, _, err := telit.Data([]byte(message))
		require.NoError(t, err, "%q", message)
		require.Equal(t, data, string(got))
		if f.command != "" {
			lines, err := telit.Lines([]byte(message))
			require.NoError(t, err)
			require.Contains(t, lines[len(lines)-1], data)
		}
	}
}

// awkwardData is made of what would mislead a reader of lines.
var awkwardData = rapid.Map(rapid.SliceOfN(rapid.SampledFrom(want(
	"\r", "\n", "\r\nOK\r\n", "\x00", " ", `"`, ",", "> ", "+IPD,1:", "\xff\xfb", "\x1a", "4", "#11",
)), 1, 12), func(parts []string) string { return strings.Join(parts, "") })

func TestCountedDataIsIntact(t *testing.T) {
	check(t, func(t *rapid.T) {
		data := awkwardData.Draw(t, "data")
		if strings.HasPrefix(data, `"`) {
			data = "x" + data // +CIPRECVDATA may put a quoted address there
		}
		checkCountedData(t, data, anyCuts(t))
	})
}

func TestCountedInput(t *testing.T) {
	var at line.AT
	read, csq := ask("AT+QIRD=0"), ask("AT+CSQ")
	runTranscripts(t, []transcript{
		{"no data", at, script{read, says("+QIRD: 0", "OK")}, want("reply:+QIRD: 0\nOK")},
		{"totals", at, script{read, says("+QIRD: 10,5,5", "OK")}, want("reply:+QIRD: 10,5,5\nOK")},
		{"only a notice", at, script{says("+IPD,0,5", `+QIURC: "recv",0`)}, want("unsolicited:+IPD,0,5", `unsolicited:+QIURC: "recv",0`)},
		{"at once", at, script{"+IPD,5:hello"}, want("unsolicited:+IPD,5:hello")},
		{"hex", at, script{read, says("+QIRD: 2\r\n0d0A", "OK")}, want("reply:+QIRD: 2\n0d0A\nOK")},
		{"quoted hex", at, script{ask("AT+USORD=0,2"), says(`+USORD: 0,2,"0D0A"`, "OK")}, want("reply:+USORD: 0,2,\"0D0A\"\nOK")},
		{"too much", at, script{read, says("+QIRD: 2\r\nxyz\r\nOK", "OK"), silence, doubt, csq, says("OK")}, want("broken", "reply:OK")},
		{"too little", at, script{read, says("+QIRD: 6\r\nx", "OK")}, want("broken")},
		{"an absurd length", at, script{read, says("+QIRD: 99999999999999999999\r\nx", "OK")}, want("broken")},
		{"over MaxReply", line.AT{MaxReply: 20, MaxCommand: 20},
			script{read, says("+QIRD: 506\r\n"+long+"\r\nOK\r\n", "OK"), csq, says("OK")}, want("bad", "reply:OK")},
		{"an unknown form", at, script{ask("AT+X"), says("+X: 4\r\n\x01\r\n\x02", "OK")}, want("bad")},
		{"an unknown form that is whole", at, script{ask("AT+X"), says("+X: 2\r\n\x01\x02", "OK")}, want("reply:+X: 2\n\x01\x02\nOK")},
		{"in a message", at, script{csq, says("+CMT: 1\r\n+IPD,9:", "OK")}, want("unsolicited:+CMT: 1\n+IPD,9:", "reply:OK")},
		{"in the echo of a message", at, script{withBody{"AT+CMGS=1", "+IPD,9:"}, "\r\n> +IPD,9:" + says("OK")}, want("prompt", "reply:OK")},
		{"with parity", withParity{at}, script{read, says("+QIRD: 1\r\n\x00", "OK")}, want("reply:+QIRD: 1\n\x00\nOK")},
	})
}

func TestCountedBodies(t *testing.T) {
	var at line.AT
	const data = "\r\nOK\r\n\x1a"
	send := withBody{"AT+CIPSEND=7", data}
	runTranscripts(t, []transcript{
		{"OK comes first", at, script{send, says("OK") + ">" + says("Recv 7 bytes", "SEND OK")}, want("prompt", "reply:Recv 7 bytes\nSEND OK")},
		{"the body is echoed", at, script{withBody{"at+qisend = 0, 7", data}, "\r\n> " + data + says("0, SEND FAIL")},
			want("prompt", "reply:0, SEND FAIL")},
		{"refused", at, script{send, says("ERROR")}, want("reply:ERROR")},
		{"an @", at, script{withBody{"AT+USOWR=0,7", data}, "\r\n@" + says("+USOWR: 0,7", "OK")}, want("prompt", "reply:+USOWR: 0,7\nOK")},
		{"a line", at, script{withBody{`AT+QFUPL="a",7,10`, data}, says("CONNECT", "OK")}, want("prompt", "reply:OK")},
		{"an unknown command", at, script{withBody{"AT+X=1", "a"}, says("OK")}, want("bad")},
	})
	for command, counted := range map[string]bool{
		"AT+CIPSEND=5": true, `AT+CIPSEND=1,5,"a",80`: true, `AT+CIPSEND=5,"a",80`: true, "AT#SSENDEXT=1,5": true,
		"AT+CIPSEND": false, "AT+CIPSEND=0": false, "AT+CIPSEND=1,": false, "AT+CMGS=5": false, `AT+QMTPUB=0,5,1,0,"t"`: false,
	} {
		_, err := telit.Check(core.Command{Payload: []byte(command), Body: []byte("hello")})
		require.NoError(t, err, command)
		require.Equal(t, counted, telit.CountsBody(&proto.Request{Payload: []byte(command), Body: []byte("hello")}), command)
	}
}

func TestOtherEndings(t *testing.T) {
	var at line.AT
	csq, address := ask("AT+CSQ"), ask("AT+CIFSR")
	const menu = "+CUSD: 1,\"Say \"yes\"\r\nOK\n\r\n2: no\",15"
	runTranscripts(t, []transcript{
		{"USSD text", at, script{csq, says(menu, "OK")}, want("unsolicited:"+menu, "reply:OK")},
		{"USSD on one line", at, script{says("+CUSD: 2", `+CUSD: 0,"7" disk",15`, `+CUSD: 0,"a"`)},
			want("unsolicited:+CUSD: 2", `unsolicited:+CUSD: 0,"7" disk",15`, `unsolicited:+CUSD: 0,"a"`)},
		{"USSD text that is not closed", at, script{says(`+CUSD: 0,"a`), silence}, want(`unsolicited:+CUSD: 0,"a`)},
		{"Huawei's error", at, script{csq, says("COMMAND NOT SUPPORT")}, want("reply:COMMAND NOT SUPPORT")},
		{"an address alone", at, script{address, says("10.0.0.1", "RING"), silence, csq, says("OK")},
			want("unsolicited:RING", "reply:10.0.0.1", "reply:OK")},
		{"an address and OK", at, script{address, says("10.0.0.1", "OK"), silence}, want("reply:10.0.0.1\nOK")},
		{"the user's command", line.AT{NoFinal: []string{"at+x"}}, script{ask("AT+X?"), "\ra\rb\r", silence}, want("reply:a\nb")},
		{"a command's own final line", at, script{ask("AT+CIPCLOSE=0"), says("0, CLOSE OK")}, want("reply:0, CLOSE OK")},
		{"busy", at, script{csq, says("busy p...")}, want("broken")},
	})
	for reply, lines := range map[string][]string{
		menu + "\nOK":              want(menu),
		"10.0.0.1":                 want("10.0.0.1"),
		"0, SEND OK":               want("0, SEND OK"),
		"+QIRD: 3\n\n\r\n\nOK":     want("+QIRD: 3", "\n\r\n"),
		"+QIRD: 0\nOK":             want("+QIRD: 0"),
		"+CMGR: 1\n+IPD,2:\na\nOK": want("+CMGR: 1", "+IPD,2:", "a"),
	} {
		got, err := at.Lines([]byte(reply))
		require.NoError(t, err, reply)
		require.Equal(t, lines, got)
	}
}

func TestData(t *testing.T) {
	var at line.AT
	data, rest, err := at.Data([]byte("+HTTPCLIENT:1,\n\n+HTTPCLIENT:1,0d\nOK"))
	require.NoError(t, err)
	require.Equal(t, "\n", string(data))
	data, rest, err = at.Data(rest)
	require.NoError(t, err)
	require.Equal(t, hex.EncodeToString([]byte("\r")), string(data))
	_, _, err = at.Data(rest)
	require.ErrorIs(t, err, core.ErrBadReply)

	data, _, err = at.Data([]byte("+QIRD: 0\nOK"))
	require.NoError(t, err)
	require.Empty(t, data)
	_, _, err = at.Data([]byte("SEND FAIL"))
	require.Equal(t, &line.ATError{Result: "SEND FAIL", Code: -1}, err)
}

func TestMakersBlocks(t *testing.T) {
	check(t, func(t *rapid.T) {
		data := awkwardData.Draw(t, "data")
		for header, p := range map[string]line.SCPI{
			"#A" + string(binary.BigEndian.AppendUint16(nil, uint16(len(data)))):    {},
			"#A" + string(binary.LittleEndian.AppendUint16(nil, uint16(len(data)))): {LittleEndianBlocks: true},
			fmt.Sprintf("#(%d)", len(data)):                                         {},
		} {
			block := header + data
			require.Equal(t, want("reply:"+block, "reply:1"), script{ask("A?"), block + "\n", ask("B?"), "1\n"}.play(t, p, anyCuts(t)))
			got, _, err := line.ParseBlock([]byte(block))
			require.NoError(t, err)
			require.Equal(t, data, string(got))
		}
	})
	var scpi line.SCPI
	runTranscripts(t, []transcript{
		{"text after #A", scpi, script{ask("A?"), "#ABC123\r\n", silence}, want("reply:#ABC123")},
		{"text after #I", scpi, script{ask("A?"), "#ID\n"}, want("reply:#ID")},
		{"#I", scpi, script{ask("A?"), "#I\x01\n"}, want("fatal")},
		{"an absurd length", scpi, script{ask("A?"), "#(99999999999999999999)a\n"}, want("broken")},
		{"in commands", scpi, script{ask("A #A\x00\x02\n?;B #AABBCC;C?"), "1\n"}, want("reply:1")},
	})
}
