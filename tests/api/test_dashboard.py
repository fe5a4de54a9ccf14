"""The dashboard in Debian's Chromium, on the real API server and controller."""

import json
import re
import socket
import socketserver
import threading
from base64 import b64encode
from contextlib import contextmanager, suppress
from select import select

import pytest
import yaml
from playwright.sync_api import expect

from tests.api.control_plane import ADDRESS, PORT
from tests.api.project import TRAINS
from tests.api.test_team_policies import member  # noqa: F401 (a fixture)
from tests.browser import chromium, dashboard, opened
from trainyard.common.api.run import status_of
from trainyard.common.kube.kinds import NODE, RUN, SECRET

MARKUP = "<img src=x onerror=alert(1)>"
PASSWORD = "only-for-the-run"


@pytest.fixture(scope="module")
def browser(kubelet):
    with chromium() as started:
        yield started


def region(page, name):
    return page.get_by_role("region", name=name, exact=True)


def click(page, role, name):
    page.get_by_role(role, name=name, exact=True).first.click()


@contextmanager
def no_frames(page):
    """Holds the page's frames back, as a busy browser does between two keys."""
    page.evaluate("""() => {
        const ask = requestAnimationFrame, held = [];
        window.requestAnimationFrame = (each) => held.push(each);
        window.releaseFrames = () => {
            window.requestAnimationFrame = ask;
            for (const each of held) requestAnimationFrame(each);
        };
    }""")
    yield
    page.evaluate("releaseFrames()")


def test_a_stacks_runs_are_seen_understood_and_acted_on(me, browser):
    me.submit(
        bert=TRAINS | {"nodes": 2, "gpus": 1, "spread": True, "retries": 1},
        score=TRAINS | {"after": ["bert"]},
        sweep=TRAINS | {"matrix": {"LR": [0.1, 0.2]}},
    )
    with dashboard(me.root, "-s", "mine") as address, opened(browser, address) as page:
        expect(region(page, "Hosts").get_by_role("link", name="bert")).to_have_count(2)
        assert "token" not in page.url
        page.evaluate("window.isFirstLoad = true")
        check_sweep(me, page)
        check_run(me, page)
        check_log(me, page)
        check_files(me, page)
        check_actions(me, page)
        assert page.evaluate("[window.isFirstLoad, document.querySelectorAll('main img').length]") == [True, 0]
        check_addresses_on_a_phone(page)


def check_sweep(me, page):
    for name, loss in (("sweep-lr-0p1", 0.5), ("sweep-lr-0p2", 0.25)):
        lines = [
            "trainyard-metric step=1 loss=1",
            f"trainyard-metric step=2 loss={loss}",
            f"trainyard-result loss={loss}",
        ]
        me.kubelet.prints(me.pods(name)[0], *lines)
        me.finish(name)
    click(page, "link", "Runs")
    expect(page.locator("tr.group .disclose")).to_have_count(2)
    expect(page.locator("tr.chain a.name")).to_have_text(["bert", "score"])
    page.keyboard.press("/")
    page.keyboard.type("succeeded")
    expect(page.locator("tbody a.name")).to_have_count(2)
    click(page, "button", "Run")
    click(page, "button", "Run")
    expect(page.locator("tbody a.name")).to_have_text(["sweep-lr-0p2", "sweep-lr-0p1"])
    page.get_by_label("Choose sweep", exact=True).press("Space")
    page.get_by_role("link", name="Compare 2").press("Enter")
    expect(region(page, "Results").locator("tbody tr").first).to_contain_text("sweep-lr-0p2best")
    expect(region(page, "What differs")).to_contain_text("env.LR0.20.1")
    expect(page.locator(".scatterlayer .trace")).to_have_count(2)


def check_run(me, page):
    page.get_by_role("link", name="Overview").click()
    region(page, "Hosts").get_by_role("link", name="bert").first.click()
    expect(page.get_by_text("No curves yet")).to_be_visible()
    me.kubelet.exit(me.pods("bert")[1], 1)
    expect(region(page, "Timeline")).to_contain_text("Last fault")
    me.reaches("bert", "Running")
    for step, value in ((1, 3), (2, 0.125)):
        me.kubelet.prints(me.pods("bert")[0], f"trainyard-metric {json.dumps({'step': step, MARKUP: value})}")
        expect(page.locator("figure", has_text=MARKUP).locator(".legend b")).to_have_text(str(value))
    expect(page.locator(".scatterlayer .point")).to_have_count(2)
    expect(region(page, "Hosts").locator("tbody tr")).to_have_count(2)
    expect(region(page, "Timeline")).to_contain_text("Training")


