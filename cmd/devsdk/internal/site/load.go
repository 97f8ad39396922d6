//go:build linux

package site

// Loads returns the share of each link's time that its polls ask for. Above 1 the link
// cannot keep up. A link on which nothing is polled is left out.
func (s *State) Loads() map[*Link]float64 {
	loads := make(map[*Link]float64, len(s.Links))
	for _, d := range s.Devices {
		// Status visits every device on the link, so it is called once for each link.
		if _, known := loads[d.Link]; !known && d.Err() == nil {
			loads[d.Link] = d.Status().Load
		}
	}
	return loads
}
