package secure

import (
	"crypto/pbkdf2"
	"crypto/rand"
	"crypto/sha256"
	"crypto/sha512"

	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"
)

// Mechanism returns the named SASL mechanism for franz-go, or nil if the name is empty or unknown.
func Mechanism(name, user, password string) sasl.Mechanism {
	switch name {
	case Plain:
		return plain.Auth{User: user, Pass: password}.AsMechanism()
	case ScramSHA256:
		return scram.Auth{User: user, Pass: password}.AsSha256Mechanism()
	case ScramSHA512:
		return scram.Auth{User: user, Pass: password}.AsSha512Mechanism()
	}
	return nil
}

// ScramRequest returns a request that stores every user's salted password in the cluster, or nil if SCRAM is off.
func (s Secrets) ScramRequest() (*kmsg.AlterUserSCRAMCredentialsRequest, error) {
	const minIterations = 4096
	number, digest := int8(1), sha256.New
	if s.SASL == ScramSHA512 {
		number, digest = 2, sha512.New
	} else if s.SASL != ScramSHA256 {
		return nil, nil
	}
	request := kmsg.NewPtrAlterUserSCRAMCredentialsRequest()
	for user, identity := range s.Identities {
		salt := []byte(rand.Text())
		salted, err := pbkdf2.Key(digest, identity.Password, salt, minIterations, digest().Size())
		if err != nil {
			return nil, err
		}
		request.Upsertions = append(request.Upsertions, kmsg.AlterUserSCRAMCredentialsRequestUpsertion{
			Name: user, Mechanism: number, Iterations: minIterations, Salt: salt, SaltedPassword: salted,
		})
	}
	return request, nil
}
