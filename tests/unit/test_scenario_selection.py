import os
import subprocess

from tests.lab.selection import MINUTES, SCENARIOS, Scenario, choose, module_of, recent_changes
from tests.workspace import CHECKOUT

TABLE = {
    "first": Scenario(MINUTES - 1, "roles/first"),
    "second": Scenario(MINUTES - 1, "roles/second shared"),
    "short": Scenario(1, "roles/short"),
    "untimed": Scenario(None, "shared"),
}


def test_the_table_has_every_scenario_and_each_word_is_in_some_path():
    listed = {CHECKOUT / module_of(name) for name in (*SCENARIOS, "rounds", "spine")}
    assert set(CHECKOUT.glob("tests/lab/**/test_*.py")) == listed
    paths = " ".join(
        str(path) for top in ("trainyard", "playbooks", "images", "jobs") for path in CHECKOUT.glob(f"{top}/**/*")
    )
    assert {word for each in SCENARIOS.values() for word in each.paths.split() if word not in paths} == {"site.yml"}


def test_what_a_change_affects_comes_first_whatever_the_turn():
    for file in ("playbooks/roles/second/tasks/main.yml", "trainyard/shared.py", "tests/lab/test_second.py"):
        assert {tuple(choose({file}, turn, TABLE)) for turn in range(3)} == {("second", "short")}


def test_with_no_such_change_each_gets_its_turn():
    assert [choose({"docs/shared.md"}, turn, TABLE)[0] for turn in range(4)] == ["first", "second", "short", "first"]


def test_a_scenario_that_is_too_long_runs_its_opening():
    table = TABLE | {"long": Scenario(MINUTES + 1, "roles/long", opening=(3, MINUTES - 1))}
    assert choose({"playbooks/roles/long/tasks/main.yml"}, 0, table) == ["long:3", "short"]


def test_a_folders_helpers_affect_each_of_its_modules():
    table = TABLE | {"runs/why": Scenario(MINUTES, "why")}
    assert choose({"tests/lab/runs/conftest.py"}, 0, table) == ["runs/why"]
    assert choose({"tests/lab/runs/test_life.py"}, 0, table) == ["first", "short"]


def test_recent_changes_go_by_the_commits_own_times_and_not_by_the_working_tree(tmp_path):
    def git(*words, **env):
        subprocess.run(
            ["git", "-c", "user.name=a", "-c", "user.email=a@a", *words],
            cwd=tmp_path,
            env=os.environ | env,
            check=True,
            timeout=30,
        )

    git("init", "--quiet")
    for name, hour in {"old": "01", "recent": "10", "last": "12"}.items():
        (tmp_path / name).touch()
        git("add", name)
        git("commit", "--quiet", "--message=a", GIT_AUTHOR_DATE=f"2020-01-01T{hour}:00:00Z")
    (tmp_path / "old").write_text("not committed")
    assert recent_changes(tmp_path) == ({"recent", "last"}, 3)
