package risk

import (
	"path"
	"slices"
	"strings"

	"github.com/tooltrail/tooltrail/internal/effects"
	"github.com/tooltrail/tooltrail/internal/glob"
)

// These tables list commands that destroy something other than a file that they name. Each line is
// a [form]. SCRIPT stands for any of the runners, followed by the name of a project's script.
const (
	discardsWork = `
		git reset --hard
		git clean -f|--force !-n|-X
		git checkout|switch -f|--force|--discard-changes
		git checkout-index -f|--force -a|--all
		git stash drop|clear
		git worktree remove -f|--force
		git submodule deinit -f|--force
		git reflog expire|delete
		git gc --prune=now|--prune=all
		git prune !-n
		hg purge
		hg revert --all|-a
		hg update|up --clean|-C
		svn revert -R|--recursive`

	rewritesBranch = `
		git push --force-with-lease|-d|--delete|--prune !-n
		git branch -D|-M|-f|--force
		git tag -d|--delete|-f|--force
		git update-ref -d
		git filter-branch|filter-repo
		git-filter-repo|bfg`

	dropsData = `
		dropdb|pg_dropcluster|pg_resetwal
		mysqladmin … drop
		pg_restore -c|--clean
		mongorestore --drop
		prisma migrate reset
		prisma db push --force-reset|--accept-data-loss
		drizzle-kit push|push:* --force
		supabase db reset
		supabase stop --no-backup
		rails|rake … db:drop*|db:reset*|db:purge*|db:truncate_all|db:schema:load*|db:migrate:reset|db:seed:replant
		artisan migrate:fresh|migrate:refresh|migrate:reset|db:wipe
		console doctrine:database:drop|doctrine:schema:drop
		console doctrine:fixtures:load !--append
		manage|manage.py|django-admin flush|reset_db|reset_schema
		manage|manage.py|django-admin migrate * zero
		alembic downgrade base
		flask db downgrade base
		mix ecto.drop|ecto.reset
		sequelize|sequelize-cli db:drop|db:migrate:undo:all
		typeorm|mikro-orm schema:drop|schema:fresh|migration:fresh
		knex migrate:rollback --all
		ace migration:fresh|migration:refresh|migration:reset|db:wipe|db:truncate
		ef database drop
		flyway clean
		liquibase dropall|drop-all
		diesel|sqlx database|db reset|drop
		dbmate|migrate drop
		goose … reset
		atlas schema clean
		wp db drop|reset|clean
		wp site empty
		drush sql-drop|sql:drop
		heroku pg:reset
		firebase firestore:delete|database:remove|firestore:databases:delete
		turso db destroy
		bq rm
		etcdctl del --prefix|--from-key
		kafka-topics --delete
		SCRIPT db?reset|db?drop|db?wipe|db?nuke|db?fresh|reset?db|drop?db|*:db:reset|prisma:reset|migrate?reset|migrate?fresh`

	wipesStorage = `
		docker|podman volume rm|remove|prune
		docker|podman system prune --volumes
		docker|podman compose … down -v|--volumes
		docker-compose|podman-compose … down -v|--volumes
		podman system reset
		kubectl|oc delete pv|pvc|pv/*|pvc/*|pvc,*|*,pvc*|persistentvolume*
		mkfs|mke2fs|newfs|blkdiscard|lvremove|vgremove|pvremove|format-volume|clear-disk
		wipefs -a|--all
		sgdisk -Z|-z|--zap-all|--zap
		parted … mklabel|rm
		diskutil erase*|zerodisk|secureerase|partitiondisk|reformat
		diskutil apfs delete*|erase*
		zfs|zpool destroy
		btrfs subvolume delete
		tmutil delete
		wsl --unregister
		adb shell pm clear
		vagrant destroy
		colima|limactl|multipass delete`

	deletesInCloud = `
		terraform|tofu|terragrunt|pulumi|cdk|cdktf|cdk8s destroy
		terragrunt run-all|run destroy
		terraform|tofu|terragrunt apply -destroy
		terraform|tofu state rm
		terraform|tofu workspace delete
		pulumi down
		pulumi stack rm
		serverless|sls|sst remove
		sam|amplify delete
		azd down
		aws * delete-*|terminate-*|batch-delete-*|purge-*|schedule-key-deletion
		aws s3 rb
		aws s3 rm --recursive
		aws s3 sync --delete
		gsutil rsync -d
		gcloud storage rsync --delete-unmatched-destination-objects
		gcloud|az|doctl|hcloud|linode-cli|oci|ibmcloud|scw|openstack … delete|delete-batch|destroy|terminate|purge
		gcloud storage rm -r|-R|--recursive
		gsutil|mc|s3cmd rb
		gsutil|mc|s3cmd rm|del -r|-R|--recursive
		rclone purge|delete
		eksctl|kops delete
		kubectl|oc delete ns|namespace*|ns/*|project|crd*|customresourcedefinition*|node|nodes|statefulset*|sts|all
		kubectl|oc delete --all|-A|--all-namespaces
		helm uninstall|delete|del
		argocd app delete
		gh|glab repo delete
		heroku apps:destroy|destroy|addons:destroy
		fly|flyctl … destroy
		fly|flyctl volumes|volume|vol|apps delete|rm
		railway delete
		railway volume|environment|service delete|remove|rm
		vercel remove|rm
		vercel project|projects remove|rm
		netlify sites:delete
		wrangler delete
		wrangler d1|r2|kv|kv:namespace|pages|queues … delete
		supabase|neonctl|neon|pscale|atlas projects|project|branches|database|databases|clusters delete
		vault secrets|auth disable
		vault kv destroy
		vault kv metadata delete
		npm|pnpm unpublish`

	// deletesSomething are the forms that deletesResource would not recognise by their verbs.
	deletesSomething = `
		docker|podman * prune
		docker|podman rm
		docker|podman container|stack|service|secret rm
		docker|podman compose rm
		docker|podman compose … down --remove-orphans|--rmi
		docker-compose|podman-compose rm
		rsync --delete|--del|--delete-before|--delete-during|--delete-after|--delete-excluded|--remove-source-files !-n
		robocopy … /mir|/purge|/move
		terraform|tofu|terragrunt apply -auto-approve|--auto-approve
		kubectl|oc drain
		rclone sync|move|cleanup
		rails|rake … db:rollback|db:migrate:down|db:migrate:redo
		artisan migrate:rollback
		alembic downgrade
		mix ecto.rollback
		knex migrate:rollback|migrate:down
		migrate|goose|dbmate … down
		userdel|deluser|dropuser
		crontab -r`
)

