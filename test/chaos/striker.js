const { countdown } = require('./waiting');

const MOST_TRIES = 10;
/** The fault before may be a rolling deploy, which shows no progress until its third container is back. */
const LONGEST_WAIT_MS = 300_000;

/** Starts each fault as soon as what it needs is free, so that faults overlap. */
class Striker {
  /** By the fault's name, how often it has struck. */
  struck = {};
  /** The faults that found nothing to strike. */
  missed = [];
  /** The running faults, by what each has to itself. */
  running = new Map();

  constructor(rig) {
    this.rig = rig;
  }

  get total() {
    return Object.values(this.struck).reduce((sum, times) => sum + times, 0);
  }

  /** Resolves once the fault has begun. */
  async start(fault) {
    const { rig, running } = this;
    // Late in the run, the first replica's process is left to live.
    const candidates = rig.replicas.slice(fault.late && fault.ends ? 1 : 0);
    let replica;
    const blocked = async () => {
      const free = candidates.filter((each) => each.deployed && !running.has(each));
      replica = free[Math.floor(fault.victim * free.length)];
      if (fault.needs === 'everything') return running.size + candidates.length - free.length;
      return Number(!replica || running.has('everything') || running.has(fault.needs));
    };
    if (!(await countdown(blocked, 25, LONGEST_WAIT_MS))) throw new Error(`The fault ${fault.name} could not start`);
    if (this.failure) throw this.failure;
    const held = fault.needs === 'replica' ? replica : fault.needs;
    running.set(
      held,
      this.strike(fault, replica).finally(() => running.delete(held)),
    );
  }

  /** Resolves when every fault is over, and those that missed have been tried again, at any container. */
  async finish() {
    for (let tries = 1; ; tries++) {
      await Promise.all(this.running.values());
      if (this.failure) throw this.failure;
      if (this.missed.length === 0 || tries === MOST_TRIES) return;
      for (const fault of this.missed.splice(0)) await this.start({ ...fault, victim: Math.random() });
    }
  }

  async strike(fault, replica) {
    const { name, strike } = fault;
    const { rig, struck } = this;
    try {
      rig.note(`${name} begins, at container ${rig.replicas.indexOf(replica) + 1}`);
      const hit = (await strike(rig, replica)) !== false;
      if (hit) struck[name] = (struck[name] ?? 0) + 1;
      else this.missed.push(fault);
      rig.note(`${name} ${hit ? 'is over' : 'missed'}`);
    } catch (error) {
      this.failure = error;
    }
  }
}

module.exports = { Striker };
