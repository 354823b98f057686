package main

// A defect is a bug that tools of this kind have had.
type defect struct {
	name  string
	edits []edit
}

// An edit replaces text that occurs once in a package.
type edit struct{ dir, old, new string }

// after returns an edit that inserts a line of code after some text.
func after(dir, text, code string) edit { return edit{dir, text, text + "\n" + code + "\n"} }

// The writer's second check would refuse some of these writes. Their defects lie
// beyond it, or remove it, so that it is the simulation that has to notice.
var (
	noCheck  = after("internal/writer", "entries []decision.Entry, identity string) error {", "if true { return nil }")
	sendOnly = func(change string) edit {
		return after("internal/gcp", "m.Version, m.Etag = int32(p.Version), etag", change)
	}
)

var defects = []defect{
	{"no etag", []edit{sendOnly("m.Etag = nil")}},
	{"policy version 1", []edit{
		{"internal/gcp", "RequestedPolicyVersion: policy.Version}}", "RequestedPolicyVersion: 1}}"},
		sendOnly("m.Version = 1"), noCheck,
	}},
	{"the same body sent again after a conflict", []edit{{
		"internal/writer", "	w.opts.Wrote(answer)\n",
		`if fault.Of(answer) == fault.Conflict {
			if live, err := w.cloud.GetPolicy(ctx, s.place); err == nil {
				next.Etag = live.Etag
				etag, answer = w.cloud.SetPolicy(ctx, s.place, next, journalID)
			}
		}
		`,
	}}},
	{"acknowledging on failure", []edit{
		{"internal/reactor", "const intakeTries = 7", "const intakeTries = 1"},
		{"internal/reactor", "return err == nil\n\t})", "return true\n\t})"},
	}},
	{"matching tombstones by e-mail alone", []edit{{"internal/policy", `if a.UID != "" && b.UID != "" {`, `if a.Email == "" || b.Email == "" {`}}},
	{"taking a 404 for a deletion", []edit{
		{"internal/plan", "if m.Deleted() && wants(m) {", "if wants(m) {"},
		after("handlers", "return r.stillDeleted(ctx, event.Account) }),\n\t}",
			`if _, live, err := r.Cloud.Account(ctx, event.Account); !live && err == nil {
				tombstone := s.rule.Wants
				s.rule.Wants = func(m policy.Member) bool { return tombstone(m) || m == event.Account.Member() }
			}`),
		noCheck,
	}},
	{"marking an event done before the write", []edit{{
		"internal/reactor", "	return r.Engine.Handle(ctx, t)\n",
		`done := *t
		done.Done = true
		if err := r.store.SaveTask(ctx, &done); err != nil {
			return handlers.Result{Retry: err}
		}
		for {
			result := r.Engine.Handle(ctx, t)
			wait := time.Until(result.Next)
			if result.Retry != nil {
				wait = time.Second
			} else if result.Next.IsZero() {
				return result
			}
			if !sleep(ctx, wait) {
				return result
			}
		}
		`,
	}, {"internal/reactor", "renew := time.NewTicker(renewEvery)", "renew := time.NewTicker(1000 * time.Hour)"}}},
	{"trusting a message's delta", []edit{
		after("handlers", "r.rules().Confirm(event.ID, at.Facts, holdings)", "if claim.Delta != nil { event.Delta = claim.Delta; incident = r.rules().IncidentOf(at.Place, event) }"),
	}},
	{"dropping audit configs", []edit{
		sendOnly("m.AuditConfigs = nil"),
		{"internal/gcp", "return api.SetIamPolicy(ctx, &iampb.SetIamPolicyRequest{Resource: t.name.Path(), Policy: p})",
			`request := &iampb.SetIamPolicyRequest{Resource: t.name.Path(), Policy: p}
			message := request.ProtoReflect()
			message.Mutable(message.Descriptor().Fields().ByName("update_mask"))
			request.UpdateMask.Paths = []string{"bindings", "etag", "audit_configs"}
			return api.SetIamPolicy(ctx, request)`},
	}},
	{"overriding a trusted caller where there was a hold", []edit{
		{"internal/plan", "return r.settings.Trusts(r.Removal.Caller)", "return len(r.Ledger.Holds) == 0 && r.settings.Trusts(r.Removal.Caller)"},
	}},
	{"ignoring the policy of an account that was once undeleted", []edit{
		after("handlers", "func (r run) restore(ctx context.Context) (plan.FollowUp, error) {",
			"if markers, _ := r.Store.Undeletions(ctx, r.task.Event.Account.UID); len(markers) > 0 { return plan.FollowUp{}, nil }"),
	}},
	{"giving up after five write-backs", []edit{{"internal/plan", "if len(recent)+1 >= giveUpAt {", "if len(recent) >= 5 {"}}},
	{"one dead letter for all undecodable messages", []edit{
		{"internal/reactor/deadletter", `decision.ID("letter", m.ID, string(m.Data))`, `decision.ID("letter")`},
	}},
	{"no notice of a refused restore", []edit{
		after("handlers", "impact *decision.Impact, cause error) error {", "if true { return on(place.Name, cause) }"),
	}},
	{"never looking up a write to a key or topic after a sweep", []edit{
		{"internal/plan", "(h.LookUp || uncovered && agents.PrescribedOn(claim.Resource))", "uncovered && agents.PrescribedOn(claim.Resource)"},
	}},
	{"leaving a restore with a namesake", []edit{{"internal/plan", "removal.misdirected(); due {", "removal.misdirected(); due && false {"}}},
	{"believing the first read after an undelete", []edit{
		{"internal/plan", "since.Add(Lag))", "since)"},
		{"internal/plan", "if in.SinceLastLook < Staleness {", "if false {"},
	}},
	{"remembering only the last 2,500 removals", []edit{{"internal/decision", "maxKept = 40_000", "maxKept = compactAbove"}}},
	{"rewriting a failed entry on a retry", []edit{{"internal/writer", `ledger.LastWrite+"/"+ledger.LastFailure`, "ledger.LastWrite"}}},
	{"undoing a write that is not the last word on its grant", []edit{after("internal/plan", "func (s *situation) superseded(c change) bool {", "if c.action == decision.Undo { return false }")}},
	{"taking the store's word as proof", []edit{{"internal/plan", "c.proven && place.State == Same", "place.State == Same"}}},
	{"giving a resource that was made again the old one's grants", []edit{after("internal/plan", "func (s *situation) resourceOf(c change) Answer {", "c.heldAt = time.Time{}")}},
	{"undoing a strip whose regrant was rejected", []edit{{"internal/plan", "case s.rejected(c):", "case s.rejected(c) && false:"}}},
	{"taking a regrant back only within an hour", []edit{{"internal/plan", "if !wasSent {\n\t\treturn Verdict{}", "if !wasSent || s.Now.Sub(sent.first) > ConfirmHorizon {\n\t\treturn Verdict{}"}}},
	{"taking the retirement of some projects for a wipe", []edit{{"internal/plan", "delete(losers, g.Role)", ""}}},
}
