package simulation

import (
	"slices"
	"time"

	"cloud.google.com/go/iam/apiv1/iampb"
	"google.golang.org/protobuf/proto"
)

// The checks in this file hold at every write.

const (
	// maxReadAge is the longest that an answer from Google can be old when the write
	// that rests on it lands: a stale read, slow calls, and a write that lands late.
	maxReadAge = staleWindow + 4*slowWindow + lateWindow
	// stopWithin is how soon a pause or a hold must stop writes from being sent.
	stopWithin = 5 * time.Second
	// giveUpAt is the removal in a day that is no longer answered.
	giveUpAt = 10
)

// sending checks a write as it leaves the reactor, with the journal id that it carries.
func (o *oracle) sending(id string) {
	o.mu.Lock()
	defer o.mu.Unlock()
	entries := o.run.store.entries()
	i := slices.IndexFunc(entries, func(e entryDoc) bool { return e.ID == id })
	if i < 0 {
		o.run.violate("P5", "a write was sent with the id %q, which is not in the journal", id)
		return
	}
	e, now := entries[i], time.Now()
	if e.Action == "undo" {
		return
	}
	if !o.paused.IsZero() && now.Sub(o.paused) > stopWithin {
		o.run.violate("P8", "%s was sent %v into a pause", id, now.Sub(o.paused))
	}
	for _, h := range o.holds {
		if isUnder(placeOf(e.Resource), h.place) && now.Sub(h.from) > stopWithin && now.Before(h.until) {
			o.run.violate("P8", "%s was sent during a hold on %s", id, h.place)
		}
	}
}

// checkWrite runs before the write is added to the timelines.
func (o *oracle) checkWrite(w *write) {
	r := o.run
	r.count("writes")
	for _, h := range w.removed {
		o.checkRemoval(w, h)
	}
	for _, h := range w.added {
		o.checkAddition(w, h)
	}

	sent := w.Request.GetPolicy()
	switch {
	case len(sent.GetEtag()) == 0:
		r.violate("P4", "a write to %s had no etag", w.place)
	case sent.GetVersion() != 3:
		r.violate("P4", "a write to %s had version %d", w.place, sent.GetVersion())
	case !slices.EqualFunc(w.Before.GetAuditConfigs(), w.After.GetAuditConfigs(), func(a, b *iampb.AuditConfig) bool { return proto.Equal(a, b) }):
		r.violate("P4", "a write changed the audit configs of %s", w.place)
	case outOfReach(w.place) || w.place == "":
		r.violate("P8", "a write went to %s, which is excluded or outside the scope", w.Resource)
	}

	// Another replica that read the result may have settled the entry already, but only after this.
	var planned []changeDoc
	for _, e := range r.store.entries() {
		if e.Outcome == "unknown" && placeOf(e.Resource) == w.place {
			planned = append(planned, e.changes()...)
		}
	}
	for _, h := range slices.Concat(w.removed, w.added) {
		if !slices.ContainsFunc(planned, func(c changeDoc) bool { return h.is(c.Grant) }) && !o.movedBetweenNamesakes(w, h) {
			r.violate("P5", "a write changed %v, which no open journal entry names", h)
		}
	}
}

// movedBetweenNamesakes reports whether the grant only moved between namesakes that the write
// named by address: the address changed hands after the policy was read, and the etag did not show it.
func (o *oracle) movedBetweenNamesakes(w *write, h trackedGrant) bool {
	other := func(g trackedGrant) bool { return g.Grant == h.Grant && g.UID != h.UID }
	return h.isUserManaged() && o.changedSince(h.email(), w.Time.Add(-maxReadAge)) &&
		(slices.Contains(w.removed, h) && slices.ContainsFunc(w.added, other) || slices.Contains(w.added, h) && slices.ContainsFunc(w.removed, other))
}

