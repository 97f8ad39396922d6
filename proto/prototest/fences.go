package prototest

import (
	"fmt"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/proto"
)

// checkFences checks what the protocol says of e for the sake of fences.
func (s Suite) checkFences(e Exchange) error {
	if p, ok := s.Protocol.(proto.Shaper); ok && e.Want != nil {
		if request, reply := p.RequestShape(e.Command.Payload), p.ReplyShape(e.Want); !request.Fits(reply) {
			return fmt.Errorf("the reply has the shape %+v, which does not fit the request's %+v", reply, request)
		}
	}
	p, ok := s.Protocol.(proto.Fencer)
	if !ok {
		return nil
	}
	for n, fence := range p.Fences() {
		switch reply, err := p.Check(core.Command{Payload: []byte(fence), Unit: e.Command.Unit}); {
		case err != nil:
			return fmt.Errorf("the fence %q is refused: %w", fence, err)
		case !reply:
			return fmt.Errorf("the fence %q has no reply", fence)
		case !p.Resembles([]byte(fence), n):
			return fmt.Errorf("the fence %q does not resemble itself", fence)
		}
	}
	return nil
}
