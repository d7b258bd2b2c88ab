package e2e

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"pq5g/internal/testenv"
)

// terminal is a command on a pseudo-terminal that claims to have colour.
type terminal struct {
	t      testing.TB
	cmd    *exec.Cmd
	keys   *os.File
	screen *bufio.Reader
	shown  strings.Builder
}

func onTerminal(t testing.TB, cmd *exec.Cmd, env ...string) *terminal {
	t.Helper()
	fd, err := unix.Open("/dev/ptmx", unix.O_RDWR|unix.O_NOCTTY|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	check(t, err)
	near := os.NewFile(uintptr(fd), "ptmx")
	check(t, unix.IoctlSetPointerInt(fd, unix.TIOCSPTLCK, 0))
	check(t, unix.IoctlSetWinsize(fd, unix.TIOCSWINSZ, &unix.Winsize{Row: 50, Col: 200}))
	number, err := unix.IoctlGetUint32(fd, unix.TIOCGPTN)
	check(t, err)
	far, err := os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_RDWR|unix.O_NOCTTY, 0)
	check(t, err)
	defer far.Close()
	cmd.Stdin, cmd.Stdout, cmd.Stderr = far, far, far
	cmd.Env = slices.Concat(cmd.Env, []string{"TERM=xterm-256color"}, env)
	cmd.SysProcAttr.Setpgid, cmd.SysProcAttr.Setsid, cmd.SysProcAttr.Setctty = false, true, true
	check(t, cmd.Start())
	t.Cleanup(func() { _ = near.Close(); _ = cmd.Wait() }) // which hangs up
	check(t, near.SetReadDeadline(time.Now().Add(5*time.Minute)))
	s := &terminal{t: t, cmd: cmd, keys: near}
	s.screen = bufio.NewReader(io.TeeReader(near, &s.shown))
	return s
}

func (s *terminal) press(keys string) {
	s.t.Helper()
	_, err := s.keys.WriteString(keys)
	check(s.t, err)
}

// await returns the rest of the next line that has text.
func (s *terminal) await(text string) string {
	s.t.Helper()
	for {
		line, err := s.screen.ReadString('\n')
		if _, rest, found := strings.Cut(line, text); found {
			return strings.TrimSpace(rest)
		} else if err != nil {
			s.t.Fatalf("%v before %q:\n%s", err, text, &s.shown)
		}
	}
}

// end returns all that the command showed.
func (s *terminal) end() string {
	_, _ = io.Copy(io.Discard, s.screen)
	return s.shown.String()
}

// NO_COLOR holds because there is no colour. Whoever adds some must make this test ask for it only without the variable.
func TestTerminalsGetNoColour(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	for _, setting := range []string{"NO_COLOR=", "NO_COLOR=1"} {
		for line, want := range map[string]string{
			"--help": "Usage:", "doctor": "privilege", "list": "Topologies:", "run qore-ipsec --dry-run": "PROTECTION",
			"selftest --algorithm X25519": "X25519", "run nosuch": "pq5g: ",
		} {
			shown := onTerminal(t, u.command(strings.Fields(line)...), setting).end()
			if !strings.Contains(shown, want) || strings.Contains(shown, "\x1b") {
				t.Errorf("%s pq5g %s: %q", setting, line, shown)
			}
		}

		watch := u.command("watch", "--interface", "lo", "--source", "socket", "--live")
		watch.SysProcAttr.Cloneflags = syscall.CLONE_NEWNET
		live := onTerminal(t, watch, setting)
		live.await("Ctrl-C ends it")
		live.press("\x03")
		if rest := regexp.MustCompile("\x1b\\[(H|J|2J|K)").ReplaceAllString(live.end(), ""); strings.Contains(rest, "\x1b") {
			t.Errorf("%s watch --live does more than move the cursor and erase: %q", setting, rest)
		}
	}
}

func TestBashCompletes(t *testing.T) {
	t.Parallel()
	const library = "/usr/share/bash-completion/bash_completion"
	if _, err := os.Stat(library); err != nil {
		testenv.Missing(t, "the package bash-completion")
	}
	u := newUser(t)
	check(t, os.WriteFile(u.dir+"/mine.yaml", nil, 0o644))
	check(t, os.Mkdir(u.dir+"/mirror", 0o755))
	u.pq5g(0, "up", "free5gc")

	bash := u.command()
	bash.Path, bash.Args = "/bin/bash", []string{"bash", "--norc", "-i"}
	s := onTerminal(t, bash, "PATH="+strings.TrimSuffix(u.binary, "pq5g")+":/usr/bin:/bin", "HISTFILE=", "INPUTRC=/dev/null")
	s.press(". " + library + "; . <(pq5g completion bash); printf 'rea%s\\n' dy\n")
	s.await("ready")
	for typed, want := range map[string]string{
		"ru\tqore-i\t--exp\tsil\t--runtime gu\t":  "run qore-ipsec --experiment silent-failures --runtime guest",
		"run min\t":                               "run mine.yaml",
		"report mi\t":                             "report mirror/",
		"exec --lab f\tsca\t":                     "exec --lab free5gc scanner",
		"logs nss\t":                              "logs nssf",
		"validate --format=ju\t--min-level=hy\t":  "validate --format=junit --min-level=hybrid-pq",
		"bench --group P-256,X448H\t--count mi\t": "bench --group P-256,X448HQC192 --count mi",
	} {
		s.press("pq5g " + typed + "\x01echo GOT$((1+1)) \n") // Ctrl-A, so that the line is printed and not run
		if got := s.await("GOT2 pq5g "); got != want {
			t.Errorf("%q became %q, want %q", typed, got, want)
		}
	}
	s.press("exit\n")
	s.end()
}
