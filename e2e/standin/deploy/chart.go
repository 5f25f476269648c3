package deploy

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"maps"
	"path"
	"slices"
	"strings"
	"text/template"

	"github.com/sirupsen/logrus"
)

// packChart makes a chartContent: a gzipped tar file of one folder, in base64.
func packChart(name string, files map[string]string) (string, error) {
	var packed bytes.Buffer
	zip := gzip.NewWriter(&packed)
	archive := tar.NewWriter(zip)
	for _, file := range slices.Sorted(maps.Keys(files)) {
		if err := archive.WriteHeader(&tar.Header{Name: path.Join(name, file), Mode: 0o644, Size: int64(len(files[file]))}); err != nil {
			return "", err
		}
		if _, err := io.WriteString(archive, files[file]); err != nil {
			return "", err
		}
	}
	err := errors.Join(archive.Close(), zip.Close())
	return base64.StdEncoding.EncodeToString(packed.Bytes()), err
}

func unpackChart(content string) (map[string]string, error) {
	zip, err := gzip.NewReader(base64.NewDecoder(base64.StdEncoding, strings.NewReader(content)))
	if err != nil {
		return nil, err
	}
	files := map[string]string{}
	for archive := tar.NewReader(zip); ; {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return files, nil
		} else if err != nil {
			return nil, err
		}
		file, err := io.ReadAll(archive)
		if err != nil {
			return nil, err
		}
		_, name, _ := strings.Cut(header.Name, "/")
		files[name] = string(file)
	}
}

var helmFunctions = template.FuncMap{"splitList": func(separator, text string) []string { return strings.Split(text, separator) }}

// renderChart knows Go's templates but few of Helm's functions, and leaves out a template that needs others.
func renderChart(content, release, namespace string, values fields) ([]*object, error) {
	if content == "" {
		return nil, nil
	}
	files, err := unpackChart(content)
	if err != nil {
		return nil, fmt.Errorf("chartContent: %w", err)
	}
	merged, about := fields{}, fields{}
	if err := errors.Join(mergeYAML(merged, files["values.yaml"]), mergeYAML(about, files["Chart.yaml"])); err != nil {
		return nil, err
	}
	merge(merged, values)
	scope := fields{
		"Values": merged, "Release": fields{"Name": release, "Namespace": namespace},
		"Chart": fields{"Name": about["name"], "Version": about["version"], "AppVersion": about["appVersion"]},
	}
	var objects []*object
	for _, name := range slices.Sorted(maps.Keys(files)) {
		if !strings.HasPrefix(name, "templates/") || !isManifest(name) {
			continue
		}
		parsed, err := template.New(name).Funcs(helmFunctions).Parse(files[name])
		if err != nil {
			logrus.Warnf("The stand-in leaves out a template of %s: %v", release, err)
			continue
		}
		var rendered bytes.Buffer
		if err := parsed.Execute(&rendered, scope); err != nil {
			return nil, err
		}
		made, err := parseObjects(bytes.ReplaceAll(rendered.Bytes(), []byte("<no value>"), nil))
		if err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
		objects = append(objects, made...)
	}
	return objects, nil
}
