/**
 * Rates are in records a second, and latencies in milliseconds. A bin with no acknowledgement has NaN for those.
 * @typedef {Range & Record<"acked" | "processed" | "missing" | "mean" | "slowest", number>} Bin
 */

/**
 * Merges the buckets in view into bins of at least some width.
 * @param {Run} run @param {Range} view @param {number} least @returns {Bin[]}
 */
function binsOf(run, view, least) {
  const { series } = run;
  const size = Math.ceil(roundUp(least) / series.step - 1e-9);
  const bins = [];
  let begin = Math.max(0, Math.floor((view.from - run.from) / series.step / size) * size);
  while (begin < series.acked.length && run.from + begin * series.step < view.to) {
    // A short last bin would give a wild rate, so it joins the one before it.
    const end = begin + 2 * size > series.acked.length ? series.acked.length : begin + size;
    const sum = (/** @type {number[]} */ column) => column.slice(begin, end).reduce((a, b) => a + b, 0);
    const length = (end - begin) * series.step;
    const acked = sum(series.acked);
    bins.push({
      from: run.from + begin * series.step,
      to: Math.min(run.from + end * series.step, run.to),
      acked: acked / length,
      processed: sum(series.processed) / length,
      missing: sum(series.missing) / length,
      mean: acked ? sum(series.waited) / acked / 1000 : NaN,
      slowest: acked ? Math.max(...series.slowest.slice(begin, end)) / 1000 : NaN,
    });
    begin = end;
  }
  return bins;
}

/** @param {number} milliseconds */
function latency(milliseconds) {
  return milliseconds < 1000 ? `${+milliseconds.toPrecision(3)} ms` : `${+(milliseconds / 1000).toPrecision(3)} s`;
}
