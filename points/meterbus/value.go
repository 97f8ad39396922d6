package meterbus

import (
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"math"
	"math/big"
	"slices"
	"strconv"
	"strings"

	"github.com/devsdk/devsdk/points"
	"github.com/devsdk/devsdk/proto/mbus"
)

// maxNumberSize is the most bytes that are taken for a number, where the VIF does not say
// that they are one.
const maxNumberSize = 8

var (
	errNoData   = errors.New("the record has no data")
	errMarked   = errors.New("the meter marks the value as invalid")
	errNegative = errors.New("the meter gives a duration below zero")
	errSecret   = errors.New("a password or a key is not shown")
)

// isNumber reports whether a record's coding makes it a number.
func isNumber(r *mbus.Record) bool {
	return r.Coding != mbus.Text && (r.Coding != mbus.Integer || len(r.Data) <= maxNumberSize)
}

// isText reports whether a record's value is a text.
func (m *meaning) isText(r *mbus.Record) bool {
	switch m.form {
	case formNumber, formDuration:
		return false
	case formLabel, formDate, formSecret:
		return true
	default:
		return !isNumber(r)
	}
}

// value returns the value of a record that has this meaning, or why there is none.
func (m *meaning) value(r *mbus.Record) (points.Value, error) {
	switch {
	case m.fault != nil:
		return points.Value{}, m.fault
	case m.form == formSecret:
		return points.Value{}, errSecret
	case len(r.Data) == 0 && r.Coding != mbus.Text:
		return points.Value{}, errNoData
	case m.isText(r):
		text, err := m.text(r)
		if err != nil {
			return points.Value{}, err
		}
		return points.TextValue(text), nil
	}
	n, err := m.number(r)
	if err != nil {
		return points.Value{}, err
	}
	if m.form == formDuration && n.Sign() < 0 {
		return points.Value{}, errNegative
	}
	return points.ParseNumber(n.Mul(n, m.scale.factor()).RatString())
}

func (m *meaning) text(r *mbus.Record) (string, error) {
	switch {
	case m.form == formDate:
		return readDate(r.Data)
	case r.Coding == mbus.Text && m.form != formRaw:
		return strings.Trim(r.Text(), " \x00"), nil
	case r.Coding == mbus.Integer && len(r.Data) <= maxNumberSize:
		return unsigned(r.Data).String(), nil
	}
	return digits(r.Data), nil
}

// number returns a record's number before it is scaled.
func (m *meaning) number(r *mbus.Record) (*big.Rat, error) {
	switch {
	case r.Coding == mbus.Real:
		return readReal(r.Data)
	case r.Coding != mbus.Integer:
		return readBCD(r.Data, r.Coding == mbus.NegativeBCD)
	case m.form == formCode:
		return new(big.Rat).SetInt(unsigned(r.Data)), nil
	}
	n := unsigned(r.Data)
	bits := 8 * len(r.Data)
	if n.BitLen() < bits {
		return new(big.Rat).SetInt(n), nil
	}
	// The standard keeps the lowest integer of each size as a mark.
	if int(n.TrailingZeroBits()) == bits-1 && m.form != formRaw {
		return nil, errMarked
	}
	return new(big.Rat).SetInt(n.Sub(n, new(big.Int).Lsh(big.NewInt(1), uint(bits)))), nil
}

// readReal returns the shortest decimal that identifies a float of 32 bits.
func readReal(data []byte) (*big.Rat, error) {
	f := math.Float32frombits(binary.LittleEndian.Uint32(data))
	n, ok := new(big.Rat).SetString(strconv.FormatFloat(float64(f), 'e', -1, 32))
	if !ok {
		return nil, errMarked // by a NaN or an infinity
	}
	return n, nil
}

func readBCD(data []byte, negative bool) (*big.Rat, error) {
	shown := digits(data)
	text := shown
	if !negative {
		text, negative = strings.CutPrefix(shown, "F")
	}
	n, ok := new(big.Int).SetString(text, 10)
	if !ok {
		// Meters use the other digits to spell an error, as on their display.
		return nil, fmt.Errorf("the meter gives %s in place of a number", shown)
	}
	if negative {
		n.Neg(n)
	}
	return new(big.Rat).SetInt(n), nil
}

func unsigned(data []byte) *big.Int { return new(big.Int).SetBytes(reversed(data)) }

// digits returns a record's data in hex, from the highest digit to the lowest.
func digits(data []byte) string { return strings.ToUpper(hex.EncodeToString(reversed(data))) }

func reversed(data []byte) []byte {
	data = slices.Clone(data)
	slices.Reverse(data)
	return data
}

func (s scale) factor() *big.Rat {
	f := big.NewRat(int64(max(s.times, 1)), int64(max(s.over, 1)))
	tens := new(big.Rat).SetInt(new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(max(s.power, -s.power))), nil))
	if s.power < 0 {
		return f.Quo(f, tens)
	}
	return f.Mul(f, tens)
}
