package worker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// memberPrefix starts the client id of every walfeed member, which is all that
// the coordinator tells of a member during a rebalance.
const memberPrefix = "walfeed@"

func (w *Worker) groupClientID() string {
	host, _ := os.Hostname()
	return memberPrefix + host + "/" + w.self.WorkerID
}

// clearGroup refuses a group that others use. Members that were killed stay
// listed until their sessions end, so it waits that long first.
func (w *Worker) clearGroup(ctx context.Context) error {
	deadline := time.Now().Add(w.settings.sessionTimeout + 3*time.Second)
	for warned := false; ; warned = true {
		members, err := w.groupMembers(ctx)
		if err != nil {
			return fmt.Errorf("describing group %s: %w", w.settings.Group, err)
		}
		var strangers []string
		for _, member := range members {
			if member.ClientID == w.groupClientID() {
				w.evict(ctx, member.MemberID)
			} else if !strings.HasPrefix(member.ClientID, memberPrefix) {
				strangers = append(strangers, member.ClientID)
			}
		}
		switch {
		case len(strangers) == 0:
			return nil
		case time.Now().After(deadline):
			return fmt.Errorf("group %s has live members that are not walfeed workers (%s): stop Kafka Connect first, "+
				"or give walfeed a group.id and storage topics of its own", w.settings.Group, strings.Join(strangers, ", "))
		case !warned:
			w.logger.Warn("waiting for other members to leave the group", "group", w.settings.Group, "members", strangers)
		}
		if err := pause(ctx, 250*time.Millisecond); err != nil {
			return err
		}
	}
}

func (w *Worker) groupMembers(ctx context.Context) ([]kmsg.DescribeGroupsResponseGroupMember, error) {
	request := kmsg.NewPtrDescribeGroupsRequest()
	request.Groups = []string{w.settings.Group}
	response, err := request.RequestWith(ctx, w.client)
	if err != nil || len(response.Groups) == 0 {
		return nil, err
	}
	if err := kerr.ErrorForCode(response.Groups[0].ErrorCode); !errors.Is(err, kerr.GroupIDNotFound) {
		return response.Groups[0].Members, err
	}
	return nil, nil
}

// leave takes this worker out of the group, and asks until the coordinator no longer lists it. The
// group's own client must be closed first. That one would leave only after a join that is under way,
// which any other member can hold up, and it would not try a second time.
func (w *Worker) leave(ctx context.Context, memberID string) {
	ctx, cancel := context.WithTimeout(ctx, contactTimeout)
	defer cancel()
	if memberID != "" {
		// This also makes the coordinator refuse a join that is still on its way.
		w.evict(ctx, memberID)
	}
	for {
		members, err := w.groupMembers(ctx)
		members = slices.DeleteFunc(members, func(member kmsg.DescribeGroupsResponseGroupMember) bool { return member.ClientID != w.groupClientID() })
		if err == nil && len(members) == 0 {
			return
		}
		for _, member := range members {
			w.evict(ctx, member.MemberID)
		}
		if pause(ctx, 100*time.Millisecond) != nil {
			w.logger.Warn("could not leave the group, so this worker stays a member until its session ends",
				"group", w.settings.Group, "session", w.settings.sessionTimeout, "error", cmp.Or(err, ctx.Err()))
			return
		}
	}
}

// evict removes this worker, or an earlier run of it, which must be dead because this
// one holds its port. Failing to do so only costs the wait for its session.
func (w *Worker) evict(ctx context.Context, memberID string) {
	request := kmsg.NewPtrLeaveGroupRequest()
	request.Group, request.MemberID = w.settings.Group, memberID
	request.Members = []kmsg.LeaveGroupRequestMember{{MemberID: memberID}}
	_, _ = request.RequestWith(ctx, w.client)
}

// join returns a client that keeps this worker in the group until ctx ends.
func (w *Worker) join(ctx context.Context) (*kgo.Client, error) {
	b := &balancer{worker: w}
	return kgo.NewClient(slices.Concat(w.clientOptions, []kgo.Opt{
		kgo.WithContext(ctx),
		kgo.ClientID(w.groupClientID()),
		kgo.ConsumerGroup(w.settings.Group),
		// Java workers are refused for lack of a common protocol of this type.
		kgo.GroupProtocol("connect"),
		kgo.Balancers(b),
		// The client joins only on behalf of a topic. Nothing of it is assigned.
		kgo.ConsumeTopics(w.settings.configs.topic),
		kgo.DisableAutoCommit(),
		kgo.SessionTimeout(w.settings.sessionTimeout),
		kgo.HeartbeatInterval(w.settings.heartbeat),
		kgo.RebalanceTimeout(w.settings.rebalanceTimeout),
		kgo.OnPartitionsAssigned(b.onAssigned),
		kgo.OnPartitionsLost(func(context.Context, *kgo.Client, map[string][]int32) { w.assign(assignment{}) }),
	})...)
}

// watchGroup returns when ctx ends, or with an error that rejoining cannot cure.
func (w *Worker) watchGroup(ctx context.Context, group *kgo.Client) error {
	for {
		err := group.PollFetches(ctx).Err()
		switch {
		case ctx.Err() != nil:
			return nil
		case errors.Is(err, kerr.InconsistentGroupProtocol):
			return fmt.Errorf("group %s has live members that are not walfeed workers: stop Kafka Connect first", w.settings.Group)
		case errors.Is(err, kerr.GroupAuthorizationFailed):
			return fmt.Errorf("may not join group %s: grant READ on it: %w", w.settings.Group, err)
		case errors.Is(err, kerr.InvalidSessionTimeout):
			return errors.New("session.timeout.ms is outside the brokers' group.min.session.timeout.ms and group.max.session.timeout.ms")
		case err != nil:
			w.logger.Warn("lost the group; connectors stay stopped here until it is joined again", "error", err)
		}
	}
}

// heartbeat asks the coordinator whether the assignment still stands. A worker
// that was frozen past its session has no other way to know in time.
func (w *Worker) heartbeat(ctx context.Context, a assignment) error {
	if a.kafkaMember == "" {
		return errRebalancing
	}
	request := kmsg.NewPtrHeartbeatRequest()
	request.Group, request.MemberID, request.Generation = w.settings.Group, a.kafkaMember, a.generation
	response, err := request.RequestWith(ctx, w.client)
	if err != nil {
		return fmt.Errorf("reaching the group's coordinator: %w", err)
	}
	// A rebalance that is under way cannot end without this member.
	if err := kerr.ErrorForCode(response.ErrorCode); err != nil && !errors.Is(err, kerr.RebalanceInProgress) {
		return errRebalancing
	}
	return nil
}

// confirmOwner waits until the coordinator vouches for this worker's owning the
// connector. If it has lost the connector, the task's ctx ends instead.
func (w *Worker) confirmOwner(ctx context.Context, name string) error {
	for {
		current := w.currentAssignment()
		connector, _ := w.configs.get(name)
		if owner, _ := current.owner(connector); owner == w.self && w.heartbeat(ctx, current) == nil {
			return nil
		}
		if err := pause(ctx, 100*time.Millisecond); err != nil {
			return err
		}
	}
}

func pause(ctx context.Context, duration time.Duration) error {
	select {
	case <-time.After(duration):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
