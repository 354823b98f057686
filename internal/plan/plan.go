// Package plan holds every rule by which the product decides.
//
// A rule is a function from facts and a policy to an Outcome. It has no
// context, clock, store, lock or goroutine. The reactor gathers the facts from
// Google, and explain, check-plan and diagnose gather them from files or the
// log, so no two commands can disagree about one removal.
//
// Three questions each have one answer here:
//
//   - What happened to this policy? Its Timeline says.
//   - Is this still the same account, or resource? Its Identity says.
//   - May this grant be added, or taken back? permit says, from those two.
package plan

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"iam-reactor/internal/agents"
	"iam-reactor/internal/config"
	"iam-reactor/internal/decision"
	"iam-reactor/internal/policy"
	"iam-reactor/internal/resource"
)

// Rules are the rules as one configuration sets them.
type Rules struct{ Config *config.Config }

// View is one resource at one moment.
type View struct {
	Policy policy.Policy
	// Ledger is empty where there is no journal to consult.
	Ledger decision.Ledger
	Now    time.Time
}

// Facts are what is known about a resource besides its view.
type Facts struct {
	Place resource.Place
	// Timeline may be nil, which is an empty one.
	Timeline *Timeline
	// Journal has the resource's entries from the time in question on. Only an operator's orders need it.
	Journal []decision.Entry
	// Arrived is when the message came that led here, or when the operator gave the order.
	Arrived time.Time
	// Missing are the members that Google has refused a write for, because their accounts do not exist.
	Missing map[policy.Member]bool
	// Answer returns what Google says to a question, and reports whether it has been asked.
	// If it is nil, nobody can ask, and every account and resource counts as the same as it was.
	Answer func(Question) (Answer, bool)
}

// Outcome is what a rule makes of a view.
type Outcome struct {
	// Decisions ask for a write with the outcome decision.Applied.
	Decisions []decision.Decision
	// Needs are the questions that have to be asked before the rule can decide the rest.
	Needs []Question
	FollowUp
	// Undecided are the grants about which a later look will decide.
	Undecided []policy.Grant
	// Err says why some of the work cannot be done.
	Err error
}

// Func is a rule with its facts bound. It may be called any number of times.
type Func func(View) Outcome

// situation is one application of a rule. It collects the outcome.
type situation struct {
	Rules
	Facts
	View
	out Outcome
	// unanswered counts the times that the rule has asked for an answer which was not there.
	unanswered int
}

func (r Rules) in(facts Facts, view View) *situation {
	if facts.Timeline == nil {
		facts.Timeline = &Timeline{}
	}
	return &situation{Rules: r, Facts: facts, View: view}
}

// ask returns the answer to a question. If there is none yet, the outcome asks for one.
func (s *situation) ask(q Question) Answer {
	if s.Answer == nil {
		return Answer{Identity: Identity{State: Same}}
	}
	answer, asked := s.Answer(q)
	if !asked {
		s.out.Needs = append(s.out.Needs, q)
	}
	if !asked || answer.Failed {
		s.unanswered++
	}
	return answer
}

// onceAnswered returns a rule's verdict. Its outcome is decision.Unknown if the rule asked for an answer that was not there.
func (s *situation) onceAnswered(judge func() Verdict) Verdict {
	before := s.unanswered
	v := judge()
	if s.unanswered > before {
		v.Outcome = decision.Unknown
	}
	return v
}

// timelineSince returns the timeline from a time on that the facts' own may not reach back to.
func (s *situation) timelineSince(t time.Time) *Timeline {
	return cmp.Or(s.ask(Question{Timeline: true, Since: t}).Timeline, s.Timeline)
}

// watch asks for more looks until a time, unless that has passed.
func (s *situation) watch(end time.Time) {
	s.out.FollowUp = s.out.And(watchUntil(end, s.Now))
}

// IsSelf reports whether the caller is the reactor's own account.
func (r Rules) IsSelf(caller string) bool {
	return caller != "" && strings.EqualFold(caller, r.Config.Identity)
}

func (r Rules) isSelfMember(m policy.Member) bool {
	account, _ := m.Account()
	return r.IsSelf(account.Email)
}

// GoogleMade reports whether the member is a service agent or a default account.
func GoogleMade(m policy.Member) bool {
	_, agent := agents.Lookup(m)
	_, isDefault := agents.DefaultAccount(m)
	return agent || isDefault
}

// includes reports whether one of the grants allows the same as g.
func includes(grants []policy.Grant, g policy.Grant) bool {
	return slices.ContainsFunc(grants, func(other policy.Grant) bool { return other.Access() == g.Access() })
}

func accessSet(grants []policy.Grant) map[policy.Grant]bool {
	set := make(map[policy.Grant]bool, len(grants))
	for _, g := range grants {
		set[g.Access()] = true
	}
	return set
}
