package plan

import (
	"cmp"
	"slices"
	"time"

	"iam-reactor/internal/agents"
	"iam-reactor/internal/audit"
	"iam-reactor/internal/policy"
)

// Timeline is what Google's records say has happened to one policy. It is the
// one place that works out what a write changed, and who last changed a grant.
//
// It is given the log's entries, newest first, and then what Cloud Asset has.
// The zero value is an empty timeline.
type Timeline struct {
	// Only, if set, keeps nothing but the last word on each grant that it accepts.
	// That is enough to tell what a policy has lost, and stays small for a long log.
	Only func(policy.Grant) bool
	// Unread is why Cloud Logging gave no entries, if it would not.
	Unread error

	// writes are the log's entries, newest first. With Only, there is just the oldest so far.
	writes []*write
	// newest is the policy that the newest of them left.
	newest version
	// words has what is on record about each grant, by its Access, newest first.
	words map[policy.Grant][]word
	// open is the oldest entry so far that has a policy and no delta. It awaits the policy before it.
	open *write
	// current is the latest policy that Cloud Asset's history has, if that has not ended.
	current *audit.Revision
	// opaque is set if some entry's changes can no longer be worked out.
	opaque   bool
	recorded int
}

// write is one change of the policy. It has no ID and no caller if only Cloud Asset shows it.
type write struct {
	// Event has a nil Delta while the changes are not known.
	audit.Event
	// position counts from the newest write, since two can have the same time.
	position int
	// derived is set if the delta was worked out, and partial if that was from only some of the policy before.
	derived, partial bool
}

// version identifies the policy that a write left. Its etag is empty if the entry has none.
type version struct {
	etag    string
	written time.Time
}

// word is one thing that Google recorded about a grant.
type word struct {
	// grant has the condition's title and description, which the key lacks.
	grant policy.Grant
	// by added or removed the grant. It is nil if a record only shows that the policy had it.
	by      *write
	removed bool
	// held is the latest record, up to this word, that shows the policy with the grant.
	held
}

// held says when a record shows a policy with a grant.
type held struct {
	// heldAt is the latest time at which the policy is known to have had it.
	heldAt time.Time
	// namedAt is when the record was written. An address in it means the account that had the address then.
	namedAt time.Time
	// byName is set if the record is Cloud Asset's, which cannot tell an account's policy from its namesake's.
	byName bool
	// policyOf is the unique id of the account whose own policy it is, if the record gives one.
	policyOf string
}

// heldOn returns what a record from a time shows.
func heldOn(t time.Time) held { return held{heldAt: t, namedAt: t} }

// heldIn returns what a log entry shows.
func heldIn(e audit.Event) held {
	return held{heldAt: e.Time, namedAt: e.Time, policyOf: e.Account.UID}
}

// logged reports whether the word is a change that Cloud Logging has.
func (w word) logged() bool { return w.by != nil && w.by.ID != "" }

// AddEntry takes a log entry that is older than all that the timeline was given before.
func (t *Timeline) AddEntry(e audit.Event) {
	if n := len(t.writes); n > 0 && e.ID != "" && t.writes[n-1].ID == e.ID && t.writes[n-1].Time.Equal(e.Time) {
		// The parts of a split entry share an id, and any of them may have the delta.
		if t.open == t.writes[n-1] && e.Delta != nil {
			t.explainOpen(e.Delta, heldIn(e))
		}
		return
	}
	if e.HasPolicy || e.Delta != nil {
		t.AddBaseline(e)
	}
	if len(t.writes) == 0 {
		t.newest = version{e.Etag, e.Time}
	}
	w := t.newWrite(e)
	if t.Only != nil {
		t.writes = nil
	}
	t.writes = append(t.writes, w)
	switch {
	case e.Delta != nil:
		w.derived = !e.Baseline.IsZero()
		before := heldOn(Earliest(e.Time, e.Baseline))
		before.policyOf = e.Account.UID
		t.recordChanges(w, before)
	case e.HasPolicy:
		t.open = w
		return
	default:
		t.opaque = true
	}
	t.recordHeld(e.Grants, heldIn(e))
}

func (t *Timeline) newWrite(e audit.Event) *write {
	t.recorded++
	return &write{Event: e, position: t.recorded}
}

// explainOpen gives the open entry its delta, which is nil if there can be none.
func (t *Timeline) explainOpen(delta *policy.Delta, before held) {
	w, written := t.open, t.open.Grants
	t.open, t.opaque = nil, t.opaque || delta == nil
	if delta != nil {
		w.Delta, w.derived = delta, true
		t.recordChanges(w, before)
	}
	t.recordHeld(written, heldIn(w.Event))
}

// recordChanges records a write's delta. The record before shows the removed grants.
func (t *Timeline) recordChanges(w *write, before held) {
	// A grant that is in both lists only had its condition renamed.
	added, removed := accessSet(w.Delta.Added), accessSet(w.Delta.Removed)
	for _, g := range w.Delta.Added {
		if !removed[g.Access()] {
			t.record(word{grant: g, by: w, held: heldIn(w.Event)})
		}
	}
	roles := map[policy.Role]bool{}
	for _, g := range w.Delta.Removed {
		roles[g.Role] = true
		if !added[g.Access()] {
			t.record(word{grant: g, by: w, removed: true, held: before})
		}
	}
	if t.Only != nil {
		// Of the rest of the policy, only the agents that keep a removed role bear on a decision.
		var kept []policy.Grant
		for _, g := range w.Grants {
			if _, agent := agents.Lookup(g.Member); roles[g.Role] && agent {
				kept = append(kept, g)
			}
		}
		w.Grants = kept
	}
}

