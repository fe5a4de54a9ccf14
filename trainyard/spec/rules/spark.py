"""Runs of `spark` and `angel`: their rules, and their keys as Spark's settings."""

import math
from collections.abc import Iterator

from trainyard.pod.spark.yarn_capacity import shortage
from trainyard.spec.frameworks import ON_YARN
from trainyard.spec.loading.problems import Finding
from trainyard.spec.platform.cluster import PlatformSpec
from trainyard.spec.platform.volumes import HdfsVolume
from trainyard.spec.platform.yarn import resourcemanager_of
from trainyard.spec.run import RunSpec, SparkSettings
from trainyard.spec.run_options import Containers
from trainyard.spec.secret import Secret
from trainyard.spec.values import mebibytes_of

_OF_PODS = (
    *("command", "launch", "nodes", "gpus", "npus", "cpu", "memory", "processes", "parallel", "elastic", "spread"),
    *("shard", "roles", "restart", "defaults", "hold_on_failure", "nccl", "rdma", "requirements"),
)
_FIXED = {"spark.master": "yarn", "spark.submit.deployMode": "cluster", "spark.yarn.maxAppAttempts": "1"}
_SET_IN_THE_POD = ("spark.yarn.tags", "spark.angel.job.name", "spark.yarn.submit.waitAppCompletion")


def settings_of(spec: RunSpec) -> dict[str, str]:
    """Returns the Spark configuration for the run: its sizes, then its `conf`, then trainyard's fixed settings."""
    executors, servers = spec.executors or Containers(), spec.servers or Containers()
    found = {
        "spark.executor.instances": executors.count,
        "spark.executor.cores": executors.cpu,
        "spark.executor.memory": f"{mebibytes_of(executors.memory or '1Gi')}m",
        "spark.driver.memory": "1g",
    }
    if spec.framework == "angel":
        found |= {
            "spark.ps.instances": servers.count,
            "spark.ps.cores": servers.cpu,
            "spark.ps.memory": f"{math.ceil(mebibytes_of(servers.memory or '2Gi') / 1024)}g",  # it would round down
            "spark.angel.master.memory": "2g",
            "spark.angel.am.env": "MAX_APP_ATTEMPTS=1",  # its master does not start without it
        }
    return {key: str(value) for key, value in found.items()} | spec.conf | _FIXED


def spark_findings(spec: RunSpec) -> Iterator[Finding]:
    """Yields the problems of a run on YARN, or the Spark keys that another run must not have."""
    if spec.framework in ON_YARN:
        yield from _on_yarn(spec)
        return
    for name in spec.model_fields_set & SparkSettings.model_fields.keys():
        yield (name.removeprefix("main_"),), "is for `framework: spark` and `angel`. Remove it."


def _on_yarn(spec: RunSpec) -> Iterator[Finding]:
    for key in spec.model_fields_set & set(_OF_PODS):
        yield (key,), f"is for pods, and {spec.framework} runs on YARN. Use `application`, `executors` and `conf`."
    if not spec.application:
        yield ("application",), "is required. Name the jar or the Python file."
    if not spec.output:
        yield ("output",), "is required. Name the `hdfs` volume whose YARN runs it."
    if spec.servers and spec.framework != "angel":
        yield ("servers",), "is for `framework: angel`. Set that, or remove this."
    for key, value in spec.conf.items():
        if key in _SET_IN_THE_POD or _FIXED.get(key, value) != value:
            yield ("conf", key), "is set by trainyard, which follows the application by it. Remove it."
    for name in (name for name, value in spec.env.items() if isinstance(value, Secret)):
        yield ("env", name), "YARN shows an application's variables to all who reach it, so it can be no secret."
    for key in (key for key in ("jars", "py_files", "files", "archives") if "," in "".join(getattr(spec, key))):
        yield (key,), "Spark takes no name with a comma in it. Give each file an entry of its own, or rename it."


def yarn_fit_findings(spec: RunSpec, platform: PlatformSpec) -> Iterator[Finding]:
    """Yields a finding if the run's output volume has no YARN, or the declared YARN memory is too small."""
    if spec.framework not in ON_YARN or (volume := platform.volumes.get(spec.output or "")) is None:
        return
    if not (isinstance(volume, HdfsVolume) and (lead := resourcemanager_of(platform, volume))):
        yield (
            ("output",),
            "must be an `hdfs` volume with YARN. Give hosts the role `yarn`, or set its `resourcemanager`.",
        )
        return
    sizes = [platform.hosts[name].yarn.memory for name in platform.hosts_with("yarn")] if lead in platform.hosts else []
    declared = [mebibytes_of(size) for size in sizes if size]
    # If a host does not declare its YARN memory, only the pod can make this check.
    if sizes and len(declared) == len(sizes) and (problem := shortage(settings_of(spec), declared)):
        yield ("executors",), problem
