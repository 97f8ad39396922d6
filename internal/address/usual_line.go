package address

import (
	"slices"
	"strings"
)

// WithLine adds settings such as "baud=2400" to the address of a serial line, unless it has
// those keys. It returns any other address as it is.
func WithLine(s string, settings []string) string {
	if a, err := ParseListen(s); err != nil || !a.HasLine() {
		return s
	}
	s = strings.TrimSpace(s)
	_, query, hasQuery := strings.Cut(s, "?")
	var given []string
	for pair := range strings.FieldsFuncSeq(query, separatesLineKeys) {
		key, _ := cutKey(pair, spellings)
		given = append(given, key)
	}
	separator := "?"
	if hasQuery {
		separator = "&"
	}
	for _, setting := range settings {
		if key, _ := cutKey(setting, nil); !slices.Contains(given, key) {
			s += separator + setting
			separator = "&"
		}
	}
	return s
}

func separatesLineKeys(r rune) bool { return r == '&' || r == ',' || r == ';' }
