//go:build linux

package config

import (
	"cmp"
	"encoding"
	"encoding/hex"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/devsdk/devsdk/internal/app/spelling"
)

// ParseSwitch reads a truth value.
func ParseSwitch(s string) (bool, error) {
	switch spelling.Word(s) {
	case "true", "t", "yes", "y", "on", "1":
		return true, nil
	case "false", "f", "no", "n", "off", "0":
		return false, nil
	}
	return false, fmt.Errorf("want true or false, not %.40q", s)
}

// parseWord reads one of the words of a type.
func parseWord[T any, P interface {
	*T
	encoding.TextUnmarshaler
}](s string) (word T, err error) {
	err = P(&word).UnmarshalText([]byte(s))
	return word, err
}

func parseDuration(s string) (time.Duration, error) {
	d, err := time.ParseDuration(spelling.Squeeze(s))
	if err != nil || d <= 0 {
		return 0, errors.New("want a time above zero with its unit, such as 500ms or 2s")
	}
	return d, nil
}

func parsePause(s string) (time.Duration, error) {
	if isNoPause(s) {
		return 0, nil
	}
	d, err := time.ParseDuration(spelling.Squeeze(s))
	if err != nil || d < 0 {
		return 0, errors.New("want 0, or a time with its unit, such as 500ms or 2s")
	}
	return d, nil
}

func isNoPause(s string) bool { return spelling.Word(s) == "off" || spelling.Word(s) == "none" }

// parsePeriod is parsePause for polling, where off would mean the opposite of what it says.
func parsePeriod(s string) (time.Duration, error) {
	if isNoPause(s) {
		return 0, errors.New("polling cannot be turned off: give a time such as 1h, or 0 for back to back")
	}
	return parsePause(s)
}

// parseWait is parsePause for an option in which zero would mean the default.
func parseWait(s string) (time.Duration, error) {
	d, err := parsePause(s)
	return max(d, time.Nanosecond), err
}

// parseTimes reads a count of timeouts, for which the driver's "never" is -1.
func parseTimes(s string) (int, error) {
	if spelling.Word(s) == "never" {
		return -1, nil
	}
	n, err := ParseInt(s, -1, math.MaxInt32)
	return cmp.Or(n, -1), err
}

// parseTimeOrOff reads a time limit, for which the driver's "off" is -1.
func parseTimeOrOff(s string) (time.Duration, error) {
	if spelling.Word(s) == "never" {
		return -1, nil
	}
	d, err := parsePause(s)
	return cmp.Or(d, -1), err
}

// ParseInt reads a whole number in a range.
func ParseInt[T int | int64 | uint8 | uint16](s string, least, most T) (T, error) {
	digits, base := SplitBase(s)
	n, err := strconv.ParseInt(digits, base, 64)
	if err != nil || n < int64(least) || n > int64(most) {
		return 0, fmt.Errorf("%q is not a whole number from %d to %d", s, least, most)
	}
	return T(n), nil
}

// SplitBase prepares a number for strconv. A leading zero does not mean octal:
// manuals pad decimal numbers with it.
func SplitBase(s string) (digits string, base int) {
	s = strings.TrimPrefix(strings.ToLower(strings.TrimSpace(s)), "+")
	switch unsigned := strings.TrimPrefix(s, "-"); {
	case strings.HasPrefix(unsigned, "0x"), strings.HasPrefix(unsigned, "0b"):
		return s, 0
	default:
		return s, 10
	}
}

// ParsePayload reads text, or hex such as "03 0000 000A" or "0x03,0x00".
func ParsePayload(s string, isHex bool) ([]byte, error) {
	if !isHex {
		return []byte(s), nil
	}
	var payload []byte
	for group := range strings.FieldsFuncSeq(strings.ToLower(s), func(r rune) bool { return strings.ContainsRune(" \t\n,:-", r) }) {
		var err error
		if payload, err = hex.AppendDecode(payload, []byte(strings.TrimPrefix(group, "0x"))); err != nil {
			return nil, Invalid("%.40q is not pairs of hex digits, such as '03 0000 000a'", group)
		}
	}
	return payload, nil
}
