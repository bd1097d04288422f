package agents

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"time"

	"github.com/tooltrail/tooltrail/internal/glob"
	"github.com/tooltrail/tooltrail/internal/smallfile"
	"github.com/tooltrail/tooltrail/telemetry"
)

// skillTool loads a skill. Claude Code first runs the commands in the skill's file, and tells nobody which they are.
const skillTool = "Skill"

// skillCommand matches !`command`, and a fenced block that starts with an exclamation mark.
var skillCommand = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile("(?s)```!\\s*(.*?)```|(?:^|\\s)!`([^`]+)`") })

// readSkill makes a shell call of a skill that has commands. It takes nothing from a file that was changed after the call.
// It reports whether the skill is known to be only text.
func (c *Call) readSkill(directory, name string, at time.Time) (onlyText bool) {
	c.MayWrite = true
	for _, path := range glob.Expand(skillFiles(directory, strings.TrimPrefix(name, "/"))...) {
		if info, err := os.Stat(path); err != nil {
			continue
		} else if info.ModTime().After(at) {
			return false
		}
		var commands []string
		for _, match := range skillCommand().FindAllStringSubmatch(string(smallfile.Regular(path, smallfile.Limit)), -1) {
			commands = append(commands, strings.TrimSpace(match[1]+match[2]))
		}
		if commands != nil {
			c.Action, c.Command = telemetry.ActionShell, strings.Join(commands, "\n")
			return false
		}
		onlyText = true
	}
	return onlyText
}

// skillFiles lists where a skill or a custom command of that name can be.
func skillFiles(directory, name string) (patterns []string) {
	here, _ := Here() // without a home, the user's are not found
	home := claudeCodeHome(here)
	folders := []string{home}
	for _, project := range projectsAround(directory) {
		folders = append(folders, filepath.ToSlash(project)+"/.claude")
	}
	add := func(folder, name string) {
		if filepath.IsLocal(name) && !strings.Contains(name, "*") {
			patterns = append(patterns, folder+"/skills/"+name+"/SKILL.md", folder+"/commands/"+name+".md")
		}
	}
	for _, folder := range folders {
		add(folder, strings.ReplaceAll(name, ":", "/"))
	}
	if plugin, own, ok := strings.Cut(name, ":"); ok && filepath.IsLocal(plugin) {
		add(home+"/plugins/cache/*/"+plugin+"/*", strings.ReplaceAll(own, ":", "/"))
	}
	return patterns
}
