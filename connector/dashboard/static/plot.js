import { duration, fill, h } from "./dom.js";

const svg = (tag, attributes) => {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  return element;
};

// plot makes a card with a figure and its history. Pointing at the history shows the figure then.
export function plot(title, tone, format) {
  const area = svg("path", { class: "area" });
  const stroke = svg("path", { class: "stroke" });
  const canvas = svg("svg", { viewBox: "0 0 1 1", preserveAspectRatio: "none", role: "img", "aria-label": `History of ${title}` });
  canvas.append(area, stroke);
  const [figure, aside, span, peak] = [h("span.figure"), h("small"), h("small"), h("small")];
  let values = [], note = "", pointer = null;

  function label() {
    const index = Math.round((pointer ?? 1) * (values.length - 1));
    fill(figure, values[index] === null ? "–" : format(values[index] ?? 0));
    fill(aside, pointer === null ? note : `${values.length - 1 - index} s ago`);
  }
  canvas.onpointermove = (event) => { pointer = Math.min(1, Math.max(0, event.offsetX / canvas.clientWidth)); label(); };
  canvas.onpointerleave = () => { pointer = null; label(); };

  return {
    element: h(`section.card.plot.${tone}`, {}, h("h2", {}, title), h("div.bar", {}, figure, aside), canvas, h("div.bar", {}, span, peak)),
    // update takes one value for each second, which is null if it was not measured.
    update(newValues, newNote) {
      [values, note] = [newValues, newValues.at(-1) === null ? "not measured now" : newNote];
      const top = Math.max(0, ...values);
      const runs = [[]];
      values.forEach((value, i) => value === null ? runs.push([]) : runs.at(-1).push([i / (values.length - 1), 1 - value / (top * 1.1 || 1)]));
      const drawn = runs.filter((run) => run.length > 1);
      stroke.setAttribute("d", drawn.map((run) => `M${run.join("L")}`).join(""));
      area.setAttribute("d", drawn.map((run) => `M${run.join("L")}V1H${run[0][0]}Z`).join(""));
      fill(span, `last ${values.length < 120 ? `${values.length} s` : duration(values.length)}`);
      fill(peak, `peak ${format(top)}`);
      label();
    },
  };
}
