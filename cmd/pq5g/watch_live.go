package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"strings"
	"sync"
	"time"

	"pq5g/bpf"
	"pq5g/internal/document"
	"pq5g/internal/plaintext"
)

// watchLive runs a watcher, and meanwhile redraws its summary each second. It changes no mode of the terminal,
// so there is none to restore after a kill.
func watchLive(ctx context.Context, w io.Writer, watcher *bpf.Watcher) (document.WatchSummary, error) {
	const home, clearRest = "\x1b[H", "\x1b[J"
	drawing, stop := context.WithCancel(ctx)
	var drawer sync.WaitGroup
	drawer.Go(func() {
		ticker := time.NewTicker(time.Second)
		defer ticker.Stop()
		fmt.Fprint(w, "\x1b[2J")
		for drawing.Err() == nil {
			s, _ := watcher.Summary() // its verdict says if the counts could not be read
			rows, columns, _ := terminalSize(w)
			fmt.Fprint(w, home+strings.Join(liveLines(s, time.Now(), rows, columns), "\x1b[K\n")+clearRest)
			select {
			case <-drawing.Done():
			case <-ticker.C:
			}
		}
	})
	s, err := watcher.Run(ctx, func(document.Session) error { return nil })
	stop()
	drawer.Wait()
	fmt.Fprint(w, home+clearRest)
	for _, a := range s.Alerts {
		_ = printAlert(w, a) // a terminal that is gone has ended the watch
	}
	return s, err
}

// liveLines puts what matters most first, and cuts the rest to the screen.
func liveLines(s document.WatchSummary, now time.Time, rows, columns int) []string {
	const maxAlerts = 5
	var text strings.Builder
	fmt.Fprintf(&text, "pq5g watch on %s at %s; Ctrl-C ends it\n", plaintext.Line(cmp.Or(strings.Join(s.Interfaces, ", "), "no interface")), now.Format(time.TimeOnly))
	printWatchCounts(&text, s)
	for _, a := range s.Alerts[max(0, len(s.Alerts)-maxAlerts):] {
		_ = printAlert(&text, a) // a Builder does not fail
	}
	text.WriteString("\n")
	printWatchTables(&text, s)

	lines := strings.Split(strings.TrimSpace(text.String()), "\n")
	if rows = max(rows, 1); len(lines) > rows {
		lines = append(lines[:rows-1], fmt.Sprintf("... and %d more lines", len(lines)-rows+1))
	}
	for i, line := range lines {
		if runes := []rune(line); len(runes) >= columns {
			lines[i] = string(runes[:max(0, columns-1)])
		}
	}
	return lines
}
