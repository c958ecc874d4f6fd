// The routes, the changes that wait for review, and what each version of the registry changed.

import { cardsOf, get, poll, search } from "./api.js";
import { badge, card, effectOf, el, empty, fill, form, json, load, moment, problem, refill, some, table } from "./dom.js";
import { choicesOf, flattened, limitsOf, textOf, typeOf } from "./fields.js";

const PAGE = 50;
const CHANGES_SHOWN = 500;

export function catalog({ me, query, signal }) {
  const [notice, routes, held, history] = Array.from({ length: 4 }, () => el("div"));
  const words = el("input.wide", { type: "search", ariaLabel: "Search", placeholder: "Search by words", maxLength: 200, value: query.q ?? "" });
  const isAdmin = me.roles.includes("admin"), routeRows = new Map(), versionRows = new Map();
  let offset = 0, version = null;

  function turnTo(to) {
    offset = to;
    window.history.replaceState(null, "", words.value ? `#catalog?${search({ q: words.value })}` : "#catalog");
    return keepingFocus(routes, () => page(words.value.trim(), offset, turnTo, routeRows));
  }
  words.oninput = () => turnTo(0);
  if (!isAdmin) history.append(empty("Versions need the admin role."));

  poll(signal, 2, async () => {
    try {
      // The total follows the policy, which can hide and show routes with no new version.
      const { registry_version, total } = await get("tools", { limit: 1 });
      if (version !== (version = `${registry_version} ${total}`) && !signal.aborted) {
        await Promise.all([turnTo(offset), isAdmin && keepingFocus(history, () => versions(versionRows))]);
      }
      if (isAdmin) refill(held, (await get("held")).changes, heldBack);
      fill(notice);
    } catch (error) {
      version = null;
      fill(notice, problem(error));
    }
  });
  return [notice, held, el("div.columns.uneven", card("Routes", form(() => turnTo(0), words), routes), card("Versions", history))];
}

async function keepingFocus(node, build) {
  const focused = node.contains(document.activeElement) && document.activeElement;
  await load(node, build);
  if (!focused || document.activeElement !== document.body) return;
  const twin = [...node.querySelectorAll("summary, button:enabled")].find((one) => one.textContent === focused.textContent);
  (focused.isConnected ? focused : twin)?.focus({ preventScroll: true });
}

/** A row that fetches its body when it is first opened. */
function folded(summary, build, open = false) {
  const body = el("div.unfolded");
  const details = el("details", el("summary", summary), body);
  details.addEventListener("toggle", () => load(body, build), { once: true });
  return Object.assign(details, { open });
}

/** `rows` holds those already made, so that a live update leaves an open one open. */
async function page(words, offset, turnTo, rows) {
  const { routes, total, registry_version } = await get("tools", { words, offset, limit: PAGE });
  if (!total && words) return empty("No route matches.");
  if (!total && registry_version) return empty("No tool is open to you. A tool's ", el("code", "callers"), " say who may see it.");
  if (!total) return empty("No tools yet. Add some with ", el("code", "routebus tools add FILE"));
  if (!routes.length) return page(words, Math.floor((total - 1) / PAGE) * PAGE, turnTo, rows);
  const turn = (label, to) => el("button", { onclick: () => turnTo(to), disabled: to < 0 || to >= total }, label);
  const row = (route) => {
    const old = rows.get(route.route), text = JSON.stringify(route);
    if (old?.text === text) return old.node;
    const summary = [el("code", route.route), el("span.wide.muted.clipped", route.description), badge(effectOf(route))];
    return rows.set(route.route, { text, node: folded(summary, () => describe(route.route), old?.node.open) }).get(route.route).node;
  };
  return [
    routes.map(row),
    el("div.row.pager",
      el("span.wide.muted", `${offset + 1}–${offset + routes.length} of ${total} · registry version ${registry_version}`),
      turn("Previous", offset - PAGE), turn("Next", offset + PAGE)),
  ];
}

/** A row for each property, at any depth: in objects, in the members of lists, and in alternatives. */
function properties(schema, prefix) {
  return [
    ...Object.entries(schema.properties ?? {}).flatMap(([name, raw]) => {
      const own = flattened(raw), allowed = choicesOf(own);
      return [
        el("tr", el("td.mono", prefix + name),
          el("td.muted", typeOf(own), schema.required.includes(name) && ", required"),
          el("td", own.description, allowed && el("div", "One of ", allowed.map((value) => [el("code.chip", textOf(value)), " "])),
            el("small.below", limitsOf(own).join(" · ")))),
        ...properties(own, `${prefix}${name}.`),
      ];
    }),
    ...(schema.items ? properties(flattened(schema.items), `${prefix.slice(0, -1)}[].`) : []),
    ...(schema.anyOf ?? []).flatMap((branch) => properties(branch, prefix)),
  ];
}

async function describe(name) {
  const route = (await cardsOf([name], true)).get(name);
  if (!route) return empty("This route has been removed.");
  const rows = properties(flattened(route.input_schema), "");
  return [
    el("p", route.description),
    rows.length > 0 && el("div.arguments", table(["Argument", "Type", "Meaning"], rows)),
    route.output_fields.length > 0 && el("p.muted", `Returns ${route.output_fields.join(", ")}`),
    el("div.row", el("span.wide.muted", "Fingerprint ", el("code", route.schema_fingerprint.slice(0, 16))),
      el("a.button", { href: `#playground/${encodeURIComponent(name)}` }, "Open in the playground")),
  ];
}

function heldBack(found) {
  return found.length > 0 && card(["Held back", el("small", "not in the catalog until someone accepts them")],
    found.map(({ tool, fingerprint, reason, at, report }) => folded(
      [badge("held"), el("code", tool), el("span.wide", reason), el("span.muted", moment(at))],
      async () => [changes(report), el("p", "To accept exactly this change:"),
        el("pre", `routebus tools sync ${tool} --accept --fingerprint ${fingerprint.slice(0, 16)}`)])));
}

async function versions(rows) {
  const { versions: found } = await get("versions"), first = rows.size === 0;
  if (!found.length) return empty("Nothing has been registered.");
  return found.map(({ version, at, author, action, put, removed }, n) => rows.get(version) ?? rows.set(version, folded(
    [el("strong", `v${version}`), el("span.wide.clipped", `${action} ${some([...put, ...removed], 5)}`),
      el("span.muted", `${author} · ${moment(at)}`)],
    () => diff(version), first && n === 0)).get(version));
}

async function diff(version) {
  const { added, removed, changed, examples } = await get(`versions/${version}`);
  const heading = (word, tool) => el("p", badge(word), " ", el("code", tool));
  const parts = [
    ...added.map((tool) => heading("added", tool)),
    ...removed.map((tool) => heading("removed", tool)),
    ...Object.entries(changed).map(([tool, report]) => [heading(report.compatibility, tool), changes(report)]),
    ...(examples ? [el("p", `Learned examples: ${examples[0]} before, ${examples[1]} now.`)] : []),
  ];
  return parts.length ? parts : empty("The same content as the version before.");
}

const changes = ({ changes: all }) => [
  all.slice(0, CHANGES_SHOWN).map(change),
  all.length > CHANGES_SHOWN && el("p.muted", `${all.length - CHANGES_SHOWN} more; see routebus tools diff --all`),
];

function change({ severity, path, message, old, new: now }) {
  const side = (kind, value) => value != null && el(kind, typeof value === "string" ? el("pre", value) : json(value));
  return el("div.change", el("p", badge(severity), " ", el("code", path)), el("p.muted", message), side("del", old), side("ins", now));
}
