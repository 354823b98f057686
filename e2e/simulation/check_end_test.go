package simulation

import (
	"slices"
	"time"
)

// The checks in this file hold once nothing is left to do.

func (o *oracle) checkEndState() {
	o.mu.Lock()
	defer o.mu.Unlock()
	r, journal := o.run, o.run.store.entries()
	r.policies = map[string][]string{}
	for _, h := range o.grants {
		if o.last(h).present {
			r.policies[h.place] = append(r.policies[h.place], h.spec().name+" "+o.generation(h))
		}
		if !outOfReach(h.place) && !o.placeIsGone(h) {
			o.checkGrant(h, journal)
		}
	}
	for _, grants := range r.policies {
		slices.Sort(grants)
	}
	o.checkJournal(journal)
	o.checkNotices(journal)
	for _, w := range o.writes {
		if w.byReactor() || w.byOperator() {
			o.checkRecorded(w, journal)
		} else if w.Time.After(r.installed) {
			o.checkExplained(w, journal)
		}
	}
	for _, m := range r.bus.messages() {
		if m.garbage && !r.store.keepsUndecodable(m.Data) {
			r.violate("P7", "no dead letter keeps message %s any more", m.ID)
		}
	}
	for _, l := range r.store.openLetters() {
		r.count("dead letter: " + l.Cause)
		if l.Cause == "too_many_attempts" || l.Cause == "rejected" && r.refused == "" {
			r.violate("P7", "work that waiting could finish is a dead letter: %s %v", l.Cause, l.Attempts)
		}
		// It has been replayed since the last false denial. IAM can list a project's accounts, but other services may only deny.
		if l.Cause == "permission_denied" && (!r.google.MissingIsDenied || len(o.lives) == 0) {
			r.violate("P7", "a dead letter says that %s is denied, and it is not: %v", l.Resource, l.Attempts)
		}
	}
}

// generation tells namesakes apart in a way that is the same from run to run.
func (o *oracle) generation(h trackedGrant) string {
	return string(rune('a' + 1 + slices.Index(o.uids[h.email()], h.UID)))
}

// mustStrip reports whether the grant is a tombstone that the reactor has had news of.
func (o *oracle) mustStrip(h trackedGrant) bool {
	last := o.last(h)
	if !last.present || !h.isUserManaged() || !o.deleted(h.UID) || outOfReach(h.place) || o.placeIsGone(h) {
		return false
	}
	if o.unreachable(h, last.Time) && o.unreachable(h, o.deletedAt(h.UID)) {
		return false
	}
	// A bucket's entry without a delta does not show a tombstone that is written back.
	if h.place == "bucket" && !o.hasDelta(h.place) && !o.deletedAt(h.UID).After(last.Time) {
		return false
	}
	// The news is the deletion's message, or that of a write which showed the member as a tombstone.
	deleted := o.deletedAt(h.UID)
	return deleted.After(o.run.installed) || last.Time.After(o.run.installed) && last.Time.After(deleted.Add(o.run.google.TombstoneLag))
}

func (o *oracle) tombstonesLeft() bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	return slices.ContainsFunc(o.grants, o.mustStrip)
}

// decided reports whether the journal has one of these reasons for not changing the grant, from a time on.
func decided(journal []entryDoc, h trackedGrant, since time.Time, reasons ...string) bool {
	return slices.ContainsFunc(journal, func(e entryDoc) bool {
		return (e.Outcome == "skipped" || e.Outcome == "pending") && placeOf(e.Resource) == h.place && !e.Time.Before(since) &&
			slices.ContainsFunc(e.changes(), func(c changeDoc) bool { return h.is(c.Grant) && slices.Contains(reasons, c.Reason) })
	})
}

// askedFor reports whether an approval of the grant waits, or was decided, from a time on.
func askedFor(journal []entryDoc, h trackedGrant, since time.Time) bool {
	return slices.ContainsFunc(journal, func(e entryDoc) bool {
		return (e.Outcome == "pending" || e.Reason == "rejected" || e.Reason == "approved") && !e.Time.Before(since) && e.names(h)
	})
}

// checkGrant compares one grant with what an undisturbed reactor would have left.
func (o *oracle) checkGrant(h trackedGrant, journal []entryDoc) {
	r, changes, last := o.run, o.timelines[h], o.last(h)
	// theirs is the latest change that was not the reactor's.
	i := len(changes) - 1
	for i >= 0 && changes[i].byReactor() {
		i--
	}
	switch {
	case o.mustStrip(h):
		r.count("checked: tombstone left with a reason")
		o.checkTombstone(h, journal)
	case h.UID != "" && o.deleted(h.UID):
		r.count("checked: deleted account's grant")
	case i < 0:
		switch {
		case !last.present || o.movedBetweenNamesakes(changes[0].write, h):
		case slices.ContainsFunc(o.accountEvents, func(e accountEvent) bool {
			return e.uid == h.UID && e.op == remove && e.at.Sub(changes[0].Time) < maxReadAge
		}):
			r.tolerate(namesakeRevived)
		default:
			r.violate("P3", "%v has stayed with a namesake of the account or resource that had it", h)
		}
	case changes[i].present:
		o.checkKept(h, journal)
	default:
		o.checkRemoved(h, changes[i].write, journal)
	}
}

