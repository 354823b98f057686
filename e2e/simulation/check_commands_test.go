package simulation

import (
	"slices"
	"time"
)

// The checks in this file are about what undo, approve, diagnose and repair do. Each may answer only the last word on a grant.

// checkUndo checks that an undo reverses a change of its entry's, and that nobody else has changed the grant since.
func (o *oracle) checkUndo(w *write, h trackedGrant) {
	c := w.command
	reversed, ok := o.run.store.recent(0, func(e entryDoc) bool {
		ofSweep := c.what == "sweep" && e.Sweep == c.target.Sweep
		carriedOut := e.Source == c.target.ID && e.Action != "undo"
		return (e.ID == c.target.ID || ofSweep || carriedOut) && e.Outcome == "applied" && e.names(h)
	})
	if !ok {
		o.run.violate("P4", "an undo changed %v, which its entry does not name", h)
		return
	}
	changes := o.timelines[h]
	// An entry whose write was sent twice can have made the change twice.
	i := len(changes) - 1
	for i >= 0 && changes[i].Caller.Reason != reversed.Write {
		i--
	}
	switch last := o.last(h); {
	case i >= 0:
		o.checkLastWord(w, h, changes[i].Time)
	case last.byReactor() || last.byOperator():
		o.checkLastWord(w, h, reversed.Time)
	default:
		o.run.violate("P1", "an undo reversed the change to %v that %s had made", h, last.Caller.Email)
	}
}

// checkApproved checks that an approval gives a grant that it offered, and that nobody else has changed the grant since its cause.
func (o *oracle) checkApproved(w *write, h trackedGrant) {
	asked := w.command.target
	since := asked.Time
	if removal := o.writeWithEntry(asked.Event); removal != nil {
		since = removal.Time
	}
	if !asked.names(h) {
		o.run.violate("P4", "an approval gave %v, which it did not offer", h)
	}
	o.checkLastWord(w, h, since)
}

func (o *oracle) checkLastWord(w *write, h trackedGrant, since time.Time) {
	o.run.count("checked: " + string(w.command.op) + " answers the last word")
	changes := o.timelines[h]
	i := slices.IndexFunc(changes, func(c change) bool { return c.Time.After(since) && !c.byReactor() })
	switch {
	case i < 0:
	case !o.logShowed(changes[i], w):
		o.run.tolerate(commandCrossed)
	case o.last(h).present:
		o.run.violate("P1", "%s removed %v, which %s had changed since", w.Caller.Email, h, changes[i].Caller.Email)
	default:
		o.run.violate("P2", "%s gave back %v, which %s had changed since", w.Caller.Email, h, changes[i].Caller.Email)
	}
}

// logShowed reports whether whoever made a write could have read of a change in the log.
func (o *oracle) logShowed(c change, w *write) bool {
	return o.logsGrants(c.place) && c.Time.Add(o.run.google.LoggingLag).Before(o.decidedAfter(w))
}

// diagnosis is what diagnose said. Listed has both its findings and the removals that stand.
type diagnosis struct {
	root     string
	started  time.Time
	complete bool
	listed   []finding
}

type finding struct {
	place, role, member, expression string
	proven                          bool
}

func (f finding) isAbout(h trackedGrant) bool {
	return f.place == h.place && f.role == h.Role && f.member == h.Member && f.expression == h.Condition.Expression
}

// checkDiagnosis checks that a diagnosis which admits no gap has every agent's
// loss that Google's records showed when it started, and no proof of a grant that never was.
func (o *oracle) checkDiagnosis(d diagnosis) {
	o.mu.Lock()
	defer o.mu.Unlock()
	r := o.run
	r.log("  diagnosed %s, complete %t: %v", d.root, d.complete, d.listed)
	for _, f := range d.listed {
		if f.proven && !slices.ContainsFunc(o.grants, f.isAbout) {
			r.violate("P2", "diagnose calls it proven that %s had %s for %s", f.place, f.role, f.member)
		}
	}
	if !d.complete {
		r.count("repair: diagnosis incomplete")
		return
	}
	for _, h := range o.grants {
		last := o.last(h)
		onRecord := d.started.Sub(last.Time) > r.google.LoggingLag+staleWindow && o.logsGrants(h.place)
		// The Google APIs agent has two roles, each of which may make up for the other.
		lasting := h.Member != apisOfShop && !h.isUserManaged() && h.place != "worker" && !o.placeIsGone(h)
		if last.present || !onRecord || !isUnder(h.place, d.root) || last.byReactor() || !lasting {
			continue
		}
		if want, _ := o.expectationFor(h, last.write); want != restored && want != awaitsApproval {
			continue
		}
		r.count("repair: loss that diagnose must find")
		if !slices.ContainsFunc(d.listed, func(f finding) bool { return f.isAbout(h) }) {
			r.violate("P10", "diagnose of %s admits no gap, and does not list %v", d.root, h)
		}
	}
}

