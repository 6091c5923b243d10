// The system: its actors, models, set-up check, MCP addresses and settings.

import { call } from "../bus.js";
import { fill, h } from "../dom.js";
import { count, label, size } from "../format.js";
import { badge, button, card, copyButton, notice, progress, region, table, toast } from "../widgets.js";

const POLL_MS = 1000;
const TONES = { ready: "good", idle: "plain", starting: "warn", restarting: "warn" };

const ask = (operation) => (signal) => call(operation, {}, { signal });

export function systemView(signal, actors) {
  const loadAddresses = async (signal) => {
    const [{ doors, settings_file }, settings] = await Promise.all([ask("list_actors")(signal), ask("get_settings")(signal)]);
    return { doors, file: settings_file, settings };
  };
  const reload = async () => {
    const { restarting } = await call("reload_settings");
    toast(restarting.length ? `Restarting ${restarting.join(", ")}.` : "Nothing has changed.");
  };
  return h(
    ".columns",
    h(".stack", card("Actors", null, region(signal, ask("list_actors"), actorTable, { everyMs: POLL_MS })), actors.has("models") && modelsCard(signal)),
    h(
      ".stack",
      actors.has("sensors") && setupCard(signal),
      card("Connect an MCP client", null, region(signal, loadAddresses, mcpLines)),
      card("Settings", button("Reload", reload), region(signal, loadAddresses, settingsList)),
    ),
  );
}

function actorTable({ actors, doors }) {
  const amount = (value, digits, unit) => (value === null ? "–" : `${value.toFixed(digits)} ${unit}`);
  const row = ({ name, state, restarts, last_error, memory_mb, latency_ms }) => [
    [name, last_error && h("p.muted", last_error)],
    badge(label(state), TONES[state] ?? "bad"),
    restarts,
    amount(memory_mb, 0, "MB"),
    amount(latency_ms, 1, "ms"),
  ];
  return [
    doors.filter((door) => door.error).map((door) => notice(door.error)),
    table(["Name", "State", ["Restarts", "numeric"], ["Memory", "numeric"], ["Latency", "numeric"]], actors.map(row)),
  ];
}

function modelsCard(signal) {
  const pull = async (name) => {
    await call("pull_model", { name });
    await list.refresh();
  };
  const standing = ({ name, installed, pulling }) => {
    if (pulling) return progress(`Downloading ${name}`, pulling.done, pulling.total);
    return installed ? badge("Installed", "good") : button("Download", () => pull(name), { class: "quiet", "aria-label": `Download ${name}` });
  };
  const row = (model) => [
    [model.name, h("p.muted", model.used_by.join(", ")), model.error && notice(model.error)],
    model.bytes ? size(model.bytes) : "–",
    standing(model),
  ];
  const render = ({ backend, models }) => [
    table(["Name", ["Size", "numeric"], ["", "numeric"]], models.map(row)),
    h("p.muted", `Backend: ${backend}.`),
  ];
  const list = region(signal, ask("list_models"), render, { everyMs: POLL_MS });
  return card("Models", null, list);
}

function setupCard(signal) {
  const report = h("div", h("p.muted", "Looks for Restim, its restim.ini, model providers and sensors."));
  const line = (ok, name, remark, tone = "bad") =>
    h("li.row.unbroken", h(".grow", name, remark && h("p.muted", remark)), badge(ok ? "OK" : "No", ok ? "good" : tone));
  const restimLines = ({ id, host, tcode_port, tcode_reachable, rest_port, rest_reachable, ini }) => [
    line(tcode_reachable, `${id}: TCode at ${host}:${tcode_port}`, !tcode_reachable && "Start Restim, with its TCP server on."),
    line(rest_reachable, `${id}: REST at ${host}:${rest_port}`, !rest_reachable && "Turn on Restim's REST server (v1.59 or later)."),
    line(!ini.error, `${id}: restim.ini`, ini.error ?? ini.path),
  ];
  async function run() {
    const { restim, llm_providers, sensors } = await call("check_setup", {}, { signal });
    const providers = llm_providers.map(({ ok, name, models, error }) => line(ok, label(name), error ?? count(models.length, "model"), "plain"));
    fill(report, h("ul.list", restim.map(restimLines), providers, sensors.map(({ ok, name, error }) => line(ok, label(name), error, "warn"))));
  }
  return card("Set-up check", button("Run", run), report);
}

function mcpLines({ doors, file, settings }) {
  if (!settings.mcp.enabled) return h("p.muted", "MCP is off. Set mcp.enabled to turn it on.");
  const sse = doors.find(({ name }) => name === "mcp")?.url;
  const stdio = { command: "synapse", args: ["--mcp-stdio", ...(file ? ["--config", file] : [])] };
  const lines = {
    "Claude Code": `claude mcp add --transport http synapse ${location.origin}/mcp`,
    "Streamable HTTP": `${location.origin}/mcp`,
    SSE: sse && `${sse}/sse`,
    "stdio, for a client's JSON settings": JSON.stringify({ mcpServers: { synapse: stdio } }),
  };
  const line = ([name, text]) => text && h(".field", h("span", name), h(".row.unbroken", h("pre.grow", text), copyButton(text)));
  return [Object.entries(lines).map(line), h("p.muted", "If a key is set, a client sends it as Authorization: Bearer KEY.")];
}

function flattened(value, path = []) {
  const isNested = value !== null && typeof value === "object" && Object.values(value).some((each) => !Array.isArray(value) || typeof each === "object");
  if (isNested) return Object.entries(value).flatMap(([key, inner]) => flattened(inner, [...path, key]));
  return [[path.join("."), typeof value === "string" ? value : JSON.stringify(value)]];
}

function settingsList({ file, settings }) {
  const sections = Object.entries(settings).filter(([, value]) => value !== null && typeof value === "object");
  const section = ([name, value]) => h("details", h("summary", name), table(["Key", "Value"], flattened(value)));
  const advice = file ? ["Edit ", h("code", file), ", then reload. A change to the device's settings disarms it."] : ["No settings file is in use. ", h("code", "synapse init"), " writes one."];
  return [h("p.muted", advice), h("div", sections.map(section))];
}
