//go:build external

package deploy_test

import (
	"bufio"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"
)

const secret = "a-secret-for-these-tests"

var binDir string

func TestMain(m *testing.M) {
	var err error
	if binDir, err = os.MkdirTemp("", "tidegate-deploy"); err != nil {
		panic(err)
	}
	defer os.RemoveAll(binDir)
	m.Run()
}

// wantStart runs a node on the settings that a deployment gives it, with its addresses moved to loopback.
// It returns the admin port's URL.
func wantStart(t *testing.T, env []string, args ...string) string {
	t.Helper()
	binary := filepath.Join(binDir, "tidegate")
	run(t, "go", "build", "-o", binary, "./cmd/tidegate") // does nothing the second time
	cmd := exec.CommandContext(t.Context(), binary, append(args,
		"--listen=127.0.0.1:0", "--admin=127.0.0.1:0", "--cluster=127.0.0.1:0", "--join=", "--expect=1", "--upstream=",
		"--secret-file", write(t, "secret", secret), "--data-dir", t.TempDir(), "--log-format=json")...)
	cmd.Env = env
	log, err := cmd.StderrPipe()
	must(t, errors.Join(err, cmd.Start()))
	t.Cleanup(func() { cmd.Wait() })

	var admin, output string
	for lines := bufio.NewScanner(log); lines.Scan(); {
		var record struct{ Msg, Admin string }
		output += lines.Text() + "\n"
		json.Unmarshal(lines.Bytes(), &record)
		switch {
		case record.Msg == "started":
			admin = record.Admin
		case record.Msg == "ready":
			return admin
		case strings.Contains(record.Msg, "is no setting"), strings.Contains(record.Msg, "no rules"):
			t.Error(record.Msg)
		}
	}
	t.Fatalf("the node did not start:\n%s", output)
	return ""
}

func TestExternalANodeStartsOnTheSystemdSettings(t *testing.T) {
	wantStart(t, nil, "serve", "--config", "systemd/tidegate.yaml", "--rules", "compose/rules.yaml")
}

func TestExternalANodeStartsOnTheComposeSettings(t *testing.T) {
	args := []string{"-f", "deploy/compose/compose.yaml", "--env-file", os.DevNull, "config", "--format", "json"}
	t.Setenv("TIDEGATE_TOKEN", secret)
	t.Setenv("TIDEGATE_SECRET", "")
	if out, err := try(t, "docker-compose", args...); err == nil {
		t.Errorf("the fleet would start without a secret:\n%s", out)
	}
	t.Setenv("TIDEGATE_SECRET", secret)
	var project struct {
		Services map[string]struct {
			Environment map[string]string
			Volumes     []struct{ Type, Source string }
			Ports       []struct {
				HostIP string `json:"host_ip"`
			}
		}
	}
	must(t, json.Unmarshal([]byte(run(t, "docker-compose", args...)), &project))
	for name, service := range project.Services {
		for _, volume := range service.Volumes {
			if _, err := os.Stat(volume.Source); volume.Type == "bind" && err != nil {
				t.Errorf("%s: %v", name, err)
			}
		}
		for _, port := range service.Ports {
			if port.HostIP != "127.0.0.1" {
				t.Errorf("%s publishes a port on %q", name, port.HostIP)
			}
		}
	}
	var env []string
	for name, value := range project.Services["eu"].Environment {
		env = append(env, name+"="+value)
	}
	wantStart(t, env, "serve", "--rules", "compose/rules.yaml")
}

// An object is what the tests need of any that the chart makes.
type object struct {
	Kind string
	Data map[string]string
	Spec struct {
		Template struct {
			Spec struct {
				Containers []struct {
					Startup   probe `yaml:"startupProbe"`
					Liveness  probe `yaml:"livenessProbe"`
					Readiness probe `yaml:"readinessProbe"`
				}
			}
		}
	}
}

type probe struct {
	Get struct{ Path string } `yaml:"httpGet"`
}

var chart = []string{"deploy/helm/tidegate", "--set", "image.repository=example.com/tidegate,image.tag=v1,region=eu"}

func render(t *testing.T, values ...string) map[string]object {
	t.Helper()
	run(t, "helm", slices.Concat([]string{"lint", "--strict"}, chart, values)...)
	documents := yaml.NewDecoder(strings.NewReader(run(t, "helm", slices.Concat([]string{"template", "edge"}, chart, values)...)))
	objects := map[string]object{}
	for {
		var o object
		if err := documents.Decode(&o); errors.Is(err, io.EOF) {
			return objects
		} else {
			must(t, err)
		}
		objects[o.Kind] = o
	}
}

func TestExternalANodeStartsOnTheChartsSettings(t *testing.T) {
	objects := render(t, "--set", "config.routes[0].upstreams[0]=http://127.0.0.1:8000,config.max_keys=2000000", "--set-file", "rules=deploy/compose/rules.yaml",
		"--values", write(t, "values.yaml", "config: {max_connections: 1000000}"))
	dir := t.TempDir()
	for name, text := range objects["ConfigMap"].Data {
		must(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
	}
	admin := wantStart(t, nil, "serve", "--config", filepath.Join(dir, "tidegate.yaml"))
	container := objects["StatefulSet"].Spec.Template.Spec.Containers[0]
	for _, p := range []probe{container.Startup, container.Liveness, container.Readiness} {
		answer, err := http.Get(admin + p.Get.Path)
		must(t, err)
		if answer.Body.Close(); answer.StatusCode != http.StatusOK || p.Get.Path == "" {
			t.Errorf("the probe of %q gets %s", p.Get.Path, answer.Status)
		}
	}
}

func TestExternalOnlyTheChartsFirstRegionFoundsAFleet(t *testing.T) {
	settings := func(values string) string { return render(t, "--set", values)["ConfigMap"].Data["tidegate.yaml"] }
	if first := settings("service.grpc=true,replicas=5"); !strings.Contains(first, "expect: 5") {
		t.Errorf("the first region has:\n%s", first)
	}
	later := settings("service.check=true,podMonitor=true,fleet.advertise=host,fleet.join={us.example.com:7946}")
	if strings.Contains(later, "expect") || !strings.Contains(later, "us.example.com:7946") || !strings.Contains(later, "edge-fleet.") {
		t.Errorf("a later region has:\n%s", later)
	}
}

func TestExternalTheChartRefusesMistakes(t *testing.T) {
	for values, complaint := range map[string]string{
		"replicas=3":                            "would serve nothing",
		"service.check=true,replica=3":          "replica",
		"service.check=true,region=EU":          "region",
		"service.check=true,config.cluster=:80": "config.cluster is the chart's",
	} {
		if out, err := try(t, "helm", slices.Concat([]string{"template", "edge"}, chart, []string{"--set", values})...); err == nil || !strings.Contains(out, complaint) {
			t.Errorf("%s: %v, %.300s", values, err, out)
		}
	}
}
