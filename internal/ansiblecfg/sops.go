package ansiblecfg

import (
	"path/filepath"
	"strings"
)

// sopsSettings are the keys of [community.sops], with the variables through which the program takes them.
var sopsSettings = []struct {
	key, variable string
	isPath        bool
}{
	{"age_key", "SOPS_AGE_KEY", false},
	{"age_keyfile", "SOPS_AGE_KEY_FILE", true},
	{"age_key_cmd", "SOPS_AGE_KEY_CMD", false},
	{"age_ssh_private_keyfile", "SOPS_AGE_SSH_PRIVATE_KEY_FILE", true},
	{"aws_profile", "AWS_PROFILE", false},
	{"config_path", "SOPS_CONFIG", true},
}

func (s settings) ofSOPS(key string) setting {
	return s.get("ANSIBLE_SOPS_"+strings.ToUpper(key), "community.sops."+key)
}

func (s settings) sopsProgram() string {
	binary := s.ofSOPS("binary")
	if !strings.Contains(binary.text, "/") {
		return binary.text
	}
	path, _ := filepath.Abs(pathOf(binary)) // without a working folder, PATH is searched
	return path
}

func (s settings) sopsEnv() (env []string) {
	for _, known := range sopsSettings {
		value := s.ofSOPS(known.key)
		if known.isPath {
			value.text = pathOf(value)
		}
		if value.text != "" {
			env = append(env, known.variable+"="+value.text)
		}
	}
	return env
}
