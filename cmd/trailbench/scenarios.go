package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"
	"time"
)

const (
	inFlight = 32
	// The names of tooltrail's rows.
	standard   = "tooltrail"
	withOTLP   = "tooltrail, OTLP"
	noArchives = "tooltrail, no archives"
)

var scenarios = []struct {
	name string
	run  func(*bench) error
}{
	{"hooks", (*bench).hooks}, {"shell", (*bench).shellHooks}, {"history", (*bench).history},
	{"calls", (*bench).smallCalls}, {"latency", (*bench).latency}, {"large", (*bench).largeResults}, {"content", (*bench).content},
	{"secrets", (*bench).secrets}, {"huge", (*bench).hugeMessage}, {"start", (*bench).startUp}, {"idle", (*bench).idle}, {"writers", (*bench).manyWriters},
	{"http", (*bench).httpToHTTP}, {"pairings", (*bench).pairings}, {"reading", (*bench).reading}, {"usage", (*bench).usage},
}

func (b *bench) tooltrail(name string, flags ...string) contender {
	return contender{name, slices.Concat([]string{b.Tooltrail, "wrap", "--dir", "{dir}"}, flags)}
}

// stdioContenders are the floor, tooltrail as it comes, any variants of it, and the other wrappers.
func (b *bench) stdioContenders(variants ...contender) []contender {
	return slices.Concat([]contender{{"floor", []string{b.self, "as-copier"}}, b.tooltrail(standard, "--")}, variants, parseContenders(b.Wrapper))
}

// connect starts a wrapper around the server, and shakes hands through it.
func (b *bench) connect(c contender, dir string, serverArgs ...string) (*child, error) {
	if c.args[0] == b.Tooltrail {
		if err := b.rememberSecrets(dir); err != nil {
			return nil, err
		}
	}
	return b.launch(c, dir, serverArgs...)
}

// rememberSecrets has another process show secrets to the trail in dir. A trail that is
// in use has some, and every text is then searched for them.
func (b *bench) rememberSecrets(dir string) error {
	child, err := b.launch(b.tooltrail(standard, "--"), dir)
	if err != nil {
		return err
	}
	_, err = child.call("echo", [][]byte{quote(settings())}, 1, 1)
	_, finishErr := child.finish(false)
	return errors.Join(err, finishErr)
}

func (b *bench) launch(c contender, dir string, serverArgs ...string) (*child, error) {
	child, err := start(c.command(append([]string{b.self, "as-server"}, serverArgs...), "{dir}", dir, "{otlp}", b.collector.URL), dir)
	if err != nil {
		return nil, err
	}
	return child, child.handshake()
}

func micros(d time.Duration, per int) float64 { return d.Seconds() * 1e6 / float64(per) }

func (b *bench) smallCalls() error {
	policy := filepath.Join(b.scratch, "policy.yaml")
	rules := "default: allow\nrules:\n"
	for i := range 100 {
		rules += fmt.Sprintf("  - {name: rule-%d, tool: \"tool_%d_*\", effect: deny}\n", i, i)
	}
	if err := os.WriteFile(policy, []byte(rules), 0o600); err != nil {
		return err
	}
	contenders := b.stdioContenders(b.tooltrail(noArchives, "--max-audit-archive-bytes", "0", "--"),
		b.tooltrail(withOTLP, "--otlp-endpoint", "{otlp}", "--"), b.tooltrail("tooltrail, 100 rules", "--policy", policy, "--"))
	t, err := b.compare(fmt.Sprintf("%d calls with 200 bytes of source text each way, %d in flight", b.Calls, inFlight), contenders,
		[]column{{"CPU a call, µs", true}, {"1,000 calls a second", true}, {"peak MB", false}, {"own MB", false}, {"spans delivered, %", false}}, b.measureCalls)
	if err == nil {
		b.targetOfPeer("CPU a call without archives", t, noArchives, 1.0/2)
		b.targetOfPeer("CPU a call", t, standard, 2.0/3)
		b.targetOfPeer("CPU a call with OTLP", t, withOTLP, 2.0/3)
	}
	return err
}

func (b *bench) measureCalls(c contender, dir string) ([]float64, error) {
	b.collector.spans.Store(0)
	child, err := b.connect(c, dir)
	if err != nil {
		return nil, err
	}
	began := time.Now()
	if _, err := child.call("echo", b.corpus.snippets, b.Calls, inFlight); err != nil {
		return nil, err
	}
	rate, peak, own := float64(b.Calls)/time.Since(began).Seconds()/1000, child.peakMB(), child.ownMB()
	cpu, err := child.finish(true)
	if err == nil && c.name == withOTLP { // what the exit left for later is part of the cost
		ship := exec.Command(b.Tooltrail, "ship", "--dir", dir, "--otlp-endpoint", b.collector.URL)
		ship.Env = child.cmd.Env
		if err = ship.Run(); err == nil {
			cpu += ship.ProcessState.UserTime() + ship.ProcessState.SystemTime()
		}
	}
	return []float64{micros(cpu, b.Calls), rate, peak, own, 100 * float64(b.collector.spans.Load()) / float64(b.Calls)}, err
}

