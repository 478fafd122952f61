package control

import (
	"testing"

	. "github.com/onsi/gomega"
)

func TestMergeClassLists(t *testing.T) {
	NewWithT(t).Expect(mergeClassLists([]string{
		"java/lang/Object id: 0\nkafka/Leader id: 1\nGenerated id: 2 super: 0 source: a.jar\nkafka/Hal",
		"java/lang/Object id: 0\nkafka/Follower id: 1\n@lambda-proxy kafka/Follower run\n",
	})).To(Equal("java/lang/Object\nkafka/Leader\nkafka/Follower\n@lambda-proxy kafka/Follower run\n"))
}
