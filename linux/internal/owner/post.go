package owner

// Posted reports whether a device waits to be served because of a call from outside.
func (l *Loop) Posted() bool { return l.posted.Load() != nil }

// post makes the owner serve d soon. Any goroutine may call it.
func (l *Loop) post(d *Device) {
	// The owner clears the flag before it looks at d, so whatever was done
	// before finding it set will be seen.
	if !d.posted.Load() && !d.posted.Swap(true) {
		for d.nextPosted = l.posted.Load(); !l.posted.CompareAndSwap(d.nextPosted, d); {
			d.nextPosted = l.posted.Load()
		}
		if l.sleeping.Load() && l.sleeping.Swap(false) {
			l.backend.Wake()
		}
	}
	// Whoever pushed d looks at this too, in case an urgent post found the flag set and d
	// not yet on the list.
	if d.postedUrgent.Load() {
		l.budget.hurry()
	}
}

func (l *Loop) servePosted() {
	var oldest *Device
	for d := l.posted.Swap(nil); d != nil; {
		d.nextPosted, oldest, d = oldest, d, d.nextPosted
	}
	for oldest != nil {
		d := oldest
		oldest, d.nextPosted = d.nextPosted, nil
		if d.postedUrgent.Load() {
			d.postedUrgent.Store(false)
		}
		d.posted.Store(false)
		if d.closed() {
			continue
		}
		if d.port < 0 {
			l.attach(d)
		}
		l.visit(d)
		d.serve()
	}
}
