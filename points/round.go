package points

import "math/big"

// This file is about numbers that a point cannot hold as they are given.

// A float64 that has been through a little arithmetic is off by a few units in its last place.
var (
	relativeNoise = big.NewRat(1, 1<<50)

	// stepNoise is for a difference, such as 100 - 99.9, which keeps the noise of the larger numbers.
	stepNoise = big.NewRat(1, 1<<34)

	// absoluteNoise keeps the neighbour of a very large number from counting as that number.
	absoluteNoise = big.NewRat(1, 100_000)
)

// isNoisy reports whether given is what a program that computes with floats may print for meant.
func isNoisy(given, meant Value, step *big.Rat) bool {
	const fewestDigits, mostDigits = 14, 17 // of a float64 that is not a round number
	if !given.isNumeric() || !meant.isNumeric() || given.divisor != 1 || given.digits.countDigits() > mostDigits {
		return false
	}
	distance := given.Rat()
	distance.Abs(distance.Sub(distance, meant.Rat()))
	within := func(share, of *big.Rat) bool {
		allowed := new(big.Rat).Mul(share, of)
		return distance.Cmp(allowed.Abs(allowed)) <= 0
	}
	unround := given.digits.countDigits() >= fewestDigits
	return distance.Cmp(absoluteNoise) <= 0 && (within(relativeNoise, meant.Rat()) || unround && within(stepNoise, step))
}

// step returns what one more in the raw value adds to the point's.
func (p *Point) step(power int) *big.Rat {
	step := number(false, uint128{lo: 1}, power, 1).Rat()
	if !p.Multiplier.IsNone() {
		step.Mul(step, p.Multiplier.Rat())
	}
	return step
}

// snapToBound returns Min or Max if only noise takes v beyond it, and otherwise v.
func (p *Point) snapToBound(v Value) Value {
	for _, bound := range [...]Value{p.Min, p.Max} {
		if isNoisy(v, bound, p.step(0)) && p.checkBounds(v) != nil {
			return bound
		}
	}
	return v
}

// EncodeNearest is [Map.Encode], but takes a number that lies between two of the point's steps
// to the nearer. It takes the other if that one is beyond Min or Max, or is an invalid value.
// A number that is itself beyond them, or beyond the type's range, is still refused.
func (m *Map) EncodeNearest(i int, v Value, current Block) (Write, error) {
	p := &m.points[i]
	w, refusal := m.Encode(i, v, current)
	power, known := m.power(i, current)
	if refusal == nil || !known || !p.isScalable() || p.CheckWrite(v) != nil {
		return w, refusal
	}
	for _, pattern := range p.stepsAround(p.unscale(v, power)) {
		step := p.scale(p.rawValue(pattern), power)
		if w, err := m.Encode(i, step, current); err == nil {
			return w, nil
		}
	}
	return Write{}, refusal
}

// stepsAround returns the patterns on either side of a raw value, the nearer first. There are
// none if the type holds that very value, or if it is beyond the type's range.
func (p *Point) stepsAround(raw *big.Rat) []uint64 {
	least, most := p.extremes()
	nearest, exact := p.patternOf(raw)
	if exact || raw.Cmp(p.exactRaw(least)) < 0 || raw.Cmp(p.exactRaw(most)) > 0 {
		return nil
	}
	held := p.exactRaw(nearest)
	towards := raw.Cmp(held)
	if p.Type.class() == floating { // whose patterns count up from zero, on either side of it
		return []uint64{nearest, nearest + uint64(towards*raw.Sign())}
	}
	other, _ := p.patternOf(held.Add(held, big.NewRat(int64(towards), 1)))
	return []uint64{nearest, other}
}
