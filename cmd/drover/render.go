package main

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"github.com/drover-rke2/drover/internal/contract"
	"github.com/drover-rke2/drover/internal/exit"
	"github.com/drover-rke2/drover/internal/localfile"
	"github.com/drover-rke2/drover/internal/prepare"
	"github.com/drover-rke2/drover/internal/rke2"
	"github.com/drover-rke2/drover/internal/secret"
	"github.com/drover-rke2/drover/internal/spec"
	"github.com/drover-rke2/drover/internal/words"
)

func newRenderCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "render HOST",
		Short: "Print the files that a host would get, with secrets masked",
		Long: "render connects to nothing. Values that draw on a host's facts are left out and named,\n" +
			"and the join address is the one that a new cluster would use.",
		Example: "  drover render server1 -i inventory\n  drover render agent1 -i inventory --out /tmp/agent1",
		Args:    cobra.ExactArgs(1),
	}
	source, output, showSecrets := addInventoryFlags(cmd), addOutputFlag(cmd), addShowSecretsFlag(cmd)
	out := cmd.Flags().String("out", "", "write the files below this `folder`, under their paths on the host")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		translation, err := translateOffline(cmd, source)
		if err == nil {
			err = translation.Refusal()
		}
		if err != nil {
			return err
		}
		node, err := nodeToRender(translation.Cluster, args[0])
		if err != nil {
			return err
		}
		unknown := translation.Unknown(node.Host)
		var site []rke2.File
		if !slices.Contains(unknown, "rke2_files") {
			site = siteFiles(node, cmd.ErrOrStderr())
		}
		files, err := shownFiles(translation.Cluster, node, site, *showSecrets)
		if err != nil {
			return err
		}
		if len(unknown) > 0 {
			fmt.Fprintf(cmd.ErrOrStderr(), "note: left out until the hosts' facts are known: %s\n", words.List(unknown))
		}
		if *out != "" {
			if err := writeBelow(*out, files); err != nil {
				return err
			}
		}
		return printFiles(files, output, *out)
	}
	return cmd
}

// siteFiles gives the texts among rke2_files, and names the rest. The place of a trusted CA depends on the host's system.
func siteFiles(node *spec.Node, notes io.Writer) (files []rke2.File) {
	for _, file := range node.Site.Files {
		switch {
		case file.Trusted:
		case file.Source != "" || !utf8.Valid(file.Content) || bytes.ContainsRune(file.Content, 0):
			fmt.Fprintf(notes, "note: left out, as it is large or no text: %s\n", file.Dest)
		default:
			files = append(files, rke2.File{Path: file.Dest, Mode: fs.FileMode(file.Mode), Content: file.Content, Opaque: file.Secret})
		}
	}
	return files
}

func nodeToRender(cluster *spec.Cluster, host string) (*spec.Node, error) {
	node := cluster.Node(host)
	if node == nil {
		hosts := spec.Hosts(cluster.Nodes)
		return nil, exit.Refusef("%q is in none of kube_control_plane, etcd and kube_node\n%s", host,
			contract.Suggest(host, hosts, "The nodes are "+words.List(hosts)+"."))
	}
	return node, nil
}

func shownFiles(cluster *spec.Cluster, node *spec.Node, site []rke2.File, showSecrets bool) ([]rke2.File, error) {
	// A token that the inventory does not set is the live cluster's, which render cannot know.
	tokens := rke2.Tokens{Server: cmp.Or(cluster.Token, secret.Hidden), Agent: cluster.AgentToken}
	files, err := cluster.Files(node, tokens)
	if err != nil {
		return nil, err
	}
	if bootstrap := cluster.Node(cluster.BootstrapHost); node != bootstrap && !node.Role.ExternalDatastore {
		address := bootstrap.Access.Address
		if bootstrap.AccessAddress.IsValid() {
			address = bootstrap.AccessAddress.String()
		}
		files = append(files, rke2.JoinDropIn(cmp.Or(cluster.Endpoint.Registration, address)))
	}
	files = slices.Concat(files, prepare.For(node).Files, site)
	slices.SortFunc(files, func(a, b rke2.File) int { return strings.Compare(a.Path, b.Path) })
	if showSecrets {
		return files, nil
	}

	var masker secret.Masker
	masker.Add(cluster.Secrets...)
	for i, file := range files {
		isYAML := filepath.Ext(file.Path) == ".yaml" || file.Path == rke2.DataDir(node.DataDir).KubeletDropIn()
		if files[i].Content = masker.File(file.Content, isYAML); file.Opaque {
			files[i].Content = []byte(secret.Hidden + "\n")
		}
	}
	return files, nil
}

func writeBelow(dir string, files []rke2.File) error {
	// Masked or incomplete files in the place of a node's real ones would cut it off from its cluster.
	here, _ := os.Stat(dir) // nil for a folder yet to be made
	if root, err := os.Stat("/"); err == nil && here != nil && os.SameFile(here, root) {
		return exit.Refusef("--out: the files are only a preview, so they must not replace this machine's own\nName a folder other than /.")
	}
	if err := checkEarlierPreview(dir, files); err != nil {
		return exit.Refusef("--out: %w", err)
	}
	for _, file := range files {
		if err := localfile.Write(filepath.Join(dir, file.Path), file.Mode, file.Content); err != nil {
			return err
		}
	}
	return nil
}

// checkEarlierPreview lets files be replaced only in a folder whose config.yaml is a preview too, and no copy of a node's.
func checkEarlierPreview(dir string, files []rke2.File) error {
	earlier, _ := os.ReadFile(filepath.Join(dir, rke2.ConfigPath)) // without one, nothing is replaced
	isPreview := bytes.HasPrefix(earlier, []byte(rke2.Header)) && bytes.Contains(earlier, []byte(secret.Hidden))
	for _, file := range files {
		if err := localfile.CheckReplaceable(filepath.Join(dir, file.Path), "preview", func(r io.Reader) bool {
			content, err := io.ReadAll(r)
			return err == nil && (isPreview || bytes.Equal(content, file.Content))
		}); err != nil {
			return err
		}
	}
	return nil
}

// printFiles prints the files or, where they were written below dir, their names.
func printFiles(files []rke2.File, output *outputFlag, dir string) error {
	type entry struct {
		Path    string `json:"path"`
		Mode    string `json:"mode"`
		Content string `json:"content"`
	}
	var entries []entry
	var text []string
	for _, file := range files {
		entries = append(entries, entry{file.Path, fmt.Sprintf("%04o", file.Mode), string(file.Content)})
		if dir == "" {
			text = append(text, fmt.Sprintf("==> %s (%04o) <==\n%s", file.Path, file.Mode, file.Content))
		} else {
			text = append(text, filepath.Join(dir, file.Path))
		}
	}
	return output.print(entries, strings.TrimSuffix(strings.Join(text, "\n"), "\n")+"\n")
}