func (b *bench) latency() error {
	calls := b.Calls / 10
	t, err := b.compare("One call at a time", b.stdioContenders(), []column{{"median round trip, µs", true}, {"CPU a call, µs", true}},
		func(c contender, dir string) ([]float64, error) {
			child, err := b.connect(c, dir)
			if err != nil {
				return nil, err
			}
			trip, err := child.call("echo", b.corpus.snippets, calls, 1)
			cpu, finishErr := child.finish(true)
			return []float64{micros(trip, 1), micros(cpu, calls)}, errors.Join(err, finishErr)
		})
	if err == nil {
		b.targetOfPeer("round trip", t, standard, 1)
	}
	return err
}

// compareResults measures calls that each return size bytes, all different.
func (b *bench) compareResults(contenders []contender, kind string, size, calls int) (table, error) {
	file := filepath.Join(b.scratch, "result.json")
	if err := os.WriteFile(file, b.corpus.result(kind, size), 0o600); err != nil {
		return table{}, err
	}
	return b.compare(fmt.Sprintf("%d results of %d bytes: %s", calls, size, kind), contenders,
		[]column{{"median round trip, µs", true}, {"CPU a call, µs", true}, {"peak MB", false}},
		func(c contender, dir string) ([]float64, error) {
			child, err := b.connect(c, dir, file)
			if err != nil {
				return nil, err
			}
			trip, err := child.call("large", b.corpus.snippets, calls, 1)
			peak := child.peakMB()
			cpu, finishErr := child.finish(true)
			return []float64{micros(trip, 1), micros(cpu, calls), peak}, errors.Join(err, finishErr)
		})
}

func (b *bench) largeResults() error {
	t, err := b.compareResults(b.stdioContenders(), "code", 1<<20, 200)
	if err == nil {
		b.targetOfPeer("round trip", t, standard, 0.4)
	}
	return err
}

func (b *bench) secrets() error {
	t, err := b.compareResults(b.stdioContenders(), "secret-dense", 1<<20, 40)
	if err == nil {
		b.targetOfPeer("round trip", t, standard, 1)
	}
	return err
}

func (b *bench) content() error {
	for _, kind := range contentKinds {
		for _, size := range []int{1 << 20, 10 << 20} {
			if _, err := b.compareResults(b.stdioContenders(), kind, size, 40<<20/size); err != nil {
				return err
			}
		}
	}
	return nil
}

func (b *bench) hugeMessage() error {
	const size = 100e6
	t, err := b.compareResults(b.stdioContenders()[:2], "code", size, 1) // past what some wrappers take
	if err == nil {
		b.target("memory in message sizes", t.medians[standard][2]*1e6/size, 3)
	}
	return err
}

func (b *bench) startUp() error {
	full := filepath.Join(b.scratch, "full")
	if _, err := b.measureCalls(b.tooltrail(standard, "--"), full); err != nil {
		return err
	}
	const withFull = "tooltrail, full trail"
	contenders := b.stdioContenders(contender{withFull, []string{b.Tooltrail, "wrap", "--dir", full, "--"}})
	t, err := b.compare("From launch to the reply to initialize", contenders, []column{{"ms", false}}, func(c contender, dir string) ([]float64, error) {
		child, err := b.connect(c, dir)
		if err != nil {
			return nil, err
		}
		took := time.Since(child.started)
		_, err = child.finish(false)
		return []float64{took.Seconds() * 1000}, err
	})
	if err == nil {
		b.target("ms added", max(t.medians[standard][0], t.medians[withFull][0])-t.medians[t.floor][0], 3.5)
	}
	return err
}

func (b *bench) idle() error {
	const settle, watch = 2 * time.Second, 2 * time.Second // the first lets the call be synced and delivered
	contenders := b.stdioContenders(b.tooltrail(withOTLP, "--otlp-endpoint", "{otlp}", "--"))
	t, err := b.compare("Idle after a call", contenders, []column{{"wake-ups a second", false}}, func(c contender, dir string) ([]float64, error) {
		child, err := b.connect(c, dir)
		if err != nil {
			return nil, err
		}
		_, err = child.call("echo", b.corpus.snippets, 1, 1)
		time.Sleep(settle)
		before := child.wakeUps()
		time.Sleep(watch)
		rate := (child.wakeUps() - before) / watch.Seconds()
		_, finishErr := child.finish(false)
		return []float64{rate}, errors.Join(err, finishErr)
	})
	if err == nil {
		b.target("wake-ups a second", max(t.medians[standard][0], t.medians[withOTLP][0]), 0)
	}
	return err
}

func (b *bench) manyWriters() error {
	const ten = "ten writers"
	contenders := []contender{b.tooltrail("one writer", "--"), b.tooltrail(ten, "--")}
	t, err := b.compare("Writers on one folder", contenders, []column{{"1,000 calls a second in all", true}}, func(c contender, dir string) (_ []float64, err error) {
		children := make([]*child, 1)
		if c.name == ten {
			children = make([]*child, 10)
		}
		for i := range children {
			if children[i], err = b.connect(c, dir); err != nil {
				return nil, err
			}
		}
		began, errs := time.Now(), make([]error, len(children))
		var callers sync.WaitGroup
		for i, child := range children {
			callers.Go(func() { _, errs[i] = child.call("echo", b.corpus.snippets, b.Calls/len(children), inFlight) })
		}
		callers.Wait()
		rate := float64(b.Calls) / time.Since(began).Seconds() / 1000
		for _, child := range children {
			_, err := child.finish(false)
			errs = append(errs, err)
		}
		return []float64{rate}, errors.Join(errs...)
	})
	if err == nil {
		b.target("share of the rate lost, %", 100*(1-t.ratio(ten, 0)), 30)
	}
	return err
}
