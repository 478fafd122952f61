// Command offline-image builds Kafka images on a machine that can reach no image registry.
//
//	go run ./docker/offline-image [-name NAME] [VERSION...]
//
// Each is named NAME:VERSION and has the official image's layout, user and volumes, but no
// shell. Its Java is linked from JAVA_HOME. It needs Linux, a JDK, Maven, ldd, tar and the docker command.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/kraftchaos/kraftchaos/internal/runtime"
	"github.com/kraftchaos/kraftchaos/internal/runtime/cache"
	"github.com/kraftchaos/kraftchaos/internal/runtime/local"
)

const javaModules = "java.se,jdk.unsupported,jdk.management,jdk.management.agent,jdk.crypto.ec,jdk.naming.dns,jdk.zipfs"

func main() {
	name := flag.String("name", "kraftchaos-kafka", "the images' repository")
	flag.Parse()
	if err := buildAll(context.Background(), *name, flag.Args()); err != nil {
		fmt.Fprintln(os.Stderr, "offline-image:", err)
		os.Exit(1)
	}
}

func buildAll(ctx context.Context, name string, versions []string) error {
	cached, err := cache.Open(os.Stderr)
	if err != nil {
		return err
	}
	host, err := local.New(ctx, cached)
	if err != nil {
		return err
	}
	if len(versions) == 0 {
		versions = []string{""}
	}
	for _, version := range versions {
		kafka, err := host.Install(ctx, version)
		if err != nil {
			return err
		}
		if err := build(ctx, name+":"+kafka.Version, host.JavaHome(), kafka); err != nil {
			return err
		}
	}
	return nil
}

func build(ctx context.Context, image, javaHome string, kafka runtime.Kafka) error {
	if _, err := run(ctx, "docker", "image", "inspect", image); err == nil {
		return nil
	}
	fmt.Fprintln(os.Stderr, "building", image)
	scratch, err := os.MkdirTemp("", "offline-image")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	root, layer := filepath.Join(scratch, "root"), filepath.Join(scratch, "layer.tar")
	if err := addJava(ctx, javaHome, root); err != nil {
		return err
	}
	for _, jar := range kafka.ClassPath {
		if err := copyFile(jar, filepath.Join(root, "opt/kafka/libs", filepath.Base(jar))); err != nil {
			return err
		}
	}
	if err := writeFile(filepath.Join(root, "etc/passwd"), []byte("appuser:x:1000:1000::/home/appuser:/bin/false\n")); err != nil {
		return err
	}
	if _, err := run(ctx, "tar", "--create", "--file", layer, "--owner=0", "--group=0", "--mode=a+rX", "--directory", root, "."); err != nil {
		return err
	}
	_, err = run(ctx, "docker", "import",
		"--change", "ENV PATH=/opt/java/openjdk/bin",
		"--change", "USER appuser",
		"--change", "EXPOSE 9092",
		"--change", `VOLUME ["/etc/kafka/secrets", "/var/lib/kafka/data", "/mnt/shared/config"]`,
		"--change", `CMD ["/etc/kafka/docker/run"]`,
		layer, image)
	return err
}

var libraryPath = regexp.MustCompile(`(/\S+) \(0x`)

// addJava links a small Java runtime, and copies the system libraries that it and Kafka's codecs load.
func addJava(ctx context.Context, javaHome, root string) error {
	linked := filepath.Join(root, "opt/java/openjdk")
	if _, err := run(ctx, filepath.Join(javaHome, "bin/jlink"), "--add-modules", javaModules,
		"--no-header-files", "--no-man-pages", "--output", linked); err != nil {
		return err
	}
	listed, err := run(ctx, "ldd", filepath.Join(linked, "bin/java"), filepath.Join(linked, "lib/server/libjvm.so"), filepath.Join(linked, "lib/libzip.so"))
	if err != nil {
		return err
	}
	for _, match := range libraryPath.FindAllStringSubmatch(listed, -1) {
		libraries := []string{match[1]}
		if filepath.Base(match[1]) == "libc.so.6" {
			// The codecs were linked when these were not yet part of libc.
			for _, name := range []string{"libpthread.so.0", "libdl.so.2", "librt.so.1"} {
				libraries = append(libraries, filepath.Join(filepath.Dir(match[1]), name))
			}
		}
		for _, library := range libraries {
			if strings.HasPrefix(library, root) {
				continue
			}
			if err := copyFile(library, filepath.Join(root, library)); err != nil {
				return err
			}
		}
	}
	return nil
}

func copyFile(from, to string) error {
	content, err := os.ReadFile(from)
	if err != nil {
		return err
	}
	return writeFile(to, content)
}

func writeFile(name string, content []byte) error {
	return errors.Join(os.MkdirAll(filepath.Dir(name), 0o755), os.WriteFile(name, content, 0o755))
}

func run(ctx context.Context, program string, arguments ...string) (string, error) {
	output, err := exec.CommandContext(ctx, program, arguments...).CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("%s: %w\n%s", program, err, output)
	}
	return string(output), nil
}
