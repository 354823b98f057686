package writer

import (
	"context"
	"slices"
	"time"

	"iam-reactor/internal/decision"
	"iam-reactor/internal/evidence"
	"iam-reactor/internal/plan"
	"iam-reactor/internal/policy"
	"iam-reactor/internal/resource"
)

const notShown = "there was no answer, and the policy does not show it"

// settleByReading works out from a fresh read what became of unanswered
// writes: this replica's, or those of one that died. A read that began soon after a
// write is ignored, because a stale policy from before a wipe looks like the repaired one.
func (w *worker) settleByReading(snap *snapshot, began time.Time) error {
	// An entry that was sent again with the current etag can yet take effect, whatever became of its earlier attempts.
	mayLand := map[string]bool{}
	for _, a := range snap.ledger.Attempts {
		for _, id := range a.Entries {
			mayLand[id] = mayLand[id] || a.Etag == snap.policy.Etag && began.Sub(a.Sent) <= plan.WriteSettleTimeout
		}
	}
	var s settlement
	for _, a := range snap.ledger.Attempts {
		age := began.Sub(a.Sent)
		moved, expired := a.Etag != snap.policy.Etag, age > plan.WriteSettleTimeout
		if !expired && (!moved || age <= plan.Staleness) {
			continue
		}
		entries, err := w.store.Entries(w.calls, a.Entries...)
		if err != nil {
			return err
		}
		if !moved {
			s.failed, s.ended = append(s.failed, withError(entries, notShown)...), append(s.ended, a)
			continue
		}
		open := 0
		for _, e := range entries {
			shown, err := w.shownBy(w.calls, snap.policy, e)
			if err != nil {
				return err
			}
			if !mayLand[e.ID] && (expired || len(shown.Changes()) == len(e.Changes())) {
				s.addShown(e, shown, snap.place)
			} else {
				open++
			}
		}
		if open == 0 {
			s.ended = append(s.ended, a)
		}
	}
	if len(s.ended)+len(s.applied) == 0 {
		return nil
	}
	var err error
	snap.ledger, err = w.settle(w.calls, snap.ledger, s)
	return err
}

// addShown settles an entry by what a policy shows of it, once its write can no longer
// change that policy. If only some of its changes show, others may have been reversed
// since, so it keeps those that do: they can then be undone, and the rest decided again.
func (s *settlement) addShown(e, shown decision.Entry, place resource.Place) {
	e.Unanswered, shown.Unanswered = true, true
	switch {
	case e.ResourceUID != place.UID && e.ResourceUID != "" && place.UID != "":
		// This policy is a namesake's, and says nothing about that write.
		s.failed = append(s.failed, withError([]decision.Entry{e}, "the account was deleted")...)
	case len(shown.Changes()) == 0:
		s.failed = append(s.failed, withError([]decision.Entry{e}, notShown)...)
	default:
		shown.Reason = decision.Foremost(shown.Changes())
		s.applied = append(s.applied, shown)
	}
}

// shownBy cuts an entry down to the changes that the policy shows as made. A read cannot
// tell who made them, so nothing is granted or taken back on the strength of this alone.
func (w *worker) shownBy(ctx context.Context, p policy.Policy, e decision.Entry) (decision.Entry, error) {
	var failed error
	e.Removed = slices.DeleteFunc(slices.Clone(e.Removed), func(c decision.Change) bool {
		account, deleted := c.Member.Tombstone()
		if p.Has(c.Grant) || !deleted || account.UID == "" || !p.Has(c.Live()) {
			return p.Has(c.Grant)
		}
		// An undelete turns a tombstone back into the grant. In doubt the grant is a namesake's, so that the strip stays on record.
		id := evidence.Account(ctx, w.cloud, account, time.Time{})
		if id.Failed {
			failed = id.Err
		}
		return id.State == plan.Same
	})
	e.Added = slices.DeleteFunc(slices.Clone(e.Added), func(c decision.Change) bool { return !p.Allows(c.Grant) })
	return e, failed
}