def check_log(me, page):
    master, worker = me.pods("bert")
    me.kubelet.prints(master, *(f"line {number}" for number in range(900)))
    click(page, "link", "Log")
    lines = region(page, "Log").locator(".line span")
    expect(lines.last).to_have_text("line 899")
    me.kubelet.prints(worker, f"\x1b[31m{MARKUP}\x1b[0m")
    expect(lines.last).to_have_text(MARKUP)
    expect(lines.last).to_be_in_viewport()
    assert lines.count() < 100
    with no_frames(page):
        page.get_by_label("Search the log").fill("LINE 12")
        page.keyboard.press("Enter")
    expect(page.get_by_text("1 of 11 matching lines")).to_be_visible()
    expect(page.locator(".line.current span")).to_have_text("line 12")
    expect(page.locator(".line.current")).to_be_in_viewport()
    page.get_by_label("Rank").select_option("1")
    expect(lines.last).to_have_text(MARKUP)
    expect(page.get_by_text("0 matching lines")).to_be_visible()


def check_files(me, page):
    store, uid = me.kubelet.plane.folder / "store/files", me.kube.get(RUN, "bert", me.namespace)["metadata"]["uid"]
    (folder := store / uid / "1/copied/out").mkdir(parents=True)
    (folder / MARKUP).write_text("weights")
    (store / uid / "beside").write_text("not the attempt's")
    click(page, "link", "Files")
    click(page, "link", "out")
    with page.expect_download() as started:
        click(page, "button", f"Download {MARKUP}")
    assert started.value.path().read_text() == "weights"
    assert page.request.get(started.value.url).status == 404  # the link works once
    ask = """async (path) => {
        const { task } = await import("/static/live.js"), state = task("/runs/bert/download", { path });
        while (!state.done) await new Promise((wake) => setTimeout(wake, 20));
        return state.error;
    }"""
    for path in ("../beside", "out/../../../beside", str(store / uid / "beside")):
        assert "must be a path below the run's working folder" in page.evaluate(ask, path)


def check_actions(me, page):
    click(page, "button", "Stop")
    expect(page.get_by_role("button", name="Cancel")).to_be_focused()  # the dialog opens with the next frame
    page.keyboard.press("Enter")
    expect(page.get_by_role("dialog")).to_have_count(0)
    assert "stoppedAttempt" not in me.kube.get(RUN, "bert", me.namespace)["spec"]
    for verb, said in (("Stop", "bert is stopped"), ("Resume", "Started attempt 2 of bert")):
        click(page, "button", verb)
        click(page.get_by_role("dialog"), "button", verb)
        expect(page.get_by_role("dialog")).to_contain_text(said)
        page.keyboard.press("Escape")
    assert me.kube.get(RUN, "bert", me.namespace)["spec"]["resumes"]
    me.reaches("bert", "Running")
    click(page, "link", "Overview")
    me.kubelet.lose("node2")
    expect(region(page, "Needs attention")).to_contain_text(re.compile("node2.*It has stopped answering.*Fix"))


def check_addresses_on_a_phone(page):
    page.set_viewport_size({"width": 400, "height": 800})
    page.emulate_media(color_scheme="dark")
    views = {
        "/": "node1",
        "/runs?state=Succeeded": "sweep-lr-0p1",
        "/runs/bert/log?attempt=1": "line 899",
        "/runs/bert/declaration": "retries: 1",
        "/runs/none": "The cluster has no run 'none'",
        "/compare?run=sweep": "By the lowest loss",
        "/usage?period=day": "The largest runs",
        "/federations": "No federation",
        "/machines": "You have no dev machine",
        "/submit": "Also write it into the stack mine",
    }
    for path, text in views.items():
        page.goto(path)
        expect(page.get_by_role("main")).to_contain_text(text)
        assert page.evaluate("document.documentElement.scrollWidth") == 400, path
    assert page.evaluate("getComputedStyle(document.body).backgroundColor") == "rgb(13, 15, 20)"


