//go:build linux

package cli

import (
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

var suggestion = regexp.MustCompile("`(--[^`]*)`")

// suggestions returns the flags that a message offers, in order.
func suggestions(message string) (all []string) {
	for _, m := range suggestion.FindAllStringSubmatch(message, -1) {
		all = append(all, m[1])
	}
	return all
}

// pasted starts a command with a suggestion pasted at its end, in a shell.
func pasted(t *testing.T, args []string, suggestion string) *process {
	t.Helper()
	return start(t, "bash", append([]string{"-c", `exec "$0" "$@" ` + suggestion, binary}, args...)...)
}

// Each device fails a command, and the listed suggestions must each cure it. Silence
// has several possible causes, so there each suggestion has a device of its own.
func TestSuggestionsWork(t *testing.T) {
	t.Parallel()
	const (
		send  = "send ADDRESS --proto "
		read  = "read ADDRESS holding:0 holding:0 "
		value = "holding:0 42 holding:0 42"
	)
	overTCP := func(id func(string) string, reply string) device {
		return device{mbap: id, answers: answers{tcp("01 03 0000 0001"): reply}}
	}
	overRTU := func(reply string) device { return device{answers: answers{rtu("01 03 0000 0001"): reply}} }
	says := func(request, reply string) device { return device{answers: answers{request: reply}} }
	with := func(d device, change func(*device)) device { change(&d); return d }
	identifies := func(d device, request, reply string) device {
		d.fences = answers{request: reply}
		return d
	}
	good := tcp("01 03 02 002a")
	for name, c := range map[string]struct {
		device       device
		line, stdout string
		cures        []string
	}{
		"unit 0 answers":       {overRTU(rtu("00 03 02 002a")), read + "--proto rtu", value, []string{"--any-unit"}},
		"another unit on TCP":  {overTCP(sameID, tcp("ff 03 02 002a")), read, value, []string{"--any-unit"}},
		"closes after a reply": {with(overTCP(sameID, good), func(d *device) { d.closesAfterReply = true }), read, value, []string{"--connection-per-command"}},
		"needs a rest":         {with(overTCP(sameID, good), func(d *device) { d.deafAfterReply = 60 * time.Millisecond }), read, value, []string{"--gap"}},
		"starts slowly":        {with(overTCP(sameID, good), func(d *device) { d.deafAfterConnect = time.Second }), read, value, []string{"--connect-pause"}},
		"answers slowly": {
			with(overTCP(sameID, good), func(d *device) { d.delay = 900 * time.Millisecond }), "read ADDRESS holding:0", "holding:0 42", []string{"--timeout"},
		},
		"id 0":                  {overTCP(func(string) string { return "\x00\x00" }, good), read, value, []string{"--zero-id"}},
		"a changed id":          {overTCP(func(id string) string { return string([]byte{id[1] | 0x80, id[0]}) }, good), read, value, []string{"--any-id"}},
		"wide registers":        {overTCP(sameID, tcp("01 03 04 000186a0")), "read ADDRESS holding:0", "holding:0 1 holding:0 34464", []string{"--register-size 4"}},
		"wide on RTU":           {overRTU(rtu("01 03 04 000186a0")), "read ADDRESS holding:0 --proto rtu", "holding:0 1 holding:0 34464", []string{"--register-size 4"}},
		"padding":               {overTCP(sameID, tcp("01 03 02 002a 00")), read, value, []string{"--lenient"}},
		"padding on RTU":        {overRTU(rtu("01 03 02 002a 00")), read + "--proto rtu", value, []string{"--lenient"}},
		"a length of 6":         {overTCP(sameID, raw("0000 0006 01 03 02 002a")), read, value, []string{"--lenient"}},
		"a heartbeat":           {overTCP(func(id string) string { return "\xff" + id }, good), read, value, []string{"--lenient"}},
		"ASCII after >":         {says(":010300000001FB\r\n", ">010302002AD0\r\n"), read + "--proto ascii", value, []string{"--lenient"}},
		"a wrong count":         {overTCP(sameID, tcp("01 03 01 002a")), read, value, []string{"--any-byte-count"}},
		"a swapped CRC":         {overRTU(swapCRC(rtu("01 03 02 002a"))), read + "--proto rtu", value, []string{"--lenient"}},
		"no adapter echo":       {overRTU(rtu("01 03 02 002a")), read + "--proto rtu --echo", value, []string{"--echo=false"}},
		"narrow below the wide": {overTCP(sameID, good), read + "--register-size 4", value, []string{"--wide-from 5000", "--register-size 2"}},
		"RTU on a socket": {
			device{answers: answers{rtu("01 03 0000 0001"): rtu("01 03 02 002a")}, otherwise: rtu("01 83 01")}, read, value, []string{"--proto modbus-rtu"},
		},
		"a wrong write reply": {
			device{mbap: sameID, answers: answers{tcp("01 06 0000 0007"): tcp("01 06 0000 0000")}}, "write ADDRESS holding:0 7",
			"wrote 1 value at holding:0 with function 6", []string{"--any-write-reply"},
		},

		"no final line": {says("AT+X\r", modem("1", "DONE")), send + "at AT+X", "1 DONE", []string{"--final DONE", "--no-final +X"}},
		"a hostile final line": {
			says("a\n", "1\n$(exit 9) `x` it's\n"), send + "line --final OK a", "1 $(exit 9) `x` it's", []string{"--final"},
		},
		"only the echo": {
			device{answers: answers{"AT\r": "AT\r", "AT\r\n": "AT\r\n" + modem("OK")}, fences: answers{
				"ATS3?\r": "ATS3?\r", "ATS3?\r\n": "ATS3?\r\n" + modem("013", "OK"),
			}}, send + "at AT", "OK", []string{"--terminator crlf"},
		},
		"wants CR":                    {identifies(says("V?\r", "5\r"), "*IDN?\r", "ACME\r"), send + "scpi V?", "5", []string{"--terminator cr"}},
		"wants nothing":               {identifies(says("V?", "12.00"), "*IDN?", "ACME"), send + "scpi V?", "12.00", []string{"--terminator none"}},
		"an unended reply":            {identifies(says("V?\n", "12.00"), "*IDN?\n", "ACME"), send + "scpi V?", "12.00", []string{"--reply-terminator none"}},
		"ends in ETX":                 {says("a\n", "1\x03"), send + "line a", "1", []string{`--reply-terminator '\x03'`}},
		"a bare LF":                   {says("V?\n", "\n"), send + "scpi V?", "", []string{"--empty-replies"}},
		"no echo":                     {says("a\n", "1\n"), send + "line --echo a", "1", []string{"--echo=false"}},
		"another prompt":              {says("a\n", "1\nREADY"), send + "line --prompt > a", "1", []string{"--prompt READY"}},
		"a prompt that is not learnt": {says("a\n", "1\r\nsw1#"), send + "line a a", "1 1", []string{"--prompt 'sw1#'"}},
		"unknown counted data": {
			says("AT+RX\r", modem("+RX: 1,5\r\n\x01\r\n\x02\x03", "OK")), send + "at AT+RX", `+RX: 1,5 \x01\r \x02\x03 OK`, []string{"--counted"},
		},
		"a bare block":      {says("C?\n", "#11\n"), send + "scpi C?", `#11\n`, []string{"--trust-block-length"}},
		"a reversed length": {says("C?\n", "#A\x01\x00a\n"), send + "scpi C?", `#A\x01\x00a`, []string{"--little-endian-blocks"}},
		"an unknown counted body": {
			device{answers: answers{"AT+TX=2\r": modem("OK") + "> ", "ab": modem("SEND OK")}}, send + "at AT+TX=2 --body ab", "SEND OK", []string{"--counted"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			args := words(c.line+" --timeout 700ms", c.device.serve(t))
			message := devsdk(t, 1, args...).stderr.String()
			require.NotRegexp(t, `Quirks\.|Terminator|Finals| = `, message)
			offered := suggestions(message)
			for _, cure := range c.cures {
				i := slices.IndexFunc(offered, func(s string) bool { return s == cure || strings.HasPrefix(s, cure+" ") })
				require.GreaterOrEqual(t, i, 0, "%s is not offered: %s", cure, message)
				if strings.Contains(message, "; got ") && cure == c.cures[0] {
					require.Zero(t, i, "with evidence, the cure comes first: %s", message)
				}
				require.Equal(t, c.stdout, strings.Join(strings.Fields(pasted(t, args, offered[i]).exits(0).stdout.String()), " "))
			}
		})
	}
}

func swapCRC(frame string) string {
	n := len(frame)
	return frame[:n-2] + frame[n-1:] + frame[n-2:n-1]
}

func TestEveryCommandGivesAdviceAsFlags(t *testing.T) {
	t.Parallel()
	odd := tcp("07 03 02 002a")
	address := device{mbap: sameID, answers: answers{
		tcp("01 03 0000 0001"): odd, tcp("01 03 0000 000a"): odd, tcp("01 06 0000 0001"): tcp("07 06 0000 0001"),
		tcp("01 04 0000 0001"): tcp("07 04 02 002a"), tcp("01 03 0000 0002"): tcp("07 03 04 002a 002a"), // fences
	}}.serve(t)
	for _, line := range []string{
		"read ADDRESS holding:0 --json", "read ADDRESS holding:0 --csv", "write ADDRESS holding:0 1", "write ADDRESS holding:0 1 --json",
		"send ADDRESS 0300000001 --json", "send ADDRESS 07 --setup 0300000001", "scan ADDRESS --units 1", "run ADDRESS --count 1",
	} {
		p := devsdk(t, 1, words(line+" --proto tcp --timeout 20s", address)...)
		require.Contains(t, p.stdout.String()+p.stderr.String(), "`--any-unit`", line)
		require.NotContains(t, p.stdout.String()+p.stderr.String(), "AnyUnit", line)
	}
}

func TestACountedFormIsTypedAsTheManualWritesIt(t *testing.T) {
	t.Parallel()
	d := device{answers: answers{"AT#RX\r": modem("#RX: 8\r\na\r\nOK\r\nb", "OK")}}
	p := devsdk(t, 0, "send", d.serve(t), "--proto", "at", "--json", "--counted", `#RX: <len>\r\n<data>\n`, "AT#RX")
	require.Contains(t, p.stdout.String(), `"#RX: 8\na\r\nOK\r\nb\nOK"`)
}
