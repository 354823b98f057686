package plan

import (
	"cmp"
	"errors"
	"slices"
	"testing"
	"time"

	"iam-reactor/internal/audit"
	"iam-reactor/internal/decision"
	"iam-reactor/internal/policy"
)

func stripOf(g policy.Grant) decision.Entry {
	return written(-time.Hour, decision.Decision{Action: decision.Strip, Removed: decision.Changes(decision.AccountDeleted, g)})[1]
}

var (
	loggedStrip = entryAt(-time.Hour+time.Second, self, grants(workerGone), nil)
	regranted   = written(0, decision.Decision{Action: decision.Regrant, Source: stripOf(workerGone).ID, Added: decision.Changes(decision.AccountUndeleted, workerViewer)})
)

// In each case the strip was an hour before noon, and the undelete's message came at noon.
func TestRegrant(t *testing.T) {
	var (
		back     = []string{"applied account_undeleted +roles/viewer"}
		unproven = []string{"pending unconfirmed +roles/viewer"}
		owner    = grant(policy.Owner, workerGone.Member)
		regrant  = entryAt(time.Second, self, nil, grants(workerViewer))
		revoked  = entryAt(-time.Minute, pipeline, grants(workerViewer), nil)
		// An entry without a delta is compared with one that has the account as live.
		byAddress = audit.Event{ID: "strip", Time: loggedStrip.Time, Baseline: at(-day), Caller: self, Delta: &policy.Delta{Removed: grants(workerViewer)}}
	)
	for name, c := range map[string]struct {
		stripped policy.Grant
		live     []policy.Grant
		log      []audit.Event
		unread   error
		google   google
		journal  []decision.Entry
		holds    []decision.Hold
		now      time.Duration
		// firstLook is set if no follow-up came before.
		firstLook bool
		want      []string
	}{
		"the grant comes back": {want: back},
		"it comes back once":   {journal: regranted, log: []audit.Event{loggedStrip, regrant}},
		"unless it went to a namesake": {
			journal: regranted, log: []audit.Event{loggedStrip, regrant}, now: time.Hour, want: back,
			google: google{lives: append(replacedAt(0), deleted(time.Minute, namesake), undeleted(2*time.Minute, worker))},
		},
		"a namesake's grant does not":           {stripped: grant("roles/viewer", namesake.Tombstone())},
		"a hold":                                {holds: holdOn(worker.Member()), want: []string{"skipped held roles/viewer"}},
		"a sensitive role":                      {stripped: owner, log: []audit.Event{entryAt(-time.Hour, self, grants(owner), nil)}, want: []string{"pending sensitive +roles/owner"}},
		"a read may show a namesake yet":        {live: grants(workerViewer), want: []string{"watch 2m0s"}},
		"a hold may end before the strip lands": {live: grants(workerViewer), holds: holdOn(worker.Member()), want: []string{"watch 2m0s"}},
		"a grant that stays present":            {live: grants(workerViewer), now: Lag, want: []string{"skipped already_present roles/viewer"}},

		"the first read after a long pause may be stale": {live: grants(workerViewer), now: time.Hour, firstLook: true, want: []string{"watch 1h2m0s"}},

		"somebody revoked it since": {log: []audit.Event{loggedStrip, revoked}, want: []string{"skipped superseded roles/viewer"}},
		"they took it from a namesake": {
			log: []audit.Event{loggedStrip, revoked}, want: back,
			google: google{lives: append(replacedAt(-30*time.Minute), deleted(-time.Second, namesake), undeleted(0, worker))},
		},
		"an entry without a delta shows the deletion as a removal": {
			log: []audit.Event{entryAt(-time.Hour-time.Second, pipeline, grants(workerViewer), grants(workerGone)), loggedStrip}, want: back,
		},
		"the account is gone again, and a read shows its address": {
			live: grants(workerViewer), now: 10 * time.Minute, google: google{lives: []audit.Event{deleted(time.Minute, worker)}}, want: []string{"watch 1h0m0s"},
		},
		"it was undeleted once more just now, and a read shows its address": {
			live: grants(workerViewer), now: 10 * time.Minute, want: []string{"watch 11m0s"},
			google: google{lives: []audit.Event{deleted(time.Minute, worker), undeleted(9*time.Minute, worker)}},
		},
		"the strip's entry also shows a namesake's deletion as a removal": {
			log: []audit.Event{entryAt(-time.Hour+time.Second, self, grants(workerViewer, workerGone), nil)}, want: back,
			google: google{lives: append(replacedAt(-2*time.Hour), deleted(-61*time.Minute, namesake), undeleted(0, worker))},
		},
		"the account is gone again": {google: google{lives: []audit.Event{deleted(0, worker)}}, want: []string{"watch 1h0m0s"}},

		"the journal's entry was altered":                {stripped: grant("roles/storage.admin", workerGone.Member), want: []string{"pending unconfirmed +roles/storage.admin"}},
		"the log may be behind":                          {log: []audit.Event{}, now: -time.Minute, want: []string{"watch 0s"}},
		"the log never has the strip":                    {log: []audit.Event{}, want: unproven},
		"the log is denied":                              {log: []audit.Event{}, unread: errors.New("denied"), now: -time.Minute, want: unproven},
		"somebody else made that change":                 {log: []audit.Event{entryAt(-time.Hour, pipeline, grants(workerGone), nil)}, want: unproven},
		"the log has only the address":                   {log: []audit.Event{byAddress}, google: google{lives: []audit.Event{deleted(-2*time.Hour, worker), undeleted(0, worker)}}, want: back},
		"and the account was live, so that was no strip": {log: []audit.Event{byAddress}, want: unproven},
		"which was another account's then": {
			log: []audit.Event{byAddress}, google: google{lives: []audit.Event{deleted(-2*time.Hour, namesake), created(-90*time.Minute, worker)}}, want: unproven,
		},
	} {
		t.Run(name, func(t *testing.T) {
			if c.log == nil {
				c.log = []audit.Event{loggedStrip}
			}
			in := Regrant{Base: decision.Decision{Account: worker}, Strips: []decision.Entry{stripOf(cmp.Or(c.stripped, workerGone))}}
			if !c.firstLook {
				in.SinceLastLook = time.Minute
			}
			facts := Facts{Place: shop, Timeline: timelineOf(c.log...), Arrived: noon, Answer: c.google.answer}
			facts.Timeline.Unread = c.unread
			view := View{Policy: policyOf(c.live...), Ledger: ledgerOf(c.journal, c.holds...), Now: at(c.now)}
			wantOutcome(t, rulesOf(t, "").Regrant(in, facts, view), c.want)
		})
	}
}

