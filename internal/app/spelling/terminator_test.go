package spelling

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/devsdk/devsdk/proto/line"
)

func TestTerminatorSpellings(t *testing.T) {
	for want, spellings := range map[string][]string{
		"\r": {"13", "013", " 13 ", "0x0D", "0xd", "0D", "0Dh", "$0D", "#13", "chr(13)", "^M", "Ctrl-M", "CR", "<cr>", "[CR]", "Carriage Return", `\r`, `\x0d`, "\r"},
		"\n": {"10", "0x0a", "LF", "newline", "new line", "line-feed", "<NL>", `\n`, "\n"},
		"\r\n": {
			"crlf", "CR+LF", "CR/LF", "cr lf", "CR-LF", "CR_LF", "CR, LF", "<CR><LF>", "<CR> <LF>", "<CRLF>", "13,10", "13 10", "#13#10", "0x0D0A",
			"0x0D0x0A", "0x0d 0x0a", "0D0A", "0d 0a", "%0D%0A", "^M^J", "carriage return + line feed", `\r\n`, "\r\n",
			"CR&LF", "CR|LF", "(CR)(LF)", `"\r\n"`, `'\r\n'`, `"CRLF"`, "`r`n", "␍␊", "Chr(13) & Chr(10)",
		},
		"\x03":    {"3", "ETX", "0x03"},
		"\r\n>":   {`\r\n>`, "<CR><LF>>"},
		line.None: {"none", "None"},
		";":       {";", "59"}, "#": {"#"}, ",": {","}, " ": {" "}, "Z": {"Z"}, "OK>": {"OK>"}, ">>": {">>"}, "END": {`\x45ND`},
	} {
		for _, typed := range spellings {
			got, err := ParseTerminator(typed)
			assert.NoError(t, err, typed)
			assert.Equal(t, want, got, typed)
		}
	}
	for _, typed := range []string{"", "CRFL", "enter", "<EOL>", "CR+FL", "256", "1310", "0xZZ", "0x0D0", "r", "rn", "/r/n", "x03", "CRLF.", "LF;", `\\r`, `\q`} {
		_, err := ParseTerminator(typed)
		assert.Error(t, err, typed)
	}
}

func TestATerminatorIsSpeltAsItIsRead(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := string(rapid.SliceOfN(rapid.SampledFrom([]byte("\r\n\x00\xff\\\"`13crn<> ")), 1, 4).Draw(t, "text"))
		back, err := ParseTerminator(Terminator(text))
		require.NoError(t, err)
		require.Equal(t, text, back)
	})
}
