// Listeners are on the document, so they survive when the server's HTML replaces an element.
import "./actions.js";
import "./choices.js";
import "./estimate.js";
import "./subset.js";
import { startPage } from "./page.js";

startPage();
