package harness

import (
	"context"

	"pq5g/harness/internal/classroom"
	"pq5g/harness/internal/study"
)

type (
	// Exercises is the output of pq5g lab list.
	Exercises = classroom.List
	// Answer is the fault that a seed gives, and a repair.
	Answer = classroom.Answer
	// HandIn is the judgement of a repair.
	HandIn = classroom.HandIn
)

// ExerciseFiles is the link, in the working directory, to the configuration of an exercise's nodes.
const ExerciseFiles = classroom.FilesLink

// ListExercises returns the exercises, in the order of the sheets.
func ListExercises() Exercises { return classroom.Exercises() }

// LoadExercise returns a job to Hold, and what its student is to do. Of o it takes Seed, Out and Progress.
// An empty runtime is the exercise's own.
func LoadExercise(name, runtime string, o Options) (job *Job, task string, err error) {
	a, err := classroom.Assign(name, o.Seed, runtime)
	if err != nil {
		return nil, "", err
	}
	options := o.study()
	options.Conditions = []study.Condition{{Plan: a.Plan}}
	return &Job{options: options, exercise: a.Exercise()}, a.Task, classroom.CheckLink()
}

// AnswerOf needs no lab.
func AnswerOf(name string, seed uint64) (Answer, error) {
	a, err := classroom.Assign(name, seed, "")
	if err != nil {
		return Answer{}, err
	}
	return a.Answer, nil
}

// CheckRepair judges an exercise's lab as it runs now.
func CheckRepair(ctx context.Context, l Lab) (*HandIn, error) { return classroom.Check(ctx, l) }

// RestartProcess starts a process of an exercise's lab again.
func RestartProcess(ctx context.Context, l Lab, name string) error {
	return classroom.Restart(ctx, l, name)
}

// JoinCaptures brings the captures of an exercise's lab up to date.
func JoinCaptures(ctx context.Context, l Lab) error { return classroom.JoinCaptures(ctx, l) }
