package addon

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"testing"
	"testing/fstest"
)

func TestAChartThatGoesBackIsNamed(t *testing.T) {
	packed := func(version string) Chart {
		var archive bytes.Buffer
		zipped := gzip.NewWriter(&archive)
		files := tar.NewWriter(zipped)
		err := files.AddFS(fstest.MapFS{"web/Chart.yaml": {Data: []byte("name: web\nversion: " + version)}})
		if err := errors.Join(err, files.Close(), zipped.Close()); err != nil {
			t.Fatal(err)
		}
		return Chart{Archive: archive.Bytes()}
	}
	for _, c := range []struct {
		from, to Chart
		back     bool
	}{
		{Chart{Version: "1.10.0"}, Chart{Version: "v1.9.3"}, true}, {Chart{Version: "1.9.3"}, Chart{Version: "1.10.0"}, false},
		{Chart{Version: "2.0.0"}, Chart{Version: "2.0.0-rc.1"}, true}, {Chart{Version: "1.2"}, Chart{}, false},
		{Chart{Name: formerGatewayChart, Version: "1.18.0"}, catalogue[GatewayAPI], false},
		{packed("0.2.0"), packed("0.1.0"), true}, {packed("0.2.0"), packed("0.2.0"), false},
	} {
		had, hadErr := c.from.Objects("web", false)
		wanted, err := c.to.Objects("web", false)
		if err := errors.Join(hadErr, err); err != nil {
			t.Fatal(err)
		}
		d := Delivery{Addon: Addon{Objects: wanted}, Previous: map[string]Object{had[0].Ref().Key(): had[0]}}
		if losses := d.Downgrades(nil); (losses != nil) != c.back {
			t.Errorf("%s to %s: %q", c.from.Version, c.to.Version, losses)
		}
	}
}
