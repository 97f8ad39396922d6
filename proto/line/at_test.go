package line_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/proto/line"
)

// says frames lines as a modem does.
func says(lines ...string) string { return "\r\n" + strings.Join(lines, "\r\n\r\n") + "\r\n" }

func TestAT(t *testing.T) {
	var at line.AT
	small := line.AT{MaxCommand: 20, MaxReply: 20}
	own := line.AT{
		Finals: []string{"SEND OK", "CONNECT"}, Failures: []string{"SEND FAIL"},
		Unsolicited: []string{"+X:"}, TwoLine: []string{"+Y:"},
	}
	csq := ask("AT+CSQ")
	runTranscripts(t, []transcript{
		{"interleaved", at, script{csq, says("+CSQ: 20,99", "RING", "+CREG: 1", "OK", "RING")},
			want("unsolicited:RING", "unsolicited:+CREG: 1", "reply:+CSQ: 20,99\nOK", "unsolicited:RING")},
		{"echo", at, script{csq, says("old") + "AT+CSQ\r" + says("OKAY", "ERROR")}, want("reply:OKAY\nERROR")},
		{"error reports", at, script{csq, says("+CME ERROR: 10"), csq, says("+CMS ERROR:500")},
			want("reply:+CME ERROR: 10", "reply:+CMS ERROR:500")},
		{"nothing owed", at, script{says("+CSQ: 1", "OK", "BUSY")}, want("unsolicited:+CSQ: 1", "stray:OK", "unsolicited:BUSY")},
		{"a final line begun before the request", at, script{"\r\nO", csq, "K\r\n" + says("ERROR")}, want("stray:OK", "reply:ERROR")},
		{"a reply that outlasts its hold", at,
			script{ask("ATI"), says("a"), holdEnds, csq, says("b", "OK", "+CSQ: 1", "OK")}, want("reply:+CSQ: 1\nOK")},
		{"a hold that ends inside the first line", at,
			script{ask("ATI"), "\r\na", holdEnds, csq, "b\r\n" + says("OK", "ERROR")}, want("unsolicited:ab", "reply:ERROR")},
		{"an echo mends a lost final line", at,
			script{ask("ATI"), says("a"), holdEnds, csq, "AT+CSQ\r" + says("OK")}, want("reply:OK")},
		{"after a reconnect", at, script{ask("ATD1"), reconnect, says("BUSY")}, want("reply:BUSY")},
		{"the user's lines", own, script{csq, says("+X: 1", "+Y: 2\r\nOK", "SEND FAIL"), csq, says("CONNECT", "CONNECT")},
			want("unsolicited:+X: 1", "unsolicited:+Y: 2\nOK", "reply:SEND FAIL", "reply:CONNECT", "unsolicited:CONNECT")},

		{"an incoming message", at, script{csq, says("+CMT: \"1\",,\"t\"\r\nOK", "+CMT: ,0\r\n", "ERROR")},
			want("unsolicited:+CMT: \"1\",,\"t\"\nOK", "unsolicited:+CMT: ,0\n", "reply:ERROR")},
		{"a request between two lines", at, script{"\r\n+CMT: ,2\r\n", csq, "OK\r\n" + says("ERROR")},
			want("unsolicited:+CMT: ,2\nOK", "reply:ERROR")},
		{"status reports", at, script{says("+CDS: 6,1", "+CDS: 25\r\n07")}, want("unsolicited:+CDS: 6,1", "unsolicited:+CDS: 25\n07")},
		{"stored messages", at, script{ask("AT+CMGL"), says("+CMGL: 1\r\nOK\r\n+CMGL: 2\r\n RING\nOK\r\n+CMGL: 3\r\n", "OK")},
			want("reply:+CMGL: 1\nOK\n+CMGL: 2\n RING\nOK\n+CMGL: 3\n\nOK")},
		{"a list of values has no text", at, script{ask("AT+CMGL=?"), "\r\n+CMGL: (0-4)\r\nOK\r\n"}, want("reply:+CMGL: (0-4)\nOK")},

		{"a long line", small, script{csq, says(long, "RING", "OK"), csq, says("OK")}, want("unsolicited:RING", "bad", "reply:OK")},
		{"a long message", small, script{csq, says("+CMT: "+long+"\r\nOK", "+CMT: 1\r\n"+long+"\nOK", "ERROR")}, want("reply:ERROR")},
	})
}

