package link

import (
	"errors"
	"fmt"

	"github.com/devsdk/devsdk/core"
)

// continueSetup acts on the ending of a setup command, if there has been one. An
// error says why the link cannot be used.
func (l *Link) continueSetup(now core.Time) error {
	if !l.setup.ended() {
		return nil
	}
	if err := l.checkSetup(l.setup.take()); err != nil {
		return fmt.Errorf("setup command %d: %w", l.setup.next+1, err)
	}
	if err := l.setup.start(l.setup.next+1, now); err != nil {
		return err
	}
	l.readyIfSetUp()
	return nil
}

func (l *Link) checkSetup(ending core.Event) error {
	if ending.Err != nil {
		return withoutKind(ending.Err)
	}
	index := l.setup.next
	if l.setup.commands[index].NoReply {
		return nil
	}
	refusal := l.accounts.book.Refusal(ending.Payload)
	if refusal != nil {
		l.notify(Notice{Kind: SetupRefused, Err: fmt.Errorf("setup command %d: %w", index+1, refusal)})
	}
	if l.rules.CheckSetup == nil {
		return nil
	}
	return l.rules.CheckSetup(index, ending.Payload, refusal)
}

// withoutKind keeps an error's words and evidence, but stops it from matching a
// timeout or a bad reply: to the callers, a failed setup is a lost link.
func withoutKind(err error) error {
	d, ok := errors.AsType[*core.Diagnosis](err)
	if !ok {
		return errors.New(err.Error())
	}
	plain := *d
	plain.Err = errors.New(d.Err.Error())
	return &plain
}

func (l *Link) readyIfSetUp() {
	if l.setup.done() && l.machine.State() == core.StateStarting {
		l.machine.Up()
		l.conn.refused = false
		l.notifyState(nil)
	}
}
