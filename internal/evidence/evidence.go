// Package evidence asks Google what the rules in package plan need to know: a
// policy's timeline, and whether an account or a resource is still the same one.
//
// It only reads, and treats every failure alike. One that waiting may fix is an
// error. A denial, a refusal or a search that does not end is an answer: that Google will not say.
package evidence

import (
	"context"
	"slices"
	"time"

	"iam-reactor/internal/audit"
	"iam-reactor/internal/fault"
	"iam-reactor/internal/plan"
	"iam-reactor/internal/policy"
	"iam-reactor/internal/resource"
)

// Cloud is what is asked of Google. Its errors carry a fault.Code.
type Cloud interface {
	// Changes returns Cloud Logging's policy changes from a time on, oldest first.
	Changes(ctx context.Context, place resource.Place, since time.Time) ([]audit.Event, error)
	ChangeBefore(ctx context.Context, place resource.Place, before time.Time) (audit.Event, bool, error)
	// PolicyHistory returns the policies that Cloud Asset has seen between two times, oldest first.
	PolicyHistory(ctx context.Context, place resource.Place, since, until time.Time) ([]audit.Revision, error)
	// IndexedGrants returns the policy that Cloud Asset's search shows.
	IndexedGrants(ctx context.Context, place resource.Place) (grants []policy.Grant, found bool, err error)

	// CreatedAfter reports whether a resource was deleted or made again after a time.
	CreatedAfter(ctx context.Context, place resource.Place, t time.Time) (bool, error)
	Accounts
	// RecentAccount is Account for many accounts. They share calls, so an answer can be a few seconds old.
	RecentAccount(ctx context.Context, a policy.Account) (policy.Account, bool, error)

	// LocateAll locates many containers, and calls each for one at a time.
	LocateAll(ctx context.Context, names []resource.Name, each func(resource.Name, resource.Place, error))
	ServiceEnabled(ctx context.Context, project resource.Name, api string) (bool, error)
}

// Accounts is what is asked of Google about one account.
type Accounts interface {
	// Account reports whether an account is live, and completes its description.
	Account(ctx context.Context, a policy.Account) (policy.Account, bool, error)
	// AccountEntries returns the creations, deletions and undeletions of accounts with an address, oldest first.
	AccountEntries(ctx context.Context, email string, since time.Time) ([]audit.Event, error)
}

// withheld reports whether an error means that Google will not answer, however often it is asked.
func withheld(err error) bool {
	return fault.Permanent(err) || fault.Of(err) == fault.Unfinished || fault.Of(err) == fault.Gone
}

// passing returns the error if waiting may fix it.
func passing(err error) error {
	if withheld(err) {
		return nil
	}
	return err
}

// Log returns a policy's timeline from a time on, by Cloud Logging alone.
func Log(ctx context.Context, cloud Cloud, place resource.Place, since time.Time) (*plan.Timeline, error) {
	changes, err := cloud.Changes(ctx, place, since)
	timeline := &plan.Timeline{Unread: err}
	for _, e := range slices.Backward(changes) {
		timeline.AddEntry(e)
	}
	return timeline, passing(err)
}

// Timeline is Log, with the changes of the oldest entry worked out if it lists none. Its baseline
// is the first of these that Google has: the entry before, Cloud Asset's history, and its
// search. A source that fails for the moment is waited for, since a lesser one may lead to another decision.
func Timeline(ctx context.Context, cloud Cloud, place resource.Place, since time.Time) (*plan.Timeline, error) {
	timeline, err := Log(ctx, cloud, place, since)
	oldest, unexplained := timeline.Unexplained()
	if err != nil || !unexplained {
		return timeline, err
	}
	isFirst := false
	if oldest.HasPolicy {
		before, found, err := cloud.ChangeBefore(ctx, place, oldest.Time)
		if passing(err) != nil {
			return nil, err
		}
		isFirst = !found && err == nil
		if found && before.HasPolicy {
			timeline.AddBaseline(before)
		}
		// After an older entry, the history spares a long search for what became of the resource since.
		if found && before.HasPolicy && oldest.Time.Sub(before.Time) < plan.IndexLag {
			return timeline, nil
		}
	}
	revisions, err := cloud.PolicyHistory(ctx, place, oldest.Time.Add(-plan.Lag), oldest.Time)
	if passing(err) != nil {
		return nil, err
	}
	timeline.AddHistory(revisions, time.Now())
	if oldest, unexplained = timeline.Unexplained(); !unexplained || !oldest.HasPolicy {
		return timeline, nil
	}
	if isFirst && place.Name.IsAccount() {
		if revisions, err = cloud.PolicyHistory(ctx, place, time.Time{}, oldest.Time); passing(err) != nil {
			return nil, err
		}
		timeline.AddHistoryOfAccount(revisions)
	}
	if _, unexplained = timeline.Unexplained(); !unexplained {
		return timeline, nil
	}
	indexed, _, err := cloud.IndexedGrants(ctx, place)
	timeline.AddIndex(indexed)
	return timeline, passing(err)
}
