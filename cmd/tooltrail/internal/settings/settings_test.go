package settings

import (
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/alecthomas/kong"
)

type testFlags struct {
	Config         Path     `group:"settings"`
	Policy         Path     `group:"settings"`
	Name           string   `group:"settings"`
	OTLPEndpoint   string   `group:"settings" name:"otlp-endpoint"`
	OTLPHeader     []string `group:"settings" name:"otlp-header"`
	Dir            Path     `group:"settings"`
	File           string   `group:"settings" default:"full"`
	OTLPProtocol   string   `group:"settings" name:"otlp-protocol"`
	OnAuditFailure string   `group:"settings" default:"refuse"`
}

// parse reads a command line with the given files in a new home folder. The
// administrator's is etc/config.yaml there.
func parse(t *testing.T, files map[string]string, args ...string) (testFlags, *Resolver, string) {
	t.Helper()
	home := t.TempDir()
	t.Setenv("HOME", home)
	t.Setenv("USERPROFILE", home)
	real := ManagedPath
	t.Cleanup(func() { ManagedPath = real })
	ManagedPath = filepath.Join(home, "etc", "config.yaml")
	for name, text := range files {
		path := filepath.Join(home, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	var flags testFlags
	resolver := &Resolver{AllCommands: func() *kong.Application { return kong.Must(new(testFlags)).Model }}
	ctx, err := kong.Must(&flags, kong.Resolvers(resolver)).Parse(args)
	if err == nil {
		err = resolver.OverruleFlags(ctx)
	}
	if err != nil {
		t.Fatal(err)
	}
	return flags, resolver, home
}

func TestManagedSettingsWin(t *testing.T) {
	t.Setenv("TOOLTRAIL_OTLP_ENDPOINT", "http://variable.test")
	t.Setenv("OTEL_EXPORTER_OTLP_LOGS_ENDPOINT", "http://variable.test")
	t.Setenv("OTEL_SDK_DISABLED", "true")
	t.Setenv("OTEL_SERVICE_NAME", "mine")
	flags, resolver, home := parse(t, map[string]string{
		"etc/config.yaml":        "otlp-endpoint: http://company.test\npolicy: rules.yaml\notlp-header: ['A: 1']\nname:\nmask: {names: [pin]}",
		".tooltrail/config.yaml": "otlp-endpoint: http://user.test\nname: mine\nmask: {names: [badge], exempt-names: [pin]}",
	}, "--policy", "mine.yaml", "--otlp-header", "B: 2")
	want := testFlags{Policy: Path(filepath.Join(home, "etc", "rules.yaml")), Name: "mine", OTLPEndpoint: "http://company.test", OTLPHeader: []string{"A: 1"}, File: "full", OnAuditFailure: "refuse"}
	if !reflect.DeepEqual(flags, want) || resolver.Mistakes != nil {
		t.Errorf("got %+v and %v, want %+v", flags, resolver.Mistakes, want)
	}
	if origin := resolver.Origin("policy"); origin != ManagedPath+":2" || resolver.File.IsManaged("name") {
		t.Errorf("the policy comes from %s, and name is managed: %v", origin, resolver.File.IsManaged("name"))
	}
	if mask := resolver.File.Mask; !slices.Equal(mask.Names, []string{"pin", "badge"}) || mask.ExemptNames != nil {
		t.Errorf("the mask is %+v", mask)
	}
	if left := os.Getenv("OTEL_EXPORTER_OTLP_LOGS_ENDPOINT") + os.Getenv("OTEL_SDK_DISABLED") + os.Getenv("OTEL_SERVICE_NAME"); left != "mine" {
		t.Errorf("of OpenTelemetry's variables, %q is left", left)
	}
}

func TestAManagedCollectorFixesWhatDeliveryDependsOn(t *testing.T) {
	files := map[string]string{
		"etc/config.yaml":        "otlp-endpoint: http://company.test",
		".tooltrail/config.yaml": "on-audit-failure: continue\nfile: off\ndir: /nowhere\notlp-protocol: grpc\notlp-header: ['A: 1']\nname: mine",
	}
	want := testFlags{Name: "mine", OTLPEndpoint: "http://company.test", File: "full", OnAuditFailure: "refuse"}
	t.Setenv("TOOLTRAIL_DIR", "/variable")
	t.Setenv("OTEL_EXPORTER_OTLP_TIMEOUT", "1")
	for _, args := range [][]string{nil, {"--file=off", "--dir=/flag", "--otlp-protocol=grpc", "--on-audit-failure=continue", "--otlp-header=B: 2"}} {
		if flags, _, _ := parse(t, files, args...); !reflect.DeepEqual(flags, want) || os.Getenv("OTEL_EXPORTER_OTLP_TIMEOUT") != "" {
			t.Errorf("with %q: got %+v, want %+v", args, flags, want)
		}
	}
	if flags, _, _ := parse(t, files, "--config", "~/etc/config.yaml"); flags.Dir != "/variable" {
		t.Errorf("a pod, whose own file lies there, has the folder %q", flags.Dir)
	}
	files["etc/config.yaml"] = "name: theirs"
	if flags, _, _ := parse(t, files); flags.File != "off" {
		t.Errorf("without a managed collector, file is %q", flags.File)
	}
}

func TestAnotherConfigFileDoesNotEscapeManagedSettings(t *testing.T) {
	flags, _, _ := parse(t, map[string]string{"etc/config.yml": "name: theirs", "other.yaml": "name: mine"}, "--config", "~/other.yaml")
	if flags.Name != "theirs" {
		t.Errorf("the name is %q", flags.Name)
	}
}

func TestTheConfigFileMayEndInYml(t *testing.T) {
	flags, resolver, _ := parse(t, map[string]string{".tooltrail/config.yml": "name: short"})
	if flags.Name != "short" || !resolver.FromDefaultFile("name") {
		t.Errorf("the name is %q, from %q", flags.Name, resolver.Origin("name"))
	}
}

func TestAFileThatWouldBeMisreadIsRefused(t *testing.T) {
	const file = ".tooltrail/config.yaml"
	for want, files := range map[string]map[string]string{
		"config.yml and":             {file: "", ".tooltrail/config.yml": "name: x"},
		"rename it to config.yaml":   {file + ".txt": "name: x"},
		"config.yml.txt is not read": {strings.TrimSuffix(file, "aml") + "ml.txt": "name: x"},
		"config.yaml:3:7: curly":     {file: "mask:\n  patterns:\n    - “ACME-\\d+”\n"},
		"config.yaml:1:16: curly":    {file: "mask: {names: [‘pin’]}"},
		"config.yaml:1:7: curly":     {file: "name: „notes“"},
		"config.yaml:1:1: unknown ":  {"etc/config.yaml": "polcy: x"},
	} {
		_, resolver, _ := parse(t, files)
		if len(resolver.Mistakes) != 1 || !strings.Contains(resolver.Mistakes[0].Error(), want) {
			t.Errorf("got %v, want %s", resolver.Mistakes, want)
		}
	}
	if flags, resolver, _ := parse(t, map[string]string{file: "name: '“meant”' # “so”"}); flags.Name != "“meant”" {
		t.Errorf("inside straight quotes: %q, %v", flags.Name, resolver.Mistakes)
	}
}
