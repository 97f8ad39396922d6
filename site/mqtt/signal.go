//go:build linux

package mqtt

// signal wakes a goroutine once, however often it is raised meanwhile.
type signal chan struct{}

func newSignal() signal { return make(signal, 1) }

func (s signal) raise() {
	select {
	case s <- struct{}{}:
	default:
	}
}

// lower reports whether the signal was raised, and does not wait.
func (s signal) lower() bool {
	select {
	case <-s:
		return true
	default:
		return false
	}
}
