// Choose a size on the curve, or tick attributes, for a new study.
import { addListener } from "./dom.js";
import { postChange } from "./page.js";

const listCheckboxes = () => [...document.getElementsByName("attribute")];

function showTickedCount() {
  const count = listCheckboxes().filter((box) => box.checked).length;
  document.getElementById("subset-count").value = `${count} ticked`;
}

function choosePoint(point) {
  for (const other of document.querySelectorAll(".size")) other.ariaPressed = other === point;
  document.getElementById("size-score").value = point.ariaLabel;
  const button = document.getElementById("run-size");
  button.textContent = `Keep ${point.dataset.size}`;
  button.dataset.body = JSON.stringify({ size: Number(point.dataset.size) });
  button.hidden = "isKept" in point.dataset;

  const indices = new Set(JSON.parse(point.dataset.indices));
  for (const box of listCheckboxes()) box.checked = indices.has(Number(box.value));
  showTickedCount();
}

addListener("click", ".size", choosePoint);

addListener("keydown", ".size", (point, event) => {
  if (event.key !== "Enter" && event.key !== " ") return;
  event.preventDefault();
  choosePoint(point);
});

addListener("change", '[name="attribute"]', showTickedCount);

addListener("input", "#find-attribute", (input) => {
  const query = input.value.trim().toLowerCase();
  for (const { parentElement: label } of listCheckboxes()) {
    label.hidden = !label.textContent.toLowerCase().includes(query);
  }
});

addListener("keydown", "#find-attribute", (_, event) => {
  if (event.key === "Enter") event.preventDefault(); // It would submit the form.
});

addListener("submit", "#subset", (form, event) => {
  event.preventDefault();
  const indices = new FormData(form).getAll("attribute").map(Number);
  postChange(form.action, { indices });
});
