package handlers

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"iam-reactor/internal/decision"
	"iam-reactor/internal/evidence"
	"iam-reactor/internal/fault"
	"iam-reactor/internal/plan"
	"iam-reactor/internal/policy"
	"iam-reactor/internal/resource"
	"iam-reactor/store"
)

// regrant gives an undeleted account what the strips took, as Google would have.
func (r run) regrant(ctx context.Context) (plan.FollowUp, error) {
	event := r.task.Event
	id := evidence.Account(ctx, r.Cloud, event.Account, time.Time{})
	if id.Failed {
		return plan.FollowUp{}, id.Err
	}
	live := id.State == plan.Same
	if live {
		// A strip that is under way checks this marker after its write.
		event.Account = id.Holder
		if err := r.Store.MarkUndeleted(ctx, store.Undeletion{Event: event}); err != nil {
			return plan.FollowUp{}, err
		}
	}

	// The journal says where to look.
	base := decision.Decision{Action: decision.Regrant, Trigger: plan.TriggerOf(event), Account: event.Account}
	writes, err := r.writesAbout(ctx, event.Account.UID, live)
	if err != nil {
		return plan.FollowUp{}, err
	}
	next, err := forEach(slices.Sorted(maps.Keys(writes)), func(name resource.Name) (plan.FollowUp, error) {
		return r.regrantAt(ctx, name, base, writes[name])
	})

	if !live {
		// IAM can take a while to show an undeleted account.
		later := r.await(plan.ForLog)
		err = on(event.Resource, err, id.Err, r.announceApprovals(ctx, event))
		if !later.Watching() && id.Err == nil {
			err = on(event.Resource, err, r.skip(ctx, resource.Place{Name: event.Resource}, base, decision.AccountGone))
		}
		return next.And(later), err
	}
	if r.task.Only == "" {
		again, resumeErr := r.resumeStrips(ctx, event)
		next, err = next.And(again), on(event.Resource, err, resumeErr)
	}
	// If the address has changed hands meanwhile, a grant may have gone to a namesake.
	if id := evidence.Account(ctx, r.Cloud, event.Account, time.Time{}); id.State != plan.Same {
		next = next.And(plan.ForLog.From(r.Now(), r.Now()))
	}
	return next, err
}

// writesAbout returns the journal's strips and regrants of an account, by resource. If the account
// is not live, that is only where this undelete has sent a regrant, which may have to be taken back.
func (r run) writesAbout(ctx context.Context, uid string, live bool) (map[resource.Name]plan.Regrant, error) {
	if uid == "" {
		return nil, nil
	}
	entries, err := r.Store.History(ctx, store.Filter{Member: uid, Resource: r.task.Only, Since: r.Now().Add(-decision.RegrantWindow)})
	writes := map[resource.Name]plan.Regrant{}
	for _, e := range entries {
		in := writes[resourceOfEntry(e)]
		switch {
		case e.Action == decision.Strip && mayHaveLanded(e):
			in.Strips = append(in.Strips, e)
		case e.Action == decision.Regrant:
			in.Regrants = append(in.Regrants, e)
		}
		writes[resourceOfEntry(e)] = in
	}
	ofThisUndelete := func(e decision.Entry) bool { return e.Event == r.task.Event.ID && mayHaveLanded(e) }
	maps.DeleteFunc(writes, func(_ resource.Name, in plan.Regrant) bool {
		return len(in.Strips) == 0 || !live && !slices.ContainsFunc(in.Regrants, ofThisUndelete)
	})
	return writes, err
}

func mayHaveLanded(e decision.Entry) bool {
	return e.Outcome == decision.Applied || e.Outcome == decision.Unknown
}

// regrantAt decides about what the strips took at one resource.
func (r run) regrantAt(ctx context.Context, name resource.Name, base decision.Decision, in plan.Regrant) (plan.FollowUp, error) {
	// An undelete's entry may lack the address.
	base.Account = plan.AccountIn(in.Strips[0], base.Account.UID)
	var lost []policy.Grant
	for _, strip := range in.Strips {
		lost = append(lost, plan.LostBy(base.Account, strip)...)
	}
	slices.SortFunc(lost, policy.Compare)
	lost = slices.Compact(lost)
	skipped := base
	skipped.Left = decision.Changes("", lost...)

	at, err := r.open(ctx, target{name: name, action: decision.Regrant, since: plan.TimelineFrom(in.Strips...)})
	defer at.close()
	if err == nil && at.reason != "" {
		return r.leave(ctx, at.Place, skipped, at.reason)
	}
	var next plan.FollowUp
	if err == nil {
		in.Base, in.SinceLastLook = base, r.task.Wait
		result, applyErr := at.apply(ctx, func(facts plan.Facts, view plan.View) plan.Outcome { return r.rules().Regrant(in, facts, view) })
		next, err = result.Outcome.FollowUp, applyErr
		later := r.await(plan.ForLog)
		switch {
		case fault.Of(err) == fault.Gone:
			return r.leave(ctx, at.Place, skipped, decision.ResourceGone)
		case err != nil:
		case len(result.Refused) == 0:
			return next, on(name, at.undecided(result), r.announceEvent(ctx, base.Event, at.Place.Name, decision.Notice{}))
		case later.Watching() && (r.task.Wait == 0 || lacksAccount(result.Refused)):
			// The account may have been deleted again, which the next follow-up will show.
			return next.And(later), nil
		default:
			lost, err = slices.SortedFunc(maps.Keys(result.Refused), policy.Compare), fmt.Errorf("could not give back %w", refusal(result.Refused, maxRefusals))
		}
	}
	if r.causeOf(err) == "" {
		return next, err
	}
	return next, r.announceFailure(ctx, at.Place, base, decision.Changes(decision.AccountUndeleted, lost...), nil, err)
}

// lacksAccount reports whether Google refused a grant because its account does not exist.
func lacksAccount(refused map[policy.Grant]error) bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(refused)), func(err error) bool { return fault.Of(err) == fault.MemberMissing })
}