@contextmanager
def relay(is_cut):
    """Gives the port of a way to the API server, which drops all connections while the event is set."""

    class Handler(socketserver.BaseRequestHandler):
        def handle(self):
            with socket.create_connection((ADDRESS, PORT), 10) as server, suppress(OSError):
                other = {server: self.request, self.request: server}
                while not is_cut.is_set():
                    for ready in select(list(other), [], [], 0.1)[0]:
                        if not (data := ready.recv(2**16)):
                            return
                        other[ready].sendall(data)

    with socketserver.ThreadingTCPServer((ADDRESS, 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        try:
            yield server.server_address[1]
        finally:
            is_cut.set()
            server.shutdown()


def test_a_member_submits_from_the_form_and_may_do_no_more_than_the_commands(
    nodes,
    namespace,
    member,  # noqa: F811
    browser,
    tmp_path,
):
    (folder := tmp_path / "work").mkdir()
    (folder / "train.py").write_text("print(1)\n")
    access, is_cut, answers = json.loads((tmp_path / "eve").read_text()), threading.Event(), []
    is_cut.set()
    with relay(is_cut) as port:
        access["clusters"][0]["cluster"]["server"] = f"https://{ADDRESS}:{port}"
        access["contexts"][0]["context"]["namespace"] = namespace
        (file := tmp_path / "eve.access").write_text(json.dumps(access))
        with dashboard(folder, "--access", file, HF_TOKEN=PASSWORD) as address, opened(browser, address) as page:
            page.on("requestfinished", lambda request: answers.append(request.response()))
            expect(page.get_by_role("heading", name="The cluster does not answer")).to_be_visible()
            is_cut.clear()
            expect(page.get_by_text("Nothing needs attention.")).to_be_visible()
            entry = submit_from_the_form(page)
            expect(page.locator("header .badge")).to_have_text("Running")
            run = nodes.kube.get(RUN, "eve-first", namespace)
            assert (run["spec"]["owner"], entry) == ("one-off:eve", {"first": run["spec"]["origin"]["written"]})
            click(page, "link", "Declaration")
            expect(region(page, "Declaration")).to_contain_text("HF_TOKEN")

            nodes.kube.create(
                RUN.new("theirs", namespace, spec=run["spec"] | {"owner": "one-off:bob", "person": "bob"})
            )
            nodes.kube.merge(NODE.new("node2"), {"spec": {"unschedulable": True}})
            click(page, "link", "Overview")
            expect(page.get_by_role("article", name="node2")).to_contain_text("Cordoned")
            expect(region(page, "Hosts")).to_contain_text("eve-first")
            click(page, "link", "Runs")
            click(page, "link", "theirs")
            expect(page.get_by_role("button", name="Stop")).to_be_disabled()
            page.get_by_role("button", name="Stop").evaluate("button => button.onclick()")
            click(page.get_by_role("dialog"), "button", "Stop")
            expect(page.get_by_role("dialog")).to_contain_text("no other person may change")
            assert status_of(nodes.kube.get(RUN, "theirs", namespace))["state"] != "Stopped"

            sent = "".join(each.text() for each in list(answers) if "/api/" in each.url and each.ok)
            assert ("HF_TOKEN" in sent, PASSWORD in sent, access["users"][0]["user"]["token"] in sent) == (
                True,
                False,
                False,
            )
            is_cut.set()
            expect(page.get_by_text("What you see may be out of date")).to_be_visible()
            expect(page.get_by_role("heading", name="theirs", exact=True)).to_be_attached()
    assert b64encode(PASSWORD.encode()).decode() in json.dumps(member.find(SECRET, namespace))


def submit_from_the_form(page):
    click(page, "link", "New run")
    typed = {"Command": "python train.py", "Image": "stand-in/trains", "Name": "first", "Secret variables": "HF_TOKEN"}
    for label, text in (typed | {"GPUs for each": "two"}).items():
        page.get_by_label(label, exact=True).fill(text)
    expect(page.get_by_label("GPUs for each")).to_have_attribute("aria-invalid", "true")
    expect(page.get_by_role("button", name="Submit run")).to_be_disabled()
    page.get_by_label("GPUs for each").fill("1")
    expect(region(page, "Check and forecast")).to_contain_text("It starts now.")
    entry = yaml.safe_load(region(page, "Entry for trainyard:runs").locator("pre").inner_text())
    page.keyboard.press("Enter")
    return entry
