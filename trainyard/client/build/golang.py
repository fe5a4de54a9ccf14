"""Programs built from Go modules. Each is a module of our own whose go.sum pins the upstream one."""

import json
import os
import threading
from abc import abstractmethod
from dataclasses import dataclass
from pathlib import Path

import yaml

from trainyard.client.build.official import UpstreamBuild
from trainyard.client.build.proxy import use_proxy
from trainyard.client.build.recipe import BUILD_SECONDS, Recipe, cache_folder, cached
from trainyard.client.build.release_access import may_try_public_servers
from trainyard.client.build.releases import OFFICIAL
from trainyard.client.build.unused_code import compiler_flags, omitting_tag
from trainyard.client.system.commands import run
from trainyard.client.system.progress import Report
from trainyard.common.errors import TrainyardError
from trainyard.spec.platform.cluster import Sources

_OFFICIAL_MARK = "official"
# Without cgo, these tags change nothing. A program with cgo that has them too shares the others' compiled packages.
PURE_GO_TAGS = "netgo,osusergo"
_first_build = threading.Lock()


@dataclass(frozen=True)
class GoModule(Recipe):
    """Runs Go in a module's folder, unless an official build of the artifact can be downloaded."""

    module: Path
    bootstrap: Recipe
    """Any recent Go. It fetches the toolchain that go.mod names, as a module."""

    def key_inputs(self) -> dict[str, object]:
        return {"module": self.module, "bootstrap": self.bootstrap}

    def needs(self) -> list[Recipe]:
        return [self.bootstrap]

    def sources(self) -> list[Path]:
        inner_modules = sorted(file.parent for file in self.module.glob("*/go.mod"))
        return [self.module / "go.mod", self.module / "go.sum", *sorted(self.module.glob("*.go")), *inner_modules]

    def environment(self, mirrors: Sources) -> dict[str, str]:
        """Returns the environment variables that Go runs with."""
        cache = cache_folder() / "go"
        return {
            "PATH": f"{self.bootstrap.folder}/env/go/bin{os.pathsep}{os.environ['PATH']}",
            "GOROOT": "",
            "GOTOOLCHAIN": "auto",
            "GOWORK": "off",
            "GOCACHE": str(cache / "build"),
            "GOMODCACHE": str(cache / "modules"),
            # With the same flags everywhere, modules share compiled packages. Debug data is never kept.
            "GOFLAGS": f"-buildvcs=false -trimpath -gcflags=all=-dwarf=false -modcacherw -tags={PURE_GO_TAGS}",
            "GOGC": "400",
            "CGO_ENABLED": "0",
            "CC": "gcc",
            "CXX": "g++",
        } | ({"GOPROXY": mirrors.go} if mirrors.go else {})

    def go(self, *words: str | Path, env: dict[str, str]) -> str:
        """Runs `go` in the module's folder, and returns its output."""
        go = self.bootstrap.folder / "env/go/bin/go"
        return run(go, *words, cwd=self.module, env=env, timeout=BUILD_SECONDS)

    @property
    def is_official(self) -> bool:
        """Returns whether the cache holds the upstream project's own build."""
        return (self.folder / _OFFICIAL_MARK).exists()

    def official_server(self, mirrors: Sources) -> str | None:
        """Returns the server that the artifact would come from, or None if it would be compiled."""
        if mirrors.proxy:
            use_proxy(mirrors.proxy)
        return OFFICIAL[self.name].server(mirrors) if self.name in OFFICIAL else None

    def fetch_official(self, mirrors: Sources, report: Report) -> bool:
        if not (official := OFFICIAL.get(self.name)):
            return False
        if not (server := official.server(mirrors)):
            if may_try_public_servers(mirrors):
                report(f"{official.home} is out of reach, so {self.name} is compiled.")
            return False

        def fetch(out: Path) -> None:
            (out / _OFFICIAL_MARK).touch()
            self._download(official, server, out)

        try:
            cached(self, fetch, report, " from its official release")
        except TrainyardError as error:
            report(f"{error}\nCompiling {self.name} instead.")
        return self.folder.is_dir()

    @abstractmethod
    def _download(self, official: UpstreamBuild, server: str, out: Path) -> None:
        """Fills the empty folder `out` with the official build."""


@dataclass(frozen=True)
class GoProgram(GoModule):
    """Compiles programs into `bin/`."""

    programs: dict[str, str]
    """The Go package of each program, by its file name in `bin/`."""
    tags: str = ""
    link_flags: str = ""
    cgo: bool = False

    def key_inputs(self) -> dict[str, object]:
        return super().key_inputs() | {
            "programs": self.programs,
            "tags": self.tags,
            "link_flags": self.link_flags,
            "cgo": self.cgo,
        }

    def _download(self, official: UpstreamBuild, server: str, out: Path) -> None:
        (out / "bin").mkdir()
        official.fetch(server, list(self.programs), out / "bin")

    def build(self, out: Path, mirrors: Sources) -> None:
        # Builds that start together would each compile Go's own library. The first does so while the others download.
        if _first_build.acquire(blocking=False):
            self.go("build", "net/http", env=self.environment(mirrors))
        env = self.environment(mirrors) | {"CGO_ENABLED": str(int(self.cgo))}
        # NVIDIA's programs load the driver's library after they have started, so its symbols must be bound late.
        # Most linkers do that unasked, and so the flag is no part of the key.
        binding = " -extldflags=-Wl,-z,lazy" * self.cgo
        tags = ",".join(filter(None, [self.tags, "" if self.cgo else PURE_GO_TAGS, omitting_tag(self.name)]))
        flags = [f"-tags={tags}", f"-ldflags=-s -w {self.link_flags}{binding}", *compiler_flags(self.name)]
        for name, package in self.programs.items():
            self.go("build", *flags, "-o", out / "bin" / name, package, env=env)


@dataclass(frozen=True)
class OperatorManifests(GoModule):
    """Generates an operator's CRDs, role and webhooks from its source with controller-gen, as upstream does."""

    packages: str

    def key_inputs(self) -> dict[str, object]:
        return super().key_inputs() | {"packages": self.packages}

    def build(self, out: Path, mirrors: Sources) -> None:
        generators = ["crd:generateEmbeddedObjectMeta=true,maxDescLen=0", f"rbac:roleName={self.name}", "webhook"]
        words = ["tool", "controller-gen", *generators, f"paths={self.packages}", f"output:dir={out}"]
        self.go(*words, env=self.environment(mirrors))
        _save_as_json(out, _documents(out))

    def _download(self, official: UpstreamBuild, server: str, out: Path) -> None:
        official.fetch(server, [], out)
        _save_as_json(out, _without_descriptions(_documents(out)))


def _documents(folder: Path) -> list[object]:
    texts = (file.read_text("utf-8") for file in sorted(folder.glob("*.yaml")))
    return [each for text in texts for each in yaml.load_all(text, yaml.CSafeLoader) if each]


def _save_as_json(folder: Path, documents: object) -> None:
    """As JSON the manifests load in milliseconds. As YAML the CRDs take seconds at every `up` that applies them."""
    (folder / "manifests.json").write_text(json.dumps(documents))


def _without_descriptions(value: object) -> object:
    """Descriptions are three quarters of the official CRDs, and generated ones have none."""
    if isinstance(value, list):
        return [_without_descriptions(item) for item in value]
    if isinstance(value, dict):
        kept = (key for key, item in value.items() if not (key == "description" and isinstance(item, str)))
        return {key: _without_descriptions(value[key]) for key in kept}
    return value
