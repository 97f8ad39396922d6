package link

// News says which parts of a link's status may have changed, beyond its books.
type News struct {
	All      bool // or else only the units' counts of replies
	From, To int  // the indexes of those units, without To
}

func (n *News) add(u unitIndex) {
	if n.To == 0 || int(u) < n.From {
		n.From = int(u)
	}
	n.To = max(n.To, int(u)+1)
}
