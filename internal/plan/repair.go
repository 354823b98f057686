package plan

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"iam-reactor/internal/audit"
	"iam-reactor/internal/decision"
	"iam-reactor/internal/policy"
)

// RepairOrder is an operator's command to put lost grants back.
type RepairOrder struct {
	Operator string
	// Approve includes the proven losses that would wait for approval, and Inferred the inferred ones.
	Approve, Inferred bool
}

// Covers reports whether the order asks for the repair of a loss with this verdict.
func (o RepairOrder) Covers(l Loss, v Verdict) bool {
	return v.Outcome == decision.Applied || v.Outcome == decision.Pending && o.approves(l)
}

func (o RepairOrder) approves(l Loss) bool {
	if l.Proven() {
		return o.Approve
	}
	return o.Inferred
}

// Assess returns a verdict for each loss, in their order: what the reactor would do about its
// removal, however old that is. An inferred loss is never Applied, and neither is one
// whose caller is not known. The verdicts count only once no question is left.
func (r Rules) Assess(losses []Loss, facts Facts, view View) ([]Verdict, []Question) {
	s := r.in(facts, view)
	verdicts := s.judgeLosses(losses, RepairOrder{})
	return verdicts, s.out.Needs
}

// judgeLosses takes the losses write by write, oldest first, as the reactor would have met them.
func (s *situation) judgeLosses(losses []Loss, order RepairOrder) []Verdict {
	// Beside each write, a lost grant counts as held unless its own loss has been found to stand.
	counts, index := map[policy.Grant]bool{}, map[policy.Grant]int{}
	for i, l := range losses {
		counts[l.Access()], index[l.Grant] = l.Proven(), i
	}
	decided := decidedByPeople(s.Journal)
	verdicts := make([]Verdict, len(losses))
	for _, in := range s.incidentsOf(losses) {
		for _, removal := range s.removals(in) {
			removal.settings.MaxAge = 2 * LogRetention
			removal.alsoHeld = func(g policy.Grant) bool { return counts[g] }
			i := index[removal.Grant]
			verdicts[i] = removal.judgeLate(decided[removal.Access()], losses[i].Removal.ID != "", order)
			if verdicts[i].Outcome == decision.Skipped {
				counts[removal.Access()] = false
			}
		}
	}
	return verdicts
}

// incidentsOf groups losses by the write that took them, oldest first.
func (s *situation) incidentsOf(losses []Loss) []Incident {
	var incidents []Incident
	type key struct {
		delta *policy.Delta
		id    string
	}
	position := map[key]int{}
	for _, l := range losses {
		e := s.removalOf(l)
		i, known := position[key{e.Delta, e.ID}]
		if !known {
			i, position[key{e.Delta, e.ID}] = len(incidents), len(incidents)
			incidents = append(incidents, Incident{Event: e, partial: l.Removal.Delta == nil})
		}
		incidents[i].Losses = append(incidents[i].Losses, l)
	}
	slices.SortStableFunc(incidents, func(a, b Incident) int { return a.Event.Time.Compare(b.Event.Time) })
	return incidents
}

// removalOf returns the write to judge a loss by. Where the log had none, it is the
// last that a reactor has recorded, or else one that took this grant alone.
func (s *situation) removalOf(l Loss) audit.Event {
	e := l.Removal
	if e.ID != "" {
		return e
	}
	if e.Delta == nil {
		e.Time, e.Delta = cmp.Or(l.HeldAt, s.Now.Add(-LogRetention)), &policy.Delta{Removed: []policy.Grant{l.Grant}}
	}
	// Cloud Asset's clock is not the log's, so any entry that has reached the log since counts as later.
	e.Time = Earliest(e.Time, l.HeldAt)
	for _, known := range s.Ledger.RemovalsOf(l.Grant) {
		if known.Event != "" && !known.Time.Before(e.Time) {
			e.ID, e.Time = known.Event, known.Time
		}
	}
	return e
}

// The reasons to let a removal stand that a later judge may be unable to find again.
var (
	// fromTheEntry are those that only its entry in the log can give.
	fromTheEntry = []decision.Reason{decision.RemovedByGoogle, decision.Swapped, decision.APIDisabled, decision.DefaultAccount}
	// byPeople are those that rest on what people did at the time.
	byPeople = []decision.Reason{decision.Undone, decision.Held, decision.TrustedCaller, decision.RepeatedByPerson}
)