// recordHeld records that a policy had some grants, unless something later is known about them.
func (t *Timeline) recordHeld(grants []policy.Grant, shown held) {
	for _, g := range grants {
		if len(t.words[g.Access()]) == 0 {
			t.record(word{grant: g, held: shown})
		}
	}
}

func (t *Timeline) record(w word) {
	key := w.grant.Access()
	if t.Only != nil && (len(t.words[key]) > 0 || !t.Only(w.grant)) {
		return
	}
	if t.words == nil {
		t.words = map[policy.Grant][]word{}
	}
	t.words[key] = append(t.words[key], w)
}

// wordsOn returns what is on record about a grant, newest first. If the unique id of
// its account is given, that includes the account's tombstone: Google shows one
// as the other for a while after a deletion or an undelete.
func (t *Timeline) wordsOn(g policy.Grant, uid string) []word {
	account, deleted := g.Member.Tombstone()
	if !deleted {
		account, _ = g.Member.Account()
		account.UID = uid
	}
	if account.Email == "" || account.UID == "" {
		return t.words[g.Access()]
	}
	live, tombstone := g.Access(), g.Access()
	live.Member, tombstone.Member = account.Member(), account.Tombstone()
	words := slices.Concat(t.words[tombstone], t.words[live])
	slices.SortStableFunc(words, func(a, b word) int {
		if a.logged() && b.logged() {
			return cmp.Compare(a.by.position, b.by.position)
		}
		return b.heldAt.Compare(a.heldAt)
	})
	// A policy that has the tombstone can have the address only for a namesake.
	words = slices.CompactFunc(words, func(a, b word) bool { return a.by != nil && a.by == b.by && a.removed == b.removed })
	// A write that removes one spelling and adds the other changes nothing.
	for i := 1; i < len(words); i++ {
		if a, b := &words[i-1], &words[i]; a.by != nil && a.by == b.by && a.removed != b.removed {
			a.by, a.removed, b.by, b.removed = nil, false, nil, false
		}
	}
	return words
}

// lastWords returns the newest word on each grant, in the order of the grants.
func (t *Timeline) lastWords() []word {
	var last []word
	for _, words := range t.words {
		last = append(last, words[0])
	}
	if t.open != nil {
		for _, g := range t.open.Grants {
			if len(t.words[g.Access()]) == 0 && (t.Only == nil || t.Only(g)) {
				last = append(last, word{grant: g, held: heldIn(t.open.Event)})
			}
		}
	}
	slices.SortFunc(last, func(a, b word) int { return policy.Compare(a.grant, b.grant) })
	return last
}

// Held lists the grants that the policy has by the last word on each.
func (t *Timeline) Held() []policy.Grant {
	var held []policy.Grant
	for _, w := range t.lastWords() {
		if !w.removed {
			held = append(held, w.grant)
		}
	}
	return held
}

// MayHaveLost reports whether the live policy is worth reading: the last word on
// some grant is its removal, or may not be the last thing that happened to it.
func (t *Timeline) MayHaveLost() bool {
	return slices.ContainsFunc(t.lastWords(), func(w word) bool { return w.removed || t.opaque || t.Unread != nil })
}

// Losses lists the grants that the resource once had and that the live policy lacks.
func (t *Timeline) Losses(live policy.Policy) []Loss {
	has := accessSet(live.Grants())
	var losses []Loss
	historyReaches := t.current != nil && cmp.Or(t.current.Etag, live.Etag) == live.Etag && policy.Diff(t.current.Grants, live.Grants()).Len() == 0
	for _, w := range t.lastWords() {
		if !has[w.grant.Access()] {
			l := w.loss()
			l.historyReaches, l.lastLogged, l.readEtag = historyReaches, t.newest, live.Etag
			losses = append(losses, l)
		}
	}
	return losses
}

// Entry returns Google's own copy of the entry with an id. Its Delta is nil if its changes are not known.
func (t *Timeline) Entry(id string) (audit.Event, bool) {
	if w := t.write(id); w != nil {
		return w.Event, true
	}
	return audit.Event{}, false
}

func (t *Timeline) write(id string) *write {
	return t.first(func(w *write) bool { return w.ID == id })
}

// first returns the oldest of the log's writes that a test accepts, or nil.
func (t *Timeline) first(accepts func(*write) bool) *write {
	for _, w := range slices.Backward(t.writes) {
		if accepts(w) {
			return w
		}
	}
	return nil
}

// reaches reports whether the log is known to have every write up to a policy that was
// read. Another etag means a write that it does not show yet, unless an account's
// deletion or undelete explains that: Google may change the etag for those too.
func (t *Timeline) reaches(live policy.Policy) bool {
	if len(t.writes) == 0 {
		return false
	}
	newest := t.writes[0]
	if newest.Etag == "" || newest.Etag == live.Etag {
		return true
	}
	changed := policy.Diff(newest.Grants, live.Grants())
	for _, grants := range [][]policy.Grant{changed.Removed, changed.Added} {
		for i, g := range grants {
			grants[i] = g.Live()
		}
	}
	return newest.HasPolicy && changed.Len() > 0 && policy.Diff(changed.Removed, changed.Added).Len() == 0
}

// endsBefore reports whether the log has writes, and the policy that was read is from after the last of them.
func (t *Timeline) endsBefore(live policy.Policy) bool { return len(t.writes) > 0 && !t.reaches(live) }
