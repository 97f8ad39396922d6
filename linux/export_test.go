//go:build linux

package linux

// Waiting counts the callers of Do that wait to submit.
func (d *Device) Waiting() (n int) {
	d.waiting.mu.Lock()
	defer d.waiting.mu.Unlock()
	for _, r := range d.waiting.ranks {
		for w := r.head; w != nil; w = w.behind {
			n++
		}
	}
	return n
}
