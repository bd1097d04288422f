package gitdir

import (
	"bytes"
	"cmp"
	"net/url"
	"path"
	"path/filepath"
	"strings"

	"github.com/tooltrail/tooltrail/internal/smallfile"
	"github.com/tooltrail/tooltrail/telemetry"
)

// maxPackedRefsBytes is room for about 150,000 branches and tags.
const maxPackedRefsBytes = 16 << 20

// CheckoutOf describes the repository whose work tree holds dir, if there is one.
// Its name is its origin's, so that it is the same in every clone.
func CheckoutOf(dir string) (c telemetry.Checkout) {
	r := Find(dir)
	if r == nil || !filepath.IsAbs(dir) { // a relative dir would find this process's repository
		return c
	}
	config, head := r.readConfig(filepath.Join(r.common, "config")), r.head()
	// A repository in the reftable format has this for a HEAD, and its real one is not read.
	if ref, symbolic := strings.CutPrefix(head, "ref: "); symbolic && filepath.IsLocal(ref) && ref != "refs/heads/.invalid" {
		c.Branch, head = strings.TrimPrefix(ref, "refs/heads/"), r.resolve(ref)
	}
	if (len(head) == 40 || len(head) == 64) && strings.Trim(head, "0123456789abcdef") == "" {
		c.Revision = head
	}
	c.URL = plainURL(cmp.Or(config.get("remote.origin.url"), config.get("remote."+config.get("branch."+c.Branch+".remote")+".url")))
	main := filepath.ToSlash(strings.TrimSuffix(filepath.Clean(r.common), ".git")) // a linked work tree goes by the main one
	c.Name = path.Base(cmp.Or(c.URL, main))
	return c
}

func (r *Repository) resolve(ref string) string {
	if loose := strings.TrimSpace(text(filepath.Join(r.common, ref))); loose != "" {
		return loose
	}
	before, _, found := bytes.Cut(smallfile.Regular(filepath.Join(r.common, "packed-refs"), maxPackedRefsBytes), []byte(" "+ref+"\n"))
	if !found {
		return ""
	}
	return string(before[bytes.LastIndexByte(before, '\n')+1:])
}

// plainURL writes a remote's address as a URL, without what could be a credential and without .git.
func plainURL(remote string) string {
	if host, rest, ok := strings.Cut(remote, ":"); ok && len(host) > 1 && !strings.Contains(host, "/") && !strings.HasPrefix(rest, "//") {
		remote = "ssh://" + host + "/" + strings.TrimPrefix(rest, "/") // as scp writes it
	}
	address, err := url.Parse(filepath.ToSlash(remote))
	if err != nil {
		return ""
	}
	address.User, address.RawQuery, address.Fragment = nil, "", ""
	return strings.TrimRight(strings.TrimSuffix(strings.TrimRight(address.String(), "/"), ".git"), "/")
}
