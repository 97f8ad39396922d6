package spelling

import (
	"encoding/hex"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/devsdk/devsdk/proto/line"
)

// TerminatorForms says, for help and errors, what ParseTerminator reads.
const TerminatorForms = `lf, cr, crlf, none, a byte such as 13 or 0x03, or text such as ';' or '\r\n>'`

// characterNames are the names that manuals give the characters which end lines.
var characterNames = map[string]string{
	"cr": "\r", "carriagereturn": "\r", "return": "\r",
	"lf": "\n", "linefeed": "\n", "nl": "\n", "newline": "\n",
	"crlf": "\r\n", "crnl": "\r\n", "lfcr": "\n\r", "carriagereturnlinefeed": "\r\n",
	"nul": "\x00", "null": "\x00", "stx": "\x02", "etx": "\x03", "eot": "\x04", "ack": "\x06", "etb": "\x17",
	"tab": "\t", "sub": "\x1a", "esc": "\x1b", "space": " ", "semicolon": ";",
}

var (
	decimalByte = regexp.MustCompile(`^(?:#?(\d+)|chr\$?\((\d+)\))$`)
	hexBytes    = regexp.MustCompile(`^(?:(?:0x|[$%]|&h)([[:xdigit:]]+)|([[:xdigit:]]{2})h|((?:0[[:xdigit:]])+))$`)
	controlKey  = regexp.MustCompile(`^(?:\^|ctrl|control)([a-z])$`)

	// betweenCharacters also finds the start of a character whose notation has a prefix.
	betweenCharacters = regexp.MustCompile(`[\s+,/_<>\[\]{}()&|-]+|chr\$?|(0x|[$%#^])`)
	bracketedName     = regexp.MustCompile(`<\w+>`)
	nameLike          = regexp.MustCompile(`^(?:<[\w -]+>|\[[\w -]+\]|\{[\w -]+\}|[$%#^]\w|[\w +,/-])+$`)

	// endingName matches the name of a line ending among other text.
	endingName = regexp.MustCompile(`(?i)\b(?:cr|lf|crlf)\b`)

	// quotedTwice matches text that still has quotes after the shell has removed its own.
	quotedTwice = regexp.MustCompile(`^(?:"[^"]+"|'[^']+')$`)

	// otherNotations are PowerShell's escapes and Unicode's pictures.
	otherNotations = strings.NewReplacer("`r", "<CR>", "`n", "<LF>", "␍", "<CR>", "␊", "<LF>")

	// twoLetters also matches what a shell leaves of an unquoted \r or \n.
	twoLetters = regexp.MustCompile(`[[:alnum:]].*[[:alnum:]]|^/?[rn]$`)
)

// ParseTerminator reads a line ending in any of the usual notations. Text that
// looks like an unknown name is refused, since it would be sent as part of every command.
func ParseTerminator(s string) (string, error) {
	switch name := Word(s); {
	case s == "":
		return "", errors.New("it is empty; for no terminator, say none")
	case quotedTwice.MatchString(s):
		return ParseTerminator(s[1 : len(s)-1])
	case otherNotations.Replace(s) != s && !strings.Contains(s, `\`):
		return ParseTerminator(otherNotations.Replace(s))
	case strings.Contains(s, `\`):
		return unescapeTerminator(s)
	case name == "none" || name == "off" || name == "<none>":
		return line.None, nil
	}
	if text, ok := parseCharacter(strings.ReplaceAll(Word(s), "+", "")); ok && !strings.ContainsAny(s, "0123456789") {
		return text, nil
	}
	typed := strings.TrimSpace(s)
	if text, ok := parseCharacters(typed); ok && twoLetters.MatchString(typed) && strings.ContainsAny(typed, "&|(") {
		return text, nil
	}
	if !nameLike.MatchString(typed) && !decimalByte.MatchString(Squeeze(s)) && !hexBytes.MatchString(Squeeze(s)) {
		if endingName.MatchString(expandNames(s)) {
			return "", errors.New(`it mixes a name with text; write the name in brackets or as an escape, as in '<LF>;' or '\n;'`)
		}
		return expandNames(s), nil
	}
	if text, ok := parseCharacters(typed); ok {
		return text, nil
	}
	if twoLetters.MatchString(typed) {
		return "", fmt.Errorf(`it looks like a name, but is not a known one; want %s; to send these very letters, write '\x%02x%s'`,
			TerminatorForms, s[0], s[1:])
	}
	return s, nil
}

func unescapeTerminator(s string) (string, error) {
	text, err := strconv.Unquote(`"` + strings.ReplaceAll(s, `"`, `\"`) + `"`)
	if err != nil || strings.Contains(s, `\\r`) || strings.Contains(s, `\\n`) {
		return "", errors.New(`want escapes such as \r, \n and \x03, with one backslash each`)
	}
	return text, nil
}

// expandNames replaces names such as <CR> in text that is otherwise literal.
func expandNames(s string) string {
	return bracketedName.ReplaceAllStringFunc(s, func(name string) string {
		if text, ok := parseCharacter(Word(strings.Trim(name, "<>"))); ok {
			return text
		}
		return name
	})
}

// parseCharacters reads a sequence such as CR+LF, <CR><LF>, 13,10 or 0x0D0x0A.
func parseCharacters(s string) (text string, ok bool) {
	if one, ok := parseCharacter(strings.ToLower(s)); ok {
		return one, true
	}
	for name := range strings.FieldsSeq(betweenCharacters.ReplaceAllString(strings.ToLower(s), " $1")) {
		one, ok := parseCharacter(name)
		if !ok {
			return "", false
		}
		text += one
	}
	return text, text != ""
}

// parseCharacter reads one name or number, in lower case. Digits alone are decimal.
func parseCharacter(name string) (text string, ok bool) {
	if m := decimalByte.FindStringSubmatch(name); m != nil {
		n, err := strconv.ParseUint(m[1]+m[2], 10, 8)
		return string([]byte{byte(n)}), err == nil && len(m[1]) <= 3
	}
	if m := hexBytes.FindStringSubmatch(name); m != nil {
		digits := m[1] + m[2] + m[3]
		if len(digits) == 1 {
			digits = "0" + digits
		}
		raw, err := hex.DecodeString(digits)
		return string(raw), err == nil
	}
	if m := controlKey.FindStringSubmatch(name); m != nil {
		return string([]byte{m[1][0] & 0x1f}), true
	}
	text, ok = characterNames[name]
	return text, ok
}

// Terminator returns what ParseTerminator reads as text.
func Terminator(text string) string {
	if name, ok := map[string]string{"\n": "lf", "\r": "cr", "\r\n": "crlf", line.None: "none"}[text]; ok {
		return name
	}
	quoted := strconv.QuoteToASCII(text)
	escaped := strings.NewReplacer(`\"`, `"`, `\\`, `\x5c`, "`", `\x60`).Replace(quoted[1 : len(quoted)-1])
	if back, err := ParseTerminator(escaped); err == nil && back == text {
		return escaped
	}
	return "0x" + hex.EncodeToString([]byte(text))
}
