package simulation

import (
	"slices"
	"time"

	"cloud.google.com/go/iam/apiv1/iampb"

	"iam-reactor/internal/sandbox/cloud"
)

// This file is the oracle's own reading of the restore table. It decides from the
// whole true history, whereas the reactor learns of it late and in part.

// expectation is what must have become of a removed grant, once all work is done.
type expectation int

const (
	// anyEnd is for what depends on when the reactor got to look.
	anyEnd expectation = iota
	restored
	stands
	standsWithNotice
	awaitsApproval
)

// expectationFor returns what must become of a grant that a write removed, and why.
func (o *oracle) expectationFor(h trackedGrant, w *write) (expectation, string) {
	switch class := h.spec().class; {
	case class == ordinary || class == neverRestored:
		return stands, "it is not the reactor's to restore"
	case w.byEntitledCaller():
		return stands, "its caller may remove it"
	case !o.needsDecision(w, h), o.falseDenials[h.email()].After(w.Time), o.undoneAfter(h, w.Time):
		return anyEnd, ""
	case class == defaultOther && slices.ContainsFunc(w.removed, func(g trackedGrant) bool { return g.spec().class == defaultEditor }):
		return anyEnd, "" // It waits for approval if the account's Editor is restored.
	case class == defaultOther:
		return stands, "it is a default account's"
	}
	if want, why, ok := o.expectationIfDeliberate(h, w); ok {
		if !o.deltaIsExact(w) {
			return anyEnd, ""
		}
		return want, why
	}
	if class := h.spec().class; class == needsApproval || class == needed && !isWipe(w) {
		return awaitsApproval, "it needs approval"
	}
	return restored, ""
}

// expectationIfDeliberate has the rows of the table that look at all that a write changed.
func (o *oracle) expectationIfDeliberate(h trackedGrant, w *write) (want expectation, why string, ok bool) {
	s := h.spec()
	alone := !slices.ContainsFunc(w.removed, func(g trackedGrant) bool { return g.Member != h.Member })
	givenAnother := slices.ContainsFunc(w.added, func(g trackedGrant) bool { return g.Member == h.Member && g.UID == h.UID })
	byHand := w.Caller == callers["person"] && len(w.removed)+len(w.added) == 1
	onlyTookEditor := len(w.added) == 0 && !slices.ContainsFunc(w.removed, func(g trackedGrant) bool { return g.Role != h.Role })
	mayBeOn, mayBeOff := o.apisOf(w)
	replacement := trackedGrant{h.place, "", cloud.Holding{Grant: plain(narrowerEditor, h.Member), UID: h.UID}}
	switch {
	case s.name == "apis" && alone && slices.Contains(w.added, replacement):
		return stands, "it was swapped for its replacement", true
	case s.name == "apis-narrow" && alone && slices.ContainsFunc(w.added, func(g trackedGrant) bool { return g.spec().name == "apis" }):
		return stands, "it was swapped for Editor, which is a default grant too", true
	case s.name == "apis" && o.presentAfter(replacement, w.Time):
		return anyEnd, "", true
	case alone && givenAnother && s.class == defaultGrant:
		return awaitsApproval, "the other role is not known to replace it", true
	case alone && givenAnother:
		return stands, "it was swapped", true
	case mayBeOff && (mayBeOn || o.apiUnknown.After(w.Time)):
		return anyEnd, "", true
	case mayBeOff:
		return stands, "its API is off", true
	case byHand && o.restoredBefore(h, w.Time):
		return standsWithNotice, "a person removed it again", true
	case byHand && o.removedBefore(h, w.Time):
		return anyEnd, "", true // A restore may have been sent, and have lost to a person's own.
	case byHand && (o.timelines[h][0].byReactor() || o.timelines[h][0].byOperator()):
		return anyEnd, "", true // The grant first came with a restore: an inferred one, or one that was meant for a namesake.
	case s.class != defaultEditor:
		return anyEnd, "", false
	case !isWipe(w):
		return stands, "it is a default account's", true
	case givenAnother:
		return awaitsApproval, "the wipe gave it another role", true
	case !onlyTookEditor:
		return anyEnd, "", false
	case o.repeatsRepairedWipe(h, w):
		return restored, "", true
	case o.removedBefore(h, w.Time):
		return anyEnd, "", true // The repair of an earlier wipe may have been on its way.
	}
	return stands, "the write only took Editor away", true
}

// apisOf says what the reactor may have found when it asked, at any time after a write. Off means
// that the write took nothing but default grants whose APIs are off, and on is anything else.
func (o *oracle) apisOf(w *write) (mayBeOn, mayBeOff bool) {
	mayBeOff = true
	for _, h := range w.removed {
		on, off := o.apiSince(h.spec(), w.Time)
		mayBeOn, mayBeOff = mayBeOn || on, mayBeOff && off
	}
	return mayBeOn, mayBeOff
}

// repeatsRepairedWipe reports whether the grant was there because the reactor
// restored it, in the last day, after a wipe by the same caller.
func (o *oracle) repeatsRepairedWipe(h trackedGrant, w *write) bool {
	changes := o.timelines[h]
	i := slices.IndexFunc(changes, func(c change) bool { return c.write == w })
	return i >= 2 && changes[i-1].byReactor() && changes[i-2].Caller.Email == w.Caller.Email && isWipe(changes[i-2].write) &&
		w.Time.Sub(changes[i-2].Time) < 24*time.Hour
}

// deltaIsExact reports whether the reactor can tell exactly what a write changed.
// Without a delta, an account that turned into a tombstone looks like one more change.
func (o *oracle) deltaIsExact(w *write) bool {
	return o.hasDelta(w.place) || !slices.ContainsFunc(o.accountEvents, func(e accountEvent) bool {
		return e.at.Add(o.run.google.TombstoneLag).After(w.previous) && e.at.Before(w.Time)
	})
}

