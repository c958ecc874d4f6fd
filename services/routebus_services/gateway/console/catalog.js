// The routes, and what each version of the registry changed.

import { get, literally } from "./api.js";
import { badge, card, el, empty, form, json, load, moment, some, table } from "./dom.js";

const PAGE = 50;
const CHANGES_SHOWN = 500;

export function catalog({ me }) {
  const routes = el("div"), history = el("div");
  const filter = el("input.wide", { type: "search", ariaLabel: "Filter", placeholder: "Filter by name", maxLength: 200 });
  const turnTo = (offset) => load(routes, () => page(filter.value.trim(), offset, turnTo));
  filter.oninput = () => turnTo(0);
  turnTo(0);
  if (me.roles.includes("admin")) load(history, versions);
  else history.append(empty("Versions need the admin role."));
  return el("div.columns.uneven", card("Routes", form(() => turnTo(0), filter), routes), card("Versions", history));
}

const anyCase = (text) => literally(text).replace(/[a-z]/gi, (c) => `[${c.toLowerCase()}${c.toUpperCase()}]`);
const effect = ({ destructive, read_only }) =>
  destructive ? "destructive" : read_only === null ? "unclassified" : read_only ? "read" : "write";

/** A row that fetches its body when it is first opened. */
function folded(summary, build) {
  const body = el("div.unfolded");
  const details = el("details", el("summary", summary), body);
  details.addEventListener("toggle", () => load(body, build), { once: true });
  return details;
}

async function page(text, offset, turnTo) {
  const { routes, total, registry_version } = await get("tools", { only: `*${anyCase(text)}*`, offset, limit: PAGE });
  if (!total) return empty(text ? "No route matches." : ["No tools yet. Add some with ", el("code", "routebus tools add FILE")]);
  const turn = (label, to) => el("button", { onclick: () => turnTo(to), disabled: to < 0 || to >= total }, label);
  return [
    routes.map((route) => folded(
      [el("code", route.route), el("span.wide.muted.clipped", route.description), badge(effect(route))],
      () => describe(route.route))),
    el("div.row.pager",
      el("span.wide.muted", `${offset + 1}–${offset + routes.length} of ${total} · registry version ${registry_version}`),
      turn("Previous", offset - PAGE), turn("Next", offset + PAGE)),
  ];
}

async function describe(name) {
  const [route] = (await get("tools", { only: literally(name), schemas: true })).routes;
  if (!route) return empty("This route has been removed.");
  const { properties, required } = route.input_schema;
  const rows = Object.entries(properties).map(([argument, schema]) => el("tr",
    el("td.mono", argument),
    el("td.muted.tight", [schema.type ?? "any"].flat().join(" or "), required.includes(argument) && ", required"),
    el("td", schema.description)));
  return [
    el("p", route.description),
    rows.length > 0 && table(["Argument", "Type", ""], rows),
    route.output_fields.length > 0 && el("p.muted", `Returns ${route.output_fields.join(", ")}`),
    el("p.muted", "Fingerprint ", el("code", route.schema_fingerprint.slice(0, 16))),
  ];
}

async function versions() {
  const { versions: found } = await get("versions");
  if (!found.length) return empty("Nothing has been registered.");
  const rows = found.map(({ version, at, author, action, put, removed }) => folded(
    [el("strong", `v${version}`), el("span.wide.clipped", `${action} ${some([...put, ...removed], 5)}`),
      el("span.muted", `${author} · ${moment(at)}`)],
    () => diff(version)));
  rows[0].open = true;
  return rows;
}

async function diff(version) {
  const { added, removed, changed } = await get(`versions/${version}`);
  const heading = (word, tool) => el("p", badge(word), " ", el("code", tool));
  const parts = [
    ...added.map((tool) => heading("added", tool)),
    ...removed.map((tool) => heading("removed", tool)),
    ...Object.entries(changed).map(([tool, { compatibility, changes }]) => [
      heading(compatibility, tool),
      changes.slice(0, CHANGES_SHOWN).map(change),
      changes.length > CHANGES_SHOWN && el("p.muted", `${changes.length - CHANGES_SHOWN} more; see routebus tools diff --all`),
    ]),
  ];
  return parts.length ? parts : empty("The same content as the version before.");
}

function change({ severity, path, message, old, new: now }) {
  const side = (kind, value) => value != null && el(kind, typeof value === "string" ? el("pre", value) : json(value));
  return el("div.change", el("p", badge(severity), " ", el("code", path)), el("p.muted", message), side("del", old), side("ins", now));
}
