package classroom

import (
	"context"
	"fmt"
	"os"
	"os/user"
	"time"

	"pq5g/harness/internal/lab"
	"pq5g/harness/internal/results"
	"pq5g/harness/internal/spec"
)

// HandIn is the output of pq5g lab check.
type HandIn struct {
	Schema   string    `json:"schema"`
	Exercise string    `json:"exercise"`
	Seed     uint64    `json:"seed"`
	User     string    `json:"user"`
	Commit   string    `json:"commit"`
	Started  time.Time `json:"started"`
	Checked  time.Time `json:"checked"`
	// Attempt counts the checks of this lab, from 1.
	Attempt  int         `json:"attempt"`
	Repaired bool        `json:"repaired"`
	Criteria []Criterion `json:"criteria"`
	// Fault, and each criterion's Result, are left out until the lab is repaired.
	Fault string `json:"fault,omitempty"`
}

// Criterion is one thing that a repaired lab does.
type Criterion struct {
	Name   string         `json:"name"`
	Status results.Status `json:"status"`
	Result string         `json:"result,omitempty"`
}

// criterion measures. Its id is free to name a step with.
type criterion struct {
	name  string
	judge func(ctx context.Context, h lab.Held, id string) (results.Verdict, error)
}

// byStep holds the lab against its topology, as an experiment does.
func byStep(name string, s spec.Step) criterion {
	return criterion{name, func(ctx context.Context, h lab.Held, id string) (results.Verdict, error) {
		s.Name, s.TimeoutSeconds = id+"-"+string(s.Kind), 300
		return h.Step(ctx, s)
	}}
}

func everyUEGetsThrough() criterion {
	return byStep("Every UE registers, gets a session and has its packets back", spec.Step{Kind: spec.Call})
}

func everyFunctionIsAsPlanned() criterion {
	return byStep("Each function accepts the topology's groups, and no others", spec.Step{Kind: spec.Validate})
}

func verdictOf(passed bool, format string, args ...any) results.Verdict {
	v := results.Verdict{Status: results.Failed, Result: fmt.Sprintf(format, args...)}
	if passed {
		v.Status = results.Passed
	}
	return v
}

func (a *Assignment) check(ctx context.Context, h lab.Held, started time.Time, attempt int) (*HandIn, error) {
	in := &HandIn{
		Schema: HandInSchema, Exercise: a.Answer.Exercise, Seed: a.Answer.Seed, User: fmt.Sprint("uid ", os.Getuid()), Commit: lab.Commit(),
		Started: started.UTC().Truncate(time.Second), Attempt: attempt, Repaired: true, Fault: a.Answer.Fault,
	}
	if u, err := user.Current(); err == nil {
		in.User = u.Username
	}
	for i, c := range a.criteria {
		verdict := results.Verdict{Status: results.NotRun} // a later one would only wait for what has failed
		if in.Repaired {
			var err error
			if verdict, err = c.judge(ctx, h, fmt.Sprintf("check-%d-%d", attempt, i+1)); err != nil {
				return nil, err
			}
		}
		in.Criteria = append(in.Criteria, Criterion{c.name, verdict.Status, verdict.Result})
		in.Repaired = in.Repaired && verdict.Status == results.Passed
	}
	if in.Checked = time.Now().UTC().Truncate(time.Second); !in.Repaired {
		in.Fault = ""
		for i := range in.Criteria {
			in.Criteria[i].Result = ""
		}
	}
	return in, nil
}