// In each case a regrant was sent at noon, the topic has the grant, and it is two days later.
func TestARegrantThatWentAstrayIsTakenBackHoweverLate(t *testing.T) {
	own, takenBack := entryAt(time.Second, self, nil, grants(workerViewer)), []string{"applied overtaken -roles/viewer"}
	toNamesake := google{lives: replacedAt(time.Millisecond)}
	for name, c := range map[string]struct {
		google google
		log    []audit.Event
		holds  []decision.Hold
		edited bool
		want   []string
	}{
		"the strip's entry was edited since":      {google: toNamesake, log: []audit.Event{own}, edited: true, want: takenBack},
		"it reached the account":                  {log: []audit.Event{own}},
		"it reached a namesake":                   {google: toNamesake, log: []audit.Event{own}, want: takenBack},
		"the namesake was made after it":          {google: google{lives: replacedAt(time.Minute)}, log: []audit.Event{own}},
		"it reached a topic that was made again":  {google: google{remade: noon}, log: []audit.Event{own}, want: takenBack},
		"the topic was made again after it":       {google: google{remade: at(time.Minute)}, log: []audit.Event{own}},
		"somebody has made the grant again since": {google: toNamesake, log: []audit.Event{own, entryAt(time.Minute, pipeline, nil, grants(workerViewer))}},
		"somebody else gave the namesake that":    {google: toNamesake, log: []audit.Event{entryAt(time.Second, pipeline, nil, grants(workerViewer))}},
		"the journal alone is no proof":           {google: toNamesake},
		"it reads as a tombstone, and a later regrant is for the namesake": {
			google: google{lives: replacedAt(time.Minute)},
			log:    []audit.Event{entryAt(time.Second, self, nil, grants(workerGone)), entryAt(time.Hour, self, nil, grants(workerViewer))},
		},
		"a hold puts it off": {
			google: toNamesake, log: []audit.Event{own}, holds: []decision.Hold{{Until: at(3 * day)}}, want: []string{"skipped held roles/viewer", "watch 72h0m0s"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			in := Regrant{Base: decision.Decision{Account: worker}, Strips: []decision.Entry{stripOf(workerGone)}, Regrants: regranted}
			if c.edited {
				in.Strips[0].Removed = nil
			}
			facts := Facts{Place: orders, Timeline: timelineOf(slices.Concat([]audit.Event{loggedStrip}, c.log)...), Arrived: noon, Answer: c.google.answer}
			view := View{Policy: policyOf(workerViewer), Ledger: ledgerOf(regranted, c.holds...), Now: at(2 * day)}
			wantOutcome(t, rulesOf(t, "").Regrant(in, facts, view), c.want)
		})
	}
}

