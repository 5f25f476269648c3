package spec

import "path/filepath"

// TokenPath holds a generated token. Format 1 is the token and a newline, like Kubespray's credentials.
func (l Local) TokenPath() string { return filepath.Join(l.CredentialsDir, "rke2_token") }

// OldTokensPath holds the tokens that were rotated away. Format 1 is one token a line, the oldest first.
func (l Local) OldTokensPath() string { return filepath.Join(l.CredentialsDir, "rke2_old_tokens") }

// KubeconfigPath is where converge exports the admin kubeconfig.
func (l Local) KubeconfigPath() string { return filepath.Join(l.ArtifactsDir, "admin.conf") }

// KubectlPath is where converge copies kubectl.
func (l Local) KubectlPath() string { return filepath.Join(l.ArtifactsDir, "kubectl") }
