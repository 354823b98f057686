package plan

import (
	"cmp"
	"slices"
	"time"

	"iam-reactor/internal/audit"
	"iam-reactor/internal/decision"
	"iam-reactor/internal/policy"
)

// Cloud Logging runs behind the policy, and a write goes by names. So a grant that
// the reactor sends can land after a removal that stands, on a resource that was made
// again, or on an account's namesake. It takes such a grant back, however late,
// for as long as the log shows that the last word on it is the reactor's own.

// sentGrant is a grant that the reactor sent unasked, once or several times.
type sentGrant struct {
	policy.Grant
	first, last time.Time
}

// takeBack returns the verdict on a sent grant if it is to be removed, or would be but for a hold.
// The function wrong says whether the write that landed at a time was a mistake.
func (s *situation) takeBack(g sentGrant, wrong func(landed time.Time) bool) (Verdict, bool) {
	// Until then a write may yet land, or be missing from a read or from the log.
	settled := slices.MaxFunc(append(s.Ledger.TakenBack(g.Grant), g.last, s.Arrived), time.Time.Compare).Add(WriteSettleTimeout + Lag)
	if !s.Policy.Allows(g.Grant) {
		s.watch(settled)
		return Verdict{}, false
	}
	own := s.ownAddition(g)
	if own == nil {
		s.watch(Latest(g.last, s.Arrived).Add(ConfirmHorizon))
		return Verdict{}, false
	}
	if !wrong(own.Time) {
		return Verdict{}, false
	}
	v := s.permit(change{
		Verdict: Verdict{Grant: s.asSpelled(g.Grant), Reason: decision.Overtaken, Outcome: decision.Applied, Remove: true, Notable: true},
		action:  decision.TakeBack, present: true, proven: !s.mayHideWordAfter(own),
		answers: own.ID, since: Earliest(own.Time, Latest(g.first, g.last.Add(ClockSkew))), held: heldIn(own.Event),
	})
	switch {
	case v.Reason == decision.Held:
		s.watch(s.Ledger.HeldUntil(g.Grant))
		return v, true
	case v.Outcome == decision.Applied && !s.Timeline.reaches(s.Policy) && s.Now.Before(settled.Add(ConfirmHorizon)):
		// A write that the log does not show yet may have made the grant somebody else's.
		s.watch(settled.Add(ConfirmHorizon))
		return v, false
	}
	return v, v.Outcome == decision.Applied || v.Outcome == decision.Pending
}

// ownAddition returns the write in the log by which the reactor made a sent grant, or nil.
func (s *situation) ownAddition(g sentGrant) *write {
	// A later write of the reactor's answers something else.
	isTry := func(w audit.Event) bool { return s.IsSelf(w.Caller) && !g.last.Before(SettledBy(w.Time)) }
	next := s.Timeline.first(func(w *write) bool { return w.Time.After(g.last) })
	if next != nil && isTry(next.Event) && s.mayHideAddition(next, g.Grant) {
		return next
	}
	return wordOfTry(s.changesBy(g.Grant, "", false, g.first, isTry), g.last).by
}

// mayHideWordAfter reports whether somebody else has followed a write with one that does not show what it changed.
func (s *situation) mayHideWordAfter(own *write) bool {
	return slices.ContainsFunc(s.Timeline.writes, func(w *write) bool {
		return w.position < own.position && w.Delta == nil && !s.IsSelf(w.Caller)
	})
}

// mayHideAddition reports whether a write can have added a grant that is not among its changes. Its entry
// may have neither a delta nor a policy, or its baseline may be that of an earlier resource with this name.
func (s *situation) mayHideAddition(w *write, g policy.Grant) bool {
	if w.Delta == nil {
		return true
	}
	return w.derived && includes(w.Grants, g) && !includes(w.Delta.Added, g) && s.resourceOf(change{held: heldOn(w.Baseline)}).State == Recreated
}

// takeBackIfMisdirected is takeBack for a grant that may have reached another resource, or
// another account, than the one that the change was about. Only the log shows when a name changed hands.
func (s *situation) takeBackIfMisdirected(g sentGrant, meant change) (Verdict, bool) {
	meant.byName = false
	s.recheckResource(g.last)
	if s.resourceOf(meant).State == Recreated {
		return s.takeBack(g, func(time.Time) bool { return true })
	}
	id := s.accountOf(meant)
	_, managed := managedAccount(g.Member)
	if managed && (meant.uid == "" || id.State != Same) {
		s.watch(Latest(g.last, s.Arrived).Add(ConfirmHorizon))
	}
	if id.State != Recreated {
		return Verdict{}, false
	}
	uid := cmp.Or(meant.uid, id.holderAt(meant.namedAt, ""))
	return s.takeBack(g, func(landed time.Time) bool { return id.holderAt(landed, uid) != uid })
}

// recheckSent asks for the looks that show whether a grant which is about to be sent was misdirected.
func (s *situation) recheckSent(g policy.Grant) {
	s.recheckResource(s.Now)
	if _, managed := managedAccount(g.Member); managed {
		s.watch(s.Now.Add(Lag))
	}
}

// recheckResource asks for one more look at a resource that can be made again, once the
// log can show whether it was, by the time that a write landed.
func (s *situation) recheckResource(sent time.Time) {
	if due := sent.Add(WriteSettleTimeout + Lag); Inventoried(s.Place.Name) && s.Now.Before(due) {
		s.out.Wake = Earliest(s.out.Wake, due)
	}
}

// asSpelled returns a grant that the policy allows, with the condition's title and description that it has there.
func (s *situation) asSpelled(g policy.Grant) policy.Grant {
	grants := s.Policy.Grants()
	return grants[slices.IndexFunc(grants, func(other policy.Grant) bool { return other.Access() == g.Access() })]
}

// mayLandAfter reports whether the restore for a removal may have landed after t.
func mayLandAfter(removal decision.Removal, t time.Time) bool {
	return removal.Restored.Add(WriteSettleTimeout + ClockSkew).After(t)
}

// crosses reports whether a restore for an earlier removal may have landed after t.
func crosses(earlier decision.Removal, t time.Time) bool {
	return earlier.Time.Before(t) && mayLandAfter(earlier, t)
}
