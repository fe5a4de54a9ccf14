"""Events outlast their causes, so an old one must not hide why a run cannot start now."""

import pytest

from trainyard.common.diagnose.pending import creation_failure, pending_reason
from trainyard.common.diagnose.pods import Pod

pytestmark = pytest.mark.parametrize("order", [list, reversed])


def events(order, reason, old, new):
    about = {"involvedObject": {"uid": "a"}, "reason": reason}
    first = about | {"message": old, "count": 1, "lastTimestamp": "2026-01-01T00:00:01Z"}
    return list(order([first, about | {"message": new, "count": 12, "lastTimestamp": "2026-01-01T00:10:00Z"}]))


def test_a_mount_that_keeps_failing_counts_though_it_first_failed_in_another_way(order):
    pod = Pod({"metadata": {"name": "a", "uid": "a"}, "spec": {"nodeName": "node1", "containers": [{"name": "c"}]}})
    found = events(order, "FailedMount", "failed to sync secret cache", 'secret "gone" not found')
    reason = pending_reason([pod], {}, found)
    assert (reason.message, reason.is_permanent) == ('node1 cannot mount a volume: secret "gone" not found', True)


def test_pods_that_are_refused_count_though_they_first_waited_for_quota(order):
    found = events(order, "FailedCreatePod", "exceeded quota", "Pod is invalid")
    assert creation_failure({"kind": "PyTorchJob", "metadata": {"uid": "a"}}, found).is_permanent
