"""Rules for `federation`. Paths are below the run's own key."""

from collections import Counter
from collections.abc import Iterator

from trainyard.spec.federation import COORDINATOR, Coordinate, Join, Rearranged
from trainyard.spec.frameworks import ON_YARN
from trainyard.spec.loading.problems import Finding
from trainyard.spec.run import RunSpec
from trainyard.spec.values import NODE_PORTS

NO_KEY = "is not set yet. `trainyard invite` or `trainyard federate` sets it."
NO_INVITATION = "is not set yet. Store it with `trainyard accept`, or have `trainyard federate` issue it."
_OF_ROUNDS = {"key", "sites", "rounds", "local_steps", "least_sites", "strategy", "learning_rate", "patience"}


def coordinator_settings(spec: RunSpec) -> Coordinate | None:
    """Returns the run's `federation.coordinate`, or None."""
    return spec.federation.coordinate if spec.federation else None


def join_settings_of(spec: RunSpec) -> Join | None:
    """Returns the run's `federation.join`, or None."""
    return spec.federation.join if spec.federation else None


def federation_findings(spec: RunSpec) -> Iterator[Finding]:
    """Yields the problems in the run's `federation` section."""
    coordinate, join = coordinator_settings(spec), join_settings_of(spec)
    if spec.federation and (coordinate is None) == (join is None):
        yield ("federation",), "takes either `coordinate` or `join`. With no settings, write `join: {}`."
    elif spec.federation and (spec.framework in ON_YARN or not spec.defaults):
        yield ("federation",), "is for runs in pods, with the defaults on."
    elif coordinate:
        yield from _server(spec, coordinate)
    elif join:
        if not (join.invitation or join.address):
            yield ("federation", "join", "invitation"), NO_INVITATION
        if join.invitation and (not spec.command or spec.args is not None):
            yield ("command",), "is required, with no `args`, since a participant's is started with the adapter."
        yield from ((("federation", "join", *path), message) for path, message in mapping_findings(join))


def _server(spec: RunSpec, settings: Coordinate) -> Iterator[Finding]:
    at = ("federation", "coordinate")
    if settings.port not in NODE_PORTS:
        yield (*at, "address"), "needs a port from 30000 to 32767. If another is forwarded, name that in `node_port`."
    if spec.framework != "batch" or spec.nodes > 1:
        yield at, "is for one pod of `framework: batch`. To train here too, declare a second run that joins."
    if spec.command != COORDINATOR:
        if not spec.ports:
            yield ("ports",), "is required. Name the one at which your own server listens."
        for key in sorted(_OF_ROUNDS & settings.model_fields_set):
            yield (*at, key), "is for trainyard's coordinator, and this run has a server of its own. Remove it."
    else:
        yield from _rounds(spec, settings)


def _rounds(spec: RunSpec, settings: Coordinate) -> Iterator[Finding]:
    at = ("federation", "coordinate")
    if not spec.output:
        yield ("output",), "is required. Name the volume that gets each round's model."
    if not settings.key:
        yield (*at, "key"), NO_KEY
    if len(set(settings.sites)) < settings.least_sites:
        yield (*at, "sites"), f"has {len(set(settings.sites))}, and `least_sites` is {settings.least_sites}. Add some."
    for name in (name for name, count in Counter(settings.sites).items() if count > 1):
        yield (*at, "sites"), f"has {name} twice. Keep one."
    if "learning_rate" in settings.model_fields_set and settings.strategy != "fedadam":
        yield (*at, "learning_rate"), "is for `strategy: fedadam`. A site's own is set in its code."


def mapping_findings(join: Join) -> Iterator[Finding]:
    """Yields the problems in a site's `mapping`. Paths are below `federation.join`."""
    for pattern, rule in join.mapping.items():
        name, axes = (rule.name, rule.axes) if isinstance(rule, Rearranged) else (rule, None)
        if name and name.count("*") != pattern.count("*"):
            yield ("mapping", pattern), f"has {pattern.count('*')} of `*`, and {name!r} must have as many."
        if axes and sorted(axes) != list(range(len(axes))):
            yield ("mapping", pattern, "axes"), f"must hold each of 0 to {len(axes) - 1} once."
