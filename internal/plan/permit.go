package plan

import (
	"cmp"
	"errors"
	"slices"
	"strings"
	"time"

	"iam-reactor/internal/audit"
	"iam-reactor/internal/decision"
	"iam-reactor/internal/policy"
)

// change is the addition or removal of one grant, as some rule wants it. Restore,
// regrant, take-back, repair, approve and undo all put theirs to permit.
type change struct {
	// Verdict is what that rule makes of the grant by itself.
	Verdict
	action decision.Action
	// present says whether the policy has the grant.
	present bool

	// A change answers one word on the grant. That word is the log entry with the
	// id answers, if there is one, and no other may have come after the time since.
	answers string
	since   time.Time

	// The change is about the resource and the account that this record shows.
	// If it is zero, it is about whichever are there now.
	held
	// uid is the unique id of the member's account, if it is known.
	uid string

	// proven is set if Google's records bear the change out, and approved if a person takes it on themselves.
	proven, approved bool
}

// asOf returns a change that is about a grant's resource and account as they were at a time.
func asOf(t time.Time, g policy.Grant, uid string) change {
	return change{Verdict: Verdict{Grant: g}, uid: uid, held: heldOn(t)}
}

// permit is the one rule that every change to a live member's grant passes:
//
//   - only the last word on a grant is answered;
//   - what people have excluded, held, accepted, rejected or undone is left alone;
//   - another resource or account with the same name gets nothing;
//   - what Google's records do not prove waits for a person.
//
// The outcome is decision.Unknown while an answer is missing.
func (s *situation) permit(c change) Verdict {
	return s.onceAnswered(func() Verdict {
		if reason := s.obstacle(c); reason != "" {
			return stands(c.Grant, reason)
		}
		if c.Outcome == decision.Skipped {
			return c.Verdict
		}
		place, member := s.resourceOf(c), s.accountOf(c)
		switch {
		case place.ended():
			return stands(c.Grant, decision.ResourceRecreated)
		case member.ended():
			return stands(c.Grant, decision.AccountGone)
		}
		// A person can vouch for the resource, which they see. A namesake looks the same to them as the account.
		vouched := c.approved || c.proven && place.State == Same
		if c.Outcome == decision.Applied && (!vouched || member.State == Unknown) {
			return Verdict{Grant: c.Grant, Reason: decision.Unconfirmed, Outcome: decision.Pending, Remove: c.Remove, doubt: errors.Join(place.Err, member.Err)}
		}
		return c.Verdict
	})
}

// obstacle returns the reason not to make a change that the policy, its timeline or people's orders give.
func (s *situation) obstacle(c change) decision.Reason {
	switch {
	case s.Config.ExcludesMember(c.Grant.Member):
		return decision.Excluded
	// A policy has only the address. While the account is not live, nothing there is about it.
	case c.uid != "" && s.accountOf(c).ended():
		return decision.AccountGone
	case c.Remove && !c.present:
		return decision.AlreadyAbsent
	case s.superseded(c):
		return decision.Superseded
	case s.rejected(c):
		return decision.Rejected
	// Pausing or holding, and then undoing, is how an operator takes over.
	case c.action != decision.Undo && s.Ledger.Held(c.Grant, s.Now):
		return decision.Held
	case (c.action == decision.Restore || c.action == decision.Strip) && s.accepts(c.Grant):
		return decision.Accepted
	case c.Remove:
		return ""
	case c.present:
		return decision.AlreadyPresent
	case s.isSelfMember(c.Grant.Member):
		return decision.OwnGrant
	}
	return ""
}

func (s *situation) accepts(g policy.Grant) bool {
	_, accepted := s.Config.Accepts(s.Place, g, s.Now)
	return accepted
}