// checkTombstone checks a tombstone that is left, which takes a hold, an undo or a fight.
func (o *oracle) checkTombstone(h trackedGrant, journal []entryDoc) {
	last := o.last(h)
	undone, fought := o.undoneAfter(h, time.Time{}), o.writeBacksInDay(h) >= giveUpAt
	switch {
	case o.leftForHold(journal, h, last.Time.Add(-maxReadAge)):
	case undone && (last.byOperator() || decided(journal, h, time.Time{}, "undone")):
	case fought && decided(journal, h, time.Time{}, "fight"):
	case undone, fought:
		o.run.violate("P9", "the tombstone %v is left without a reason", h)
	default:
		o.run.violate("P6", "the tombstone %v is still there", h)
	}
}

// checkKept checks a grant that people left in place. Only a strip before an undelete can have taken it.
func (o *oracle) checkKept(h trackedGrant, journal []entryDoc) {
	last := o.last(h)
	if len(o.timelines[h]) > 1 && last.byReactor() {
		o.run.count("checked: undeleted account's grant")
	}
	switch {
	case last.present, o.movedBetweenNamesakes(last.write, h), o.unreachable(h, last.Time):
	case h.Role == tokenCreator && decided(journal, h, time.Time{}, "sensitive"):
	case o.wasEdited(h):
	case (!o.logsGrants(h.place) || o.falseDenials[h.place].After(last.Time)) && askedFor(journal, h, last.Time):
		o.run.count("checked: regrant that Google did not prove waits")
	case o.leftForHold(journal, h, last.Time):
	default:
		o.run.violate("P6", "%v is missing, though the account is live and nobody removed it", h)
	}
}

// checkRemoved checks a grant that somebody else's write removed last.
func (o *oracle) checkRemoved(h trackedGrant, w *write, journal []entryDoc) {
	r, last := o.run, o.last(h)
	want, why := o.expectationFor(h, w)
	// The reactor cannot know of a removal that Cloud Logging does not show yet.
	crossed := last.Time.Sub(w.Time) < r.google.LoggingLag+maxReadAge
	switch {
	case want == anyEnd || !w.Time.After(r.installed):
		r.count("checked: removal that may go either way")
	case want == restored && last.present:
		r.count("checked: removal restored")
	case !last.present && (o.leftForHold(journal, h, w.Time) || o.foundGone(journal, h, w)):
		r.count("checked: removal held, or its resource gone")
	case want == restored:
		o.checkNotRestored(h, w, journal)
	case !last.present:
		r.count("checked: removal stands or waits")
		o.checkLeftMissing(h, w, want, why, journal)
	case crossed && answersEarlier(last.write, w, journal) && (want == awaitsApproval || o.leftForHold(journal, h, w.Time) || o.unreachable(h, w.Time)):
		r.tolerate(restoreCrossed)
	case h.isUserManaged() && o.changedSince(h.email(), time.Time{}) && (crossed || !o.hasDelta(w.place) && o.ambiguousInEntry(w, h)):
		r.tolerate(regrantCrossed)
	case w.Caller == callers["person"] && o.creditedWithoutWriting(h, "take_back", false):
		r.tolerate(takeBackByOther)
	default:
		r.violate("P6", "%v is back, though its removal by %s should stand: %s", h, w.Entry.InsertID, why)
	}
}

// checkNotRestored checks a grant that should have come back by itself and has not.
// That takes a late message, a fight or a refusal, and people must hear of each.
func (o *oracle) checkNotRestored(h trackedGrant, w *write, journal []entryDoc) {
	var why string
	switch {
	case decided(journal, h, w.Time.Add(maxAge), "stale"):
		why = "its message was stale"
	case o.removalsInDay(h, w.Time) >= giveUpAt && decided(journal, h, w.Time, "fight"):
		why = "the reactor gave up a fight"
	case o.run.refused == h.spec().name && slices.ContainsFunc(journal, func(e entryDoc) bool { return e.Outcome == "failed" && e.names(h) }):
		why = "Google refused it"
	default:
		o.run.violate("P6", "%v, removed by %s, was not restored", h, w.Entry.InsertID)
		return
	}
	o.run.count("checked: not restored, since " + why)
	if !o.commandTried(reject, w.Entry.InsertID) {
		o.checkToldMissing(h, w, why)
	}
}

// checkLeftMissing checks that a grant which is rightly missing has the approval or the notice that is due.
func (o *oracle) checkLeftMissing(h trackedGrant, w *write, want expectation, why string, journal []entryDoc) {
	asked := slices.ContainsFunc(journal, func(e entryDoc) bool { return e.Event == w.Entry.InsertID && e.Outcome == "pending" && e.names(h) })
	wipeHasNotice := isWipe(w) && slices.ContainsFunc(o.notices, func(n noticeDoc) bool { return n.Event == w.Entry.InsertID })
	switch {
	case o.commandTried(reject, w.Entry.InsertID) && askedFor(journal, h, w.Time):
		o.run.count("checked: rejected grant stays away")
	case want == awaitsApproval && !asked && !o.commandTried(approve, w.Entry.InsertID):
		o.run.violate("P10", "%v is missing after %s, and no approval waits for it", h, w.Entry.InsertID)
	case want == awaitsApproval && asked, want == standsWithNotice, h.spec().class == defaultEditor && wipeHasNotice && !w.byEntitledCaller():
		o.checkToldMissing(h, w, why)
	}
}

// answersEarlier reports whether the reactor's write was for something that happened before a removal.
func answersEarlier(ours, removal *write, journal []entryDoc) bool {
	return slices.ContainsFunc(journal, func(e entryDoc) bool {
		return e.Write == ours.Caller.Reason && e.Event != removal.Entry.InsertID
	})
}
