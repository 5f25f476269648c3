package contract

import (
	"path"
	"slices"
	"strings"

	"github.com/drover-rke2/drover/internal/contract/table"
	"github.com/drover-rke2/drover/internal/rke2"
	"github.com/drover-rke2/drover/internal/spec"
)

const encryptionProviderSince rke2.Since = "v1.32.4"

// controlPlaneExtras is what only the hosts with an API server get.
type controlPlaneExtras struct {
	config                     rke2.Config
	files                      []rke2.File
	directories, requiredFiles []string
}

// components pairs each argument list of the control plane with the word in Kubespray's variables.
var components = []struct {
	sink          table.Sink
	word, volumes string
}{
	{table.APIServerArgs, "apiserver", "apiserver_extra_volumes"},
	{table.ControllerManagerArgs, "controller", "controller_manager_extra_volumes"},
	{table.SchedulerArgs, "scheduler", "scheduler_extra_volumes"},
}

func (t *translator) readControlPlane() {
	r := t.shared
	t.controlPlane.config = rke2.Config{}
	for _, c := range components {
		r.addFeatureGates(t.all, c.sink, "kube_"+c.word+"_feature_gates")
		if mounts := r.mounts(c.volumes); mounts != nil {
			t.controlPlane.config[strings.TrimSuffix(string(c.sink), "-arg")+"-extra-mount"] = mounts
		}
	}
	t.readAuthentication()
	t.readAuthorization()
	t.readAudit()
	t.readAdmission()
	if r.given("kube_encryption_algorithm") {
		t.needRelease(r, "kube_encryption_algorithm", "the choice of an algorithm", encryptionProviderSince)
	}
}

// addAPIFile writes a file on the control plane hosts, and names it in a flag of the API server.
func (t *translator) addAPIFile(flag string, document any) {
	file := t.yamlFile(path.Join(rke2.ConfigDir, strings.TrimSuffix(flag, "-file")+".yaml"), document)
	t.controlPlane.files = append(t.controlPlane.files, file)
	t.all.set(table.APIServerArgs, flag, file.Path)
}

func (r *reader) mounts(name string) []string {
	var mounts []string
	for _, e := range r.entriesOf(name, "name", "hostPath", "mountPath", "readOnly", "writable", "pathType") {
		if !e.require("hostPath", "mountPath") {
			continue
		}
		paths := e.text("hostPath", table.Path) + ":" + e.text("mountPath", table.Path)
		if strings.Count(paths, ":") > 1 {
			e.refuse("RKE2 cannot mount a path with a colon")
		}
		if e.on("writable") || e.has("readOnly") && !e.on("readOnly") {
			mounts = append(mounts, paths+":rw")
		} else {
			mounts = append(mounts, paths+":ro")
		}
	}
	return mounts
}

func (t *translator) addControlPlane(r *reader, node *spec.Node, s settings) {
	for key, data := range t.controlPlane.config {
		s.set(table.Config, key, data)
	}
	node.ExtraFiles = slices.Clone(t.controlPlane.files)
	node.Preparation.Directories = slices.Clone(t.controlPlane.directories)
	node.Preparation.RequiredFiles = slices.Clone(t.controlPlane.requiredFiles)
	t.addSchedulerConfig(node, s)
	for _, c := range components {
		name := "kube_kubeadm_" + c.word + "_extra_args"
		extra := r.entryOf(name)
		for _, key := range extra.keys() {
			if flag := strings.TrimLeft(key, "-"); r.checkFlag(name, c.sink, flag) {
				if _, isMap := extra.fields[key].(tree); isMap {
					extra.refuse("%s must be one value or a list, not a map", key)
				}
				s.set(c.sink, flag, extra.fields[key])
			}
		}
	}
	const name = "kube_kubeadm_apiserver_extra_args"
	flags := s[table.APIServerArgs]
	if anonymous, _ := parseBool(flagText(flags["anonymous-auth"])); anonymous && r.Text("rke2_profile") == "cis" {
		r.refuse(name, "anonymous-auth goes against the CIS profile").instead("Remove the flag.")
	}
	if modes, set := flags["authorization-mode"]; set {
		r.checkAuthorizers(r.firstGiven(name, "authorization_modes"), strings.Split(flagText(modes), ","))
	}
	if _, set := flags["admission-control-config-file"]; set && r.On("kube_apiserver_admission_control_config_file") {
		r.refuse(name, "admission-control-config-file would replace the file that kube_apiserver_admission_control_config_file asks for").
			instead("Keep one of the two.")
	}
}

func (t *translator) addSchedulerConfig(node *spec.Node, s settings) {
	r := t.shared
	document := merged(nil, r.mapping("kube_scheduler_config_extra_opts"))
	for key, name := range map[string]string{
		"profiles": "kube_scheduler_profiles", "extenders": "kube_scheduler_extenders",
		"clientConnection": "kube_scheduler_client_conn_extra_opts", "leaderElection": "kube_scheduler_leader_elect_extra_opts",
	} {
		if r.given(name) {
			document[key] = r.get(name).data
		}
	}
	if len(document) == 0 {
		return
	}
	// With a file, the scheduler ignores the flag that names its kubeconfig.
	file := t.yamlFile(rke2.ConfigDir+"/scheduler-config.yaml", merged(document, tree{
		"apiVersion": "kubescheduler.config.k8s.io/v1", "kind": "KubeSchedulerConfiguration",
		"clientConnection": tree{"kubeconfig": rke2.DataDir(node.DataDir).Join("server/cred/scheduler.kubeconfig")},
	}))
	node.ExtraFiles = append(node.ExtraFiles, file)
	s.set(table.SchedulerArgs, "config", file.Path)
}
