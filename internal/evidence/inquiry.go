package evidence

import (
	"context"
	"fmt"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"iam-reactor/internal/fault"
	"iam-reactor/internal/plan"
	"iam-reactor/internal/resource"
)

// parallel is how many questions are asked at once.
const parallel = 16

// Inquiry answers the questions that rules have about one resource. It asks each once,
// and side by side, so that one which is slow or fails holds up no other.
type Inquiry struct {
	cloud Cloud
	place resource.Place
	// WithoutAPIs takes any failure to ask about an API for Google not saying, so that no restore waits on it for long.
	WithoutAPIs bool

	mu    sync.Mutex
	asked map[plan.Question]*reply
	err   error
}

// reply has its answer once done is closed.
type reply struct {
	done   chan struct{}
	answer plan.Answer
}

// Inquire returns an inquiry about a place.
func Inquire(cloud Cloud, place resource.Place) *Inquiry {
	return &Inquiry{cloud: cloud, place: place, asked: map[plan.Question]*reply{}}
}

// Ask starts to ask those of the questions that are new.
func (i *Inquiry) Ask(ctx context.Context, questions ...plan.Question) {
	var homes []resource.Name
	var others []plan.Question
	i.mu.Lock()
	for _, q := range questions {
		if i.asked[q] != nil {
			continue
		}
		i.asked[q] = &reply{done: make(chan struct{})}
		if q.Home != "" {
			homes = append(homes, q.Home)
		} else {
			others = append(others, q)
		}
	}
	i.mu.Unlock()

	go i.cloud.LocateAll(ctx, homes, func(name resource.Name, place resource.Place, err error) {
		i.set(plan.Question{Home: name}, known(plan.Answer{Home: place}, err))
	})
	go func() {
		var group errgroup.Group
		group.SetLimit(parallel)
		for _, q := range others {
			group.Go(func() error {
				var answer plan.Answer
				if defect := fault.Recovering(func() error { answer = i.answer(ctx, q); return nil }); defect != nil {
					answer = answered(answer, defect)
				}
				i.set(q, answer)
				return nil
			})
		}
		_ = group.Wait() // Failures are in the answers.
	}()
}

func (i *Inquiry) answer(ctx context.Context, q plan.Question) plan.Answer {
	switch {
	case q.Resource:
		return sameResource(ctx, i.cloud, i.place, q.Since)
	case q.Timeline:
		timeline, err := Timeline(ctx, i.cloud, i.place, q.Since)
		return known(plan.Answer{Timeline: timeline}, err)
	case q.API == "":
		return Account(ctx, i.cloud, q.Account, q.Since)
	}
	enabled, err := i.cloud.ServiceEnabled(ctx, i.place.Name, q.API)
	answer := known(plan.Answer{Off: !enabled}, err)
	answer.Failed = answer.Failed && !i.WithoutAPIs
	return answer
}

func (i *Inquiry) reply(q plan.Question) *reply {
	i.mu.Lock()
	defer i.mu.Unlock()
	return i.asked[q]
}

func (i *Inquiry) set(q plan.Question, answer plan.Answer) {
	r := i.reply(q)
	r.answer = answer
	close(r.done)
}

// Await asks the questions, and reports whether all are answered within the wait. Zero means no limit.
func (i *Inquiry) Await(ctx context.Context, questions []plan.Question, wait time.Duration) bool {
	i.Ask(ctx, questions...)
	var deadline <-chan time.Time
	if wait > 0 {
		deadline = time.After(wait)
	}
	for _, q := range questions {
		select {
		case <-i.reply(q).done:
		case <-deadline:
			return false
		}
	}
	return true
}

// Answer returns the answer to a question, and reports whether there is one yet. It is for plan.Facts.
func (i *Inquiry) Answer(q plan.Question) (plan.Answer, bool) {
	i.mu.Lock()
	defer i.mu.Unlock()
	r := i.asked[q]
	if r == nil {
		return plan.Answer{}, false
	}
	select {
	case <-r.done:
	default:
		return plan.Answer{}, false
	}
	if r.answer.Failed && i.err == nil {
		i.err = fmt.Errorf("looking up %s: %w", i.subjectOf(q), r.answer.Err)
	}
	return r.answer, true
}

func (i *Inquiry) subjectOf(q plan.Question) string {
	if q.Resource || q.Timeline {
		return string(i.place.Name)
	}
	return q.Account.Email + string(q.Home) + q.API
}

// Err returns the first failure among the answers that a rule has taken.
func (i *Inquiry) Err() error {
	i.mu.Lock()
	defer i.mu.Unlock()
	return i.err
}
