package plan

import (
	"slices"
	"time"

	"iam-reactor/internal/agents"
	"iam-reactor/internal/audit"
	"iam-reactor/internal/config"
	"iam-reactor/internal/decision"
	"iam-reactor/internal/policy"
)

const (
	// fightAt is the removal in a week from which a restore is called a fight,
	// and giveUpAt the removal in a day from which it waits for approval.
	fightAt  = 3
	giveUpAt = 10
	// workloadGrace lets an apply that destroys and creates a binding finish.
	workloadGrace = 5 * time.Minute
)

// row is one line of the restore table.
type row struct {
	reason  decision.Reason
	outcome decision.Outcome
	fits    func(*removal) bool
}

// The restore table says whether a removal was meant. The first row that fits decides.
var (
	// callerRows come first, among permit's own reasons, in the order of decision.Reasons.
	callerRows = []row{
		{decision.OwnWrite, decision.Skipped, func(r *removal) bool { return r.IsSelf(r.Removal.Caller) }},
		{decision.RemovedByGoogle, decision.Skipped, func(r *removal) bool { return r.Removal.Caller == agentManager }},
		{decision.TestGrant, decision.Skipped, func(r *removal) bool { return r.IsTest() }},
		{decision.Undone, decision.Skipped, (*removal).undone},
		{decision.TrustedCaller, decision.Skipped, func(r *removal) bool { return r.settings.Trusts(r.Removal.Caller) }},
	}
	grantRows = []row{
		{decision.AccountGone, decision.Skipped, (*removal).becameTombstone},
		{decision.Swapped, decision.Skipped, (*removal).replaced},
		// One apply's unrelated changes arrive as one write, so another role does not make up
		// for a default one. And a partial baseline does not prove that the other role is new.
		{decision.Swapped, decision.Pending, func(r *removal) bool { return r.traded() && (r.isDefault() || r.partial) }},
		{decision.Swapped, decision.Skipped, (*removal).traded},
		{decision.APIDisabled, decision.Skipped, (*removal).apisOff},
		{decision.RepeatedByPerson, decision.Skipped, (*removal).repeatedByPerson},
		{decision.DefaultAccount, decision.Pending, func(r *removal) bool { return r.ofDefaultAccount() && r.wipe && r.gaveAnotherRole() }},
		{decision.DefaultAccount, decision.Skipped, func(r *removal) bool { return r.ofDefaultAccount() && !r.editorWiped() }},
		{decision.Stale, decision.Pending, func(r *removal) bool { return r.Now.Sub(r.Removal.Time) > r.settings.MaxAge+r.grace() }},
		{decision.Protected, decision.Applied, (*removal).protected},
		{decision.WorkloadIdentity, decision.Pending, func(r *removal) bool { return r.Role == policy.WorkloadIdentityUser }},
		{decision.Sensitive, decision.Pending, func(r *removal) bool { return !r.isDefault() && (agents.Sensitive(r.Role) || r.isForeign(r.Member)) }},
		{decision.AgentRemoved, decision.Applied, (*removal).needed},
		{decision.ExtraGrant, decision.Pending, func(*removal) bool { return true }},
	}
)

// removal is one of an incident's losses, in one situation.
type removal struct {
	*situation
	*wholeWrite
	Loss
	present bool
	// own is the ledger's record of this removal, and others are the grant's other confirmed removals.
	own    decision.Removal
	others []decision.Removal
}

// wholeWrite is what all of an incident's removals have in common.
type wholeWrite struct {
	settings      config.Restore
	lost          map[policy.Grant]bool
	wipe, partial bool
	apis          []Question
	// alsoHeld reports whether a grant that the live policy lacks counts as held beside this write.
	alsoHeld func(policy.Grant) bool
}

func (s *situation) removals(in Incident) []*removal {
	lost := s.Lost(s.Place, *in.Event.Delta)
	whole := &wholeWrite{
		lost: accessSet(lost), wipe: isWipe(s.Place, in.Event, lost, s.Policy), partial: in.partial,
		alsoHeld: func(policy.Grant) bool { return false },
	}
	_, whole.settings = s.Config.At(s.Place)
	if !in.partial {
		whole.apis = APIsOf(s.Place, in.Event.Delta.Removed)
	}
	removals := make([]*removal, len(in.Losses))
	for i, l := range in.Losses {
		l.Removal = in.Event
		r := &removal{situation: s, wholeWrite: whole, Loss: l, present: s.Policy.Allows(l.Grant)}
		for _, known := range s.Ledger.RemovalsOf(l.Grant) {
			if known.Event == in.Event.ID {
				r.own = known
			} else {
				r.others = append(r.others, known)
			}
		}
		removals[i] = r
	}
	return removals
}

// change returns the restore of the grant, for which the table has yet to give a verdict.
func (r *removal) change() change {
	return change{
		Verdict: Verdict{Grant: r.Grant}, action: decision.Restore,
		answers: r.Removal.ID, since: r.Removal.Time, proven: r.Proven(),
		held: r.held(),
	}
}

