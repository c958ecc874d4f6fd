// A form made from a route's input schema. A value that nobody has touched is sent exactly as it came.

import { isObject, parse } from "./api.js";
import { el, fill } from "./dom.js";

const NUMBER = /^-?(0|[1-9]\d*)(\.\d+)?(e[+-]?\d+)?$/i;
const SCALARS = ["string", "integer", "number"];
const LIMITS = { minimum: "at least", maximum: "at most", exclusiveMinimum: "above", exclusiveMaximum: "below",
  minLength: "shortest", maxLength: "longest", pattern: "pattern", default: "default" };
let serial = 0;

/** One schema for all of `allOf`, and for a choice between something and null. */
export function flattened({ allOf = [], anyOf, ...own }) {
  const choices = anyOf?.filter(({ type }) => type !== "null") ?? [];
  const parts = [...[...allOf, ...(choices.length === 1 ? choices : [])].map(flattened), own];
  const merged = Object.assign({}, ...parts, { required: parts.flatMap(({ required }) => required ?? []) });
  if (parts.some(({ properties }) => properties)) merged.properties = Object.assign({}, ...parts.map(({ properties }) => properties));
  const types = [merged.type ?? (merged.properties ? "object" : [])].flat().filter((type) => type !== "null");
  if ("const" in merged) merged.enum = [merged.const];
  if (choices.length > 1) merged.anyOf = choices.map(flattened);
  return { ...merged, type: types.length === 1 ? types[0] : undefined, types };
}

export function typeOf(schema) {
  if (schema.type === "array" && schema.items) return `list of ${typeOf(flattened(schema.items))}`;
  const kinds = schema.types.length ? schema.types : schema.anyOf?.map(typeOf) ?? ["any"];
  return [...new Set(kinds)].join(" or ") + (schema.format ? ` (${schema.format})` : "");
}

export const textOf = (value) => (typeof value === "string" ? value : JSON.stringify(value));
export const limitsOf = (schema) =>
  Object.keys(LIMITS).filter((key) => key in schema).map((key) => `${LIMITS[key]} ${textOf(schema[key])}`);
export const choicesOf = (schema) => schema.enum ?? (schema.items && flattened(schema.items).enum);

function scalar(type, text) {
  if (type === "string") return text;
  if (!NUMBER.test(text.trim()) || (type === "integer" && /[.e]/i.test(text))) {
    throw new Error(type === "integer" ? "must be a whole number" : "must be a number, such as 12.5");
  }
  return parse(text);
}

