package link

import "math"

// News says which parts of a link's status may have changed, beyond its books.
type News struct {
	All         bool      // or else only some units' counts of replies
	First, Last unitIndex // the indexes of those units lie in this range, which may be empty
}

func noNews() News { return News{First: math.MaxInt16, Last: -1} }

func (n *News) add(u unitIndex) { n.First, n.Last = min(n.First, u), max(n.Last, u) }
