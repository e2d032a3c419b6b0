/** Stands in for a payment provider, which takes every card but `declined`, and each order's money once. */
export default class Cards {
  readonly cents = new Map<string, number>();

  async charge(order: string, cents: number, card: string) {
    if (card !== 'declined' && !this.cents.has(order)) this.cents.set(order, cents);
    return this.cents.has(order);
  }

  async refund(order: string) {
    this.cents.set(order, 0);
  }
}

declare module 'mdb-container' {
  interface Resources {
    cards: Cards;
  }
}
