//go:build linux

package main

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/devsdk/devsdk/cmd/devsdk/internal/spelling"
)

// parsed is a flag that a function reads.
type parsed[T comparable] struct {
	value *T
	kind  string
	parse func(string) (T, error)
}

func (p parsed[T]) Type() string { return p.kind }

// String is empty for a zero value, which help then does not offer as a default.
func (p parsed[T]) String() string {
	if *p.value == *new(T) {
		return ""
	}
	return fmt.Sprint(*p.value)
}

func (p parsed[T]) Set(s string) error {
	value, err := p.parse(s)
	if err == nil {
		*p.value = value
	}
	return err
}

// durationFlag adds a flag for a time above zero, whose default is *d.
func durationFlag(cmd *cobra.Command, d *time.Duration, name, usage string) {
	cmd.Flags().Var(parsed[time.Duration]{d, "time", parseDuration}, name, usage)
}

// pauseFlag adds a flag for a time that may be zero, whose default is *d.
func pauseFlag(cmd *cobra.Command, d *time.Duration, name, usage string) {
	cmd.Flags().Var(parsed[time.Duration]{d, "time", parsePause}, name, usage)
}

// intFlag adds a flag for a number in a range, whose default is *n.
func intFlag[T int | int64 | uint8 | uint16](cmd *cobra.Command, n *T, name string, least, most T, usage string) {
	cmd.Flags().Var(parsed[T]{n, "N", func(s string) (T, error) { return parseInt(s, least, most) }}, name, usage)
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

// parseInt reads a whole number in a range.
func parseInt[T int | int64 | uint8 | uint16](s string, least, most T) (T, error) {
	digits, base := splitBase(s)
	n, err := strconv.ParseInt(digits, base, 64)
	if err != nil || n < int64(least) || n > int64(most) {
		return 0, fmt.Errorf("%q is not a whole number from %d to %d", s, least, most)
	}
	return T(n), nil
}

// splitBase prepares a number for strconv. A leading zero does not mean octal:
// manuals pad decimal numbers with it.
func splitBase(s string) (digits string, base int) {
	s = strings.TrimPrefix(strings.ToLower(strings.TrimSpace(s)), "+")
	switch unsigned := strings.TrimPrefix(s, "-"); {
	case strings.HasPrefix(unsigned, "0x"), strings.HasPrefix(unsigned, "0b"):
		return s, 0
	default:
		return s, 10
	}
}
