"""`render`: the objects that a stack file stands for."""

import re
from typing import Any

import yaml

from trainyard.addons.volumes import volume_objects
from trainyard.run_api import job_object
from trainyard.runs.declaration import declarations
from trainyard.spec.stack import Stack


class _Dumper(getattr(yaml, "CSafeDumper", yaml.SafeDumper)):  # type: ignore[misc]
    def ignore_aliases(self, data: object) -> bool:
        return True


# Text that PyYAML leaves bare, but that Kubernetes would read as a number or a boolean.
_Dumper.add_implicit_resolver(
    "tag:yaml.org,2002:float", re.compile(r"^([-+.]?[0-9][-+.\w]*|[yYnN])$"), list("-+.0123456789yYnN")
)


def objects_of(stack: Stack) -> list[dict[str, Any]]:
    namespace = stack.site.cluster.namespace
    volumes = [value for name in sorted(stack.site.volumes) for value in volume_objects(name, namespace)]
    # In the cluster, the attempt's name also has the time at which it began.
    jobs = [
        job_object(declared.job, name, {"attempt": 1, "retry": 0, "attemptName": "1"})
        for name, declared in declarations(stack).items()
    ]
    return [value for value in volumes if value["kind"] != "Namespace"] + jobs


def rendered(stack: Stack) -> str:
    return str(
        yaml.dump_all(objects_of(stack), Dumper=_Dumper, sort_keys=False, allow_unicode=True, explicit_start=True)
    )
