package line_test

import (
	"reflect"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/proto"
	"github.com/devsdk/devsdk/proto/line"
)

// diagnose plays one exchange that must fail, and returns the advice.
func diagnose(t *testing.T, p proto.Protocol, c core.Command, input string, answered bool) []core.Advice {
	w := newWire(t, p)
	w.send(c)
	f := &proto.Failure{Request: w.owed, Last: []byte(input), Answered: answered}
	w.err = core.ErrNoReply
	w.receive(input, pieces(whole))
	w.signal(silence)
	require.NotContains(t, strings.Join(w.events(), " "), "reply")
	d := &core.Diagnosis{Err: w.err, Seen: []byte(input)}
	p.(proto.Diagnoser).Diagnose(f, d)
	return d.Advice
}

// follow returns p with the advice applied.
func follow(t *testing.T, p proto.Protocol, a core.Advice) proto.Protocol {
	settings := reflect.New(reflect.TypeOf(p)).Elem()
	settings.Set(reflect.ValueOf(p))
	text, err := strconv.Unquote(strings.Replace(a.Value, "line.None", strconv.Quote(line.None), 1))
	switch field := settings.FieldByName(a.Option); field.Kind() {
	case reflect.Bool:
		field.SetBool(a.Value == "true")
	case reflect.Slice:
		require.NoError(t, err)
		field.Set(reflect.Append(field, reflect.ValueOf(text)))
	default:
		require.NoError(t, err)
		field.SetString(text)
	}
	return settings.Interface().(proto.Protocol)
}

func TestEachAdviceCures(t *testing.T) {
	q := command("A?")
	for _, c := range []struct {
		protocol      proto.Protocol
		command       core.Command
		input, advice string
	}{
		{line.SCPI{}, q, "12.00", "ReplyTerminator = line.None"},
		{line.SCPI{}, q, "12.00\r", `ReplyTerminator = "\r"`},
		{line.Plain{}, q, "1\x03", `ReplyTerminator = "\x03"`},
		{line.SCPI{}, q, "\n", "EmptyReplies = true"},
		{line.SCPI{Echo: true}, q, "A?\r\n\r\n", "EmptyReplies = true"},
		{line.Plain{Echo: true}, q, "1\n", "Echo = false"},
		{line.Plain{Finals: []string{"OK"}}, q, "1\ndone\n", `Finals = "done"`},
		{line.Plain{Prompt: ">"}, q, "1\nREADY", `Prompt = "READY"`},
		{line.SCPI{}, q, "#11\n", "TrustBlockLength = true"},
		{line.SCPI{}, q, "#0a\n", "ReplyTerminator = line.None"},
		{line.SCPI{}, q, "#A\x01\x00a\n", "LittleEndianBlocks = true"},
		{line.AT{}, command("AT+X"), "AT+X\r" + says("1", "DONE", "RING"), `Finals = "DONE"`},
		{line.AT{}, command("AT+RX=1"), says("+RX: 1,9\r\n\x00\x16\r\n\r\n\x03 \x07", "OK"), `Counted = "+RX: <value>,<len><LF><data><LF>"`},
		{line.AT{}, command("AT^RX"), says("^RX: 4,0\r\n\x01\n\x02\x03", "OK"), `Counted = "^RX: <len>,<value><LF><data><LF>"`},
		{line.AT{}, command("AT"), "OK", "ReplyTerminator = line.None"},
		{line.AT{}, core.Command{Payload: []byte("AT+X=2,2,0"), Body: []byte("ab")}, says("OK") + ">" + says("OK"),
			`Counted = "AT+X=<value>,<len>"`},
	} {
		advice := diagnose(t, c.protocol, c.command, c.input, false)
		require.NotEmpty(t, advice, "%q", c.input)
		require.Equal(t, c.advice, advice[0].String())
		for _, a := range advice {
			w := newWire(t, follow(t, c.protocol, a))
			w.send(c.command)
			w.receive(c.input, pieces(whole))
			w.signal(silence)
			require.Contains(t, strings.Join(w.events(), " "), "reply", "%v", a)
		}
	}
}

func TestAdviceFitsTheEvidence(t *testing.T) {
	crlf := core.Advice{Option: "Terminator", Value: `"\r\n"`}
	require.Equal(t, crlf, diagnose(t, line.AT{}, command("AT"), "AT\r", false)[0])
	require.Equal(t, crlf, diagnose(t, line.SCPI{}, command("A?"), "A?\n", false)[0])
	require.Empty(t, diagnose(t, line.AT{}, command("AT"), "AT\r", true), "it has answered before")
	require.Empty(t, diagnose(t, line.SCPI{}, command("A?"), "12.", true))
	require.Empty(t, diagnose(t, line.SCPI{}, command("A?"), "#15a", false), "a short block")
}

func TestRefusal(t *testing.T) {
	require.NoError(t, line.AT{}.Refusal([]byte("ERROR\nOK")))
	require.Equal(t, &line.ATError{Result: "+CMS ERROR", Detail: "314", Code: 314}, line.AT{}.Refusal([]byte("a\n+CMS ERROR: 314")))
}

func TestARefusalIsNotAdvisedAsASuccess(t *testing.T) {
	for _, refusal := range []string{"+ERR=4", "ERROR:(0)", "AT_PARAM_ERROR", "Fail"} {
		advice := diagnose(t, line.AT{}, command("AT+X"), says(refusal), false)
		require.Equal(t, []core.Advice{{Option: "Failures", Value: strconv.Quote(refusal)}}, advice)
	}
}
