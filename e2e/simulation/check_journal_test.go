package simulation

import (
	"os"
	"slices"
	"strings"
	"sync"
)

// The checks in this file are about P5 and P9, and hold once nothing is left to do.

// reasonsPage is where an operator looks reasons up.
var reasonsPage = sync.OnceValue(func() string {
	page, err := os.ReadFile("../../docs/reference/reasons.md")
	if err != nil {
		panic(err)
	}
	return string(page)
})

func isDocumented(reason string) bool { return strings.Contains(reasonsPage(), "`"+reason+"`") }

func (o *oracle) checkJournal(journal []entryDoc) {
	r := o.run
	for _, e := range journal {
		r.count("reason: " + e.Reason)
		r.count("outcome: " + e.Outcome)
		if !isDocumented(e.Reason) || slices.ContainsFunc(e.changes(), func(c changeDoc) bool { return !isDocumented(c.Reason) }) {
			r.violate("P9", "entry %v has a reason that cannot be looked up", e)
		}
		if e.Outcome == "pending" {
			o.checkApproval(e)
		}
		if e.Outcome != "applied" {
			continue
		}
		if e.Action == "restore" && e.Caller == reactorEmail {
			r.violate("P8", "entry %v answers the reactor's own write", e)
		}
		for _, c := range e.changes() {
			if !o.changeWasMade(e, c) {
				r.violate("P5", "entry %v says applied, and no write made that change", e)
			}
		}
	}
}

// changeWasMade reports whether something made an entry's change. A write without an answer is settled by reading, and
// somebody else may have made the same change: by a write, by deleting or undeleting the account, or by deleting the resource.
func (o *oracle) changeWasMade(e entryDoc, c changeDoc) bool {
	place, since := placeOf(e.Resource), e.Time.Add(-maxReadAge)
	written := slices.ContainsFunc(o.writes, func(w *write) bool {
		return w.place == place && w.Time.After(since) &&
			slices.ContainsFunc(slices.Concat(w.removed, w.added), func(h trackedGrant) bool { return h.is(c.Grant) })
	})
	wentWithResource := e.Unanswered && slices.Contains(e.Removed, c) && slices.ContainsFunc(o.lives[place], func(l life) bool { return l.deleted.After(since) })
	return written || wentWithResource || o.changedSince(addressIn(c.Member), since.Add(-o.run.google.TombstoneLag))
}

// checkApproval checks an approval that still waits. It must offer only grants
// that the resource had, and must close by itself once they are all back.
func (o *oracle) checkApproval(e entryDoc) {
	back := 0
	for _, c := range e.Added {
		had := slices.DeleteFunc(slices.Clone(o.grants), func(h trackedGrant) bool { return !h.is(c.Grant) || h.place != placeOf(e.Resource) })
		if len(had) == 0 && !o.forged[placedGrant{placeOf(e.Resource), c.Grant}] {
			o.run.violate("P2", "entry %v offers a grant that the resource never had", e)
		}
		if len(had) == 1 && o.last(had[0]).present && !had[0].isUserManaged() && had[0].place != "worker" && !o.placeIsGone(had[0]) {
			back++
		}
	}
	if back > 0 && back == len(e.Added) && o.logsGrants(placeOf(e.Resource)) {
		o.run.violate("P10", "entry %v still waits, though its grants are back", e)
	}
}

// approvalCrossedAGrant reports whether an approval waits for a grant that came back while it was
// being asked for. The grant's event may have found no approval yet, which leaves it to the hourly job.
func (o *oracle) approvalCrossedAGrant() bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	return slices.ContainsFunc(o.run.store.entries(), func(e entryDoc) bool {
		return e.Outcome == "pending" && len(e.Added) > 0 && !slices.ContainsFunc(o.grants, func(h trackedGrant) bool {
			return e.names(h) && (!o.last(h).present || o.last(h).Time.Sub(e.Time) > stopWithin || e.Time.Sub(o.last(h).Time) > maxReadAge)
		})
	})
}

// addressIn returns the e-mail address in a member or a tombstone.
func addressIn(member string) string {
	address, _, _ := strings.Cut(member[strings.LastIndex(member, ":")+1:], "?")
	return address
}

// checkRecorded checks that each change of a write ends up as applied, which is what undo needs.
func (o *oracle) checkRecorded(w *write, journal []entryDoc) {
	for _, h := range slices.Concat(w.removed, w.added) {
		recorded := slices.ContainsFunc(journal, func(e entryDoc) bool {
			return e.Outcome == "applied" && e.Time.After(w.Time.Add(-maxReadAge)) && e.names(h)
		})
		// If the answer was lost and the grant then changed again, no read can tell what became of the write.
		erased := o.last(h).write != w || o.unreachable(h, w.Time) || h.isUserManaged() && o.changedSince(h.email(), w.Time.Add(-maxReadAge))
		if !recorded && !erased {
			o.run.violate("P5", "write %s changed %v, and the journal does not say so", w.Entry.InsertID, h)
		}
	}
}

// checkExplained checks that each removal which is the reactor's business has a decision.
func (o *oracle) checkExplained(w *write, journal []entryDoc) {
	for _, h := range w.removed {
		if !o.needsDecision(w, h) {
			continue
		}
		if w.mayGoUnseen && o.changedByOthersAfter(h, w) {
			continue
		}
		if !slices.ContainsFunc(journal, func(e entryDoc) bool {
			return e.Event == w.Entry.InsertID && e.Action == "restore" && (e.names(h) || len(e.changes()) == 0)
		}) && !o.foundGone(journal, h, w) {
			o.run.violate("P9", "the removal of %v by %s has no decision", h, w.Entry.InsertID)
		}
	}
}
