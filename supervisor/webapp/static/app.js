"use strict";
// Forms are posted from here, so that a refusal is shown in place and nothing typed is lost.

let rowsAdded = 0;
let newestRequest = 0;
let unsaved = false;

async function post(form, query = "") {
  try {
    // A field named "action" or "id" would hide the form's property of that name.
    const response = await fetch(form.getAttribute("action") + query, {
      method: "POST",
      headers: { "X-Write-Key": localStorage.getItem("key") ?? "", "X-Page-User": document.body.dataset.user },
      body: new URLSearchParams(new FormData(form)),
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

// Shows the answer's problem, if it has one, and returns the element to focus for it.
function showProblem(form, { detail, field }) {
  document.getElementById("problem")?.remove();
  for (const marked of document.querySelectorAll("[aria-invalid]")) {
    marked.removeAttribute("aria-invalid");
    marked.removeAttribute("aria-errormessage");
  }
  setState(form, unsaved ? "Unsaved changes" : "");
  if (!detail) return null;
  const problem = document.createElement("p");
  Object.assign(problem, { id: "problem", role: "alert", tabIndex: -1 });
  problem.textContent = detail[0].toUpperCase() + detail.slice(1);
  const place = field && form.querySelector(`[data-name="${CSS.escape(field)}"]`);
  (place || form.querySelector(".save") || form).append(problem);
  if (!place) return problem;
  setState(form, "One value needs correcting");
  for (let up = place.closest("details"); up; up = up.parentElement.closest("details")) up.open = true;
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
  if (request === newestRequest && !form.ariaBusy) showProblem(form, answer);
}

document.addEventListener("submit", async (event) => {
  const form = event.target;
  if (form.getAttribute("method") !== "post") return;
  event.preventDefault();
  if (form.ariaBusy || (form.dataset.confirm && !confirm(form.dataset.confirm))) return;
  newestRequest++;
  form.ariaBusy = "true";
  const answer = await post(form);
  if (answer.detail) {
    form.ariaBusy = null;
    showProblem(form, answer).focus();
    return;
  }
  unsaved = false;
  if (answer.key) localStorage.setItem("key", answer.key);
  if (answer.message) sessionStorage.setItem("flash", JSON.stringify(answer));
  if (answer.next === location.pathname && location.hash) history.replaceState(null, "", answer.next);
  location.assign(answer.next);
});

document.addEventListener("input", ({ target }) => target.closest("[data-live]") && markUnsaved(target.form));
document.addEventListener("change", ({ target }) => target.closest("[data-live]") && check(target.form));
addEventListener("beforeunload", (event) => unsaved && event.preventDefault());
addEventListener("pageshow", () => [...document.forms].forEach((form) => (form.ariaBusy = null)));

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
  flash.focus();
}

// The user still presses the button, so that no foreign link can sign them in as somebody else unnoticed.
function takeSignInLink() {
  const token = document.getElementById("token");
  if (!token || !location.hash) return;
  token.value = location.hash.slice(1);
  history.replaceState(null, "", location.pathname);
  token.focus();
}

showFlash();
takeSignInLink();
addEventListener("hashchange", takeSignInLink);
for (const time of document.querySelectorAll("time")) {
  time.title = time.textContent;
  time.textContent = new Date(time.dateTime).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
}
const sections = document.querySelector(".side div");
if (sections) sections.scrollLeft = (sections.querySelector("[aria-current]")?.offsetLeft ?? 0) - 100;
