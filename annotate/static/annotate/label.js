// The labelling page: shows an item, takes its answers, and hands them to the outbox.

import { Outbox, Unreachable, attempt, call } from "./outbox.js";
import { Questions, element } from "./questions.js";

const $ = (id) => document.getElementById(id);
const setup = JSON.parse($("setup").textContent);
const outbox = new Outbox(setup.outbox);
const questions = new Questions($("questions"), setup.questions, submit);

const STOP_TITLES = { finished: "All done", daily_cap: "Enough for today", paused: "Paused" };
const IDLE_IS_A_BREAK = 5 * 60_000;

const past = []; // Finished work, newest first.
let back = -1; // The index in `past` of what is on screen; -1 for `offer`.
let offer = null; // The server's latest word; null while work is on its way there.
let shown = null;
let shownAt = 0;
let lesson = false; // A practice item's feedback is on screen.
let sending = false;
let trouble = "";
let retry;
let failures = 0;
let workingSince = Date.now();
let lastAnswerAt = Date.now();

// Talking to the server

async function send() {
  if (sending) return;
  sending = true;
  clearTimeout(retry);
  showStatus();
  try {
    let next = null;
    for (let request; (request = outbox.waiting[0]); outbox.remove(request)) {
      const url = `/api/v1/assignments/${request.assignment}/${request.action}/`;
      const { ok, data } = await call("POST", url, request.body);
      next = ok ? data.next : null;
      if (!ok) refused(request, data.detail ?? JSON.stringify(data));
      if (data.feedback && shown?.assignment === request.assignment) teach(data.feedback);
    }
    next ??= (await call("POST", setup.nextUrl)).data;
    if (failures) trouble = "";
    failures = 0;
    if (!outbox.waiting.length) accept(next);
  } catch (error) {
    if (!(error instanceof Unreachable)) throw error;
    trouble = error.message;
    retry = setTimeout(send, Math.min(500 * 2 ** failures++, 5000));
  } finally {
    sending = false;
    showStatus();
  }
  if (!failures && outbox.waiting.length) send();
}

function refused({ assignment }, message) {
  trouble = `That answer was not saved: ${message} If the questions have changed, reload the page.`;
  const index = past.findIndex((work) => work.assignment === assignment);
  if (index >= 0 && back < 0 && past.splice(index, 1)[0].isNew) setup.done--;
}

function accept(next) {
  const revised = next.rubric_version > setup.rubricVersion;
  if (revised && lesson) return (offer = next); // The feedback is read first.
  if (revised || ["consent", "guidelines"].includes(next.why)) return location.reload();
  if (next.why === "nothing_yet" && shown === offer && shown?.reason === next.reason) return;
  Object.assign(next, next.earlier);
  if (!offer || offer.assignment !== next.assignment || !next.assignment) offer = next;
  if (back < 0 && !lesson && shown !== offer) show(offer);
}

// Acting on the item on screen

function submit() {
  if (!canAnswer()) return;
  const label = { answers: questions.answers, note: $("note").value, flagged: !!shown.flagged };
  const seconds = (Date.now() - shownAt) / 1000;
  outbox.add(shown.assignment, "label", { ...label, seconds, rubric_version: setup.rubricVersion });
  const isNew = !shown.practice && !shown.labelled;
  if (isNew) setup.done++;
  finish({ ...structuredClone(label), labelled: true, isNew });
}

function skip(reason) {
  $("skipping").close();
  outbox.add(shown.assignment, "skip", { reason });
  finish({ answers: null });
}

function finish(work) {
  trouble = failures ? trouble : "";
  attempt(() => sessionStorage.removeItem(setup.outbox));
  Object.assign(shown, work);
  if (back < 0) {
    const twin = past.findIndex(({ assignment }) => assignment === shown.assignment);
    if (twin >= 0) past.splice(twin, 1);
    if (!shown.practice) past.unshift(shown);
    offer = null;
    $("questions").inert = true;
  } else {
    go(-1);
  }
  remindToRest();
  send();
}

function canAnswer() {
  return isOpen() && $("reveal").hidden;
}

function isOpen() {
  return !!shown?.assignment && !$("questions").inert;
}

async function go(index) {
  if (lesson) return;
  if (index >= past.length) {
    const before = Math.min(...past.map(({ assignment }) => assignment));
    const reply = await call("GET", `${setup.pastUrl}?before=${before}`).catch(() => null);
    for (const work of reply?.data.results ?? []) {
      if (past.some(({ assignment }) => assignment === work.assignment)) continue;
      past.push({ ...work, labelled: !!work.answers });
    }
  }
  if (index < -1 || index >= past.length) return;
  if (shown && shown === offer) Object.assign(offer, draft());
  back = index;
  show(past[index] ?? offer);
}

function draft() {
  const { assignment, flagged } = shown;
  return { assignment, flagged, answers: questions.answers, note: $("note").value, version: setup.rubricVersion };
}