// superseded reports whether there is a later word on the grant than the one that the
// change answers. The reactor's own additions do not count, since they only answer earlier words.
func (s *situation) superseded(c change) bool {
	if c.since.IsZero() {
		return false
	}
	words, answered := s.Timeline.wordsOn(c.Grant, c.uid), s.Timeline.write(c.answers)
	// The ledger may have a removal that this read of the log does not reach.
	for _, r := range s.Ledger.RemovalsOf(c.Grant) {
		inLog := slices.ContainsFunc(words, func(w word) bool { return w.logged() && w.by.ID == r.Event })
		if !inLog && r.Event != c.answers && r.Follows(c.since) && !s.isAboutNamesake(c, word{grant: c.Grant, held: heldOn(r.Time)}) {
			return true
		}
	}
	return slices.ContainsFunc(words, func(w word) bool {
		if !w.logged() || w.by == answered || !w.removed && s.IsSelf(w.by.Caller) {
			return false
		}
		later := w.by.Time.After(c.since) || answered != nil && w.by.position < answered.position
		return later && !s.isAboutNamesake(c, w)
	})
}

// isAboutNamesake reports whether a word that names the address is about another account than the one that is to get
// the grant. A removal that was worked out is about whichever account had the address when the policy before was written.
func (s *situation) isAboutNamesake(c change, w word) bool {
	return c.uid != "" && !c.Remove && !w.grant.Member.Deleted() && s.accountOf(c).isOthers(w.namedAt, c.uid)
}

// isOthers reports whether the log shows that another account than uid had the address at a time.
func (id Identity) isOthers(t time.Time, uid string) bool {
	return cmp.Or(id.holderAt(t, uid), uid) != uid
}

// rejected reports whether an operator has refused to give the grant back, since the word that the change answers.
func (s *situation) rejected(c change) bool {
	return !c.Remove && slices.ContainsFunc(s.Journal, func(e decision.Entry) bool {
		return e.Reason == decision.Rejected && !e.Time.Before(c.heldAt) && slices.ContainsFunc(e.Left, isChangeOf(c.Grant))
	})
}

// isChangeOf returns a test for a journal entry's changes of a grant, live or as a tombstone.
func isChangeOf(g policy.Grant) func(decision.Change) bool {
	g = g.Live().Access()
	return func(c decision.Change) bool { return c.Role == g.Role && c.Live().Access() == g }
}

// mayBeRemade reports whether another resource can have taken the name of the one that the change is about.
// A container's id is never used again, and the log and the writer go by an account's unique id.
func (s *situation) mayBeRemade(c change) bool {
	return !c.heldAt.IsZero() && !s.Place.Name.IsContainer() && (s.Place.UID == "" || c.byName)
}

// resourceOf says whether the resource is the one that the change is about.
func (s *situation) resourceOf(c change) Answer {
	if c.policyOf != "" && s.Place.UID != "" && c.policyOf != s.Place.UID {
		return Answer{Identity: Identity{State: Recreated}}
	}
	if !s.mayBeRemade(c) {
		return Answer{Identity: Identity{State: Same}}
	}
	answer := s.ask(Question{Resource: true, Since: c.heldAt})
	if answer.State == Unknown && c.proven && s.Now.Sub(c.heldAt) < Lag {
		// A resource that the log shows just now is taken to be the same.
		answer.State = Same
	}
	return answer
}

// accountOf says whether the member is the account that is to get the grant.
func (s *situation) accountOf(c change) Answer {
	account, managed := managedAccount(c.Grant.Member)
	switch {
	case s.Missing[c.Grant.Member]:
		return Answer{Identity: Identity{State: Gone}}
	case c.Remove, account.Email == "", !managed && c.uid == "":
		return Answer{Identity: Identity{State: Same}}
	}
	account.UID = c.uid
	return s.ask(Question{Account: account, Since: c.namedAt})
}

