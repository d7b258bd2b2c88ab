package study

import (
	"errors"
	"fmt"
	"io/fs"
	"path"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"pq5g/harness/internal/host"
	"pq5g/harness/internal/results"
	"pq5g/harness/internal/runtimes"
	"pq5g/internal/dirlock"
	"pq5g/internal/fault"
)

const reasonKilled = "the study did not end in order: it was killed, or is still going"

// open makes the directory and calls begin, or takes it over and calls resume. It holds it until release.
func (s *study) open(name string, begin, resume func() error) (release func(), err error) {
	fill := begin
	if s.Resume == "" {
		s.dir, err = results.Create(s.Out, name, s.manifest.Started, host.Caller())
	} else if s.Resume, err = filepath.Abs(s.Resume); err == nil {
		if s.Resume, err = filepath.EvalSymlinks(s.Resume); err == nil { // results/latest may move on meanwhile
			s.dir, err = results.Open(s.Resume)
		}
		fill = resume
	}
	if err != nil {
		return nil, err
	}
	lock, err := dirlock.Try(s.dir.Name())
	release = func() {
		if lock != nil {
			lock.Close()
		}
		s.dir.Close()
	}
	if errors.Is(err, dirlock.ErrHeld) {
		err = fault.BadInputf("the study in %s is still going", s.dir.Name())
	} else if err = fill(); err == nil { // a file system without locks does without
		s.summary.Status, s.summary.Reason = results.Interrupted, reasonKilled
		err = s.save()
	}
	if err != nil {
		release()
		return nil, err
	}
	return release, nil
}

func (s *study) begin() error {
	study := &results.Study{Order: Order(s.Experiment.Design, len(s.Conditions), s.manifest.Seed)}
	for _, c := range s.Conditions {
		study.Conditions = append(study.Conditions, results.Condition{Condition: c.Condition, Topology: c.Plan.Topology})
	}
	s.manifest.Study, s.summary = study, &results.Summary{Schema: results.SummarySchema}
	waiting := results.Verdict{Status: results.NotRun}
	for i, point := range study.Order {
		name := fmt.Sprint("repeat ", point.Repeat)
		if point.Repeat == 0 {
			name = fmt.Sprint("warm-up ", i+1)
		}
		name = strings.TrimSpace(s.Conditions[point.Condition].Name() + " " + name)
		s.summary.Steps = append(s.summary.Steps, results.Step{Name: name, Kind: results.RunStep, Verdict: waiting})
	}
	for i := range s.Experiment.Expect {
		s.summary.Steps = append(s.summary.Steps, results.Step{Name: fmt.Sprint("expect-", i+1), Kind: results.ExpectStep, Verdict: waiting})
	}
	return nil
}

// takeOver adopts the directory's documents, if the runs to come will be like those that are there.
func (s *study) takeOver() error {
	begun, summary, err := s.dir.Documents()
	_, unsealed := s.dir.Stat(results.SumsFile)
	switch err := errors.Join(err, s.dir.NoLink("raw")); {
	case err != nil:
		return fault.Wrap(fault.BadInput, err)
	case summary.Status != results.Interrupted && unsealed == nil:
		return fault.BadInputf("%s has ended", s.dir.Name())
	case begun.Commit != s.manifest.Commit:
		return fault.BadInputf("it was begun by pq5g at commit %s, and this is %s: use that one, or begin anew", begun.Commit, s.manifest.Commit)
	case !inContainers(begun.Runtime) && !sameMachine(begun.Host, s.manifest.Host):
		return fault.BadInputf("it was begun on another host or kernel (%s; %d × %s): begin anew", begun.Host.Kernel, begun.Host.CPUs, begun.Host.CPU)
	}
	s.manifest, s.summary = begun, summary
	return nil
}

// resume changes nothing until it has checked all.
func (s *study) resume() error {
	if err := s.takeOver(); err != nil {
		return err
	}
	study := s.manifest.Study
	if study == nil || len(study.Conditions) != len(s.Conditions) || len(s.summary.Steps) != len(study.Order)+len(s.Experiment.Expect) {
		return fault.BadInputf("%s is no study; repeat it with --from", s.dir.Name())
	}
	if err := study.Check(s.manifest, s.summary); err != nil {
		return err
	}
	for i, c := range s.Conditions {
		if !reflect.DeepEqual(c.Plan.Topology, study.Conditions[i].Topology) {
			return fault.BadInputf("the topology has changed since %s was begun", s.dir.Name())
		}
	}
	kept, err := s.verifyEnded()
	if err != nil {
		return err
	}
	return s.clear(kept)
}

// verifyEnded returns the directories of the steps that need no more runs, if none has changed.
func (s *study) verifyEnded() (kept []string, err error) {
	for _, step := range s.summary.Steps {
		if step.Directory == "" || step.Status == results.Interrupted {
			continue
		}
		if err := s.verify(step.Directory); err != nil {
			return nil, fault.BadInputf("%s: %w", s.dir.Path(step.Directory), err)
		}
		kept = append(kept, step.Directory)
	}
	return kept, nil
}

// sameMachine passes over memory, of which a kernel reports a little more or less at each boot.
func sameMachine(a, b host.Machine) bool {
	a.MemoryMB = b.MemoryMB
	return a == b
}

func (s *study) verify(name string) error {
	dir, err := s.dir.Inner(name)
	if err != nil {
		return err
	}
	defer dir.Close()
	sealed, sealErr := dir.Sealed()
	now, err := dir.Checksums()
	if found := results.Differences(sealed, now); sealErr == nil && err == nil && len(found) > 0 {
		return fmt.Errorf("not as its run left it: %s", strings.Join(found, "; "))
	}
	return errors.Join(sealErr, err)
}

// clear removes the seal, and the run that was cut short.
func (s *study) clear(kept []string) error {
	entries, err := fs.ReadDir(s.dir.FS(), "raw")
	if errors.Is(err, fs.ErrNotExist) {
		err = nil
	}
	for _, entry := range entries {
		name := path.Join("raw", entry.Name())
		if dated, _ := path.Match("raw/????-??-??T??????Z-*", name); dated && !slices.Contains(kept, name) {
			err = errors.Join(err, s.dir.RemoveAll(name))
		}
	}
	return errors.Join(err, s.dir.RemoveAll(results.SumsFile))
}

// inContainers reports whether the labs may be on another machine than this, so that only each run can tell which.
func inContainers(name string) bool {
	runtime, _ := runtimes.Get(name)
	return runtime.Containers
}
