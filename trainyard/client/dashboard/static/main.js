// The frame around the views, and which view an address shows.

import { followLinks } from "./address.js";
import { forgetRemovedPlots } from "./chart.js";
import { h, render } from "./dom.js";
import { icon } from "./icons.js";
import { drawIfDue, drawWith, live, redraw, takeToken } from "./live.js";
import { button, empty, loading, notice } from "./parts.js";
import { compareView } from "./views/compare.js";
import { federationsView } from "./views/federations.js";
import { machinesView } from "./views/machines.js";
import { overviewView } from "./views/overview.js";
import { runView } from "./views/run.js";
import { runsView } from "./views/runs.js";
import { submitView } from "./views/submit.js";
import { usageView } from "./views/usage.js";

// Each of these functions returns the one that draws the view, and holds what the view remembers meanwhile.
const VIEWS = {
  "": ["Overview", overviewView],
  runs: ["Runs", runsView],
  compare: ["Compare", compareView],
  usage: ["Usage", usageView],
  federations: ["Federations", federationsView],
  machines: ["Machines", machinesView],
  submit: ["Submit", submitView],
};
const THEMES = ["system", "light", "dark"];
let shown = {};

function currentView() {
  const [, section, run] = location.pathname.split("/").map(decodeURIComponent);
  const key = `${section}/${run ?? ""}`;
  if (shown.key !== key) {
    shown = { key, section, draw: run ? runView(run) : VIEWS[section][1]() };
    document.title = `${run ?? VIEWS[section][0]} · trainyard`;
  }
  return shown;
}

function themeButton() {
  const theme = (document.documentElement.dataset.theme = localStorage.getItem("theme") ?? "system");
  const next = () => localStorage.setItem("theme", THEMES[(THEMES.indexOf(theme) + 1) % THEMES.length]);
  return button("", next, {
    symbol: "theme",
    class: "quiet",
    title: `Theme: ${theme}`,
    "aria-label": `Theme: ${theme}`,
  });
}

function sidebar(section, state, problem) {
  const link = ([name, [title]]) =>
    (name !== "federations" || state?.hasFederations || section === name) &&
    h(
      "a",
      { key: name, href: `/${name}`, "aria-current": name === section ? "page" : undefined },
      icon(name || "overview"),
      h("span", title),
    );
  const place = [state?.stack, state?.namespace].filter(Boolean).join(" · ");
  return h(
    "aside.side",
    h(
      "a.brand",
      { href: "/" },
      h("img", { src: "/static/icon.svg", alt: "" }),
      h("div", h("b", "trainyard"), h("span.faint.small", place)),
    ),
    h("nav", { "aria-label": "Views" }, Object.entries(VIEWS).map(link)),
    h(
      "footer",
      h(
        "div",
        h("b", state?.person),
        h("span.pulse.small", { class: problem ? "bad" : "good" }, problem ? "Not connected" : "Live"),
      ),
      themeButton(),
    ),
  );
}

function content(view, state, error) {
  if (error?.status === 401) return h(".card", empty("warning", "This page has no valid token", error.message));
  const problem = error?.message ?? state?.problem;
  if (problem && !state?.hasData) {
    const title = error
      ? "No connection"
      : `The cluster ${problem.includes("answer") ? "does not answer" : "cannot be read"}`;
    return h(".card", empty("warning", title, problem, h("p.faint", "This page keeps trying.")));
  }
  // The view is drawn in any case, so that it asks for its data at once.
  const body = view.draw(state ?? {});
  if (!state?.isLoaded) return h(".card", loading("Asking the cluster"));
  return [
    problem &&
      notice("bad", `${problem.replace(/\.?$/, ".")} What you see may be out of date. This page keeps trying.`),
    body,
  ];
}

function drawPage() {
  const { data: state, error } = live("/state", { every: 1000 });
  const view = currentView();
  const skip = (event) => {
    event.preventDefault();
    document.querySelector("main").focus();
  };
  render(document.getElementById("app"), [
    h("a.skip", { href: "#main", onclick: skip }, "Skip to the content"),
    sidebar(view.section, state, error || state?.problem),
    h("main", { id: "main", tabindex: -1 }, h(".stack", { key: view.key }, content(view, state, error))),
  ]);
  forgetRemovedPlots();
}

function focusSearch(event) {
  const field = document.querySelector("main input[type=search]");
  if (event.key !== "/" || !field || event.target.closest("input, textarea, select")) return;
  event.preventDefault();
  field.focus();
}

takeToken();
followLinks();
drawWith(drawPage);
addEventListener("hashchange", takeToken);
addEventListener("keydown", focusSearch);
// Handlers come from the last drawing, and two keys can be pressed within one frame.
for (const name of ["keydown", "pointerdown"]) addEventListener(name, drawIfDue, true);
// A handler only changes what its view remembers. The page is drawn again after each of these events.
for (const name of ["cancel", "click", "hashchange", "input", "keydown", "resize"])
  addEventListener(name, redraw, true);
addEventListener("scroll", () => document.querySelector(".plot") && redraw()); // charts are drawn when they come into view
setInterval(redraw, 1000); // for the times that count up
redraw();
