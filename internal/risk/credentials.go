package risk

import (
	"path"
	"sync"

	"github.com/tooltrail/tooltrail/internal/agents"
	"github.com/tooltrail/tooltrail/internal/effects"
)

// The files of credentials, as patterns like those in files.go.
const (
	credentialFiles = `.ssh .aws .gnupg .kube/config .docker/config.json containers/auth.json .config/gcloud .azure .oci .config/gh/hosts.yml
		.config/hub .config/glab-cli/config.yml .config/doctl .config/sops/age .fly/config.yml .cargo/credentials* .gem/credentials
		.m2/settings*.xml .gradle/gradle.properties composer/auth.json .composer/auth.json .dbt/profiles.yml .snowflake/*.toml .kaggle
		huggingface/token .pulumi/credentials.json .netrc _netrc .git-credentials .pgpass .pg_service.conf .my.cnf .mylogin.cnf .pypirc
		.vault-token .s3cfg .boto .databrickscfg .terraformrc .sentryclirc .msmtprc .authinfo .smbcredentials .secrets secrets/*.txt
		group_vars/*/vault* host_vars/*/vault* secrets/*_key secrets/*_secret secrets/*_token secrets/*password
		library/keychains app/etc/env.php /etc/shadow /etc/wireguard /etc/mysql/debian.cnf /proc/*/environ /run/secrets /var/run/secrets`
	// credentialNames match only a path's last name, because a folder called .env is Python's.
	credentialNames = `.env .env.* .env-* .env_* *.env env.local .envrc .flaskenv .renviron .dev.vars .dev.vars.* *.tfvars *.tfvars.json *.tfstate *.tfstate.backup
		id_rsa id_dsa id_ecdsa id_ed25519 *.key *key.pem *.p8 *.p12 *.pfx *.ppk *.jks *.keystore *.ovpn *.kdbx kubeconfig *.kubeconfig
		credentials.y*ml credentials.toml credentials.ini credentials.xml credentials.txt credentials.csv credentials.properties
		*credentials.json *.tfrc.json *accesskeys.csv service-account*.json service_account*.json serviceaccountkey.json *adminsdk*.json client_secret*.json
		secrets.json secrets.y*ml secrets.*.json secrets.*.y*ml secrets.toml .secrets.* secrets.ini secrets.xml secrets.properties secrets.txt *.secret *.secret.exs *.secrets.json *.secrets.y*ml
		*.vault.y*ml secrets.xcconfig secrets.plist secrets.php secrets.sh wg0.conf
		wp-config.php wp-config-local.php wp-salt.php settings.local.php local_settings.py local.settings.json keystore.properties key.properties signing.properties
		rclone.conf .htpasswd pgpass.conf .vault_pass* .vault-pass* vault_pass*.txt *password.txt passwords.txt *token.txt .token token.json api_key.txt api-key.txt apikey.txt`
	// homeCredentials hold tokens in a home folder, and usually only settings in a project.
	homeCredentials = `.npmrc .yarnrc.yml nuget.config`
	harmlessNames   = `*.example *.example.* *-example example.* *.sample *.sample.* *-sample sample.* *.template *.template.* *.tpl *.dist .env.d.ts .env.schema
		*.pub *pub*key.pem *public*.key *pub.key known_hosts* authorized_keys`
	harmlessFiles = `.ssh/config .aws/config`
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