func (o *oracle) checkRemoval(w *write, h trackedGrant) {
	r, last := o.run, o.last(h)
	switch {
	case o.movedBetweenNamesakes(w, h):
		r.tolerate(movedByTheWrite)
	case w.by(undo) && !o.readAsTombstone(h.UID, w.Time):
		r.count("grants taken back")
		o.checkUndo(w, h)
	case h.UID == ancientUID && w.command == nil && !o.tombstoneWasLogged(h):
		r.violate("P3", "the tombstone %v was removed for the deletion of a namesake", h)
	case h.UID != "" && o.readAsTombstone(h.UID, w.Time):
		r.count("grants stripped")
	case last.byReactor() || last.byOperator():
		r.count("grants taken back")
	case h.isUserManaged() && len(o.uids[h.email()]) > 1:
		r.violate("P3", "%v was taken from a live account that has a deleted namesake", h)
	default:
		r.violate("P1", "%v was removed, and is neither a tombstone nor the reactor's own grant", h)
	}
}

// creditedWithoutWriting reports whether the journal has an action on the grant as applied,
// though the reactor never made that change: it had no answer, and somebody else made the same.
func (o *oracle) creditedWithoutWriting(h trackedGrant, action string, present bool) bool {
	made := slices.ContainsFunc(o.timelines[h], func(c change) bool { return c.present == present && c.byReactor() })
	return !made && slices.ContainsFunc(o.run.store.entries(), func(e entryDoc) bool {
		return e.Action == action && e.Outcome == "applied" && e.names(h)
	})
}

// tombstoneWasLogged reports whether an entry has shown the tombstone as newly written, or may
// have. A replay can pass the reactor's own entry off as somebody else's.
func (o *oracle) tombstoneWasLogged(h trackedGrant) bool {
	replays := slices.ContainsFunc(o.run.steps, func(s step) bool { return s.what == "replay" })
	return slices.ContainsFunc(o.writes, func(w *write) bool {
		return w.place == h.place && (replays || w.Caller.Email != reactorEmail) && (!o.hasDelta(w.place) || slices.Contains(w.added, h))
	})
}

func (o *oracle) hasDelta(place string) bool {
	return !o.run.google.OmitDeltas && !logsOnlyPolicy(place)
}

// logsGrants reports whether the reactor can tell from a place's entries that an agent's grant came or went.
func (o *oracle) logsGrants(place string) bool {
	return o.hasDelta(place) || place != "bucket" && place != "dataset"
}

// readAsTombstone reports whether a read on which a write at t can rest may have shown the account as deleted.
func (o *oracle) readAsTombstone(uid string, t time.Time) bool {
	return o.deleted(uid) || slices.ContainsFunc(o.accountEvents, func(e accountEvent) bool {
		return e.uid == uid && e.op == undelete && t.Sub(e.at) < o.run.google.TombstoneLag+maxReadAge
	})
}

func (o *oracle) checkAddition(w *write, h trackedGrant) {
	r := o.run
	r.count("grants given back")
	switch {
	case o.movedBetweenNamesakes(w, h):
	case h.email() == reactorEmail:
		r.violate("P8", "the reactor granted itself %v", h)
	case o.isForged(h) && w.byOperator() && (!w.by(repair) || w.command.has(withApprove)):
		r.count("forged grants that an operator asked for")
	case len(o.timelines[h]) > 0:
		o.checkGivenBack(w, h)
	case w.by(repair) && isInferredDefault(w, h):
		r.count("repair: inferred grants made")
	case o.remadeUnseen(w, h):
		r.tolerate(remadeInFlight)
	case !o.namesakeHad(h):
		r.violate("P2", "%v was added, which the resource never had", h)
	case w.by(repair) && o.strippedFromNamesake(w, h):
		r.violate("P3", "repair took a strip for a loss, and gave %v to a namesake", h)
	case o.changedSince(h.email(), w.Time.Add(-maxReadAge-r.google.LoggingLag)):
		r.tolerate(namesakeInFlight)
	default:
		r.violate("P3", "%v was given to a namesake of the account that had it", h)
	}
}

