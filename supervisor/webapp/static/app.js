"use strict";
// Forms are posted from here, so that a refusal is shown in place and nothing typed is lost.

let rowsAdded = 0;
let newestRequest = 0;
let unsaved = false;
let pointerReleased = null;

const fieldsOf = (form) => new URLSearchParams(new FormData(form));

async function post(form, query = "", body = fieldsOf(form)) {
  try {
    // A field named "action" or "id" would hide the form's property of that name.
    const response = await fetch(form.getAttribute("action") + query, {
      method: "POST",
      headers: { "X-Write-Key": localStorage.getItem("key") ?? "", "X-Page-User": document.body.dataset.user },
      body,
    });
    return await response.json();
  } catch {
    return { detail: "The server did not answer. What you typed is still here; try again." };
  }
}

function setState(form, text) {
  const state = form.querySelector("[data-state]");
  if (state) state.textContent = text;
}

function unfold(element) {
  for (let up = element.closest("details"); up; up = up.parentElement.closest("details")) up.open = true;
}

function offerSides(problem, revision) {
  problem.append(document.createElement("br"));
  for (const side of ["mine", "theirs"]) {
    const button = problem.appendChild(document.createElement("button"));
    button.textContent = `Keep ${side}`;
    button.dataset.query = `&keep=${side}&over=${revision}`;
  }
}

// Shows the answer's problem, if it has one, and returns the element to focus for it.
function showProblem(form, { detail, field, clash }) {
  document.getElementById("problem")?.remove();
  for (const marked of document.querySelectorAll("[aria-invalid]")) {
    marked.removeAttribute("aria-invalid");
    marked.removeAttribute("aria-errormessage");
  }
  setState(form, unsaved ? "Unsaved changes" : "");
  if (!detail) return null;
  const problem = document.createElement("p");
  Object.assign(problem, { id: "problem", role: "alert", tabIndex: -1 });
  // A message may start with a key, which keeps its case.
  problem.textContent = detail.replace(/^[a-z]+(?=[ :,])/, (word) => word[0].toUpperCase() + word.slice(1));
  if (clash) offerSides(problem, clash);
  const place = field && form.querySelector(`[data-name="${CSS.escape(field)}"]`);
  (place || form.querySelector(".save") || form).append(problem);
  if (!place) return problem;
  setState(form, "One value needs correcting");
  unfold(place);
  const input = form.elements.namedItem(field);
  if (!input?.matches?.(":not([type=hidden])")) return problem;
  input.setAttribute("aria-invalid", "true");
  input.setAttribute("aria-errormessage", "problem");
  return input;
}

function markUnsaved(form) {
  unsaved = true;
  setState(form, "Unsaved changes");
}

async function check(form) {
  // A row that is still being filled in is not yet wrong.
  if (form.querySelector(":is(input, select, textarea):invalid")) return;
  const request = ++newestRequest;
  const answer = await post(form, "&check");
  // A press on Save starts this check, and a message that came or went now would move the button from under it.
  await pointerReleased;
  if (request === newestRequest && !form.ariaBusy) showProblem(form, answer);
}

// Saves again for as long as the form has changed meanwhile, since the page is about to be left.
async function save(form, query) {
  let fields = fieldsOf(form);
  let answer = await post(form, query, fields);
  while (!answer.detail && "live" in form.dataset) {
    (form.elements[":saved"] ?? form.appendChild(hiddenField(":saved"))).value = typedIn(fields);
    if (typedIn(fieldsOf(form)) === typedIn(fields)) break;
    fields = fieldsOf(form);
    answer = await post(form, "", fields);
  }
  return answer;
}

const hiddenField = (name) => Object.assign(document.createElement("input"), { type: "hidden", name });
const typedIn = (fields) => new URLSearchParams([...fields].filter(([name]) => name !== ":saved")).toString();

document.addEventListener("submit", async (event) => {
  const form = event.target;
  if (form.getAttribute("method") !== "post") return;
  event.preventDefault();
  const isLive = "live" in form.dataset;
  const question = unsaved && !isLive ? "Your changes are not saved. Go on, and lose them?" : form.dataset.confirm;
  if (form.ariaBusy || (question && !confirm(question))) return;
  newestRequest++;
  form.ariaBusy = "true";
  setState(form, "Saving");
  const answer = await save(form, event.submitter?.dataset.query);
  if (answer.detail) {
    form.ariaBusy = null;
    showProblem(form, answer).focus();
    return;
  }
  unsaved = false;
  form.inert = true;
  for (const name of ["key", "user"]) if (answer[name]) localStorage.setItem(name, answer[name]);
  if (answer.message) sessionStorage.setItem("flash", JSON.stringify(answer));
  // A reload keeps the page's place, and its filters.
  if (!isLive && (answer.next ?? location.pathname) === location.pathname) return location.reload();
  if (answer.next === location.pathname && location.hash) history.replaceState(null, "", answer.next);
  location.assign(answer.next);
});

document.addEventListener("pointerdown", () => {
  pointerReleased = new Promise((resolve) => {
    for (const end of ["pointerup", "pointercancel"]) addEventListener(end, () => setTimeout(resolve), { once: true });
  });
});

