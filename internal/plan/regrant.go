package plan

import (
	"cmp"
	"slices"
	"time"

	"iam-reactor/internal/agents"
	"iam-reactor/internal/audit"
	"iam-reactor/internal/decision"
	"iam-reactor/internal/policy"
)

// Regrant describes what strips took from an account that has been undeleted, at one place.
type Regrant struct {
	// Base names the account, and is copied into every decision.
	Base decision.Decision
	// Strips are the journal's strips of the account there, answered or not.
	Strips []decision.Entry
	// Regrants include those that are on record as failed, since a try that got no answer may have landed.
	Regrants []decision.Entry
	// SinceLastLook is how long ago the policy was last read for this undelete. It is zero if it was not.
	SinceLastLook time.Duration
}

// sentFor lists the grants that were sent in answer to a strip, whatever its own entry says by now.
func (in Regrant) sentFor(strip decision.Entry) []policy.Grant {
	var grants []policy.Grant
	for _, e := range in.Regrants {
		if e.Source == strip.ID {
			grants = append(grants, decision.Grants(e.Added)...)
		}
	}
	slices.SortFunc(grants, policy.Compare)
	return slices.Compact(grants)
}

// Regrant decides which of the stripped grants the account gets back, and takes back those that went astray.
func (r Rules) Regrant(in Regrant, facts Facts, view View) Outcome {
	s, account, mode := r.in(facts, view), in.Base.Account, r.Mode(facts.Place, decision.Regrant)
	var takeBacks []Verdict
	for _, strip := range in.Strips {
		for _, g := range in.sentFor(strip) {
			if back, due := s.misdirectedRegrant(strip, g, account.UID); due && !slices.Contains(takeBacks, back) {
				takeBacks = append(takeBacks, back)
			}
		}
		var verdicts []Verdict
		for _, g := range LostBy(account, strip) {
			if view.Ledger.Regranted(strip, g) && !s.missedAccount(strip, g, account.UID) {
				continue
			}
			if v := s.onceAnswered(func() Verdict { return s.judgeStripped(in, strip, g) }); v.Outcome != decision.Unknown {
				verdicts = append(verdicts, v)
				if inMode(mode, v.Outcome) == decision.Applied {
					s.recheckResource(view.Now)
				}
			}
		}
		base := in.Base
		base.Source = strip.ID
		s.out.Decisions = append(s.out.Decisions, decide(base, mode, verdicts)...)
	}
	reversal := in.Base
	reversal.Action = decision.TakeBack
	s.out.Decisions = append(s.out.Decisions, decide(reversal, mode, takeBacks)...)
	return s.out
}

// judgeStripped returns the verdict on a grant that a strip took. Its outcome is decision.Unknown if a later look has to decide.
func (s *situation) judgeStripped(in Regrant, strip decision.Entry, g policy.Grant) Verdict {
	c := s.givingBack(strip, Verdict{Grant: g, Reason: decision.AccountUndeleted, Outcome: decision.Applied}, decision.Regrant, in.Base.Account.UID)
	c.proven = c.proven && !s.cameByMistake(in, strip, g)
	if c.proven && agents.Sensitive(g.Role) {
		c.Reason, c.Outcome = decision.Sensitive, decision.Pending
	}
	v := s.permit(c)
	if v.Reason == decision.Superseded && v.Outcome == decision.Skipped && !s.accountOf(c).Logged {
		// Without the address's history, the later word may as well be about a namesake.
		v.Outcome = decision.Pending
		if c.present {
			v = stands(g, decision.AlreadyPresent)
		}
	}
	switch unsureUntil := Latest(s.presenceUnsureUntil(in, strip, c, v), s.proofUnsureUntil(strip, v)); {
	case v.Outcome == decision.Unknown:
	case v.Reason == decision.AccountGone:
		// It may be undeleted once more, or IAM may be slow to show it.
		s.watch(s.Arrived.Add(ConfirmHorizon))
	case s.Now.Before(unsureUntil):
		s.watch(unsureUntil)
	default:
		return v
	}
	return Verdict{Outcome: decision.Unknown}
}

// presenceUnsureUntil returns until when it is too early to leave a grant that the policy seems to have.
// The read may be from before the strip, or show the grant of a namesake that has just been deleted.
func (s *situation) presenceUnsureUntil(in Regrant, strip decision.Entry, c change, v Verdict) time.Time {
	if v.Outcome != decision.Skipped || !c.present {
		return time.Time{}
	}
	undelete, _ := s.accountOf(c).Last(audit.MethodUndeleteAccount, in.Base.Account)
	since := Latest(s.Arrived, undelete.Time)
	if in.SinceLastLook < Staleness {
		// After a pause or an outage this may be the only read, and one read can be stale.
		since = s.Now
	}
	return Latest(strip.Time.Add(WriteSettleTimeout+Staleness), since.Add(Lag))
}

// proofUnsureUntil returns until when it is too early to go by a verdict that the strip's entry in the log could change.
func (s *situation) proofUnsureUntil(strip decision.Entry, v Verdict) time.Time {
	unproven := v.Reason == decision.Unconfirmed
	// Until the log has the strip, an earlier try or an earlier strip may be taken for it.
	mistaken := v.Reason == decision.Superseded
	switch {
	case (unproven || mistaken) && s.mayYetBeLogged(strip):
		return strip.Time.Add(ConfirmHorizon)
	case unproven && strip.Outcome == decision.Unknown:
		// The strip may have failed, which a later read settles.
		return s.Now.Add(Lag)
	}
	return time.Time{}
}

