package points

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Index returns the index of the point with a name. Case and surrounding spaces matter
// only where they tell two points apart.
func (m *Map) Index(name string) (int, error) {
	i, err := m.lookUp(name)
	if err == nil && i < 0 {
		return -1, fmt.Errorf("the map has no point %.80q", name)
	}
	return i, err
}

// lookUp is [Map.Index], except that an unknown name gives -1 and no error.
func (m *Map) lookUp(name string) (int, error) {
	if i, ok := m.byName[name]; ok {
		return i, nil
	}
	switch like := m.namedLike(strings.TrimSpace(name)); len(like) {
	case 0:
		return -1, nil
	case 1:
		return int(like[0]), nil
	default:
		return -1, fmt.Errorf("%.80q is ambiguous: the map has %.80q and %.80q", name, m.points[like[0]].Name, m.points[like[1]].Name)
	}
}

// namedLike returns the points that have a name in any case.
func (m *Map) namedLike(name string) []int32 {
	compare := func(i int32, name string) int { return compareFolded(m.points[i].Name, name) }
	first, _ := slices.BinarySearchFunc(m.alphabetical, name, compare)
	end := first
	for end < len(m.alphabetical) && compare(m.alphabetical[end], name) == 0 {
		end++
	}
	return m.alphabetical[first:end]
}

func (m *Map) sortNames() {
	m.alphabetical = make([]int32, 0, len(m.byName))
	for _, i := range m.byName {
		m.alphabetical = append(m.alphabetical, int32(i))
	}
	slices.SortFunc(m.alphabetical, func(i, k int32) int {
		return cmp.Or(compareFolded(m.points[i].Name, m.points[k].Name), cmp.Compare(i, k))
	})
}

// compareFolded gives 0 where [strings.EqualFold] holds.
func compareFolded(a, b string) int {
	for a != "" && b != "" {
		r, n := utf8.DecodeRuneInString(a)
		s, k := utf8.DecodeRuneInString(b)
		if r != s && leastCase(r) != leastCase(s) {
			return cmp.Compare(leastCase(r), leastCase(s))
		}
		a, b = a[n:], b[k:]
	}
	return cmp.Compare(len(a), len(b))
}

// leastCase returns the same for each case of a letter.
func leastCase(r rune) rune {
	if r < utf8.RuneSelf {
		return unicode.ToUpper(r)
	}
	least := r
	for other := unicode.SimpleFold(r); other != r; other = unicode.SimpleFold(other) {
		least = min(least, other)
	}
	return least
}
