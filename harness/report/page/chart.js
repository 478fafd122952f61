const GUTTER = 200;
const LANE = 19;
const PLOT = 50;
const CHARACTER = 6.7;

/** Shortens a text to a width, from its middle if its end distinguishes it from others. @param {string} text @param {number} width */
function fit(text, width, keepEnd = 0) {
  const room = Math.floor(width / CHARACTER);
  if (text.length <= room) return text;
  return room < 4 + keepEnd ? "" : `${text.slice(0, room - 1 - keepEnd)}…${text.slice(text.length - keepEnd)}`;
}

/** Draws the lanes from the top down, on one time axis. */
class Chart {
  /** @param {Element} root @param {Run} run @param {Range} view */
  constructor(root, run, view) {
    this.run = run;
    this.view = view;
    this.right = Math.max(root.getBoundingClientRect().width, GUTTER + 100);
    this.y = 0;
    root.replaceChildren();
    this.back = svg(root, "g");
    this.layer = svg(root, "g");
    this.front = svg(root, "g");

    this.y = this.top = run.marks.length ? 42 : 18;
    this.spanLanes("faults", run.faults);
    this.spanLanes("outages", run.outages);
    this.section("nodes", "Nodes", ["up", "down", "paused", "fenced"].map((tone) => [`span ${tone}`, tone]).concat([["solid controller", "active controller"]]));
    this.section("partitions", "Leaders and ISR", [["span leaderless", "no leader"], ["solid short", "a replica is out of sync"]]);
    this.plots();
    this.section("errors", "Errors", []);
    this.section("clients", "Metadata, by client", [["solid refresh", "refresh"], ["solid unanswered", "unanswered"], ["solid hint", "new leader named in an error"]]);
    this.axis();
    this.bands();
    this.marks();
    this.cursor = svg(this.front, "line", { class: "cursor", y1: this.top, y2: this.y });
    this.selection = svg(this.front, "rect", { class: "selection", y: this.top, height: this.y - this.top, width: 0 });
    root.setAttribute("height", String(this.y + 2));
  }

  /** The place of a time, kept within the axis. @param {number} at */
  x(at) {
    const share = (at - this.view.from) / (this.view.to - this.view.from);
    return GUTTER + Math.min(Math.max(share, 0), 1) * (this.right - GUTTER);
  }

  /** @param {number} x */
  timeAt(x) {
    return this.view.from + Math.min(Math.max((x - GUTTER) / (this.right - GUTTER), 0), 1) * (this.view.to - this.view.from);
  }

  /** @param {number} from */
  shows(from, to = from) {
    return to >= this.view.from && from <= this.view.to;
  }

  /** @param {number} at */
  point(at) {
    for (const end of ["x1", "x2"]) this.cursor.setAttribute(end, String(this.shows(at) ? this.x(at) : -9));
  }

  /** @param {number} from @param {number} to */
  select(from, to) {
    this.selection.setAttribute("x", String(this.x(Math.min(from, to))));
    this.selection.setAttribute("width", String(Math.abs(this.x(to) - this.x(from))));
  }

  axis() {
    const step = roundUp(this.timeAt(GUTTER + 70) - this.view.from);
    const digits = Math.max(0, Math.ceil(-Math.log10(step) - 1e-9));
    const group = svg(this.back, "g", { id: "axis" });
    for (let n = Math.ceil(this.view.from / step); n * step <= this.view.to; n++) {
      const x = Math.round(this.x(n * step)) + 0.5;
      svg(group, "line", { class: "grid", x1: x, x2: x, y1: this.top - 3, y2: this.y });
      svg(group, "text", { class: `faint ${x > this.right - 30 ? "end" : "middle"}`, x, y: this.top - 10 }, clock(n * step, digits));
    }
  }

  bands() {
    const spans = this.run.faults.flatMap((lane) => lane.spans ?? []).filter((span) => this.shows(span.from, span.to));
    // One path, so that faults which overlap do not add up and hide what is under them.
    const boxes = spans.map((span) => `M${this.x(span.from)} ${this.top}V${this.y}H${Math.max(this.x(span.to), this.x(span.from) + 2)}V${this.top}z`);
    svg(this.back, "path", { class: "band fault", d: boxes.join("") });
  }

