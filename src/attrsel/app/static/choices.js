// The controls of a table's draft, and the filters of its column list.
import { addListener } from "./dom.js";
import { postChange, refreshPage, setQuery } from "./page.js";

function getChoice(control) {
  const { key, role, isList, checkedValue = "true", uncheckedValue = "false" } = control.dataset;
  if (role) return [JSON.parse(control.value), role]; // Its options are the columns.
  if (isList !== undefined) {
    const boxes = [...document.getElementsByName(control.name)].filter((box) => box.checked);
    return [JSON.parse(key), boxes.map((box) => box.value).join(",")];
  }
  const checkboxValue = control.checked ? checkedValue : uncheckedValue;
  return [JSON.parse(key), control.type === "checkbox" ? checkboxValue : control.value];
}

addListener("change", "[data-choice]", (control) => {
  const url = document.getElementById("main").dataset.choicesUrl;
  postChange(url, { [control.dataset.choice]: getChoice(control) });
});

addListener("input", "[data-query]", (control) => {
  setQuery({ [control.dataset.query]: control.value, page: 1 });
  refreshPage();
});

addListener("click", "[data-page]", async (button) => {
  setQuery({ page: button.dataset.page });
  await refreshPage();
  document.getElementById("columns").scrollIntoView();
});
