import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import type { Changed, Fate, Tone } from '../../contract';
import { post } from '../shared/api';
import { counted, number } from '../shared/format';
import { gently, usePoll } from '../shared/poll';
import { Badge } from '../shared/widgets';

/** As many as the server answers for at once. */
const MAX_WATCHED = 1000;

const RESULTS = {
  done: ['went through', 'good'],
  dead: ['failed again', 'bad'],
  retrying: ['waiting for another try', 'warn'],
  waiting: ['not finished yet', 'later'],
  gone: ['no longer stored', 'neutral'],
} satisfies Record<string, [words: string, tone: Tone]>;

export interface Replays {
  /** The latest replay. */
  last: Changed | undefined;
  fates: ReadonlyMap<string, Fate>;
  watch(replay: Changed): void;
}

function resultOf(fate: Fate | undefined): [words: string, tone: Tone] {
  return RESULTS[fate?.state === 'waiting' && fate.reason ? 'retrying' : (fate?.state ?? 'waiting')];
}

/** Asks the database what becomes of replayed messages, since another container may be the one to deliver them. */
export function useReplays(module: string): Replays {
  const [{ last, keys }, setWatched] = useState<{ last?: Changed; keys: string[] }>({ keys: [] });
  const ask = async () => ({ last, fates: keys.length > 0 ? await post('dead-letters/fates', { module, keys }) : [] });
  const { value } = usePoll(ask, [keys], { restMs: gently });
  // An answer from before the latest replay would show its messages as they were.
  const current = value?.fates.filter(({ key }) => value.last === last || !last?.keys.includes(key));
  return {
    last,
    fates: new Map(current?.map((fate) => [fate.key, fate])),
    watch: (replay) =>
      setWatched((before) => ({
        last: replay,
        keys: [...new Set([...replay.keys, ...before.keys])].slice(0, MAX_WATCHED),
      })),
  };
}

export function FateBadge({ fate }: { fate: Fate | undefined }): VNode {
  const [words, tone] = resultOf(fate);
  return <Badge tone={tone}>replayed: {words}</Badge>;
}

/** Its line is there before any replay, so that the rows beneath it do not move. */
export function ReplayReport({ replays: { last, fates } }: { replays: Replays }): VNode {
  const results = last?.keys.map((key) => resultOf(fates.get(key))) ?? [];
  return (
    <p id="replay-report" role="status">
      {last ? `Replayed ${counted(last.count, 'dead letter')}` : 'The result of a replay will show here.'}
      {last && (last.count > last.keys.length ? `. Of the first ${number(last.keys.length)}:` : ':')}
      {Object.values(RESULTS).map((result) => {
        const count = results.filter((other) => other === result).length;
        return (
          count > 0 && (
            <Badge tone={result[1]}>
              {number(count)} {result[0]}
            </Badge>
          )
        );
      })}
    </p>
  );
}
