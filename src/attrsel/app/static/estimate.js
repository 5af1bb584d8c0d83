// Update one case's estimate as its inputs change. The values survive a reload of the tab.
import { addListener, parseHtml, patchNode, resetControl } from "./dom.js";
import { clearAlert, sendRequest, setQuery, showAlert } from "./page.js";

const form = document.getElementById("case");
// The page lists the most important first, and their IDs give the model's order.
const fields = [...document.getElementsByName("value")].map((_, index) => document.getElementById(`field-${index}`));
const storageKey = form && `${location.pathname} ${fields.map((field) => field.labels[0].textContent)}`;
let isRequesting = false;

function serializeCase() {
  const coverage = form.elements.coverage && Number(form.elements.coverage.value);
  return JSON.stringify({ texts: fields.map((field) => field.value), coverage });
}

/** One request runs at a time, and the latest values follow it. */
async function updateEstimate() {
  const invalid = fields.find((field) => field.validity.badInput);
  if (invalid) {
    form.classList.add("is-stale");
    showAlert(`${invalid.labels[0].textContent} is not a complete date.`);
  }
  if (invalid || isRequesting) return;
  isRequesting = true;
  const body = serializeCase();
  sessionStorage.setItem(storageKey, body);
  const text = await (await sendRequest(form.action, { method: "POST", body }))?.text();
  isRequesting = false;
  form.classList.toggle("is-stale", !text);
  if (text) {
    clearAlert();
    for (const part of [...parseHtml(text).body.children]) {
      patchNode(document.getElementById(part.id), part);
    }
  }
  if (body !== serializeCase() || !form.checkValidity()) updateEstimate();
}

/** Set a profile's field to the point that is nearest to the pointer. */
function choosePoint(chart, event) {
  if (event.buttons !== 1) return;
  const pointer = new DOMPoint(event.clientX, event.clientY);
  const { x } = pointer.matrixTransform(chart.getScreenCTM().inverse());
  const getDistance = (point) => Math.abs(point.cx.baseVal.value - x);
  const points = [...chart.querySelectorAll("[data-text]")];
  const [nearest] = points.sort((first, second) => getDistance(first) - getDistance(second));
  if (!nearest) return;
  document.getElementById(chart.dataset.field).value = nearest.dataset.text;
  updateEstimate();
}

function resetCase() {
  fields.forEach(resetControl);
  updateEstimate();
}

function restoreCase() {
  const stored = JSON.parse(sessionStorage.getItem(storageKey));
  if (stored) fields.forEach((field, index) => (field.value = stored.texts[index]));
  updateEstimate(); // A value may also have been typed before this script ran.
}

if (form) {
  form.addEventListener("input", updateEstimate);
  addListener("change", "#coverage", (select) => {
    setQuery({ coverage: select.value });
    if (new URLSearchParams(location.search).has("rows")) location.reload();
  });
  addListener("click", "#reset-case", resetCase);
  form.addEventListener("submit", (event) => event.preventDefault());
  addListener("pointerdown", ".profile", choosePoint);
  addListener("pointermove", ".profile", choosePoint);
  restoreCase();
}
