// What the table says of one row: its cells, and the lines beneath them when it is open.

function change(rows, name, row) {
  const sides = [rows.value(`base_${name}`, row), rows.value(name, row)];
  return [...new Set(sides.filter(side => side !== undefined))].map(side => side || "no row").join(" → ");
}

function breakableAtKnobs(plans) {
  return element("span", {}, ...plans.split(/(?=_)/).flatMap(part => [element("wbr", {}), part]));
}

const NAMES_IN_A_CELL = 2;

function caseWithNames(rows, row) {
  const names = rows.names(row);
  if (!names.length) return rows.value("case_spec", row);
  const more = names.length > NAMES_IN_A_CELL ? ` and ${whole(names.length - NAMES_IN_A_CELL)} more` : "";
  const shown = element("div", { className: "quiet names" }, names.slice(0, NAMES_IN_A_CELL).join(", ") + more);
  return element("div", {}, rows.value("case_spec", row), shown);
}

function columnsOf(rows) {
  const text = name => row => rows.value(name, row);
  const number = (name, title, format) => ({ name, title, kind: "number", cell: row => format(rows.value(name, row)) });
  const badge = outcome => element("span", { className: `badge ${rows.tones[outcome]}` }, outcome);
  return [
    { name: "outcome", title: "outcome", kind: "verdict", cell: row => badge(rows.value("outcome", row)) },
    { name: "exposure", title: "exposure", kind: "text", cell: text("exposure") },
    { name: "case_spec", title: "case", kind: "code case", cell: row => caseWithNames(rows, row) },
    { name: "scope", title: "scope", kind: "text", cell: text("scope") },
    { name: "plan", title: "plan", kind: "code plan", cell: row => breakableAtKnobs(change(rows, "plan", row)) },
    number("base_time_us", "base µs", figure),
    number("time_us", rows.has("ratio") ? "new µs" : "µs", figure),
    number("ratio", "new / base", times),
    number("tflops", "TFLOP/s", figure),
  ].filter(({ name }) => rows.has(name) && (name !== "scope" || rows.texts.scope.values.length > 1));
}

function rowLine(columns, row, isOpen) {
  const cells = columns.map(({ name, title, kind, cell }) =>
    element("td", { className: kind, dataset: name === "outcome" ? {} : { heading: title } }, cell(row)),
  );
  const toggle = element("button", { type: "button", ariaExpanded: String(isOpen) }, "Details");
  return element("tr", { dataset: { row } }, ...cells, element("td", { className: "toggle" }, toggle));
}

// What a search can find, and the case's line does not show.
function unstated(rows, row) {
  const spec = rows.value("case_spec", row);
  const keys = ["layout", ...rows.properties].filter(key => rows.value(key, row) && !spec.includes(` ${key}=`));
  return keys.map(key => `${key}=${rows.value(key, row)}`).join(" ");
}

function detailsLine(rows, columns, row) {
  const value = name => rows.value(name, row);
  const interval =
    value("ratio_low") && `${rows.confidence} interval ${times(value("ratio_low"))} to ${times(value("ratio_high"))}`;
  const facts = [change(rows, "status", row), interval, ...["cudnn_label", "api", "gpu_name", "case_id"].map(value)];
  const copy = element("button", { type: "button", dataset: { copy: "" } }, "Copy");
  const cell = element(
    "td",
    { colSpan: columns.length + 1 },
    element("a", { className: "own-link", href: `#rows?row=${rows.name(row)}`, ariaLabel: "Link to this row" }, "Link"),
    element("div", {}, value("detail")),
    value("known_fault") ? element("div", {}, `Known fault ${value("known_fault")}`) : "",
    value("kernels") ? element("div", { className: "quiet code" }, value("kernels")) : "",
    element("div", { className: "quiet" }, [...new Set(facts)].filter(Boolean).join(" · ")),
    element("div", { className: "quiet code" }, unstated(rows, row)),
    rows.names(row).length > NAMES_IN_A_CELL ? element("div", { className: "quiet code" }, rows.names(row).join(", ")) : "",
    element("div", { className: "command" }, element("code", {}, rows.commands[row]), copy),
  );
  return element("tr", { className: "more" }, cell);
}

