package harness

import (
	"crypto/tls"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kraftchaos/kraftchaos/internal/cluster/kraft"
	"github.com/kraftchaos/kraftchaos/internal/cluster/secure"
	"github.com/kraftchaos/kraftchaos/internal/text/errmsg"
)

// TLS is how a client's connection is encrypted.
type TLS string

// The choices of TLS. By default there is none.
const (
	// ServerTLS has only the brokers present a certificate.
	ServerTLS TLS = "server"
	// MutualTLS also requires a client certificate. Its name is the client's user, unless the client logs in with SASL.
	MutualTLS TLS = "mutual"
)

// Mechanism is how a client logs in.
type Mechanism string

// The SASL mechanisms.
const (
	Plain       Mechanism = secure.Plain
	ScramSHA256 Mechanism = secure.ScramSHA256
	ScramSHA512 Mechanism = secure.ScramSHA512
)

// Admin is the user that every cluster has, and that no ACL restricts. The built-in workloads connect as it.
const Admin = secure.Admin

// Security is what the brokers require of clients. Certificates and passwords are generated for
// each cluster; see Cluster.Credentials. Traffic between nodes is never secured.
type Security struct {
	TLS  TLS
	SASL Mechanism
	// Users are created in addition to Admin. They need SASL or MutualTLS.
	Users []string
	// ACLs denies those users whatever Cluster.Allow has not allowed.
	ACLs bool
}

func (s Security) options() secure.Options {
	return secure.Options{TLS: s.TLS != "", Mutual: s.TLS == MutualTLS, SASL: string(s.SASL), ACLs: s.ACLs, Users: slices.Clone(s.Users)}
}

var userName = regexp.MustCompile(`^[a-z][a-z0-9_-]{0,62}$`)

func (s Security) problems() (problems []error) {
	if valid := []string{string(ServerTLS), string(MutualTLS)}; s.TLS != "" && !slices.Contains(valid, string(s.TLS)) {
		problems = append(problems, errmsg.Unknown("TLS", string(s.TLS), valid))
	}
	if valid := []Mechanism{Plain, ScramSHA256, ScramSHA512}; s.SASL != "" && !slices.Contains(valid, s.SASL) {
		problems = append(problems, fmt.Errorf("unknown SASL mechanism %q; use %s, %s or %s", s.SASL, Plain, ScramSHA256, ScramSHA512))
	}
	if (s.ACLs || len(s.Users) > 0) && s.SASL == "" && s.TLS != MutualTLS {
		problems = append(problems, errors.New("without a login the brokers cannot tell users apart; set SASL or mutual TLS"))
	}
	for i, user := range s.Users {
		if !userName.MatchString(user) {
			problems = append(problems, fmt.Errorf("%q is not a user's name; use up to 63 lower-case letters, digits, dashes and underscores, starting with a letter", user))
		} else if user == Admin || slices.Contains(s.Users[:i], user) {
			problems = append(problems, fmt.Errorf("there is a user %q already; remove it from Users", user))
		}
	}
	return problems
}

// Credentials are what one user's client needs to connect. On a cluster without security,
// only User is set. Printing them shows no secret.
type Credentials struct {
	User string
	// SASL and Password are empty without SASL.
	SASL     Mechanism
	Password string
	// Authority is the CA certificate to trust, as PEM. It is empty without TLS.
	Authority []byte
	// Certificate and Key are the client's own, as PEM. They are empty without MutualTLS.
	Certificate, Key []byte
}

// Credentials returns the credentials of Admin or of a user in Security.Users.
func (c *Cluster) Credentials(user string) (Credentials, error) {
	secrets := c.nodes.Topology().Secrets
	identity, known := secrets.Identities[user]
	if !known {
		return Credentials{}, fmt.Errorf("%w: %w", ErrInvalid, errmsg.Unknown("user", user, slices.Sorted(maps.Keys(secrets.Identities))))
	}
	return Credentials{
		User: user, SASL: Mechanism(secrets.SASL), Password: identity.Password,
		Authority: slices.Clone(secrets.Authority), Certificate: slices.Clone(identity.Certificate), Key: slices.Clone(identity.Key),
	}, nil
}

// Format implements fmt.Formatter, so that no verb prints a secret.
func (c Credentials) Format(to fmt.State, _ rune) {
	_, _ = fmt.Fprintf(to, "the credentials of %s (%s)", c.User, c.Protocol())
}

