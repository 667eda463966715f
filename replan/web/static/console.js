// Keeps the page live. A new version is merged into the one on screen, so focus, scroll and typing stay as they are.
"use strict";

const PAUSE = 250; // milliseconds between two looks at the server
const UNITS = [["day", 86400], ["hour", 3600], ["minute", 60]];
const relative = new Intl.RelativeTimeFormat("en", { style: "short" });
const byId = (id) => document.getElementById(id);

function spellTimes(root) {
  for (const time of root.querySelectorAll("time")) {
    const at = new Date(time.dateTime);
    const seconds = (at - Date.now()) / 1000;
    const [unit, size] = UNITS.find(([, size]) => Math.abs(seconds) >= size) ?? [];
    const ago = unit ? relative.format(Math.trunc(seconds / size), unit) : seconds > 1 ? "within a minute" : "just now";
    const text = "ago" in time.dataset ? ago : at.toLocaleTimeString([], { hour12: false });
    if (time.textContent !== text) Object.assign(time, { textContent: text, title: at.toLocaleString() });
  }
}

const MERGING = {
  beforeNodeMorphed: (old, next) => !old.hasAttribute?.("data-keep") && !old.isEqualNode(next),
  beforeAttributeUpdated: (name) => !["open", "style"].includes(name),
  beforeNodeRemoved(old) {
    // An escalation that someone else has closed stays for as long as an answer to it is being written.
    if (!old.matches?.("[data-linger]:has(form[data-begun])")) return true;
    old.classList.add("gone");
    return false;
  },
};

function merge(html) {
  const next = new DOMParser().parseFromString(html, "text/html");
  const log = byId("live-log");
  const following = !log || log.scrollHeight - log.scrollTop - log.clientHeight < 24;
  document.title = next.title;
  spellTimes(next);
  Idiomorph.morph(byId("page"), next.getElementById("page"), { callbacks: MERGING });
  htmx.process(byId("page"));
  if (following) byId("live-log")?.scrollTo(0, 1e9);
  dispatchEvent(new Event("merged"));
}

function warn(text) {
  if (byId("offline").textContent !== text) Object.assign(byId("offline"), { textContent: text, hidden: !text });
}

let looks = 0;
async function refresh() {
  const look = ++looks;
  try {
    const headers = { "X-Version": byId("page").dataset.version };
    const response = await fetch(location.href, { headers, signal: AbortSignal.timeout(30000) });
    const html = await response.text();
    if (look !== looks) return; // a later look has overtaken it
    if (response.redirected) return warn("Your login has ended, so this page is not live. Reload it to log in.");
    if (!response.ok) return warn(`This page is not live: the console answered with status ${response.status}.`);
    warn("");
    if (html) merge(html);
  } catch (error) {
    if (!["TypeError", "TimeoutError"].includes(error.name)) throw error;
    warn("This page is not live: the console cannot be reached. Trying again.");
  }
}

async function keepLive() {
  const began = performance.now();
  try {
    await refresh();
  } finally {
    // A tab in the background looks seldom, to keep the count in its title true.
    const pause = document.hidden ? 10000 : Math.min(Math.max(PAUSE, (performance.now() - began) / 2), 2000);
    clearTimeout(keepLive.timer);
    keepLive.timer = setTimeout(keepLive, pause);
  }
}

addEventListener("click", async (event) => {
  if (event.target.matches("[data-dismiss]")) return event.target.closest("[data-linger]").remove();
  const link = event.target.closest("a[data-soft]");
  if (!link || link.pathname !== location.pathname || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  const wasOpen = document.querySelector(".node[aria-current]");
  history.pushState(null, "", link.href);
  clearTimeout(keepLive.timer);
  await keepLive();
  document.querySelector(".panel > header")?.scrollIntoView({ block: "nearest" });
  (document.querySelector(".panel") ?? wasOpen)?.focus({ preventScroll: true });
});

addEventListener("input", ({ target: { form } }) => {
  if (!form) return;
  form.dataset.begun = "";
  if (!("filter" in form.dataset)) return;
  history.replaceState(null, "", `?${new URLSearchParams(new FormData(form))}`);
  refresh();
});
addEventListener("focusin", ({ target: { form } }) => {
  if (form) form.dataset.begun = "";
});

addEventListener("keydown", (event) => {
  const typing = event.target.matches("input, textarea");
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) event.target.form?.requestSubmit();
  if (event.key === "Escape" && !typing && !document.querySelector(":popover-open")) byId("close-panel")?.click();
  if (event.key === "/" && !typing && document.querySelector("[type=search]")) {
    event.preventDefault();
    document.querySelector("[type=search]").focus();
  }
});

addEventListener("htmx:beforeSwap", ({ detail }) => {
  if (new URL(detail.xhr.responseURL).pathname !== "/login") return;
  Object.assign(detail, { shouldSwap: false, isError: true });
  warn("Your login has ended, so nothing was sent. Reload the page to log in.");
});
addEventListener("htmx:sendError", ({ detail }) => {
  detail.target.textContent = "The console cannot be reached. Look at the run before you send this again.";
});
addEventListener("htmx:afterRequest", ({ detail: { elt: form, successful, xhr } }) => {
  if (!form.matches("form") || !successful || !xhr.getResponseHeader("HX-Retarget")) return;
  form.reset();
  form.closest("[popover]")?.hidePopover();
  form.closest(".gone")?.remove();
  delete form.dataset.begun;
  refresh();
});

spellTimes(document);
setInterval(() => spellTimes(document), 10000);
if (byId("page").dataset.version) {
  addEventListener("popstate", refresh);
  document.addEventListener("visibilitychange", () => document.hidden || keepLive());
  byId("live-log")?.scrollTo(0, 1e9);
  document.querySelector(".panel")?.scrollIntoView({ block: "nearest" });
  keepLive.timer = setTimeout(keepLive, PAUSE);
}
