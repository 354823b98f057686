package writer

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"iam-reactor/internal/audit"
	"iam-reactor/internal/decision"
	"iam-reactor/internal/fault"
	"iam-reactor/internal/plan"
	"iam-reactor/internal/policy"
	"iam-reactor/internal/resource"
	"iam-reactor/store"
	"iam-reactor/store/memory"
)

const latency = 100 * time.Millisecond

var (
	shop  = resource.Place{Name: resource.Project("shop")}
	owner = policy.Grant{Role: "roles/owner", Member: "user:admin@example.com"}
)

func tombstone(i int) policy.Grant {
	return policy.Grant{Role: "roles/viewer", Member: policy.Member(fmt.Sprintf("deleted:serviceAccount:w%d@x?uid=%d", i, i))}
}

func agent(i int) policy.Grant {
	return policy.Grant{Role: "roles/agent", Member: policy.Member(fmt.Sprintf("serviceAccount:agent%d@x", i))}
}

// google holds one policy. Each call takes effect halfway through its latency.
type google struct {
	*testing.T
	store  *store.Store
	driver *flaky

	mu                  sync.Mutex
	policy              policy.Policy
	reads, sent, stored int
	inFlight, most      int
	// refuse, if set, may fail a write before it takes effect, and drop after.
	refuse, drop func(policy.Policy) error
	quotaWait    time.Duration
	accountsLive bool
}

// flaky is a driver that can be switched off.
type flaky struct {
	store.Driver
	down bool
	gets atomic.Int32
}

func (f *flaky) Get(ctx context.Context, refs ...store.Ref) ([]store.Doc, error) {
	f.gets.Add(1)
	return f.Driver.Get(ctx, refs...)
}

func (f *flaky) Commit(ctx context.Context, ops ...store.Op) ([]store.Version, error) {
	if f.down {
		return nil, errors.New("the store is down")
	}
	return f.Driver.Commit(ctx, ops...)
}

func scene(t *testing.T, grants []policy.Grant, story func(g *google, w *Writer)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		g := &google{T: t, driver: &flaky{Driver: memory.New()}}
		g.store = store.New(g.driver)
		g.policy = policy.Policy{Etag: "0", Opaque: "audit configs"}.Apply(policy.Delta{Added: append(grants, owner)})
		story(g, g.replica(Options{}))
	})
}

func (g *google) replica(opts Options) *Writer {
	w := New(g, g.store, opts)
	g.Cleanup(w.Close)
	return w
}

func (g *google) call(effect func()) {
	g.mu.Lock()
	g.inFlight++
	g.most = max(g.most, g.inFlight)
	g.mu.Unlock()
	time.Sleep(latency / 2)
	g.mu.Lock()
	effect()
	g.mu.Unlock()
	time.Sleep(latency / 2)
	g.mu.Lock()
	g.inFlight--
	g.mu.Unlock()
}

func (g *google) GetPolicy(context.Context, resource.Place) (p policy.Policy, _ error) {
	g.call(func() { g.reads, p = g.reads+1, g.policy })
	return p, nil
}

func (g *google) Account(_ context.Context, a policy.Account) (policy.Account, bool, error) {
	return a, g.accountsLive, nil
}

func (g *google) AccountEntries(context.Context, string, time.Time) ([]audit.Event, error) {
	return nil, nil
}

func (g *google) AwaitWrite(context.Context, resource.Place) error {
	time.Sleep(g.quotaWait)
	return nil
}

func (g *google) SetPolicy(ctx context.Context, _ resource.Place, p policy.Policy, id string) (etag string, err error) {
	if _, err := g.store.Entry(ctx, id); err != nil {
		g.Errorf("a write was sent that is not in the journal: %v", err)
	}
	g.call(func() {
		g.sent++
		if p.Etag != g.policy.Etag {
			err = fault.Wrap(fault.Conflict, errors.New("stale etag"))
		} else if g.refuse != nil {
			err = g.refuse(p)
		}
		if err != nil {
			return
		}
		g.stored++
		g.policy, g.policy.Etag = p, p.Etag+"w"
		if etag = g.policy.Etag; g.drop != nil {
			err = g.drop(p)
		}
	})
	return etag, err
}

// edit is somebody else's write.
func (g *google) edit(d policy.Delta) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.policy = g.policy.Apply(d)
	g.policy.Etag += "e"
}

func once(err error) func(policy.Policy) error {
	return func(policy.Policy) error {
		first := err
		err = nil
		return first
	}
}

func strip(g policy.Grant) plan.Func {
	return func(v plan.View) plan.Outcome {
		if !v.Policy.Has(g) {
			return plan.Outcome{}
		}
		return plan.Outcome{Decisions: []decision.Decision{{Action: decision.Strip, Outcome: decision.Applied, Removed: decision.Changes(decision.AccountDeleted, g)}}}
	}
}

func restore(grants ...policy.Grant) plan.Func {
	return func(v plan.View) plan.Outcome {
		missing := slices.DeleteFunc(slices.Clone(grants), v.Policy.Has)
		return plan.Outcome{Decisions: []decision.Decision{{Action: decision.Restore, Outcome: decision.Applied, Added: decision.Changes(decision.AgentRemoved, missing...)}}}
	}
}

func (g *google) apply(w *Writer, rule plan.Func) (Result, error) {
	session := w.Open(shop, false)
	defer session.Close()
	return session.Apply(g.Context(), rule)
}

func (g *google) mustApply(w *Writer, rule plan.Func) Result {
	g.Helper()
	result, err := g.apply(w, rule)
	if err != nil {
		g.Error(err)
	}
	return result
}

func (g *google) wantPolicy(want ...policy.Grant) {
	g.Helper()
	slices.SortFunc(want, policy.Compare)
	if got := g.policy.Grants(); !slices.Equal(got, want) || g.policy.Opaque != "audit configs" {
		g.Errorf("got %v and %q, want %v", got, g.policy.Opaque, want)
	}
}

func (g *google) wantJournal(want ...decision.Outcome) {
	g.Helper()
	entries, err := g.store.History(g.Context(), store.Filter{})
	var got []decision.Outcome
	for _, e := range entries {
		got = append(got, e.Outcome)
	}
	if err != nil || !slices.Equal(got, want) {
		g.Errorf("got journal %v, %v, want %v", got, err, want)
	}
}
