// A call's result. A list of records becomes a table.

import { isObject } from "./api.js";
import { badge, el, json, table } from "./dom.js";

const COLUMNS = 8, ROWS = 200, CELL_CHARS = 160;
const NAMING = ["number", "id", "title", "name", "login", "state", "status"];

const isRecords = (value) => Array.isArray(value) && value.length > 0 && value.every(isObject);

function cell(value) {
  if (Array.isArray(value)) return value.map(cell).join(", ");
  const name = isObject(value) && ["name", "title", "login", "id"].find((key) => value[key] != null);
  if (name) return cell(value[name]);
  const text = value == null ? "" : typeof value === "string" ? value : JSON.stringify(value);
  return text.length > CELL_CHARS ? `${text.slice(0, CELL_CHARS)}…` : text;
}

function records(list) {
  const shown = list.slice(0, ROWS), names = [...new Set(shown.flatMap(Object.keys))];
  // Where not all fit, a column that says the same of every record is worth least.
  const dull = (name) => names.length > COLUMNS && new Set(shown.map((record) => cell(record[name]))).size === 1;
  const rank = (name) => (NAMING.includes(name) ? NAMING.indexOf(name) : NAMING.length + dull(name) + 2 * /url$/i.test(name));
  const filled = names.length > COLUMNS ? names.filter((name) => shown.some((record) => cell(record[name]))) : names;
  const columns = filled.toSorted((a, b) => rank(a) - rank(b)).slice(0, COLUMNS);
  const facts = [
    list.length > ROWS ? `the first ${ROWS} of ${list.length.toLocaleString()} records` : `${list.length} record${list.length > 1 ? "s" : ""}`,
    names.length > columns.length && `${columns.length} of ${names.length} fields`,
  ];
  const rows = shown.map((record) => el("tr", columns.map((name) => el("td", cell(record[name])))));
  return [
    el("div.records", { tabIndex: 0, role: "region", ariaLabel: "Records" }, table(columns, rows)),
    el("p.muted", facts.filter(Boolean).join(", ")),
  ];
}

export function data(value) {
  if (Array.isArray(value) && !value.length) return el("p.muted", "The list is empty.");
  // An envelope such as {"items": […], "total": 3} is a list too. A record that holds a list is not.
  const lists = isObject(value) && !NAMING.slice(0, 5).some((key) => key in value) ? Object.values(value).filter(isRecords) : [];
  const list = isRecords(value) ? value : lists.length === 1 && lists[0];
  if (!list) return json(value);
  const whole = el("details.more", el("summary", "All of it, as JSON"));
  whole.addEventListener("toggle", () => whole.append(json(value)), { once: true });
  return [records(list), whole];
}

export function outcome({ route, status, error, warnings, data: value, content = [], page, arguments: sent }, ...controls) {
  return el("div.outcome",
    el("p", badge(status), " ", el("code", route)),
    sent && Object.keys(sent).length > 0 && el("p.muted.mono.sent", JSON.stringify(sent)),
    status === "pending_approval" ? el("p", "It waits for an approver. Nothing has been sent.") : error && el("p", error.message),
    warnings.map((warning) => el("p.notice.wait", warning)),
    error?.body != null && data(error.body),
    value != null && data(value),
    content.length > 0 && json(content),
    page?.more && el("div.row.notice.wait",
      el("span.wide", `This is part of the list${page.total == null ? "" : `, which has ${page.total} records`}.`), controls));
}
