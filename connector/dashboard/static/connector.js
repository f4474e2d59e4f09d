import { call, connectorPath, repeat } from "./api.js";
import { banner, bytes, count, duration, fill, h } from "./dom.js";
import { eventsCard } from "./events.js";
import { plot } from "./plot.js";
import { tablePicker } from "./tables.js";

const tones = { streaming: "good", running: "good", snapshot: "info", starting: "info", waiting: "warn", retrying: "warn", failed: "bad" };

// stateOf prefers the task's phase, which only the worker that runs it knows.
export function stateOf(connector) {
  const { state, task } = connector;
  const phase = task?.waiting && task.phase !== "retrying" ? "waiting" : task?.phase;
  const label = state === "RUNNING" && task ? phase : state.toLowerCase();
  return { label, tone: tones[label] ?? "idle" };
}

function banners(connector) {
  const { state, trace, task, worker } = connector;
  return [
    state === "FAILED" && banner("bad", "This connector has stopped. Fix the cause, then restart it.", trace),
    state !== "FAILED" && trace && banner("warn", { retrying: "Trying again", waiting: "Waiting for another session" }[stateOf(connector).label] ?? "Needs attention", trace),
    state === "RUNNING" && !task && banner("info", `Runs on ${worker}`, "That worker's dashboard has its plots and its progress."),
  ];
}

function snapshotTable(snapshot) {
  const row = (table) => h("tr", {},
    h("td", {}, table.table),
    h("td.wide", {}, h("progress", { value: table.done ? 1 : Math.min(0.99, table.rows / Math.max(table.estimated_rows, 1)) })),
    h("td.number", {}, `${count(table.rows)} rows`),
    h("td.number.faint", {}, table.done ? "done" : table.seconds_left ? `${duration(table.seconds_left)} left` : ""));
  const tables = (snapshot.tables ?? []).toSorted((a, b) => a.done - b.done);
  return h("section.card", {},
    h("div.bar", {}, h("h2", {}, "Snapshot"), h("span.faint", {}, snapshot.kind),
      h(`span.pill.${{ completed: "good", failed: "bad", running: "info" }[snapshot.state] ?? "idle"}`, {}, snapshot.state), h("span.faint", {}, snapshot.detail)),
    tables.length > 0 && h("div.scroll.short", {}, h("table", {}, h("tbody", {}, tables.map(row)))));
}

// shownSnapshots are those under way, or else the last one.
function shownSnapshots(all = []) {
  const open = all.filter((snapshot) => ["running", "waiting", "paused"].includes(snapshot.state));
  return open.length ? open : all.slice(-1);
}

function backfillDialog(name, act) {
  const start = h("button.primary", { id: "start-backfill", disabled: true, onclick: () => { dialog.close(); act("POST", "snapshots", { tables: picker.patterns() }); } }, "Start");
  const picker = tablePicker(() => { start.disabled = !picker.patterns().length; });
  const dialog = h("dialog.card", {},
    h("div.bar", {}, h("h2", {}, "Backfill"), h("span.faint", {}, "Publishes these tables' rows again while the stream goes on.")),
    picker.element,
    h("div.bar", {}, h("div.actions", {}, h("button", { onclick: () => dialog.close() }, "Cancel"), start)));
  return { element: dialog, open() { dialog.showModal(); picker.load(call("GET", `ui/api/${connectorPath(name)}/tables`)); } };
}

// connectorPage shows one connector until signal aborts. It calls changed after an action.
export function connectorPage(name, signal, changed) {
  const [pill, place, notes, refusal, snapshots] = [h("span", { id: "state" }), h("span.faint"), h("div.banners"), h("div.banners"), h("div.banners", { id: "snapshots" })];
  const plots = [plot("Events per second", "accent", count), plot("Lag", "info", duration), plot("Retained WAL", "warn", bytes)];
  const plotRow = h("div.plots", { hidden: true }, plots.map(({ element }) => element));
  let task = null, slot = {};

  async function act(method, path, body) {
    try {
      await call(method, `${connectorPath(name)}/${path}`, body);
      fill(refusal);
    } catch (error) {
      fill(refusal, banner("bad", "The worker refused that", error.message));
    }
    changed();
  }
  const backfill = backfillDialog(name, act);
  const buttons = {
    pause: h("button", { id: "pause", onclick: () => act("PUT", "pause") }, "Pause"),
    resume: h("button.primary", { id: "resume", onclick: () => act("PUT", "resume") }, "Resume"),
    restart: h("button", { id: "restart", onclick: () => act("POST", "restart?includeTasks=true") }, "Restart"),
    backfill: h("button", { id: "backfill", onclick: backfill.open }, "Backfill…"),
  };

  repeat(signal, async () => {
    const history = await call("GET", `ui/api/${connectorPath(name)}/history`).catch(() => null);
    plotRow.hidden = !history?.length;
    if (plotRow.hidden) return;
    plots[0].update(history.map((point) => point.rate), task && `${count(task.events)} in all, ${bytes(task.bytes)}`);
    plots[1].update(history.map((point) => point.lag), "lag_bytes" in slot && `${bytes(slot.lag_bytes)} of WAL`);
    plots[2].update(history.map((point) => point.retained), "");
  });

  return {
    elements: [h("header", {}, h("h1", {}, name), pill, place, h("div.actions", {}, Object.values(buttons))),
      refusal, notes, plotRow, snapshots, eventsCard(name, signal), backfill.element],
    update(connector) {
      const { label, tone } = stateOf(connector);
      const halted = ["PAUSED", "STOPPED"].includes(connector.state);
      ({ task, slot } = connector);
      fill(pill, h(`span.pill.${tone}`, {}, label));
      fill(place, connector.source);
      fill(notes, banners(connector));
      fill(snapshots, shownSnapshots(task?.snapshots).map(snapshotTable));
      buttons.pause.hidden = buttons.restart.disabled = halted;
      buttons.resume.hidden = !halted;
      buttons.backfill.disabled = connector.state !== "RUNNING";
    },
  };
}
