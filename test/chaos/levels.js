const { countAllRows } = require('./stored');

const SAMPLE_EVERY_MS = 5000;
const MB = 2 ** 20;
/** A row goes at the first pruning after its retention, and containers prune once in each retention. */
const RETENTIONS_KEPT = 2.5;
/** For what is on its way, and for cursors. */
const SPARE_ROWS = 12_000;
const SPARE_BYTES = 10 * MB;

/** Watches the `mdb_` tables, and the memory of the container that lives through the second half of the run. */
class Levels {
  samples = [];
  /** Set once that container will no longer be restarted. */
  late = false;

  constructor(rig, traffic) {
    Object.assign(this, { rig, traffic });
    // A sample that meets a fault is left out.
    this.timer = setInterval(() => this.sample().catch(() => {}), SAMPLE_EVERY_MS).unref();
  }

  async sample() {
    const { rig, traffic, late } = this;
    const [watched] = rig.replicas;
    watched.measure();
    const rows = await countAllRows(rig.db);
    this.samples.push({ at: Date.now(), rows, finished: traffic.finished, bytes: watched.retained, late });
    rig.note(`${traffic.finished} finished, ${rows} rows, ${Math.round(watched.retained / MB)} MB`);
  }

  /** A run of only a few retentions has nothing to show, and gives no findings. */
  judge() {
    clearInterval(this.timer);
    const { samples } = this;
    const keptMs = this.rig.retentionMs * RETENTIONS_KEPT;
    const late = samples.filter((sample) => sample.late).slice(1);
    if (late.length < 4 || late.at(-1).at - samples[0].at < 2 * keptMs)
      return { findings: {}, summary: `too short to show levelling off, which takes ${(2 * keptMs) / 1000} s` };

    const recent = ({ at, finished }) => finished - (samples.findLast((old) => old.at <= at - keptMs)?.finished ?? 0);
    const halves = [late.slice(0, late.length / 2), late.slice(late.length / 2)];
    const rows = halves.map((half) => Math.max(...half.map((sample) => sample.rows)));
    const bytes = halves.map((half) => half.map((sample) => sample.bytes).sort((a, b) => a - b)[half.length >> 1]);
    const memory = bytes.map((each) => (each / MB).toFixed(1));
    return {
      findings: {
        'tables that kept growing': Number(halves[1].every((sample) => sample.rows > recent(sample) + SPARE_ROWS)),
        'containers that kept growing': Number(bytes[1] > bytes[0] + SPARE_BYTES),
      },
      summary: `in the last two quarters: at most ${rows.join(' and ')} rows; a median of ${memory.join(' and ')} MB`,
    };
  }
}

module.exports = { Levels };
