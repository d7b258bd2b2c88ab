package console

import (
	"errors"
	"io"
	"io/fs"
	"net/http"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"

	"pq5g/harness/internal/host"
	"pq5g/harness/internal/results"
)

const (
	// jobsFolder is in the results folder. It has ID.job.json and ID.result.json for each job that has ended.
	jobsFolder   = "console-jobs"
	jobSuffix    = ".job.json"
	resultSuffix = ".result.json"
	// listed is how many jobs a list has, and maxUnsaved how many bytes of results stay in memory for want of a disk.
	listed     = 100
	maxUnsaved = 64 << 20
)

var validJobID = regexp.MustCompile(`^[0-9TZ.]{23}-[a-z0-9]{6}$`)

// store keeps the jobs that have ended.
type store struct {
	folder *folder

	mu     sync.Mutex
	recent []stored // the oldest first
}

type stored struct {
	job Job
	// unsaved is the result, where it could not be written.
	unsaved []byte
}

func newStore(f *folder) *store {
	s := &store{folder: f}
	if f.root == nil {
		return s
	}
	files, _ := fs.Glob(f.root.FS(), jobsFolder+"/*"+jobSuffix) // the pattern is sound
	for _, file := range files[max(0, len(files)-listed):] {
		if job, err := s.get(strings.TrimSuffix(path.Base(file), jobSuffix)); err == nil {
			s.recent = append(s.recent, stored{job: job})
		}
	}
	return s
}

func (s *store) add(job Job, result []byte) {
	if s.folder.readOnly == nil {
		if err := s.save(job, result); err != nil {
			job.Log, job.Lines = append(job.Log, "pq5g serve: this job will not outlast a restart: "+err.Error()), job.Lines+1
		} else {
			result = nil
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.recent = append(s.recent, stored{job, result})
	size := 0
	for i, kept := range slices.Backward(s.recent) {
		if size += len(kept.unsaved); size > maxUnsaved || len(s.recent)-i > listed {
			s.recent = slices.Delete(s.recent, 0, i+1)
			break
		}
	}
}

func (s *store) save(job Job, result []byte) error {
	dir, stem := results.Dir{Root: s.folder.root}, path.Join(jobsFolder, job.ID)
	owner := host.Caller()
	if result != nil {
		err := dir.Write(stem+resultSuffix, func(w io.Writer) error {
			_, err := w.Write(result)
			return err
		})
		if err != nil {
			return err
		}
	}
	if err := results.WriteJSON(dir, stem+jobSuffix, job); err != nil {
		return err
	}
	for _, name := range []string{jobsFolder, stem + jobSuffix, stem + resultSuffix} {
		_ = dir.Lchown(name, owner.UID, owner.GID) // it matters only under sudo, where it works
	}
	return nil
}

func (s *store) find(id string) (stored, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if i := slices.IndexFunc(s.recent, func(kept stored) bool { return kept.job.ID == id }); i >= 0 {
		return s.recent[i], true
	}
	return stored{}, false
}

func (s *store) get(id string) (Job, error) {
	if kept, ok := s.find(id); ok {
		return kept.job, nil
	}
	if s.folder.root != nil && validJobID.MatchString(id) {
		job, err := results.ReadJSON[Job](results.Dir{Root: s.folder.root}, path.Join(jobsFolder, id+jobSuffix), jobSchema)
		if err == nil && job.ID == id {
			return *job, nil
		} else if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return Job{}, err
		}
	}
	return Job{}, refuse(http.StatusNotFound, "there is no job %.80q", id)
}

func (s *store) result(id string) ([]byte, error) {
	if kept, _ := s.find(id); kept.unsaved != nil {
		return kept.unsaved, nil
	}
	if s.folder.root != nil {
		if data, err := s.folder.root.ReadFile(path.Join(jobsFolder, id+resultSuffix)); !errors.Is(err, fs.ErrNotExist) {
			return data, err
		}
	}
	return nil, refuse(http.StatusNotFound, "the job's result has been removed")
}

func (s *store) list() []Job {
	s.mu.Lock()
	defer s.mu.Unlock()
	all := []Job{}
	for _, kept := range s.recent {
		all = append(all, kept.job.brief())
	}
	return all
}
