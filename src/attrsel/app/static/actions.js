// Buttons that post to the server, uploads, and copying.
import { addListener } from "./dom.js";
import { postChange, sendChange, showAlert, showStatus } from "./page.js";

const STATUS_MILLISECONDS = 1500;

addListener("click", "[data-post]", (button) => {
  const { post, body = "{}", confirm: question } = button.dataset;
  if (!question || confirm(question)) postChange(post, JSON.parse(body));
});

addListener("change", "[data-upload]", (input) => {
  const [file] = input.files;
  if (!file) return;
  const { maxBytes, sizeMessage } = document.body.dataset;
  if (file.size > Number(maxBytes)) return showAlert(sizeMessage); // It would be sent first.
  const url = new URL(input.dataset.upload, location);
  url.searchParams.set("name", file.name);
  const coverage = document.getElementById("coverage");
  if (coverage) url.searchParams.set("coverage", coverage.value);
  sendChange(url, { method: "PUT", body: file }, `Opening ${file.name}…`);
  input.value = ""; // Choosing the same file again must fire the event too.
});

addListener("click", "[data-copy]", async (button) => {
  await navigator.clipboard.writeText(document.getElementById(button.dataset.copy).textContent);
  showStatus("Copied");
  setTimeout(showStatus, STATUS_MILLISECONDS, "");
});
