import { exploreCrashes, testContainers, type TestContainer } from 'mdb-container/testing';
import Cards from './cards';

const modules = [`${__dirname}/mdb.yaml`, `${__dirname}/warehouse/mdb.yaml`] as const;
let [cards, shop, warehouse] = [] as unknown as [Cards, TestContainer, TestContainer];

/** A gateway of its own for each run, which outlives a crash, as a real one would. */
const options = () => ({ startAt: new Date('2030-03-29T12:00:00Z'), resources: { cards: (cards = new Cards()) } });
const place = (app: TestContainer, order: object) =>
  app.send('/queue/orders', { type: 'OrderPlaced', id: 'o1', item: 'book', ...order }, { id: 'placed-o1' });

describe('an order', () => {
  beforeEach(async () => void ([shop, warehouse] = await testContainers(modules, options())));
  afterEach(() => Promise.all([shop.stop(), warehouse.stop()]));

  test('in the first version is paid, and waits for stock, which is reordered at night', async () => {
    await warehouse.db('stock').update({ available: 0 });
    await place(shop, { card: 'valid', euros: 12.5 });
    await shop.advance('1d');
    expect([await shop.state('Orders', 'o1'), cards.cents.get('o1')]).toEqual([{ item: 'book', paid: true }, 1250]);
    expect(warehouse.sent('/queue/suppliers')).toHaveLength(1);
  });

  test('that is not paid in 30 minutes expires, and a late payment is refunded', async () => {
    await place(shop, { card: 'declined', cents: 1200 });
    await shop.advance('30m');
    expect(shop.trace('Orders')).toMatchInlineSnapshot(`
     "0s Orders.placed placed-o1 #1 committed
         received > screening > claiming > invoking > committing > acknowledging > done
     0s Orders.reserved reserved-o1 #1 committed
         received > screening > claiming > invoking > committing > acknowledging > done
     1800s Orders Orders.o1.payment@2030-03-29T12:30:00.000Z #1 committed
         received > marking > screening > claiming > invoking > committing > acknowledging > done"
    `);
    await shop.send('/queue/charges', { type: 'Charge', id: 'o1', cents: 1200, card: 'valid' });
    await shop.drain();
    expect(cards.cents.get('o1')).toBe(0);
  });
});

test.each([
  ['valid', 'OrderConfirmed', 99],
  ['declined', 'OrderWithdrawn', 100],
])(
  'with a %s card, no crash in either module changes the end: %s',
  async (card, end, available) => {
    await exploreCrashes(
      modules,
      ([shop]) => place(shop, { card, cents: 1200 }).then(() => shop.advance('1h')),
      async ([shop, warehouse]) => {
        expect(shop.sent('/topic/orders').map((event) => event.json())).toMatchObject([{}, { type: end }]);
        expect(await warehouse.db('stock').pluck('available')).toEqual([available]);
        expect(cards.cents.get('o1')).toBe(card === 'valid' ? 1200 : undefined);
      },
      options,
    );
  },
  300_000,
);
