package transcript

import (
	"bytes"
	"cmp"
	"regexp"
	"slices"

	"github.com/mcpmill/mcpmill/internal/rawjson"
	"github.com/mcpmill/mcpmill/protocol"
)

// maxSharing bounds the waiting requests that have one id.
const maxSharing = 8

// call is a request that waits for its response.
type call struct {
	line     int
	from     Sender
	revision protocol.Revision // empty if the request was unreadable
	method   string            // empty unless the revision defines it
	foreign  string            // the unknown revision that it names, quoted
	session  int
	// takesTask means that a task may answer it, and task is the one that it fetches.
	takesTask bool
	task      idKey
	// abandoned means that a response may still come, but the id is free.
	abandoned bool
	// either marks two calls of which one, it is unknown which, got an error.
	either bool
}

func (c *call) opensSession() bool { return c.method == protocol.Initialize.Name() }

// calls are the waiting requests of both sides, by id.
type calls struct {
	waiting window[[]*call]
	session int
}

func (cs *calls) find(key idKey) []*call {
	waiting, _ := cs.waiting.get(key)
	return waiting
}

func (cs *calls) add(key idKey, c *call) {
	if key.kind == noID {
		return
	}
	c.session = cs.session
	// Once its id is used again, a late response can no longer be told apart.
	waiting := slices.DeleteFunc(cs.find(key), func(old *call) bool {
		return old.session != cs.session || old.abandoned && old.from == c.from
	})
	if len(waiting) == maxSharing {
		waiting, cs.waiting.forgot = waiting[1:], true
	}
	cs.waiting.put(key, append(waiting, c))
}

// remove drops an answered call, and one that an earlier error thus belonged to.
func (cs *calls) remove(key idKey, c *call) {
	waiting := slices.DeleteFunc(cs.find(key), func(other *call) bool {
		return other == c || c.either && other.either
	})
	if len(waiting) == 0 {
		cs.waiting.remove(key)
	} else {
		cs.waiting.put(key, waiting)
	}
}

func (cs *calls) endSession() { cs.session++ }

// inFlight returns a request of that sender which still holds the id.
func (cs *calls) inFlight(key idKey, from Sender) *call {
	for _, c := range cs.find(key) {
		if c.from == from && !c.abandoned && c.session == cs.session && !c.revision.Traits().Handshake {
			return c
		}
	}
	return nil
}

func (cs *calls) abandon(key idKey) {
	for _, c := range cs.find(key) {
		c.abandoned = true
	}
}

// foreign lists the calls that wait at an unknown revision, in order.
func (cs *calls) foreign() []*call {
	var found []*call
	for _, generation := range []map[idKey][]*call{cs.waiting.old, cs.waiting.young} {
		for _, waiting := range generation {
			for _, c := range waiting {
				if c.foreign != "" && !c.opensSession() && !c.abandoned && c.session == cs.session {
					found = append(found, c)
				}
			}
		}
	}
	slices.SortFunc(found, func(a, b *call) int { return cmp.Compare(a.line, b.line) })
	return found
}

var idMember = regexp.MustCompile(`"id"\s*:\s*("[^"\\]*"|-?\d+)`)

// salvage guesses the id of a message that cannot be read, so that its
// counterpart is not blamed as well.
func (cs *calls) salvage(text []byte, line int) {
	match := idMember.FindSubmatch(text)
	if match == nil || rawjson.Check(match[1]) != nil {
		return
	}
	key := keyOf(match[1])
	if len(cs.find(key)) > 0 && !bytes.Contains(text, []byte(`"method"`)) {
		cs.abandon(key)
		return
	}
	cs.add(key, &call{line: line, abandoned: true})
}
