package simulation

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"iam-reactor/internal/sandbox/cloud"
	"iam-reactor/store"
	"iam-reactor/store/memory"
)

// The oracle reads the store's documents through types of its own.
type (
	entryDoc struct {
		ID, Resource, Action, Outcome, Reason, Event, Caller, Operator, Write string
		Source, Sweep                                                         string
		Account                                                               struct{ UID string }
		Time                                                                  time.Time
		Unanswered                                                            bool
		Removed, Added, Left                                                  []changeDoc
	}
	changeDoc struct {
		cloud.Grant
		Reason string
	}
	taskDoc struct {
		Queue string
		Due   time.Time
		Done  bool
		Event struct{ ID, Kind string }
	}
	letterDoc struct {
		ID, Cause, Resource string
		Closed              bool
		Task                *taskDoc
		Attempts            []struct{ Error string }
	}
)

func (e entryDoc) changes() []changeDoc { return slices.Concat(e.Removed, e.Added, e.Left) }

func (e entryDoc) String() string {
	text := fmt.Sprintf("%s %s %s %s on %s, event %s:", e.ID, e.Action, e.Outcome, e.Reason, placeOf(e.Resource), e.Event)
	for _, c := range e.changes() {
		text += " " + describe(placeOf(e.Resource), c.Grant)
	}
	return text
}

// sharedStore is the database, with a decoded copy of what has been committed to it.
type sharedStore struct {
	run    *run
	driver *memory.Driver

	mu      sync.Mutex
	journal map[string]entryDoc
	// tasks are the open ones, and stored has every event that has ever had one.
	tasks    map[string]taskDoc
	stored   map[string]bool
	letters  map[string]letterDoc
	replayed map[string]bool
	// messages has the message that each letter keeps now.
	messages map[string]string
	// changed is closed, and replaced, when a task or an unknown write is stored.
	changed map[string]chan struct{}
}

// An idle replica repeats two reads: one for unanswered writes, and one for due tasks.
const (
	unknownKey = "outcome:unknown"
	dueKey     = "open"
)

func newSharedStore(r *run) *sharedStore {
	return &sharedStore{
		run: r, driver: memory.New(), journal: map[string]entryDoc{}, tasks: map[string]taskDoc{}, stored: map[string]bool{},
		letters: map[string]letterDoc{}, replayed: map[string]bool{}, messages: map[string]string{},
		changed: map[string]chan struct{}{},
	}
}

func decode[T any](body []byte) T {
	var doc T
	if err := json.Unmarshal(body, &doc); err != nil {
		panic(fmt.Sprintf("the oracle cannot read %s: %v", body, err))
	}
	return doc
}

func (s *sharedStore) commit(by string, ops []store.Op) ([]store.Version, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	versions, err := s.driver.Commit(context.Background(), ops...)
	if err != nil {
		return nil, err
	}
	for _, op := range ops {
		switch {
		case op.Collection == store.Tasks && (op.Delete || len(op.Keys) == 0):
			delete(s.tasks, op.ID)
		case op.Collection == store.Tasks:
			t := decode[taskDoc](op.Body)
			s.tasks[op.ID], s.stored[t.Event.ID] = t, true
			s.signal(dueKey)
		case op.Collection == store.Journal && op.Delete:
			s.checkNotEnded(op.ID, "withdrawn")
			delete(s.journal, op.ID)
			s.run.log("%s withdraws entry %s", by, op.ID)
		case op.Collection == store.Journal:
			e := decode[entryDoc](op.Body)
			if old := s.journal[op.ID]; old.Outcome != e.Outcome || old.Operator != e.Operator || !slices.Equal(old.changes(), e.changes()) {
				s.checkNotEnded(op.ID, e.Outcome)
			}
			s.journal[op.ID] = e
			s.run.log("%s journals %v", by, e)
			s.signal("outcome:" + e.Outcome)
		case op.Collection == store.LetterParts && !op.Delete:
			s.messages[strings.TrimSuffix(op.ID, "-0")] = string(decode[[]byte](op.Body))
		case op.Collection == store.Letters:
			l := decode[letterDoc](op.Body)
			s.letters[op.ID] = l
			s.run.log("%s stores dead letter %s: %s, closed %t %v", by, l.ID, l.Cause, l.Closed, l.Attempts)
		}
	}
	return versions, nil
}

// checkNotEnded checks that a journal entry which is about to change is new, or still open.
func (s *sharedStore) checkNotEnded(id, becomes string) {
	if old, stored := s.journal[id]; stored && old.Outcome != "unknown" && old.Outcome != "pending" {
		s.run.violate("P5", "entry %v had ended, and is now %s", old, becomes)
	}
}

func (s *sharedStore) signal(key string) {
	if c := s.changed[key]; c != nil {
		close(c)
		delete(s.changed, key)
	}
}

// awaitWork keeps a poll waiting for as long as repeating it would find nothing.
// Replicas then react as fast as in production, and days of fake time cost nothing.
func (s *sharedStore) awaitWork(ctx context.Context, key string) (waited bool) {
	for ; ctx.Err() == nil; waited = true {
		s.mu.Lock()
		wait := 2 * restLimit
		for _, t := range s.tasks {
			if key == dueKey {
				wait = min(wait, time.Until(t.Due))
			}
		}
		if wait <= 0 || key == unknownKey && s.anyUnknown() {
			s.mu.Unlock()
			break
		}
		if s.changed[key] == nil {
			s.changed[key] = make(chan struct{})
		}
		changed := s.changed[key]
		s.mu.Unlock()

		timer := time.NewTimer(wait)
		select {
		case <-timer.C:
		case <-changed:
		case <-ctx.Done():
		}
		timer.Stop()
	}
	return waited
}