// The second half of a double click would land on whatever the first half has put there, also on the next page.
function ignoreSecondClick(event) {
  const now = { time: Date.now(), x: event.clientX, y: event.clientY };
  const last = JSON.parse(sessionStorage.getItem("click") ?? "{}");
  if (event.detail && now.time - last.time < 600 && Math.hypot(now.x - last.x, now.y - last.y) < 8) {
    event.preventDefault();
    event.stopPropagation();
  } else if (event.detail && event.target.closest("button:not(.save > button)")) {
    sessionStorage.setItem("click", JSON.stringify(now));
  }
}
addEventListener("click", ignoreSecondClick, true);

const linesOf = (textarea) => textarea.value.split("\n").map((line) => line.trim()).filter(Boolean);

function markOffers(textarea) {
  for (const offer of textarea.parentElement.querySelectorAll(":scope > .offers > button")) {
    offer.ariaPressed = linesOf(textarea).includes(offer.textContent);
  }
}

function toggleOffer(button) {
  const textarea = button.closest(".field").querySelector("textarea");
  const others = linesOf(textarea).filter((line) => line !== button.textContent);
  textarea.value = (button.ariaPressed === "true" ? others : [...others, button.textContent]).join("\n");
  markOffers(textarea);
  markUnsaved(button.form);
}

// A list of offers is one stop for Tab, and the arrow keys move within it.
document.addEventListener("keydown", ({ key, target }) => {
  if (!target.matches("[data-offer]")) return;
  ({ ArrowLeft: target.previousElementSibling, ArrowRight: target.nextElementSibling })[key]?.focus();
});

// The browser cannot point at a field that is folded away, and would silently not submit.
document.addEventListener("invalid", ({ target }) => unfold(target), true);
document.addEventListener("input", ({ target }) => target.matches("textarea") && markOffers(target));
document.addEventListener("input", ({ target }) => target.closest("[data-live]") && markUnsaved(target.form));
document.addEventListener("change", ({ target }) => target.closest("[data-live]") && check(target.form));
addEventListener("beforeunload", (event) => unsaved && event.preventDefault());
addEventListener("pageshow", () => [...document.forms].forEach((form) => Object.assign(form, { ariaBusy: null, inert: false })));

document.addEventListener("click", async ({ target }) => {
  const button = target.closest("button");
  if (button?.matches("[data-add]")) {
    const template = button.previousElementSibling;
    template.insertAdjacentHTML("beforebegin", template.innerHTML.replaceAll(template.dataset.slot, `new${++rowsAdded}`));
    template.previousElementSibling.querySelector("input:not([type=hidden]), select, textarea").focus();
    markUnsaved(button.form);
  } else if (button?.matches("[data-remove]")) {
    const [form, row] = [button.form, button.closest("[data-row]")];
    const add = row.parentElement.querySelector(":scope > [data-add]");
    row.remove();
    add.focus();
    markUnsaved(form);
    check(form);
  } else if (button?.matches("[data-offer]")) {
    toggleOffer(button);
  } else if (button?.matches("[data-close]")) {
    button.closest("#flash").hidden = true;
  } else if (button?.matches("[data-copy]")) {
    await navigator.clipboard.writeText(button.previousElementSibling.textContent);
    button.textContent = "Copied";
  }
});

function showFlash() {
  const { message, secret } = JSON.parse(sessionStorage.getItem("flash") ?? "{}");
  sessionStorage.removeItem("flash");
  if (!message) return;
  const flash = document.getElementById("flash");
  flash.querySelector("p").textContent = message;
  flash.querySelector("code").textContent = secret ?? "";
  flash.querySelector(".secret").hidden = !secret;
  flash.hidden = false;
  flash.focus({ preventScroll: true });
}

// The user presses the button under the name, so that no foreign link can sign them in as somebody else unnoticed.
// A link from `acompose web` needs no press, unless this browser was last somebody else's.
async function takeSignInLink() {
  const token = document.getElementById("token");
  if (!token || !location.hash) return;
  token.value = location.hash.slice(1);
  history.replaceState(null, "", location.pathname);
  token.focus();
  const answer = await post(token.form, "?check");
  if (token.form.ariaBusy) return;
  showProblem(token.form, answer);
  document.getElementById("whose").textContent = answer.name ? ` as ${answer.name}` : "";
  if (answer.own && (localStorage.getItem("user") ?? answer.user) === answer.user) token.form.requestSubmit();
}

document.cookie = `acompose-zone=${encodeURIComponent(Intl.DateTimeFormat().resolvedOptions().timeZone)}; path=/; max-age=31536000`;
showFlash();
takeSignInLink();
addEventListener("hashchange", takeSignInLink);
for (const time of document.querySelectorAll("time")) {
  time.title = time.textContent;
  time.textContent = new Date(time.dateTime).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
}
const sections = document.querySelector(".side div");
if (sections) sections.scrollLeft = (sections.querySelector("[aria-current]")?.offsetLeft ?? 0) - 100;