function structured(schema, text) {
  try {
    return parse(text);
  } catch {
    if (!schema.type && !/^\s*[[{"]/.test(text)) return text;
    throw new Error("must be JSON");
  }
}

/** `[element, read, hint]` for a value that is not an object with known properties. */
function control(schema, initial) {
  const options = schema.enum ?? (schema.type === "boolean" ? [true, false] : null);
  if (options) {
    const same = (option) => JSON.stringify(option) === JSON.stringify(initial);
    const all = initial === undefined || options.some(same) ? options : [...options, initial];
    const select = el("select", el("option", { value: "" }, "(not set)"),
      all.map((option, n) => el("option", { value: n, selected: same(option) }, textOf(option))));
    return [select, () => all[select.value || -1]];
  }
  const item = schema.type === "array" && schema.items && flattened(schema.items);
  const fitsLines = (list) => Array.isArray(list) && list.every((one) => /^[^\n]+$/.test(textOf(one)));
  const lined = SCALARS.includes(item?.type) && fitsLines(initial ?? []);
  const plain = SCALARS.includes(schema.type);
  const value = initial === undefined ? "" : lined && initial ? initial.map(textOf).join("\n")
    : plain ? textOf(initial) : JSON.stringify(initial, null, 2);
  const secret = schema.format === "password";
  const input = secret || (plain && schema.type !== "string")
    ? el("input", { value, type: secret ? "password" : "text", autocomplete: "off" })
    : el(plain ? "textarea" : "textarea.mono", { value, rows: 1, autocapitalize: "off" });
  const lines = () => input.value.split("\n").filter((line) => line.trim()).map((line) => scalar(item.type, line));
  const read = () => (lined ? lines() : plain ? scalar(schema.type, input.value) : structured(schema, input.value));
  return [input, () => (input.value === "" ? undefined : read()), lined ? "one on each line" : !plain && "as JSON"];
}

function field(path, schema, initial, needed, noteFor) {
  const name = path.at(-1), note = noteFor(path);
  const title = [el("span.mono", name), needed && el("span.muted", " required")];
  if (schema.properties && Object.keys(schema.properties).length && (initial === undefined || isObject(initial))) {
    const inner = group(path, schema, initial, needed, noteFor);
    return { ...inner, node: el("fieldset.nested", el("legend", title), note, inner.node) };
  }
  const [input, read, how] = control(schema, initial), fault = el("small.fault", { role: "status" });
  const allowed = !schema.enum && choicesOf(schema)?.map(textOf).join(", ");
  const facts = [typeOf(schema), how, allowed, ...limitsOf(schema)].filter(Boolean).join(" · ");
  const hint = el("small", { id: `hint-${++serial}` }, schema.description && `${schema.description} · `, facts);
  let touched = false;
  Object.assign(input, { id: `field-${serial}`, ariaLabel: path.join("."), oninput: () => (touched = true) });
  input.setAttribute("aria-describedby", hint.id);
  return {
    node: el("div.field", el("label", { htmlFor: input.id }, title), el("div", input, fault, note, hint)),
    read(problems) {
      input.ariaInvalid = "false";
      fill(fault);
      try {
        return touched ? read() : initial;
      } catch (error) {
        input.ariaInvalid = "true";
        fill(fault, `This ${error.message}.`);
        problems.push(`${path.join(".")} ${error.message}`);
      }
    },
  };
}

function group(path, schema, initial, needed, noteFor) {
  const given = (name) => (initial && Object.hasOwn(initial, name) ? initial[name] : undefined);
  const declared = schema.properties ?? {};
  const fields = [...new Set([...Object.keys(declared), ...Object.keys(initial ?? {})])].map((name) => {
    const required = schema.required.includes(name), at = [...path, name];
    const own = flattened(Object.hasOwn(declared, name) ? declared[name] : {});
    const prominent = required || given(name) !== undefined || noteFor(at, true);
    return { name, at, required, prominent, ...field(at, own, given(name), required && needed, noteFor) };
  });
  const folded = fields.length > 4 ? fields.filter(({ prominent }) => !prominent) : [];
  return {
    node: el("div", fields.filter((one) => !folded.includes(one)).map(({ node }) => node),
      folded.length > 0 && el("details.more", el("summary", `${folded.length} optional`), folded.map(({ node }) => node))),
    read(problems) {
      const values = fields.map((one) => {
        const before = problems.length, value = one.read(problems);
        return { ...one, value, absent: value === undefined && problems.length === before };
      });
      const set = values.filter(({ value }) => value !== undefined);
      if (!set.length && !needed && !initial) return undefined;
      for (const { at, required, absent } of values) {
        if (required && absent && !noteFor(at, "if absent")) problems.push(`${at.join(".")} is missing`);
      }
      return Object.fromEntries(set.map(({ name, value }) => [name, value]));
    },
  };
}

/**
 * `read(problems)` gives the arguments, and adds to `problems` whatever is missing or mistyped.
 * `noteFor(path)` may give a note for an argument; `noteFor(path, true)` says whether a look-up supplies it,
 * and `noteFor(path, "if absent")` whether one would where it is left empty.
 */
export function argumentsForm(inputSchema, initial, noteFor) {
  const schema = flattened(inputSchema), named = group([], schema, initial, true, noteFor);
  if (!schema.additionalProperties) return named;
  const others = field(["other arguments"], flattened({ type: "object" }), undefined, false, () => null);
  return {
    node: el("div", named.node, el("details.more", el("summary", "Arguments that the schema does not name"), others.node)),
    read(problems) {
      const extra = others.read(problems) ?? {};
      if (!isObject(extra)) problems.push("other arguments must be a JSON object");
      return { ...(isObject(extra) && extra), ...named.read(problems) };
    },
  };
}