function keepDraft() {
  if (!isOpen() || shown !== offer) return;
  attempt(() => sessionStorage.setItem(setup.outbox, JSON.stringify(draft())));
}

function remindToRest() {
  const now = Date.now();
  if (now - lastAnswerAt > IDLE_IS_A_BREAK) workingSince = now;
  lastAnswerAt = now;
  if (setup.breakMinutes && now - workingSince > setup.breakMinutes * 60_000) {
    $("rest").hidden = false;
    workingSince = now;
  }
}

// Drawing

function show(work) {
  shown = work;
  shownAt = Date.now();
  $("task").hidden = !work?.assignment;
  $("stop").hidden = !work || !!work.assignment;
  $("forward").hidden = back < 0;
  for (const id of ["skip", "flag", "add-note"]) $(id).disabled = !work?.assignment;
  if (!work) return;
  if (!work.assignment) return showStop(work);
  const kept = attempt(() => JSON.parse(sessionStorage.getItem(setup.outbox)));
  if (kept?.assignment === work.assignment && back < 0) {
    // A draft's answers may not fit a rubric that has changed since, but its note still does.
    const answers = (kept.version ?? 1) === setup.rubricVersion ? kept.answers : work.answers;
    Object.assign(work, kept, { answers });
  }
  $("task").dataset.assignment = work.assignment;
  $("mode").hidden = !work.practice && !work.earlier && back < 0;
  $("mode").textContent = work.practice
    ? "Practice: you will see the right answer afterwards."
    : back < 0
      ? "You have seen this one. It is asked again because the guidelines have changed."
      : `${back + 1} back${work.labelled ? "" : ", skipped"}. Answer again to correct it.`;
  $("item").replaceChildren(...drawItem(work.item));
  $("note").value = work.note ?? "";
  $("note-field").hidden = !work.note;
  $("feedback").hidden = true;
  $("skip").disabled = back >= 0;
  setFlag(!!work.flagged);
  veil(setup.blur);
  $("questions").inert = false;
  questions.show(work.answers, back < 0 && !!work.earlier);
  $("item").focus({ preventScroll: true });
  scrollTo(0, 0);
}

function drawItem({ prompt, response, turns, meta }) {
  const parts = turns?.map(({ role, content }) => [role, content]) ?? [["Prompt", prompt]];
  if (response !== null) parts.push(["Response", response]);
  const drawn = parts.map(([role, text]) =>
    element(
      "div",
      { className: ["Response", "assistant"].includes(role) ? "turn reply" : "turn" },
      element("span", { className: "eyebrow" }, role),
      element("div", { className: "text", dir: "auto" }, text),
    ),
  );
  const facts = Object.entries(meta ?? {}).map(([name, value]) => `${name}: ${value}`);
  if (facts.length) drawn.push(element("div", { className: "turn help" }, facts.join(" · ")));
  return drawn;
}

// A triage starts its next batch by itself. A hidden tab takes no item, as nobody would label it.
let lookAgain;
function waitForItems() {
  clearTimeout(lookAgain);
  lookAgain = setTimeout(() => {
    if (shown?.why !== "nothing_yet") return;
    if (!document.hidden) send();
    waitForItems();
  }, 3000);
}

function showStop({ why, reason, code, return_url }) {
  $("stop-title").textContent = STOP_TITLES[why] ?? (why === "nothing_yet" ? "Nothing yet" : "Thank you");
  $("stop-reason").textContent = reason;
  $("stop-code").hidden = $("stop-return").hidden = !code;
  $("stop-code").firstElementChild.textContent = code ?? "";
  $("stop-return").href = return_url ?? "";
  $("stop-consent").hidden = why !== "declined";
  $("stop-again").hidden = !!code || !(why in STOP_TITLES || why === "nothing_yet");
  if (why === "nothing_yet") waitForItems();
  if (why === "finished") setup.goal = setup.done;
  $("stop").focus();
}

function teach({ right, expected, explanation }) {
  const titles = setup.questions.flatMap(({ key, options }) =>
    options.filter((o) => [expected[key]].flat().includes(o.key)).map((o) => o.text || o.key),
  );
  lesson = true;
  $("feedback").className = `notice ${right ? "success" : "warning"}`;
  $("feedback").replaceChildren(
    element("strong", {}, `${right ? "Right" : "Not quite. The answer is"}: ${titles.join(" · ")}`),
    element("div", { className: "text" }, explanation),
  );
  $("feedback").hidden = false;
  showGo();
  $("go").focus();
}

function showGo() {
  $("go").hidden = !lesson && !questions.needsEnter && back < 0;
  $("go-text").textContent = lesson || back < 0 ? "Continue" : "Save";
}

