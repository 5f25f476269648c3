package scenarios

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"gopkg.in/yaml.v3"

	"github.com/drover-rke2/drover/e2e/harness"
)

// ciRunner plays a CI service: it gives each job a fresh checkout, and runs the job's own scripts there.
type ciRunner struct {
	t *testing.T
	c *harness.Cluster
	// artifacts is a folder that outlives the jobs.
	repository, artifacts string
	secrets               map[string]string
}

func (r ciRunner) read(path string) string {
	content, err := os.ReadFile(path)
	must(r.t, err)
	return string(content)
}

func (r ciRunner) write(path, content string) {
	must(r.t, os.MkdirAll(filepath.Dir(path), 0o755))
	must(r.t, os.WriteFile(path, []byte(content), 0o644))
}

func (r ciRunner) folder() string {
	dir, err := os.MkdirTemp(r.c.Home, "job")
	must(r.t, err)
	return dir
}

func (r ciRunner) checkout() string {
	dir := r.folder()
	must(r.t, os.CopyFS(dir, os.DirFS(r.repository)))
	return dir
}

// shell returns the script's exit code. Of the maps of variables, the later wins.
func (r ciRunner) shell(dir, script string, variables ...map[string]string) int {
	env := []string{"PATH=" + filepath.Join(harness.Root(), "bin") + ":" + os.Getenv("PATH")}
	for _, set := range variables {
		for name, value := range set {
			env = append(env, name+"="+value)
		}
	}
	return r.c.StartProgram(harness.Options{Env: env}, "bash", "-eo", "pipefail", "-c", "cd "+harness.Quote(dir)+"\n"+script).Wait().Code
}

// github runs a job for the first cluster, up to a step that fails. It leaves out the steps whose scripts hold one of without.
func (r ciRunner) github(name string, without ...string) int {
	var workflow struct {
		Jobs map[string]struct {
			Strategy struct {
				Matrix struct{ Include []map[string]string }
			}
			Env   map[string]string
			Steps []struct {
				Uses, Run string
				Env, With map[string]string
			}
		}
	}
	must(r.t, yaml.Unmarshal([]byte(r.read(r.repository+"/.github/workflows/drover.yml")), &workflow))
	job, dir, temp := workflow.Jobs[name], r.checkout(), r.folder()
	expand := func(variables map[string]string) map[string]string {
		for name, value := range variables {
			if context, key, is := strings.Cut(strings.Trim(value, "${} "), "."); is && strings.HasPrefix(value, "${{") {
				variables[name] = map[string]map[string]string{"matrix": job.Strategy.Matrix.Include[0], "secrets": r.secrets}[context][key]
			}
		}
		return variables
	}
	env := map[string]string{"RUNNER_TEMP": temp, "GITHUB_ENV": temp + "/env", "GITHUB_STEP_SUMMARY": temp + "/summary"}
	maps.Copy(env, expand(job.Env))
	r.write(env["GITHUB_ENV"], "")
	for _, step := range job.Steps {
		switch artifact := filepath.Join(r.artifacts, step.With["name"]); {
		case slices.ContainsFunc(without, func(text string) bool { return strings.Contains(step.Run+step.With["path"], text) }):
		case strings.HasPrefix(step.Uses, "actions/upload-artifact"):
			r.write(filepath.Join(artifact, filepath.Base(step.With["path"])), r.read(filepath.Join(dir, step.With["path"])))
		case strings.HasPrefix(step.Uses, "actions/download-artifact"):
			must(r.t, os.CopyFS(dir, os.DirFS(artifact)))
		case step.Run != "":
			if code := r.shell(dir, step.Run, env, expand(step.Env)); code != 0 {
				return code
			}
			for line := range strings.Lines(r.read(env["GITHUB_ENV"])) {
				name, value, _ := strings.Cut(strings.TrimSpace(line), "=")
				env[name] = value
			}
		}
	}
	return 0
}

