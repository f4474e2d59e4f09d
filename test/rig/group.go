package rig

import (
	"context"
	"errors"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
)

// GroupSize returns how many members a group has, counting those that are joining.
func (k *Kafka) GroupSize(t T, group string) (size int) {
	t.Helper()
	client := k.dial(t)
	defer client.Close()
	Eventually(t, "the coordinator of group "+group, func() bool {
		groups, err := kadm.NewClient(client).DescribeGroups(context.Background(), group)
		size = len(groups[group].Members)
		return err == nil && (groups[group].Err == nil || errors.Is(groups[group].Err, kerr.GroupIDNotFound))
	})
	return size
}

// AwaitEmptyGroup waits until the sessions of killed members have ended.
func (k *Kafka) AwaitEmptyGroup(t T, group string) {
	t.Helper()
	Eventually(t, "group "+group+" to be empty", func() bool { return k.GroupSize(t, group) == 0 })
}
