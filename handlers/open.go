package handlers

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"iam-reactor/internal/audit"
	"iam-reactor/internal/backoff"
	"iam-reactor/internal/decision"
	"iam-reactor/internal/evidence"
	"iam-reactor/internal/fault"
	"iam-reactor/internal/plan"
	"iam-reactor/internal/policy"
	"iam-reactor/internal/resource"
	"iam-reactor/internal/writer"
)

// target says which resource to open, and what for.
type target struct {
	name resource.Name
	// log, if set, holds an entry about the resource.
	log    resource.Name
	action decision.Action
	// since, if set, asks for the policy's timeline from then on.
	since time.Time
	// removed are grants that a message says were removed, about which the rule is likely to ask.
	removed []policy.Grant
}

// opened is a resource whose policy and timeline are being read.
type opened struct {
	plan.Facts
	// reason says why the resource is left alone. Nothing is read then.
	reason  decision.Reason
	session *writer.Session
	inquiry *evidence.Inquiry
	// timeline waits for the timeline.
	timeline func() (*plan.Timeline, error)
	// wait is how long a write waits for answers before it goes ahead with the grants that need none. Zero means no limit.
	wait time.Duration
}

// open locates a resource and, unless there is a reason to leave it alone, starts to read
// it. The reads start at its last known place, while Google is asked whether that still holds.
func (r run) open(ctx context.Context, t target) (*opened, error) {
	at := &opened{}
	if place, known := r.Cloud.Recall(t.name); known && r.rules().Screen(place, t.action) == "" {
		at = r.read(ctx, place, t)
	}
	place, reason, err := r.screen(ctx, t)
	switch {
	case err != nil || reason != "":
		at.close()
		return &opened{Facts: plan.Facts{Place: place}, reason: reason}, err
	case at.session == nil || !slices.Equal(at.Place.Spellings(), place.Spellings()):
		at.close()
		at = r.read(ctx, place, t)
	}
	at.Place = place
	return at, nil
}

// maxAPIFailures is how often a task fails before it does without knowing which APIs are off.
const maxAPIFailures = 3

func (r run) read(ctx context.Context, place resource.Place, t target) *opened {
	at := r.openAt(ctx, place, t)
	at.Arrived, at.inquiry.WithoutAPIs = r.task.Created, r.task.Failures >= maxAPIFailures
	// One API that is on settles the matter.
	if apis := plan.APIsOf(place, t.removed); len(apis) > 0 && r.isFirst() {
		at.inquiry.Ask(ctx, apis[0])
	}
	return at
}

// screen asks Google where a resource is, and returns the reason to leave it alone, if any.
func (e *Engine) screen(ctx context.Context, t target) (resource.Place, decision.Reason, error) {
	if reason := e.rules().ScreenKind(t.name); reason != "" {
		return resource.Place{Name: t.name}, reason, nil
	}
	place, err := e.Cloud.LocateIn(ctx, t.name, t.log)
	return place, e.rules().Screen(place, t.action), err
}

// openAt starts to read the resource at a place.
func (e *Engine) openAt(ctx context.Context, place resource.Place, t target) *opened {
	at := &opened{session: e.Writer.Open(place, t.action != decision.Strip), inquiry: evidence.Inquire(e.Cloud, place)}
	at.Facts = plan.Facts{Place: place, Answer: at.inquiry.Answer}
	if !t.since.IsZero() {
		at.timeline = inBackground(func() (*plan.Timeline, error) { return evidence.Timeline(ctx, e.Cloud, place, t.since) })
	}
	return at
}

