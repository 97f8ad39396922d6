//go:build linux

package loopback_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/internal/testrig"
	"github.com/devsdk/devsdk/linux"
	"github.com/devsdk/devsdk/linux/loopback"
	"github.com/devsdk/devsdk/proto"
	"github.com/devsdk/devsdk/proto/line"
)

func TestLongAndEndlessLines(t *testing.T) {
	c := dial(t, start(t, loopback.Options{Protocol: line.Plain{}}))
	long := strings.Repeat("x", 1<<20) + "\n"
	c.ask(long, long)
	c.send(strings.Repeat("x", 2<<20))
	c.expectHangUp()
}

func TestSCPI(t *testing.T) {
	c := dial(t, start(t, loopback.Options{Protocol: line.SCPI{}}))
	c.ask("VOLT 5\nINIT\n\n:volt?\r\n", "5\n")
	c.ask("CURR  2 ; CURR?; VOLT?\n", "2;5\n")
	c.ask("MEAS:VOLT? 17\n", "ANSWER MEAS:VOLT? 17\n")
	c.ask("TEXT 'a;b? #19';TEXT?\n", "'a;b? #19'\n")
	c.ask("DATA #15a;\"\n\n\nDATA?\n", "#15a;\"\n\n\n")
	c.ask("MASK #HFF;MASK?\n", "#HFF\n")
	c.ask("*RST;VOLT?\n", "ANSWER VOLT?\n")

	var many strings.Builder
	for i := range 4097 {
		fmt.Fprintf(&many, "S%d 1\n", i)
	}
	c.ask(many.String()+"S0 2;S0?;S4095?;S4096?\n", "2;1;ANSWER S4096?\n")
}

func TestAT(t *testing.T) {
	c := dial(t, start(t, loopback.Options{Protocol: line.AT{}, Handler: func(r loopback.Request) loopback.Response {
		if string(r.Body) == "fail" {
			return loopback.Response{Payload: fmt.Appendf(nil, "%s\nx\n+CMS ERROR: 500\n", r.Payload)}
		}
		return loopback.Response{}
	}}))
	const ok = "\r\nOK\r\n"
	c.ask("ate0\r\n", "ate0\r"+ok)
	c.ask("\x1b\rAT\r", ok)
	c.ask("AT+NONE\r", "\r\nERROR\r\n")
	c.ask("AT+ECHO=a=B\r", "\r\n+ECHO: a=B\r\n"+ok)
	c.ask("AT+CMGS=?\r", ok)
	for body, reply := range map[string]string{
		"two\rlines\x1a": "\r\n+CMGS: 1\r\n" + ok,
		"no\x1b":         ok,
		"fail\x1a":       "\r\nAT+CMGS=1\r\nx\r\n\r\n+CMS ERROR: 500\r\n",
	} {
		c.ask("AT+CMGS=1\r", "\r\n> ")
		c.ask(body, reply)
	}
	c.ask("ATE1\rAT\r", ok+"AT\r"+ok)
}

func TestLineSettingsArePlayed(t *testing.T) {
	for name, c := range map[string]struct {
		protocol       proto.Protocol
		request, reply string // on the wire
		command, want  string // through the driver
	}{
		"reply terminator": {line.Plain{Greeting: -1, Terminator: "\r", ReplyTerminator: ";"}, "a\r", "a;", "a", "a"},
		"none":             {line.Plain{Greeting: -1, ReplyTerminator: line.None}, "a\nb\n", "ab", "a", "a"},
		"prompt":           {line.Plain{Greeting: -1, Prompt: ">> "}, "a\n", "a\n>> ", "a", "a"},
		"no prompt":        {line.Plain{Greeting: -1, Prompt: line.None}, "a\nb\n", "a\nb\n", "a", "a"},
		"scpi":             {line.SCPI{ReplyTerminator: "\r\n", Prompt: ">"}, "V 1\nV?\n", ">1\r\n>", "V?", "1"},
		"at": {
			line.AT{Terminator: "\r\n", ReplyTerminator: "\n"},
			"AT+CMGS=1\r\nhi\x1a", "AT+CMGS=1\r\n\n> \n+CMGS: 1\n\nOK\n", "AT+CSQ", "+CSQ: 20,99\nOK",
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			d := start(t, loopback.Options{Protocol: c.protocol})
			dial(t, d).ask(c.request, c.reply)

			require.NoError(t, d.SetFaults(loopback.Faults{Duplicate: 1}))
			dev := testrig.Open(t, d.Address(), linux.Options{Protocol: c.protocol, ReplyTimeout: testrig.Patience})
			for range 2 {
				got, err := dev.Do(testrig.Context(t), core.Command{Payload: []byte(c.command)}, nil)
				require.NoError(t, err)
				require.Equal(t, c.want, string(got))
			}
		})
	}
}