// judge returns the verdict on the grant, if the policy has it or if it does not.
func (r *removal) judge(present bool) Verdict {
	c := r.change()
	c.present = present
	return r.judgeChange(c)
}

func (r *removal) judgeChange(c change) Verdict {
	return r.onceAnswered(func() Verdict {
		if reason := decision.First(r.firstOf(callerRows).reason, r.obstacle(c)); reason != "" {
			return stands(r.Grant, reason)
		}
		c.Verdict = r.verdictOf(r.firstOf(grantRows))
		if c.approved && c.Outcome == decision.Pending {
			c.Outcome = decision.Applied
		}
		return r.permit(c)
	})
}

func (r *removal) firstOf(rows []row) row {
	for _, row := range rows {
		if row.fits(r) {
			return row
		}
	}
	return row{}
}

// verdictOf adds to a row whether people should hear of it, and whether it is a fight.
func (r *removal) verdictOf(row row) Verdict {
	v := Verdict{Grant: r.Grant, Reason: row.reason, Outcome: row.outcome, Notable: row.outcome != decision.Skipped}
	switch {
	case row.reason == decision.RepeatedByPerson:
		v.Notable = true
	case row.reason == decision.DefaultAccount:
		v.Notable = v.Notable || r.Role == policy.Editor && r.gaveEditor()
	case row.reason == decision.Swapped:
		v.Notable = v.Notable || !r.replaced() && r.agent().Needs(r.Role)
	case row.outcome != decision.Applied:
	case r.isNthWithin(giveUpAt, day):
		v.Reason, v.Outcome = decision.Fight, decision.Pending
	case r.isNthWithin(fightAt, decision.FightWindow):
		v.Reason, v.Notable = decision.Fight, !r.fightTold()
	}
	return v
}

func (r *removal) grace() time.Duration {
	grace, protected := r.Config.Protects(r.Place.Spellings(), r.Grant)
	if !protected && r.Role == policy.WorkloadIdentityUser {
		return workloadGrace
	}
	return grace
}

// undone covers the undo's own write, whoever's credentials made it, and every removal before it.
func (r *removal) undone() bool {
	ours := r.Removal.Tool() == audit.Reactor || r.Removal.UserAgent == ""
	return slices.ContainsFunc(r.Ledger.Undos(r.Grant), func(undo time.Time) bool {
		return r.Removal.Time.Before(undo) || ours && r.Removal.Time.Sub(undo) < WriteSettleTimeout
	})
}

// becameTombstone reports whether the write only seems to remove the grant. Its account was
// deleted after the baseline, and the write kept the tombstone, which an undelete turns back.
func (r *removal) becameTombstone() bool {
	return slices.ContainsFunc(r.Removal.Delta.Added, func(g policy.Grant) bool {
		was, ok := g.Member.Tombstone()
		return ok && was.UID != "" && g.Live().Access() == r.Access() && r.accountOf(r.change()).holderAt(r.held().namedAt, "") == was.UID
	})
}

// replaced reports whether the member holds a grant that does the removed one's job:
// the same role without a condition, or a role that the catalogue offers in its place.
func (r *removal) replaced() bool {
	roles := []policy.Role{r.Role}
	if replacement, ok := r.agent().Replacement(r.Role); ok {
		roles = append(roles, replacement)
	}
	holds := slices.ContainsFunc(roles, func(role policy.Role) bool {
		other := policy.Grant{Role: role, Member: r.Member}
		if r.lost[other] {
			return other != r.Access() && r.Policy.Allows(other) && !r.isRestored(other)
		}
		return r.Policy.Allows(other) || r.alsoHeld(other)
	})
	return holds || r.traded() && r.isDefault() && slices.ContainsFunc(r.Removal.Delta.Added, func(g policy.Grant) bool {
		return g.Member == r.Member && g.Condition.Expression == "" && r.agent().WorksWith(g.Role)
	})
}

// isRestored reports whether another grant that this write took is back only because a restore came first.
// That takes a restore that was sent, and a log that shows no word of anybody else's on the grant.
func (r *removal) isRestored(g policy.Grant) bool {
	sent := slices.ContainsFunc(r.Ledger.RemovalsOf(g), func(o decision.Removal) bool { return mayLandAfter(o, r.Removal.Time) })
	return sent && r.Timeline.Unread == nil && !r.superseded(change{Verdict: Verdict{Grant: g}, answers: r.Removal.ID, since: r.Removal.Time})
}

// traded reports whether the write took from this member alone, and gave it another role.
func (r *removal) traded() bool {
	return r.gaveAnotherRole() && !slices.ContainsFunc(r.Removal.Delta.Removed, func(g policy.Grant) bool { return g.Member != r.Member })
}

