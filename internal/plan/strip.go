package plan

import (
	"cmp"
	"slices"
	"time"

	"iam-reactor/internal/audit"
	"iam-reactor/internal/config"
	"iam-reactor/internal/decision"
	"iam-reactor/internal/policy"
	"iam-reactor/internal/resource"
)

// Strip describes the deleted members to remove from one policy.
type Strip struct {
	// Base is copied into every decision.
	Base   decision.Decision
	Mode   config.Mode
	Reason decision.Reason
	// Wants chooses among the policy's deleted members.
	Wants func(policy.Member) bool
}

// Strip decides about each wanted deleted member. It rests on nothing but the tombstone in
// the live policy. Undecided has those that a later look may yet strip.
func (r Rules) Strip(in Strip, facts Facts, view View) Outcome {
	s := r.in(facts, view)
	var verdicts []Verdict
	for _, g := range DeletedGrants(view.Policy, in.Wants) {
		v := s.onceAnswered(func() Verdict { return s.judgeTombstone(g, in.Reason) })
		decided := v.Outcome != decision.Unknown
		if decided {
			verdicts = append(verdicts, v)
		}
		if !decided || v.Reason == decision.Held || v.Reason == decision.ProjectDeleted {
			s.out.Undecided = append(s.out.Undecided, g)
		}
	}
	s.out.Decisions = decide(in.Base, in.Mode, verdicts)
	return s.out
}

func (s *situation) judgeTombstone(g policy.Grant, reason decision.Reason) Verdict {
	v := Verdict{Grant: g, Reason: reason, Outcome: decision.Applied, Remove: true}
	if s.mayBeLive(g) {
		return Verdict{Outcome: decision.Unknown}
	}
	var undone decision.Reason
	if len(s.Ledger.Undos(g)) > 0 {
		undone = decision.Undone
	}
	if reason := decision.First(undone, s.obstacle(change{Verdict: v, action: decision.Strip, present: true})); reason != "" {
		return stands(g, reason)
	}
	// The project is taken from the tombstone, since a message could name any.
	account, _ := g.Member.Tombstone()
	if project, ok := HomeOf(account); ok {
		switch home := s.ask(Question{Home: project}); {
		case home.State == Unknown:
			s.out.Err = cmp.Or(s.out.Err, home.Err)
			return Verdict{Outcome: decision.Unknown}
		case home.Home.State == resource.PendingDeletion:
			return stands(g, decision.ProjectDeleted)
		}
	}
	recent := slices.DeleteFunc(s.Ledger.WriteBacks(g), func(t time.Time) bool { return s.Now.Sub(t) >= day })
	if len(recent)+1 >= giveUpAt {
		v.Reason, v.Outcome = decision.Fight, decision.Pending
	}
	return v
}

// mayBeLive reports whether the tombstone may only be Google's lag: the account was
// undeleted and given this grant back just now, and the log shows no deletion since.
func (s *situation) mayBeLive(g policy.Grant) bool {
	account, _ := g.Member.Tombstone()
	return slices.ContainsFunc(s.Ledger.GivenBack(g.Live()), func(sent time.Time) bool {
		if s.Now.Sub(sent) >= Lag {
			return false
		}
		deletion, _ := s.ask(Question{Account: account, Since: sent}).Last(audit.MethodDeleteAccount, account)
		return !deletion.Time.After(sent)
	})
}

// TombstonesOf returns a test for the tombstones of some accounts.
func TombstonesOf(accounts ...policy.Account) func(policy.Member) bool {
	return func(m policy.Member) bool {
		account, ok := m.Tombstone()
		return ok && slices.ContainsFunc(accounts, account.Is)
	}
}

// DeletedGrants lists the grants of those deleted members that wants accepts.
func DeletedGrants(p policy.Policy, wants func(policy.Member) bool) []policy.Grant {
	var grants []policy.Grant
	for _, b := range p.Bindings {
		for _, m := range b.Members {
			if m.Deleted() && wants(m) {
				grants = append(grants, policy.Grant{Role: b.Role, Member: m, Condition: b.Condition})
			}
		}
	}
	slices.SortFunc(grants, policy.Compare)
	return slices.Compact(grants)
}

// HomeOf returns the project in an account's address.
func HomeOf(a policy.Account) (resource.Name, bool) {
	id, ok := a.Project()
	return resource.Project(id), ok && resource.Project(id).IsProject()
}

// StripDue returns when strip.delay ends at a place. It runs from the message's
// arrival, because a message can claim any time.
func (r Rules) StripDue(p resource.Place, arrived time.Time) time.Time {
	strip, _ := r.Config.At(p)
	if strip.Delay == 0 {
		return time.Time{}
	}
	return arrived.Add(strip.Delay)
}
