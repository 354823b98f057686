package plan

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"iam-reactor/internal/decision"
	"iam-reactor/internal/policy"
)

// Order is an operator's command about one journal entry.
type Order struct {
	Entry    decision.Entry
	Operator string
}

// Approve carries out a pending entry, as far as that still makes sense on the live policy.
func (r Rules) Approve(o Order, facts Facts, view View) Outcome {
	s, e := r.in(facts, view), o.Entry
	var verdicts []Verdict
	for i, wanted := range slices.Concat(e.Removed, e.Added) {
		c := change{
			Verdict: Verdict{Grant: wanted.Grant, Reason: wanted.Reason, Outcome: decision.Applied, Remove: i < len(e.Removed)},
			action:  e.Action, present: view.Policy.Allows(wanted.Grant), approved: true,
		}
		// A tombstone is stripped on the strength of the live policy alone.
		if e.Action != decision.Strip {
			c.answers, c.since, c.held = e.Event, approvalAnswers(e), heldOn(approvalAnswers(e))
		}
		if wanted.Member == e.Account.Member() {
			c.uid = e.Account.UID
		}
		v := s.permit(c)
		if v.Reason == decision.Held {
			return Outcome{Err: fmt.Errorf("%s is on hold: release it with iam-reactor hold --release, then approve again", v.Grant)}
		}
		verdicts = s.addOrdered(verdicts, v)
	}
	base := decision.Decision{Action: e.Action, Trigger: e.Trigger, Account: e.Account, Source: e.ID, Operator: o.Operator}
	return s.ordered(decideOrdered(base, verdicts), s.Timeline.endsBefore(view.Policy))
}

// approvalAnswers returns the time of the word that a pending entry answers.
func approvalAnswers(e decision.Entry) time.Time {
	if e.Action == decision.Restore && !e.EventTime.IsZero() {
		return e.EventTime
	}
	return e.Time
}

// orderRetry is how soon an order looks again at a log that is behind.
const orderRetry = 3 * time.Second

// ordered returns an order's outcome. While the log is behind the policy, somebody may have had a later
// word on a grant. So an order that would write, or that lacks its proof, first gives the log time to catch up.
func (s *situation) ordered(decisions []decision.Decision, behind bool) Outcome {
	acts := s.out.Err != nil || slices.ContainsFunc(decisions, func(d decision.Decision) bool { return d.Outcome == decision.Applied })
	if acts && behind && s.Timeline.Unread == nil && s.Now.Before(s.Arrived.Add(Lag)) {
		return Outcome{FollowUp: FollowUp{Wake: s.Now.Add(orderRetry)}}
	}
	s.out.Decisions = decisions
	return s.out
}

// addOrdered adds a verdict to an order's. An order cannot wait for approval, so what would is an error.
func (s *situation) addOrdered(verdicts []Verdict, v Verdict) []Verdict {
	switch {
	case v.Outcome == decision.Unknown:
	case v.Outcome == decision.Pending:
		s.out.Err = fmt.Errorf("%s is left as it is, because Google does not confirm the change: %w", v.Grant, v.doubt)
	case v.Reason == decision.ResourceRecreated:
		s.out.Err = LeftAlone(s.Place.Name, v.Reason)
	default:
		return append(verdicts, v)
	}
	return verdicts
}

// Undo reverses an applied entry, and leaves later changes alone. The accounts in undeleted
// are live again, so they get their grants back in place of their tombstones.
func (r Rules) Undo(o Order, undeleted map[policy.Account]bool, facts Facts, view View) Outcome {
	s, e := r.in(facts, view), o.Entry
	reversed := Reversed(e, facts.Journal)
	var verdicts []Verdict
	for i, made := range slices.Concat(e.Added, e.Removed) {
		v := Verdict{Grant: made.Grant, Reason: decision.UndoneByOperator, Outcome: decision.Applied, Remove: i < len(e.Added)}
		account, _ := made.Member.Tombstone()
		var c change
		switch {
		case reversed[made.Grant]:
			continue
		case undeleted[account]:
			v.Grant = v.Grant.Live()
			c = s.givingBack(e, v, decision.Undo, account.UID)
		case made.Member == e.Account.Member() && v.Remove:
			c = s.reversing(e, v, decision.Undo, e.Account.UID)
			c.present = view.Policy.Has(v.Grant)
		default:
			c = s.reversing(e, v, decision.Undo, "")
			c.present = view.Policy.Has(v.Grant) || !v.Remove && c.present
		}
		// Where Google's entry for the write does not list its changes, the operator's preview stands in.
		if w := s.writeOf(e); w != nil && (w.Delta == nil || w.partial) {
			c.approved = true
		}
		v = s.permit(c)
		if v.Outcome == decision.Applied && s.regrantDecides(e, v.Grant) {
			v = stands(v.Grant, decision.Superseded)
		}
		v.doubt = cmp.Or(v.doubt, s.whyUnproven(e))
		verdicts = s.addOrdered(verdicts, v)
	}
	base := decision.Decision{Action: decision.Undo, Trigger: decision.Trigger{Caller: o.Operator}, Account: e.Account, Source: e.ID, Operator: o.Operator}
	return s.ordered(decideOrdered(base, verdicts), !s.Timeline.reaches(view.Policy))
}

// regrantDecides reports whether an undelete has given a strip's grant back, or asks for approval to.
func (s *situation) regrantDecides(strip decision.Entry, g policy.Grant) bool {
	return slices.ContainsFunc(s.Journal, func(e decision.Entry) bool {
		acts := e.Outcome == decision.Applied || e.Outcome == decision.Unknown || e.Outcome == decision.Pending
		return e.Action == decision.Regrant && e.Source == strip.ID && acts && slices.ContainsFunc(e.Added, isChangeOf(g))
	})
}

// whyUnproven says why the timeline may lack a journal entry's change.
func (s *situation) whyUnproven(e decision.Entry) error {
	switch {
	case s.Timeline.Unread != nil:
		return s.Timeline.Unread
	case s.mayYetBeLogged(e):
		return errors.New("the write is not in Cloud Logging yet, so try again later")
	}
	return errors.New("no write in Cloud Logging made it, so the journal entry may have been altered, or credited with somebody else's change")
}

// Reversed returns those of an entry's grants that an undo in the journal has reversed.
func Reversed(entry decision.Entry, journal []decision.Entry) map[policy.Grant]bool {
	undone := map[policy.Grant]bool{}
	for _, e := range journal {
		if e.Action == decision.Undo && e.Source == entry.ID && e.Outcome == decision.Applied {
			for _, c := range e.Changes() {
				undone[c.Grant] = true
			}
		}
	}
	reversed := map[policy.Grant]bool{}
	for _, c := range entry.Changes() {
		if undone[c.Grant] || undone[c.Live()] {
			reversed[c.Grant] = true
		}
	}
	return reversed
}
