"""The job object of a run of any framework."""

from collections.abc import Callable
from typing import Any

from trainyard.frameworks.batch import batch_spec
from trainyard.frameworks.federation import federated
from trainyard.frameworks.mindspore import mindspore_spec
from trainyard.frameworks.mpi import mpi_spec
from trainyard.frameworks.oneflow import oneflow_spec
from trainyard.frameworks.operator_job import per_node_spec
from trainyard.frameworks.overlay import overlaid
from trainyard.frameworks.paddle import paddle_spec
from trainyard.frameworks.pytorch import pytorch_spec
from trainyard.frameworks.setting import Setting
from trainyard.frameworks.spark import spark_spec
from trainyard.job_kinds import JOB_KINDS
from trainyard.run_api import RUN_LABEL
from trainyard.spec.roles import kind_of
from trainyard.spec.run import Framework, RunSpec

_SPECS: dict[Framework, Callable[[RunSpec, Setting], dict[str, Any]]] = {
    "angel": spark_spec,
    "batch": batch_spec,
    "jax": per_node_spec,
    "mindspore": mindspore_spec,
    "mpi": mpi_spec,
    "oneflow": oneflow_spec,
    "paddle": paddle_spec,
    "pytorch": pytorch_spec,
    "spark": spark_spec,
    "tensorflow": per_node_spec,
    "xgboost": per_node_spec,
}


def job_of(spec: RunSpec, setting: Setting) -> dict[str, Any]:
    kind = JOB_KINDS[kind_of(spec)]
    identity = {
        "apiVersion": kind.api_version,
        "kind": kind.name,
        "metadata": {"name": setting.name, "namespace": setting.namespace, "labels": {RUN_LABEL: setting.name}},
    }
    job = identity | {"spec": _SPECS["mpi" if kind_of(spec) == "mpi" else spec.framework](federated(spec), setting)}
    # By its identity the controller finds the job again, so no overlay may change that.
    return dict(overlaid(overlaid(job, spec.manifest), identity)) if spec.manifest else job
