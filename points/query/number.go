package query

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/devsdk/devsdk/points"
)

// leastSentinel is below SCPI's 9.9E37 for infinity and 9.91E37 for not a number, however they
// are rounded. Some instruments send 9E37 or 1E38 for the same, and none measures so much.
const leastSentinel = 8.99e37

func isSentinel(v points.Value) bool { return math.Abs(v.Float64()) >= leastSentinel }

var (
	errNoReading = errors.New("that is how an instrument says that it has no reading, or is overloaded")

	noReadingWords = []string{"NAN", "INF", "NINF", "INFINITY", "OL", "OVL", "OVLD", "OVER", "OVERLOAD", "OVERFLOW", "OVERRANGE"}
)

// numberOf reads a field as a point's raw value. Next is the field after it, which may be its unit.
func numberOf(text, next string, p *points.Point) (points.Value, error) {
	v, unit, err := cutNumber(text)
	switch {
	case slices.Contains(noReadingWords, strings.ToUpper(strings.TrimLeft(text, "+- "))), err == nil && isSentinel(v):
		return points.Value{}, errNoReading
	case err != nil:
		return points.Value{}, err
	case unit == "" && isAlternative(next, p.Unit):
		unit = next
	}
	if err := checkUnit(unit, p); err != nil {
		return points.Value{}, err
	}
	return v, nil
}

// radixMarks begin a whole number that is not decimal: in IEEE 488.2, and in C.
var radixMarks = [...]struct {
	mark string
	base int
}{{"#H", 16}, {"#Q", 8}, {"#B", 2}, {"0X", 16}}

// cutNumber reads the number at the start of a text exactly, and returns what follows it.
func cutNumber(text string) (v points.Value, rest string, err error) {
	for _, radix := range radixMarks {
		if len(text) > 2 && strings.EqualFold(text[:2], radix.mark) {
			n, err := strconv.ParseUint(text[2:], radix.base, 64)
			if err != nil {
				return v, "", fmt.Errorf("%.40q is not a whole number in base %d, of up to 64 bits", text, radix.base)
			}
			return points.UintValue(n), "", nil
		}
	}
	sign, rest := cutSign(text)
	whole, rest := cutDigits(strings.TrimLeft(rest, " ")) // a scale pads between sign and digits
	var decimals string
	if strings.HasPrefix(rest, ".") {
		decimals, rest = cutDigits(rest[1:])
	}
	if whole == "" && decimals == "" {
		return v, "", fmt.Errorf("%.40q is not a number", text)
	}
	exponent, rest := cutExponent(rest)
	if len(rest) > 1 && rest[0] == ',' && isDigit(rest[1]) {
		return v, "", fmt.Errorf("the comma in %.40q may be a decimal one, or be for thousands; have the instrument send a decimal point", text)
	}
	v, err = points.ParseNumber(sign + "0" + whole + "." + decimals + "e" + exponent)
	if err != nil {
		return v, "", fmt.Errorf("%.40q has too many digits, or is too large or too small", text)
	}
	return v, strings.TrimSpace(rest), nil
}

func cutSign(text string) (sign, rest string) {
	if strings.HasPrefix(text, "+") || strings.HasPrefix(text, "-") {
		return text[:1], text[1:]
	}
	return "", text
}

func cutDigits(text string) (run, rest string) {
	rest = strings.TrimLeft(text, digits)
	return text[:len(text)-len(rest)], rest
}

// cutExponent returns "0" if the text begins with none. It drops leading zeros, as in E+0003.
func cutExponent(text string) (exponent, rest string) {
	if !strings.HasPrefix(text, "E") && !strings.HasPrefix(text, "e") {
		return "0", text
	}
	sign, rest := cutSign(text[1:])
	run, rest := cutDigits(rest)
	if run == "" {
		return "0", text
	}
	return sign + strings.TrimLeft(run[:len(run)-1], "0") + run[len(run)-1:], rest
}
