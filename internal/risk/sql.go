package risk

import (
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/tooltrail/tooltrail/internal/effects"
	"github.com/tooltrail/tooltrail/internal/glob"
	"github.com/tooltrail/tooltrail/internal/skim"
)

const (
	databaseClients = `psql pgcli mysql mariadb sqlite3 sqlite duckdb sqlcmd sqlplus clickhouse clickhouse-client cockroach cqlsh snowsql snow bq
		mongo mongosh redis-cli valkey-cli`
	// databaseHosts start one of those, or have a subcommand that takes SQL.
	databaseHosts = "docker podman kubectl prisma wrangler supabase turso heroku"
)

func lazyPattern(text string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(text) })
}

var (
	// sqlInert matches comments and quoted text, in which a statement does nothing.
	sqlInert = lazyPattern(`'[^']*'|--[^\n]*|(?s:/\*.*?\*/)`)
	// dropsAll matches a statement that takes all of a table or a column, and deletesRows one that takes some.
	dropsAll = lazyPattern(`(?i)(?:^|;)\s*((?:drop\s+(?:table|database|schema|keyspace|owned)|truncate)\s[^;]+|alter\s+table\s[^;]*\sdrop\s+column\s[^;]+|` +
		`delete\s+from\s+[^\s;]+(?:\s+where\s+(?:true|1\s*=\s*1))?\s*(?:;|$)|flush(?:all|db)\b|db\.\S*(?:drop(?:database)?\(\)|(?:deletemany|remove)\(\{\s*\}\)))`)
	deletesRows = lazyPattern(`(?i)(?:^|;)\s*(delete\s+from\s[^;]+|drop\s[^;]+|db\.\S*(?:deletemany|remove)\([^;]*)`)
)

// statements matches SQL that is given to a database's client. Commands on test data count only if
// ofTests is set.
func statements(pattern func() *regexp.Regexp, ofTests bool) func(*subject) string {
	return func(s *subject) string {
		for i, c := range s.Commands {
			isClient := glob.IsListed(databaseClients, c.Name) ||
				glob.IsListed(databaseHosts, c.Name) && !c.Starts && effects.AnyListed(databaseClients+" db d1 pg:psql", c.Args)
			if !isClient || !ofTests && isForTests(c) {
				continue
			}
			texts := slices.Concat([]string{c.Input}, c.Args)
			for from := c.From; from < i && c.Piped && s.Spend(16*(1+len(s.Commands[from].Args))); from++ {
				if feeder := s.Commands[from]; glob.IsListed("echo printf cat", feeder.Name) {
					texts = append(append(texts, feeder.Input), feeder.Args...)
				}
			}
			for _, text := range texts {
				if !s.Spend(len(text)) {
					break
				}
				if strings.HasPrefix(text, "--") && !strings.Contains(text, "\n") { // as in --command=…
					_, text, _ = strings.Cut(text, "=")
				}
				if statement := statementIn(text, pattern); statement != "" {
					return statement
				}
			}
		}
		return ""
	}
}

// toolDropsTable matches a tool that is named for it, or is given such a statement as its SQL.
func toolDropsTable(s *subject) string {
	if glob.IsListed("drop_table drop-table drop_database drop-database drop_collection drop-collection", s.tool) {
		return s.tool + " " + s.arguments
	}
	for name, value := range skim.Members(s.arguments) {
		if name == "sql" || name == "statement" || name == "query" && !strings.Contains(strings.ToLower(s.tool), "search") {
			if statement := statementIn(skim.Text(value), dropsAll); statement != "" {
				return statement
			}
		}
	}
	return ""
}

// statementIn returns the first statement of some SQL that the pattern matches.
func statementIn(sql string, pattern func() *regexp.Regexp) string {
	lower := strings.ToLower(sql)
	if !slices.ContainsFunc([]string{"drop", "truncate", "flush", "delete", "remove"}, func(verb string) bool { return strings.Contains(lower, verb) }) {
		return ""
	}
	if match := pattern().FindStringSubmatch(sqlInert().ReplaceAllString(sql, " ")); match != nil {
		return strings.TrimRight(match[1], "; \n")
	}
	return ""
}