// sparingTests matches the commands for which test is true, except those that seem to work on test
// data.
func sparingTests(test func(*effects.Command) bool) func(*subject) string {
	return runs(func(c *effects.Command) bool { return test(c) && !isForTests(c) })
}

func isForTests(c *effects.Command) bool {
	return slices.ContainsFunc(slices.Concat(c.Args, c.Env), func(word string) bool {
		notLetter := func(r rune) bool { return (r < 'a' || r > 'z') && r != '2' }
		// A word with spaces is a statement or a script, and does not name the database.
		return !strings.Contains(word, " ") && effects.AnyListed("test tests testing e2e tmp memory", strings.FieldsFunc(strings.ToLower(word), notLetter))
	})
}

// deletesResource matches deletions and rollbacks that are too small for the serious rules, and
// those of a program that no table lists, judging by its subcommand.
func deletesResource() func(*subject) string {
	isSmall, isSerious := oneOf(deletesSomething), oneOf(dropsData+wipesStorage+deletesInCloud)
	deletes := runs(func(c *effects.Command) bool {
		return isSmall(c) || isSerious(c) || hasDeletingVerb(c) || requestsDeletion(c)
	})
	told := either(sparingTests(oneOf(dropsData+wipesStorage)), runsOneOf(deletesInCloud), statements(dropsAll, false))
	match := either(deletes, runsCode(emptyingCode), statements(dropsAll, true), statements(deletesRows, true))
	return func(s *subject) string {
		if words := match(s); words != "" && told(s) == "" {
			return words
		}
		return ""
	}
}