func (r *removal) gaveAnotherRole() bool {
	return slices.ContainsFunc(r.Removal.Delta.Added, func(g policy.Grant) bool { return g.Member == r.Member && g.Role != r.Role })
}

// apisOff reports whether the write took nothing but default grants, from agents whose API is off.
func (r *removal) apisOff() bool {
	return len(r.apis) > 0 && !slices.ContainsFunc(r.apis, func(q Question) bool { return !r.ask(q).Off })
}

func (r *removal) repeatedByPerson() bool {
	follows := func(restore time.Time) bool {
		since := r.Removal.Time.Sub(restore)
		return since > -ClockSkew && since <= day && r.isSameSince(restore)
	}
	// A restore that got no answer may have been sent again after this removal.
	return r.Removal.ByHand() && r.Removal.Delta.Len() == 1 && slices.ContainsFunc(r.others, func(o decision.Removal) bool {
		return o.Time.Before(r.Removal.Time) && (follows(o.Restored) || follows(o.FirstRestored))
	})
}

func (r *removal) ofDefaultAccount() bool {
	_, ok := agents.DefaultAccount(r.Member)
	return ok
}

// editorWiped reports whether the member lost Editor in a wipe that did more than take Editor
// away. A pipeline's second apply removes only what was restored after its first, so that counts too.
func (r *removal) editorWiped() bool {
	d := r.Removal.Delta
	lost := slices.ContainsFunc(d.Removed, func(g policy.Grant) bool { return g.Role == policy.Editor && g.Member == r.Member })
	more := len(d.Added) > 0 || slices.ContainsFunc(d.Removed, func(g policy.Grant) bool { return g.Role != policy.Editor })
	return r.wipe && lost && (more || slices.ContainsFunc(r.others, r.repairedCallersWipe))
}

// repairedCallersWipe reports whether the restore for another removal made up for an earlier write of this caller's.
// That can also be a write which the restore crossed, and whose own message may not have come yet.
func (r *removal) repairedCallersWipe(o decision.Removal) bool {
	// A restore that got no answer is recorded as superseded once this write has followed it.
	stood := o.Outcome == decision.Skipped && o.Reason != decision.Superseded
	switch {
	case !o.Time.Before(r.Removal.Time), o.Restored.IsZero(), stood:
		return false
	case o.By(r.Removal.Caller):
		return true
	}
	words := r.timelineSince(o.Time).wordsOn(r.Grant, "")
	for i := 1; i < len(words); i++ {
		restore, wipe := words[i-1], words[i]
		repaired := wipe.logged() && wipe.removed && restore.logged() && r.IsSelf(restore.by.Caller)
		if repaired && wipe.by.Caller == r.Removal.Caller && wipe.by.Time.Before(r.Removal.Time) {
			return true
		}
	}
	return false
}

func (r *removal) gaveEditor() bool {
	return slices.ContainsFunc(r.Removal.Delta.Added, func(g policy.Grant) bool { return g.Role == policy.Editor })
}

func (r *removal) agent() agents.Agent {
	agent, _ := agents.Lookup(r.Member)
	return agent
}

func (r *removal) isDefault() bool { return IsDefaultGrant(r.Place, r.Grant) }

func (r *removal) protected() bool {
	_, ok := r.Config.Protects(r.Place.Spellings(), r.Grant)
	return ok
}

func (r *removal) needed() bool {
	return r.isDefault() || r.wipe && (r.agent().Needs(r.Role) || r.ofDefaultAccount() && r.Role == policy.Editor)
}

// notInFight are the reasons of removals that are the reactor's or an operator's, or of another resource's or account's grant.
var notInFight = []decision.Reason{decision.Undone, decision.OwnWrite, decision.ResourceRecreated, decision.AccountGone}

// isNthWithin reports whether this is at least the grant's nth confirmed removal within
// some time. A loss that a repair found without a log entry is not one of them.
func (r *removal) isNthWithin(n int, window time.Duration) bool {
	times := []time.Time{r.Removal.Time}
	for _, o := range r.others {
		if age := r.Removal.Time.Sub(o.Time); age >= 0 && age < window && o.Event != "" && !slices.Contains(notInFight, o.Reason) {
			times = append(times, o.Time)
		}
	}
	slices.SortFunc(times, time.Time.Compare)
	return len(times) >= n && r.isSameSince(times[len(times)-n])
}

// isSameSince reports whether what the ledger has from a time is about this very resource and account. It goes by their names.
func (r *removal) isSameSince(t time.Time) bool {
	then := asOf(t, r.Grant, "")
	return r.resourceOf(then).State != Recreated && r.accountOf(then).State != Recreated
}

func (r *removal) fightTold() bool {
	return slices.ContainsFunc(r.others, func(o decision.Removal) bool {
		return o.Reason == decision.Fight && o.Told && r.Removal.Time.Sub(o.Time) < decision.FightWindow
	})
}
