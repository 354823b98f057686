package handlers

import (
	"context"
	"slices"
	"time"

	"iam-reactor/internal/decision"
	"iam-reactor/internal/evidence"
	"iam-reactor/internal/plan"
	"iam-reactor/internal/policy"
	"iam-reactor/internal/resource"
	"iam-reactor/internal/writer"
	"iam-reactor/store"
)

// Assess returns what the reactor would do about each of a resource's losses,
// however old they are. It only reads.
func (e *Engine) Assess(ctx context.Context, place resource.Place, live policy.Policy, losses []plan.Loss) ([]plan.Verdict, error) {
	journal, err := e.ordersAt(ctx, place)
	if err != nil {
		return nil, err
	}
	ledger, control, err := e.Store.Ledger(ctx, place.Name)
	if err != nil {
		return nil, err
	}
	inherited, err := e.Store.InheritedHolds(ctx, control, place, e.Now())
	if err != nil {
		return nil, err
	}
	ledger.Holds = slices.Concat(ledger.Holds, inherited)

	inquiry := evidence.Inquire(e.Cloud, place)
	facts := plan.Facts{Place: place, Journal: journal, Answer: inquiry.Answer}
	for {
		verdicts, needs := e.rules().Assess(losses, facts, plan.View{Policy: live, Ledger: ledger.Ledger, Now: e.Now()})
		if len(needs) == 0 {
			return verdicts, inquiry.Err()
		}
		inquiry.Await(ctx, needs, 0)
	}
}

// Repair puts back those of a resource's losses that the order covers. They
// were found at the time given, and every fact about them is gathered again,
// since an operator may have taken long to agree. Running it twice is harmless.
func (e *Engine) Repair(ctx context.Context, place resource.Place, losses []plan.Loss, found time.Time, order plan.RepairOrder) (writer.Result, error) {
	journal := func() ([]decision.Entry, error) { return e.ordersAt(ctx, place) }
	t := target{name: byUID(place.Name, place.UID), since: plan.UnseenAt(found)}
	return e.order(ctx, t, journal, func(facts plan.Facts, view plan.View) plan.Outcome {
		return e.rules().Repair(losses, found, order, facts, view)
	})
}

// ordersAt returns those of a resource's journal entries that may say that people let a removal stand.
func (e *Engine) ordersAt(ctx context.Context, place resource.Place) ([]decision.Entry, error) {
	var entries []decision.Entry
	err := e.Store.EachEntry(ctx, store.Filter{Resource: place.Name}, func(entry decision.Entry) (bool, error) {
		if entry.Action == decision.Undo || entry.Action == decision.Restore && entry.Outcome == decision.Skipped {
			entries = append(entries, entry)
		}
		return true, nil
	})
	return entries, err
}
