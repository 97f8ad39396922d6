package address

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"time"
)

// Parity is a serial line's parity, by its full name in lower case.
type Parity string

// The parities.
const (
	None  Parity = "none"
	Even  Parity = "even"
	Odd   Parity = "odd"
	Mark  Parity = "mark"
	Space Parity = "space"
)

// ParseParity accepts a parity's name or its initial, in either case.
func ParseParity(s string) (Parity, error) {
	word := strings.ToLower(strings.TrimSpace(s))
	for _, p := range []Parity{None, Even, Odd, Mark, Space} {
		if word == string(p) || word == string(p[:1]) {
			return p, nil
		}
	}
	return "", fmt.Errorf("parity %q is not none, even, odd, mark or space", s)
}

// Switch is a setting that is left as the system has it unless asked for.
type Switch string

// The positions of a Switch.
const (
	Unset Switch = ""
	On    Switch = "on"
	Off   Switch = "off"
)

// Line is how a serial port is set up.
type Line struct {
	Baud, Data, Stop   int
	Parity             Parity
	RTSCTS, DTR, RS485 Switch
}

var defaultLine = Line{Baud: 9600, Data: 8, Stop: 1, Parity: None}

const maxBaud = 100_000_000

// CharTime is how long one byte takes on the line.
func (l Line) CharTime() time.Duration {
	bits := 1 + l.Data + l.Stop
	if l.Parity != None {
		bits++
	}
	return time.Duration(bits) * time.Second / time.Duration(l.Baud)
}

// spellings maps the other names that manuals and libraries give a key.
var spellings = map[string]string{
	"baudrate": "baud", "speed": "baud",
	"databits": "data", "bytesize": "data",
	"stopbits": "stop", "crtscts": "rtscts",
}

// cutKey splits key=value, and gives the key its usual spelling.
func cutKey(pair string, spellings map[string]string) (key, value string) {
	key, value, _ = strings.Cut(pair, "=")
	key = strings.NewReplacer("_", "", "-", "", " ", "").Replace(strings.ToLower(key))
	return cmp.Or(spellings[key], key), strings.TrimSpace(value)
}

func parseLine(query string) (Line, error) {
	line, seen := defaultLine, map[string]bool{}
	for pair := range strings.FieldsFuncSeq(query, separatesLineKeys) {
		key, value := cutKey(strings.ToLower(pair), spellings)
		before := line
		if err := line.set(key, value); err != nil {
			return Line{}, err
		}
		if seen[key] && line != before {
			return Line{}, fmt.Errorf("%s is given twice, with different values", key)
		}
		seen[key] = true
	}
	return line, nil
}

func (l *Line) set(key, value string) (err error) {
	switch key {
	case "baud":
		l.Baud, err = parseNumber(key, value, 1, maxBaud)
	case "data":
		l.Data, err = parseNumber(key, value, 5, 8)
	case "stop":
		l.Stop, err = parseNumber(key, value, 1, 2)
	case "parity":
		l.Parity, err = ParseParity(value)
	case "rtscts":
		l.RTSCTS, err = parseSwitch(key, value)
	case "dtr":
		l.DTR, err = parseSwitch(key, value)
	case "rs485":
		l.RS485, err = parseSwitch(key, value)
	default:
		err = fmt.Errorf("unknown key %q; the keys are baud, data, parity, stop, rtscts, dtr and rs485", key)
	}
	return err
}

func parseNumber(key, value string, least, most int) (int, error) {
	n, err := strconv.Atoi(value)
	if err != nil || n < least || n > most {
		return 0, fmt.Errorf("%s %q is not a whole number from %d to %d", key, value, least, most)
	}
	return n, nil
}

func parseSwitch(key, value string) (Switch, error) {
	switch value {
	case "", "on", "true", "yes", "1":
		return On, nil
	case "off", "false", "no", "0":
		return Off, nil
	}
	return Unset, fmt.Errorf("%s %q is not on or off", key, value)
}

// query returns the keys that differ from their defaults.
func (l Line) query() string {
	return queryOf([]printedKey{
		{"baud", strconv.Itoa(l.Baud), strconv.Itoa(defaultLine.Baud)},
		{"data", strconv.Itoa(l.Data), strconv.Itoa(defaultLine.Data)},
		{"parity", string(l.Parity), string(defaultLine.Parity)},
		{"stop", strconv.Itoa(l.Stop), strconv.Itoa(defaultLine.Stop)},
		{"rtscts", string(l.RTSCTS), ""},
		{"dtr", string(l.DTR), ""},
		{"rs485", string(l.RS485), ""},
	})
}
