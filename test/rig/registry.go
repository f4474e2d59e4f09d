package rig

import (
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
)

// ApicurioVersion is that of the schema registry, and of the converter that Debezium uses with it.
const ApicurioVersion = "2.6.13.Final"

// Registry is an Apicurio Registry that keeps its schemas in memory.
type Registry struct {
	*Process
	// URL is the root, beneath which are ConfluentAPI and ApicurioAPI.
	URL string
}

// The paths of a Registry's two APIs.
const (
	ConfluentAPI = "/apis/ccompat/v7"
	ApicurioAPI  = "/apis/registry/v2"
)

var sharedRegistry Shared[*Registry]

// SharedRegistry returns the package's registry. Tests must not stop it.
func SharedRegistry(t T) *Registry {
	t.Helper()
	return sharedRegistry.Get(t, StartRegistry)
}

// StartRegistry starts an empty registry.
func StartRegistry(t T) *Registry {
	t.Helper()
	skipIfShort(t)
	const app = "apicurio-registry-app-" + ApicurioVersion
	dir := cached(t, app, func(dir string) {
		t.Logf("fetching %s with Maven into %s", app, dir)
		download := TempDir(t, "download")
		execute(t, exec.Command("mvn", "-q", "-B", "dependency:copy", "-DoutputDirectory="+download,
			"-Dartifact=io.apicurio:apicurio-registry-app:"+ApicurioVersion+":tar.gz:all"))
		Check(t, os.MkdirAll(dir, 0o755))
		execute(t, exec.Command("tar", "-xzf", filepath.Join(download, app+"-all.tar.gz"), "-C", dir))
	})
	port := FreePort(t)
	command := exec.Command("java", slices.Concat(quickStart, JVM{
		"-Dquarkus.http.host=127.0.0.1", fmt.Sprint("-Dquarkus.http.port=", port), "-Dquarkus.log.level=WARN",
		"-jar", filepath.Join(dir, app+"-runner.jar"),
	})...)
	command.Dir = TempDir(t, "registry")
	r := &Registry{Process: StartProcess(t, command), URL: "http://" + Loopback(port)}
	r.failWaitsOnExit(t, true)
	r.Await(t, "the registry's API", func() bool {
		code, _ := REST{URL: r.URL}.Do(t, http.MethodGet, ConfluentAPI+"/subjects", nil)
		return code == http.StatusOK
	})
	return r
}

// ApicurioJars returns the directory of Apicurio's Avro converter and of Avro for Java.
func ApicurioJars(t T) string {
	t.Helper()
	return Jars(t, "apicurio", Dependency("io.apicurio:apicurio-registry-utils-converter:"+ApicurioVersion, "org.apache.kafka", "org.slf4j"))
}
