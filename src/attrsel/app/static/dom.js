// Update the document in place, which keeps the focus, the scroll position and open details.

const CLIENT_ATTRIBUTES = ["open", "style"]; // The server never sets these.

export function addListener(type, selector, handler) {
  document.addEventListener(type, (event) => {
    const element = event.target.closest?.(selector);
    if (element) handler(element, event);
  });
}

export function parseHtml(text) {
  return new DOMParser().parseFromString(text, "text/html");
}

/** Make the node `current` equal to `next`, whose descendants may be moved. */
export function patchNode(current, next) {
  if (current.isEqualNode(next)) return;
  if (!(current instanceof Element) || current.nodeName !== next.nodeName || current.id !== next.id) {
    current.replaceWith(next);
    return;
  }
  for (const name of current.getAttributeNames()) {
    if (!CLIENT_ATTRIBUTES.includes(name) && !next.hasAttribute(name)) current.removeAttribute(name);
  }
  for (const { name, value } of next.attributes) {
    if (current.getAttribute(name) !== value) current.setAttribute(name, value);
  }
  const children = [...current.childNodes];
  const nextChildren = [...next.childNodes];
  nextChildren.forEach((child, index) => {
    if (index < children.length) patchNode(children[index], child);
    else current.append(child);
  });
  for (const child of children.slice(nextChildren.length)) child.remove();
}

/** Show the value in a control's markup, unless the user is typing in it. */
export function resetControl(control) {
  if (control.type === "checkbox") {
    control.checked = control.defaultChecked;
  } else if (control.type === "select-one") {
    const index = control.querySelector("option[selected]")?.index ?? 0;
    if (control.selectedIndex !== index) control.selectedIndex = index;
  } else if (control !== document.activeElement) {
    control.value = control.defaultValue;
  }
}

/** Open any details around the element that the URL's fragment names, and focus it. */
export function showFragment() {
  const element = document.getElementById(location.hash.slice(1));
  element?.closest("details")?.setAttribute("open", "");
  element?.scrollIntoView();
  element?.focus();
}
