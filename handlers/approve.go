package handlers

import (
	"context"
	"errors"

	"iam-reactor/internal/decision"
	"iam-reactor/internal/plan"
)

// Approve carries out a decision that waits, as far as it still makes sense on
// the live policy. The approval stays open if any of it cannot be done.
func (e *Engine) Approve(ctx context.Context, id, operator string) error {
	entry, err := e.Waiting(ctx, id)
	if err != nil {
		return err
	}
	t := target{name: resourceOfEntry(entry)}
	if entry.Action != decision.Strip {
		t.since = plan.TimelineFrom(entry)
	}
	order := plan.Order{Entry: entry, Operator: operator}
	// All that the journal can say against it is that it no longer waits.
	journal := func() ([]decision.Entry, error) {
		_, err := e.Waiting(ctx, id)
		return nil, err
	}
	result, err := e.order(ctx, t, journal, func(facts plan.Facts, view plan.View) plan.Outcome { return e.rules().Approve(order, facts, view) })
	if err := errors.Join(err, refusal(result.Refused, maxRefusals)); err != nil {
		return err
	}
	return e.close(ctx, id, decision.Approved, operator, "")
}
