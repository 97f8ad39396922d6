//go:build linux

package statuspage

import (
	"maps"
	"net/url"
	"strconv"
)

// paged is the part of a list that is shown.
type paged[T any] struct {
	Items              []T
	First, Last, Total int    // counted from 1
	Previous, Next     string // links, or empty
}

// pageOf shows the page of a list that the query has under key, or the nearest that exists.
// The key is also the id of the list's element.
func pageOf[S, T any](list []S, size int, query url.Values, key string, show func(S) T) paged[T] {
	asked, _ := strconv.Atoi(query.Get(key)) // anything else is the first
	pages := (len(list) + size - 1) / size
	number := max(min(asked, pages), 1)
	start, end := (number-1)*size, min(number*size, len(list))

	p := paged[T]{First: start + 1, Last: end, Total: len(list)}
	for _, item := range list[start:end] {
		p.Items = append(p.Items, show(item))
	}
	link := func(to int) string {
		other := maps.Clone(query)
		other.Set(key, strconv.Itoa(to))
		return "?" + other.Encode() + "#" + key
	}
	if number > 1 {
		p.Previous = link(number - 1)
	}
	if number < pages {
		p.Next = link(number + 1)
	}
	return p
}