// judgeLate judges a loss that was found after the fact. If its removal is not logged, its caller is not known.
func (r *removal) judgeLate(decided []decidedAt, logged bool, order RepairOrder) Verdict {
	if reason := r.ScreenPlace(r.Place); reason != "" {
		return stands(r.Grant, reason)
	}
	if i := slices.IndexFunc(decided, func(d decidedAt) bool { return !d.time.Before(r.HeldAt) }); i >= 0 {
		return stands(r.Grant, decided[i].reason)
	}
	switch {
	case !r.lost[r.Access()]:
		return stands(r.Grant, decision.Excluded)
	case r.Removal.Tool() == audit.Reactor && !r.IsTest() && (r.undone() || !r.IsSelf(r.Removal.Caller)):
		// An undo shows in the log even where its journal is on another machine.
		return stands(r.Grant, decision.Undone)
	case !logged && r.own.Outcome == decision.Skipped && slices.Contains(slices.Concat(fromTheEntry, byPeople), r.own.Reason):
		// A reactor has read the entry that is not at hand here.
		return stands(r.Grant, r.own.Reason)
	case !r.Proven() && !r.isDefault():
		return stands(r.Grant, decision.Unconfirmed)
	}
	c := r.change()
	c.present, c.proven = r.present, c.proven && logged
	c.approved = order.approves(r.Loss) && (logged || r.lacksOnlyCaller(c))
	return r.judgeChange(c)
}

// lacksOnlyCaller reports whether all that a removal without an entry leaves open is who made it, which is what
// an order's approval stands in for. Without the log, nothing shows that an account has no namesake,
// and only an unbroken history up to the live policy shows that the resource was not made again.
func (r *removal) lacksOnlyCaller(c change) bool {
	if _, managed := managedAccount(r.Member); managed {
		return false
	}
	historyIsBehind := r.Timeline.Unread != nil && !r.historyReaches
	return !r.mayBeRemade(c) || !historyIsBehind && r.resourceOf(c).State != Unknown
}

// decidedAt is a reason for which people let a grant's removal at some time stand.
type decidedAt struct {
	reason decision.Reason
	time   time.Time
}

// decidedByPeople finds such reasons in the journal. The table cannot tell, since holds end and ledgers forget.
func decidedByPeople(journal []decision.Entry) map[policy.Grant][]decidedAt {
	decided := map[policy.Grant][]decidedAt{}
	for _, e := range journal {
		for _, c := range e.Removed {
			if e.Action == decision.Undo && e.Outcome == decision.Applied {
				decided[c.Access()] = append(decided[c.Access()], decidedAt{decision.Undone, e.Time})
			}
		}
		for _, c := range e.Left {
			if e.Reason == decision.Rejected {
				c.Reason = decision.Rejected
			}
			if e.Action == decision.Restore && (c.Reason == decision.Rejected || slices.Contains(byPeople, c.Reason)) {
				decided[c.Access()] = append(decided[c.Access()], decidedAt{c.Reason, e.EventTime})
			}
		}
	}
	return decided
}

// Repair puts back the losses that were found at a time, as far as the order covers them. Each
// removal gets a decision of its own, so that undo can reverse one and leave the others.
func (r Rules) Repair(losses []Loss, found time.Time, o RepairOrder, facts Facts, view View) Outcome {
	s := r.in(facts, view)
	var triggers []decision.Trigger
	byTrigger := map[decision.Trigger][]Verdict{}
	behind := s.Timeline.endsBefore(view.Policy)
	for i, v := range s.judgeLosses(losses, o) {
		l := losses[i]
		if v.Outcome == decision.Pending && o.approves(l) {
			s.out.Err = fmt.Errorf("%s is left as it is, because Google does not show that the resource and the member are the ones from before its removal: "+
				"run this with access to Cloud Logging, or grant it by hand", l.Grant)
		}
		if v.Outcome != decision.Applied {
			continue
		}
		// With no entry since the loss was found, another etag means a write that the log does not show yet.
		etag := l.etagOnRecord(found)
		behind = behind || len(s.Timeline.writes) == 0 && etag != "" && etag != view.Policy.Etag
		trigger := TriggerOf(l.Removal)
		if l.Removal.ID == "" {
			// The ledger takes this for the time of the removal, which was no later than now.
			trigger = decision.Trigger{EventTime: view.Now}
			// What the log does not show yet may also be that the resource was made again.
			behind = behind || view.Now.Before(found.Add(Lag)) && s.mayBeRemade(change{held: l.held()})
		}
		if byTrigger[trigger] == nil {
			triggers = append(triggers, trigger)
		}
		byTrigger[trigger] = append(byTrigger[trigger], Verdict{Grant: l.Grant, Reason: decision.Repaired, Outcome: decision.Applied})
	}
	var decisions []decision.Decision
	for _, trigger := range triggers {
		base := decision.Decision{Action: decision.Restore, Trigger: trigger, Operator: o.Operator}
		decisions = append(decisions, decideOrdered(base, byTrigger[trigger])...)
	}
	return s.ordered(decisions, behind)
}