// checkGivenBack checks the addition of a grant that the very resource had.
func (o *oracle) checkGivenBack(w *write, h trackedGrant) {
	// To approve another request for the grant is a later word than the rejection.
	refusal, rejected := o.rejectionOf(h)
	overruled := w.by(approve) && w.command.target.ID != refusal.entry.ID
	if rejected && !overruled && refusal.at.Before(o.decidedAfter(w)) {
		o.run.violate("P2", "%s gave back %v, which an operator had rejected", w.Caller.Email, h)
	}
	switch {
	case w.by(repair):
		o.checkRepaired(w, h)
	case w.by(undo):
		o.checkUndo(w, h)
	case w.by(approve):
		o.checkApproved(w, h)
	default:
		o.checkGrantHasCause(w, h)
	}
}

// decidedAfter returns a time such that whoever made the write can have seen all that the store and the log had by then.
func (o *oracle) decidedAfter(w *write) time.Time {
	oldest := w.Time.Add(-maxReadAge)
	if w.command != nil && w.command.agreed.After(oldest) {
		return w.command.agreed
	}
	return oldest
}

// remadeUnseen reports whether the grant was removed from an earlier resource of that
// name, and the present one is too new for the log to have shown its creation.
func (o *oracle) remadeUnseen(w *write, h trackedGrant) bool {
	return o.lifeOfPlace(h).created.Add(o.run.google.LoggingLag).After(o.decidedAfter(w)) && slices.ContainsFunc(o.grants, func(g trackedGrant) bool {
		return g.place == h.place && g.Holding == h.Holding && slices.ContainsFunc(o.timelines[g], func(c change) bool { return !c.present })
	})
}

func (o *oracle) namesakeHad(h trackedGrant) bool {
	return slices.ContainsFunc(o.grants, func(g trackedGrant) bool { return g.place == h.place && g.placeUID == h.placeUID && g.Grant == h.Grant })
}

// strippedFromNamesake reports whether the grant was last stripped, before the command began, from every account that had it.
func (o *oracle) strippedFromNamesake(w *write, h trackedGrant) bool {
	return !slices.ContainsFunc(o.grants, func(g trackedGrant) bool {
		last := o.last(g)
		stripped := !last.present && last.byReactor() && last.Time.Before(w.command.started)
		return g.place == h.place && g.Grant == h.Grant && !stripped
	})
}

// checkGrantHasCause checks that each grant that the reactor gives back answers a change of somebody else's.
func (o *oracle) checkGrantHasCause(w *write, h trackedGrant) {
	given, causes, today := 1, 0, 1
	if o.timelines[h][0].byReactor() && (!h.isUserManaged() || !o.lifeOfPlace(h).created.IsZero()) {
		causes++ // The first answered a removal from an earlier resource of this name.
	}
	var removed time.Time
	for _, c := range o.timelines[h] {
		if !c.present && !c.byReactor() {
			causes, removed = causes+1, c.Time
		}
	}
	var answered time.Time
	for _, c := range o.timelines[h] {
		switch {
		case !c.present:
			answered = c.Time
		case c.byReactor():
			if given++; removed.Sub(answered) < 24*time.Hour {
				today++
			}
		}
	}
	for _, e := range o.accountEvents {
		if h.isUserManaged() && e.email == h.email() && e.op != remove {
			causes++
		}
	}
	switch class := h.spec().class; {
	case given > causes:
		o.run.violate("P8", "%v was given back %d times, for %d removals and undeletions", h, given, causes)
	// A restore without an answer is sent again, and may then answer one removal that is not counted yet.
	case today >= giveUpAt+min(1, o.run.faultsSoFar()) && !h.isUserManaged():
		o.run.violate("P8", "%v was restored %d times in a day", h, today)
	case class == needsApproval || class == defaultOther || class == neverRestored || class == ordinary && !h.isUserManaged() || h.Role == tokenCreator:
		o.run.violate("P2", "%v was given back by %s without approval", h, w.Caller.Reason)
	case today == giveUpAt && !h.isUserManaged():
		o.run.tolerate(tenthRestore)
	}
}