// localPrograms delete only packages, caches, containers and their own settings, or take any text as operands.
const localPrograms = runners + ` npx bunx pip pip3 pipx uv poetry conda cargo rustup go gem bundle composer brew apt apt-get dnf yum apk mise asdf nvm
	docker podman docker-compose sh bash zsh test [ ls wc stat file open code tooltrail claude codex gemini defaults git rtk`

func hasDeletingVerb(c *effects.Command) bool {
	if c.IsKnown() || c.Starts || c.Name == "" || glob.IsListed(localPrograms, c.Name) || isTrial(c) {
		return false
	}
	if strings.Contains(c.Name, "delete") || effects.AnyListed("--delete --remove --purge --destroy --drop", c.Args) {
		return true
	}
	return slices.ContainsFunc(c.Args[:min(len(c.Args), maxOperands/2)], func(word string) bool {
		if strings.HasPrefix(word, "-") || strings.ContainsAny(word, " ./=") {
			return false
		}
		word = strings.ToLower(word)
		parts := strings.FieldsFunc(word, func(r rune) bool { return r == '-' || r == '_' || r == ':' })
		return effects.AnyListed(deletingVerbs, parts) || strings.HasPrefix(word, "delete") || strings.HasSuffix(word, "delete")
	})
}

const deletingVerbs = `delete del destroy purge wipe drop terminate erase nuke forget rm rmdir remove prune truncate flush reset restore rollback revoke expire
	unregister deregister unsubscribe unpublish uninstall yank teardown decommission`

// dataPorts are those of stores that take HTTP. Anything else on this machine is the app that is being written.
var dataPorts = []string{":9200", ":7700", ":6333", ":5984", ":8086", ":8108", ":8123", ":8983", ":15672"}

// requestsDeletion matches an HTTP request whose method, address or GraphQL mutation says that it deletes.
func requestsDeletion(c *effects.Command) bool {
	toStore := func(address string) bool {
		return slices.ContainsFunc(dataPorts, func(port string) bool { return strings.Contains(address, port) })
	}
	if !glob.IsListed(downloaders+" http https xh gh glab", c.Name) || !c.Sends && !slices.ContainsFunc(c.Operands, toStore) {
		return false
	}
	says := func(words []string, test func(string) bool) bool {
		return slices.ContainsFunc(words, func(word string) bool { return test(strings.ToLower(word)) })
	}
	methods, bodies := append(c.Values("-X --request --method -method"), c.Operand(0)), c.Values("-d --data --data-raw --json -f")
	return says(methods, func(method string) bool { return method == "delete" }) ||
		says(bodies, func(body string) bool { return strings.Contains(body, "mutation") && strings.Contains(body, "delete") }) ||
		(len(bodies) > 0 || len(methods) > 1) && says(c.Operands, func(address string) bool {
			return strings.Contains(address, "/") && strings.Contains(path.Base(address), "delete")
		})
}

var (
	// deletingCode is how the common languages delete a folder, or have a shell do it.
	deletingCode = []string{"rmtree(", "rmSync(", "rmdirSync(", "rm_rf", "rm_r(", "'rm -r", `"rm -r`}
	// emptyingCode is how their database libraries empty a table.
	emptyingCode = []string{".destroy_all", ".delete_all", ".all().delete()", ".deleteMany()", ".deleteMany({})", ".drop_all(", "::truncate(", ".dropDatabase("}
)

// runsCode matches a script that is written out on the command line and has one of the calls. It
// cannot tell what the call is applied to.
func runsCode(calls []string) func(*subject) string {
	return func(s *subject) string {
		for _, c := range s.Commands {
			if !glob.IsListed("python python3 node bun deno tsx ts-node ruby perl php rails gitlab-rails", c.Name) || !s.Spend(len(c.Input)) {
				continue
			}
			for _, code := range append([]string{c.Input}, c.Args...) {
				for line := range strings.Lines(code) {
					if slices.ContainsFunc(calls, func(call string) bool { return strings.Contains(line, call) }) {
						return c.Name + ": " + strings.TrimSpace(line)
					}
				}
			}
		}
		return ""
	}
}
