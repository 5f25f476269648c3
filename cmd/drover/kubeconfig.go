package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"sigs.k8s.io/yaml"

	"github.com/drover-rke2/drover/internal/exit"
	"github.com/drover-rke2/drover/internal/kube"
	"github.com/drover-rke2/drover/internal/localfile"
	"github.com/drover-rke2/drover/internal/shell"
	"github.com/drover-rke2/drover/internal/spec"
	"github.com/drover-rke2/drover/internal/words"
)

type kubeconfigFlags struct {
	user          kube.User
	path, context string
	merge         bool
}

func newKubeconfigCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "kubeconfig",
		Short: "Print a kubeconfig: the admin's, or a short-lived one for a user",
		Long: `The kubeconfig points at the shared endpoint, or else at the first control plane host. It holds the key of
a cluster administrator, so keep it as you would a root password.

With --user and --group or --ttl, the cluster signs a certificate for that user instead, and its key is made here.
It cannot be revoked, and may do what the cluster's role bindings give its names.
--user alone names the SSH login, as with every command, unless the inventory's ansible_user is another.`,
		Example: `  drover kubeconfig -i inventory/hosts.yml --out ~/.kube/production
  drover kubeconfig -i inventory/hosts.yml --user ana --group developers --ttl 8h --merge`,
	}
	f, flags := &kubeconfigFlags{}, cmd.Flags()
	flags.StringVar(&f.path, "out", "", "write it to this `file`, with mode 0600")
	flags.StringVar(&f.user.Name, "user", "", "issue a certificate to the Kubernetes user of this `name`")
	flags.StringSliceVar(&f.user.Groups, "group", nil, "the user's `groups`; repeatable")
	flags.DurationVar(&f.user.TTL, "ttl", 8*time.Hour, "how long the user's certificate lasts, from 10m")
	flags.BoolVar(&f.merge, "merge", false, "add it as a context to your own kubeconfig, or to the file of --out")
	flags.StringVar(&f.context, "context", "", "the `name` of the merged context (default USER@CLUSTER)")
	return onCluster(cmd, inOutage, f.run)
}

// issues tells a Kubernetes user from the SSH login, which --user names in every other command and has named here.
func (f *kubeconfigFlags) issues(given func(flag string) bool, servers []*spec.Node) bool {
	isLogin := func(n *spec.Node) bool { return f.user.Name != "" && cmp.Or(n.Access.User, f.user.Name) == f.user.Name }
	return given("group") || given("ttl") || given("user") && (given("ssh-user") || !slices.ContainsFunc(servers, isLogin))
}

// check refuses before any connection, and says whether to issue a certificate.
func (f *kubeconfigFlags) check(in *invocation) (issue bool, err error) {
	given := in.cmd.Flags().Changed
	switch issue = f.issues(given, in.Cluster.Servers()); {
	case given("context") && (!f.merge || f.context == ""):
		err = errors.New("--context needs a name, and --merge")
	case issue && !given("user"):
		err = errors.New("--group and --ttl need --user")
	case given("group") && len(f.user.Groups) == 0:
		err = errors.New("--group is empty")
	case issue:
		err = f.user.Check()
	case given("user"):
		in.flags.ssh.user, f.user.Name = f.user.Name, ""
		in.Console.Warn("--user alone names the SSH login, so this is the ADMIN kubeconfig; add --ttl 8h for a user's own, or log in with -u")
	}
	return issue, exit.Refuse(err)
}

func (f *kubeconfigFlags) run(in *invocation) error {
	issue, err := f.check(in)
	if err != nil {
		return err
	}
	content, err := in.Kubeconfig(in.ctx)
	if err != nil {
		return err
	}
	merge := kube.Merge{ClusterName: in.Cluster.Name, ClusterID: in.View().ID(), User: f.user.Name, Context: f.context, File: f.path}
	if f.merge {
		merge, err = merge.Settle()
	} else if f.path != "" {
		err = f.checkOut(content, issue)
	}
	if err != nil {
		return exit.Refuse(err)
	}
	if issue {
		if content, err = f.issue(in, content); err != nil {
			return err
		}
	}
	if !f.merge {
		return f.write(in, content)
	}
	if err := merge.Write(in.ctx, content); err != nil {
		return fmt.Errorf("--merge: %w", err)
	}
	return in.flags.output.print(map[string]string{"file": merge.File, "context": merge.Context},
		fmt.Sprintf("Merged into %s. To make it current: kubectl config use-context %s\n", merge.File, shell.Quote(merge.Context)))
}

func (f *kubeconfigFlags) checkOut(export []byte, issue bool) error {
	what, own := "kubeconfig of this cluster", kube.IsExport
	if issue {
		what, own = what+" for "+f.user.Name, func(earlier, export []byte) bool { return kube.IsOfUser(earlier, export, f.user.Name) }
	}
	if err := localfile.CheckReplaceable(f.path, what, func(r io.Reader) bool {
		earlier, err := io.ReadAll(io.LimitReader(r, int64(4*len(export))))
		return err == nil && own(earlier, export)
	}); err != nil {
		return fmt.Errorf("--out: %w", err)
	}
	return nil
}

// issue returns the export with a new certificate of the user's, and says how long that lasts and what it may do.
func (f *kubeconfigFlags) issue(in *invocation, export []byte) ([]byte, error) {
	if in.State().Nodes == nil {
		return nil, errors.New("no API server is ready, so no certificate can be signed; 'drover health' says why")
	}
	grants, err := in.API.Grants(in.ctx, f.user)
	if err != nil {
		return nil, err
	}
	credential, err := in.API.Issue(in.ctx, f.user)
	if err != nil {
		return nil, err
	}
	in.Console.Printf("The certificate of %s lasts until %s UTC.", f.user.Name, credential.Expires.UTC().Format(time.DateTime))
	if credential.Shortened {
		in.Console.Warn("that is less than --ttl: the cluster signs for no longer than its cluster-signing-duration, or its CA's own life")
	}
	if len(grants) > 0 {
		in.Console.Printf("Its roles: %s.", words.List(grants))
	} else {
		in.Console.Warn(fmt.Sprintf("no binding gives %s a role, so it may do only what every user may\n"+
			"To let it read, for example: kubectl create clusterrolebinding NAME --clusterrole view --user %s",
			strings.Join(append([]string{f.user.Name}, f.user.Groups...), " or the group "), shell.Quote(f.user.Name)))
	}
	return credential.Kubeconfig(export)
}

func (f *kubeconfigFlags) write(in *invocation, content []byte) (err error) {
	if in.flags.output.format == formatJSON {
		if content, err = yaml.YAMLToJSON(content); err != nil {
			return err
		}
		content = append(content, '\n')
	}
	if f.path == "" {
		_, err = in.cmd.OutOrStdout().Write(content)
		return err
	}
	if err := localfile.Write(f.path, 0o600, content); err != nil {
		return fmt.Errorf("--out: %w", err)
	}
	in.Console.Printf("Wrote %s.", f.path)
	return nil
}