// order applies the rule of an operator's command, as often as that asks to look again. Each look reads the journal
// anew, since another operator may have decided meanwhile. No mode holds an order back, and any other reason to leave the resource alone is an error.
func (e *Engine) order(ctx context.Context, t target, readJournal func() ([]decision.Entry, error), rule rule) (writer.Result, error) {
	for given := e.Now(); ; {
		journal, err := readJournal()
		if err != nil {
			return writer.Result{}, err
		}
		place, err := e.Cloud.Locate(ctx, t.name)
		if err != nil {
			return writer.Result{}, err
		}
		if reason := e.rules().ScreenPlace(place); reason != "" {
			return writer.Result{}, plan.LeftAlone(t.name, reason)
		}
		at := e.openAt(ctx, place, t)
		at.Arrived, at.Journal = given, journal
		result, err := at.apply(ctx, rule)
		at.close()
		if err != nil || result.Outcome.Wake.IsZero() {
			return result, errors.Join(err, at.undecided(result))
		}
		if err := backoff.Sleep(ctx, result.Outcome.Wake.Sub(e.Now())); err != nil {
			return result, err
		}
	}
}

func (at *opened) close() {
	if at.session != nil {
		at.session.Close()
	}
}

// readTimeline adds the timeline to the facts, if one was asked for.
func (at *opened) readTimeline() (err error) {
	if at.timeline != nil {
		at.Timeline, err = at.timeline()
	}
	return err
}

// rule is a rule from package plan, with all but the facts and the view bound.
type rule func(plan.Facts, plan.View) plan.Outcome

// waitGrowthPerWrite lengthens the wait for answers before each further write.
const waitGrowthPerWrite = 6

// apply carries out a rule. The rule names the answers that it needs, and is
// applied again to the same read once they are there. Every handler writes through this.
func (at *opened) apply(ctx context.Context, rule rule) (writer.Result, error) {
	if err := at.readTimeline(); err != nil {
		return writer.Result{}, err
	}
	var entries []decision.Entry
	for timedOut := false; ; {
		facts, partly := at.Facts, timedOut
		result, err := at.session.Apply(ctx, func(view plan.View) plan.Outcome {
			outcome := rule(facts, view)
			if len(outcome.Needs) > 0 && !partly {
				outcome.Decisions = nil
			}
			return outcome
		})
		entries = append(entries, result.Entries...)
		if err != nil || len(result.Outcome.Needs) == 0 {
			result.Entries = entries
			return result, err
		}
		if timedOut = !at.inquiry.Await(ctx, result.Outcome.Needs, at.wait); timedOut {
			at.wait *= waitGrowthPerWrite
		}
	}
}

// undecided returns the failures that kept a rule from deciding about some grants.
func (at *opened) undecided(result writer.Result) error {
	if err := at.inquiry.Err(); err != nil {
		return err
	}
	return result.Outcome.Err
}

// view locates a resource and reads its policy, which also settles its unanswered writes.
func (e *Engine) view(ctx context.Context, name resource.Name) (resource.Place, plan.View, error) {
	place, err := e.Cloud.Locate(ctx, name)
	if err != nil {
		return place, plan.View{}, err
	}
	if place.State == resource.Gone || place.State == resource.Foreign {
		return place, plan.View{}, fault.Wrap(fault.Gone, fmt.Errorf("%s has gone", name))
	}
	view, err := e.Writer.Read(ctx, place)
	return place, view, err
}

// skip journals a decision not to act that needed no read of the policy.
func (e *Engine) skip(ctx context.Context, place resource.Place, d decision.Decision, reason decision.Reason) error {
	d.Outcome, d.Reason = decision.Skipped, reason
	d.Left = decision.Changes(reason, decision.Grants(d.Left)...)
	return e.Writer.Record(ctx, d.At(place))
}

// byUID names an account by its unique id, so that it cannot be taken for a new one with the same address.
func byUID(name resource.Name, uid string) resource.Name {
	if name.IsAccount() && uid != "" {
		return resource.Name(strings.TrimSuffix(string(name), name.ID()) + uid)
	}
	return name
}

func resourceOfEvent(e audit.Event) resource.Name { return byUID(e.Resource, e.Account.UID) }

func resourceOfEntry(e decision.Entry) resource.Name { return byUID(e.Resource, e.ResourceUID) }
