package e2e

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

// writeHistory records calls, most of which are then in archives. They go to five
// servers and many tools, some with names that look like patterns. It also returns
// when each server was halfway through.
func writeHistory(t *testing.T) (dir string, times []string) {
	dir, policy := t.TempDir(), filepath.Join(t.TempDir(), "policy.yaml")
	rules := "default: allow\nrules:\n  - {name: no-ssh, tool: echo, when: 'has(args.path) && args.path == \".ssh\"', effect: deny}\n" +
		"  - {name: no-env, tool: echo, when: 'has(args.path) && args.path == \".env\"', effect: deny}\n"
	if err := os.WriteFile(policy, []byte(rules), 0o600); err != nil {
		t.Fatal(err)
	}
	random := rand.New(rand.NewPCG(1, 2))
	for server := range 5 {
		if server == 4 {
			if err := os.WriteFile(policy, []byte("mode: observe\n"+rules), 0o600); err != nil {
				t.Fatal(err)
			}
		}
		w := startWrapper(t, dir, "--name", fmt.Sprint("server", server), "--policy", policy, "--max-audit-log-bytes", "100kB", "--timeout", "1s")
		for i := range 130 - 20*server {
			tool := []string{"echo", "echo", "echo", "Echo", "e*", "echo,hang"}[random.IntN(6)]
			if i < 55 && server < 4 {
				tool = fmt.Sprint("tool", i)
			} else if i == 60 && server < 2 {
				tool = "hang"
			}
			if i == 25 {
				times = append(times, time.Now().UTC().Format(time.RFC3339Nano))
			}
			w.lastID++
			fmt.Fprintf(w.in, `{"jsonrpc":"2.0","id":%d,"method":"tools/call","params":{"name":%q,"arguments":{"path":%q}}}`+"\n",
				w.lastID, tool, []string{"a.txt", "b.txt", "c.txt", ".ssh", ".env"}[random.IntN(5)])
			if _, err := w.out.ReadString('\n'); err != nil {
				t.Fatal(err)
			}
		}
		w.in.Close()
		time.Sleep(500 * time.Millisecond) // so that there are several bars
	}
	return dir, times
}

// checkNumbers follows each number on the overview or the list of sessions to its list, and returns those
// whose list has another size. It leaves out all but a few of the tools that had one call.
const checkNumbers = `(async () => {
	const first = (text) => Number(/[\d,]+/.exec(text)[0].replaceAll(",", ""));
	const sum = (text) => text.match(/[\d,]*\d/g).reduce((all, n) => all + first(n), 0);
	const [calls, errors] = document.querySelectorAll(".chart");
	const claims = [
		...[calls, errors].filter(Boolean).flatMap((chart) => [
			...[...chart.querySelectorAll(".figure a[href]")].map((a) => [a, first(a.textContent)]),
			...[...chart.querySelectorAll(".targets a")].map((a) => [a, sum(a.querySelector(".tip").lastChild.textContent)]),
		]),
		...[...document.querySelectorAll(".tools:has(.share) tbody tr")].slice(0, 25).flatMap((row) => [
			[row.querySelector("th a"), first(row.cells[1].textContent)],
			...[...row.cells[2].querySelectorAll("a")].map((a) => [a, first(a.textContent)]),
		]),
		...[...document.querySelectorAll(".findings a:has(.times)")].map((a) => [a, first(a.querySelector(".times").textContent)]),
		...[...document.querySelectorAll("a.tally")].map((a) => [a, first(a.textContent)]),
	].map(([a, claimed]) => [a.search, claimed]);
	const wrong = claims.length < 3 ? ["there are hardly any numbers"] : [];
	for (const [search, claimed] of claims) {
		const response = await fetch("api/entries" + search, { headers: { Authorization: "Bearer " + TOKEN } });
		const { matches, reach } = await response.json();
		if (claimed === 0 || matches + reach.archived !== claimed) wrong.push(search + ": " + claimed + " leads to " + matches + " and " + reach.archived);
	}
	globalThis.wrong = wrong.join("\n");
})()`

