package points

import (
	"strconv"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"
)

// String returns what [Value.Append] appends.
func (v Value) String() string { return string(v.Append(nil)) }

// Exact is like String, but gives a number that never ends as a fraction, such as "1/60".
// [ParseNumber] returns the same number from it.
func (v Value) Exact() string {
	if v.divisor > 1 {
		return v.Rat().String()
	}
	return v.String()
}

// Append appends v as text, and allocates nothing if dst has room. A fraction that never
// ends is rounded to 15 digits or more. A text is appended as it is: its bytes are the
// device's, so escape them before they are shown. No value appends nothing.
func (v Value) Append(dst []byte) []byte {
	switch v.kind {
	case KindNumber:
		return v.rounded(shownDigits).appendDecimal(dst)
	case KindBool:
		return strconv.AppendBool(dst, v.Bool())
	case KindHex:
		n, _ := v.Uint64()
		return appendHex(append(dst, "0x"...), uint16(n))
	case KindMAC:
		return v.appendMAC(dst)
	}
	return append(dst, v.text...)
}

// AppendJSON appends v as JSON, and allocates nothing if dst has room. A number keeps all
// its digits, a hex value or a MAC address is a string, and no value is null.
func (v Value) AppendJSON(dst []byte) []byte {
	switch v.kind {
	case KindNone:
		return append(dst, "null"...)
	case KindText:
		return appendJSONString(dst, v.text)
	case KindHex, KindMAC:
		return append(v.Append(append(dst, '"')), '"')
	}
	return v.Append(dst)
}

// MarshalJSON is [Value.AppendJSON].
func (v Value) MarshalJSON() ([]byte, error) { return v.AppendJSON(nil), nil }

// appendDecimal appends a number whose divisor is 1. Like encoding/json, it uses an
// exponent only below 1e-6 and from 1e21.
func (v Value) appendDecimal(dst []byte) []byte {
	const zeros = "00000000000000000000"
	if v.negative {
		dst = append(dst, '-')
	}
	var buffer [maxDigits]byte
	digits := v.digits.digits(&buffer)
	switch whole := len(digits) + int(v.exponent); {
	case whole < -5 || whole > 21 && v.exponent > 0:
		dst = append(dst, digits[0])
		if len(digits) > 1 {
			dst = append(append(dst, '.'), digits[1:]...)
		}
		dst = append(dst, 'e')
		if whole > 0 {
			dst = append(dst, '+')
		}
		return strconv.AppendInt(dst, int64(whole-1), 10)
	case v.exponent >= 0:
		return append(append(dst, digits...), zeros[:v.exponent]...)
	case whole > 0:
		return append(append(append(dst, digits[:whole]...), '.'), digits[whole:]...)
	default:
		return append(append(append(dst, "0."...), zeros[:-whole]...), digits...)
	}
}

func appendHex(dst []byte, n uint16) []byte {
	const hex = "0123456789abcdef"
	return append(dst, hex[n>>12], hex[n>>8&15], hex[n>>4&15], hex[n&15])
}

// appendJSONString is here because encoding/json allocates. Bytes that are not UTF-8
// become U+FFFD. Whatever a terminal or a page would act on is escaped.
func appendJSONString(dst []byte, s string) []byte {
	dst = append(dst, '"')
	for _, r := range s {
		switch {
		case r == '"' || r == '\\':
			dst = append(dst, '\\', byte(r))
		case r == '<' || r == '>' || r == '&' || !unicode.IsPrint(r):
			var halves [2]uint16
			for _, half := range utf16.AppendRune(halves[:0], r) {
				dst = appendHex(append(dst, `\u`...), half)
			}
		default:
			dst = utf8.AppendRune(dst, r)
		}
	}
	return append(dst, '"')
}