// gitlab runs a job. The artifacts of earlier jobs stand in for the script that asks GitLab's API for the plan.
func (r ciRunner) gitlab(name string) int {
	type job struct {
		Extends      any
		Variables    map[string]string
		Script       []string
		BeforeScript []string `yaml:"before_script"`
		Artifacts    struct{ Paths []string }
	}
	var pipeline map[string]yaml.Node
	must(r.t, yaml.Unmarshal([]byte(r.read(r.repository+"/.gitlab-ci.yml")), &pipeline))
	// Decoding one section over another merges them as extends does.
	var whole job
	var include func(name string)
	include = func(name string) {
		var own job
		section := pipeline[name]
		must(r.t, section.Decode(&own))
		if own.Extends != nil {
			for _, parent := range strings.Fields(strings.Trim(fmt.Sprint(own.Extends), "[]")) {
				include(parent)
			}
		}
		must(r.t, section.Decode(&whole))
	}
	must(r.t, new(pipeline["variables"]).Decode(&whole.Variables))
	include("default")
	include(name)
	dir, temp := r.checkout(), r.folder()
	must(r.t, os.CopyFS(dir, os.DirFS(r.artifacts)))
	for variable, secret := range map[string]string{
		"ANSIBLE_PRIVATE_KEY_FILE": "SSH_PRIVATE_KEY", "SSH_KNOWN_HOSTS": "SSH_KNOWN_HOSTS", "BACKUP_PASSPHRASE": "BACKUP_PASSPHRASE",
	} {
		whole.Variables[variable] = filepath.Join(temp, variable)
		r.write(whole.Variables[variable], r.secrets[secret])
	}
	script := slices.DeleteFunc(whole.Script, func(line string) bool { return strings.Contains(line, "CI_API_V4_URL") })
	code := r.shell(dir, strings.Join(slices.Concat(whole.BeforeScript, script), "\n"), whole.Variables)
	for _, path := range whole.Artifacts.Paths {
		if code == 0 {
			r.write(filepath.Join(r.artifacts, path), r.read(filepath.Join(dir, path)))
		}
	}
	return code
}

// newCIRunner has init write a repository for the cluster on server1. The drills run on agent1, which must be blank.
func newCIRunner(t *testing.T, c *harness.Cluster) ciRunner {
	r := ciRunner{t: t, c: c, repository: filepath.Join(c.Home, "platform")}
	r.secrets = map[string]string{
		"SSH_PRIVATE_KEY": r.read(c.Lab().PrivateKey()), "SSH_KNOWN_HOSTS": r.read(c.Lab().KnownHosts()),
		"BACKUP_PASSPHRASE": "a long passphrase",
	}
	awaitExit(t, c.StartDrover(harness.Options{NoInventory: true}, "init", r.repository, "--clusters", "prod", "--ci", "github,gitlab"), 0)
	// The lab's settings take the place of the sample's, but the login comes from the secrets.
	common := r.repository + "/common/group_vars"
	must(t, os.Remove(common+"/k8s_cluster/k8s-cluster.yml"))
	must(t, os.CopyFS(common, os.DirFS(c.Inventory()+"/group_vars")))
	var lab harness.Vars
	must(t, yaml.Unmarshal([]byte(r.read(common+"/all/lab.yml")), &lab))
	delete(lab, "ansible_ssh_private_key_file")
	delete(lab, "ansible_ssh_common_args")
	lab["node_labels"] = harness.Vars{"tier": "{{ lookup('file', '../tier') }}"}
	lab["rke2_hooks"] = []harness.Vars{{"name": "tell", "at": "before_remove", "local": true, "run": "true"}}
	settings, err := yaml.Marshal(lab)
	must(t, err)
	r.write(common+"/all/lab.yml", string(settings))
	r.write(r.repository+"/environments/prod/hosts.yml", fmt.Sprintf(
		"kube_control_plane: {hosts: {server1: {ansible_host: %[1]s, ip: %[1]s}}}\netcd: {hosts: {server1: }}\n", c.Address("server1")))
	scratch := r.repository + "/environments/drill/hosts.yml"
	r.write(scratch, strings.ReplaceAll(r.read(scratch), "192.0.2.99", c.Address("agent1")))
	return r
}

func pipelinesRun(t *testing.T, c *harness.Cluster) {
	r := newCIRunner(t, c)
	exits := func(want, code int) {
		t.Helper()
		if code != want {
			t.Fatalf("the job ends with %d, want %d", code, want)
		}
	}
	hasTier := func(want string) {
		t.Helper()
		if got := c.Kubectl("get", "node", "server1", "-o", "jsonpath={.metadata.labels.tier}"); got != want {
			t.Errorf("the label is %q, want %q", got, want)
		}
	}
	propose := func(tier string) {
		r.artifacts = r.folder()
		r.write(r.repository+"/tier", tier)
	}

	propose("gold")
	exits(0, r.github("plan"))
	hasTier("")
	exits(2, r.github("nightly", "nightly.tar.gz.age"))
	exits(0, r.github("apply"))
	hasTier("gold")
	exits(0, r.github("nightly"))

	propose("silver")
	exits(0, r.gitlab("plan-prod"))
	r.write(r.repository+"/tier", "unreviewed")
	exits(3, r.gitlab("apply-prod"))
	exits(2, r.gitlab("drift-prod"))
	hasTier("gold")
	r.write(r.repository+"/tier", "silver")
	exits(0, r.gitlab("apply-prod"))
	hasTier("silver")
	for _, job := range []string{"drift-prod", "snapshot-prod", "drill-prod"} {
		exits(0, r.gitlab(job))
	}
	c.Sh("agent1", "test ! -e "+dataDir)
}
