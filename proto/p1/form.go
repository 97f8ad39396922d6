package p1

import (
	"errors"
	"slices"
	"strings"
)

// This file is what can be checked of a telegram that has no checksum.

var (
	errForm     = errors.New("a telegram with no checksum had a malformed line")
	errWidth    = errors.New("a telegram with no checksum had a value of the wrong width")
	errLineLost = errors.New("a telegram with no checksum lacked a line, or had one twice")
)

const (
	powerImport = "1-0:1.7.0"
	powerExport = "1-0:2.7.0"
)

// register is a line that every meter of version 2 or 3 has.
type register struct {
	code, unit string
	widths     []string // with a 0 for each digit
}

var (
	energyWidths = []string{"00000.000"}
	powerWidths  = []string{"0000.00", "000.00", "00.000"}
	gasWidths    = []string{"00000.000", "000000.00"}

	registers = []register{
		{"1-0:1.8.1", "*kWh", energyWidths},
		{"1-0:1.8.2", "*kWh", energyWidths},
		{"1-0:2.8.1", "*kWh", energyWidths},
		{"1-0:2.8.2", "*kWh", energyWidths},
		{powerImport, "*kW", powerWidths},
		{powerExport, "*kW", powerWidths},
	}
)

// standardLine is any other line of version 3, which a meter may leave out.
type standardLine struct {
	code string
	fits func(values []string) bool
}

var (
	meterLines = []standardLine{
		{"0-0:96.1.1", isOctets},
		{"0-0:96.14.0", hasWidth("0000")},
		{"0-0:17.0.0", hasWidth("000*A", "0000.00*kW")},
		{"0-0:96.3.10", hasWidth("0")},
		{"0-0:96.13.1", isOctets},
		{"0-0:96.13.0", isOctets},
	}

	// Each M-Bus channel has these, after its own "0-n:".
	channelLines = []standardLine{
		{"24.1.0", hasWidth("0", "00")},
		{"96.1.0", isOctets},
		{"24.3.0", isGasRecord},
		{"24.4.0", hasWidth("0")},
	}
)

// checkForm makes the checks that a telegram must pass however often it comes.
func checkForm(t Telegram) error {
	seen := make(map[string]bool, len(t.Objects))
	for _, o := range t.Objects {
		if seen[o.Code] {
			return errLineLost
		}
		seen[o.Code] = true
		if strings.HasSuffix(o.Code, ":24.3.0") && !hasGasWidth(o.Values) {
			return errWidth
		}
	}
	if len(seen) == 0 {
		return errLineLost
	}
	if !slices.ContainsFunc(registers, func(r register) bool { return seen[r.code] }) {
		return nil // it is no DSMR, so its shape is all that can be checked
	}
	for _, r := range registers {
		values := t.Values(r.code)
		if values == nil {
			return errLineLost
		}
		if len(values) != 1 || !slices.Contains(r.widths, mask(strings.TrimSuffix(values[0], r.unit))) {
			return errWidth
		}
	}
	// One of a power's widths is another less a digit, but a meter uses the same for both.
	if mask(t.Values(powerImport)[0]) != mask(t.Values(powerExport)[0]) {
		return errWidth
	}
	return nil
}

// hasGasWidth checks the total at the end of a record. For an absent meter it may be only zeros.
func hasGasWidth(values []string) bool {
	total := values[len(values)-1]
	return len(values) > 6 && (slices.Contains(gasWidths, mask(total)) || strings.Trim(total, "0") == "")
}

// isStandard reports whether a telegram that has passed checkForm has just the lines of
// version 3, each in its usual form.
func isStandard(t Telegram) bool {
	for _, r := range registers {
		if values := t.Values(r.code); values == nil || !strings.HasSuffix(values[0], r.unit) {
			return false
		}
	}
	if !hasLines(t, "", meterLines) {
		return false
	}
	known := len(registers) + len(meterLines)
	for _, channel := range [...]string{"0-1:", "0-2:", "0-3:", "0-4:"} {
		if hasLines(t, channel, channelLines) {
			known += len(channelLines)
		}
	}
	return known == len(t.Objects)
}

func hasLines(t Telegram, prefix string, lines []standardLine) bool {
	return !slices.ContainsFunc(lines, func(l standardLine) bool { return !l.fits(t.Values(prefix + l.code)) })
}

func hasWidth(widths ...string) func([]string) bool {
	return func(values []string) bool { return len(values) == 1 && slices.Contains(widths, mask(values[0])) }
}

func isOctets(values []string) bool {
	return len(values) == 1 && len(values[0])%2 == 0 && strings.Trim(values[0], "0123456789ABCDEF") == ""
}

// isGasRecord looks for a time, a status, a period, a count of one, a code, a unit and a total.
func isGasRecord(values []string) bool {
	return len(values) == 7 && mask(strings.Join(values[:5], " ")) == "000000000000 00 00 0 0-0:00.0.0" &&
		values[5] == "m3" && slices.Contains(gasWidths, mask(values[6]))
}

// shapeOf returns a telegram's text with a 0 for each digit that may change from one to the next.
func shapeOf(t Telegram) string {
	var shape strings.Builder
	shape.WriteString(t.Header)
	for _, o := range t.Objects {
		values := strings.Join(o.Values, ")(")
		if !isConstant(o.Code) {
			values = mask(values)
		}
		shape.WriteString("\n" + o.Code + "(" + values)
	}
	return shape.String()
}

// isConstant reports whether a code is that of an id, a message or a device type.
func isConstant(code string) bool {
	return slices.ContainsFunc([]string{":96.1.", ":0.0.0", ":42.0.0", ":96.13.", ":24.1.0"}, func(part string) bool {
		return strings.Contains(code, part)
	})
}

// mask puts a 0 in place of each digit.
func mask(text string) string {
	masked := []byte(text)
	for i, b := range masked {
		if isDigit(b) {
			masked[i] = '0'
		}
	}
	return string(masked)
}
