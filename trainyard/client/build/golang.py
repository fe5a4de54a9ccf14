"""Programs built from Go modules. Each is a module of our own whose go.sum pins the upstream one."""

import json
import os
import threading
from dataclasses import dataclass
from pathlib import Path

import yaml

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
    """Runs Go in a module's folder, for the recipes that derive from it."""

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


@dataclass(frozen=True)
class GoProgram(GoModule):
    """Compiles programs into `bin/`, or downloads their official build."""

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

    @property
    def is_official(self) -> bool:
        """Returns whether the cache holds the upstream project's own build."""
        return (self.folder / _OFFICIAL_MARK).exists()

    def official_server(self, mirrors: Sources) -> str | None:
        """Returns the server that the programs would come from, or None if they would be compiled."""
        if mirrors.proxy:
            use_proxy(mirrors.proxy)
        return OFFICIAL[self.name].server(mirrors) if self.name in OFFICIAL else None

    def fetch_official(self, mirrors: Sources, report: Report) -> bool:
        if not (official := OFFICIAL.get(self.name)):
            return False
        if not (server := official.server(mirrors)):
            if official.pin and may_try_public_servers(mirrors):
                report(f"{official.home} is out of reach, so {self.name} is compiled.")
            return False

        def fetch(out: Path) -> None:
            (out / _OFFICIAL_MARK).touch()
            (out / "bin").mkdir()
            official.fetch(server, list(self.programs), out / "bin")

        try:
            cached(self, fetch, report, " from its official release")
        except TrainyardError as error:
            report(f"{error}\nCompiling {self.name} instead.")
        return self.folder.is_dir()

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
        # As JSON they load in milliseconds; as YAML the CRDs take seconds at every `up` that applies them.
        documents = [each for file in sorted(out.glob("*.yaml")) for each in yaml.safe_load_all(file.read_text())]
        (out / "manifests.json").write_text(json.dumps([each for each in documents if each]))
