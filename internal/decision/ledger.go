package decision

import (
	"slices"
	"strings"
	"time"

	"iam-reactor/internal/policy"
)

const (
	day = 24 * time.Hour
	// FightWindow is how far back removals count toward a fight.
	FightWindow = 7 * day
	// RegrantWindow is how far back an undelete looks for strips: Google's 30
	// days, and as long again for an event that was held up.
	RegrantWindow = 60 * day
	// ApprovalWindow is how long a decision waits for approval.
	ApprovalWindow = 30 * day

	// A removal is remembered for as long as an approval that it supersedes can wait.
	removalLife = ApprovalWindow + day
	markLife    = RegrantWindow + 2*day
	// A ledger with more than compactAbove removals or marks keeps only the latest
	// maxPerGrant of each grant, which is more than any rule counts to.
	compactAbove = 2500
	maxPerGrant  = 16
	// maxKept has room for a fight over all 1,500 grants that a policy can hold.
	maxKept = 40_000
)

// Ledger is what the reactor remembers about one resource. It is read with
// the policy and stored with each journal entry, on condition that it has not
// changed, so no decision can miss one that another replica made.
type Ledger struct {
	// LastWrite is the latest entry that was applied.
	LastWrite string    `json:"last_write,omitempty"`
	Attempts  []Attempt `json:"attempts,omitempty"`
	Holds     []Hold    `json:"holds,omitempty"`
	Removals  []Removal `json:"removals,omitempty"`
	Marks     []Mark    `json:"marks,omitempty"`
}

// Attempt is a write that has had no answer yet.
type Attempt struct {
	ID      string    `json:"id"`
	Etag    string    `json:"etag"`
	Sent    time.Time `json:"sent"`
	Entries []string  `json:"entries"`
}

// Hold tells the reactor to leave grants alone. An empty Role or Member covers any.
type Hold struct {
	Role     policy.Role   `json:"role,omitempty"`
	Member   policy.Member `json:"member,omitempty"`
	Until    time.Time     `json:"until"`
	Note     string        `json:"note,omitempty"`
	Operator string        `json:"operator"`
}

// Removal is a confirmed removal of one grant, and what was made of it.
type Removal struct {
	Grant string    `json:"grant"`
	Event string    `json:"event"`
	Time  time.Time `json:"time"`
	// Outcome is Unknown until the removal has been dealt with.
	Outcome Outcome `json:"outcome"`
	Reason  Reason  `json:"reason"`
	// Restored is when a restore was last sent, whether or not it was answered.
	Restored time.Time `json:"restored,omitzero"`
	// FirstRestored is when the first was sent, if there was more than one.
	FirstRestored time.Time `json:"first_restored,omitzero"`
	Told          bool      `json:"told,omitempty"`
	// Caller is a digest of who removed the grant.
	Caller string `json:"caller,omitempty"`
}

// Follows reports whether the removal is known to have come after a time. One
// that a repair found without a log entry has only the time of that repair.
func (r Removal) Follows(t time.Time) bool { return r.Event != "" && r.Time.After(t) }

// By reports whether the removal is known to be this caller's.
func (r Removal) By(caller string) bool { return caller != "" && r.Caller == callerKey(caller) }

func callerKey(caller string) string { return ID(strings.ToLower(caller)) }

// Mark records that something was done to a grant.
type Mark struct {
	Key  string    `json:"key"`
	Time time.Time `json:"time"`
}

func grantKey(g policy.Grant) string {
	return ID(string(g.Role), string(g.Member), g.Condition.Expression)
}

func undoKey(g policy.Grant) string      { return ID("undo", grantKey(g)) }
func writeBackKey(g policy.Grant) string { return ID("write-back", grantKey(g)) }
func givenBackKey(g policy.Grant) string { return ID("given back", grantKey(g)) }
func takenBackKey(g policy.Grant) string { return ID("taken back", grantKey(g)) }
func givenBackForKey(strip string, g policy.Grant) string {
	return ID("given back", strip, grantKey(g))
}
func regrantKey(strip string, g policy.Grant) string {
	return ID("regrant", strip, grantKey(g))
}

// Clone returns a ledger that can be changed without changing l.
func (l Ledger) Clone() Ledger {
	return Ledger{l.LastWrite, slices.Clone(l.Attempts), slices.Clone(l.Holds), slices.Clone(l.Removals), slices.Clone(l.Marks)}
}

// Held reports whether a hold covers the grant.
func (l Ledger) Held(g policy.Grant, now time.Time) bool { return now.Before(l.HeldUntil(g)) }

// HeldUntil returns when the last hold on the grant ends. A hold on an account covers its tombstone.
func (l Ledger) HeldUntil(g policy.Grant) time.Time {
	live := g.Live().Member
	var end time.Time
	for _, h := range l.Holds {
		if h.Until.After(end) && covers(h.Role, g.Role) && (covers(h.Member, g.Member) || covers(h.Member, live)) {
			end = h.Until
		}
	}
	return end
}

// covers ignores case, since an operator typed the hold and Google may spell an address otherwise.
func covers[T ~string](held, value T) bool {
	return held == "" || strings.EqualFold(string(held), string(value))
}

// RemovalsOf lists the grant's confirmed removals.
func (l Ledger) RemovalsOf(g policy.Grant) []Removal {
	key := grantKey(g)
	var found []Removal
	for _, r := range l.Removals {
		if r.Grant == key {
			found = append(found, r)
		}
	}
	return found
}

// Undos lists when operators undid something to the grant.
func (l Ledger) Undos(g policy.Grant) []time.Time { return l.marked(undoKey(g)) }

// WriteBacks lists when the tombstone was stripped after being written back.
func (l Ledger) WriteBacks(g policy.Grant) []time.Time { return l.marked(writeBackKey(g)) }

