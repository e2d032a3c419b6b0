import { testContainer, type TestContainer } from 'mdb-container/testing';

let app: TestContainer;

beforeEach(async () => {
  app = await testContainer(`${__dirname}/mdb.yaml`);
});

afterEach(() => app.stop());

async function arrive(sequence: number, name: string, country: string) {
  await app.send('/queue/events', { sequence, name, country }, { id: `${name}-${sequence}` });
  await app.settle();
}

async function released() {
  const rows = await app.db('released').orderBy('position');
  return rows.map(({ name, sequence }) => `${name} ${sequence}`);
}

test('an early event waits for its turn, while other keys go on', async () => {
  await arrive(2, 'Serge', 'Canada');
  await arrive(1, 'Jason', 'Norway');
  expect(await released()).toEqual(['Jason 1']);
  expect(await app.gaps('Resequencer')).toMatchObject([{ key: ['Serge', 'Canada'], missing: [{ from: 1, to: 1 }] }]);

  await arrive(1, 'Serge', 'Canada');
  expect(await released()).toEqual(['Jason 1', 'Serge 1', 'Serge 2']);
  expect(await app.gaps('Resequencer')).toEqual([]);
  expect(app.trace()).toMatchInlineSnapshot(`
   "0s Resequencer Serge-2 #1 parked
       received > screening > sequencing > parking > waiting
   0s Resequencer Jason-1 #1 committed
       received > screening > sequencing > claiming > invoking > committing > acknowledging > done
   0s Resequencer Serge-1 #1 committed
       received > screening > sequencing > claiming > invoking > committing > acknowledging > done
   0s Resequencer Serge-2 #1 committed
       received > marking > screening > sequencing > claiming > invoking > committing > acknowledging > done"
  `);
});

test('an early event waits through a restart, and is sent on in order', async () => {
  await arrive(2, 'Serge', 'Canada');
  await app.restart();
  await arrive(1, 'Serge', 'Canada');

  const sentOn = app.sent('/queue/events.ordered').map((message) => message.json());
  expect(sentOn).toMatchObject([{ sequence: 1 }, { sequence: 2 }]);
});
