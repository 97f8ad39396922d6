package link

import (
	"errors"

	"github.com/devsdk/devsdk/core"
)

var errSetupAbandoned = errors.New("the connection closed during setup")

// setup runs the commands that follow every connect, one at a time. They are
// ordinary tickets of a machine of their own, so the wire treats them like any
// other, and they stay out of the device's books. A nil setup has no commands.
type setup struct {
	commands []core.Command
	next     int // the command that is running; len(commands) once all have completed

	machine *core.Machine
	events  core.Outbox
	running core.Admission
}

func newSetup(r *Rules) (s *setup, err error) {
	if len(r.Setup) == 0 {
		return nil, nil //nolint:nilnil // that is a setup without commands
	}
	s = &setup{commands: r.Setup}
	c := core.Config{Instance: ^r.Instance, Ingress: 1, Quota: 1, History: 1}
	for _, command := range s.commands {
		c.MaxPayload = max(c.MaxPayload, len(command.Payload)+len(command.Body))
	}
	s.machine, err = core.NewMachine(c, &s.events)
	if err == nil {
		s.machine.Up()
	}
	return s, err
}

func (s *setup) issued(t core.Ticket) bool {
	return s != nil && t.Instance == s.running.Ticket.Instance
}

func (s *setup) done() bool { return s == nil || s.next == len(s.commands) }

// start submits the command with the given index. After the last, the setup is done.
func (s *setup) start(index int, now core.Time) error {
	if s != nil {
		s.next = index
	}
	if s.done() {
		return nil
	}
	if _, err := s.machine.Slots().Submit(&s.commands[s.next], now, core.Never); err != nil {
		return err
	}
	s.running = s.machine.Admit(nil, now)[0]
	s.events.Reset()
	return nil
}

// ended reports whether the running command has had its ending.
func (s *setup) ended() bool { return s != nil && len(s.events) > 0 }

// take returns the running command's ending. Its reply is valid until the next read.
func (s *setup) take() core.Event {
	ending := s.events[0].Event
	s.events.Reset()
	return ending
}

// abandon ends the running command, if there is one.
func (s *setup) abandon() {
	if !s.done() {
		s.machine.Fail(s.running.Ticket, errSetupAbandoned)
		s.events.Reset()
	}
}