// repairSpan is the longest from a repair's last read of a policy to its end.
const repairSpan = 2 * time.Minute

// checkAttempt checks that what a repair reports as done was there at some moment of its last read.
func (o *oracle) checkAttempt(f finding, done bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if !done {
		o.run.count("repair: grants left")
	} else if !slices.ContainsFunc(o.grants, func(h trackedGrant) bool { return f.isAbout(h) && o.presentAfter(h, time.Now().Add(-repairSpan)) }) {
		o.run.violate("P10", "repair reports %s for %s on %s as done, and it is missing", f.role, f.member, f.place)
	}
}

// checkRepaired checks a grant that a repair gives back, against the removal that it answers.
func (o *oracle) checkRepaired(w *write, h trackedGrant) {
	r, c, removal := o.run, w.command, o.last(h).write
	r.count("repair: grants given back")
	if class := h.spec().class; class == ordinary || class == neverRestored {
		r.violate("P2", "repair gave back %v, which is not its to restore", h)
		return
	}
	if h.spec().name == "apis" && o.narrowRoleWouldDo(w, removal) {
		r.violate("P11", "repair gave %v, where the reactor would have left the agent its narrow role", h)
	}
	want, why := o.expectationFor(h, removal)
	// While the log lacks this removal, a repair may take an earlier one for the last.
	unlogged := w.Time.Sub(removal.Time) < r.google.LoggingLag && !o.removedBefore(h, removal.Time)
	switch callerUnknown := c.has(withoutLog) || !o.logsGrants(h.place) || unlogged; {
	case !callerUnknown || removal.byOperator():
	case !c.has(withApprove) && !isInferredDefault(w, h):
		r.violate("P2", "%s gave back %v without --approve, and cannot have known who removed it", w.Caller.Email, h)
		return
	default:
		return // The operator has asked for it.
	}
	wrong := want == stands || want == standsWithNotice || want == awaitsApproval && !c.has(withApprove)
	switch {
	case !wrong:
	case !o.logShowed(o.last(h), w):
		r.tolerate(repairCrossed)
	default:
		r.violate("P2", "%s gave back %v against its removal by %s: %s", w.Caller.Email, h, removal.Entry.InsertID, why)
	}
}

// narrowRoleWouldDo reports whether the Google APIs agent has long had Editor's replacement,
// or lost it in another write than Editor, which the reactor would have reversed.
func (o *oracle) narrowRoleWouldDo(w, lossOfEditor *write) bool {
	i := slices.IndexFunc(o.grants, func(h trackedGrant) bool { return h.spec().name == "apis-narrow" })
	if i < 0 {
		return false
	}
	narrow, last := o.grants[i], o.last(o.grants[i])
	if changes := o.timelines[narrow]; last.present {
		if n := len(changes); n > 1 && changes[n-2].write == lossOfEditor && (last.byReactor() || last.by(repair)) {
			return false // One write took both roles, so the reactor restores both. The narrow one only came first.
		}
		return last.Time.Before(o.decidedAfter(w)) && last.Time.Before(w.command.started)
	}
	want, _ := o.expectationFor(narrow, last.write)
	known := !w.command.has(withoutLog) && last.Time.Add(o.run.google.LoggingLag+staleWindow).Before(w.command.started)
	return known && last.write != lossOfEditor && want == restored
}

// isInferredDefault reports whether a repair that was asked for inferred grants made a default grant. Editor is never the narrowest.
func isInferredDefault(w *write, h trackedGrant) bool {
	return w.command.has(withInferred) && h.spec().class == defaultGrant && h.Role != "roles/editor"
}
