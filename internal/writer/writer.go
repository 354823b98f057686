// Package writer is the only code that changes a policy. It guarantees that
//
//   - a resource has one call in flight, and edits that arrive meanwhile go into the next write;
//   - every edit is planned on a policy read after its session was opened, and again after a conflict;
//   - a write differs from what was read by the planned grants alone, as a second check confirms;
//   - a write is in the journal before it is sent, and stays unknown until an answer or a read settles it;
//   - an entry that has ended is never changed: the next try has an entry of its own;
//   - an edit that changes nothing sends nothing;
//   - a grant that Google rejects does not keep the others out.
//
// It does not wait out failures: the caller tries again later, with fresh facts.
package writer

import (
	"context"
	"errors"
	"sync"
	"time"

	"iam-reactor/internal/config"
	"iam-reactor/internal/decision"
	"iam-reactor/internal/evidence"
	"iam-reactor/internal/plan"
	"iam-reactor/internal/policy"
	"iam-reactor/internal/resource"
	"iam-reactor/store"
)

// ErrPaused means that an edit was not made because writes are paused.
var ErrPaused = errors.New("writes are paused: see iam-reactor status, and iam-reactor resume")

// ProjectPausedError is an ErrPaused that concerns one project only.
type ProjectPausedError struct{ Project resource.Name }

func (e *ProjectPausedError) Error() string {
	return string(e.Project) + " has used up its share of the budget, so its " + ErrPaused.Error()
}

func (*ProjectPausedError) Unwrap() error { return ErrPaused }

// Cloud reads and writes policies. Its errors carry a fault.Code.
type Cloud interface {
	GetPolicy(ctx context.Context, place resource.Place) (policy.Policy, error)
	// AwaitWrite waits until the quota allows one more SetPolicy.
	AwaitWrite(ctx context.Context, place resource.Place) error
	SetPolicy(ctx context.Context, place resource.Place, p policy.Policy, journalID string) (etag string, err error)
	evidence.Accounts
}

// Options adjusts a Writer. The zero value works.
type Options struct {
	// Identity is the reactor's own account, which is never granted anything.
	Identity string
	// Operator, if set, goes into the entries that name none.
	Operator string
	// Budgets of zero are unlimited.
	Budgets config.Budgets
	// ShareBudgets pauses the projects that use much of a budget, before the budget runs out for all.
	ShareBudgets bool
	// Journaled is called with each entry once it has an outcome other than unknown.
	Journaled func(decision.Entry)
	// Wrote is called with the result of each write.
	Wrote func(error)
	Now   func() time.Time
}

// Result is what came of applying a rule.
type Result struct {
	// View is what the rule saw when it was last called, and Outcome what it returned.
	View    plan.View
	Outcome plan.Outcome
	// Policy is the resource's policy afterwards.
	Policy policy.Policy
	// Entries are the decisions as journaled, other than failed writes.
	Entries []decision.Entry
	// Refused are the changes that Google would not make.
	Refused map[policy.Grant]error
}

// Writer edits policies.
type Writer struct {
	cloud Cloud
	store *store.Store
	opts  Options

	// Workers serve many callers, so they run on the writer's context, not on any one caller's.
	ctx     context.Context
	stop    context.CancelFunc
	running sync.WaitGroup
	budgets budgets

	mu      sync.Mutex
	workers map[workerKey]*worker
	// sequence orders the opening of sessions and the start of reads. Two of them can have the same clock time.
	sequence uint64
}

// New returns a Writer. Close it when done.
func New(cloud Cloud, s *store.Store, opts Options) *Writer {
	if opts.Now == nil {
		opts.Now = time.Now
	}
	if opts.Journaled == nil {
		opts.Journaled = func(decision.Entry) {}
	}
	if opts.Wrote == nil {
		opts.Wrote = func(error) {}
	}
	w := &Writer{cloud: cloud, store: s, opts: opts, workers: map[workerKey]*worker{}}
	w.budgets.tallies = map[budgetKey]tally{}
	w.ctx, w.stop = context.WithCancel(context.Background())
	return w
}

// Rehearse returns a Cloud that reads from c and only pretends to write. With
// store.Store.Rehearsal it makes a dry run out of the real code.
func Rehearse(c Cloud) Cloud { return rehearsal{c} }

type rehearsal struct{ Cloud }

func (rehearsal) AwaitWrite(context.Context, resource.Place) error { return nil }

func (rehearsal) SetPolicy(_ context.Context, _ resource.Place, p policy.Policy, _ string) (string, error) {
	return p.Etag, nil
}

// Close abandons what has not been sent. A write on its way gets a moment to be answered.
func (w *Writer) Close() {
	w.stop()
	w.running.Wait()
}

// Record journals a decision that was made without reading the policy. Making
// it again adds nothing.
func (w *Writer) Record(ctx context.Context, d decision.Decision) error {
	e := w.decisionEntry(d, w.opts.Now())
	added, err := w.store.AddEntry(ctx, e)
	if added {
		w.opts.Journaled(e)
	}
	return err
}
