// Package fleet runs a pq5g command in each pod of an Indexed Job, keeps them in step, and collects what they print.
//
// The launcher attaches to each pod, and they exchange lines of JSON over its standard streams. So keys reach the pods
// without being stored in the cluster, results are not cut by the rotation of logs, and the load ends with the launcher.
package fleet

import (
	"encoding/json"
	"sync"
	"time"

	"pq5g/internal/fault"
)

const (
	// version changes with the messages, and with what a merge expects of the shards' documents.
	version = 1

	heartbeat = 5 * time.Second
	// silence is how long a shard may go unheard before it is lost.
	silence = time.Minute
)

// Task is one shard's work.
type Task struct {
	// Args are pq5g's. The command must print one JSON document.
	Args []string `json:"args"`
	// Files are put in its working directory, which is in memory.
	Files map[string][]byte `json:"files"`
	// Delay is how long it waits after the signal for each stage, so that evenly spaced arrivals stay so over all shards.
	Delay time.Duration `json:"delay"`
	Count int           `json:"-"`
}

// order goes to a shard. One field is set.
type order struct {
	Clock bool  `json:"clock,omitempty"`
	Task  *Task `json:"task,omitempty"`
	Go    bool  `json:"go,omitempty"`
	Stop  bool  `json:"stop,omitempty"`
}

// report comes from a shard. With no field set it is a heartbeat.
type report struct {
	Clock   *reading `json:"clock,omitempty"`
	Waiting string   `json:"waiting,omitempty"` // for this stage
	Result  *result  `json:"result,omitempty"`
}

// reading is a shard's monotonic clock. Nodes' dates may differ, so none is used.
type reading struct {
	Version int           `json:"version"`
	Now     time.Duration `json:"now"`
}

type result struct {
	Class    fault.Class     `json:"class"`
	Error    string          `json:"error"`
	Document json.RawMessage `json:"document,omitempty"`
	Spans    []span          `json:"spans"`
}

// span is a shard's part of a stage.
type span struct {
	Stage string        `json:"stage"`
	Start time.Duration `json:"start"`
	End   time.Duration `json:"end"`
}

// sender may be used concurrently.
type sender[T any] struct {
	mu      sync.Mutex
	encoder *json.Encoder
}

// send reports no error: a stream that is broken shows at its reading end.
func (s *sender[T]) send(message T) {
	s.mu.Lock()
	defer s.mu.Unlock()
	_ = s.encoder.Encode(message)
}

// Share is how many of total fall to a shard, and how many to those before it.
func Share(total, shards, index int) (count, before int) {
	each, more := total/shards, total%shards
	if count, before = each, index*each+min(index, more); index < more {
		count++
	}
	return count, before
}
