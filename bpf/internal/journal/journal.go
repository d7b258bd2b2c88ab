package journal

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"time"

	"pq5g/internal/dirlock"
	"pq5g/internal/document"
	"pq5g/internal/fault"
)

// Journal is a log that is open for writing. It is for one goroutine.
type Journal struct {
	dir      *os.File
	lock     io.Closer
	fileSize int64
	files    int

	file   *os.File
	number int
	size   int64
	last   document.WatchRecord
	torn   int64
	// broken is the failure after which the file may end in half a line, to which nothing must be added.
	broken error
}

// Open begins a log in a folder, or goes on with the one that is there. A file is closed once it has fileSize bytes,
// and that many files are kept, or all for 0.
func Open(dir string, fileSize int64, files int) (*Journal, error) {
	j := &Journal{fileSize: fileSize, files: files, number: 1, last: document.WatchRecord{KeptFrom: 1}}
	err := os.MkdirAll(dir, 0o750)
	if err == nil {
		j.dir, err = os.Open(dir)
	}
	if err != nil {
		return nil, fault.BadInputf("log: %w", err)
	}
	if j.lock, err = dirlock.Try(dir); errors.Is(err, dirlock.ErrHeld) {
		err = fmt.Errorf("another watch is writing to %s", dir)
	} else if err == nil {
		if err = j.resume(); err != nil {
			err = errors.Join(err, j.lock.Close())
		}
	}
	if err != nil {
		return nil, errors.Join(fault.BadInputf("log: %w", err), j.dir.Close())
	}
	return j, nil
}

// resume finds the last record, and removes the half of a line that a kill may have left after it.
func (j *Journal) resume() error {
	numbers, err := fileNumbers(j.dir.Name())
	if err != nil {
		return err
	}
	for i, number := range slices.Backward(numbers) {
		var last []byte
		name := fileName(j.dir.Name(), number)
		whole, torn, err := readLines(name, func(line []byte) error {
			last = append(last[:0], line...)
			return nil
		})
		if err != nil {
			return err
		}
		if i == len(numbers)-1 {
			j.number, j.size, j.torn = number, whole, torn
		}
		if whole > 0 {
			if j.last, err = unseal(last); err != nil {
				return fmt.Errorf("cannot go on from the last line of %s: %w; use another folder", name, err)
			}
			break
		}
	}
	if err := j.openFile(); err != nil {
		return err
	}
	_, err = j.file.Seek(j.size, io.SeekStart)
	if err := errors.Join(err, j.file.Truncate(j.size)); err != nil {
		return errors.Join(err, j.file.Close())
	}
	return nil
}

func (j *Journal) openFile() error {
	file, err := os.OpenFile(fileName(j.dir.Name(), j.number), os.O_WRONLY|os.O_CREATE|appendFlags, 0o640)
	if err == nil {
		j.file = file
	}
	return err
}

// Append chains a record that has its kind and content, and hands it to the kernel in one write.
func (j *Journal) Append(r document.WatchRecord) error {
	if j.broken == nil {
		if err := j.append(r); err != nil {
			j.broken = fmt.Errorf("log: %w", err)
		}
	}
	return j.broken
}

func (j *Journal) append(r document.WatchRecord) error {
	if j.size >= j.fileSize {
		full := j.file
		j.number, j.size = j.number+1, 0
		if err := full.Sync(); err != nil {
			return err
		}
		if err := j.openFile(); err != nil {
			return err
		}
		if err := full.Close(); err != nil {
			return err
		}
	}
	r.Schema, r.Time, r.TornBytes = document.WatchRecordSchema, time.Now().UTC(), j.torn
	r.Sequence, r.Previous, r.KeptFrom = j.last.Sequence+1, j.last.Hash, j.last.KeptFrom
	if r.FirstInFile = j.last.FirstInFile; j.size == 0 {
		r.FirstInFile = r.Sequence
	}
	if j.files > 0 {
		r.KeptFrom = max(r.KeptFrom, j.number-j.files+1)
	}
	line, err := seal(&r)
	if err != nil {
		return err
	}
	if _, err := j.file.Write(line); err != nil {
		return err
	}
	rolled := r.KeptFrom != j.last.KeptFrom
	j.last, j.size, j.torn = r, j.size+int64(len(line)), 0
	if rolled {
		return j.prune()
	}
	return nil
}

// prune removes old files, once the record that accounts for them is on the disk.
func (j *Journal) prune() error {
	numbers, err := fileNumbers(j.dir.Name())
	if err = errors.Join(err, j.Sync()); err != nil {
		return err
	}
	for _, number := range numbers {
		if number >= j.last.KeptFrom {
			break
		}
		if err := os.Remove(fileName(j.dir.Name(), number)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}

// Head returns the last record's hash.
func (j *Journal) Head() string { return j.last.Hash }

// Sync makes what was appended outlast a loss of power.
func (j *Journal) Sync() error { return errors.Join(j.file.Sync(), syncFolder(j.dir)) }

// Close releases the folder.
func (j *Journal) Close() error { return errors.Join(j.file.Close(), j.dir.Close(), j.lock.Close()) }