func TestAnEarlierStripIsNotTakenForOneThatTheLogLacksYet(t *testing.T) {
	// The earlier one is as far back as an earlier try, or as the difference between two clocks.
	for after, unanswered := range map[time.Duration]bool{time.Minute: true, 2 * time.Second: false} {
		second := stripOf(workerGone)
		second.Time, second.Unanswered = loggedStrip.Time.Add(after), unanswered
		writtenBack := entryAt(second.Time.Sub(noon)-time.Second, pipeline, nil, grants(workerGone))
		in := Regrant{Base: decision.Decision{Account: worker}, Strips: []decision.Entry{second}}
		facts := Facts{Place: shop, Timeline: timelineOf(loggedStrip, writtenBack), Answer: google{}.answer}
		got := rulesOf(t, "").Regrant(in, facts, View{Now: second.Time.Add(time.Minute)})
		if len(got.Decisions) > 0 || !got.Watching() {
			t.Errorf("%v after the first: got %q, want only a follow-up", after, describe(got))
		}
	}
}

// In each case a regrant reached the account at noon, and the account was stripped of it an hour later.
func TestAGrantThatCameByMistakeIsNotGivenBackUnasked(t *testing.T) {
	second := written(time.Hour, stripOf(workerGone).Decision)[1]
	second.ID = "second strip"
	log := []audit.Event{entryAt(time.Second, self, nil, grants(workerViewer)), entryAt(time.Hour+time.Second, self, grants(workerGone), nil)}
	lives := google{lives: []audit.Event{deleted(time.Hour-time.Second, worker), undeleted(2*time.Hour, worker)}}
	for name, c := range map[string]struct {
		own  []decision.Entry
		want string
	}{
		"the regrant was meant for this account": {regranted, "applied account_undeleted +roles/viewer"},
		"it was meant for a namesake":            {nil, "pending unconfirmed +roles/viewer"},
	} {
		t.Run(name, func(t *testing.T) {
			in := Regrant{Base: decision.Decision{Account: worker}, Strips: []decision.Entry{second}, Regrants: c.own}
			facts := Facts{Place: shop, Timeline: timelineOf(log...), Arrived: at(2 * time.Hour), Answer: lives.answer}
			view := View{Ledger: ledgerOf(regranted), Now: at(2 * time.Hour)}
			wantOutcome(t, rulesOf(t, "").Regrant(in, facts, view), []string{c.want})
		})
	}
}