// GomegaString keeps a failed expectation from printing a secret.
func (c Credentials) GomegaString() string { return fmt.Sprint(c) }

// Protocol is the client's security.protocol: PLAINTEXT, SSL, SASL_PLAINTEXT or SASL_SSL.
func (c Credentials) Protocol() string {
	return secure.Options{TLS: len(c.Authority) > 0, SASL: string(c.SASL)}.Protocol()
}

// TLSConfig returns a new TLS config for a client, or nil without TLS.
func (c Credentials) TLSConfig() *tls.Config {
	if len(c.Authority) == 0 {
		return nil
	}
	return secure.Config(c.Authority, secure.Identity{Certificate: c.Certificate, Key: c.Key})
}

// Options returns the franz-go options to connect as this user, combined with your own, which take precedence.
func (c Credentials) Options(own ...kgo.Opt) []kgo.Opt {
	var options []kgo.Opt
	if config := c.TLSConfig(); config != nil {
		options = append(options, kgo.DialTLSConfig(config))
	}
	// franz-go keeps the last TLS config that it is given, but tries the first SASL mechanism.
	if options = append(options, own...); c.SASL != "" {
		options = append(options, kgo.SASL(secure.Mechanism(string(c.SASL), c.User, c.Password)))
	}
	return options
}

// CredentialFiles are the paths of written credentials. The path of a PEM file that is not needed is empty.
type CredentialFiles struct {
	Authority, Certificate, Key string
	// Java is a properties file for Kafka's own client and tools. Librdkafka is a config file for kcat -F and similar clients.
	Java, Librdkafka string
}

// WriteFiles writes the credentials to an existing folder. Only the current user can read the files.
func (c Credentials) WriteFiles(dir string) (CredentialFiles, error) {
	dir, err := filepath.Abs(dir)
	if strings.ContainsAny(dir, "\r\n") {
		err = errors.New("librdkafka's settings cannot name a folder with a line break; choose another")
	}
	write := func(suffix string, content []byte) (path string) {
		if err == nil && len(content) > 0 {
			path = filepath.Join(dir, c.User+suffix)
			err = os.WriteFile(path, content, 0o600)
		}
		return path
	}
	files := CredentialFiles{Authority: write("-ca.pem", c.Authority), Certificate: write("-cert.pem", c.Certificate), Key: write("-key.pem", c.Key)}
	var librdkafka []byte
	for _, setting := range [][2]string{
		{"security.protocol", c.Protocol()}, {"ssl.ca.location", files.Authority}, {"ssl.certificate.location", files.Certificate}, {"ssl.key.location", files.Key},
	} {
		if setting[1] != "" {
			librdkafka = fmt.Appendf(librdkafka, "%s=%s\n", setting[0], setting[1])
		}
	}
	if c.SASL != "" {
		librdkafka = fmt.Appendf(librdkafka, "sasl.mechanism=%s\nsasl.username=%s\nsasl.password=%s\n", c.SASL, c.User, c.Password)
	}
	files.Java, files.Librdkafka = write("-java.properties", []byte(c.JavaProperties())), write("-librdkafka.conf", librdkafka)
	if err != nil {
		return CredentialFiles{}, fmt.Errorf("write %s: %w", c, err)
	}
	return files, nil
}

// JavaProperties returns a properties file for Kafka's own client. It refers to no other file, so it also works in a container.
func (c Credentials) JavaProperties() string {
	properties := map[string]string{"security.protocol": c.Protocol()}
	if len(c.Authority) > 0 {
		properties["ssl.truststore.type"], properties["ssl.truststore.certificates"] = "PEM", string(c.Authority)
	}
	if len(c.Key) > 0 {
		properties["ssl.keystore.type"], properties["ssl.keystore.key"], properties["ssl.keystore.certificate.chain"] = "PEM", string(c.Key), string(c.Certificate)
	}
	if module := "scram.ScramLoginModule"; c.SASL != "" {
		if c.SASL == Plain {
			module = "plain.PlainLoginModule"
		}
		properties["sasl.mechanism"] = string(c.SASL)
		properties["sasl.jaas.config"] = fmt.Sprintf("org.apache.kafka.common.security.%s required username=%q password=%q;", module, c.User, c.Password)
	}
	return string(kraft.Encode(properties))
}
