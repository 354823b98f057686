package simulation

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"iam-reactor/internal/sandbox/cloud"
)

// This file has what the oracle knows of operators: their commands, and their forgeries.

// The flags of a repair step, as bits of its n.
const (
	withApprove = 1 << iota
	withInferred
	withoutLog
	withoutAssets
)

type command struct {
	step
	// target is the journal entry that the command is about, as it was then.
	target entryDoc
	// agreed is when the operator had read the preview. Only a repair's takes any time.
	started, agreed time.Time
}

func (c *command) has(flag int) bool { return c.n&flag != 0 }

// commandStarts returns the address of the command's operator.
func (o *oracle) commandStarts(s step, target entryDoc) string {
	o.mu.Lock()
	defer o.mu.Unlock()
	who := fmt.Sprintf("%s-%d@example.com", strings.Fields(string(s.op))[0], len(o.commands))
	o.commands[who] = &command{s, target, time.Now(), time.Now()}
	if target.ID != "" {
		o.run.log("  %s picks %v", who, target)
	}
	return who
}

func (o *oracle) operatorAgrees(who string) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.commands[who].agreed = time.Now()
}

// commandTried reports whether an operator has run a command on an entry that an event led to.
func (o *oracle) commandTried(what op, event string) bool {
	for _, c := range o.commands {
		if c.op == what && c.target.Event == event {
			return true
		}
	}
	return false
}

type rejection struct {
	at    time.Time
	entry entryDoc
}

func (o *oracle) recordRejection(e entryDoc) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.rejections = append(o.rejections, rejection{time.Now(), e})
}

// rejectionOf returns an operator's refusal to have a missing grant back. That
// is the last word on it if the approval was for its latest removal, or for a regrant since.
func (o *oracle) rejectionOf(h trackedGrant) (rejection, bool) {
	last := o.last(h)
	for _, r := range o.rejections {
		ofRemoval := r.entry.Action == "restore" && last.Entry != nil && r.entry.Event == last.Entry.InsertID
		ofRegrant := r.entry.Action == "regrant" && r.entry.Account.UID == h.UID && r.entry.Time.After(last.Time)
		if !last.present && r.entry.names(h) && (ofRemoval || ofRegrant) {
			return r, true
		}
	}
	return rejection{}, false
}

type holdSpan struct {
	place       string
	from, until time.Time
}

func (o *oracle) recordHold(place string, until time.Time) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for i, earlier := range o.holds {
		if earlier.place == place && earlier.until.After(time.Now()) {
			o.holds[i].until = time.Now() // A hold replaces the one before it.
		}
	}
	o.holds = append(o.holds, holdSpan{place, time.Now(), until})
}

func (o *oracle) setPaused(paused bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.paused = (time.Time{}); paused {
		o.paused = time.Now()
	}
}

func (o *oracle) recordForgery(place string, g cloud.Grant) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.run.count("forged records")
	if strings.HasPrefix(g.Member, "deleted:") {
		g.Member = "serviceAccount:" + addressIn(g.Member)
	}
	o.forged[placedGrant{place, g}] = true
}

func (o *oracle) isForged(h trackedGrant) bool { return o.forged[placedGrant{h.place, h.Grant}] }

func (o *oracle) recordEdited(e entryDoc) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.edited = append(o.edited, e)
}

// wasEdited reports whether a forger has changed the record of the grant's strip, without which nothing asks for it back.
func (o *oracle) wasEdited(h trackedGrant) bool {
	return slices.ContainsFunc(o.edited, func(e entryDoc) bool { return e.names(h) })
}
