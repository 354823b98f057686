package plan

import (
	"slices"
	"time"

	"iam-reactor/internal/audit"
	"iam-reactor/internal/decision"
	"iam-reactor/internal/policy"
)

// Judge returns the restore table's verdict on each of an incident's losses, as it
// is once every grace period is over. It is for commands that only tell.
func (r Rules) Judge(in Incident, facts Facts, view View) []Verdict {
	var verdicts []Verdict
	for _, removal := range r.in(facts, view).removals(in) {
		verdicts = append(verdicts, removal.judge(removal.present))
	}
	return verdicts
}

// Restore decides about each of an incident's losses that has not been dealt with yet.
func (r Rules) Restore(in Incident, facts Facts, view View) Outcome {
	s, mode := r.in(facts, view), r.Mode(facts.Place, decision.Restore)
	waits := func(v Verdict) bool { return inMode(mode, v.Outcome) == decision.Pending }

	var verdicts, takeBacks []Verdict
	moreMayWait := false
	for _, removal := range s.removals(in) {
		v, decided := removal.recorded()
		if !decided {
			v = removal.judge(removal.present)
		}
		if back, due := removal.overtaken(v); due {
			takeBacks = append(takeBacks, back)
			// The grant is about to go, so the journal and the notice say why it stays missing, also if they have called it present.
			v, decided = removal.judge(false), decided && v.Reason != decision.AlreadyPresent
		} else if back, due := removal.misdirected(); due {
			takeBacks = append(takeBacks, back)
		}
		switch unsureUntil, graceEnd := removal.unsureUntil(v), removal.graceEnd(v); {
		case decided:
		case v.Outcome == decision.Unknown:
			s.out.Undecided = append(s.out.Undecided, v.Grant)
		case view.Now.Before(unsureUntil):
			s.watch(unsureUntil)
		case view.Now.Before(graceEnd):
			s.out.Wake, moreMayWait = Earliest(s.out.Wake, graceEnd), moreMayWait || waits(v)
			s.out.Undecided = append(s.out.Undecided, v.Grant)
		default:
			verdicts = append(verdicts, v)
			if inMode(mode, v.Outcome) == decision.Applied {
				s.recheckSent(v.Grant)
			}
		}
	}
	// What waits from one write is one approval, so none is asked for while more may follow.
	if moreMayWait || len(s.out.Needs) > 0 {
		verdicts = slices.DeleteFunc(verdicts, func(v Verdict) bool {
			if waits(v) {
				s.out.Undecided = append(s.out.Undecided, v.Grant)
			}
			return waits(v)
		})
	}
	slices.SortFunc(s.out.Undecided, policy.Compare)

	restore := decision.Decision{Action: decision.Restore, Trigger: TriggerOf(in.Event)}
	reversal := decision.Decision{Action: decision.TakeBack, Trigger: restore.Trigger}
	s.out.Decisions = append(decide(restore, mode, verdicts), decide(reversal, mode, takeBacks)...)
	return s.out
}

// recorded returns what was decided about this removal before, if anything.
func (r *removal) recorded() (Verdict, bool) {
	return Verdict{Grant: r.Grant, Reason: r.own.Reason, Outcome: r.own.Outcome}, r.own.Outcome != "" && r.own.Outcome != decision.Unknown
}

// overtaken takes back an earlier removal's restore that landed after this removal, if this one stands.
func (r *removal) overtaken(v Verdict) (Verdict, bool) {
	var sent time.Time
	for _, other := range r.others {
		if crosses(other, r.Removal.Time) {
			sent = Latest(sent, other.Restored)
		}
	}
	if sent.IsZero() || r.superseded(r.change()) {
		return Verdict{}, false
	}
	if v.Reason == decision.AlreadyPresent {
		v = r.judge(false)
	}
	// An excluded or held grant is to be left alone, whoever put it there.
	leftAlone := []decision.Reason{decision.Excluded, decision.Held, decision.AccountGone, decision.ResourceRecreated}
	if v.Outcome != decision.Skipped || slices.Contains(leftAlone, v.Reason) {
		return Verdict{}, false
	}
	return r.takeBack(sentGrant{r.Grant, r.Removal.Time.Add(time.Nanosecond), sent}, func(time.Time) bool { return true })
}

// misdirected takes back this removal's own restore, if it reached another resource or account.
func (r *removal) misdirected() (Verdict, bool) {
	// A word from before the restore was sent may be about the earlier resource or account.
	if r.own.Restored.IsZero() || r.superseded(change{Verdict: Verdict{Grant: r.Grant}, since: Latest(r.Removal.Time, r.own.Restored)}) {
		return Verdict{}, false
	}
	return r.takeBackIfMisdirected(sentGrant{r.Grant, r.Removal.Time.Add(time.Nanosecond), r.own.Restored}, r.change())
}

// unsureUntil returns until when it is too early to say that the grant is present.
// With no entry that adds it, the read may be older than the removal. And it may
// be there through this incident's own write, which has yet to be settled and told.
func (r *removal) unsureUntil(v Verdict) time.Time {
	if v.Reason != decision.AlreadyPresent {
		return time.Time{}
	}
	if r.own.Outcome == decision.Unknown && len(r.Ledger.Attempts) > 0 {
		return r.Now.Add(Lag)
	}
	if len(r.changesBy(r.Grant, "", false, r.Removal.Time.Add(time.Nanosecond), func(audit.Event) bool { return true })) > 0 {
		return time.Time{}
	}
	return r.Arrived.Add(Lag)
}

// graceEnd returns when the verdict may be carried out.
func (r *removal) graceEnd(v Verdict) time.Time {
	if grace := r.grace(); grace > 0 && v.Outcome != decision.Skipped && v.Reason != decision.Stale {
		return r.Removal.Time.Add(grace)
	}
	return time.Time{}
}
