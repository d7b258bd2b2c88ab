package lab

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"pq5g/harness/internal/judge"
	"pq5g/harness/internal/plan"
	"pq5g/harness/internal/results"
	"pq5g/harness/internal/spec"
	"pq5g/internal/fault"
)

// plants runs a step of plants. ctx ends with the step's timeout, and life with the run.
// It gives an error only if a failure could not be taken out, since later steps would then measure another lab.
func (l *lab) plants(ctx, life context.Context, s spec.Step) (results.Verdict, error) {
	var faults []string
	note := func(err error) {
		if err != nil {
			faults = append(faults, err.Error())
		}
	}
	scan := func(ctx context.Context, name string, commands []plan.Process) *results.Measured {
		note(l.runAll(ctx, l.fitted(commands)))
		m := l.dir.Scan(s.Name, name)
		faults = append(faults, m.Unreadable...)
		return m
	}
	planting := judge.NewPlanting(l.Plan, s.Failures, scan(ctx, plan.CleanScan, l.Plan.WholeScan(s, plan.CleanScan)))
	var stuck error
	for _, p := range l.Plan.Plants {
		if p.Step != s.Name || ctx.Err() != nil || stuck != nil {
			continue
		}
		l.sayf("%s: planting %s in %s", s.Name, p.Failure, p.Where)
		planted, restored := new(results.Measured), new(results.Measured)
		// A change is never left half made for a timeout's sake.
		if err := l.change(life, p.Planted); err != nil {
			note(fmt.Errorf("planting %s: %w", p.Failure, err))
		} else {
			planted = scan(ctx, p.Planted.Name, p.Planted.Scan)
		}
		if err := l.change(life, p.Restored); err != nil {
			stuck = fault.Failedf("%s could not be taken out of %s: %w", p.Failure, p.Where, err)
		} else if ctx.Err() == nil {
			restored = scan(ctx, p.Restored.Name, p.Restored.Scan)
		}
		if ctx.Err() == nil { // a scan that was cut short has missed nothing
			row := planting.Add(p, planted, restored)
			l.sayf("%s: %s went %s, %s, %s", s.Name, row.Check, cmp.Or(row.Clean.Verdict, "-"), cmp.Or(row.Planted.Verdict, "-"), cmp.Or(row.Restored.Verdict, "-"))
		}
	}
	if ctx.Err() == nil && stuck == nil {
		planting.End(scan(ctx, plan.LastScan, l.Plan.WholeScan(s, plan.LastScan)))
	} else if len(faults) == 0 {
		note(context.Cause(ctx))
	}
	verdict, doc := planting.Result()
	return withFaults(verdict, faults...), errors.Join(stuck, results.WriteJSON(l.dir, results.PlantsPath(s.Name), doc))
}
