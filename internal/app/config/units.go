//go:build linux

package config

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/devsdk/devsdk/internal/setting"
)

// ParseUnits reads the numbers and ranges, such as 5-9, of a setting. It drops repeats.
func ParseUnits(key setting.Name, list []string) (units []uint8, err error) {
	for _, item := range list {
		from, to, isRange := CutRange(item)
		if !isRange {
			to = from
		}
		first, errFirst := ParseInt(from, 0, math.MaxUint8)
		last, errLast := ParseInt(to, first, math.MaxUint8)
		if errFirst != nil || errLast != nil {
			return nil, InvalidValue(key, fmt.Errorf("%q is not a unit from 0 to 255, or a rising range such as 5-9", item))
		}
		for unit := first; unit <= last; unit++ {
			if !slices.Contains(units, uint8(unit)) {
				units = append(units, uint8(unit))
			}
		}
	}
	if units == nil {
		return nil, InvalidValue(key, errors.New("the list is empty"))
	}
	return units, nil
}

// CutRange splits 5-9 or 5..9. A range copied from a manual has an en dash.
func CutRange(s string) (from, to string, found bool) {
	return strings.Cut(strings.NewReplacer("..", "-", "–", "-").Replace(s), "-")
}

// parseUnitPair reads 255=1, or the same with a colon or an arrow.
func parseUnitPair(s string) (from, to uint8, err error) {
	left, right, _ := strings.Cut(strings.NewReplacer("=>", "=", "->", "=", ":", "=").Replace(s), "=")
	first, errFirst := ParseInt(left, 0, math.MaxUint8)
	second, errSecond := ParseInt(right, 0, math.MaxUint8)
	if errFirst != nil || errSecond != nil {
		return 0, 0, fmt.Errorf("%q is not two units from 0 to 255, such as 255=1", s)
	}
	return uint8(first), uint8(second), nil
}
