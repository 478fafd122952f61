package kafkatest

import "github.com/kraftchaos/kraftchaos/harness"

// Credentials returns the credentials of harness.Admin or of a user in Config.Security.Users.
func (k *Cluster) Credentials(user string) harness.Credentials {
	k.t.Helper()
	credentials, err := k.cluster.Credentials(user)
	k.must(err)
	return credentials
}

// CredentialFiles writes a user's credentials to files that are removed when the test ends.
func (k *Cluster) CredentialFiles(user string) harness.CredentialFiles {
	k.t.Helper()
	files, err := k.Credentials(user).WriteFiles(k.t.TempDir())
	k.must(err)
	return files
}

// Allow adds ACLs, and returns once every serving broker enforces them.
func (k *Cluster) Allow(acls ...harness.ACL) {
	k.t.Helper()
	k.must(k.cluster.Allow(k.Context(), acls...))
}
