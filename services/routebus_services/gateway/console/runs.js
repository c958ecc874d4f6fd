// The calls that were run from the playground. They outlast a change of view, and a reload.

import { get, memory, poll, post, randomKey } from "./api.js";
import { el, fill, moment, problem, storyLink } from "./dom.js";
import { outcome } from "./results.js";

const KEPT = 5;

const waits = ({ execution }) => execution?.results.some(({ status }) => status === "pending_approval");

/** A run is `{body, words, at, execution}`. Its body has its own key, so sending that again repeats nothing. */
export function runs(me) {
  const stored = memory(me, "runs"), node = el("div.runs");
  let all = stored.read() ?? [];
  const views = new Map();

  function draw(run, error) {
    stored.write(all);
    const more = (result, n) => result.page?.more && [
      result.page.next && el("button", { onclick: () => onward(run, n, { cursor: result.page.next }) }, "Next page"),
      !run.body.calls[n].select?.limit && el("button", { onclick: () => onward(run, n, { all: true }) }, "All pages"),
    ];
    const unanswered = !run.execution && error && !(error.status < 500);
    fill(views.get(run),
      error && problem(error),
      unanswered && el("div.row", el("span.wide", "The call may have run. Asking again cannot repeat it."),
        el("button", { onclick: () => submit(run) }, "Ask again")),
      !run.execution && !error && el("p.muted", "Running…"),
      run.execution?.results.map((result, n) => outcome(result, run.reads?.[n] && more(result, n))),
      run.execution && me.roles.includes("admin") && el("p", storyLink(run.execution.id)));
  }

  async function submit(run) {
    draw(run);
    try {
      run.execution = await post("execute", run.body);
      draw(run);
      follow(run);
    } catch (error) {
      run.refused = error.status < 500 && error.message;
      draw(run, error);
    }
  }

  function follow(run) {
    let failed = false;
    poll(null, 1.5, async () => {
      if (!all.includes(run) || !waits(run)) return true;
      try {
        const before = JSON.stringify(run.execution);
        run.execution = await get(`results/${run.execution.id}`);
        if (failed || JSON.stringify(run.execution) !== before) draw(run);
        failed = false;
      } catch (error) {
        failed = true;
        draw(run, error);
        return error.status < 500;
      }
    });
  }

  function place(run) {
    views.set(run, el("div", { role: "status", ariaAtomic: "false" }));
    for (const earlier of node.children) earlier.open = false;
    node.prepend(el("details.card.run", { open: true },
      el("summary", el("strong.wide.clipped", run.words), el("small", moment(run.at, "medium"))), views.get(run)));
    while (node.children.length > KEPT) node.lastChild.remove();
  }

  /** `reads` says which of the calls change nothing. Resolves to the run, once it has an answer or cannot get one. */
  async function start(words, body, reads) {
    const run = { words, reads, at: Date.now(), body: { ...body, idempotency_key: randomKey() } };
    all = [...all, run].slice(-KEPT);
    for (const old of views.keys()) if (!all.includes(old)) views.delete(old);
    place(run);
    node.firstChild.scrollIntoView({ block: "nearest" });
    await submit(run);
    return run;
  }

  function onward(run, n, where) {
    const { cursor, all: _, lookups, condition, ...call } = run.body.calls[n];
    const again = where.cursor ? { ...call, arguments: {}, select: null } : { ...call, lookups };
    start(run.words, { calls: [{ ...again, ...where }] }, [true]);
  }

  for (const run of all) {
    place(run);
    const cut = run.refused ? Object.assign(new Error(run.refused), { status: 400 }) : new Error("The page was closed before the answer came.");
    draw(run, !run.execution && cut);
    follow(run);
  }
  return { node, start };
}