func TestEveryNumberOnThePageLeadsToExactlyItsCalls(t *testing.T) {
	dir, times := writeHistory(t)
	b := startBrowser(t)
	link, _ := startPage(t, dir)
	address, token, _ := strings.Cut(link, "#token=")
	b.open(link)
	b.sees(".figure", "450to 5 servers")
	b.sees(".tag", "Denied", "Observed")
	b.sees(".title .count", "200 of 2")
	b.await(`document.querySelectorAll("[name=server] option").length === 6`)
	b.picture("overview")
	// The time range begins and ends within a bar.
	for _, filters := range []string{"", "outcome=timeout", "outcome=denied,ok", "outcome=failed&server=server1", "changed=true", "since=" + times[1] + "&until=" + times[3],
		"view=sessions&outcome=denied", "view=sessions&tool=echo"} {
		b.open(address + "?open=tools&" + filters)
		b.await(`document.querySelector(".tools tbody tr, a.tally")`)
		b.await(fmt.Sprintf("(globalThis.TOKEN = %q, %s, true)", token, checkNumbers))
		b.await(`globalThis.wrong !== undefined`)
		if wrong, err := b.evaluate("wrong"); wrong != "" || err != nil {
			t.Errorf("with %q: %s %v", filters, wrong, err)
		}
	}
}

func TestPageSaysWhatIsInTheArchivesAndSearchesThem(t *testing.T) {
	dir, _ := writeHistory(t)
	b := startBrowser(t)
	link, _ := startPage(t, dir)
	address, _, _ := strings.Cut(link, "#")
	b.open(link)
	b.sees("#chain", "Chain intact at")
	b.open(address + "?view=activity&server=server0")
	b.sees(".reach", "0 calls among the recent ones, and 130 more in the archives")
	b.await(`!document.querySelector("#view .notice")`)
	b.click(".reach a")
	b.rows(130)
	b.click("a.row")
	b.sees("#detail", "Arguments", "server0")

	// A click on a number has asked for its calls, and the next filter keeps them.
	b.open(address + "?server=server0")
	b.click(".figure a")
	b.rows(130)
	b.click(`#ranges [data-key="24h"]`)
	b.await(`location.search.includes("since=24h")`)
	b.rows(130)

	// The filter that a click on Errors adds ends with its list.
	b.open(address)
	b.click(".chart:nth-child(2) .figure a")
	b.sees("#chips", "Tool calls only")
	b.click("#views [data-key=Overview]")
	b.await(`document.querySelector(".chart") && !location.search.includes("calls=")`)

	b.open(address + "?view=sessions&grep=tool54")
	b.click(".reach a")
	b.sees(".toolbar", "4 sessions")

	b.open(address + "?view=activity&grep=tool54")
	b.sees(".reach", "The search has not covered")
	b.picture("unsearched")
	b.click(".reach a")
	b.rows(4)
	b.sees(".reach", "has covered the archives")

	// A list from the archives is live too.
	b.open(address + "?view=activity&server=server0&tool=tool54&archives=true")
	b.click("a.row")
	b.sees("a.row code", ".")
	if out, err := tooltrail(t, "erase", "--dir", dir, "--server", "server0", "--tool", "tool54", "--yes").CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	b.sees("a.row", "(erased)")
	b.sees("#detail", "later erased")

	// Only the activity lists single records, so that filter leads there and stays there.
	b.open(address)
	b.click("[popovertarget=more]")
	b.fill("[name=event]", "session.end")
	b.click("#more button")
	b.sees(".reach", "more in the archives")
	b.click("#views [data-key=Overview]")
	b.sees(".figure", "450to 5 servers")

	// A search that takes long is made of slices. This one never gets further.
	b.open(address + "?view=activity&grep=tool54")
	b.await(`(globalThis.real = fetch, globalThis.fetch = async (url, options) => {
		if (!/entries.*archives=true/.test(url)) return real(url, options);
		await new Promise((done) => setTimeout(done, 100));
		return Response.json({ rows: [], next: "zz", progress: 0.4, reach: { archived: 0, unsearched: 0 }, notes: [] });
	})`)
	b.click(".reach a")
	b.await(`document.querySelector(".reach progress")?.value === 0.4`)
	b.picture("searching")
	b.click(".reach button")
	b.sees(".reach", "stopped with 40% of the archives covered", "Go on")
	b.await(`!document.querySelector("#view .notice")`)
	b.clean()
}
