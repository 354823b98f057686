package handlers

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"golang.org/x/sync/errgroup"

	"iam-reactor/internal/decision"
	"iam-reactor/internal/evidence"
	"iam-reactor/internal/plan"
	"iam-reactor/internal/policy"
	"iam-reactor/store"
)

var errUndone = errors.New("has been undone already")

// Undo reverses one journal entry on the live policy, and leaves later changes alone.
func (e *Engine) Undo(ctx context.Context, id, operator string) error {
	return e.undo(ctx, id, operator, &sync.Map{})
}

// undo shares what IAM says about deleted accounts with the other undos that are given the same accounts.
func (e *Engine) undo(ctx context.Context, id, operator string, accounts *sync.Map) error {
	entry, err := e.undoable(ctx, id)
	if err != nil {
		return err
	}
	journal := func() ([]decision.Entry, error) {
		since, err := e.Store.History(ctx, store.Filter{Resource: entry.Resource, Since: entry.Time})
		if err == nil && len(plan.Reversed(entry, since)) == len(entry.Changes()) {
			err = fmt.Errorf("%s %w: iam-reactor history --source %s shows by whom", entry.ID, errUndone, entry.ID)
		}
		return since, err
	}
	undeleted, err := e.undeleted(ctx, plan.DeletedAccounts(decision.Grants(entry.Removed)), accounts)
	if err != nil {
		return err
	}
	order, t := plan.Order{Entry: entry, Operator: operator}, target{name: resourceOfEntry(entry), since: plan.TimelineFrom(entry)}
	result, err := e.order(ctx, t, journal, func(facts plan.Facts, view plan.View) plan.Outcome {
		return e.rules().Undo(order, undeleted, facts, view)
	})
	if len(result.Refused) > 0 {
		return errors.Join(err, fmt.Errorf("these grants stay as they are, because Google refused the change. It does not always take a deleted member back; "+
			"if the account is undeleted, the reactor gives it its grants:\n%w", refusal(result.Refused, len(result.Refused))))
	}
	return err
}

// undeleted returns those of the deleted accounts that are live again. Where IAM
// will not say, one counts as deleted, since a tombstone gives nobody anything.
func (e *Engine) undeleted(ctx context.Context, accounts []policy.Account, asked *sync.Map) (map[policy.Account]bool, error) {
	live := map[policy.Account]bool{}
	ask := func(a policy.Account) plan.Answer {
		answer, _ := asked.LoadOrStore(a, onDemand(func() (plan.Answer, error) { return evidence.RecentAccount(ctx, e.Cloud, a), nil }))
		id, defect := answer.(func() (plan.Answer, error))()
		if defect != nil {
			return plan.Answer{Failed: true, Err: defect}
		}
		return id
	}
	for i, id := range inParallel(accounts, ask) {
		if id.Failed {
			return nil, id.Err
		}
		live[accounts[i]] = accounts[i].UID != "" && id.State == plan.Same
	}
	return live, nil
}

// undoable returns the applied entry that an id stands for.
func (e *Engine) undoable(ctx context.Context, id string) (decision.Entry, error) {
	entry, err := e.Store.Entry(ctx, id)
	if err == nil && entry.Outcome == decision.Unknown {
		if _, _, err = e.view(ctx, resourceOfEntry(entry)); err == nil {
			entry, err = e.Store.Entry(ctx, id)
		}
	}
	switch {
	case err != nil || entry.Outcome == decision.Applied:
		return entry, err
	case entry.Outcome == decision.Unknown:
		return entry, fmt.Errorf("%s got no answer, and it is too early to tell whether it took effect: try again in %s", id, plan.WriteSettleTimeout)
	case entry.Reason == decision.Approved:
		writes, err := e.Store.History(ctx, store.Filter{Source: id, Outcome: decision.Applied})
		if err != nil || len(writes) > 1 {
			return entry, fmt.Errorf("%s was carried out in several writes: undo each of iam-reactor history --source %s", id, id)
		}
		if len(writes) == 1 {
			return writes[0], nil
		}
	}
	return entry, fmt.Errorf("%s is %s, and only what was applied can be undone", id, entry.Outcome)
}

// undosAtOnce is how many of a sweep's entries are undone side by side. Their lookups in Cloud Logging share calls.
const undosAtOnce = 64

// UndoSweep reverses every write of one sweep. An entry that cannot be undone
// stops no other, and one that has been undone is passed over, so it can be run again.
func (e *Engine) UndoSweep(ctx context.Context, sweep, operator string) error {
	if sweep == "" {
		return fmt.Errorf("a sweep without an id: %w", store.ErrNotFound)
	}
	var (
		group    errgroup.Group
		mu       sync.Mutex
		failed   int
		accounts sync.Map
		causes   []error
	)
	group.SetLimit(undosAtOnce)
	err := e.Store.EachEntry(ctx, store.Filter{Sweep: sweep}, func(entry decision.Entry) (bool, error) {
		if entry.Outcome != decision.Applied && entry.Outcome != decision.Unknown && entry.Reason != decision.Approved {
			return true, nil
		}
		group.Go(func() error {
			err := e.undo(ctx, entry.ID, operator, &accounts)
			if err == nil || errors.Is(err, errUndone) {
				return nil
			}
			mu.Lock()
			defer mu.Unlock()
			failed++
			if len(causes) < maxRefusals {
				causes = append(causes, fmt.Errorf("%s on %s: %w", entry.ID, entry.Resource, err))
			}
			return ctx.Err()
		})
		return true, ctx.Err()
	})
	if err := errors.Join(err, group.Wait()); err != nil || failed == 0 {
		return err
	}
	return fmt.Errorf("%d of the sweep's entries could not be undone. Fix the causes and run this again:\n%w", failed, errors.Join(causes...))
}