function showStatus() {
  const unsent = outbox.waiting.length;
  const inSight = setup.goal && setup.goal >= setup.done;
  $("count").textContent = `${setup.done}${inSight ? ` of ${setup.goal}` : ""} labelled`;
  Object.assign($("progress"), { hidden: !inSight, max: setup.goal || 1, value: setup.done });
  $("saved").textContent = !unsent ? "All saved" : failures ? `${unsent} unsent` : "Saving…";
  $("saved").className = unsent && failures ? "badge warn" : "";
  const kept = unsent ? `${unsent === 1 ? "1 answer is" : `${unsent} answers are`} unsent, and kept in this browser. ` : "";
  const signIn = element("a", { href: "/sign-in/", target: "_blank" }, "Sign in again");
  const words = {
    offline: [`The connection is down. ${kept}This page keeps trying.`],
    "signed-out": [`Your sign-in has ended. ${kept}`, signIn, " in this browser to carry on."],
  }[trouble] ?? [`${trouble} ${kept}`];
  if ($("trouble").textContent !== words.map((w) => w.textContent ?? w).join("")) {
    $("trouble").replaceChildren(...words);
  }
  $("trouble").hidden = !trouble;
}

function setFlag(flagged) {
  shown.flagged = flagged;
  $("flag").ariaPressed = String(flagged);
  $("flag").lastElementChild.textContent = flagged ? "Flagged" : "Flag";
}

function veil(veiled) {
  $("item").classList.toggle("veiled", veiled);
  $("item").ariaHidden = String(veiled);
  $("reveal").hidden = !veiled;
  $("questions").classList.toggle("waiting", veiled);
  $("questions").querySelectorAll("fieldset").forEach((one) => (one.disabled = veiled));
}

// Buttons and keys

const actions = {
  back: () => go(back + 1),
  forward: () => go(back - 1),
  skip: () => isOpen() && $("skipping").showModal(),
  flag: () => isOpen() && (setFlag(!shown.flagged), keepDraft(), showGo()),
  "add-note": () => isOpen() && (($("note-field").hidden = false), $("note").focus()),
  guide: () => ($("guide").ariaExpanded = String(!($("guidelines").hidden = !$("guidelines").hidden))),
  reveal: () => (veil(false), $("item").focus({ preventScroll: true })),
  go: () => {
    if (!lesson) return canAnswer() && (back >= 0 && !questions.missing ? submit() : questions.advance());
    lesson = false;
    if (offer?.rubric_version > setup.rubricVersion) return location.reload();
    show(offer);
  },
  rested: () => ($("rest").hidden = true),
  keep: () => $("skipping").close(),
  "stop-again": send,
};
for (const [id, action] of Object.entries(actions)) {
  $(id).onclick = ({ detail }) => {
    if (detail) $(id).blur(); // After a click, Enter should mean "go on" and not "click again".
    if (detail < 2 || id !== "go") action();
  };
}

const SHORTCUTS = { arrowleft: "back", backspace: "back", arrowright: "forward", s: "skip", f: "flag", n: "add-note", g: "guide", r: "reveal" };
const reasons = [...$("skipping").querySelectorAll(".reasons button")];

function onKey(event) {
  const { target, shiftKey } = event;
  // By position for digits, which need Shift on some layouts.
  const key = (event.code.match(/^Digit(\d)$/)?.[1] ?? event.key).toLowerCase();
  if (target.matches("textarea, input:not([type=checkbox])")) {
    const done = key === "escape" || (key === "enter" && !shiftKey && !event.isComposing);
    if (!done || $("skipping").open) return false;
    $("item").focus({ preventScroll: true });
    if (key === "enter" && target.id !== "note") questions.advance();
    return true;
  }
  if (key === "enter") return !target.matches("button, a") && (actions.go(), true);
  if (!$("shortcuts").checked) return false;
  if ($("skipping").open) return !!reasons[key - 1] && (reasons[key - 1].click(), true);
  if (key in SHORTCUTS) return $(SHORTCUTS[key]).click(), true;
  if (!canAnswer()) return false;
  if (key === "arrowup" || key === "arrowdown") {
    if (questions.asked.length < 2) return false;
    return questions.move(key === "arrowup" ? -1 : 1), true;
  }
  return questions.press(key);
}

document.addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  // A key that is held down would answer item after item.
  if (event.repeat) return event.key === "Enter" && event.preventDefault();
  if (onKey(event)) event.preventDefault();
});
for (const button of reasons) button.onclick = () => skip(button.value);
$("other-reason").onsubmit = (event) => {
  event.preventDefault();
  const reason = event.target.elements.reason.value.trim();
  event.target.reset();
  if (reason) skip(reason);
};
$("questions").addEventListener("drawn", () => (veil(!$("reveal").hidden), showGo(), keepDraft()));
$("note").oninput = keepDraft;
$("shortcuts").checked = attempt(() => localStorage.getItem("juryroom/shortcuts")) !== "false";
$("shortcuts").onchange = () => attempt(() => localStorage.setItem("juryroom/shortcuts", $("shortcuts").checked));
addEventListener("online", send);
send();
