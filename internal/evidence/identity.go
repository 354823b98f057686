package evidence

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"iam-reactor/internal/plan"
	"iam-reactor/internal/policy"
	"iam-reactor/internal/resource"
)

// answered completes an answer for which Google gave an error, which may be nil.
func answered(a plan.Answer, err error) plan.Answer {
	a.Err, a.Failed = err, passing(err) != nil
	return a
}

// known returns the answer to a question that one call settles.
func known(a plan.Answer, err error) plan.Answer {
	if err != nil {
		return answered(plan.Answer{}, err)
	}
	a.State = cmp.Or(a.State, plan.Same)
	return a
}

// Account says what has become of an account since a time. With the zero time, the
// log is not read, and it only says whether the account is live.
func Account(ctx context.Context, cloud Accounts, account policy.Account, since time.Time) plan.Answer {
	if _, named := account.Project(); !named && account.UID == "" {
		// IAM answers alike for an account that is missing and for one that it will not show.
		return plan.Answer{Err: fmt.Errorf("%s belongs to no project that can be asked", account.Email)}
	}
	var id plan.Identity
	var logErr error
	if !since.IsZero() {
		id.Entries, logErr = cloud.AccountEntries(ctx, account.Email, since.Add(-plan.Lag))
		if passing(logErr) != nil {
			return answered(plan.Answer{}, logErr)
		}
		id.Logged = logErr == nil
	}
	// A write names the account by its address, so IAM is asked last of all.
	holder, live, err := cloud.Account(ctx, account)
	if err == nil && !live && account.UID != "" && !since.IsZero() {
		holder, live, err = cloud.Account(ctx, policy.Account{Email: account.Email})
	}
	if live {
		id.Holder = holder
	}
	return answered(plan.Answer{Identity: id.Identify(account, since, err == nil)}, cmp.Or(err, logErr))
}

// RecentAccount says what has become of an account, as of a few seconds ago. It is for callers that ask about thousands.
func RecentAccount(ctx context.Context, cloud Cloud, account policy.Account) plan.Answer {
	var id plan.Identity
	holder, live, err := cloud.RecentAccount(ctx, policy.Account{Email: account.Email})
	if live {
		id.Holder = holder
	}
	return answered(plan.Answer{Identity: id.Identify(account, time.Time{}, err == nil)}, err)
}

// sameResource says whether the resource at a place is the one that had its name at a time.
func sameResource(ctx context.Context, cloud Cloud, place resource.Place, since time.Time) plan.Answer {
	if !place.Name.IsAccount() {
		recreated, err := cloud.CreatedAfter(ctx, place, since)
		if recreated {
			return known(plan.Answer{Identity: plan.Identity{State: plan.Recreated}}, err)
		}
		return known(plan.Answer{}, err)
	}
	address := policy.Account{Email: place.Name.ID()}
	if plan.GoogleMade(address.Member()) {
		return known(plan.Answer{}, nil)
	}
	entries, err := cloud.AccountEntries(ctx, address.Email, since.Add(-plan.Lag))
	id := plan.Identity{Holder: policy.Account{Email: address.Email, UID: place.UID}, Entries: entries, Logged: err == nil}
	return answered(plan.Answer{Identity: id.Identify(address, since, true)}, err)
}
