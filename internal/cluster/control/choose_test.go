package control

import (
	"testing"

	. "github.com/onsi/gomega"
)

func TestNamingASourceOfKafkaNarrowsTheChoice(t *testing.T) {
	for _, c := range []struct {
		named, image, home string
		want               []string
	}{
		{"", "", "", []string{"docker", "local"}},
		{"", "an-image", "", []string{"docker"}},
		{"", "", "/a/home", []string{"local"}},
		{"", "an-image", "/a/home", []string{"docker", "local"}},
		{"local", "an-image", "", []string{"local"}},
	} {
		t.Setenv("KRAFTCHAOS_IMAGE", c.image)
		t.Setenv("KRAFTCHAOS_KAFKA_HOME", c.home)
		NewWithT(t).Expect(candidates(c.named)).To(Equal(c.want), "%+v", c)
	}
}
