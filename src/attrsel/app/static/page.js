// Requests to the server, and the messages about them. The server renders every page.
import { addListener, parseHtml, patchNode, resetControl, showFragment } from "./dom.js";

const OFFLINE_MESSAGE = "attrsel is not running. Start it again; your tables and studies are saved.";

const alertBox = document.getElementById("alert");
const statusBox = document.getElementById("status");
let changeQueue = Promise.resolve(); // Changes reach the server in the order they were made.
let pendingCount = 0;
let changeCount = 0;
let isRefreshing = false;
let isLeaving = false;
let refreshTimer;

export function showAlert(...nodes) {
  const message = document.createElement("span");
  message.append(...nodes);
  const button = Object.assign(document.createElement("button"), { className: "quiet" });
  button.append("Dismiss");
  button.addEventListener("click", clearAlert);
  alertBox.replaceChildren(message, button);
}

export function clearAlert() {
  alertBox.replaceChildren();
}

export function showStatus(text) {
  statusBox.textContent = text;
}

/** Return a successful response. Otherwise show its error, and return null. */
export async function sendRequest(url, options) {
  try {
    const response = await fetch(url, options);
    if (response.ok) return response;
    const text = await response.text();
    const message = parseHtml(text).getElementById("error-message");
    showAlert(...(message ? message.childNodes : [text]));
  } catch {
    showAlert(OFFLINE_MESSAGE);
  }
  return null;
}

/** Send a change. Then open the location or show the page in the response, or else refresh. */
export function sendChange(url, options, statusText = "Updating…") {
  pendingCount += 1;
  changeCount += 1;
  clearAlert();
  showStatus(statusText);
  changeQueue = changeQueue.then(async () => {
    if (isLeaving) return; // A double click must not start two studies.
    const response = await sendRequest(url, options);
    const isPage = response?.headers.get("content-type").includes("html");
    const body = await (isPage ? response.text() : response?.json());
    pendingCount -= 1;
    if (body?.location) openLocation(body.location);
    else if (isPage) showPage(body);
    else if (response || document.querySelector("[data-choice]")) refreshPage();
    else showStatus("");
  });
  return changeQueue;
}

export function postChange(url, body) {
  return sendChange(url, { method: "POST", body: JSON.stringify(body) });
}

function openLocation(url) {
  const isSamePage = url.split("#")[0] === location.pathname + location.search;
  isLeaving = true;
  location.assign(url);
  if (isSamePage && url.includes("#")) location.reload();
}

export function setQuery(parameters) {
  const url = new URL(location);
  for (const [name, value] of Object.entries(parameters)) url.searchParams.set(name, value);
  history.replaceState(null, "", url);
}

/** Fetch this page again. One request runs at a time, and an outdated response is dropped. */
export async function refreshPage() {
  clearTimeout(refreshTimer);
  if (isRefreshing || pendingCount) return;
  isRefreshing = true;
  const [url, count] = [location.href, changeCount];
  const text = await (await sendRequest(url))?.text();
  isRefreshing = false;
  if (url !== location.href || count !== changeCount) refreshPage();
  else if (text) showPage(text);
  else showStatus("");
}

function showPage(text) {
  const page = parseHtml(text);
  const focusedId = document.activeElement.id;
  const wasReading = document.getElementById("reading");
  // An answered question disappears, which must not move the next check box from under the pointer.
  const rows = [...document.querySelectorAll(".column-list tr[id]")];
  const heights = rows.map((row) => row.getBoundingClientRect().height);
  rows.forEach((row, index) => (row.style.height = `${heights[index]}px`));
  document.title = page.title;
  for (const id of ["top", "main"]) patchNode(document.getElementById(id), page.getElementById(id));
  document.querySelectorAll("[data-choice], [data-query]").forEach(resetControl);
  if (focusedId) document.getElementById(focusedId)?.focus({ preventScroll: true });
  if (wasReading) showFragment();
  showStatus("");
  scheduleRefresh();
}

function scheduleRefresh() {
  const delay = document.getElementById("main").dataset.refreshDelay;
  if (delay) refreshTimer = setTimeout(refreshPage, Number(delay));
}

export function startPage() {
  addListener("click", "a[href]", async (link, event) => {
    if (!pendingCount) return;
    event.preventDefault(); // The next page must see the last change.
    await changeQueue;
    location.assign(link.href);
  });
  addEventListener("hashchange", showFragment);
  addEventListener("pageshow", (event) => event.persisted && location.reload());
  showFragment();
  scheduleRefresh();
}
