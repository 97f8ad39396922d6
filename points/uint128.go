package points

import (
	"encoding/binary"
	"math/big"
	"math/bits"
	"strconv"
)

// uint128 holds the digits of a number. It has room for the product of a 64-bit counter
// and a multiplier, and unlike a big.Int it is comparable and never allocates.
type uint128 struct{ hi, lo uint64 }

func (a uint128) isZero() bool { return a == uint128{} }

func (a uint128) less(b uint128) bool { return a.hi < b.hi || a.hi == b.hi && a.lo < b.lo }

func (a uint128) add(b uint128) (sum uint128, fits bool) {
	lo, carry := bits.Add64(a.lo, b.lo, 0)
	hi, carry := bits.Add64(a.hi, b.hi, carry)
	return uint128{hi, lo}, carry == 0
}

// sub needs b to be no more than a.
func (a uint128) sub(b uint128) uint128 {
	lo, borrow := bits.Sub64(a.lo, b.lo, 0)
	return uint128{a.hi - b.hi - borrow, lo}
}

func (a uint128) mul(b uint128) (product uint128, fits bool) {
	if b.hi != 0 {
		a, b = b, a
	}
	over, upper := bits.Mul64(a.hi, b.lo)
	hi, lo := bits.Mul64(a.lo, b.lo)
	hi, carry := bits.Add64(hi, upper, 0)
	return uint128{hi, lo}, b.hi|over|carry == 0
}

// shift multiplies by ten n times.
func (a uint128) shift(n int) (_ uint128, fits bool) {
	for fits = true; fits && n > 0; n-- {
		a, fits = a.mul(uint128{lo: 10})
	}
	return a, fits
}

func (a uint128) div(d uint64) (quotient uint128, remainder uint64) {
	if a.hi == 0 {
		return uint128{lo: a.lo / d}, a.lo % d
	}
	lo, remainder := bits.Div64(a.hi%d, a.lo, d)
	return uint128{a.hi / d, lo}, remainder
}

// maxDigits is the length of the largest uint128 in decimal.
const maxDigits = 39

// digits writes a in decimal at the end of a buffer, and returns that part.
func (a uint128) digits(buffer *[maxDigits]byte) []byte {
	if a.hi == 0 {
		return strconv.AppendUint(buffer[:0], a.lo, 10)
	}
	i := len(buffer)
	for !a.isZero() {
		var digit uint64
		a, digit = a.div(10)
		i--
		buffer[i] = '0' + byte(digit)
	}
	return buffer[i:]
}

func (a uint128) countDigits() int {
	var buffer [maxDigits]byte
	return len(a.digits(&buffer))
}

// uint128Of returns the magnitude of n, which must fit.
func uint128Of(n *big.Int) uint128 {
	var b [16]byte
	n.FillBytes(b[:])
	return uint128{binary.BigEndian.Uint64(b[:8]), binary.BigEndian.Uint64(b[8:])}
}

func (a uint128) big() *big.Int {
	n := new(big.Int).SetUint64(a.hi)
	return n.Lsh(n, 64).Or(n, new(big.Int).SetUint64(a.lo))
}