func TestATBody(t *testing.T) {
	var at line.AT
	const command, prompt = "AT+CMGS=\"1\"", "\r\n> "
	const echo = command + "\r" + prompt
	sms := func(body string) withBody { return withBody{command, body} }
	sent, done := says("+CMGS: 7", "OK"), want("prompt", "reply:+CMGS: 7\nOK")
	runTranscripts(t, []transcript{
		{"no echo", at, script{sms("OK"), prompt + sent}, done},
		{"no space", at, script{sms("a"), "\r\n>" + sent}, done},
		{"echo", at, script{sms("OK"), echo + "OK" + sent}, done},
		{"echo with Ctrl-Z", at, script{sms("OK"), echo + "OK\x1a" + sent}, done},
		{"only the command is echoed", at, script{sms("OK"), echo + sent}, done},
		{"only the body is echoed", at, script{sms("OK"), prompt + "OK" + sent}, done},
		{"further prompts", at, script{sms("a\rb\rc"), prompt + prompt + prompt + sent}, done},
		{"echo of several lines", at,
			script{sms("+CMT: 1\r\nOK\r> ERROR\nRING"), echo + "+CMT: 1\r" + prompt + "\nOK\r" + prompt + "> ERROR\nRING" + sent}, done},
		{"RING before the echo", at, script{sms("OK"), echo + says("RING") + "OK" + sent},
			want("prompt", "unsolicited:RING", "reply:+CMGS: 7\nOK")},
		{"abandoned", at, script{sms("OK"), prompt + says("OK"), sms("OK"), echo + "\x1b" + says("OK")},
			want("prompt", "reply:OK", "prompt", "reply:OK")},
		{"refused", at, script{sms("ERROR"), command + "\r" + says("ERROR")}, want("reply:ERROR")},
		{"no body to give", at, script{ask(command), prompt + says("OK")}, want("prompt", "bad")},
		{"a prompt for nobody", at, script{prompt, ask("AT"), "OK\r\n"}, want("reply:OK")},
		{"a line like a prompt", at, script{ask("ATI"), says(">a", "> b", "OK")}, want("reply:>a\n> b\nOK")},
	})
}

// joins reports whether text becomes part of the reply to command.
func joins(t *testing.T, command, text string) bool {
	events := script{ask(command), says(text, "OK")}.play(t, line.AT{}, pieces(whole))
	return strings.HasPrefix(events[0], "reply:"+text)
}

func TestATKnowsItsCommand(t *testing.T) {
	for command, named := range map[string]bool{
		"AT+CREG?": true, "at+creg?": true, "AT+CSQ;+CREG?": true, "ATE0 + CREG ?": true, "AT&D2+CREG?": true,
		"AT+CGREG?": false, "AT+CREGX": false, "AT+CRE": false, `AT+X=";+CREG"`: false,
	} {
		require.Equal(t, named, joins(t, command, "+CREG: 0,1"), command)
	}
	for command, calls := range map[string]bool{
		"ATD*99#": true, "atdt123;": true, "ATA": true, "ATO": true, "AT E0 &C1 D1": true, "AT+X=1;D1": true, "AT+CGDATA=1": true,
		"AT": false, "AT&D2": false, "AT+CGDCONT?": false, "ATS0=1": false, "AT^DATA": false,
	} {
		for _, result := range []string{"CONNECT", "CONNECT 9600", "NO CARRIER", "BUSY", "NO ANSWER", "NO DIALTONE"} {
			require.Equal(t, calls, joins(t, command, result), "%s, %s", command, result)
		}
	}
}

func TestLines(t *testing.T) {
	at := line.AT{Finals: []string{"SEND OK"}, Failures: []string{"SEND FAIL"}}
	for reply, c := range map[string]struct {
		lines []string
		err   error
	}{
		"OK":                 {[]string{}, nil},
		"+CMGR: 1\nOK\nOK":   {want("+CMGR: 1", "OK"), nil},
		"CONNECT 9600":       {want("CONNECT 9600"), nil},
		"SEND OK":            {want("SEND OK"), nil},
		"a\nERROR":           {want("a"), &line.ATError{Result: "ERROR", Code: -1}},
		"BUSY":               {[]string{}, &line.ATError{Result: "BUSY", Code: -1}},
		"SEND FAIL":          {[]string{}, &line.ATError{Result: "SEND FAIL", Code: -1}},
		"+CMS ERROR: 500":    {[]string{}, &line.ATError{Result: "+CMS ERROR", Detail: "500", Code: 500}},
		"+CME ERROR: no SIM": {[]string{}, &line.ATError{Result: "+CME ERROR", Detail: "no SIM", Code: -1}},
	} {
		lines, err := at.Lines([]byte(reply))
		require.Equal(t, c.lines, lines, reply)
		require.Equal(t, c.err, err, reply)
	}
	_, err := at.Lines([]byte("+CSQ: 1"))
	require.ErrorIs(t, err, core.ErrBadReply)
	_, err = at.Lines([]byte("+CME ERROR: \x1b[2J"))
	require.EqualError(t, err, `the modem answered "+CME ERROR: \x1b[2J"`)
}