  marks() {
    const group = svg(this.front, "g", { id: "marks" });
    this.run.marks.forEach((mark, i) => {
      if (!this.shows(mark.at)) return;
      const x = this.x(mark.at);
      const own = svg(group, "g", { class: mark.tone ?? "", "data-at": mark.at });
      svg(own, "title", {}, `${clock(mark.at)} ${mark.who}: ${mark.text}`);
      svg(own, "path", { class: "solid", d: `M${x - 4} ${this.top - 5}h8l-4 6z` });
      if (i > 0) return;
      const text = fit(mark.text, this.right - GUTTER - 14, 24);
      const width = text.length * CHARACTER + 12;
      const left = Math.min(x - 0.75, this.right - width);
      svg(own, "line", { class: "mark", x1: x, x2: x, y1: 10, y2: this.y });
      svg(own, "rect", { class: "solid", x: left, y: 2, width, height: LANE, rx: 2 });
      svg(own, "text", { class: "flag", x: left + 6, y: 2 + LANE / 2 }, text);
    });
  }

  /** @param {string} title @param {string[][]} legend pairs of a class and its meaning */
  heading(title, legend) {
    const y = this.y + 14;
    svg(this.layer, "text", { class: "heading", x: 0, y }, title);
    let x = this.right;
    for (const [classes, meaning] of [...legend].reverse()) {
      x -= meaning.length * CHARACTER;
      svg(this.layer, "text", { class: "faint", x, y }, meaning);
      svg(this.layer, "rect", { class: classes, x: x - 14, y: y - 5, width: 10, height: 10, rx: 2 });
      x -= 28;
    }
    this.y += 23;
  }

  /** @param {"nodes" | "partitions" | "errors" | "clients"} id @param {string} title @param {string[][]} legend */
  section(id, title, legend) {
    const lanes = this.run[id];
    if (!lanes.length) return;
    this.heading(title, legend);
    if (lanes[0].ticks) this.tickLanes(id, lanes);
    else this.spanLanes(id, lanes);
  }

  /** @param {Element} group @param {Lane} lane */
  laneLabel(group, lane, height = LANE) {
    const label = svg(group, "text", { class: "label", x: 8, y: this.y + height / 2 }, fit(lane.label, GUTTER - 14, 8));
    svg(label, "title", {}, lane.label);
  }

  /** @param {string} id @param {Lane[]} lanes */
  spanLanes(id, lanes) {
    const group = svg(this.layer, "g", { id });
    lanes.forEach((lane, i) => {
      if (lane.label !== lanes[i - 1]?.label) this.laneLabel(group, lane);
      for (const span of (lane.spans ?? []).filter((s) => this.shows(s.from, s.to))) {
        const x = this.x(span.from);
        const width = Math.max(this.x(span.to) - x, 3);
        const own = svg(group, "g");
        svg(own, "title", {}, `${span.text}\n${clock(span.from)} to ${clock(span.to)}`);
        svg(own, "rect", { class: `span ${span.tone}`, x, y: this.y, width, height: LANE, rx: 2 });
        if (span.strip) svg(own, "rect", { class: `solid ${span.strip}`, x: x + 0.5, y: this.y + LANE - 3, width: width - 1, height: 2.5 });
        this.spanText(own, span, lane, x, width);
      }
      this.y += LANE + 1;
    });
  }

  /** A short span's text may run on into the empty part of its lane. @param {Element} own @param {Span} span @param {Lane} lane @param {number} x @param {number} width */
  spanText(own, span, lane, x, width) {
    const next = lane.spans?.find((other) => other !== span && other.from >= span.from && other.to > span.to);
    const room = Math.max(width, this.x(next?.from ?? Infinity) - x);
    svg(own, "text", { x: x + 5, y: this.y + LANE / 2 - 0.5 }, fit(span.text, room - 7));
  }

  /** @param {string} id @param {Lane[]} lanes */
  tickLanes(id, lanes) {
    const height = LANE - 4;
    const group = svg(this.layer, "g", { id });
    for (const lane of lanes) {
      this.laneLabel(group, lane, height);
      svg(this.back, "rect", { class: "track", x: GUTTER, y: this.y, width: this.right - GUTTER, height, rx: 2 });
      // The rare kinds come last, and shorter, so that they show on top of a refresh at the same moment.
      for (const [kind, inset] of /** @type {const} */ ([["error", 1], ["refresh", 1], ["unanswered", 3], ["hint", 4]])) {
        for (const [at, count] of (lane.ticks?.[kind] ?? []).filter(([at]) => this.shows(at))) {
          const width = 2 * inset + 1;
          const tick = svg(group, "rect", { class: `solid ${kind}`, "data-at": at, x: this.x(at) - width / 2, y: this.y + inset, width, height: height - 2 * inset, rx: inset - 1 });
          svg(tick, "title", {}, `${clock(at)} ${lane.label}: ${kind}${count > 1 ? `, ${count} times from here` : ""}`);
        }
      }
      this.y += height + 2;
    }
  }

