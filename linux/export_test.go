//go:build linux

package linux

// Waiting counts the callers of Do that wait to submit.
func (d *Device) Waiting() (n int) {
	d.waiting.mu.Lock()
	defer d.waiting.mu.Unlock()
	for _, r := range d.waiting.lists {
		for w := r.head; w != nil; w = w.next {
			n++
		}
	}
	return n
}
