//go:build linux

package history

import (
	"context"
	"errors"
	"time"

	"github.com/devsdk/devsdk/internal/sleep"
	"github.com/devsdk/devsdk/site"
)

const (
	// gathering lets the records of one tick go into one commit.
	gathering = 250 * time.Millisecond

	// commitSpacing is the least time between commits. Each wears the flash, and a power cut
	// costs what came since the last.
	commitSpacing = 2 * time.Second

	// idleRound is how often the cursors are stored while no records come.
	idleRound = 30 * time.Second

	// lastWords is how long the outputs have, at a stop, to say what was acknowledged.
	lastWords = 5 * time.Second

	// maxPrunings is how many shares of the oldest records may go before one commit.
	maxPrunings = 20
)

// writer moves records from the queue to the file, and keeps that within its limits.
type writer struct {
	*History
	view   *site.View
	logged string // the trouble that the log has last been told of
}

func (w *writer) run(ctx context.Context) {
	failed := w.round()
	for {
		if !failed {
			select {
			case <-ctx.Done():
			case <-w.queued:
			case <-time.After(idleRound):
			}
		}
		if sleep.For(ctx, gathering) != nil {
			return
		}
		failed = w.round()
		if sleep.For(ctx, commitSpacing-gathering) != nil {
			return
		}
	}
}

// finish stores what is left, and closes the file.
func (w *writer) finish() {
	w.round()
	ctx, cancel := context.WithTimeout(context.Background(), lastWords)
	defer cancel()
	_ = w.await(ctx, w.noneFollows) // a late acknowledgement only has a record sent again
	w.round()

	w.disk.Lock()
	defer w.disk.Unlock()
	if w.file != nil {
		w.file.close()
		w.file = nil
	}
	w.update(func() {
		if n := len(w.journal.queue); n > 0 {
			w.view.Log().Error("the history stops with records that could not be stored, and only a reload keeps them", "records", n)
		}
		// These records are not lost, so the cursors are not told of a change of file.
		w.journal.first, w.journal.stored = 0, 0
		w.health = health{}
	})
}

func (w *writer) noneFollows() bool {
	for _, c := range w.journal.cursors {
		if c.followed {
			return false
		}
	}
	return true
}

// round stores all that waits, and reports how that went.
func (w *writer) round() (failed bool) {
	err := w.flush()
	if errors.Is(err, errLogChanged) {
		err = w.reopen()
		if err == nil {
			err = w.flush()
		}
	}
	if isDamage(err) || errors.Is(err, errMoved) {
		err = w.giveUpFile(err)
		if err == nil {
			err = w.flush()
		}
	}
	w.update(func() {
		w.health.started, w.health.writeErr = true, err
		w.journal.passGone()
	})
	w.report()
	return err != nil
}

// flush lets go of the file between transactions, so that the feeds have their turn. It leaves
// what comes meanwhile to the next round.
func (w *writer) flush() error {
	if err := w.open(); err != nil {
		return err
	}
	defer func() {
		w.disk.Lock()
		defer w.disk.Unlock()
		w.file.noteSizes()
	}()
	w.mu.Lock()
	through := w.journal.last
	w.mu.Unlock()
	for {
		if err := w.makeRoom(); err != nil {
			return err
		}
		stored, err := w.commit()
		if err != nil || stored >= through {
			return err
		}
	}
}

func (w *writer) open() error {
	w.disk.Lock()
	defer w.disk.Unlock()
	if w.file != nil {
		return w.file.check()
	}
	f, contents, err := openFile(w.config)
	if err != nil {
		return err
	}
	w.file = f
	w.update(func() { w.journal.changeFile(contents) })
	return nil
}

// reopen gives the file a new log. Closing it saves what the old one still has, and the outputs
// go on as they were if that was everything.
func (w *writer) reopen() (err error) {
	w.disk.Lock()
	defer w.disk.Unlock()
	w.file.close()
	var found contents
	w.file, found, err = openFile(w.config)
	w.update(func() {
		if err == nil && found.last < w.journal.stored {
			w.view.Log().Error("the history's write-ahead log was cut short, and its records are lost", "records", w.journal.stored-found.last)
		}
		if err != nil || found.last != w.journal.stored {
			w.journal.changeFile(found)
		}
	})
	return err
}

// makeRoom removes the oldest records, if any must go. It does only so much at a time, so that
// new ones are still stored, and a stop is quick, after a limit has been lowered by far.
func (w *writer) makeRoom() error {
	for range maxPrunings {
		w.disk.Lock()
		room, err := w.file.prune()
		w.disk.Unlock()
		if err != nil {
			return err
		}
		w.update(func() {
			w.health.room = room
			w.journal.first = max(w.journal.first, room.first)
		})
		if !room.pruned {
			break
		}
	}
	return nil
}

// commit makes one transaction, and returns the ID of the newest record in the file.
func (w *writer) commit() (stored int64, err error) {
	w.disk.Lock()
	defer w.disk.Unlock()
	w.mu.Lock()
	b := w.journal.nextBatch(w.file.batchLimit())
	w.mu.Unlock()
	if err := w.file.commit(b); err != nil {
		return 0, err
	}
	w.update(func() {
		w.journal.committed(b)
		stored = w.journal.stored
	})
	return stored, nil
}

// giveUpFile is for one that has been moved or is damaged. The next flush starts another.
func (w *writer) giveUpFile(cause error) error {
	w.disk.Lock()
	defer w.disk.Unlock()
	if w.file != nil {
		w.file.close()
		w.file = nil
		w.update(func() { w.journal.changeFile(contents{}) })
	}
	if errors.Is(cause, errMoved) {
		w.view.Log().Warn("the history file was moved or removed, so another is begun", "file", w.config.File)
		return nil
	}
	name, err := setAside(realPath(w.config.File))
	if err != nil {
		return errors.Join(cause, err)
	}
	w.update(func() { w.health.damage = damage{cause: cause, keptAs: name, at: time.Now()} })
	return nil
}

func (w *writer) report() {
	c := w.condition()
	w.view.Report(c)
	switch {
	case c.Trouble == w.logged:
	case c.Err != nil:
		w.view.Log().Error("the history is in trouble", "trouble", c.Trouble, "cause", c.Err)
	default:
		w.view.Log().Info("the history is well again")
	}
	w.logged = c.Trouble
}
