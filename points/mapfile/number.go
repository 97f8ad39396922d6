package mapfile

import (
	"fmt"
	"math/big"
	"regexp"
	"strconv"
	"strings"

	"github.com/devsdk/devsdk/points"
)

// decimalMark is what a list puts before a fraction.
type decimalMark uint8

const (
	unknownMark decimalMark = iota
	likelyPoint             // 1.125 is a fraction, but 1.000 and 1,000 may be either
	decimalPoint
	decimalComma
)

var (
	plainNumber = regexp.MustCompile(`^[+-]?(\d+[.,]?\d*|[.,]\d+)(e[+-]?\d{1,3})?$`)
	// eitherWay is 1,000 or 1.000: a thousand in one country and one in the next.
	eitherWay    = regexp.MustCompile(`^[+-]?[1-9]\d{0,2}[.,]\d{3}$`)
	commaGroups  = regexp.MustCompile(`^[+-]?[1-9]\d{0,2}(,\d{3})+(\.\d+)?$`)
	pointGroups  = regexp.MustCompile(`^[+-]?[1-9]\d{0,2}(\.\d{3})+(,\d+)?$`)
	spacedGroups = regexp.MustCompile(`^[+-]?[1-9]\d{0,2}([ '’]\d{3})+([.,]\d+)?$`)
	hexNumber    = regexp.MustCompile(`^(?:(?:0?x|16#|\$|&h)([0-9a-f]+)|([0-9a-f]+)h)$`)

	signs      = strings.NewReplacer("−", "-", "–", "-", "- ", "-", "+ ", "+")
	groupMarks = strings.NewReplacer(" ", "", "'", "", "’", "")
)

// markOf returns the decimal mark that a number shows beyond doubt.
func markOf(s string) decimalMark {
	s = strings.ToLower(s)
	switch {
	case !strings.ContainsAny(s, ".,") || !plainNumber.MatchString(s) || eitherWay.MatchString(s):
		return unknownMark
	case strings.Contains(s, ","):
		return decimalComma
	}
	return decimalPoint
}

// parse reads a number, or a fraction such as 1/60. An empty cell has no value.
func (m decimalMark) parse(cell string) (points.Value, error) {
	if cell == "" {
		return points.Value{}, nil
	}
	parts := strings.SplitN(cell, "/", 2)
	for i, part := range parts {
		var err error
		parts[i], err = m.plain(strings.TrimSpace(part))
		if err != nil {
			return points.Value{}, err
		}
	}
	return points.ParseNumber(strings.Join(parts, "/"))
}

// plain rewrites a number as Go would write it.
func (m decimalMark) plain(cell string) (string, error) {
	if isDigits(cell) {
		return cell, nil
	}
	s := signs.Replace(strings.ToLower(cell))
	if n, ok := parseHex(s); ok {
		return strconv.FormatUint(n, 10), nil
	}
	if spacedGroups.MatchString(s) {
		s = groupMarks.Replace(s)
	}
	switch {
	case eitherWay.MatchString(s):
		fraction, whole := strings.ReplaceAll(s, ",", "."), strings.NewReplacer(",", "", ".", "").Replace(s)
		switch comma := strings.Contains(s, ","); {
		case comma && m == decimalComma, !comma && (m == decimalPoint || m == likelyPoint && !strings.HasSuffix(s, "0")):
			return fraction, nil
		case comma && m == decimalPoint:
			return whole, nil
		}
		return "", fmt.Errorf("%s may mean %s or the fraction %s; write %[2]s or %[3]s0", quote(cell), whole, fraction)
	case plainNumber.MatchString(s):
		return strings.ReplaceAll(s, ",", "."), nil
	case commaGroups.MatchString(s):
		return strings.ReplaceAll(s, ",", ""), nil
	case pointGroups.MatchString(s):
		return strings.NewReplacer(".", "", ",", ".").Replace(s), nil
	}
	return "", fmt.Errorf("%s is not a number", quote(cell))
}

// parseHex reads 0x1f, x1f, 1fh, 16#1f, $1f or &h1f, in lower case.
func parseHex(s string) (uint64, bool) {
	m := hexNumber.FindStringSubmatch(s)
	if m == nil {
		return 0, false
	}
	n, err := strconv.ParseUint(m[1]+m[2], 16, 64)
	return n, err == nil
}

// valueOf returns the result of exact arithmetic as a value.
func valueOf(r *big.Rat) (points.Value, error) { return points.ParseNumber(r.String()) }

// ratOr returns a value as a fraction, or n if there is no value.
func ratOr(v points.Value, n int64) *big.Rat {
	if v.IsNone() {
		return big.NewRat(n, 1)
	}
	return v.Rat()
}

// tenToThe reads a whole number n, and returns 10ⁿ.
func tenToThe(exponent string) (points.Value, error) {
	const most = 18
	n, err := strconv.Atoi(signs.Replace(strings.Trim(exponent, "() ")))
	if err != nil || n < -most || n > most {
		return points.Value{}, fmt.Errorf("%s is not a whole number from -%d to %[2]d", quote(exponent), most)
	}
	return points.ParseNumber("1e" + strconv.Itoa(n))
}

// isPowerOfTen reports whether a text is one of 10, 100 and so on, or of 0.1, 0.01 and so on.
func isPowerOfTen(s string) bool {
	switch strings.TrimRight(s, "0") {
	case "1":
		return s != "1"
	case s:
		point := strings.TrimRight(strings.TrimSuffix(s, "1"), "0")
		return strings.HasSuffix(s, "1") && (point == "0." || point == "0,")
	}
	return false
}

func isDigits(s string) bool { return s != "" && strings.Trim(s, digits) == "" }

const digits = "0123456789"
