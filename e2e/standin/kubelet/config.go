package kubelet

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"log"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	"k8s.io/apimachinery/pkg/api/resource"
	kubeletconfig "k8s.io/kubelet/config/v1beta1"
	strictjson "sigs.k8s.io/json"
	"sigs.k8s.io/yaml"
)

func defaultConfig() kubeletconfig.KubeletConfiguration {
	return kubeletconfig.KubeletConfiguration{
		Address: "0.0.0.0", Port: 10250, HealthzBindAddress: "127.0.0.1", HealthzPort: new(int32(10248)),
		MaxPods: 110, FailSwapOn: new(true), RegisterNode: new(true), ContainerLogMaxFiles: new(int32(5)),
		ImageGCHighThresholdPercent: new(int32(85)), ImageGCLowThresholdPercent: new(int32(80)),
	}
}

// loadConfig merges the file and then the folder's *.conf files in name order: maps key by key, lists whole.
func loadConfig(file, dir string) (kubeletconfig.KubeletConfiguration, error) {
	config := defaultConfig()
	var paths []string
	if file != "" {
		paths = append(paths, file)
	}
	if dir != "" {
		err := filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
			if err == nil && !entry.IsDir() && filepath.Ext(path) == ".conf" {
				paths = append(paths, path)
			}
			return err
		})
		if err != nil {
			return config, err
		}
	}
	merged := []byte("{}")
	for _, path := range paths {
		patch, err := readConfigFile(path)
		if err != nil {
			return config, fmt.Errorf("failed to load kubelet dropin file, path: %s, error: %w", path, err)
		}
		if merged, err = jsonpatch.MergePatch(merged, patch); err != nil {
			return config, err
		}
	}
	defaults, err := json.Marshal(config)
	if err != nil {
		return config, err
	}
	// Defaults go under the merged files, so that a null in a file restores one.
	if merged, err = jsonpatch.MergePatch(defaults, merged); err != nil {
		return config, err
	}
	err = strictjson.UnmarshalCaseSensitivePreserveInts(merged, &config)
	return config, err
}

// readConfigFile refuses a value of the wrong type, and only warns of an unknown key.
func readConfigFile(path string) ([]byte, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	if text, err = yaml.YAMLToJSON(text); err != nil {
		return nil, err
	}
	var config kubeletconfig.KubeletConfiguration
	unknown, err := strictjson.UnmarshalStrict(text, &config)
	if err != nil {
		return nil, err
	}
	if config.GroupVersionKind() != kubeletconfig.SchemeGroupVersion.WithKind("KubeletConfiguration") {
		return nil, fmt.Errorf("unknown apiVersion %q or kind %q", config.APIVersion, config.Kind)
	}
	if len(unknown) > 0 {
		log.Printf("Using lenient decoding as strict decoding failed: %s: %v", path, unknown)
	}
	return text, nil
}

// validateConfig holds those of the real kubelet's rules that an installer's settings can break.
func validateConfig(c *kubeletconfig.KubeletConfiguration) error {
	var errs []error
	refuse := func(broken bool, rule string) {
		if broken {
			errs = append(errs, errors.New("invalid configuration: "+rule))
		}
	}
	high, low := *c.ImageGCHighThresholdPercent, *c.ImageGCLowThresholdPercent
	refuse(c.MaxPods < 0, "maxPods (--max-pods) must not be a negative number")
	refuse(low < 0 || high > 100 || low >= high,
		"imageGCLowThresholdPercent must be less than imageGCHighThresholdPercent, both between 0 and 100")
	refuse(*c.ContainerLogMaxFiles <= 1, "containerLogMaxFiles must be greater than 1")
	refuse(c.ShutdownGracePeriodCriticalPods.Duration > c.ShutdownGracePeriod.Duration,
		"shutdownGracePeriodCriticalPods must not be greater than shutdownGracePeriod")
	refuse(c.SerializeImagePulls != nil && *c.SerializeImagePulls && c.MaxParallelImagePulls != nil && *c.MaxParallelImagePulls > 1,
		"maxParallelImagePulls cannot be larger than 1 unless SerializeImagePulls is set to false")
	refuse(c.CPUManagerPolicy == "static" && c.ReservedSystemCPUs+c.KubeReserved["cpu"]+c.SystemReserved["cpu"] == "",
		"the static policy requires systemreserved.cpu + kubereserved.cpu to be greater than zero")
	for name, cgroup := range map[string]string{"kube-reserved": c.KubeReservedCgroup, "system-reserved": c.SystemReservedCgroup} {
		refuse(slices.Contains(c.EnforceNodeAllocatable, name) && cgroup == "", "--"+name+"-cgroup must be specified when "+name+" is enforced")
	}
	for _, reserved := range []map[string]string{c.KubeReserved, c.SystemReserved} {
		for name, amount := range reserved {
			refuse(!slices.Contains([]string{"cpu", "memory", "ephemeral-storage", "pid"}, name), "cannot reserve "+strconv.Quote(name)+" resource")
			refuse(!isQuantity(amount), "failed to parse quantity "+strconv.Quote(amount))
		}
	}
	for _, thresholds := range []map[string]string{c.EvictionHard, c.EvictionSoft} {
		for signal, limit := range thresholds {
			refuse(!slices.Contains(evictionSignals, signal), "unsupported eviction signal "+signal)
			refuse(!isQuantity(strings.TrimSuffix(limit, "%")), "failed to parse eviction threshold "+strconv.Quote(limit))
		}
	}
	for signal := range c.EvictionSoft {
		refuse(c.EvictionSoftGracePeriod[signal] == "", "grace period must be specified for the soft eviction threshold "+signal)
	}
	return errors.Join(errs...)
}

var evictionSignals = strings.Fields(`memory.available allocatableMemory.available pid.available nodefs.available nodefs.inodesFree
imagefs.available imagefs.inodesFree containerfs.available containerfs.inodesFree`)

func isQuantity(text string) bool {
	amount, err := resource.ParseQuantity(text)
	return err == nil && amount.Sign() >= 0
}