// regrantOf returns what was sent in answer to one grant of a strip, and reports whether anything was.
func (s *situation) regrantOf(strip decision.Entry, g policy.Grant) (sentGrant, bool) {
	sent := s.Ledger.GivenBackFor(strip.ID, g)
	if len(sent) == 0 {
		return sentGrant{}, false
	}
	return sentGrant{g, sent[0].Add(-ClockSkew), sent[len(sent)-1]}, true
}

// misdirectedRegrant takes back the regrant of a stripped grant, if it reached another resource or account.
func (s *situation) misdirectedRegrant(strip decision.Entry, g policy.Grant, uid string) (Verdict, bool) {
	sent, wasSent := s.regrantOf(strip, g)
	if !wasSent {
		return Verdict{}, false
	}
	return s.takeBackIfMisdirected(sent, asOf(strip.Time, g, uid))
}

// missedAccount reports whether a grant's last regrant went to a namesake, and so is still due to the account, which is live.
func (s *situation) missedAccount(strip decision.Entry, g policy.Grant, uid string) bool {
	sent, wasSent := s.regrantOf(strip, g)
	if !wasSent {
		return false
	}
	// A regrant that got no answer may have been credited with somebody else's write.
	anybodys := s.changesBy(g, uid, false, sent.first, func(audit.Event) bool { return true })
	landed := cmp.Or(s.ownAddition(sent), wordOfTry(anybodys, sent.last).by)
	if landed == nil || landed.Time.Before(sent.last) && s.Now.Before(sent.last.Add(Lag)) {
		// The log may not show the last try yet.
		s.watch(sent.last.Add(ConfirmHorizon))
		return false
	}
	id := s.accountOf(asOf(strip.Time, g, uid))
	return id.State == Same && id.isOthers(landed.Time, uid)
}

// cameByMistake reports whether the account had a stripped grant only through a regrant that
// was meant for a namesake. It was then deleted before that could be taken back.
func (s *situation) cameByMistake(in Regrant, strip decision.Entry, g policy.Grant) bool {
	sends := slices.DeleteFunc(s.Ledger.GivenBack(g), func(sent time.Time) bool { return !sent.Before(strip.Time) })
	if len(sends) == 0 {
		return false
	}
	sent, uid := sends[len(sends)-1], in.Base.Account.UID
	isThatSend := func(own decision.Entry) bool {
		return slices.ContainsFunc(s.Ledger.GivenBackFor(own.Source, g), sent.Equal)
	}
	if slices.ContainsFunc(in.Regrants, isThatSend) {
		return false
	}
	words := s.timelineSince(sent).wordsOn(g, "")
	i := slices.IndexFunc(words, func(w word) bool { return w.logged() && !w.removed && w.by.Time.Before(strip.Time) })
	if i < 0 || !s.IsSelf(words[i].by.Caller) || words[i].by.Time.After(sent.Add(WriteSettleTimeout)) {
		return false
	}
	return s.accountOf(asOf(sent, g, uid)).holderAt(words[i].by.Time, "") == uid
}

// givingBack is reversing for a stripped grant of an account that is live again.
func (s *situation) givingBack(strip decision.Entry, v Verdict, action decision.Action, uid string) change {
	c := s.reversing(strip, v, action, uid)
	words := s.Timeline.wordsOn(v.Grant, uid)
	proof := slices.IndexFunc(words, func(w word) bool { return w.logged() && w.by.ID == c.answers })
	if w := s.writeOf(strip); !c.proven && w != nil && w.Delta == nil {
		// Some entries have neither a delta nor a policy. Cloud Asset may have the grant from just before.
		proof = slices.IndexFunc(words, func(word word) bool { return !word.logged() && !word.heldAt.After(w.Time) })
	}
	if proof < 0 || c.present {
		return c
	}
	c.held, c.proven = words[proof].held, true
	if !words[proof].grant.Member.Deleted() {
		// A record that has only the address proves the grant for whichever account had it then. And
		// the write was a strip only if that account had been deleted.
		id := s.accountOf(c)
		c.proven = id.holderAt(c.namedAt, uid) == uid && id.wasDeleted(uid, sentFrom(strip).Add(-Lag), strip.Time.Add(ClockSkew))
	}
	return c
}

// LostBy lists the grants that a strip took from the account, as they read while it is live.
func LostBy(account policy.Account, strip decision.Entry) []policy.Grant {
	var grants []policy.Grant
	for _, c := range strip.Removed {
		if was, ok := c.Member.Tombstone(); ok && was.UID == account.UID {
			grants = append(grants, c.Live())
		}
	}
	return grants
}

// AccountIn returns the account with a unique id, as one of a strip's tombstones names it.
func AccountIn(strip decision.Entry, uid string) policy.Account {
	for _, c := range strip.Removed {
		if account, _ := c.Member.Tombstone(); account.UID == uid {
			return account
		}
	}
	return policy.Account{UID: uid}
}
