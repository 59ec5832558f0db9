package testenv

import (
	"bytes"
	"io"
	"os"
	"os/exec"
	"path/filepath"
)

type process struct {
	name     string
	lifeline io.WriteCloser
	exited   chan struct{}
	log      bytes.Buffer // to be read only once exited is closed
}

// exitWithParent is a script that becomes the program in its arguments, beside a
// watcher that ends it when a line arrives on standard input. If that closes
// instead, as it does however the parent dies, the directory $0 is removed too.
const exitWithParent = `exec 3<&0
(trap '' HUP INT TERM; read -r line <&3; kill -9 $$; [ -n "$line" ] || rm -rf "$0") >/dev/null 2>&1 &
exec "$@" 3<&-`

func (e *Env) run(name string, args ...string) (err error) {
	p := &process{name: name, exited: make(chan struct{})}
	cmd := exec.Command("sh", append([]string{"-c", exitWithParent, e.dir, filepath.Join(e.assets, name)}, args...)...)
	cmd.Env = append(os.Environ(), "GOGC=300") // these servers are short of processor time, not of memory
	cmd.Stdout, cmd.Stderr = &p.log, &p.log
	if p.lifeline, err = cmd.StdinPipe(); err != nil {
		return err
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	go func() {
		_ = cmd.Wait()
		close(p.exited)
	}()
	e.processes = append(e.processes, p)
	return nil
}

func (p *process) kill() {
	_, _ = io.WriteString(p.lifeline, "stop\n")
	<-p.exited
}