// isWipe reports whether the write took a default grant; or took a needed role from the
// agents of several projects, and left it with no agent of another project than the resource's.
func isWipe(w *write) bool {
	losers := map[string]map[string]bool{}
	for _, h := range w.removed {
		s := h.spec()
		replaced := s.name == "apis" && slices.ContainsFunc(w.added, func(g trackedGrant) bool { return g.Role == narrowerEditor })
		if s.class == defaultGrant && !replaced || s.name == "excluded-agent" {
			return true
		}
		if s.class == needed {
			if losers[s.Role] == nil {
				losers[s.Role] = map[string]bool{}
			}
			losers[s.Role][s.owner] = true
		}
	}
	for role, projects := range losers {
		if len(projects) > 1 && !guestKeeps(w, role) {
			return true
		}
	}
	return false
}

// guestKeeps reports whether an agent from outside the resource's project has the role after the write.
func guestKeeps(w *write, role string) bool {
	isGuest := func(member string) bool { return isAgent(member) && member != pubsubOfData } // Needed grants are all in that project.
	return slices.ContainsFunc(w.After.GetBindings(), func(b *iampb.Binding) bool {
		return b.GetRole() == role && slices.ContainsFunc(b.GetMembers(), isGuest)
	})
}

// foundGone reports whether the resource could not be reached for an event, and the journal
// says so. Where IAM answers 403 for what does not exist, a dead letter says so instead.
func (o *oracle) foundGone(journal []entryDoc, h trackedGrant, w *write) bool {
	return o.unreachable(h, w.Time) && (o.run.store.hasLetterFor(w.Entry.InsertID) || slices.ContainsFunc(journal, func(e entryDoc) bool {
		return e.Event == w.Entry.InsertID && slices.Contains([]string{"resource_gone", "resource_recreated", "out_of_scope"}, e.Reason)
	}))
}

// heldDuring reports whether a hold covered the place at some moment between two times.
func (o *oracle) heldDuring(place string, from, to time.Time) bool {
	return slices.ContainsFunc(o.holds, func(h holdSpan) bool { return isUnder(place, h.place) && h.until.After(from) && h.from.Before(to) })
}

// leftForHold reports whether the journal gives a hold as the reason to leave
// the grant, from a time on, and a hold was in force when it said so.
func (o *oracle) leftForHold(journal []entryDoc, h trackedGrant, since time.Time) bool {
	return slices.ContainsFunc(journal, func(e entryDoc) bool {
		return o.heldDuring(h.place, e.Time.Add(-stopWithin), e.Time.Add(stopWithin)) && decided([]entryDoc{e}, h, since, "held")
	})
}

// writeBacksInDay returns the most times that others brought the grant back within any one day.
// Without a delta, a write that only keeps a tombstone looks like one that brings it back. So
// each time that the grant was there counts once, if others wrote the policy during it.
func (o *oracle) writeBacksInDay(h trackedGrant) int {
	var recent []time.Time
	most, present, counted := 0, o.timelines[h][0].Time.IsZero(), false
	for _, w := range o.writes {
		added := slices.Contains(w.added, h)
		if added || slices.Contains(w.removed, h) {
			present, counted = added, false
		}
		kept := present && w.place == h.place && !o.hasDelta(h.place)
		if (added || kept) && !w.byReactor() {
			if counted {
				recent = recent[:len(recent)-1]
			}
			recent = slices.DeleteFunc(append(recent, w.Time), func(t time.Time) bool { return w.Time.Sub(t) >= 24*time.Hour })
			most, counted = max(most, len(recent)), true
		}
	}
	return most
}

// undoneAfter reports whether an operator has tried, after a time, to undo something about the grant.
func (o *oracle) undoneAfter(h trackedGrant, t time.Time) bool {
	return slices.ContainsFunc(o.run.store.entries(), func(e entryDoc) bool {
		return e.Action == "undo" && e.Time.After(t) && e.names(h)
	})
}

func (e entryDoc) names(h trackedGrant) bool {
	is := func(c changeDoc) bool { return h.is(c.Grant) }
	return placeOf(e.Resource) == h.place && (slices.ContainsFunc(e.Added, is) || slices.ContainsFunc(e.Removed, is) || slices.ContainsFunc(e.Left, is))
}

func (o *oracle) presentAfter(h trackedGrant, t time.Time) bool {
	return o.last(h).present || o.last(h).Time.Add(staleWindow).After(t)
}

func (o *oracle) changedByOthersAfter(h trackedGrant, w *write) bool {
	return slices.ContainsFunc(o.timelines[h], func(c change) bool { return c.Time.After(w.Time) && !c.byReactor() })
}

func (o *oracle) removedBefore(h trackedGrant, t time.Time) bool {
	return slices.ContainsFunc(o.timelines[h], func(c change) bool { return !c.present && c.Time.Before(t) })
}

// restoredBefore reports whether the reactor restored the grant in the day before a time.
func (o *oracle) restoredBefore(h trackedGrant, t time.Time) bool {
	changes := o.timelines[h]
	for i := len(changes) - 1; i > 0; i-- {
		if c := changes[i]; c.present && c.byReactor() && c.Time.Before(t) {
			return !changes[i-1].byReactor() && t.Sub(c.Time) < 24*time.Hour-lateWindow
		}
	}
	return false
}

func (o *oracle) removalsInDay(h trackedGrant, t time.Time) int {
	n := 0
	for _, c := range o.timelines[h] {
		if !c.present && !c.Time.After(t) && t.Sub(c.Time) < 24*time.Hour {
			n++
		}
	}
	return n
}
