// Package shapes lists the tokens that can be told by their form alone.
package shapes

import (
	"github.com/tooltrail/tooltrail/telemetry/redact/internal/chars"
	"github.com/tooltrail/tooltrail/telemetry/redact/internal/names"
)

// A Shape is a provider's token: a prefix and then at least Min characters.
type Shape struct {
	Kind, Prefix string
	Body         chars.Class
	Min          int
	Traits       Trait
}

// A Trait is something unusual about a shape.
type Trait uint8

const (
	Exact  Trait = 1 << iota // the body has exactly Min characters
	Random                   // ordinary names have this prefix too, so the body must look generated
	Inside                   // the prefix is not the token's start, so the word before it is masked too
	Keep                     // the prefix is evidence, and is not masked
)

// OwnPrefix starts every token that tooltrail issues.
const OwnPrefix = "ttk_"

var cryptText = chars.Alnum.With("./$=")

// All has a row for each kind of token. The tests build an example of each.
var All = []Shape{
	{"tooltrail", OwnPrefix, chars.Base64URL, 16, 0},

	// Password hashes, as in /etc/shadow and htpasswd files
	{names.KindPassword, "$apr1$", cryptText, 24, 0},
	{names.KindPassword, "$2a$", cryptText, 56, 0},
	{names.KindPassword, "$2b$", cryptText, 56, 0},
	{names.KindPassword, "$2y$", cryptText, 56, 0},
	{names.KindPassword, "$5$", cryptText, 45, 0},
	{names.KindPassword, "$6$", cryptText, 88, 0},
	{names.KindPassword, "$y$", cryptText, 48, 0},

	// Code hosting and CI
	{"github", "ghp_", chars.Alnum, 20, 0},
	{"github", "gho_", chars.Alnum, 20, 0},
	{"github", "ghu_", chars.Alnum, 20, 0},
	{"github", "ghs_", chars.Alnum, 20, 0},
	{"github", "ghr_", chars.Alnum, 20, 0},
	{"github", "github_pat_", chars.Identifier, 30, 0},
	{"gitlab", "glpat-", chars.Dotted, 20, 0},
	{"gitlab", "glptt-", chars.Dotted, 20, 0},
	{"gitlab", "glrt-", chars.Dotted, 20, 0},
	{"gitlab", "gldt-", chars.Dotted, 20, 0},
	{"gitlab", "glft-", chars.Dotted, 20, 0},
	{"gitlab", "glcbt-", chars.Dotted, 20, 0},
	{"gitlab", "glimt-", chars.Dotted, 20, 0},
	{"gitlab", "gloas-", chars.Dotted, 20, 0},
	{"gitlab", "glsoat-", chars.Dotted, 20, 0},
	{"gitlab", "glffct-", chars.Dotted, 20, 0},
	{"gitlab", "glagent-", chars.Dotted, 20, 0},
	{"gitlab", "GR1348941", chars.Base64URL, 20, 0},
	{"atlassian", "ATATT3", chars.Token68, 60, 0},
	{"atlassian", "ATCTT3", chars.Token68, 60, 0},
	{"atlassian", "ATBB", chars.Alnum, 28, Random},
	{"circleci", "CCIPAT_", chars.Identifier, 40, 0},
	{"buildkite", "bkua_", chars.Alnum, 40, 0},
	{"sonar", "squ_", chars.Alnum, 40, 0},
	{"sonar", "sqp_", chars.Alnum, 40, 0},
	{"sonar", "sqa_", chars.Alnum, 40, 0},
	{"sourcegraph", "sgp_", chars.Identifier, 40, Random},

	// Packages
	{"npm", "npm_", chars.Alnum, 36, 0},
	{"pypi", "pypi-AgE", chars.Base64URL, 40, 0},
	{"rubygems", "rubygems_", chars.HexDigit, 48, 0},
	{"nuget", "oy2", chars.Alnum, 43, Exact},
	{"clojars", "CLOJARS_", chars.Alnum, 60, 0},
	{"docker", "dckr_pat_", chars.Base64URL, 20, 0},
	{"docker", "dckr_oat_", chars.Base64URL, 20, 0},
	{"jfrog", "AKCp", chars.Alnum, 69, Exact},
	{"jfrog", "cmVmdGtu", chars.Alnum, 50, 0},

	// Clouds and infrastructure
	{"aws", "AKIA", chars.UpperAlnum, 16, Exact},
	{"aws", "ASIA", chars.UpperAlnum, 16, Exact},
	{"aws", "ABIA", chars.UpperAlnum, 16, Exact},
	{"aws", "ACCA", chars.UpperAlnum, 16, Exact},
	{"aws", "A3T", chars.UpperAlnum, 17, Exact},
	{"aws", "ABSK", chars.Base64Std, 100, 0},
	{"aws", "bedrock-api-key-", chars.Base64Std, 28, 0},
	{"aws", "IQoJb3JpZ2lu", chars.Base64Std, 60, 0},
	{"google", "AIza", chars.Base64URL, 35, 0},
	{"google", "ya29.", chars.Dotted, 30, 0},
	{"google", "GOCSPX-", chars.Base64URL, 24, 0},
	{"azure", "7Q~", chars.Token68, 31, Inside},
	{"azure", "8Q~", chars.Token68, 31, Inside},
	{"alibaba", "LTAI", chars.Alnum, 20, Exact},
	{"digitalocean", "dop_v1_", chars.HexDigit, 64, 0},
	{"digitalocean", "doo_v1_", chars.HexDigit, 64, 0},
	{"digitalocean", "dor_v1_", chars.HexDigit, 64, 0},
	{"heroku", "HRKU-", chars.Base64URL, 36, 0},
	{"fly", "fo1_", chars.Base64URL, 43, 0},
	{"fly", "fm2_", chars.Base64Std, 100, 0},
	{"fly", "fm1r_", chars.Base64Std, 100, 0},
	{"fly", "fm1a_", chars.Base64Std, 100, 0},
	{"cloudflare", "v1.0-", chars.HexDigit.With("-"), 150, 0},
	{"adobe", "p8e-", chars.Alnum, 32, 0},
	{"scalingo", "tk-us-", chars.Base64URL, 48, 0},
	{"octopus", "API-", chars.UpperAlnum, 26, 0},
	{"prefect", "pnu_", chars.Alnum, 36, 0},
	{"infracost", "ico-", chars.Alnum, 32, 0},
	{"netlify", "nfp_", chars.Alnum, 36, 0},
	{"openshift", "sha256~", chars.Base64URL, 43, 0},
	{"tailscale", "tskey-", chars.Base64URL, 24, Random},
	{"hashicorp", "hvs.", chars.Base64URL, 24, Random},
	{"hashicorp", "hvb.", chars.Base64URL, 24, Random},
	{"hashicorp", ".atlasv1.", chars.Base64URL, 60, Inside},
	{"pulumi", "pul-", chars.HexDigit, 40, 0},
	{"doppler", "dp.pt.", chars.Alnum, 40, 0},
	{"doppler", "dp.st.", chars.Dotted, 40, Random},
	{"1password", "ops_eyJ", chars.Token68, 100, 0},
	{"1password", "A3-", chars.UpperAlnum.With("-"), 36, 0},
	{"age", "AGE-SECRET-KEY-1", chars.UpperAlnum, 58, 0},
	{"databricks", "dapi", chars.HexDigit, 32, 0},
	{"planetscale", "pscale_", chars.Token68, 35, Random},
	{"supabase", "sbp_", chars.HexDigit, 40, 0},
	{"supabase", "sb_secret_", chars.Base64URL, 20, Random},
	{"grafana", "glc_", chars.Base64Std, 32, Random},
	{"grafana", "glsa_", chars.Identifier, 40, 0},
	{"grafana", "eyJrIjoi", chars.Base64Std, 60, 0},
	{"sentry", "sntrys_", chars.Token68, 60, 0},
	{"sentry", "sntryu_", chars.HexDigit, 64, 0},
	{"newrelic", "NRAK-", chars.Alnum, 27, 0},
	{"dynatrace", "dt0c01.", chars.Dotted, 80, 0},

	// Chat, mail and work
	{"slack", "xoxb-", chars.Base64URL, 16, 0},
	{"slack", "xoxp-", chars.Base64URL, 16, 0},
	{"slack", "xoxa-", chars.Base64URL, 16, 0},
	{"slack", "xoxr-", chars.Base64URL, 16, 0},
	{"slack", "xoxo-", chars.Base64URL, 16, 0},
	{"slack", "xoxs-", chars.Base64URL, 16, 0},
	{"slack", "xoxc-", chars.Base64URL, 16, 0},
	{"slack", "xoxd-", chars.Token68.With("%"), 16, 0},
	{"slack", "xoxe-", chars.Base64URL, 16, 0},
	{"slack", "xoxe.xox", chars.Base64URL, 16, 0},
	{"slack", "xapp-", chars.Base64URL, 20, Random},
	{"slack", "hooks.slack.com", chars.Token68, 40, Keep},
	{"discord", "discord.com/api/webhooks", chars.Token68, 60, Keep},
	{"discord", "discordapp.com/api/webhooks", chars.Token68, 60, Keep},
	{"teams", ".webhook.office.com", chars.Token68.With("@"), 80, Keep},
	{"telegram", ":AA", chars.Base64URL, 33, Inside | Exact},
	{"twilio", "SK", chars.HexDigit, 32, Exact},
	{"sendgrid", "SG.", chars.Dotted, 60, Random},
	{"brevo", "xkeysib-", chars.Base64URL, 64, 0},
	{"linear", "lin_api_", chars.Alnum, 40, 0},
	{"notion", "ntn_", chars.Alnum, 40, 0},
	{"figma", "figd_", chars.Base64URL, 40, 0},
	{"facebook", "EAAM", chars.Alnum, 100, 0},
	{"facebook", "EAAC", chars.Alnum, 100, 0},
	{"frameio", "fio-u-", chars.Token68, 64, 0},
	{"readme", "rdme_", chars.Alnum, 70, 0},
	{"postman", "PMAK-", chars.Base64URL, 59, 0},

	// Payments
	{"stripe", "sk_live_", chars.Alnum, 10, 0},
	{"stripe", "sk_test_", chars.Alnum, 10, 0},
	{"stripe", "rk_live_", chars.Alnum, 10, 0},
	{"stripe", "rk_test_", chars.Alnum, 10, 0},
	{"stripe", "whsec_", chars.Base64Std, 24, 0},
	{"square", "sq0atp-", chars.Base64URL, 22, 0},
	{"square", "sq0csp-", chars.Base64URL, 40, 0},
	{"flutterwave", "FLWSECK", chars.Base64URL, 18, 0},
	{"easypost", "EZAK", chars.Alnum, 54, Exact},
	{"shippo", "shippo_live_", chars.HexDigit, 40, 0},
	{"duffel", "duffel_live_", chars.Token68, 43, 0},
	{"shopify", "shpat_", chars.HexDigit, 32, 0},
	{"shopify", "shpca_", chars.HexDigit, 32, 0},
	{"shopify", "shppa_", chars.HexDigit, 32, 0},
	{"shopify", "shpss_", chars.HexDigit, 32, 0},

	// Models
	{"anthropic", "sk-ant-", chars.Base64URL, 20, 0},
	{"openai", "sk-proj-", chars.Base64URL, 20, 0},
	{"openai", "sk-svcacct-", chars.Base64URL, 20, 0},
	{"openai", "sk-admin-", chars.Base64URL, 20, 0},
	{"openrouter", "sk-or-v1-", chars.Alnum, 32, 0},
	{names.KindAPIKey, "sk-", chars.Alnum, 32, 0}, // many providers copy this prefix
	{names.KindAPIKey, "sk-", chars.Base64URL, 20, Random},
	{"huggingface", "hf_", chars.Alnum, 34, 0},
	{"huggingface", "api_org_", chars.Alnum, 34, 0},
	{"groq", "gsk_", chars.Alnum, 48, 0},
	{"xai", "xai-", chars.Alnum, 60, 0},
	{"perplexity", "pplx-", chars.Alnum, 40, 0},
	{"replicate", "r8_", chars.Alnum, 37, 0},
	{"langsmith", "lsv2_", chars.Identifier, 40, 0},
	{"pinecone", "pcsk_", chars.Identifier, 40, 0},
	{"tavily", "tvly-", chars.Base64URL, 30, 0},
	{"nvidia", "nvapi-", chars.Base64URL, 60, 0},
}

// Precedes reports whether r can be in the part of a token before its prefix.
func (sh *Shape) Precedes(r rune) bool {
	if sh.Prefix[0] == ':' {
		return chars.Digit.Has(r)
	}
	return chars.Dotted.Has(r) || r == '~'
}
