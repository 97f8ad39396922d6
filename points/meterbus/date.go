package meterbus

import (
	"errors"
	"fmt"
	"time"
)

// The size of the data says which of the standard's types it has.
const (
	sizeDate        = 2 // type G
	sizeTime        = 3 // type J
	sizeDateMinutes = 4 // type F
	sizeDateSeconds = 6 // type I

	timeInvalid = 0x80 // in the byte of the minutes
	everyYear   = 127
)

var errNoDate = errors.New("the meter gives a date or a time that does not exist, as it does for one that is not set")

func isDateSize(n int) bool {
	return n == sizeDate || n == sizeTime || n == sizeDateMinutes || n == sizeDateSeconds
}

// readDate returns a date, a time or both in the form of ISO 8601. A meter names no time zone.
func readDate(b []byte) (string, error) {
	var day, clock string
	var dayErr, clockErr error
	switch len(b) {
	case sizeDate:
		return readDay(b, 0)
	case sizeTime:
		return readClockSeconds(b)
	case sizeDateMinutes:
		clock, clockErr = readClock(b)
		day, dayErr = readDay(b[2:], int(b[1]>>5&3))
	default:
		clock, clockErr = readClockSeconds(b)
		day, dayErr = readDay(b[3:], 0)
	}
	if clockErr != nil {
		return "", clockErr
	}
	if dayErr != nil {
		return "", dayErr
	}
	return day + "T" + clock, nil
}

// readDay reads a day and a month, whose spare bits hold the year. Centuries count from 1900.
func readDay(b []byte, century int) (string, error) {
	day, month := int(b[0]&0x1f), time.Month(b[1]&0x0f)
	year, layout := int(b[0]>>5|b[1]>>4<<3), time.DateOnly
	switch {
	case year == everyYear:
		year, layout = 2000, "--01-02" // a leap year has every day
	case year > 99:
		return "", errNoDate
	case century == 0 && year <= 80: // the standard's rule for meters that give no century
		year += 2000
	default:
		year += 1900 + 100*century
	}
	date := time.Date(year, month, day, 0, 0, 0, 0, time.UTC)
	if date.Day() != day || date.Month() != month {
		return "", errNoDate
	}
	return date.Format(layout), nil
}

// readClock reads a minute and an hour.
func readClock(b []byte) (string, error) {
	minute, hour := b[0]&0x3f, b[1]&0x1f
	switch {
	case b[0]&timeInvalid != 0:
		return "", errMarked
	case minute > 59 || hour > 23:
		return "", errNoDate
	}
	return fmt.Sprintf("%02d:%02d", hour, minute), nil
}

// readClockSeconds reads a second, a minute and an hour.
func readClockSeconds(b []byte) (string, error) {
	clock, err := readClock(b[1:])
	if err != nil {
		return "", err
	}
	second := b[0] & 0x3f
	if second > 59 {
		return "", errNoDate
	}
	return fmt.Sprintf("%s:%02d", clock, second), nil
}
