package points

import (
	"errors"
	"math"
	"math/big"
)

const (
	// A fraction is brought to its lowest terms once its top or its bottom has more bits than
	// looseBits. One that then still has more than maxFractionBits has overflowed.
	looseBits       = 256
	maxFractionBits = 2048

	// roundedDigits is the least that a result keeps, if a Value cannot hold it exactly.
	roundedDigits = 17
)

var (
	errOverflow        = errors.New("a number in the formula overflows")
	errDivisionByZero  = errors.New("the formula divides by zero")
	errFractionalPower = errors.New("the exponent of pow must be a whole number, since a root is not exact")

	bigOne  = big.NewInt(1)
	bigTwo  = big.NewInt(2)
	bigFive = big.NewInt(5)
	bigTen  = big.NewInt(10)

	// resultLimit is the least that is too large for a result. Every whole number below it
	// fits a Value.
	resultLimit = new(big.Int).Exp(bigTen, big.NewInt(maxDigits-1), nil)
)

// fraction is an exact number whose den is positive. It stands in for a big.Rat, whose
// arithmetic allocates.
type fraction struct{ num, den big.Int }

func (f *fraction) set(g *fraction) {
	f.num.Set(&g.num)
	f.den.Set(&g.den)
}

func (f *fraction) setInt(n int64) {
	f.num.SetInt64(n)
	f.den.SetInt64(1)
}

func (f *fraction) bits() int { return max(f.num.BitLen(), f.den.BitLen()) }

// calculator does arithmetic on fractions, in place. It reuses its memory, so it allocates
// nothing once it has met numbers as large.
type calculator struct {
	product, quotient, remainder big.Int // of times and divide
	a, b                         big.Int // for their callers
	base, copied                 fraction
}

// times multiplies n by m. A big.Int allocates if a product replaces one of its factors.
func (c *calculator) times(n, m *big.Int) { n.Set(c.product.Mul(n, m)) }

// divide sets the quotient and the remainder, and reports whether that is zero.
func (c *calculator) divide(n, m *big.Int) bool {
	c.quotient.QuoRem(n, m, &c.remainder)
	return c.remainder.Sign() == 0
}

// divideOut divides n by a factor, if it has that factor.
func (c *calculator) divideOut(n, factor *big.Int) bool {
	if !c.divide(n, factor) {
		return false
	}
	n.Set(&c.quotient)
	return true
}

// shift multiplies n by ten so many times, if that is more than none.
func (c *calculator) shift(n *big.Int, places int) {
	const most = 18 // that a uint64 holds
	for ; places > 0; places -= most {
		c.times(n, c.a.SetUint64(uint64(math.Pow10(min(places, most)))))
	}
}

// load sets f to a number or a truth value.
func (c *calculator) load(f *fraction, v Value) error {
	f.num.SetUint64(v.digits.hi)
	f.num.Lsh(&f.num, 64)
	f.num.Add(&f.num, c.a.SetUint64(v.digits.lo))
	if v.negative {
		f.num.Neg(&f.num)
	}
	f.den.SetUint64(uint64(v.divisor))
	c.shift(&f.num, int(v.exponent))
	c.shift(&f.den, -int(v.exponent))
	return c.bound(f)
}

// bound follows each operation that can make a fraction longer.
func (c *calculator) bound(f *fraction) error {
	if f.bits() > looseBits {
		c.reduce(f)
	}
	if f.bits() > maxFractionBits {
		return errOverflow
	}
	return nil
}

// reduce brings f to its lowest terms, by Euclid's algorithm.
func (c *calculator) reduce(f *fraction) {
	c.a.Set(&f.num)
	c.b.Set(&f.den)
	for !c.divide(&c.a, &c.b) {
		c.a.Set(&c.b)
		c.b.Abs(&c.remainder)
	}
	c.divideOut(&f.num, &c.b)
	c.divideOut(&f.den, &c.b)
}

func (c *calculator) add(f, g *fraction) error {
	c.a.Set(&g.num)
	if f.den.Cmp(&g.den) != 0 {
		c.times(&c.a, &f.den)
		c.times(&f.num, &g.den)
		c.times(&f.den, &g.den)
	}
	f.num.Add(&f.num, &c.a)
	return c.bound(f)
}

func (c *calculator) multiply(f, g *fraction) error {
	c.times(&f.num, &g.num)
	c.times(&f.den, &g.den)
	return c.bound(f)
}

func (c *calculator) invert(f *fraction) error {
	if f.num.Sign() == 0 {
		return errDivisionByZero
	}
	c.a.Set(&f.den)
	if f.num.Sign() < 0 {
		c.a.Neg(&c.a)
	}
	f.den.Abs(&f.num)
	f.num.Set(&c.a)
	return nil
}

// power raises f by repeated squaring.
func (c *calculator) power(f, exponent *fraction) (err error) {
	if !c.divide(&exponent.num, &exponent.den) {
		return errFractionalPower
	}
	if c.quotient.BitLen() > 31 {
		return errOverflow
	}
	n := c.quotient.Int64()
	c.base.set(f)
	f.setInt(1)
	if n < 0 {
		n = -n
		err = c.invert(&c.base)
	}
	for ; n > 0 && err == nil; n >>= 1 {
		if n&1 == 1 {
			err = c.multiply(f, &c.base)
		}
		if n > 1 && err == nil {
			err = c.multiply(&c.base, &c.base)
		}
	}
	return err
}

// compare returns the sign of f − g.
func (c *calculator) compare(f, g *fraction) int {
	return c.a.Mul(&f.num, &g.den).Cmp(c.b.Mul(&g.num, &f.den))
}

// result returns f exactly if a Value can hold it, and otherwise rounded.
func (c *calculator) result(f *fraction) (Value, error) {
	if f.num.CmpAbs(c.a.Mul(&f.den, resultLimit)) >= 0 {
		return Value{}, errOverflow
	}
	c.copied.set(f)
	if v, ok := c.exactly(&c.copied); ok {
		return v, nil
	}
	// The lengths in bits give a number of whole digits that is never too high.
	whole := int(math.Floor(float64(f.num.BitLen()-f.den.BitLen()-1)*math.Log10(2))) + 1
	places := max(roundedDigits-whole, 0)
	c.b.Abs(&f.num)
	c.shift(&c.b, places)
	c.divide(&c.b, &f.den)
	if c.a.Lsh(&c.remainder, 1).Cmp(&f.den) >= 0 {
		c.quotient.Add(&c.quotient, bigOne)
	}
	return number(f.num.Sign() < 0, uint128Of(&c.quotient), -places, 1), nil
}

// exactly returns f, if a Value can hold it. It leaves f changed.
func (c *calculator) exactly(f *fraction) (v Value, ok bool) {
	c.reduce(f)
	exponent := 0
	for ; c.divideOut(&f.den, bigTen); exponent-- {
	}
	for ; c.divideOut(&f.den, bigTwo); exponent-- {
		c.times(&f.num, bigFive)
	}
	for ; c.divideOut(&f.den, bigFive); exponent-- {
		c.times(&f.num, bigTwo)
	}
	for f.num.BitLen() > 128 && c.divideOut(&f.num, bigTen) {
		exponent++
	}
	if f.num.BitLen() > 128 || f.den.BitLen() > 32 {
		return Value{}, false
	}
	return number(f.num.Sign() < 0, uint128Of(&f.num), exponent, uint32(f.den.Uint64())), true
}
