//go:build linux

package cli

import (
	"encoding/hex"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

type answers = map[string]string

// modem frames lines as a modem does.
func modem(lines ...string) string { return "\r\n" + strings.Join(lines, "\r\n\r\n") + "\r\n" }

const nineBytes = "\x00\x16\r\n\r\n\x03 \a"

func TestDevicesThatBendTheRules(t *testing.T) {
	t.Parallel()
	const (
		send = "send ADDRESS --proto "
		wide = " ADDRESS --register-size 4 "
	)
	wideTCP := device{mbap: sameID, answers: answers{
		tcp("01 03 02da 0001"): tcp("01 03 04 000186a0"), tcp("01 10 1b59 0001 04 41200000"): tcp("01 10 1b59 0001"),
		tcp("01 03 02da 0002"): tcp("01 03 08 000186a0 00000007"), tcp("01 03 0001 0001"): tcp("01 03 02 0009"),
	}}
	wideRTU := device{answers: answers{
		rtu("01 03 02da 0001"): rtu("01 03 04 000186a0"), rtu("01 10 1b59 0001 04 41200000"): rtu("01 10 1b59 0001"),
	}}
	packet := device{answers: answers{"AT+CIPSEND=5\r": modem("OK") + "> ", "\x00\r\n\x1a\xff": modem("SEND OK"), "hello": modem("SEND OK")}}
	unterminated := device{answers: answers{"V?": "12.00"}, fences: answers{"*IDN?": "ACME,1"}}
	wantsCRLF := device{answers: answers{"AT\r\n": modem("OK")}, fences: answers{"ATS3?\r\n": modem("013", "OK")}}
	qird := device{answers: answers{"AT+QIRD=0\r": modem("+QIRD: 9\r\n"+nineBytes, "OK")}}
	for name, c := range map[string]struct {
		device               device
		line, stdout, stderr string
		status               int
	}{
		"a greeting and a prompt": {
			device: device{greeting: "Welcome\r\n>>", answers: answers{"*IDN?\n": "ACME,4\r\n>>", "FREQ?\n": "1000\r\n>>"}},
			line:   send + "scpi --greeting 1s *IDN? FREQ?", stdout: "ACME,4 1000",
		},
		"telnet": {
			device: device{greeting: raw("ff fb 03 ff fd 18"), answers: answers{"V?\n": "1.2\r\n"}}, line: send + "scpi V?", stdout: "1.2",
		},
		"no terminator":    {device: unterminated, line: send + "scpi --terminator none V? V?", stdout: "12.00 12.00"},
		"CR LF to a modem": {device: wantsCRLF, line: send + "at --terminator CR+LF AT", stdout: "OK"},
		"two terminators": {
			device: device{answers: answers{"a\r": "1\x03"}}, line: send + "line --terminator 13 --reply-terminator etx --greeting 0 a", stdout: "1",
		},
		"a bare LF": {
			device: device{answers: answers{"A?\n": "\n"}}, line: send + "scpi --empty-replies --json A?",
			stdout: `{"sent":"A?","outcome":"completed","reply":""}`,
		},
		"counted data": {
			device: qird, line: send + "at --hex " + hex.EncodeToString([]byte("AT+QIRD=0")),
			stdout: hex.EncodeToString([]byte("+QIRD: 9\n" + nineBytes + "\nOK")),
		},
		"counted data that is not UTF-8": {
			device: device{answers: answers{"AT+RX\r": modem("+RX,1:\xff", "OK")}}, line: send + "at --json --counted +RX,<len>:<data> AT+RX",
			stdout: `{"sent":"AT+RX","outcome":"completed","reply":"+RX,1:\ufffd\nOK","reply_hex":"2b52582c313aff0a4f4b"}`,
		},
		"pushed data": {
			device: device{answers: answers{"AT\r": "+IPD,5:hello" + modem("OK")}}, line: send + "at AT", stdout: "OK", stderr: "unsolicited: +IPD,5:hello\n",
		},
		"a counted body": {device: packet, line: send + "at AT+CIPSEND=5 --body hello", stdout: "SEND OK"},
		"a binary body":  {device: packet, line: send + "at AT+CIPSEND=5 --body-hex 000d0a1aff", stdout: "SEND OK"},
		"all in hex": {
			device: packet, line: send + "at --hex --body 000d0a1aff " + hex.EncodeToString([]byte("AT+CIPSEND=5")), stdout: hex.EncodeToString([]byte("SEND OK")),
		},
		"a #A block": {
			device: device{answers: answers{"C?\n": "#A\x00\x03a\nb\n", "V?\n": "5\n"}}, line: send + "scpi C? V?", stdout: `#A\x00\x03a\nb 5`,
		},
		"USSD text": {
			device: device{answers: answers{"AT+CSQ\r": modem("+CUSD: 1,\"a\r\nb\",15", "+CSQ: 1,2", "OK")}}, line: send + "at AT+CSQ",
			stdout: "+CSQ: 1,2 OK", stderr: "unsolicited: +CUSD",
		},
		"a maker's error": {
			device: device{answers: answers{"AT+X\r": modem("COMMAND NOT SUPPORT")}}, line: send + "at AT+X",
			stdout: "COMMAND NOT SUPPORT", stderr: "COMMAND NOT SUPPORT", status: 1,
		},
		"no final line": {device: device{answers: answers{"AT+CIFSR\r": modem("10.0.0.1")}}, line: send + "at AT+CIFSR", stdout: "10.0.0.1"},
		"a refused setup": {
			device: device{answers: answers{"AT+CMGF=1\r": modem("+CMS ERROR: 314"), "AT\r": modem("OK")}}, line: send + "at --setup AT+CMGF=1 AT",
			stdout: "OK", stderr: `"AT+CMGF=1" was refused`,
		},
		"a strict setup": {
			device: device{answers: answers{"AT+CMGF=1\r": modem("+CMS ERROR: 314"), "AT\r": modem("OK")}},
			line:   send + "at --setup AT+CMGF=1 --strict-setup AT", stderr: "314", status: 1,
		},

		"a wide register":         {device: wideTCP, line: "read" + wide + "holding:730:2 --as uint32", stdout: "holding:730 100000 holding:731 7"},
		"a wide register's words": {device: wideTCP, line: "read" + wide + "holding:730", stdout: "holding:730 1 holding:730 34464"},
		"below the wide ones":     {device: wideTCP, line: "read" + wide + "holding:1 --wide-from 700", stdout: "holding:1 9"},
		"a wide write":            {device: wideTCP, line: "write" + wide + "holding:7001 10 --as float", stdout: "wrote 1 value at holding:7001 with function 16"},
		"half a wide write":       {device: wideTCP, line: "write" + wide + "holding:7001 10", stderr: "takes 2 uint16 values", status: 2},
		"a wide register on RTU":  {device: wideRTU, line: "read" + wide + "holding:730 --as uint32 --proto rtu", stdout: "holding:730 100000"},
		"a wide write on RTU": {
			device: wideRTU, line: "write" + wide + "holding:7001 0x4120 0 --proto rtu", stdout: "wrote 2 values at holding:7001 with function 16",
		},
		"a padded exception": {
			device: device{mbap: sameID, answers: answers{tcp("01 03 0000 0001"): tcp("01 83 02 00")}},
			line:   "read ADDRESS holding:0 --lenient", stderr: "illegal data address", status: 1,
		},
		"function 17 by its length": {
			device: device{answers: answers{rtu("01 11"): rtu("01 11 02 2aff") + "\x00"}}, line: send + "rtu 11", stdout: "11022aff",
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := devsdk(t, c.status, words(c.line+" --timeout 20s", c.device.serve(t))...)
			require.Equal(t, c.stdout, strings.Join(strings.Fields(p.stdout.String()), " "))
			require.Contains(t, p.stderr.String(), c.stderr)
		})
	}

	t.Run("load on wide registers", func(t *testing.T) {
		ten := device{mbap: sameID, answers: answers{tcp("01 03 0000 000a"): tcp("01 03 28" + strings.Repeat("000186a0", 10))}}
		ok(t, words("run"+wide+"--proto tcp --count 3 --timeout 20s", ten.serve(t))...)
	})

	t.Run("wide registers through the gateway", func(t *testing.T) {
		gateway := start(t, binary, words("gateway"+wide+"--proto rtu --listen 0 --timeout 20s", wideRTU.serve(t))...)
		gateway.stdout.await(t, "\n", 2)
		address, _, _ := strings.Cut(gateway.stdout.String(), "\n")
		require.Contains(t, ok(t, words("read"+wide+"holding:730 --as uint32 --timeout 20s", address)...), " 100000\n")
		ok(t, words("write"+wide+"holding:7001 10 --as float --timeout 20s", address)...)
	})
}

func TestAReplyThatSilenceEndsIsNotLost(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		device        device
		flags, stdout string
	}{
		"to a hang-up":                {device{answers: answers{"a": "12.00"}, closesAfterReply: true}, "--terminator none --silence 3s", "12.00\n"},
		"to a hang-up after a repeat": {device{answers: answers{"a\n": "a\n"}, closesAfterReply: true}, "--silence 3s", "a\n"},
		"to a shorter reply timeout":  {device{answers: answers{"a\n": "a\n"}}, "--timeout 700ms --silence 1s", "a\n"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			require.Equal(t, c.stdout, devsdk(t, 0, words("send ADDRESS a --proto line "+c.flags, c.device.serve(t))...).stdout.String())
		})
	}
}