// GivenBack lists when a regrant of the grant was sent, unless it is known to have failed.
func (l Ledger) GivenBack(g policy.Grant) []time.Time { return l.marked(givenBackKey(g)) }

// GivenBackFor is GivenBack for the regrants that answer one strip.
func (l Ledger) GivenBackFor(strip string, g policy.Grant) []time.Time {
	return l.marked(givenBackForKey(strip, g))
}

// TakenBack lists when a take-back of the grant was sent, unless it is known to have failed.
func (l Ledger) TakenBack(g policy.Grant) []time.Time { return l.marked(takenBackKey(g)) }

// Regranted reports whether an undelete has dealt with this grant of that strip, since the strip was last sent.
// A strip that got no answer is sent again if the account is deleted again, and then takes the grant anew.
func (l Ledger) Regranted(strip Entry, g policy.Grant) bool {
	return slices.ContainsFunc(l.marked(regrantKey(strip.ID, g)), func(t time.Time) bool { return !t.Before(strip.Time) })
}

func (l Ledger) marked(key string) []time.Time {
	var times []time.Time
	for _, m := range l.Marks {
		if m.Key == key {
			times = append(times, m.Time)
		}
	}
	return times
}

// Record takes note of a journal entry, each time that its outcome changes.
func (l *Ledger) Record(e Entry) {
	if e.Outcome == Applied {
		l.LastWrite = e.ID
	}
	for _, c := range e.Changes() {
		switch {
		case e.Action == Restore && e.Outcome != Failed:
			l.recordRemoval(e, c)
		case e.Action == TakeBack && e.Outcome == Applied:
			l.forgetRestores(c.Grant)
		case e.Action == TakeBack:
			l.markSent(takenBackKey(c.Grant), e)
		case e.Action == Regrant && e.Outcome != Unknown && e.Outcome != Failed:
			l.Marks = append(l.Marks, Mark{regrantKey(e.Source, c.Grant), e.Time})
		case e.Action == Regrant && e.Outcome == Failed && e.Unanswered:
			// It may have landed, and been changed again before the read. So it stays on record as sent.
		case e.Action == Regrant:
			l.markSent(givenBackKey(c.Grant), e)
			l.markSent(givenBackForKey(e.Source, c.Grant), e)
		case e.Action == Strip && e.Outcome == Applied && c.Reason == WrittenBack:
			// A strip that got no answer may rest on a stale read, of a write-back that an earlier strip had removed.
			if !e.Unanswered || !slices.ContainsFunc(l.WriteBacks(c.Grant), e.EventTime.Before) {
				l.Marks = append(l.Marks, Mark{writeBackKey(c.Grant), e.Time})
			}
		case e.Action == Undo:
			l.markSent(undoKey(c.Grant), e)
		}
	}
}

// markSent keeps a mark from before a write is sent, so that it is there when
// the write shows in a read or an audit entry.
func (l *Ledger) markSent(key string, e Entry) {
	switch e.Outcome {
	case Unknown:
		l.Marks = append(l.Marks, Mark{key, e.Time})
	case Failed:
		l.Marks = slices.DeleteFunc(l.Marks, func(m Mark) bool { return m.Key == key && m.Time.Equal(e.Time) })
	}
}

func (l *Ledger) recordRemoval(e Entry, c Change) {
	key := grantKey(c.Grant)
	i := slices.IndexFunc(l.Removals, func(r Removal) bool { return r.Grant == key && r.Event == e.Event })
	if i < 0 {
		i = len(l.Removals)
		l.Removals = append(l.Removals, Removal{Grant: key, Event: e.Event, Time: e.EventTime, Outcome: Unknown, Caller: callerKey(e.Caller)})
	}
	r := &l.Removals[i]
	if e.Outcome == Unknown {
		if r.FirstRestored.IsZero() {
			r.FirstRestored = r.Restored
		}
		r.Restored = e.Time
		return
	}
	r.Outcome, r.Reason, r.Told = e.Outcome, c.Reason, r.Told || e.Notable
}

func (l *Ledger) forgetRestores(g policy.Grant) {
	key := grantKey(g)
	for i := range l.Removals {
		if l.Removals[i].Grant == key {
			l.Removals[i].Restored, l.Removals[i].FirstRestored = time.Time{}, time.Time{}
		}
	}
}

// Prune forgets what no decision can depend on any more.
func (l *Ledger) Prune(now time.Time) {
	l.Holds = slices.DeleteFunc(l.Holds, func(h Hold) bool { return !now.Before(h.Until) })
	l.Removals = slices.DeleteFunc(l.Removals, func(r Removal) bool {
		return now.Sub(r.Time) > removalLife && now.Sub(r.Restored) > removalLife
	})
	l.Marks = slices.DeleteFunc(l.Marks, func(m Mark) bool { return now.Sub(m.Time) > markLife })
	// The removals that raised an alert count apart, so that the alert is not repeated.
	type group struct {
		grant   string
		alerted bool
	}
	l.Removals = compact(l.Removals, func(r Removal) group { return group{r.Grant, r.Told && r.Reason == Fight && r.Outcome != Pending} })
	l.Marks = compact(l.Marks, func(m Mark) string { return m.Key })
}

// compact drops the oldest records of each group from a long list.
func compact[T any, K comparable](records []T, groupOf func(T) K) []T {
	if len(records) <= compactAbove {
		return records
	}
	var kept []T
	seen := map[K]int{}
	for _, r := range slices.Backward(records) {
		group := groupOf(r)
		seen[group]++
		if seen[group] <= maxPerGrant && len(kept) < maxKept {
			kept = append(kept, r)
		}
	}
	slices.Reverse(kept)
	return kept
}