func (s *sharedStore) anyUnknown() bool {
	for _, e := range s.journal {
		if e.Outcome == "unknown" {
			return true
		}
	}
	return false
}

func (s *sharedStore) hasUnknown() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.anyUnknown()
}

// openTasks counts the follow-ups of deletions, and the others.
func (s *sharedStore) openTasks() (ofDeletions, others int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, t := range s.tasks {
		if t.Event.Kind == "account_deleted" {
			ofDeletions++
		}
	}
	return ofDeletions, len(s.tasks) - ofDeletions
}

// entries returns the journal, newest first.
func (s *sharedStore) entries() []entryDoc {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.SortedFunc(maps.Values(s.journal), func(a, b entryDoc) int {
		if order := b.Time.Compare(a.Time); order != 0 {
			return order
		}
		return strings.Compare(a.ID, b.ID)
	})
}

// recent picks one of the entries that fit, counting from the newest.
func (s *sharedStore) recent(n int, fits func(entryDoc) bool) (e entryDoc, ok bool) {
	entries := slices.DeleteFunc(s.entries(), func(e entryDoc) bool { return !fits(e) })
	if len(entries) == 0 {
		return e, false
	}
	return entries[n%len(entries)], true
}

func (s *sharedStore) hasTaskFor(event string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.stored[event]
}

func (s *sharedStore) hasOpenTaskFor(event string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, t := range s.tasks {
		if t.Event.ID == event {
			return true
		}
	}
	return false
}

func (s *sharedStore) openLetters() []letterDoc {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.DeleteFunc(slices.Collect(maps.Values(s.letters)), func(l letterDoc) bool { return l.Closed })
}

func (s *sharedStore) hasLetterFor(event string) bool {
	return slices.ContainsFunc(s.openLetters(), func(l letterDoc) bool { return l.Task != nil && l.Task.Event.ID == event })
}

// keepsUndecodable reports whether an open dead letter holds this very message.
func (s *sharedStore) keepsUndecodable(message []byte) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	for id, letter := range s.letters {
		if letter.Cause == "undecodable" && !letter.Closed && s.messages[id] == string(message) {
			return true
		}
	}
	return false
}

// takeDenied returns the letters about a denial that it has not returned before.
func (s *sharedStore) takeDenied() []string {
	var ids []string
	for _, l := range s.openLetters() {
		if l.Cause == "permission_denied" && !s.replayed[l.ID] {
			s.replayed[l.ID], ids = true, append(ids, l.ID)
		}
	}
	slices.Sort(ids)
	return ids
}

// storeLink is one process's store.Driver.
type storeLink struct{ *process }

func (l storeLink) Get(ctx context.Context, refs ...store.Ref) (docs []store.Doc, err error) {
	err = l.newCall(storeRead, "Get "+refName(refs[0])).send(ctx, func() error {
		docs, err = l.store.driver.Get(ctx, refs...)
		return err
	})
	return docs, err
}

func (l storeLink) Query(ctx context.Context, q store.Query) (docs []store.Doc, err error) {
	// The heartbeat, the backlog's count and lapsing decide nothing here, so each waits in its first query.
	if q.Collection == store.Replicas || q.Key == "outcome:pending" && !l.faultless {
		<-ctx.Done()
	}
	if q.Key == unknownKey && l.store.awaitWork(ctx, q.Key) || ctx.Err() != nil {
		return nil, ctx.Err() // Nothing is what the query would have found when it was made.
	}
	err = l.newCall(storeRead, "Query "+string(q.Collection)+" "+q.Key).send(ctx, func() error {
		docs, err = l.store.driver.Query(ctx, q)
		return err
	})
	if err != nil {
		return nil, err
	}
	return docs, nil
}

func (l storeLink) Count(ctx context.Context, q store.Query) (n int, err error) {
	switch {
	case q.Key == "outcome:pending":
		<-ctx.Done() // The count of the backlog decides nothing here.
		return 0, ctx.Err()
	case q.Collection == store.Tasks && q.Key == dueKey:
		waited := l.store.awaitWork(ctx, dueKey)
		if waited || ctx.Err() != nil {
			return 0, ctx.Err()
		}
	case !strings.HasPrefix(q.Key, "writes:"):
		return l.store.driver.Count(ctx, q) // for a gauge
	}
	err = l.newCall(storeRead, "Count "+q.Key).send(ctx, func() error {
		n, err = l.store.driver.Count(ctx, q)
		return err
	})
	return n, err
}

func (l storeLink) Commit(ctx context.Context, ops ...store.Op) (versions []store.Version, err error) {
	if l.run.ctx.Err() != nil {
		return make([]store.Version, len(ops)), nil // The history is over.
	}
	err = l.newCall(storeCommit, "Commit "+refName(ops[0].Ref)).send(ctx, func() error {
		versions, err = l.store.commit(l.name, ops)
		return err
	})
	if errors.Is(err, injected{sentTwice}) && slices.ContainsFunc(ops, func(op store.Op) bool { return op.Guarded }) {
		err = store.ErrConflict
	}
	return versions, err
}

func (storeLink) Close() error { return nil }

func refName(ref store.Ref) string {
	if ref.Collection == store.Replicas {
		return string(ref.Collection) // whose ids are random
	}
	return string(ref.Collection) + "/" + ref.ID
}
