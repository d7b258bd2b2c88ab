package render

import (
	"fmt"
	"io"

	"pq5g/internal/document"
	"pq5g/internal/junit"
	"pq5g/internal/plaintext"
)

func writeJUnit(w io.Writer, doc *document.Validation) error {
	var suites []junit.Suite
	for _, t := range doc.Targets {
		suites = append(suites, junitSuiteOf(t))
	}
	return junit.Write(w, doc.Started, suites)
}

func junitSuiteOf(t document.Target) junit.Suite {
	address := plaintext.Line(t.Name())
	suite := junit.Suite{Name: address, Package: toolName, Hostname: address}
	for _, f := range facts(t) {
		if f.Value != "" {
			suite.Properties.List = append(suite.Properties.List, junit.Property{Name: f.Name, Value: plaintext.Line(f.Value)})
		}
	}
	// This case is always there, so that a CI server sees it go from passing to broken.
	examined := junit.Case{Name: "examined", Class: address}
	if t.Level == nil {
		examined.Error = &junit.Outcome{Message: plaintext.Line(t.Error), Type: "unexamined"}
	}
	suite.Cases = append(suite.Cases, examined)
	for _, c := range t.Checks {
		testCase, actual := junit.Case{Name: c.ID, Class: address + "." + c.Group}, plaintext.Line(c.Actual)
		switch c.Verdict {
		case document.Pass:
		case document.Info:
			suite.Output += fmt.Sprintf("%s: %s\n", c.ID, actual)
		case document.Fail:
			detail := fmt.Sprintf("Expected: %s\nActual: %s\nFix: %s\nSee: %s", plaintext.Line(c.Expected), actual, plaintext.Line(c.Fix), c.Citation)
			testCase.Failure = &junit.Outcome{Message: actual, Type: string(c.Severity), Detail: detail}
		default:
			testCase.Skipped = &junit.Outcome{Message: fmt.Sprintf("%s: %s", c.Verdict, actual)}
		}
		suite.Cases = append(suite.Cases, testCase)
	}
	return suite
}
