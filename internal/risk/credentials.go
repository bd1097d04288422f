package risk

import (
	"path"
	"sync"

	"github.com/tooltrail/tooltrail/internal/agents"
	"github.com/tooltrail/tooltrail/internal/effects"
)

// The files of credentials, as patterns like those in files.go.
const (
	credentialFiles = `.ssh .aws .gnupg .kube/config .docker/config.json .config/gcloud .azure .config/gh/hosts.yml .cargo/credentials*
		.netrc _netrc .git-credentials .pgpass .my.cnf .pypirc .vault-token
		library/keychains /etc/shadow /proc/*/environ /run/secrets /var/run/secrets`
	// credentialNames match only a path's last name, because a folder called .env is Python's.
	credentialNames = `.env .env.* *.env .envrc id_rsa id_dsa id_ecdsa id_ed25519 *.key *key.pem *.p12 *.pfx credentials.json
		service-account*.json secrets.json secrets.yaml secrets.yml`
	// homeCredentials hold tokens in a home folder, and usually only settings in a project.
	homeCredentials = `.npmrc`
	harmlessNames   = `*.example *.example.* example.* *.sample sample.* *.template *.dist *.pub *pub*key.pem known_hosts* authorized_keys`
	harmlessFiles   = `.ssh/config .aws/config`
)

var credentials = sync.OnceValue(func() (k struct{ files, names, inHome, harmless, harmlessNames patterns }) {
	k.files, k.names, k.inHome = compile(credentialFiles+" "+asPatterns(agents.CredentialsPaths())), compile(credentialNames), compile(homeCredentials)
	k.harmless, k.harmlessNames = compile(harmlessFiles), compile(harmlessNames)
	return k
})

// HoldsCredentials reports whether a file is one of credentials. The project's folder may be empty.
func HoldsCredentials(name, root string) bool {
	return project{root: effects.Clean(root)}.holdsCredentials(effects.Clean(name))
}

func (p project) holdsCredentials(name string) bool {
	k, base := credentials(), path.Base(name)
	holds := k.files.match(name) || k.names.match(base) || k.inHome.match(base) && !p.holds(name) && !effects.Within(name, effects.Unknown)
	return holds && !k.harmlessNames.match(base) && !k.harmless.match(name)
}
