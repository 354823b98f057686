package simulation

import (
	"fmt"
	"math"
	"testing"
)

// A race is a wrong end that no reactor can always avoid, because Google does
// not tell it enough. The oracle tolerates each one only up to a rate.
type race struct {
	name string
	// ceiling is the highest acceptable rate, in histories per 100,000.
	// The simulation's page in the docs has the measured rates.
	ceiling float64
}

var (
	movedByTheWrite  = race{"the write itself moved a grant to a namesake", 20}
	namesakeInFlight = race{"a namesake was made while a grant was on its way", 15}
	namesakeRevived  = race{"a namesake was deleted and undeleted before the take-back", 5}
	regrantCrossed   = race{"a regrant crossed a removal", 45}
	restoreCrossed   = race{"a restore crossed a removal that waits or is held", 5}
	takeBackByOther  = race{"a grant came back after a take-back that somebody else had made", 5}
	tenthRestore     = race{"an unanswered restore was sent again after the tenth removal", 15}
	repairCrossed    = race{"a repair crossed a removal that stands or waits", 30}
	commandCrossed   = race{"an undo or an approval crossed a change", 50}
	remadeInFlight   = race{"a resource was made again while a grant was on its way", 90}

	races = []race{
		movedByTheWrite, namesakeInFlight, namesakeRevived, regrantCrossed,
		restoreCrossed, takeBackByOther, tenthRestore, repairCrossed, commandCrossed, remadeInFlight,
	}
)

func (c race) counter() string { return "tolerated: " + c.name }

// tolerate counts a race once in a history, so that the counts of a run are independent.
func (r *run) tolerate(c race) {
	r.log("tolerated: %s", c.name)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.counts[c.counter()] = 1
}

// falseAlarm is how often a run may fail although a race's rate is just at its ceiling.
const falseAlarm = 1e-4

// limit is the highest count that the ceiling explains in so many histories.
// A rare event's count follows the Poisson distribution.
func (c race) limit(histories int) int {
	mean, below := c.ceiling*float64(histories)/100_000, 0.0
	for n := 0; ; n++ {
		logFactorial, _ := math.Lgamma(float64(n + 1))
		below += math.Exp(float64(n)*math.Log(mean) - mean - logFactorial)
		if 1-below < falseAlarm {
			return n
		}
	}
}

// racesOverCeiling describes each race that a run met too often.
func racesOverCeiling(totals map[string]int) []string {
	var over []string
	for _, c := range races {
		if n, most := totals[c.counter()], c.limit(max(1, totals["histories"])); n > most {
			over = append(over, fmt.Sprintf("a race is over its ceiling: %s, in %d of %d histories, where %d is the limit\nTo see one, add -find=%q",
				c.name, n, totals["histories"], most, c.name))
		}
	}
	return over
}

func TestARaceFailsTheRunOnlyAboveItsCeiling(t *testing.T) {
	c := race{ceiling: 50}
	// The limits are the 99.99th percentiles of Poisson distributions with the means 0.1, 1 and 50.
	for histories, want := range map[int]int{200: 3, 2000: 6, 100_000: 78} {
		if got := c.limit(histories); got != want {
			t.Errorf("the limit in %d histories is %d, want %d", histories, got, want)
		}
	}
	for _, c := range races {
		atCeiling := map[string]int{"histories": 100_000, c.counter(): int(c.ceiling)}
		fourfold := map[string]int{"histories": 100_000, c.counter(): 4 * int(c.ceiling)}
		if len(racesOverCeiling(atCeiling)) != 0 || len(racesOverCeiling(fourfold)) != 1 {
			t.Errorf("%s: want a pass at the ceiling, and a failure at four times that", c.name)
		}
	}
}
