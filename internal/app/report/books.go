//go:build linux

package report

import (
	"fmt"

	"github.com/devsdk/devsdk/ledger"
)

// CheckClosed reports a closed link's books if they do not balance, or a command has not ended.
func CheckClosed(b ledger.Books) error {
	if err := b.Check(); err != nil {
		return err
	}
	if b.Pending+b.Live > 0 {
		return fmt.Errorf("%d commands are pending and %d live after the stop", b.Pending, b.Live)
	}
	return nil
}
