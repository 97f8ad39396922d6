package meterbus

import (
	"errors"
	"fmt"
	"slices"
)

// place is all that tells a record from others of its name, beside their order.
type place struct {
	telegram int
	unit     string
	scale    scale
}

var errNamesakes = errors.New("the meter's records of this name have changed in number or place, and cannot be told apart")

// namesakes numbers the records that share a name, as in voltage_2of3. Only their order says
// which is which, so it remembers the places of the most that each name has had, and gives no
// values while some are missing or elsewhere. Since the count is in the names, even a program
// that starts while one is missing gives no value under the name of another.
type namesakes map[string][]place

// number makes the names of a readout's entries unique. It drops those that cannot be told
// apart, and returns the names that they used to have.
func (known namesakes) number(entries []entry) (numbered []entry, confused map[string]bool) {
	found := map[string][]place{}
	for i := range entries {
		name := entries[i].point.Name
		found[name] = append(found[name], entries[i].place)
	}
	confused = map[string]bool{}
	seen := map[string]int{}
	for _, e := range entries {
		name := e.point.Name
		places, most := found[name], known[name]
		seen[name]++
		switch {
		case len(places) == 1 && len(most) == 0:
		case len(places) > len(most) && (most != nil || len(known) < maxPoints):
			known[name] = places
		case !slices.Equal(places, most):
			confused[name] = true
			for i := range most {
				confused[namesake(name, i+1, len(most))] = true
			}
			continue
		}
		e.point.Name = namesake(name, seen[name], len(places))
		numbered = append(numbered, e)
	}
	return numbered, confused
}

func namesake(name string, n, of int) string {
	if of == 1 {
		return name
	}
	return fmt.Sprintf("%s_%dof%d", name, n, of)
}
