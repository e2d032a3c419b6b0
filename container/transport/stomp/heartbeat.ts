import type { Cancel, Clock } from '../../util/clock';

const SILENT_INTERVALS_ALLOWED = 2.5;

export interface HeartbeatHooks {
  beat(): void;
  /** Whether the broker has sent anything since the last call. */
  heard(): boolean;
  onSilence(ms: number): void;
  /** This process was too busy to beat. */
  onStall(ms: number): void;
}

/**
 * Beats twice per agreed interval, because ActiveMQ drops a client that is exactly on time. Silence is counted in
 * ticks, not read from a clock, so that a blocked event loop is never blamed on the broker.
 */
export function startHeartbeat(
  wantedMs: number,
  offered: string | undefined,
  clock: Clock,
  hooks: HeartbeatHooks,
): Cancel {
  const agreed = (ms: string): number => (wantedMs > 0 && Number(ms) > 0 ? Math.max(wantedMs, Number(ms)) : Infinity);
  const [incomingMs = Infinity, outgoingMs = Infinity] = (offered ?? '').split(',').map(agreed);
  const tickMs = Math.min(incomingMs, outgoingMs) / 2;
  if (tickMs === Infinity) return () => {};

  let silentMs = 0;
  let lastTick = performance.now();
  let cancel = clock.upkeep(tickMs, function tick() {
    cancel = clock.upkeep(tickMs, tick);
    const now = performance.now();
    if (now - lastTick > 3 * tickMs) hooks.onStall(Math.round(now - lastTick - tickMs));
    lastTick = now;
    if (outgoingMs < Infinity) hooks.beat();
    silentMs = hooks.heard() ? 0 : silentMs + tickMs;
    if (silentMs >= SILENT_INTERVALS_ALLOWED * incomingMs) hooks.onSilence(silentMs);
  });
  return () => cancel();
}
