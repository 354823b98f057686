package plan

import (
	"cmp"
	"slices"
	"time"

	"iam-reactor/internal/agents"
	"iam-reactor/internal/audit"
	"iam-reactor/internal/policy"
	"iam-reactor/internal/resource"
)

// Question is something that a rule needs to know from Google. One of its first five fields is set.
type Question struct {
	// Resource asks whether the resource at the facts' place is the same one as it was at Since.
	Resource bool
	// Account asks the same about an account. Without a unique id, it is whichever had the address at Since.
	Account policy.Account
	// Home asks where a project, folder or organization is, and whether it is active.
	Home resource.Name
	// API asks whether a service is switched off in the place's project.
	API string
	// Timeline asks for the policy's timeline from Since on, where the facts' own may not reach back that far.
	Timeline bool
	Since    time.Time
}

// Answer is what Google says to a Question.
type Answer struct {
	// Identity is Unknown if Google will not say, whatever was asked. It is Same for any other answer that it gives.
	Identity
	// Home is the place that was asked for.
	Home resource.Place
	// Off is set for an API that is switched off.
	Off bool
	// Timeline is the one that was asked for. It is nil where nobody has more than the facts.
	Timeline *Timeline
	// Failed is set if asking failed, and will be tried again. Nothing that rests on the answer is decided.
	Failed bool
	// Err says why asking failed, or why Google will not say.
	Err error
}

// State says what has become of an account or a resource since some time.
type State int

// The states. A denial, a refusal and a search that did not end all mean Unknown.
const (
	Unknown State = iota
	// Same means that it is still there, or has been undeleted.
	Same
	// Gone means that it was deleted, and nothing has its name.
	Gone
	// Recreated means that it was deleted, and its name may be another's now.
	Recreated
)

// Identity says whether an account or a resource is still the one that it was.
type Identity struct {
	State State
	// Holder is the account that has the address now, if any.
	Holder policy.Account
	// Entries are the creations, deletions and undeletions of the accounts with that
	// address since the time in question, oldest first. Logged is set if they could be read.
	Entries []audit.Event
	Logged  bool
}

// Identify works out an account's State from the other fields. If IAM has said who has the address now, listed is set.
func (id Identity) Identify(asked policy.Account, since time.Time, listed bool) Identity {
	original := cmp.Or(asked.UID, id.holderAt(since, id.Holder.UID))
	createdSince := slices.ContainsFunc(id.Entries, func(e audit.Event) bool {
		return e.Method == audit.MethodCreateAccount && e.Time.After(since) && e.Account.UID != original
	})
	switch {
	case !listed && createdSince:
		id.State = Recreated
	case !listed:
		id.State = Unknown
	case id.Holder == policy.Account{}:
		id.State = Gone
	case id.Holder.UID != original:
		id.State = Recreated
	case asked.UID == "" && !since.IsZero() && !id.Logged:
		id.State = Unknown
	default:
		id.State = Same
	}
	return id
}

// ended reports whether the account or resource is known to be deleted, whether or not another has its name.
func (id Identity) ended() bool { return id.State == Gone || id.State == Recreated }

// Last returns the newest entry in which a method was called on an account.
func (id Identity) Last(method string, account policy.Account) (audit.Event, bool) {
	for _, e := range slices.Backward(id.Entries) {
		if e.Method == method && e.Account.Is(account) {
			return e, true
		}
	}
	return audit.Event{}, false
}

// holderAt returns the unique id of the account that an address meant at a time. A
// deleted account counts until the next is made, since a policy may go on showing it as live.
// It returns "" for an account that the log does not name, and otherwise if the log is silent.
func (id Identity) holderAt(t time.Time, otherwise string) string {
	next := slices.IndexFunc(id.Entries, func(e audit.Event) bool { return e.Time.After(t) })
	switch {
	case len(id.Entries) == 0:
		return otherwise
	case next < 0:
		return id.Entries[len(id.Entries)-1].Account.UID
	case next > 0:
		return id.Entries[next-1].Account.UID
	case id.Entries[0].Method == audit.MethodCreateAccount:
		return ""
	}
	return id.Entries[0].Account.UID
}

// wasDeleted reports whether the log shows that an account lay deleted at any moment between two times.
// Its deletion may be older than the entries, so an undelete shows that as well.
func (id Identity) wasDeleted(uid string, from, until time.Time) bool {
	deleted := false
	for _, e := range id.Entries {
		switch {
		case e.Account.UID != uid || e.Method == audit.MethodCreateAccount:
		case e.Time.After(from):
			return deleted || e.Method != audit.MethodDeleteAccount || e.Time.Before(until)
		default:
			deleted = e.Method == audit.MethodDeleteAccount
		}
	}
	return deleted
}

// managedAccount returns the account that a member names, if people manage it. Only such an account can have a namesake.
func managedAccount(m policy.Member) (policy.Account, bool) {
	account, ok := m.Account()
	return account, ok && !GoogleMade(m)
}

// isForeign reports whether an agent or default account belongs to no active project,
// folder or organization in the scope, or Google will not say.
func (s *situation) isForeign(m policy.Member) bool {
	home, made := agents.DefaultAccount(m)
	if agent, ok := agents.Lookup(m); ok {
		home, made = agent.Owner, true
	}
	switch {
	case !made, s.Place.DirectlyUnder(home):
		return false
	case home == "":
		return true
	case s.Answer == nil:
		return false
	}
	answer := s.ask(Question{Home: home})
	return answer.State == Unknown || answer.Home.State != resource.Active || !s.Config.InScope(answer.Home)
}