  plots() {
    const { series } = this.run;
    const present = (/** @type {"acked" | "processed" | "missing"} */ name) => series[name].some((count) => count > 0);
    const bins = binsOf(this.run, this.view, this.timeAt(GUTTER + 10) - this.view.from);
    // Each has its own scale, as a consumer that catches up dwarfs its producer.
    if (present("acked")) {
      const missing = present("missing");
      this.heading("Records acknowledged", missing ? [["solid acked", "all"], ["solid missing", "missing afterwards"]] : []);
      this.rates("acked", bins, missing ? ["acked", "missing"] : ["acked"]);
    }
    if (present("processed")) {
      this.heading(series.fromWire ? "Records fetched" : "Records processed", []);
      this.rates("processed", bins, ["processed"]);
    }
    if (!present("acked")) return;
    this.heading("Latency of a send", [["solid slowest", "slowest"], ["solid mean", "mean"]]);
    const timed = bins.filter((bin) => bin.acked > 0);
    const low = Math.floor(Math.log10(Math.max(0.01, Math.min(10, ...timed.map((bin) => bin.mean)))));
    const decades = Math.max(1, Math.ceil(Math.log10(Math.max(1, ...timed.map((bin) => bin.slowest)))) - low);
    const levels = [...new Set([0, Math.round(decades / 2), decades])].map((power) => 10 ** (low + power));
    this.plot("latency", bins, ["slowest", "mean"], levels, (ms) => Math.max(0, (Math.log10(ms) - low) / decades), latency);
  }

  /** @param {string} id @param {Bin[]} bins @param {(keyof Bin)[]} names the highest first */
  rates(id, bins, names) {
    const highest = Math.max(1, ...bins.map((bin) => bin[names[0]]));
    const top = roundUp(highest / 8) * Math.ceil(highest / roundUp(highest / 8));
    this.plot(id, bins, names, [0, top / 2, top], (rate) => rate / top, (rate) => `${rate.toLocaleString("en")}/s`);
  }

  /**
   * @param {string} id @param {Bin[]} bins @param {(keyof Bin)[]} names @param {number[]} levels
   * @param {(value: number) => number} share of the height @param {(value: number) => string} word
   */
  plot(id, bins, names, levels, share, word) {
    const group = svg(this.layer, "g", { id });
    const floor = this.y + PLOT;
    const y = (/** @type {number} */ value) => floor - share(value) * (PLOT - 4);
    for (const level of levels) {
      svg(this.back, "line", { class: "grid", x1: GUTTER, x2: this.right, y1: y(level), y2: y(level) });
      svg(group, "text", { class: "faint end", x: GUTTER - 6, y: y(level) }, word(level));
    }
    for (const name of names) {
      const step = (/** @type {Bin} */ bin) => `${this.x(bin.from)} ${y(bin[name])}H${this.x(bin.to)}`;
      if (levels[0] === 0) {
        svg(group, "path", { class: `area ${name}`, d: bins.map((bin) => `M${step(bin)}V${floor}H${this.x(bin.from)}z`).join("") });
      }
      const drawn = (/** @type {Bin | undefined} */ bin) => bin && (name === "missing" ? bin[name] > 0 : !Number.isNaN(bin[name]));
      svg(group, "path", { class: `line ${name}`, d: bins.map((bin, i) => (drawn(bin) ? (drawn(bins[i - 1]) ? "L" : "M") + step(bin) : "")).join("") });
    }
    for (const bin of bins) {
      const column = svg(group, "rect", { fill: "transparent", x: this.x(bin.from), y: this.y, width: Math.max(0, this.x(bin.to) - this.x(bin.from)), height: PLOT });
      const values = names.filter((name) => !Number.isNaN(bin[name])).map((name) => `${name} ${word(+bin[name].toPrecision(3))}`);
      svg(column, "title", {}, [`${clock(bin.from)} to ${clock(bin.to)}`, ...values].join("\n"));
    }
    this.y = floor + 4;
  }
}
