export interface Warehouse {
  checkStock(item: string, quantity: number): Promise<void>;
}

declare module 'mdb-container' {
  interface Resources {
    warehouse: Warehouse;
  }
}

/** Stands in for a remote service, which fails every other time that it is asked about pianos. */
export default function warehouse(): Warehouse {
  let pianoQueries = 0;
  return {
    async checkStock(item) {
      if (item === 'piano' && ++pianoQueries % 2 === 1) throw new Error('The warehouse did not answer');
    },
  };
}
