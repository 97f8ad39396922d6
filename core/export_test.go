package core

// SkipToLastID leaves the machine, whose ingress is empty, with one id to give.
func (m *Machine) SkipToLastID() {
	m.shared.tail.Store(m.shared.lastSerial - 1)
	m.shared.head.Store(m.shared.lastSerial - 1)
	m.books.Rejected = m.shared.lastSerial - 1 // so that the books balance
}

// SetGeneration stands in for that many recoveries.
func (m *Machine) SetGeneration(g uint32) { m.shared.generation.Store(g) }

// BeginCancel starts a call of Cancel, which is under way until end is called.
func (m *Machine) BeginCancel() (end func()) {
	if !m.shared.beginCancel() {
		return func() {}
	}
	return m.shared.endCancel
}