// reversing returns the change that reverses one grant of a journal entry. The store is no
// proof, since operators can write it. So the change answers the log's own
// record of that write, and is proven only if there is one.
func (s *situation) reversing(e decision.Entry, v Verdict, action decision.Action, uid string) change {
	c := change{Verdict: v, action: action, present: s.has(v.Grant, uid), uid: uid, since: e.Time.Add(ClockSkew), held: heldOn(e.Time)}
	ours := s.changesBy(v.Grant, uid, !v.Remove, sentFrom(e), func(w audit.Event) bool { return s.isFrom(e, w) })
	if own := wordOfTry(ours, e.Time); own.logged() {
		c.answers, c.since, c.held, c.proven = own.by.ID, Earliest(c.since, own.by.Time), own.held, true
	}
	return c
}

// wordOfTry picks, from our own logged changes of a grant, the one made by a write that was last sent at a time. It is the first
// after that time. Failing that, it is an earlier try, or has an earlier time by Google's clock. With no change, it is zero.
func wordOfTry(ours []word, sent time.Time) word {
	var own word
	for _, own = range ours {
		if !own.by.Time.Before(sent) {
			break
		}
	}
	return own
}

// has reports whether the policy has the grant. The tombstone of an undeleted account counts, since it is about to turn back.
func (s *situation) has(g policy.Grant, uid string) bool {
	account, live := g.Member.Account()
	account.UID = uid
	return s.Policy.Allows(g) || live && uid != "" && s.Policy.Allows(policy.Grant{Role: g.Role, Member: account.Tombstone(), Condition: g.Condition})
}

// changesBy returns the logged additions or removals of a grant from a time on, oldest first, by the writes that a test accepts.
func (s *situation) changesBy(g policy.Grant, uid string, removed bool, from time.Time, accepts func(audit.Event) bool) []word {
	var found []word
	for _, w := range slices.Backward(s.Timeline.wordsOn(g, uid)) {
		if w.logged() && w.removed == removed && !w.by.Time.Before(from) && accepts(w.by.Event) {
			found = append(found, w)
		}
	}
	return found
}

// isFrom reports whether a write was made as a journal entry's would be: by the reactor, or by a command.
// A write that got no answer may have changed nothing, so some other operator's does not count for it.
func (s *situation) isFrom(e decision.Entry, w audit.Event) bool {
	byOperator := strings.EqualFold(w.Caller, e.Operator)
	byAnother := !byOperator && gotNoAnswer(e) && strings.Contains(cmp.Or(e.Operator, s.Config.Identity), "@")
	return s.IsSelf(w.Caller) || w.Tool() == audit.Reactor && !byAnother || w.UserAgent == "" && byOperator
}

// writeOf returns the first write in the log that may be a journal entry's.
func (s *situation) writeOf(e decision.Entry) *write {
	return s.Timeline.first(func(w *write) bool { return w.Time.After(e.Time) && s.isFrom(e, w.Event) })
}

// mayYetBeLogged reports whether it is too early to say that the log lacks a journal entry's write.
func (s *situation) mayYetBeLogged(e decision.Entry) bool {
	return s.Timeline.Unread == nil && s.writeOf(e) == nil && s.Now.Before(e.Time.Add(ConfirmHorizon))
}

func gotNoAnswer(e decision.Entry) bool { return e.Unanswered || e.Outcome == decision.Unknown }

// sentFrom returns the earliest time that Google can have given a journal entry's write.
func sentFrom(e decision.Entry) time.Time {
	if gotNoAnswer(e) {
		// The entry has the time of its last try, and an earlier one may have landed.
		return e.Time.Add(-Lag)
	}
	return e.Time.Add(-ClockSkew)
}

// TimelineFrom returns from when on a timeline is needed to decide about some journal entries.
func TimelineFrom(entries ...decision.Entry) time.Time {
	var from time.Time
	for _, e := range entries {
		from = Earliest(from, sentFrom(e))
		if e.Outcome == decision.Pending {
			from = Earliest(from, approvalAnswers(e))
		}
	}
	return from
}
